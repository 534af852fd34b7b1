//! The workloads and pods that need an object.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Facts;
use super::owners::Owners;
use crate::k8s::{Pod, Workload};
use crate::manifest::{Json, ObjectKey};

/// A workload or pod, reduced to who owns it and what it needs.
#[derive(Clone, Debug)]
pub(crate) struct Consumer {
    pub key: ObjectKey,
    /// Empty for a manifest.
    pub uid: String,
    pub owners: Vec<String>,
    pub needs: Vec<ObjectKey>,
}

impl Consumer {
    /// `None` for a kind that makes no pods.
    pub fn of(object: &Value) -> Option<Self> {
        let workload = Workload::of(object)?;
        let owners: Vec<String> = object.owner_uids().map(str::to_owned).collect();
        // An old ReplicaSet or a CronJob's Job matters only through the pods that it still has.
        let is_history = !owners.is_empty() && matches!(workload.kind(), "ReplicaSet" | "Job");
        let has_ended =
            object.is_terminating() || Pod(object).has_finished() || workload.has_finished();

        let needs = if is_history || has_ended {
            Vec::new()
        } else {
            needs_of(workload.template(), object.namespace())
        };
        Some(Self {
            key: ObjectKey::of(object),
            uid: object.uid().to_owned(),
            owners,
            needs,
        })
    }

    /// Whether pods can need an object of this kind.
    pub fn may_need(key: &ObjectKey) -> bool {
        let in_namespace = [
            "ConfigMap",
            "Secret",
            "ServiceAccount",
            "PersistentVolumeClaim",
        ];
        key.group.is_empty() && in_namespace.contains(&key.kind.as_str())
    }
}

fn needs_of(pod: Pod<'_>, namespace: Option<&str>) -> Vec<ObjectKey> {
    let required = pod
        .references()
        .into_iter()
        .filter(|reference| !reference.optional);
    let mut needs: Vec<ObjectKey> = required
        .map(|reference| ObjectKey::new("", reference.kind, namespace, reference.name))
        .collect();
    // Kubernetes makes this one again by itself.
    needs.retain(|key| !(key.kind == "ServiceAccount" && key.name == "default"));

    needs.extend(
        pod.pull_secrets()
            .map(|name| ObjectKey::new("", "Secret", namespace, name)),
    );
    let classes = [
        ("scheduling.k8s.io", "PriorityClass", pod.priority_class()),
        ("node.k8s.io", "RuntimeClass", pod.runtime_class()),
    ];
    for (group, kind, name) in classes {
        if !name.is_empty() {
            needs.push(ObjectKey::new(group, kind, None, name));
        }
    }
    needs
}

/// Who owns whom among the workloads and pods.
pub(super) fn owners_of(facts: &Facts) -> Owners {
    let mut owners = Owners::default();
    for consumer in facts
        .consumers
        .iter()
        .filter(|consumer| !consumer.uid.is_empty())
    {
        owners.add(&consumer.uid, consumer.owners.clone());
    }
    owners
}

/// For each object that will still be needed once `deleted` are gone, the first workload or pod that needs it.
pub(super) fn still_needed<'a>(
    facts: &'a Facts,
    deleted: &HashSet<String>,
) -> HashMap<&'a ObjectKey, &'a ObjectKey> {
    let owners = owners_of(facts);
    let leaving: HashSet<String> = deleted.union(&facts.rolling_out).cloned().collect();

    let mut needed = HashMap::new();
    for consumer in &facts.consumers {
        if consumer.uid.is_empty() || !owners.goes_with(&consumer.uid, &leaving) {
            for need in &consumer.needs {
                needed.entry(need).or_insert(&consumer.key);
            }
        }
    }
    needed
}
