//! Writes an object so that two installs can never both come to believe that it is theirs.

use serde_json::{Value, json};

use crate::cluster::{ApiError, ApiResult, ApplyOptions, Cluster, Resource};
use crate::deletion::secrets;
use crate::failure::{Exit, Failure};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::plan::{Item, ownership};
use crate::release::marks;
use crate::stack::InstallId;

/// HTTP's Precondition Failed, which the API server never answers to an apply.
const CLAIMED_BY_ANOTHER: u16 = 412;

/// Applies the item. Until the object bears our mark, the write holds only if the object is still as last seen, which
/// at first is `planned`.
pub(super) async fn apply(
    cluster: &Cluster,
    resource: &Resource,
    item: &Item,
    planned: Option<&Value>,
    install: &InstallId,
) -> ApiResult<(Value, Vec<String>)> {
    let manifest = &item.object.value;
    let manager = item.manager(install);
    let options = ApplyOptions {
        dry_run: false,
        force: planned.is_some(),
        manager: Some(&manager),
    };
    if item.object.is_shared() {
        return cluster
            .apply(resource, manifest, options)
            .await
            .map(|applied| (applied.live, applied.warnings));
    }

    let us = install.to_string();
    let mut seen = planned.cloned();
    loop {
        let attempt = match &seen {
            None => cluster
                .apply_new(resource, manifest, options)
                .await
                .map(|applied| (applied.live, applied.warnings)),
            Some(live) if live.annotation(marks::OWNER) == Some(&us) => {
                return cluster
                    .apply(resource, manifest, options)
                    .await
                    .map(|applied| (applied.live, applied.warnings));
            }
            Some(live) => adopt(cluster, resource, manifest, live, options).await,
        };
        match attempt {
            Err(error) if error.is_conflict() && error.causes.is_empty() => {}
            other => return other,
        }

        seen = cluster
            .get(resource, manifest.namespace(), manifest.name())
            .await?;
        let owner = seen.as_ref().and_then(|live| live.annotation(marks::OWNER));
        let expected = planned.and_then(|live| live.annotation(marks::OWNER));
        if let Some(owner) = owner.filter(|owner| *owner != us && Some(*owner) != expected) {
            let mut error = ApiError::unanswered(owner);
            error.code = CLAIMED_BY_ANOTHER;
            return Err(error);
        }
    }
}

/// Applies over an object that is not ours yet, having first made kubectl's and clusteradm's fields ours.
async fn adopt(
    cluster: &Cluster,
    resource: &Resource,
    manifest: &Value,
    live: &Value,
    options: ApplyOptions<'_>,
) -> ApiResult<(Value, Vec<String>)> {
    let mut version = live.resource_version().to_owned();
    // Keys that became ours would be removed, since the manifest lacks them.
    if secrets::filled_in(manifest, live).is_empty()
        && let Some(fields) = ownership::folded(live)
    {
        let patch = json!({"metadata": {"managedFields": fields, "resourceVersion": version}});
        let patched = cluster
            .merge_patch(resource, live.namespace(), live.name(), &patch)
            .await?;
        version = patched.resource_version().to_owned();
    }

    let mut manifest = manifest.clone();
    manifest.set("metadata.resourceVersion", version);
    cluster
        .apply(resource, &manifest, options)
        .await
        .map(|applied| (applied.live, applied.warnings))
}

/// Whether `apply` failed because another install got there first.
pub(super) fn is_lost(error: &ApiError) -> bool {
    error.code == CLAIMED_BY_ANOTHER
}

pub(super) fn lost(item: &Item, error: &ApiError) -> Failure {
    let cause = format!(
        "The hubwright install {} took {} while this run was under way.",
        error.message,
        item.key.located()
    );
    let finding = Finding::certain("kept-by-another", cause)
        .about(item.key.clone())
        .at(item.object.origin.clone())
        .fix("Leave it out of one of the two. To take it anyway, run again with --take-over.");
    Failure::from_finding(Exit::Failed, finding)
}
