//! The choices, bounds and patterns that a CRD's schema sets for a value.

use std::cell::RefCell;
use std::collections::HashMap;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::text;

const MOST_CHOICES: usize = 12;

/// What the schema asks that the value does not meet, such as `must be at least 1`.
pub(super) fn broken_constraint(value: &Value, keywords: &Value) -> Option<String> {
    if value.is_null() || keywords.is_null() {
        return None;
    }
    broken_enum(value, keywords)
        .or_else(|| broken_bound(value, keywords))
        .or_else(|| broken_pattern(value, keywords))
}

fn broken_enum(value: &Value, keywords: &Value) -> Option<String> {
    let allowed = keywords.get("enum")?.as_array()?;
    if allowed.is_empty() || allowed.iter().any(|choice| is_same(choice, value)) {
        return None;
    }

    let choices: Vec<_> = allowed
        .iter()
        .take(MOST_CHOICES)
        .map(Value::to_string)
        .collect();
    let mut constraint = format!("must be one of {}", choices.join(", "));
    if let Some(word) = value.as_str()
        && let Some(likely) = text::closest(word, allowed.iter().filter_map(Value::as_str))
    {
        constraint += &format!(" (perhaps {likely})");
    }
    Some(constraint)
}

/// `1` and `1.0` are one number.
fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

fn broken_bound(value: &Value, keywords: &Value) -> Option<String> {
    match value {
        Value::Number(number) => {
            out_of_bounds(number.as_f64()?, &keywords["minimum"], &keywords["maximum"])
        }
        Value::String(text) => {
            let length = text.chars().count() as f64;
            let bound = out_of_bounds(length, &keywords["minLength"], &keywords["maxLength"])?;
            Some(bound + " characters long")
        }
        Value::Array(entries) => {
            let length = entries.len() as f64;
            let bound = out_of_bounds(length, &keywords["minItems"], &keywords["maxItems"])?;
            Some(bound + " entries long")
        }
        _ => None,
    }
}

fn out_of_bounds(size: f64, least: &Value, most: &Value) -> Option<String> {
    match (least.as_f64(), most.as_f64()) {
        (Some(least), _) if size < least => Some(format!("must be at least {least}")),
        (_, Some(most)) if size > most => Some(format!("must be at most {most}")),
        _ => None,
    }
}

fn broken_pattern(value: &Value, keywords: &Value) -> Option<String> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default());
    let pattern = keywords.get("pattern")?.as_str()?;
    let text = value.as_str().filter(|text| text.is_ascii())?;

    let matches = COMPILED.with_borrow_mut(|compiled| {
        let regex = compiled
            .entry(pattern.into())
            .or_insert_with(|| compile(pattern));
        Some(regex.as_ref()?.is_match(text.as_bytes()))
    })?;
    (!matches).then(|| format!("must match {}", text::clip(pattern, 120)))
}

/// `None` for a pattern that may read differently here than in Go, which is left to the server.
fn compile(pattern: &str) -> Option<Regex> {
    let differences = ["&&", "--", "~~", "[[", r"\<", r"\>"];
    if differences.iter().any(|sign| pattern.contains(sign)) {
        return None;
    }
    // Go's classes such as \w are ASCII only.
    RegexBuilder::new(pattern)
        .unicode(false)
        .size_limit(1 << 20)
        .build()
        .ok()
}
