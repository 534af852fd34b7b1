//! Secret values that exist only in the cluster, and so are never replaced unasked.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::finding::{Finding, FindingId};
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

    let is_stub = wanted.keys().next().is_none() || wanted.keys().any(|key| !wanted.has_value(key));

    let mut keys = BTreeSet::new();
    for key in stored.keys() {
        let holders = stored.managers_of(key);
        let is_ours = !holders.is_empty()
            && holders
                .iter()
                .all(|holder| is_our_manager(*holder, manifest));
        // A key that an earlier tool's manifest had, and that ours lacks, was dropped on purpose.
        let was_dropped = !is_stub
            && !holders.is_empty()
            && holders
                .iter()
                .all(|holder| holder.is_hubwright() || holder.applies_manifests());
        if stored.has_value(key) && !wanted.has_value(key) && !is_ours && !was_dropped {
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
                && !holders.iter().any(|holder| is_our_manager(*holder, live))
        })
}

/// Whether this is the manager that the object's manifest is applied as. For a Helm release that is `helm`.
fn is_our_manager(manager: FieldManager<'_>, object: &Value) -> bool {
    manager.is_hubwright()
        || (manager.name() == "helm" && object.annotation(marks::HELM_RELEASE).is_some())
}

/// An object that this run is about to change.
pub(crate) struct Overwrite<'a> {
    pub install: &'a InstallId,
    pub reading: &'a Reading,
    /// The texts that this run generated.
    pub generated: &'a [&'a str],
    pub manifest: &'a Value,
    pub live: &'a Value,
    /// Whether the install's record lists the object.
    pub is_recorded: bool,
}

/// Refuses to put a newly generated secret in the place of one that the cluster already uses.
pub(crate) fn check_not_regenerated(overwrite: &Overwrite<'_>) -> Result<(), Box<Finding>> {
    let Overwrite {
        install,
        reading,
        live,
        ..
    } = *overwrite;
    let replaced = regenerated(overwrite);
    if replaced.is_empty() {
        return Ok(());
    }

    let key = ObjectKey::of(live);
    let cause = format!(
        "This would replace {} in {} with a new one, and the cluster has the only copy.",
        text::list(replaced, 5),
        key.located()
    );
    let flag = reading
        .generated
        .first()
        .map_or("that the chart has for it", String::as_str);
    let fix = format!(
        "Give the value that is in use with --set-file, under the name {flag}. To read it:\n  kubectl get {} -o yaml\nTo replace it all the same, add --replace-secrets.",
        key.kubectl_words()
    );
    let finding = Finding::certain(FindingId::SecretWouldChange, cause)
        .about(key)
        .evidence(format!(
            "This run generated the new one, having none on record for {install}."
        ))
        .fix(fix);
    Err(Box::new(finding))
}

/// What would be replaced, in words.
fn regenerated(overwrite: &Overwrite<'_>) -> Vec<String> {
    let Overwrite {
        generated,
        manifest,
        live,
        is_recorded,
        ..
    } = *overwrite;
    let (Some(wanted), Some(stored)) = (Secret::of(manifest), Secret::of(live)) else {
        if !is_recorded && holds_any(manifest, generated) {
            return vec!["a generated value".to_owned()];
        }
        return Vec::new();
    };

    let was_ours = live.annotation(marks::OWNER) == Some(&overwrite.install.to_string());
    let is_chart = overwrite.reading.provenance.form == SourceForm::Chart;
    let mut replaced = Vec::new();
    for key in stored.keys().filter(|key| stored.has_value(key)) {
        let value = wanted.value(key);
        let may_be_generated = if is_recorded {
            // The bundle has renamed the value, or `--reset-values` has forgotten the one that was given.
            generated.iter().any(|text| text.as_bytes() == value)
        } else {
            // A value may be hashed on its way here, and a chart makes its passwords itself.
            !generated.is_empty() || (was_ours && is_chart)
        };
        if may_be_generated && !value.is_empty() && value != stored.value(key) {
            replaced.push(format!("the key {key}"));
        }
    }
    replaced
}

fn holds_any(manifest: &Value, texts: &[&str]) -> bool {
    if texts.is_empty() {
        return false;
    }
    let whole = manifest.to_string();
    texts.iter().any(|text| whole.contains(text))
}
