//! What may be deleted, and in which order, when objects leave an install or the install itself goes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Stage, read_live};
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::DeleteTarget;
use crate::failure::Result;
use crate::manifest::{Json, ObjectKey};
use crate::release::{Entry, marks};
use crate::stack::InstallId;

#[derive(Default)]
pub(crate) struct Removal {
    /// Each phase must be gone before the next begins.
    pub phases: Vec<Vec<DeleteTarget>>,
    /// Deleting these loses data, and takes `--purge`.
    pub kept: Vec<ObjectKey>,
    /// Shared objects that stay for others, and only lose this install's mark.
    pub released: Vec<DeleteTarget>,
}

pub(crate) fn holds_data(key: &ObjectKey) -> bool {
    key.is_crd()
        || key.is_namespace()
        || key.is("", "PersistentVolumeClaim")
        || key.is("", "PersistentVolume")
}

/// Custom resources go while their operators and webhooks still run, those of later components first. Deleting a
/// CRD deletes its objects too, so the same holds for it.
fn phase(key: &ObjectKey, component: usize) -> (u8, std::cmp::Reverse<usize>) {
    let (rank, component) = match Stage::of(key) {
        Stage::CustomResources => (0, component),
        _ if key.is_crd() => (1, 0),
        Stage::Extensions => (2, 0),
        Stage::Workloads => (3, 0),
        _ if key.is_namespace() => (5, 0),
        _ => (4, 0),
    };
    (rank, std::cmp::Reverse(component))
}

enum PruneAction {
    Delete,
    Keep,
    Release,
    NotOurs,
}

fn fate(entry: &Entry, live: &Value, id: &InstallId, purge: bool) -> PruneAction {
    let us = id.to_string();
    let shares = marks::sharers(live).any(|sharer| sharer == us);
    let made_by_us = live.annotation(marks::MADE_BY_US).is_some();
    let same_uid = entry.uid.as_deref() == Some(live.uid());
    let ours = shares
        || live
            .annotation(marks::OWNER)
            .map_or(same_uid && !entry.adopted, |owner| owner == us);
    if !ours {
        PruneAction::NotOurs
    } else if marks::sharers(live).any(|sharer| sharer != us)
        || (entry.key.is_namespace() && !made_by_us)
    {
        PruneAction::Release
    } else if !purge
        && (holds_data(&entry.key) || live.annotation("helm.sh/resource-policy") == Some("keep"))
    {
        PruneAction::Keep
    } else {
        PruneAction::Delete
    }
}

impl Removal {
    /// Reads the cluster and writes nothing. The entries are in the order of their components.
    pub async fn plan<'a>(
        cluster: &Cluster,
        id: &InstallId,
        entries: impl Iterator<Item = &'a Entry>,
        purge: bool,
    ) -> Result<Self> {
        let entries: Vec<&Entry> = entries.collect();
        if entries.is_empty() {
            return Ok(Self::default());
        }
        let discovery = cluster.rediscover().await?;
        let served = |key: &ObjectKey| discovery.preferred(&key.group, &key.kind);
        // A server that has just restarted may leave custom kinds out of discovery, so their CRDs have the last word.
        let mut defined = Vec::new();
        if entries.iter().any(|entry| served(&entry.key).is_none()) {
            match cluster
                .visit(&Resource::CRDS, None, &Filter::ALL, |crd| {
                    defined.extend(Resource::defined_by(&crd))
                })
                .await
            {
                Err(error) if !error.is_forbidden() => return Err(error.into()),
                _ => {}
            }
        }
        let mut components = BTreeMap::new();
        let mut wanted = Vec::new();
        for entry in entries {
            let next = components.len();
            let order = *components.entry(&entry.component).or_insert(next);
            // A kind that is no longer served has no objects.
            let by_crd = || {
                defined
                    .iter()
                    .find(|resource| entry.key.is(&resource.group, &resource.kind))
            };
            if let Some(resource) = served(&entry.key).or_else(by_crd) {
                wanted.push((
                    resource.clone(),
                    entry.key.clone(),
                    (entry, resource, order),
                ));
            }
        }
        let mut removal = Self::default();
        let (mut phases, mut sets, mut refusal) =
            (BTreeMap::<_, Vec<DeleteTarget>>::new(), Vec::new(), None);
        read_live(cluster, wanted, |(entry, resource, order), live| {
            let Some(live) = live.map_err(|error| refusal = Some(error)).ok().flatten() else {
                return;
            };
            let doomed = DeleteTarget::new(resource, &live, "");
            match fate(entry, &live, id, purge) {
                PruneAction::Delete => {
                    phases
                        .entry(phase(&entry.key, order))
                        .or_default()
                        .push(doomed);
                    sets.extend((*resource == Resource::STATEFUL_SETS).then_some(live));
                }
                PruneAction::Keep => removal.kept.push(entry.key.clone()),
                PruneAction::Release => removal.released.push(doomed),
                PruneAction::NotOurs => {}
            }
        })
        .await?;
        refusal.map_or(Ok(()), Err)?;
        for claim in claims_of(cluster, &sets).await {
            if purge {
                phases.entry(phase(claim.key(), 0)).or_default().push(claim);
            } else {
                removal.kept.push(claim.key().clone());
            }
        }
        removal.phases = phases.into_values().collect();
        removal
            .phases
            .iter_mut()
            .for_each(|phase| phase.sort_by(|a, b| a.key().cmp(b.key())));
        removal.kept.sort();
        Ok(removal)
    }

    pub fn doomed(&self) -> impl Iterator<Item = &DeleteTarget> {
        self.phases.iter().flatten()
    }
}

/// The claims that StatefulSets made from their templates, which no manifest names.
async fn claims_of(cluster: &Cluster, sets: &[Value]) -> Vec<DeleteTarget> {
    let mut made = Vec::new();
    for set in sets
        .iter()
        .filter(|set| !set.items("spec.volumeClaimTemplates").is_empty())
    {
        let is_made = |claim: &&Value| {
            let prefix = |template: &Value| format!("{}-{}-", template.name(), set.name());
            let mut ordinals = set
                .items("spec.volumeClaimTemplates")
                .iter()
                .filter_map(|template| claim.name().strip_prefix(&prefix(template)));
            ordinals.any(|ordinal| ordinal.parse::<u32>().is_ok())
                && crate::k8s::selector::has_labels(
                    set.at("spec.selector.matchLabels"),
                    claim.at("metadata.labels"),
                )
        };
        let claims = cluster
            .list(&Resource::CLAIMS, set.namespace(), &Filter::ALL)
            .await
            .unwrap_or_default();
        let doomed = |claim: &Value| DeleteTarget::new(&Resource::CLAIMS, claim, "");
        made.extend(claims.iter().filter(is_made).map(doomed));
    }
    made
}
