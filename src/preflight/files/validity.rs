//! What would make the server refuse an object, with each mistake said once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::entry::Entry;
use super::fields::schema::{self, Schema};
use super::fields::{self, Fault, Intent, Problem};
use super::workloads::{self, DanglingMount};
use crate::finding::Finding;
use crate::json::Json;
use crate::k8s::objects::Webhook;
use crate::preflight::check::unless_doubted;
use crate::preflight::dry_run::Answer;

/// What is wrong with one object.
#[derive(Default)]
pub(super) struct Faults {
    pub in_fields: Vec<Finding>,
    pub in_pod: Vec<Finding>,
}

impl Faults {
    pub fn is_refused(&self) -> bool {
        self.in_fields
            .iter()
            .chain(&self.in_pod)
            .any(Finding::is_certain)
    }
}

pub(super) struct Validator<'a> {
    /// By group and kind.
    crds: HashMap<(&'a str, &'a str), &'a Value>,
    /// The API groups whose objects a webhook of the stack may complete.
    mutated_groups: HashSet<&'a str>,
}

impl<'a> Validator<'a> {
    pub fn new(entries: &[Entry<'a>], live_crds: &'a [Arc<Value>]) -> Self {
        let mut crds: Vec<&Value> = live_crds.iter().map(Arc::as_ref).collect();
        let mut mutated_groups = HashSet::new();
        for object in entries.iter().map(Entry::value) {
            match object.kind() {
                "CustomResourceDefinition" => crds.push(object),
                "MutatingWebhookConfiguration" => {
                    mutated_groups.extend(Webhook::all(object).flat_map(Webhook::api_groups));
                }
                _ => {}
            }
        }

        let crds = crds
            .into_iter()
            .map(|crd| (schema::kind_defined_by(crd), crd));
        Self {
            crds: crds.collect(),
            mutated_groups,
        }
    }

    pub fn validate(&self, entry: &Entry<'a>) -> Faults {
        let mut faults = Faults::default();
        let mut mounts = workloads::dangling_mounts(entry);
        let mut labels_are_faulty = false;

        for fault in self.field_faults(entry) {
            let intent = fields::guess_intent(&fault);
            let finding = fields::finding(entry.value().kind(), &fault, intent.as_ref());
            let mut finding = entry.pin(finding, &fault.path);

            if fault.path.ends_with("volumes") || matches!(intent, Some(Intent::Rename("volumes")))
            {
                finding
                    .consequences
                    .extend(take_mounts_of(fault.value, &mut mounts));
            }
            labels_are_faulty |= fault.path.contains("labels")
                || fault.path.contains("Labels")
                || matches!(intent, Some(Intent::Rename("labels" | "matchLabels")));
            faults
                .in_fields
                .push(unless_doubted(finding, self.doubt(entry, &fault)));
        }

        faults
            .in_pod
            .extend(mounts.into_iter().map(|mount| mount.finding));
        // Labels that are misplaced or mistyped miss the selector too, and are the one cause.
        if !labels_are_faulty && !entry.is_accepted() {
            faults.in_pod.extend(workloads::selector_mismatch(entry));
        }
        faults
    }

    fn field_faults(&self, entry: &Entry<'a>) -> Vec<Fault<'a>> {
        if matches!(entry.answer, Answer::Accepted) {
            return Vec::new();
        }
        let Some(schema) = self.schema_of(entry.value()) else {
            return Vec::new();
        };

        let mut faults = fields::faults(entry.value(), schema);
        // A dry run that was a plain create does not mind these, and the apply will.
        if let Answer::AcceptedInRehearsal { fields_checked } = entry.answer {
            faults.retain(|fault| match fault.problem {
                Problem::Duplicate(_) => true,
                Problem::Unknown { .. } => !fields_checked,
                _ => false,
            });
        }
        faults
    }

    fn schema_of(&self, object: &'a Value) -> Option<Schema<'a>> {
        Schema::built_in(object).or_else(|| {
            let crd = self.crds.get(&(object.group(), object.kind()))?;
            Schema::in_crd(crd, object.api_version())
        })
    }

    fn doubt(&self, entry: &Entry<'_>, fault: &Fault<'_>) -> Option<String> {
        let is_mutated = self.mutated_groups.contains(entry.value().group())
            || self.mutated_groups.contains("*");
        match fault.problem {
            Problem::Unknown { name, .. } if entry.may_be_newer && !server_names(entry, name) => {
                Some(format!(
                    "So says the schema of Kubernetes {}; the cluster is newer.",
                    schema::version()
                ))
            }
            Problem::Invalid(_) if is_mutated => {
                Some("A webhook of the stack may put that right.".into())
            }
            Problem::Invalid(_) if entry.exists => {
                Some("The object exists, so the server may let that stand.".into())
            }
            _ => None,
        }
    }
}

fn server_names(entry: &Entry<'_>, field: &str) -> bool {
    let error = entry.answer.error();
    error.is_some_and(|error| error.message.contains(&format!(".{field}")))
}

/// Takes the mounts that dangle only because these volumes are misplaced or misspelt.
fn take_mounts_of(volumes: &Value, mounts: &mut Vec<DanglingMount<'_>>) -> Vec<String> {
    let listed = volumes
        .as_array()
        .map_or(std::slice::from_ref(volumes), Vec::as_slice);
    mounts
        .extract_if(.., |mount| {
            listed.iter().any(|volume| volume["name"] == mount.volume)
        })
        .map(|mount| mount.finding.cause)
        .collect()
}
