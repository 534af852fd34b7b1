//! What the author of a faulty field most likely meant, in words.

use std::collections::VecDeque;

use serde_json::Value;

use super::fields::{self, Fault, Problem};
use super::schema::{Schema, Shape};
use crate::finding::Finding;
use crate::text;

/// Enough to reach a container's probes from a CronJob; schemas that refer to themselves would never end.
const DEEPEST: usize = 6;
const MOST_VISITS: usize = 400;

pub(super) enum Intent<'a> {
    Rename(&'a str),
    /// The path of the object that has such a field.
    Move(String),
}

pub(super) fn guess<'a>(fault: &Fault<'a>) -> Option<Intent<'a>> {
    let Problem::Unknown { name, around } = &fault.problem else {
        return None;
    };
    let likely = text::closest(name, around.last()?.1.names());
    let is_slip = |likely: &&str| {
        strsim::damerau_levenshtein(&likely.to_lowercase(), &name.to_lowercase()) <= 1
    };
    let renamed = likely.filter(is_slip).map(Intent::Rename);
    renamed
        .or_else(|| home(name, fault.value, around).map(Intent::Move))
        .or(likely.map(Intent::Rename))
}

/// The nearest place, down or up from where it stands, at which the field and its value would be right.
fn home<'a>(name: &str, value: &'a Value, around: &[(String, Schema<'a>)]) -> Option<String> {
    let mut places: Vec<(usize, String)> = Vec::new();
    for (up, (path, schema)) in around.iter().rev().enumerate() {
        let mut queue = VecDeque::from([(0, path.clone(), *schema)]);
        for _ in 0..MOST_VISITS {
            let Some((down, path, schema)) = queue.pop_front() else {
                break;
            };
            let names = schema.names();
            if names.contains(&name)
                && schema
                    .field(name)
                    .is_some_and(|field| fields::faults(value, field).is_empty())
            {
                // Going up and then down another branch is a longer guess than either alone.
                places.push((up + down + if up > 0 && down > 0 { 2 } else { 0 }, path));
                break;
            }
            let is_written_by_hand = |child: &&str| {
                !matches!(
                    *child,
                    "status" | "managedFields" | "ownerReferences" | "ephemeralContainers"
                )
            };
            for child in names
                .into_iter()
                .filter(is_written_by_hand)
                .filter(|_| down < DEEPEST)
            {
                let Some(inner) = schema.field(child) else {
                    continue;
                };
                let path = if path.is_empty() {
                    child.to_owned()
                } else {
                    format!("{path}.{child}")
                };
                match inner.shape() {
                    Shape::Fields => queue.push_back((down + 1, path, inner)),
                    Shape::List(entry, _) => {
                        queue.push_back((down + 1, format!("{path}[]"), entry))
                    }
                    _ => {}
                }
            }
        }
    }
    places
        .into_iter()
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, path)| path)
}

/// Never quotes the value, which may be a secret.
pub(super) fn finding(kind: &str, fault: &Fault<'_>, intent: Option<&Intent<'_>>) -> Finding {
    let path = text::clip(&fault.path, 200);
    match (&fault.problem, intent) {
        (Problem::Unknown { name, .. }, Some(Intent::Move(home))) => {
            let home = if home.is_empty() {
                "to the top level".into()
            } else {
                format!("under {home}")
            };
            Finding::certain(
                "misplaced-field",
                format!("{kind} has no field {path}: it is at the wrong level."),
            )
            .fix(format!("Move {name} {home}."))
        }
        (Problem::Unknown { name, .. }, intent) => Finding::certain(
            "unknown-field",
            format!("{kind} has no field {path}."),
        )
        .fix(match intent {
            Some(Intent::Rename(likely)) => format!("Did you mean {likely}? Rename {name}."),
            _ => "Remove it, or correct its name.".into(),
        }),
        (Problem::WrongType(expected), _) => {
            let (actual, fix) = match (fault.value, *expected) {
                (Value::Bool(_), "text") => (
                    "a boolean",
                    "Put it in quotes: YAML reads yes, no, on and off as booleans too.".into(),
                ),
                (Value::Number(_), "text") => ("a number", "Put it in quotes.".into()),
                (Value::String(_), "base64") => (
                    "other text",
                    "Encode it, or in a Secret move it to stringData.".into(),
                ),
                (Value::String(text), "a whole number" | "a number" | "true or false")
                    if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() =>
                {
                    ("text", "Remove the quotes.".into())
                }
                (Value::Object(_), "a list") => ("a map", "Start each entry with a dash.".into()),
                (Value::Array(_), "a map") => {
                    ("a list", "Write key: value pairs, without dashes.".into())
                }
                (value, _) => (describe(value), format!("Write {expected}.")),
            };
            Finding::certain(
                "wrong-type",
                format!("{path} must be {expected}, and is {actual}."),
            )
            .fix(fix)
        }
        (Problem::Duplicate(key), _) => Finding::certain(
            "duplicate-entry",
            format!(
                "{path} repeats the {} of an earlier entry.",
                text::clip(key, 100)
            ),
        )
        .fix("Keep one of the two: server-side apply does not choose between them."),
        (Problem::Invalid(rule), _) => Finding::certain(
            "invalid-value",
            format!("By the CRD of {kind}, {path} {rule}."),
        )
        .fix("Set it as the CRD asks."),
    }
}

fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null | Value::Bool(_) => "a boolean",
        Value::Number(_) => "another number",
        Value::String(_) => "other text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
