//! The decisions, from objects written as YAML. An object's name is also its UID.

mod blockers;
mod cascades;
mod needs;
mod owning;
mod replacing;
mod secrets;
mod sources;

use serde_json::{Value, json};

use super::{Candidate, Consumer, Facts, Intent, Removal, decide};
use crate::cluster::Resource;
use crate::manifest::{Json, ObjectKey};
use crate::release::{Entry, marks};
use crate::stack::InstallId;

fn install() -> InstallId {
    InstallId {
        namespace: "shop".into(),
        name: "app".into(),
    }
}

/// Someone else's object in the namespace `shop`, named as `Kind/name`, with these fields besides.
fn theirs(kind_and_name: &str, fields: &str) -> Value {
    let (kind, name) = kind_and_name.split_once('/').unwrap();
    let (api_version, is_namespaced) = match kind {
        "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet" => ("apps/v1", true),
        "Job" | "CronJob" => ("batch/v1", true),
        "Role" | "RoleBinding" => ("rbac.authorization.k8s.io/v1", true),
        "ClusterRole" => ("rbac.authorization.k8s.io/v1", false),
        "HorizontalPodAutoscaler" => ("autoscaling/v2", true),
        "ScaledObject" => ("keda.sh/v1alpha1", true),
        "Lease" => ("coordination.k8s.io/v1", true),
        "Database" => ("example.org/v1", true),
        "Namespace" | "PersistentVolume" => ("v1", false),
        "CustomResourceDefinition" => ("apiextensions.k8s.io/v1", false),
        "ValidatingWebhookConfiguration" => ("admissionregistration.k8s.io/v1", false),
        "APIService" => ("apiregistration.k8s.io/v1", false),
        "PriorityClass" => ("scheduling.k8s.io/v1", false),
        "RuntimeClass" => ("node.k8s.io/v1", false),
        "StorageClass" => ("storage.k8s.io/v1", false),
        _ => ("v1", true),
    };

    let mut object: Value = serde_yaml::from_str(&format!("{{{fields}}}")).unwrap();
    object.set("apiVersion", api_version);
    object.set("kind", kind);
    object.set("metadata.name", name);
    object.set("metadata.uid", name);
    if is_namespaced && object.namespace().is_none() {
        object.set("metadata.namespace", "shop");
    }
    object
}

/// The same, with the install's mark.
fn ours(kind_and_name: &str, fields: &str) -> Value {
    annotated(theirs(kind_and_name, fields), marks::OWNER, "shop/app")
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    let annotations = object.map_mut("metadata.annotations");
    annotations.insert(key.into(), value.into());
    object
}

fn owned_by(mut object: Value, owners: &[&str]) -> Value {
    let references = owners.iter().map(|owner| json!({"uid": owner}));
    object.set("metadata.ownerReferences", Vec::from_iter(references));
    object
}

/// Adds a field manager that holds the field with these keys.
fn held_by(mut object: Value, manager: &str, path: &[&str]) -> Value {
    let keys = path.iter().rev();
    let fields = keys.fold(json!({}), |inner, key| json!({format!("f:{key}"): inner}));
    let mut managers = object.items("metadata.managedFields").to_vec();
    managers.push(json!({"manager": manager, "fieldsV1": fields}));
    object.set("metadata.managedFields", managers);
    object
}

fn resource_of(live: &Value) -> Resource {
    if live.kind() == "PersistentVolumeClaim" {
        return Resource::PVCS;
    }
    Resource {
        namespaced: live.namespace().is_some(),
        ..Resource::new(live.group(), "v1", live.kind(), "things")
    }
}

/// The entry that a run leaves for an object that it made.
fn entry_for(live: &Value) -> Entry {
    Entry {
        uid: Some(live.uid().into()),
        applied_hash: "1234".into(),
        ..Entry::new(ObjectKey::of(live), "app")
    }
}

fn candidate(live: Value) -> Candidate {
    Candidate::new(entry_for(&live), resource_of(&live), live)
}

/// The facts about objects that may go, and others that live beside them.
fn facts(intent: Intent, candidates: &[Value], neighbours: &[Value]) -> Facts {
    let all = || candidates.iter().chain(neighbours);
    let of_kind = |kind: &str| all().filter(|live| live.kind() == kind).cloned().collect();
    Facts {
        install: install(),
        intent,
        candidates: candidates.iter().cloned().map(candidate).collect(),
        consumers: all().filter_map(Consumer::of).collect(),
        pvcs: of_kind("PersistentVolumeClaim"),
        stateful_sets: of_kind("StatefulSet"),
        ..Facts::default()
    }
}

/// A line for each object that goes, in order, and then for each that stays.
fn outcome(facts: &Facts) -> Vec<String> {
    lines(&decide(facts))
}

fn lines(removal: &Removal) -> Vec<String> {
    let going = removal
        .targets()
        .map(|going| format!("delete {}", going.key().name));
    let kept = removal.kept.iter();
    going
        .chain(kept.map(|kept| format!("keep {}: {}", kept.key.name, kept.reason)))
        .collect()
}
