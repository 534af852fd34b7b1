//! Changes that the server will not make to an object that exists: the field, both values, and the way forward.

use serde_json::{Value, json};

use super::item::Item;
use crate::cluster::ApiError;
use crate::finding::{Finding, FindingId};
use crate::k8s::{Pvc, Service, Stage, quantity};
use crate::manifest::Json;
use crate::{redact, text};

const MOST_DIFFERENCES: usize = 5;
const PVC_SIZE: &str = "spec.resources.requests.storage";
/// The server names only `spec` when one of these changes in a StatefulSet.
const FIXED_IN_STATEFUL_SET: [&str; 5] = [
    "spec.volumeClaimTemplates",
    "spec.selector",
    "spec.serviceName",
    "spec.podManagementPolicy",
    "spec.revisionHistoryLimit",
];

/// Whether the change can be made only by deleting the object first.
pub(crate) fn needs_recreate(error: &ApiError) -> bool {
    let is_storage_class_field = error.message.contains("Forbidden: updates to ");
    error.is_immutable() || (error.code == 422 && is_storage_class_field)
}

/// The refusal that the server should have given, where it accepts a change and does not make it.
pub(super) fn ignored_change(manifest: &Value, merged: &Value) -> Option<ApiError> {
    let is_service = manifest.group().is_empty() && manifest.kind() == "Service";
    if !is_service || !Service(merged).is_headless() || Service(manifest).is_headless() {
        return None;
    }
    let complaint = "field is immutable, so the Service would stay headless";
    let mut error = ApiError::unanswered(format!("spec.clusterIP: {complaint}"));
    error.code = 422;
    error.causes = vec![json!({"field": "spec.clusterIP", "message": complaint})];
    Some(error)
}

impl Item {
    /// Explains a refusal that comes from what the object is now, and not from a mistake in its manifest.
    pub fn explain_refusal(&self, error: &ApiError) -> Option<Finding> {
        let live = self.live.as_ref()?;
        let mut fields = error.causes.iter().map(|cause| cause.text("field"));
        if self.key.is_crd() && fields.any(|field| field.starts_with("status.storedVersions")) {
            Some(self.stored_version_dropped(live))
        } else if needs_recreate(error) {
            Some(self.immutable_field(live, error))
        } else if error.message.contains("can not be less than")
            && self.key.is("", "PersistentVolumeClaim")
        {
            Some(self.pvc_shrinks(live))
        } else {
            None
        }
    }

    /// Whether something that a person added could be why the server refuses the result.
    pub fn has_additions(&self) -> bool {
        !self.update.additions.is_empty()
    }

    fn pin(&self, finding: Finding, field: &str) -> Finding {
        finding
            .about(self.key.clone())
            .at(self.object.origin_of(field))
    }

    fn stored_version_dropped(&self, live: &Value) -> Finding {
        let versions = self.object.value.items("spec.versions");
        let dropped = live.texts("status.storedVersions").filter(|stored| {
            versions
                .iter()
                .all(|version| version.text("name") != *stored)
        });
        let dropped = text::list(dropped, 3);
        let storage = storage_version(&self.object.value);

        let first = if storage_version(live) == storage {
            "First".to_owned()
        } else {
            format!(
                "First install a CRD that has both {dropped} and {storage}, and stores {storage}. Then"
            )
        };
        let name = text::shell(&self.key.name);
        let patch = text::shell(&json!({"status": {"storedVersions": [storage]}}).to_string());
        let fix = format!(
            "{first} migrate the stored objects, and tell the CRD so:\n  \
             kubectl get {name} -A -o json | kubectl replace --validate=false -f -\n  \
             kubectl patch crd {name} --subresource status --type merge -p {patch}"
        );

        let cause =
            format!("The CRD cannot drop {dropped}: objects may still be stored in that version.");
        let kept = text::list(versions.iter().map(|version| version.text("name")), 5);
        let stored = text::list(live.texts("status.storedVersions"), 5);
        let finding = Finding::certain(FindingId::InvalidObject, cause)
            .evidence(format!(
                "status.storedVersions has {stored}; the source has {kept}"
            ))
            .fix(fix);
        self.pin(finding, "spec.versions")
    }

    fn pvc_shrinks(&self, live: &Value) -> Finding {
        let size = show(Pvc(live).requested_storage());
        let difference = Difference {
            field: PVC_SIZE.to_owned(),
            live: Pvc(live).requested_storage(),
            wanted: Pvc(&self.object.value).requested_storage(),
        };
        let finding = Finding::certain(FindingId::ImmutableField, "A PVC cannot shrink.")
            .evidence(difference.line())
            .fix(format!(
                "Ask for {size} in the source. For a smaller volume, add a PVC with another name and copy the data."
            ));
        self.pin(finding, PVC_SIZE)
    }

