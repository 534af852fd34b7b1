//! A PVC that no provisioner serves, and that must bind to an existing volume.

use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::{Lookup, RuleContext};
use crate::diagnose::rules::{created, near_miss};
use crate::finding::FindingId;
use crate::k8s::objects::PersistentVolume;
use crate::k8s::{Pvc, quantity, selector};
use crate::manifest::Json;
use crate::text;

const MAKE_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class=true";

pub(super) fn lost(pvc: Pvc<'_>) -> Cause {
    let sentence = format!("The PVC has lost its volume {}.", pvc.volume_name());
    Cause::new(FindingId::ClaimUnbound, sentence)
        .fix("Restore the volume, or delete the PVC and start afresh.")
}

pub(super) fn to_named_volume(context: &RuleContext<'_>, pvc: Pvc<'_>) -> Option<Cause> {
    let name = pvc.volume_name();
    let why = match context.object(&Resource::VOLUMES, None, name) {
        Lookup::Found(volume) => mismatch(pvc, PersistentVolume(volume))?,
        Lookup::Absent => "does not exist".to_owned(),
        Lookup::Unknown => return None,
    };

    let sentence = format!("The PVC asks for PersistentVolume/{name}, which {why}.");
    let cause = Cause::new(FindingId::ClaimUnbound, sentence)
        .fix("Correct spec.volumeName, or the volume.");
    context.is_overdue(created(pvc.0), 2).then_some(cause)
}

pub(super) fn to_any_volume(
    context: &RuleContext<'_>,
    pvc: Pvc<'_>,
    classes: &[&Value],
) -> Option<Cause> {
    let mut near_misses = Vec::new();
    for volume in context
        .list(&Resource::VOLUMES, None)?
        .into_iter()
        .map(PersistentVolume)
    {
        let why = mismatch(pvc, volume)?;
        if volume.storage_class() == pvc.storage_class().unwrap_or_default() {
            near_misses.push(format!("PersistentVolume/{} {why}.", volume.name()));
        }
    }
    near_misses.truncate(3);
    if !context.is_overdue(created(pvc.0), 1) {
        return None;
    }

    // Volumes that are made by hand may share a class name that no StorageClass has.
    let cause = match pvc.storage_class() {
        None => no_default_class(classes),
        Some(name)
            if !name.is_empty()
                && near_misses.is_empty()
                && classes.iter().all(|class| class.name() != name) =>
        {
            no_such_class(name, classes)
        }
        Some(_) => no_matching_volume(pvc),
    };
    Some(cause.remarks(near_misses))
}

fn no_matching_volume(pvc: Pvc<'_>) -> Cause {
    let size = pvc.requested_storage().as_str().unwrap_or_default();
    let sentence =
        format!("No free PersistentVolume matches the PVC ({size}), and nothing makes one.");
    Cause::new(FindingId::ClaimUnbound, sentence)
        .fix("Create a volume that matches, or name a storage class that has a provisioner.")
}

fn no_default_class(classes: &[&Value]) -> Cause {
    let sentence = "The PVC names no storage class, and the cluster has no default one.";
    let Some(first) = classes.first() else {
        return without_any_class(sentence);
    };

    let annotate = kubectl(
        None,
        &["annotate", "storageclass", first.name(), MAKE_DEFAULT],
    );
    Cause::new(FindingId::NoStorageClass, sentence)
        .remark(list_classes(classes))
        .fix(format!(
            "Set storageClassName, or make a class the default:{annotate}"
        ))
}

fn no_such_class(name: &str, classes: &[&Value]) -> Cause {
    let sentence = format!("StorageClass/{name} does not exist.");
    let Some(first) = classes.first() else {
        return without_any_class(&sentence);
    };

    let near = near_miss(name, classes).unwrap_or_else(|| first.name().to_owned());
    Cause::new(FindingId::NoStorageClass, sentence)
        .remark(list_classes(classes))
        .fix(format!(
            "Create that class, or set storageClassName to one that exists, such as {near}."
        ))
}

fn without_any_class(sentence: &str) -> Cause {
    let fix = "Install a storage provisioner and make its class the default, \
               or create a PersistentVolume by hand.";
    Cause::new(FindingId::NoStorageClass, sentence)
        .remark("The cluster has no storage classes at all.")
        .fix(fix)
}

fn list_classes(classes: &[&Value]) -> String {
    let names = classes.iter().map(|class| class.name());
    format!("The cluster has: {}.", text::list(names, 6))
}

/// Why the volume cannot serve the PVC. `None` if it can.
fn mismatch(pvc: Pvc<'_>, volume: PersistentVolume<'_>) -> Option<String> {
    if let Some(holder) = volume.other_holder(pvc) {
        Some(format!("is {}, for the PVC {holder}", volume.phase()))
    } else if volume.storage_class() != pvc.storage_class().unwrap_or_default() {
        Some(format!(
            "has the storage class \"{}\"",
            volume.storage_class()
        ))
    } else if quantity::millis(volume.capacity()) < quantity::millis(pvc.requested_storage()) {
        Some(format!(
            "holds only {}",
            volume.capacity().as_str().unwrap_or_default()
        ))
    } else if !selector::selects(pvc.selector(), volume.labels()) {
        Some("lacks the labels that the PVC selects".into())
    } else {
        let mode = pvc.access_modes().find(|mode| !volume.offers(mode))?;
        Some(format!("does not offer {mode}"))
    }
}
