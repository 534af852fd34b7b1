//! The one JSON document of a run. Keys may be added, and never changed or removed.

use std::fmt::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::Output;
use super::history::History;
use crate::failure::{Exit, Result};
use crate::manifest::Json;
use crate::{redact, text};

const SCHEMA: u32 = 1;

fn seconds(span: Duration) -> f64 {
    span.as_millis() as f64 / 1000.0
}

pub(super) fn document(
    command: &str,
    exit: Exit,
    history: &History,
    result: &Result<Output>,
) -> String {
    let own = result
        .as_ref()
        .map_or_else(|failure| &failure.findings, |output| &output.findings);
    let findings: Vec<_> = own
        .iter()
        .chain(
            history
                .notices
                .iter()
                .filter(|notice| !own.contains(notice)),
        )
        .collect();
    let steps = history.steps.iter().map(|step| {
        json!({"name": step.name, "state": step.state, "detail": step.detail, "seconds": step.elapsed().map(seconds)})
    });
    let mut document = json!({
        "schema": SCHEMA,
        "command": command,
        "ok": exit == Exit::Done,
        "exitCode": exit as u8,
        "seconds": seconds(history.began.elapsed()),
        "error": result.as_ref().err().map(|failure| json!({"message": failure.message, "fix": failure.fix})),
        "findings": findings,
        "steps": steps.collect::<Vec<_>>(),
        "outages": {"count": history.outages.len(), "seconds": seconds(history.outages.iter().sum())},
    });
    for key in ["error", "findings", "steps"] {
        document.get_mut(key).into_iter().for_each(scrub);
    }
    document.set("changes", changes(history));
    if let Ok(output) = result {
        document.map_mut("").extend(output.json.clone());
    }
    escape(&format!("{document:#}"))
}

fn changes(history: &History) -> Vec<Value> {
    let changes = history.objects.iter().map(|(key, change)| {
        let mut entry = json!(key);
        entry.set("change", json!(change));
        if let Some((reason, adopted)) = history.reasons.get(key) {
            entry.set("reason", redact::scrub(reason));
            if *adopted {
                entry.set("adopted", true);
            }
        }
        entry
    });
    changes.collect()
}

fn scrub(value: &mut Value) {
    match value {
        Value::String(words) => *words = redact::scrub(words),
        Value::Array(items) => items.iter_mut().for_each(scrub),
        Value::Object(map) => map.values_mut().for_each(scrub),
        _ => {}
    }
}

/// JSON lets some characters stand that a terminal or a CI runner would act on.
fn escape(document: &str) -> String {
    let mut escaped = String::with_capacity(document.len());
    for letter in document.chars() {
        if text::drives_terminal(letter) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped.replace("##[", "##\\u005b")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_keeps_the_value() {
        let value = json!("\u{9b}2J ##[error]\u{202e}\u{1b}");
        let escaped = escape(&value.to_string());
        assert!(escaped.is_ascii() && !escaped.contains("##["), "{escaped}");
        assert_eq!(serde_json::from_str::<Value>(&escaped).unwrap(), value);
    }
}