    fn immutable_field(&self, live: &Value, error: &ApiError) -> Finding {
        let mut before = live.clone();
        let mut after = self.manifest().into_owned();
        redact::mask_both(&mut before, &mut after);

        let named = self.refused_fields(error);
        let differences = differences_in(&named, &before, &after);
        let fields: Vec<&str> = if differences.is_empty() {
            named
        } else {
            differences
                .iter()
                .map(|difference| difference.field.as_str())
                .collect()
        };
        let changed = match fields.as_slice() {
            [] => "a field".to_owned(),
            fields => text::list(fields, 3),
        };

        let cause = format!("The change to {changed} cannot be made in place: it is immutable.");
        let mut finding =
            Finding::certain(FindingId::ImmutableField, cause).fix(self.way_forward(&fields));
        finding.evidence.extend(
            differences
                .iter()
                .take(MOST_DIFFERENCES)
                .map(Difference::line),
        );
        if differences.is_empty() && !self.key.is("", "Secret") {
            finding
                .evidence
                .push(text::clip(&redact::scrub_quotation(&error.message), 300));
        }
        self.pin(finding, fields.first().copied().unwrap_or_default())
    }

    /// The dotted paths that the server complains of.
    fn refused_fields<'a>(&self, error: &'a ApiError) -> Vec<&'a str> {
        let mut fields = Vec::new();
        for cause in &error.causes {
            match cause.text("field").split('[').next().unwrap_or_default() {
                "" => {}
                "spec" if self.key.is("apps", "StatefulSet") => {
                    fields.extend(FIXED_IN_STATEFUL_SET);
                    // Kubernetes 1.22, whose message has no such policy yet, refuses this change too.
                    if !error
                        .message
                        .contains("persistentVolumeClaimRetentionPolicy")
                    {
                        fields.push("spec.minReadySeconds");
                    }
                }
                "spec.clusterIPs" => fields.push("spec.clusterIP"),
                field => fields.push(field),
            }
        }
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    fn way_forward(&self, fields: &[&str]) -> String {
        const RECREATE: &str =
            "Undo the change, or add --recreate to delete the object and make it anew.";
        let changes_pvc_templates = fields
            .iter()
            .any(|field| field.starts_with("spec.volumeClaimTemplates"));
        match self.key.kind.as_str() {
            _ if self.stage == Stage::Definitions => {
                "Undo the change. Making the object anew would delete all that it holds.".to_owned()
            }
            "PersistentVolumeClaim" | "PersistentVolume" => {
                "Undo the change, or give the new object another name and copy the data.\n\
                 To make it anew and lose the data, add --recreate --purge."
                    .to_owned()
            }
            "StatefulSet" if changes_pvc_templates => format!(
                "{RECREATE}\nIts pods then restart. Its PVCs stay as they are, so resize each of them with kubectl."
            ),
            "Service" => format!("{RECREATE}\nIts addresses then change."),
            _ => RECREATE.to_owned(),
        }
    }
}

fn storage_version(crd: &Value) -> &str {
    let mut versions = crd.items("spec.versions").iter();
    let storage = versions.find(|version| version.is_true("storage"));
    storage.map_or("", |version| version.text("name"))
}

/// A field whose value in the source is not the one in the cluster.
struct Difference<'a> {
    field: String,
    live: &'a Value,
    wanted: &'a Value,
}

impl Difference<'_> {
    fn line(&self) -> String {
        format!(
            "{}: {} in the cluster, {} in the source",
            self.field,
            show(self.live),
            show(self.wanted)
        )
    }
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => "not set".to_owned(),
        Value::String(text) if !text.is_empty() && !text.contains('\n') => text::clip(text, 80),
        other => text::clip(&other.to_string(), 80),
    }
}

/// What the source lacks is usually a default, so that counts only if nothing else differs.
fn differences_in<'a>(fields: &[&str], live: &'a Value, wanted: &'a Value) -> Vec<Difference<'a>> {
    let mut all = Vec::new();
    for field in fields {
        find_differences(
            (*field).to_owned(),
            live.at(field),
            wanted.at(field),
            &mut all,
        );
    }
    if all.iter().any(|difference| !difference.wanted.is_null()) {
        all.retain(|difference| !difference.wanted.is_null());
    }
    all
}

fn find_differences<'a>(
    field: String,
    live: &'a Value,
    wanted: &'a Value,
    found: &mut Vec<Difference<'a>>,
) {
    match (live, wanted) {
        (Value::Object(old), Value::Object(new)) => {
            let only_old = old.keys().filter(|name| !new.contains_key(*name));
            for name in new.keys().chain(only_old) {
                let old = old.get(name).unwrap_or(&Value::Null);
                let new = new.get(name).unwrap_or(&Value::Null);
                find_differences(format!("{field}.{name}"), old, new, found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                find_differences(format!("{field}[{index}]"), old, new, found);
            }
        }
        _ if live == wanted => {}
        _ if quantity::millis(live)
            .is_some_and(|amount| Some(amount) == quantity::millis(wanted)) => {}
        _ => found.push(Difference {
            field,
            live,
            wanted,
        }),
    }
}
