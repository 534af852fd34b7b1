//! What a rollback cannot undo.

use std::collections::HashSet;

use serde_json::Value;

use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::k8s::{Crd, Pvc, quantity};
use crate::manifest::{Json, ObjectKey};
use crate::plan::{Action, Plan};
use crate::release::Record;
use crate::stack::Stack;
use crate::text;

/// Leaves in the stack, as they are now, the parts that cannot go back or would lose data, and names each.
pub(super) async fn keep_what_cannot_go_back(
    cluster: &Cluster,
    stack: &mut Stack,
) -> Result<Vec<Finding>> {
    let mut notes = Vec::new();
    for object in stack
        .components
        .iter_mut()
        .flat_map(|component| &mut component.objects)
    {
        let key = object.key();
        let cause = if key.is_crd() {
            keep_schema(cluster, &mut object.value).await?
        } else if key.is("", &Resource::PVCS.kind) {
            keep_size(cluster, &mut object.value).await?
        } else {
            None
        };
        notes.extend(cause.map(|cause| Finding::may_heal(FindingId::NotUndone, cause).about(key)));
    }
    Ok(notes)
}

async fn keep_size(cluster: &Cluster, manifest: &mut Value) -> Result<Option<String>> {
    let Some(live) = cluster
        .get(&Resource::PVCS, manifest.namespace(), manifest.name())
        .await?
    else {
        return Ok(None);
    };
    let size = Pvc(&live).requested_storage();
    if quantity::millis(size) <= quantity::millis(Pvc(manifest).requested_storage()) {
        return Ok(None);
    }

    manifest.set("spec.resources.requests.storage", size.clone());
    let size = size.as_str().unwrap_or("its size");
    Ok(Some(format!(
        "{} stays at {size}, since a PVC cannot shrink.",
        ObjectKey::of(&live)
    )))
}

async fn keep_schema(cluster: &Cluster, manifest: &mut Value) -> Result<Option<String>> {
    let Some(live) = cluster.get(&Resource::CRDS, None, manifest.name()).await? else {
        return Ok(None);
    };
    let lost_versions = Crd(&live).stored_versions_missing_from(Crd(manifest));
    let lost_fields = Crd(&live).fields_missing_from(Crd(manifest));
    let lost = if !lost_versions.is_empty() {
        format!("the stored version {}", text::list(lost_versions, 3))
    } else if !lost_fields.is_empty() && may_have_objects(cluster, &live).await {
        text::list(lost_fields, 3)
    } else {
        return Ok(None);
    };

    Crd(&live).copy_versions_to(manifest);
    Ok(Some(format!(
        "{} keeps its newer schema: the earlier one would drop {lost}.",
        ObjectKey::of(&live)
    )))
}

async fn may_have_objects(cluster: &Cluster, crd: &Value) -> bool {
    let Some(resource) = Resource::defined_by(crd).next() else {
        return true;
    };
    let objects = cluster.list_metadata(&resource, None, &Filter::ALL).await;
    !objects.is_ok_and(|objects| objects.is_empty())
}

/// Names the Jobs and hooks of the revision in place, since what they did stays done.
pub(super) fn jobs_that_ran(record: &Record, plan: &Plan) -> Option<Finding> {
    let unchanged: HashSet<&ObjectKey> = plan
        .items()
        .filter(|item| item.action == Action::Unchanged)
        .map(|item| &item.key)
        .collect();
    let jobs = record
        .objects
        .iter()
        .filter(|entry| entry.key.is("batch", "Job") || (entry.hook && entry.key.is("", "Pod")));
    let ran: Vec<&ObjectKey> = jobs
        .filter(|entry| entry.uid.is_some() && !unchanged.contains(&entry.key))
        .map(|entry| &entry.key)
        .collect();

    let first = (*ran.first()?).clone();
    let cause = format!(
        "{} ran, and what that did is not undone.",
        text::list(ran, 5)
    );
    Some(Finding::may_heal(FindingId::NotUndone, cause).about(first))
}
