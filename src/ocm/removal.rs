//! Carries out what `deletion::ocm` has decided, and names all of it.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::api::RunMode;
use crate::cluster::{Cluster, Resource};
use crate::deletion::names;
use crate::deletion::ocm::namespace::Contents;
use crate::deletion::ocm::{Decision, by_kind};
use crate::diagnose::Scope;
use crate::event::{Change, Event, StepState};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::plan::removal::namespace_contents;
use crate::{apply, text, wait};

const SIDE_BY_SIDE: usize = 8;

/// Deletes the targets and waits until they are gone.
pub(super) async fn remove(
    cluster: &Cluster,
    step: &str,
    decision: Decision,
    mode: RunMode,
) -> Result<()> {
    announce(cluster, &decision);
    if decision.targets.is_empty() {
        return Ok(());
    }

    let names = match decision.targets.as_slice() {
        [only] => only.key().to_string(),
        several => text::count(several.len(), "object"),
    };
    if mode == RunMode::DryRun {
        cluster
            .events()
            .say(&names::of_targets("delete", &decision.targets));
        report_deleted(cluster, decision.keys().chain(&decision.along));
        let detail = format!("would delete {names}");
        cluster.events().step(step, StepState::Skipped, detail);
        return Ok(());
    }

    let scope: Scope = decision.keys().map(|key| (key.clone(), None)).collect();
    let phases = [decision.targets];
    apply::remove(cluster, step, &phases, &scope, wait::Options::default()).await?;
    for key in &decision.along {
        // A namespace that is still going is a later step's to wait for, and to report.
        if !key.is_namespace()
            || cluster
                .get(&Resource::NAMESPACES, None, &key.name)
                .await?
                .is_none()
        {
            report_deleted(cluster, [key]);
        }
    }

    let detail = format!("deleted {names}");
    cluster.events().step(step, StepState::Done, detail);
    Ok(())
}

/// Asks for the deletions, and leaves them to finish by themselves. The caller names the targets.
pub(super) async fn request(cluster: &Cluster, decision: &Decision, mode: RunMode) -> Result<()> {
    announce(cluster, decision);
    if mode == RunMode::Write {
        for target in &decision.targets {
            apply::request_deletion(cluster, target).await?;
        }
    }
    report_deleted(cluster, decision.keys().chain(&decision.along));
    Ok(())
}

/// Says what goes besides the targets, before anything does.
fn announce(cluster: &Cluster, decision: &Decision) {
    if !decision.along.is_empty() {
        cluster.events().notice(deleted_along(&decision.along));
    }
    for notice in &decision.notices {
        cluster.events().notice(notice.clone());
    }
}

fn deleted_along(along: &[ObjectKey]) -> Finding {
    let count = text::count(along.len(), "other object");
    let cause = format!("This makes OCM's controllers delete {count}.");
    Finding {
        evidence: by_kind(along),
        ..Finding::note(FindingId::OcmDeletedAlong, cause)
    }
}

fn report_deleted<'a>(cluster: &Cluster, keys: impl IntoIterator<Item = &'a ObjectKey>) {
    for key in keys {
        cluster.events().emit(Event::Object {
            key: key.clone(),
            change: Change::Deleted,
        });
    }
}

/// A namespace and what it holds, if it exists. One that is being deleted counts as empty.
pub(super) async fn contents(cluster: &Cluster, name: &str) -> Result<Option<Contents>> {
    let Some(namespace) = cluster.get(&Resource::NAMESPACES, None, name).await? else {
        return Ok(None);
    };
    let mut contents = Contents {
        namespace,
        ..Contents::default()
    };
    if !contents.namespace.is_terminating() {
        contents.inside = namespace_contents(cluster, name).await?;
        let objects = stream::iter(&mut contents.inside.objects);
        objects
            .for_each_concurrent(SIDE_BY_SIDE, async |object| {
                add_managers(cluster, object).await;
            })
            .await;
    }
    Ok(Some(contents))
}

/// Lists leave out the field managers, which tell an operator's objects from a person's.
async fn add_managers(cluster: &Cluster, object: &mut Value) {
    if object.owner_uids().next().is_none()
        && let Ok(discovery) = cluster.discovery().await
        && let Some(resource) = discovery.preferred(object.group(), object.kind())
        && let Ok(Some(live)) = cluster
            .get(resource, object.namespace(), object.name())
            .await
    {
        object.set(
            "metadata.managedFields",
            live.at("metadata.managedFields").clone(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_goes_along_is_named_by_kind() {
        let along = [("Secret", "a"), ("Secret", "b"), ("ConfigMap", "c")];
        let along = along.map(|(kind, name)| ObjectKey::new("", kind, Some("edge"), name));
        insta::assert_snapshot!(crate::report::describe(&[deleted_along(&along)]));
    }
}
