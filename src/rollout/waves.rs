//! `--waves` and `--max-failures`.

use std::str::FromStr;

use crate::failure::{Failure, Result};

/// A number of clusters, or a share of the fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Amount {
    Clusters(usize),
    Percent(usize),
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let amount = match text.strip_suffix('%') {
            Some(share) => share
                .parse()
                .ok()
                .filter(|it| *it <= 100)
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Clusters),
        };
        amount.ok_or("write a number of clusters, such as 5, or a share, such as 10%")
    }
}

impl Amount {
    /// A share is rounded up, so that a wave has at least one cluster.
    fn at_least(self, fleet: usize) -> usize {
        match self {
            Self::Clusters(count) => count.min(fleet),
            Self::Percent(share) => (fleet * share).div_ceil(100),
        }
    }

    /// A share is rounded down, so that a limit is never passed.
    pub fn at_most(self, fleet: usize) -> usize {
        match self {
            Self::Clusters(count) => count,
            Self::Percent(share) => fleet * share / 100,
        }
    }
}

/// For each wave, how many clusters have the stack when it ends. The last wave takes all that are left.
pub(crate) fn wave_ends(waves: &[Amount], fleet: usize) -> Result<Vec<usize>> {
    let mut clusters = 0;
    let mut percent = 0;
    for wave in waves {
        let (earlier, size) = match *wave {
            Amount::Clusters(count) => (&mut clusters, count),
            Amount::Percent(share) => (&mut percent, share),
        };
        if size <= *earlier {
            let message = "Each of --waves must be above zero, and larger than those before it.";
            return Err(Failure::bad_input(message)
                .fix("Each says how many clusters have the stack by then, as in 1,10%,50%,100%."));
        }
        *earlier = size;
    }

    // In a small fleet, 10% may be no more than the one cluster before it.
    let mut ends: Vec<usize> = Vec::new();
    for end in waves.iter().map(|wave| wave.at_least(fleet)).chain([fleet]) {
        if ends.last().is_none_or(|last| end > *last) {
            ends.push(end);
        }
    }
    Ok(ends)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(waves: &str, fleet: usize) -> Option<Vec<usize>> {
        let waves: Result<Vec<Amount>, _> = waves.split(',').map(str::parse).collect();
        wave_ends(&waves.ok()?, fleet).ok()
    }

    #[test]
    fn waves_add_up_to_the_fleet() {
        assert_eq!(ends("1,10%,100%", 200).unwrap(), [1, 20, 200]);
        assert_eq!(ends("1, 10%, 100%", 2).unwrap(), [1, 2]);
        assert_eq!(ends("5,1%,50%", 11).unwrap(), [5, 6, 11]);
        assert_eq!(ends("99999999999", 3).unwrap(), [3]);
        assert_eq!(wave_ends(&[], 3).unwrap(), [3]);
        for wrong in ["0", "0%", "1,1", "50%,10%", "101%", "-1", "1.5%", ""] {
            assert_eq!(ends(wrong, 10), None, "{wrong}");
        }
    }

    #[test]
    fn a_share_of_failures_is_rounded_down() {
        assert_eq!(Amount::Percent(10).at_most(19), 1);
    }
}
