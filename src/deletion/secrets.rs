//! Secret values that exist only in the cluster, and so are never replaced unasked.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::finding::Finding;
use crate::k8s::{FieldManager, Secret};
use crate::manifest::{Json, ObjectKey};
use crate::release::marks;
use crate::stack::{InstallId, Reading, SourceForm};
use crate::text;

/// The keys that someone else gave a value, and for which the manifest has none. Applying must leave them as they are.
pub(crate) fn filled_in(manifest: &Value, live: &Value) -> BTreeSet<String> {
    let (Some(wanted), Some(stored)) = (Secret::of(manifest), Secret::of(live)) else {
        return BTreeSet::new();
    };
    let is_stub = wanted.keys().all(|key| !wanted.has_value(key));

    let mut keys = BTreeSet::new();
    for key in stored
        .keys()
        .filter(|key| stored.has_value(key) && !wanted.has_value(key))
    {
        let holders = stored.managers_of(key);
        let is_ours = !holders.is_empty() && holders.iter().all(|holder| holder.is_hubwright());
        // A key that an earlier tool's manifest had, and ours lacks, was dropped on purpose.
        let was_dropped = !is_stub
            && !wanted.has_key(key)
            && !holders.is_empty()
            && holders
                .iter()
                .all(|holder| holder.is_hubwright() || holder.applies_manifests());
        if !is_ours && !was_dropped {
            keys.insert(key.to_owned());
        }
    }
    keys
}

/// Whether a Secret has a value that a person put there with kubectl, and that no manifest of ours holds.
pub(super) fn has_keys_set_by_hand(live: &Value) -> bool {
    let Some(secret) = Secret::of(live) else {
        return false;
    };
    secret
        .keys()
        .filter(|key| secret.has_value(key))
        .any(|key| {
            let holders = secret.managers_of(key);
            holders.iter().any(|holder| holder.is_by_hand())
                && !holders.iter().copied().any(FieldManager::is_hubwright)
        })
}

/// An object that the record does not know, and that this run is about to change.
pub(crate) struct Adoption<'a> {
    pub install: &'a InstallId,
    pub reading: &'a Reading,
    /// The texts that this run generated.
    pub generated: &'a [&'a str],
    pub manifest: &'a Value,
    pub live: &'a Value,
}

/// Refuses to put a newly generated secret in the place of one that the cluster already uses.
pub(crate) fn check_not_regenerated(adoption: &Adoption<'_>) -> Result<(), Box<Finding>> {
    let Adoption {
        install,
        reading,
        generated,
        manifest,
        live,
    } = *adoption;
    let was_ours = live.annotation(marks::OWNER) == Some(&install.to_string());
    // A chart makes its passwords itself, so any value that changes may be one.
    let chart_lost_record = was_ours && reading.provenance.form == SourceForm::Chart;

    let replaced = match (Secret::of(manifest), Secret::of(live)) {
        (Some(wanted), Some(stored)) if chart_lost_record || !generated.is_empty() => {
            changed_keys(wanted, stored)
        }
        _ if holds_any(manifest, generated) => vec!["a generated value".to_owned()],
        _ => Vec::new(),
    };
    if replaced.is_empty() {
        return Ok(());
    }

    let key = ObjectKey::of(live);
    let cause = format!(
        "This would replace {} in {} with a new one, and the cluster has the only copy.",
        text::list(replaced, 5),
        key.located()
    );
    let flag = reading.generated.first().map_or("NAME", String::as_str);
    let fix = format!(
        "Give the value that is in use with --set-file {flag}=FILE. To read it:\n  kubectl get {} -o yaml\nTo replace it all the same, add --replace-secrets.",
        key.kubectl_words()
    );
    let finding = Finding::certain("secret-would-change", cause)
        .about(key)
        .evidence(format!("No record of {install} has its value."))
        .fix(fix);
    Err(Box::new(finding))
}

fn changed_keys(wanted: Secret<'_>, stored: Secret<'_>) -> Vec<String> {
    let both = stored
        .keys()
        .filter(|key| stored.has_value(key) && wanted.has_value(key));
    both.filter(|key| stored.value(key) != wanted.value(key))
        .map(|key| format!("the key {key}"))
        .collect()
}

fn holds_any(manifest: &Value, texts: &[&str]) -> bool {
    if texts.is_empty() {
        return false;
    }
    let whole = manifest.to_string();
    texts.iter().any(|text| whole.contains(text))
}
