//! Keeps secrets out of everything that is shown: by their shape, by the name beside them, and by their exact value.

mod names;
mod objects;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};
use serde_json::Value;

pub(crate) use objects::{mask, mask_both};

use crate::manifest::Json;
use names::{could_be_a_name, is_harmless, is_plain_setting, is_secret_name, secret_settings};

const MASK: &str = "[redacted]";

/// Longest first, so that a secret which holds another goes whole.
static KNOWN: Mutex<BTreeSet<(Reverse<usize>, String)>> = Mutex::new(BTreeSet::new());

/// Secrets that are known by their shape. What a group matches is kept.
static SHAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-[^-])*(?:-----END [A-Z ]*-----)?",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
        r"((?-u:\b)(?:Bearer|bearer) )[A-Za-z._~+/=-]*[0-9][A-Za-z0-9._~+/=-]{6,}",
        r#"((?i-u:authorization)["':= \[]+(?i-u:basic|bearer|token) )[A-Za-z0-9._~+/=-]+"#,
        r"(://[^/:@ \n]*:)[^/ \n]+(@)",
        r"([A-Za-z0-9_]:)[^/: \n]+(@tcp\()",
        r"(?-u:\b)(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.|sha256~)[A-Za-z0-9_-]{16,})",
        r#"(^|[ "'=])[a-z0-9]{6}\.[a-z]{0,15}[0-9][a-z0-9]{0,15}($|[ "',\n])"#,
    ];
    Regex::new(&shapes.join("|")).ok()
});

fn known() -> MutexGuard<'static, BTreeSet<(Reverse<usize>, String)>> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on this exact value is removed. One that could be a name too, such as `postgres`, goes only from
/// quotations, or every message about `Deployment/postgres` would be lost with it.
pub(crate) fn remember(secret: &str) {
    let secret = secret.trim();
    let escaped = Value::from(secret).to_string();
    let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let forms = [
        secret,
        escaped.trim_matches('"'),
        &encoded,
        &STANDARD.encode(secret),
    ];
    let lines = secret
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= 24 && !line.contains(' '));
    if (4..=16_384).contains(&secret.len()) {
        known().extend(
            forms
                .into_iter()
                .chain(lines)
                .map(|form| (Reverse(form.len()), form.to_owned())),
        );
    }
}

/// Remembers a Secret's values, or the password-like variables of anything that has containers.
pub(crate) fn remember_from(object: &Value) {
    if !is_secret(object) {
        return remember_variables(object);
    }
    let decode = |value: &Value| String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok();
    let stored = object
        .entries("data")
        .map(|(key, value)| (key, decode(value)));
    let written = object
        .entries("stringData")
        .map(|(key, value)| (key, value.as_str().map(str::to_owned)));
    for (key, value) in stored.chain(written) {
        let Some(value) = value.filter(|value| !is_plain_setting(key, value)) else {
            continue;
        };
        remember(&value);
        // A whole file, such as a kubeconfig: the passwords inside it can turn up alone.
        secret_settings(&value, true)
            .iter()
            .filter_map(|place| value.get(place.clone()))
            .for_each(remember);
    }
}

fn remember_variables(value: &Value) {
    match value {
        Value::Object(_) if is_secret_name(value.text("name")) => {
            Some(value.text("value"))
                .filter(|value| !is_harmless(value))
                .into_iter()
                .for_each(remember);
        }
        Value::Object(map) => map.values().for_each(remember_variables),
        Value::Array(items) => items.iter().for_each(remember_variables),
        _ => {}
    }
}

fn is_secret(object: &Value) -> bool {
    object.kind() == "Secret" && object.group().is_empty()
}

/// For every line that is printed.
pub(crate) fn scrub(text: &str) -> String {
    scrubbed(text, false)
}

/// For words that a program in the cluster wrote, such as a log. Stricter than `scrub`.
pub(crate) fn scrub_quotation(text: &str) -> String {
    scrubbed(text, true)
}

fn scrubbed(text: &str, strictly: bool) -> String {
    let mut text = text.to_owned();
    for (_, secret) in known().iter() {
        let is_distinctive = secret.len() >= 16 || (secret.len() >= 8 && !could_be_a_name(secret));
        if !text.contains(secret) {
            continue;
        } else if is_distinctive {
            text = text.replace(secret, MASK);
        } else if strictly {
            text = without_word(&text, secret);
        }
    }
    if !text.contains([':', '=', '.', '-', '_', '~', 'A', 'B', 'b']) {
        return text;
    }
    if let Some(shapes) = SHAPES.as_ref() {
        text = shapes.replace_all(&text, masked_shape).into_owned();
    }
    if strictly || text.contains('=') {
        for place in secret_settings(&text, strictly).into_iter().rev() {
            text.replace_range(place, MASK);
        }
    }
    text
}

fn masked_shape(found: &Captures<'_>) -> String {
    let whole = found.get(0).map_or("", |whole| whole.as_str());
    let mut kept = found.iter().skip(1).flatten().map(|part| part.as_str());
    let (before, after) = (kept.next().unwrap_or_default(), kept.next());
    // Only one length of `abcdef.0123456789abcdef` is a bootstrap token.
    let is_dotted = after.is_some_and(|after| !after.starts_with('@'));
    let after = after.unwrap_or_default();
    if is_dotted && whole.len() != before.len() + 23 + after.len() {
        return whole.to_owned();
    }
    format!("{before}{MASK}{after}")
}

/// Leaves `example.org` alone when the secret is `example`.
fn without_word(text: &str, word: &str) -> String {
    fn runs_on(mut letters: impl Iterator<Item = char>) -> bool {
        match letters.next() {
            Some('.' | '-' | '_') => letters.next().is_some_and(char::is_alphanumeric),
            next => next.is_some_and(char::is_alphanumeric),
        }
    }
    let mut result = text.to_owned();
    for (start, _) in text.rmatch_indices(word) {
        let (before, after) = (
            text.get(..start).unwrap_or_default(),
            text.get(start + word.len()..).unwrap_or_default(),
        );
        if !runs_on(before.chars().rev()) && !runs_on(after.chars()) {
            result.replace_range(start..start + word.len(), MASK);
        }
    }
    result
}
