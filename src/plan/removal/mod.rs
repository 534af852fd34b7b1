//! Reads from the cluster all that `deletion` needs for its decisions. Nothing here decides or writes.

mod contents;
mod neighbours;
mod prune;
mod replacements;

use std::collections::{BTreeSet, HashSet};

pub(crate) use contents::namespace_contents;

use super::read_live;
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::{Candidate, Facts, Intent};
use crate::failure::Result;
use crate::manifest::Json;
use crate::release::Entry;
use crate::stack::InstallId;

/// The facts about these entries of a record, and about what lives in and beside their objects.
pub(crate) async fn gather(
    cluster: &Cluster,
    install: &InstallId,
    entries: &[&Entry],
    intent: Intent,
) -> Result<Facts> {
    let mut facts = Facts {
        install: install.clone(),
        intent,
        ..Facts::default()
    };
    if entries.is_empty() {
        return Ok(facts);
    }

    facts.candidates = read_candidates(cluster, entries).await?;
    neighbours::add_to(&mut facts, cluster).await?;
    if intent == Intent::Purge {
        contents::add_to(&mut facts, cluster).await?;
    }
    Ok(facts)
}

/// Those of the entries whose objects exist, in the same order.
async fn read_candidates(cluster: &Cluster, entries: &[&Entry]) -> Result<Vec<Candidate>> {
    let resources = resources_for(cluster, entries).await?;
    let mut wanted = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        // A kind that is no longer served has no objects.
        if let Some(resource) = resources
            .iter()
            .find(|resource| entry.key.is(&resource.group, &resource.kind))
        {
            let key = resource.key(entry.key.namespace.as_deref(), &entry.key.name);
            wanted.push((resource.clone(), key, (position, entry, resource)));
        }
    }

    let mut found = Vec::new();
    let mut refusal = None;
    read_live(
        cluster,
        wanted,
        |(position, entry, resource), live| match live {
            Ok(Some(live)) => {
                let candidate = Candidate::new((*entry).clone(), resource.clone(), live);
                found.push((position, candidate));
            }
            Ok(None) => {}
            Err(error) => refusal = Some(error),
        },
    )
    .await?;
    if let Some(error) = refusal {
        return Err(error.into());
    }

    found.sort_by_key(|(position, _)| *position);
    let mut seen = HashSet::new();
    found.retain(|(_, candidate)| seen.insert(candidate.live.uid().to_owned()));
    Ok(found.into_iter().map(|(_, candidate)| candidate).collect())
}

/// One resource for each of the entries' kinds that the cluster has.
async fn resources_for(cluster: &Cluster, entries: &[&Entry]) -> Result<Vec<Resource>> {
    let discovery = cluster.rediscover().await?;
    let kinds: BTreeSet<_> = entries
        .iter()
        .map(|entry| (&entry.key.group, &entry.key.kind))
        .collect();
    let mut resources: Vec<Resource> = kinds
        .iter()
        .filter_map(|(group, kind)| discovery.preferred(group, kind))
        .cloned()
        .collect();

    // A server that has just restarted may leave custom kinds out of discovery, so their CRDs have the last word.
    if resources.len() < kinds.len() {
        let listed = cluster
            .visit(&Resource::CRDS, None, &Filter::ALL, |crd| {
                resources.extend(Resource::defined_by(&crd));
            })
            .await;
        match listed {
            Err(error) if !error.is_forbidden() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(resources)
}
