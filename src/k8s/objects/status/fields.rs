//! What the plain fields of a status say: a phase, a flag, an error or a count of replicas.

use serde_json::Value;

use super::words::Words;
use super::{Concern, Level, Overall, Source};
use crate::json::Json;

const PHASE_KEYS: [&str; 4] = ["phase", "state", "status", "health"];
const ERROR_KEYS: [&str; 4] = ["error", "errorMessage", "failureMessage", "failureReason"];

/// The fields of one part of a status that hold a phase. Beside a true `Ready`, only the object's own phase counts,
/// and not that of a part, such as `backupStatus`.
pub(super) fn phases(part: &Value, overall: Overall) -> Vec<(&str, &str)> {
    let mut phases = Vec::new();
    for (key, value) in part.entries("") {
        let words = Words::of(key);
        let is_phase = match overall {
            Overall::Ready => PHASE_KEYS.contains(&key.as_str()),
            Overall::Unsaid => {
                words.ends_with(&PHASE_KEYS)
                    && !words.has(&["desired", "last", "previous", "target"])
            }
        };
        if let (true, Some(phase)) = (is_phase, value.as_str()) {
            phases.push((key.as_str(), phase));
        }
    }
    phases
}

pub(super) fn of_phases<'a>(path: &str, part: &'a Value, overall: Overall) -> Vec<Concern<'a>> {
    let mut concerns = Vec::new();
    for (key, phase) in phases(part, overall) {
        let words = Words::of(phase);
        let level = if words.say_failure() {
            Level::Failure
        } else if words.say_busy() || words.deny_success() {
            Level::Busy
        } else {
            continue;
        };
        concerns.push(Concern {
            level,
            path: format!("{path}.{key}"),
            source: Source::Field {
                value: phase,
                message: message_of(part),
            },
        });
    }
    concerns
}

/// The sentence that goes with a phase.
fn message_of(part: &Value) -> &str {
    let keys = ["message"].into_iter().chain(ERROR_KEYS).chain(["reason"]);
    keys.map(|key| part.text(key))
        .find(|message| !message.is_empty())
        .unwrap_or_default()
}

/// An error field that is filled in, or `ready: false`.
pub(super) fn of_flags(status: &Value) -> Option<Concern<'_>> {
    if let Some(key) = ERROR_KEYS.iter().find(|key| !status.text(key).is_empty()) {
        return Some(Concern {
            level: Level::Failure,
            path: format!("status.{key}"),
            source: Source::Field {
                value: "set",
                message: status.text(key),
            },
        });
    }

    (status.at("ready") == false).then(|| Concern {
        level: Level::Busy,
        path: "status.ready".into(),
        source: Source::Field {
            value: "false",
            message: message_of(status),
        },
    })
}

pub(super) fn of_replicas(object: &Value, overall: Overall) -> Option<Concern<'static>> {
    let status = object.at("status");
    let existing = status
        .int("replicas")
        .or(status.int("desiredNumberScheduled"));
    let asked = status
        .int("desiredReplicas")
        .or(object.int("spec.replicas"));
    let wanted = match (asked, existing) {
        // An autoscaler may have overruled the spec.
        (Some(asked), Some(existing)) if overall == Overall::Ready => asked.min(existing),
        _ => asked.or(existing)?,
    };

    // Go leaves out a count of zero, so then only the opposite count tells.
    let counted = ["readyReplicas", "availableReplicas", "numberReady"]
        .into_iter()
        .find_map(|key| status.int(key));
    let ready = match counted {
        Some(ready) => ready,
        None if status.int("unavailableReplicas") >= Some(wanted) => 0,
        None => return None,
    };

    (ready < wanted).then(|| Concern {
        level: Level::Busy,
        path: "status".into(),
        source: Source::Replicas { ready, wanted },
    })
}
