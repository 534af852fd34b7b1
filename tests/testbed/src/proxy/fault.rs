//! The ways a request can go wrong, and the seeded choice among them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use super::Exchange;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The connection drops before the server sees the request.
    Reset,
    /// No answer ever comes.
    Stall,
    /// The request is held for up to two seconds.
    Slow,
    /// The connection drops in the middle of the body.
    Truncate,
    /// The server does the work, and the connection drops before the reply.
    LostReply,
    /// This status is given in place of the server's. With 504 the server still does the work.
    Status(u16),
    /// The proxy's token stops working, and its credential plugin gives out a new one.
    ExpiredCredential,
    /// A watch ends with an ERROR event of this code.
    ErrorEvent(u16),
    /// A watch gets a BOOKMARK event.
    Bookmark,
    /// A watch ends early, in good order.
    WatchCloses,
    /// A watch stays open and says no more.
    WatchGoesSilent,
}

const FOR_ALL: [Fault; 10] = [
    Fault::Reset,
    Fault::Stall,
    Fault::Slow,
    Fault::Truncate,
    Fault::LostReply,
    Fault::Status(429),
    Fault::Status(500),
    Fault::Status(503),
    Fault::Status(504),
    Fault::ExpiredCredential,
];
const FOR_WATCHES: [Fault; 6] = [
    Fault::Status(410),
    Fault::ErrorEvent(410),
    Fault::ErrorEvent(500),
    Fault::Bookmark,
    Fault::WatchCloses,
    Fault::WatchGoesSilent,
];

/// The fault of the nth request for a path depends on the seed alone, however requests interleave.
pub(super) fn seeded(seed: u64, share: f64) -> impl Fn(&Exchange) -> Option<Fault> {
    let seen = Mutex::new(HashMap::<_, u64>::new());
    move |exchange| {
        let key = (
            exchange.method.clone(),
            exchange.path.clone(),
            exchange.is_watch(),
        );
        let mut hasher = DefaultHasher::new();
        (
            seed,
            key.clone(),
            seen.lock()
                .unwrap()
                .entry(key)
                .and_modify(|count| *count += 1)
                .or_default(),
        )
            .hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        let faults: &[_] = if exchange.is_watch() && random.u8(..3) > 0 {
            &FOR_WATCHES
        } else {
            &FOR_ALL
        };
        let fault = random
            .choice(faults)
            .filter(|_| random.f64() < share)
            .copied();
        // Other people's tokens are not the proxy's to expire.
        fault.map(|fault| {
            if fault == Fault::ExpiredCredential && !exchange.uses_own_token {
                Fault::Reset
            } else {
                fault
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn faults(seed: u64) -> Vec<Option<Fault>> {
        let choose = seeded(seed, 0.3);
        let watch = Exchange {
            query: "watch=true".into(),
            uses_own_token: true,
            ..Exchange::default()
        };
        (0..2000).map(|_| choose(&watch)).collect()
    }

    #[test]
    fn a_seed_fixes_the_faults_and_all_kinds_occur_at_the_given_share() {
        assert_eq!(faults(1), faults(1));
        assert_ne!(faults(1), faults(2));
        assert!((540..660).contains(&faults(1).iter().flatten().count()));
        assert_eq!(
            faults(1).iter().flatten().collect::<BTreeSet<_>>().len(),
            FOR_ALL.len() + FOR_WATCHES.len()
        );
    }
}
