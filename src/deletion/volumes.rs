//! The PVCs that belong to other objects, and that Kubernetes may delete with them.

use std::collections::HashSet;

use serde_json::Value;

use super::Facts;
use super::consumers::owners_of;
use super::removal::Detachment;
use crate::k8s::{Pvc, Workload, selector};
use crate::manifest::{Json, ObjectKey};
use crate::release::marks;

/// What must change so that deleting the objects with these UIDs deletes no PVC. StatefulSets come first.
pub(crate) fn detachments(facts: &Facts, deleted: &HashSet<String>) -> Vec<Detachment> {
    let sets = going_sets(facts, deleted).filter(|set| Workload(set).deletes_pvcs());
    let pvcs = dependent_pvcs(facts, deleted)
        .into_iter()
        .filter(|pvc| pvc.owner_uids().next().is_some());

    let mut detachments: Vec<_> = sets
        .map(|set| Detachment::RetainPvcs(ObjectKey::of(set)))
        .collect();
    detachments.extend(pvcs.map(|pvc| Detachment::Disown(ObjectKey::of(pvc))));
    detachments
}

/// The PVCs that no manifest names, but that the deleted objects made or own.
pub(super) fn dependent_pvcs<'a>(facts: &'a Facts, deleted: &HashSet<String>) -> Vec<&'a Value> {
    let mut owners = owners_of(facts);
    for pvc in &facts.pvcs {
        owners.add_object(pvc);
    }
    let sets: Vec<&Value> = going_sets(facts, deleted).collect();

    let mut dependent = Vec::new();
    for pvc in facts
        .pvcs
        .iter()
        .filter(|pvc| !pvc.is_terminating() && !deleted.contains(pvc.uid()))
    {
        let is_owned = owners.goes_with(pvc.uid(), deleted) && !Pvc(pvc).is_ephemeral();
        if is_owned || sets.iter().any(|set| is_made_by(pvc, set)) {
            dependent.push(pvc);
        }
    }
    dependent
}

/// Whether a manifest of some install or release names the PVC, though a StatefulSet mounts it.
pub(super) fn has_own_manifest(pvc: &Value) -> bool {
    pvc.annotation(marks::OWNER).is_some() || pvc.annotation("meta.helm.sh/release-name").is_some()
}

/// A StatefulSet that stays, and that would mount this PVC even if it has no pods now.
pub(super) fn remaining_set_of(
    pvc: &Value,
    facts: &Facts,
    deleted: &HashSet<String>,
) -> Option<ObjectKey> {
    let owners = owners_of(facts);
    let mut remaining = facts
        .stateful_sets
        .iter()
        .filter(|set| !owners.goes_with(set.uid(), deleted));
    remaining
        .find(|set| is_made_by(pvc, set))
        .map(ObjectKey::of)
}

fn going_sets<'a>(facts: &'a Facts, deleted: &HashSet<String>) -> impl Iterator<Item = &'a Value> {
    let owners = owners_of(facts);
    facts
        .stateful_sets
        .iter()
        .filter(move |set| owners.goes_with(set.uid(), deleted))
}

fn is_made_by(pvc: &Value, set: &Value) -> bool {
    let labels = Workload(set).selector().at("matchLabels");
    pvc.namespace() == set.namespace()
        && Workload(set).makes_pvc(pvc.name())
        && selector::has_labels(labels, Pvc(pvc).labels())
}
