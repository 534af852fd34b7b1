//! What an unquoted YAML scalar means to kubectl, whose reader follows YAML 1.1.

use serde_json::{Number, Value};

const NULLS: &[&str] = &["", "~", "null", "Null", "NULL"];
const TRUES: &[&str] = &[
    "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
];
const FALSES: &[&str] = &[
    "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF",
];

/// `None` for infinity and not-a-number, which JSON cannot hold.
pub(super) fn resolve(text: &str) -> Option<Value> {
    if is_not_finite(text) {
        return None;
    }
    Some(not_text(text).unwrap_or_else(|| text.into()))
}

/// Whether this is still text when it is written without quotes.
pub(super) fn stays_text(text: &str) -> bool {
    !is_not_finite(text) && not_text(text).is_none()
}

fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(text, ".nan" | ".NaN" | ".NAN") || matches!(unsigned, ".inf" | ".Inf" | ".INF")
}

fn not_text(text: &str) -> Option<Value> {
    if NULLS.contains(&text) {
        Some(Value::Null)
    } else if TRUES.contains(&text) {
        Some(Value::Bool(true))
    } else if FALSES.contains(&text) {
        Some(Value::Bool(false))
    } else {
        number(text).map(Value::Number)
    }
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let bare = text.replace('_', "");
    if let Some(integer) = integer(&bare) {
        return Some(integer);
    }
    let is_decimal = bare
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    if !is_decimal {
        return None;
    }
    float(bare.parse().ok()?)
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0i64.checked_sub_unsigned(size).map(Number::from)
    } else {
        Some(size.into())
    }
}

/// kubectl passes numbers through JSON text, where `2.0` becomes `2`.
fn float(number: f64) -> Option<Number> {
    if number.fract() == 0.0 && number.abs() < 9e18 {
        Some((number as i64).into())
    } else {
        Number::from_f64(number)
    }
}
