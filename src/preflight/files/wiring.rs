//! Services and webhooks that will not reach the stack's own pods. The rules are diagnosis's.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use super::entry::Entry;
use crate::diagnose::wiring;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::manifest::ObjectKey;
use crate::preflight::check::Check;

pub(super) const CHECK: Check = Check::new(
    "wiring",
    &[
        FindingId::ServiceNoEndpoints,
        FindingId::ServiceWrongPort,
        FindingId::WebhookBlocksItself,
    ],
);

/// Looks at unchanged objects too, since a change to either end breaks the wire.
pub(super) fn check(entries: &[Entry<'_>]) -> Vec<Finding> {
    let placed: Vec<_> = entries.iter().map(with_namespace).collect();
    let objects: Vec<&Value> = placed.iter().map(Cow::as_ref).collect();
    let mut findings = wiring::check(&objects, "");
    if findings.is_empty() {
        return findings;
    }

    let keys = objects.iter().map(|object| ObjectKey::of(object));
    let by_key: HashMap<_, _> = keys.zip(entries).collect();
    for finding in &mut findings {
        let entry = finding.subject.as_ref().and_then(|key| by_key.get(key));
        finding.origin = entry.map(|entry| entry.object.origin.clone());
    }
    findings
}

/// A planned object has its namespace filled in already.
fn with_namespace<'a>(entry: &Entry<'a>) -> Cow<'a, Value> {
    let mut object = Cow::Borrowed(entry.value());
    if let Some(namespace) = entry.namespace
        && object.namespace().is_none()
    {
        object.to_mut().set("metadata.namespace", namespace);
    }
    object
}
