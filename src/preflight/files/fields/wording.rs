//! A faulty field, in words. They never quote the value, which may be a secret.

use serde_json::Value;

use super::intent::Intent;
use super::schema::Shape;
use super::walk::{Fault, Problem};
use crate::finding::{Finding, FindingId};
use crate::text;

pub(in crate::preflight) fn finding(
    kind: &str,
    fault: &Fault<'_>,
    intent: Option<&Intent<'_>>,
) -> Finding {
    let path = text::clip(&fault.path, 200);
    match &fault.problem {
        Problem::Unknown { name, .. } => unknown(kind, &path, name, intent),
        Problem::WrongType(expected) => wrong_type(&path, fault.value, expected),
        Problem::Duplicate(key) => {
            let cause = format!(
                "{path} repeats the {} of an earlier entry.",
                text::clip(key, 100)
            );
            Finding::certain(FindingId::DuplicateEntry, cause)
                .fix("Keep one of the two: server-side apply does not choose between them.")
        }
        Problem::Invalid(constraint) => {
            let cause = format!("By the CRD of {kind}, {path} {constraint}.");
            Finding::certain(FindingId::InvalidValue, cause).fix("Set it as the CRD asks.")
        }
    }
}

fn unknown(kind: &str, path: &str, name: &str, intent: Option<&Intent<'_>>) -> Finding {
    let fix = match intent {
        Some(Intent::Move(home)) if home.is_empty() => format!("Move {name} to the top level."),
        Some(Intent::Move(home)) => format!("Move {name} under {home}."),
        Some(Intent::Rename(likely)) => format!("Did you mean {likely}? Rename {name}."),
        None => "Remove it, or correct its name.".into(),
    };

    if let Some(Intent::Move(_)) = intent {
        let cause = format!("{kind} has no field {path}: it is at the wrong level.");
        return Finding::certain(FindingId::MisplacedField, cause).fix(fix);
    }
    Finding::certain(
        FindingId::UnknownField,
        format!("{kind} has no field {path}."),
    )
    .fix(fix)
}

fn wrong_type(path: &str, value: &Value, shape: &Shape<'_>) -> Finding {
    let expected = describe_shape(shape);
    let plain_fix = format!("Write {expected}.");
    let (actual, fix) = common_slip(value, shape).unwrap_or((describe_value(value), &plain_fix));

    let cause = format!("{path} must be {expected}, and is {actual}.");
    Finding::certain(FindingId::WrongType, cause).fix(fix)
}

/// What the value is, and the fix, for the mistakes that YAML invites.
fn common_slip(value: &Value, expected: &Shape<'_>) -> Option<(&'static str, &'static str)> {
    Some(match (value, expected) {
        (Value::Bool(_), Shape::Text) => (
            "a boolean",
            "Put it in quotes: YAML reads yes, no, on and off as booleans too.",
        ),
        (Value::Number(_), Shape::Text) => ("a number", "Put it in quotes."),
        (Value::String(_), Shape::Base64) => (
            "other text",
            "Encode it, or in a Secret move it to stringData.",
        ),
        (Value::String(text), Shape::Integer | Shape::Number | Shape::Boolean)
            if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() =>
        {
            ("text", "Remove the quotes.")
        }
        (Value::Object(_), Shape::List(..)) => ("a map", "Start each entry with a dash."),
        (Value::Array(_), Shape::Map(_) | Shape::Fields) => {
            ("a list", "Write key: value pairs, without dashes.")
        }
        _ => return None,
    })
}

fn describe_shape(shape: &Shape<'_>) -> &'static str {
    match shape {
        Shape::Any => "anything",
        Shape::Text => "text",
        Shape::Base64 => "base64",
        Shape::Integer => "a whole number",
        Shape::Number => "a number",
        Shape::Boolean => "true or false",
        Shape::IntOrText => "a whole number or text",
        Shape::Quantity => "a quantity, such as 500m or 2Gi",
        Shape::List(..) => "a list",
        Shape::Map(_) | Shape::Fields => "a map",
    }
}

fn describe_value(value: &Value) -> &'static str {
    match value {
        Value::Null | Value::Bool(_) => "a boolean",
        Value::Number(_) => "another number",
        Value::String(_) => "other text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
