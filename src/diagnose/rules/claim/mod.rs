//! The PVCs of a pod, and why one has no volume.

mod binding;
mod provisioning;

use std::collections::BTreeSet;

use serde_json::Value;

use super::{created, near_miss, place};
use crate::cluster::Resource;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::Pvc;
use crate::k8s::objects::{PersistentVolume, Placement, StorageClass};
use crate::manifest::Json;
use crate::text;

pub(super) fn explain(context: &RuleContext<'_>, pvc: &Value) -> Option<Cause> {
    let pvc = Pvc(pvc);
    match pvc.phase() {
        "Bound" => return None,
        "Lost" => return Some(binding::lost(pvc)),
        _ if !pvc.volume_name().is_empty() => return binding::to_named_volume(context, pvc),
        _ => {}
    }

    let failure = provisioning::failure(context, pvc);
    let Some(classes) = context.list(&Resource::STORAGE_CLASSES, None) else {
        return failure.map(provisioning::of_failure);
    };
    let class = classes
        .iter()
        .map(|class| StorageClass(class))
        .find(|class| Some(class.name()) == pvc.storage_class());

    match class {
        Some(class) if class.provisions() => provisioning::explain(context, pvc, class, failure),
        _ => binding::to_any_volume(context, pvc, &classes),
    }
}

/// The first of the pod's PVCs that is missing or has no volume.
pub(super) fn of_pod(context: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let existing = context.list(&Resource::PVCS, pod.namespace())?;
    Placement(pod).pvc_names().iter().find_map(|name| {
        match existing.iter().find(|pvc| pvc.name() == name) {
            Some(pvc) => Some(
                super::explain(context, pvc)
                    .into_iter()
                    .next()?
                    .linked("needs"),
            ),
            None => context
                .is_overdue(created(pod), 2)
                .then(|| missing(pod, name, &existing)),
        }
    })
}

fn missing(pod: &Value, name: &str, existing: &[&Value]) -> Cause {
    let sentence = format!(
        "PersistentVolumeClaim/{name} does not exist{}.",
        place(pod.namespace())
    );
    let fix = match near_miss(name, existing) {
        Some(near) => format!("Create it, or correct claimName. There is one named {near}."),
        None => "Create it, or correct claimName.".into(),
    };
    Cause::new(FindingId::ClaimMissing, sentence).fix(fix)
}

/// Which nodes each of the pod's volumes is tied to.
pub(super) fn node_requirements(context: &RuleContext<'_>, pod: &Value) -> Vec<String> {
    let names = Placement(pod).pvc_names();
    names
        .iter()
        .filter_map(|name| node_requirement(context, pod, name))
        .collect()
}

fn node_requirement(context: &RuleContext<'_>, pod: &Value, name: &str) -> Option<String> {
    let pvc = Pvc(context
        .object(&Resource::PVCS, pod.namespace(), name)
        .found()?);
    let volume = PersistentVolume(
        context
            .object(&Resource::VOLUMES, None, pvc.volume_name())
            .found()?,
    );
    let (key, wanted) = volume.required_node_label()?;

    let nodes = context.all(&Resource::NODES, None);
    let actual: BTreeSet<&str> = nodes
        .iter()
        .map(|node| node.label(key).unwrap_or("none"))
        .collect();
    Some(format!(
        "PersistentVolume/{} of PVC {name} needs {key}={}; the nodes have {}.",
        volume.name(),
        text::list(wanted, 3),
        text::list(actual, 4)
    ))
}
