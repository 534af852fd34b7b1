//! Bringing a record up to date with what Helm has done since it was written.

use std::collections::HashSet;

use serde_json::Value;

use super::format::Release;
use super::storage;
use crate::cluster::{Cluster, Discovery};
use crate::failure::Result;
use crate::manifest::{Json, ObjectKey};
use crate::release::{Entry, Outcome, Record, Revision, Snapshot, State, hook_digests};
use crate::stack::{ChartInfo, InstallId};

/// The record as it would be had we made Helm's revisions too. With no record of ours, one is made from the release.
pub(in crate::release) async fn catch_up(
    cluster: &Cluster,
    install: &InstallId,
    own: Option<Record>,
) -> Result<Option<Record>> {
    let Some(secrets) =
        storage::list(cluster, Some(&install.namespace), Some(&install.name)).await?
    else {
        return Ok(own);
    };
    if secrets.is_empty() {
        return Ok(own.map(|record| {
            if record.is_helm_release() {
                uninstalled(record)
            } else {
                record
            }
        }));
    }

    let mut record = own.unwrap_or_else(|| Record {
        id: install.clone(),
        ..Record::default()
    });
    let known = record.history.last().cloned();
    let was_linked = record.is_helm_release();
    merge_history(cluster, &mut record, &secrets).await?;

    let Some(last) = record
        .history
        .last()
        .filter(|last| last.helm_secret.is_some())
        .cloned()
    else {
        return Ok(Some(record).filter(|record| !record.source.is_empty()));
    };
    // A release that an earlier hubwright took over was left behind, and is older than the record.
    if Some(&last) == known.as_ref() || (!was_linked && last.time < record.updated) {
        return Ok(Some(record));
    }
    let is_kept_history = secrets.iter().any(|secret| {
        secret.label("status") == Some("uninstalled")
            && Some(secret.uid()) == last.helm_secret.as_deref()
    });
    if is_kept_history {
        return Ok(Some(uninstalled(record)));
    }
    follow(cluster, &mut record, &last).await?;
    Ok(Some(record))
}

fn uninstalled(mut record: Record) -> Record {
    record.state = State::Uninstalled;
    record.ever_succeeded = false;
    record.values.clear();
    record
        .history
        .retain(|revision| revision.user == Revision::BY_HELM);
    for entry in &mut record.objects {
        entry.orphaned = true;
    }
    record
}

/// Makes the record list exactly the revisions that have a Secret.
async fn merge_history(cluster: &Cluster, record: &mut Record, secrets: &[Value]) -> Result<()> {
    let uids: HashSet<&str> = secrets.iter().map(Json::uid).collect();
    record
        .history
        .retain(|revision| match &revision.helm_secret {
            Some(uid) => uids.contains(uid.as_str()) && !revision.is_pending_in_helm(),
            None => true,
        });

    for secret in secrets {
        if record
            .history
            .iter()
            .any(|revision| revision.helm_secret.as_deref() == Some(secret.uid()))
        {
            continue;
        }
        let release = storage::read(cluster, &record.id, secret.name()).await?;
        if let Some(revision) = release.as_ref().map(Release::revision) {
            record
                .history
                .retain(|known| known.number != revision.number);
            record.history.push(Revision {
                helm_secret: Some(secret.uid().to_owned()),
                ..revision
            });
        }
    }
    record.history.sort_by_key(|revision| revision.number);
    Ok(())
}

/// Takes the install's state, values and objects from Helm's last revision.
async fn follow(cluster: &Cluster, record: &mut Record, last: &Revision) -> Result<()> {
    let mut snapshots = vec![storage::load(cluster, &record.id, last.number).await?];
    // After a failure, the objects of the revision before are still there, and its values still count.
    let deployed = record
        .history
        .iter()
        .rfind(|revision| revision.succeeded() && revision.helm_secret.is_some());
    if let Some(deployed) = deployed.filter(|deployed| deployed.number != last.number) {
        snapshots.push(storage::load(cluster, &record.id, deployed.number).await?);
    }

    record.state = match last.outcome {
        Outcome::Ready => State::Ready,
        Outcome::Applied => State::Applied,
        Outcome::Failed => State::Failed,
        Outcome::Unfinished => State::Installing,
    };
    record.ever_succeeded = deployed.is_some();
    record.updated = last.time;
    record.version.clone_from(&last.version);
    record.source.clone_from(&last.source);
    record.objects = entries(record, &snapshots, &*cluster.discovery().await?);
    if let Some(in_force) = snapshots.pop() {
        record.hook_digests = hook_digests(&in_force.hooks);
        record.hooks_done.clear();
        record.values = in_force.values;
        record.provenance = in_force.provenance;
        record.chart = in_force.chart.map(|chart| ChartInfo {
            contents: Default::default(),
            ..chart
        });
    }
    Ok(())
}

/// Helm's objects, and then those of the record that Helm does not list. Helm has pruned those, or never knew them.
fn entries(record: &Record, snapshots: &[Snapshot<'_>], discovery: &Discovery) -> Vec<Entry> {
    let mut entries = Vec::new();
    for object in snapshots.iter().flat_map(Snapshot::objects) {
        let mut key = ObjectKey::of(object);
        let resource = discovery.preferred(&key.group, &key.kind);
        key.namespace = match resource {
            Some(resource) if !resource.namespaced => None,
            _ => key.namespace.or(Some(record.id.namespace.clone())),
        };
        entries.push(Entry {
            helm: true,
            ..Entry::new(key, &record.id.name)
        });
    }
    for entry in &record.objects {
        let stays_part = entry.hook || (entry.key.is_crd() && !entry.helm);
        entries.push(Entry {
            orphaned: entry.orphaned || !stays_part,
            ..entry.clone()
        });
    }

    let mut listed = HashSet::new();
    entries.retain(|entry| listed.insert(entry.key.clone()));
    entries
}
