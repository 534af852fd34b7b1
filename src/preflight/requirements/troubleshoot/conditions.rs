//! The `when` conditions of Troubleshoot's analyzers. `None` means not understood.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use semver::Version;

use crate::preflight::cluster::version::parse as parse_version;

/// Splits `>= 3` into the operator and the rest.
pub(super) fn split_operator(condition: &str) -> (&str, &str) {
    let condition = condition.trim();
    let rest = condition.trim_start_matches(['<', '>', '=', '!']);
    let operator = condition.strip_suffix(rest).unwrap_or_default();
    (operator, rest.trim())
}

pub(super) fn compare(operator: &str, order: Ordering) -> Option<bool> {
    Some(match operator {
        "" | "=" | "==" | "===" => order.is_eq(),
        "!" | "!=" | "!==" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

pub(super) fn number(when: &str, actual: i64) -> Option<bool> {
    let (operator, bound) = split_operator(when);
    compare(operator, actual.cmp(&bound.parse().ok()?))
}

/// A range such as `>= 1.20.0 < 1.23.0 || 1.25.x`.
pub(super) fn version(when: &str, actual: &Version) -> Option<bool> {
    let mut holds = false;
    for range in when.split("||") {
        holds |= is_within_all_bounds(range, actual)?;
    }
    Some(holds)
}

fn is_within_all_bounds(mut range: &str, actual: &Version) -> Option<bool> {
    let mut holds = true;
    while !range.trim().is_empty() {
        let (operator, rest) = split_operator(range);
        let (bound, remainder) = rest.split_once(' ').unwrap_or((rest, ""));
        holds &= compare(operator, version_order(actual, bound)?)?;
        range = remainder;
    }
    Some(holds)
}

/// What a bound leaves open with an `x` is not compared.
fn version_order(actual: &Version, bound: &str) -> Option<Ordering> {
    let stated = bound.trim_end_matches(".x");
    let compared = if stated == bound {
        actual.clone()
    } else if stated.contains('.') {
        Version::new(actual.major, actual.minor, 0)
    } else {
        Version::new(actual.major, 0, 0)
    };
    Some(compared.cmp(&parse_version(stated)?))
}

/// `== eks` or `!= containerd`, whatever the case and hyphens.
pub(super) fn named(when: &str, found: &BTreeSet<&str>) -> Option<bool> {
    let (operator, name) = split_operator(when);
    if operator.contains(['<', '>']) {
        return None;
    }
    let is_found = found
        .iter()
        .any(|found| normalize(found) == normalize(name));
    compare(operator, is_found.cmp(&true))
}

fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['-', ' '], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_ranges() {
        let actual = Version::new(1, 34, 3);
        for (when, expected) in [
            ("< 1.20.0", Some(false)),
            (">=1.22.0 <1.35.0", Some(true)),
            (">= 1.22.0 < 1.34.0", Some(false)),
            ("< 1.20.0 || 1.34.x", Some(true)),
            ("> 1.34.x", Some(false)),
            ("1.x", Some(true)),
            ("1.x.x", Some(true)),
            ("soon", None),
            (">=", None),
        ] {
            assert_eq!(version(when, &actual), expected, "{when}");
        }
    }
}
