//! What a condition of any operator says, judged by the words in its type and reason.

use super::words::Words;
use super::{Level, Overall};
use crate::k8s::Condition;

/// These speak of the whole object, so a false one counts even beside a true `Ready`.
const ESSENTIAL: [&str; 10] = [
    "Accepted",
    "Admitted",
    "Available",
    "Healthy",
    "Programmed",
    "Ready",
    "Reconciled",
    "ResolvedRefs",
    "Synced",
    "Valid",
];

/// `None` if the condition says nothing against the object.
pub(super) fn level(condition: Condition<'_>, overall: Overall) -> Option<Level> {
    match condition.status() {
        "True" => when_true(condition, overall),
        "False" => when_false(condition, overall),
        "Unknown" => {
            let is_awaited = overall == Overall::Unsaid && is_essential(condition);
            is_awaited.then_some(Level::Busy)
        }
        _ => None,
    }
}

fn is_essential(condition: Condition<'_>) -> bool {
    ESSENTIAL.contains(&condition.type_name())
}

fn when_true(condition: Condition<'_>, overall: Overall) -> Option<Level> {
    let name = Words::of(condition.type_name());
    if name.say_failure() {
        return Some(Level::Failure);
    }
    if name.deny_success() {
        return Some(Level::Busy);
    }

    // Like a Deployment, many operators leave `Progressing` true when they are done.
    let is_over = Words::of(condition.reason()).say_success();
    let is_busy = match overall {
        Overall::Ready => name.ends_with(&["reconciling", "updating", "upgrading"]),
        Overall::Unsaid => name.say_busy() && !name.has(&["scaling"]),
    };
    (is_busy && !is_over).then_some(Level::Busy)
}

fn when_false(condition: Condition<'_>, overall: Overall) -> Option<Level> {
    let name = Words::of(condition.type_name());
    let reason = Words::of(condition.reason());
    if name.say_failure() || name.deny_success() {
        return None;
    }

    let counts = if is_essential(condition) {
        true
    } else if condition.type_name() == "Progressing" {
        reason.say_failure()
    } else {
        overall == Overall::Unsaid
            && !reason.say_switched_off()
            && (name.say_success() || reason.say_failure())
    };
    counts.then_some(if reason.say_failure() {
        Level::Failure
    } else {
        Level::Busy
    })
}
