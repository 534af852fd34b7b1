//! What is added to a manifest before it is applied, and what is left out because something else keeps it.

use std::collections::HashSet;

use serde_json::Value;

use super::Item;
use crate::cluster::FIELD_MANAGER;
use crate::deletion::secrets;
use crate::manifest::{Json, Object, ObjectKey};
use crate::release::marks;
use crate::stack::InstallId;

/// Present in manifests that were exported from a cluster.
const SERVER_SET: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
];

pub(super) fn for_apply(object: &mut Object, id: &InstallId) {
    let mark = if object.is_shared() {
        marks::sharer(id)
    } else {
        marks::OWNER.to_owned()
    };
    let value = &mut object.value;
    for field in SERVER_SET {
        value.map_mut("metadata").remove(field);
    }
    if crate::k8s::kinds::is_built_in(value.group()) {
        value.remove("status");
    }
    // Anything else there is the user's mistake, for the server to name.
    if value.at("metadata.annotations").is_null() || value.at("metadata.annotations").is_object() {
        value
            .map_mut("metadata.annotations")
            .insert(mark, id.to_string().into());
    }
    match (value.group(), value.kind()) {
        ("rbac.authorization.k8s.io", "ClusterRole") if !value.at("aggregationRule").is_null() => {
            drop(value.remove("rules"))
        }
        ("apiregistration.k8s.io", _) => drop_empty_ca(value, "spec.caBundle"),
        ("apiextensions.k8s.io", _) => {
            drop_empty_ca(value, "spec.conversion.webhook.clientConfig.caBundle")
        }
        ("admissionregistration.k8s.io", _) => {
            for webhook in value
                .get_mut("webhooks")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                drop_empty_ca(webhook, "clientConfig.caBundle");
            }
        }
        _ => {}
    }
}

fn drop_empty_ca(value: &mut Value, path: &str) {
    // `Cg==` is a lone newline, which generators use as a placeholder.
    if matches!(value.text(path), "" | "Cg==") {
        value.remove(path);
    }
}

/// The kind, namespace and name of each workload that an autoscaler among the items scales.
pub(super) fn autoscaled<'a>(items: impl Iterator<Item = &'a Item>) -> HashSet<ObjectKey> {
    let scalers = items.filter(|item| {
        item.key.is("autoscaling", "HorizontalPodAutoscaler")
            || item.key.is("keda.sh", "ScaledObject")
    });
    let target = |scaler: &Item| {
        let target = scaler.object.value.at("spec.scaleTargetRef");
        let kind = target.at("kind").as_str().unwrap_or("Deployment");
        let group = if target.api_version().is_empty() {
            "apps"
        } else {
            target.group()
        };
        ObjectKey::new(group, kind, scaler.key.namespace.as_deref(), target.name())
    };
    scalers.map(target).collect()
}

/// The parts that depend on what the cluster holds now.
pub(super) fn for_cluster(item: &mut Item, live: Option<&Value>, has_autoscaler: bool) {
    let value = &mut item.object.value;
    if item.key.is_namespace() {
        let annotations = value.map_mut("metadata.annotations");
        annotations.remove(marks::MADE_BY_US);
        if item.refusal.is_none()
            && live.is_none_or(|live| live.annotation(marks::MADE_BY_US).is_some())
        {
            annotations.insert(marks::MADE_BY_US.into(), "true".into());
        }
    }
    for key in live
        .map(|live| secrets::filled_in(value, live))
        .unwrap_or_default()
    {
        for map in ["data", "stringData"] {
            if let Some(keys) = value.get_mut(map).and_then(Value::as_object_mut) {
                keys.remove(&key);
            }
        }
    }
    let Some(live) = live.filter(|_| !value.at("spec.replicas").is_null()) else {
        return;
    };
    let holders = live
        .items("metadata.managedFields")
        .iter()
        .filter(|entry| !entry.at("fieldsV1.f:spec.f:replicas").is_null());
    let holders: Vec<_> = holders.collect();
    let scaled = holders.iter().any(|entry| {
        entry.text("subresource") == "scale" && !entry.text("manager").starts_with("kubectl")
    });
    if has_autoscaler || scaled {
        // Letting go of a field that only we hold would reset it to one replica.
        if !holders.is_empty()
            && holders
                .iter()
                .all(|entry| entry.text("manager") == FIELD_MANAGER)
        {
            value.set("spec.replicas", live.at("spec.replicas").clone());
        } else {
            value.remove("spec.replicas");
        }
    }
}
