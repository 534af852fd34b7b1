//! Deletions that are part of applying: an object that is made anew, a finished hook, an install's own storage.

use std::ops::Range;

use serde_json::Value;

use super::decide::needs_purge;
use super::{DeleteTarget, Propagation, holds_data, secrets};
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::k8s::{Pvc, Workload};
use crate::manifest::{Json, ObjectKey};
use crate::release::marks;
use crate::stack::InstallId;
use crate::text;

/// More pods than any real StatefulSet has. It ends the search in one that claims billions.
const MOST_PODS: usize = 10_000;

/// Whether `--purge` was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DataLoss {
    Refused,
    Accepted,
}

/// Deleting an object so that it can be made anew from `manifest`.
pub(crate) fn recreate(
    resource: &Resource,
    live: &Value,
    manifest: &Value,
    data_loss: DataLoss,
) -> Result<DeleteTarget, Box<Finding>> {
    let key = ObjectKey::of(live);
    let is_empty_pvc = *resource == Resource::PVCS && Pvc(live).volume_name().is_empty();
    let loses_data =
        (needs_purge(live) && !is_empty_pvc) || !secrets::filled_in(manifest, live).is_empty();
    if live.is_terminating() || !loses_data {
        return Ok(DeleteTarget::new(
            resource,
            live,
            "cannot be changed in place",
        ));
    }

    let holds_others = key.is_namespace() || key.is_crd();
    if data_loss == DataLoss::Accepted && !holds_others {
        return Ok(DeleteTarget::new(
            resource,
            live,
            "cannot be changed in place, and its data is lost",
        ));
    }
    let cause = format!(
        "{} cannot be changed in place, and making it anew would lose its data.",
        key.located()
    );
    let fix = if holds_others {
        "Undo the change."
    } else {
        "Undo the change, or give the new object another name and copy the data.\nTo lose the data, add --purge as well as --recreate."
    };
    Err(Box::new(
        Finding::certain(FindingId::RecreateLosesData, cause)
            .about(key)
            .fix(fix),
    ))
}

/// Marks the deletion of an object that was there before the install.
pub(crate) fn of_adopted(mut target: DeleteTarget) -> DeleteTarget {
    target.adopted = true;
    target
}

/// Names the PVCs that Kubernetes will delete because the manifest scales a StatefulSet down and asks for that.
pub(crate) fn warn_of_scaling_down(manifest: &Value, live: &Value) -> Option<Finding> {
    let (wanted, set) = (Workload::of(manifest)?, Workload::of(live)?);
    if manifest.text("spec.persistentVolumeClaimRetentionPolicy.whenScaled") != "Delete" {
        return None;
    }

    let (remaining, running) = (ordinals(wanted)?, ordinals(set)?);
    let mut pvcs = Vec::new();
    for ordinal in running.take(MOST_PODS) {
        if !remaining.contains(&ordinal) {
            let templates = set.pvc_templates();
            pvcs.extend(templates.map(|pvc| format!("{}-{}-{ordinal}", pvc.name(), set.name())));
        }
    }
    if pvcs.is_empty() {
        return None;
    }

    let key = ObjectKey::of(live);
    let cause = format!(
        "Scaling down {} deletes {} and the data: {}.",
        key.located(),
        text::count(pvcs.len(), "PVC"),
        pvcs.join(", ")
    );
    let fix = "To keep the data, set persistentVolumeClaimRetentionPolicy.whenScaled to Retain.";
    Some(
        Finding::may_heal(FindingId::ScaleDownLosesData, cause)
            .about(key)
            .fix(fix),
    )
}

/// The numbers of a StatefulSet's pods. `None` for a manifest that leaves them to an autoscaler.
fn ordinals(set: Workload<'_>) -> Option<Range<i64>> {
    let first = set.0.int("spec.ordinals.start").unwrap_or(0);
    Some(first..first.saturating_add(set.replicas()?))
}

/// Deleting an earlier run of a hook before the next one. `None` for a kind that holds data.
pub(crate) fn earlier_hook(
    resource: &Resource,
    key: &ObjectKey,
    uid: &str,
) -> Option<DeleteTarget> {
    (!holds_data(key))
        .then(|| DeleteTarget::with_uid(resource, key.clone(), uid, "a hook that runs again"))
}

/// Deleting a hook by its delete policy. `None` for a kind that holds data.
pub(crate) fn finished_hook(
    resource: &Resource,
    key: &ObjectKey,
    uid: &str,
) -> Option<DeleteTarget> {
    let mut target = earlier_hook(resource, key, uid)?.because("a hook that has finished".into());
    target.propagation = Propagation::Background;
    Some(target)
}

/// Deleting a Secret in which hubwright keeps the install's record or history. `None` for any other object.
pub(crate) fn own_storage(secret: &Value, install: &InstallId) -> Option<DeleteTarget> {
    marks::is_stored_for(secret, install)
        .then(|| DeleteTarget::new(&Resource::SECRETS, secret, "the record of this install"))
}
