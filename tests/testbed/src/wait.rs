//! Waiting for a cluster to catch up, and reading its answers.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

/// Generous, because only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

/// Calls `probe` until it returns something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

/// Calls `probe` until it returns true.
#[track_caller]
pub fn until(what: &str, mut probe: impl FnMut() -> bool) {
    eventually(what, || probe().then_some(()));
}

/// The status ("True", "False" or "Unknown") of one of an object's conditions.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)?["status"]
        .as_str()
}

/// Says that the current test is skipped, past the test runner's capture of output.
pub fn skip(reason: &str) {
    let test = std::thread::current();
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: {reason}",
        test.name().unwrap_or("a test")
    );
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub(crate) fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The present, as Kubernetes writes it.
pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
