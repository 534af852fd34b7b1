//! How an install is doing now, judged as its install was.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cluster::{Cluster, Resource};
use crate::diagnose::{self, Scope, wiring};
use crate::failure::Result;
use crate::finding::{Finding, FindingId, Severity};
use crate::k8s::readiness::Readiness;
use crate::manifest::{Json, ObjectKey};
use crate::plan::read_live;
use crate::release::{Entry, Record, State};
use crate::wait::{self, Known, ObjectStatus, TargetBuilder};

/// Each object of an install, and what is wrong.
pub(crate) struct Health {
    pub objects: Vec<(ObjectKey, Readiness)>,
    pub findings: Vec<Finding>,
    /// Whether the last run finished, and every object is ready or beyond verifying.
    pub is_ready: bool,
}

/// The record's objects, as the cluster has them.
#[derive(Default)]
struct Found<'a> {
    live: Vec<(&'a ObjectKey, Resource, Value)>,
    missing: Vec<ObjectKey>,
    /// The verdicts that need no closer look.
    verdicts: BTreeMap<ObjectKey, Readiness>,
}

pub(crate) async fn health(cluster: &Cluster, record: &Record) -> Result<Health> {
    let entries: Vec<&Entry> = record
        .objects
        .iter()
        .filter(|entry| !entry.hook && !entry.orphaned)
        .collect();
    let found = read(cluster, &entries).await?;

    let stack = found.live.iter().map(|(_, _, live)| live);
    let mut builder = TargetBuilder::new(&record.ready, stack)
        .with_services(entries.iter().map(|entry| &entry.key));
    for (key, resource, live) in &found.live {
        builder.add(key, Some(resource), Known::Live(live));
    }
    for entry in &record.objects {
        if entry.hook || found.verdicts.contains_key(&entry.key) {
            builder.add(&entry.key, None, Known::Finished);
        }
    }
    let targets = builder.build(cluster).await?;
    let scope: Scope = entries.iter().map(|it| (it.key.clone(), None)).collect();
    let (mut statuses, mut causes) = wait::look_once(cluster, targets, &scope).await;
    for status in &mut statuses {
        causes.extend(look_behind_conditions(cluster, status).await?);
    }

    let live: Vec<_> = found.live.iter().map(|(_, _, live)| live).collect();
    let warnings = wiring::check(&live, &record.id.namespace);

    let mut objects = found.verdicts;
    for (key, _, _) in found.live {
        objects.insert(key.clone(), Readiness::Ready);
    }
    objects.extend(statuses.into_iter().map(|it| (it.key, it.readiness)));

    let unfinished = unfinished_run(record);
    let is_ready = unfinished.is_none() && objects.values().all(Readiness::is_settled);
    let findings = missing_objects(found.missing).into_iter().chain(causes);
    Ok(Health {
        objects: objects.into_iter().collect(),
        findings: findings.chain(unfinished).chain(warnings).collect(),
        is_ready,
    })
}

async fn read<'a>(cluster: &Cluster, entries: &[&'a Entry]) -> Result<Found<'a>> {
    let discovery = cluster.discovery().await?;
    let mut found = Found::default();
    let mut wanted = Vec::new();
    for &entry in entries {
        match discovery.preferred(&entry.key.group, &entry.key.kind) {
            Some(resource) => wanted.push((resource.clone(), entry.key.clone(), (entry, resource))),
            None => found.add_absent(entry),
        }
    }

    read_live(cluster, wanted, |(entry, resource), live| match live {
        Ok(Some(live)) => found.live.push((&entry.key, resource.clone(), slim(live))),
        Ok(None) => found.add_absent(entry),
        Err(error) => {
            let verdict = Readiness::Unverified(error.message);
            found.verdicts.insert(entry.key.clone(), verdict);
        }
    })
    .await?;
    Ok(found)
}

impl Found<'_> {
    fn add_absent(&mut self, entry: &Entry) {
        let verdict = if entry.completed {
            Readiness::Ready
        } else {
            self.missing.push(entry.key.clone());
            Readiness::Failed("does not exist".into())
        };
        self.verdicts.insert(entry.key.clone(), verdict);
    }
}

/// OCM's conditions stay true for minutes after an agent is cut off. Diagnosis reads its heartbeat and its log.
async fn look_behind_conditions(
    cluster: &Cluster,
    status: &mut ObjectStatus,
) -> Result<Vec<Finding>> {
    let key = &status.key;
    let may_lag = key.is("operator.open-cluster-management.io", "Klusterlet")
        || key.is("cluster.open-cluster-management.io", "ManagedCluster");
    if !may_lag || status.readiness != Readiness::Ready {
        return Ok(Vec::new());
    }
    let discovery = cluster.discovery().await?;
    let Some(resource) = discovery.preferred(&key.group, &key.kind) else {
        return Ok(Vec::new());
    };

    let named = [(resource.clone(), key.name.as_str())];
    let mut findings = diagnose::scan_named(cluster, &named, "").await?.findings;
    findings.retain(|finding| finding.severity != Severity::Note);
    if let Some(finding) = findings.first() {
        status.readiness = Readiness::Progressing(finding.cause.clone());
    }
    Ok(findings)
}

/// Drops what is large and says nothing about readiness.
fn slim(mut live: Value) -> Value {
    live.remove("metadata.managedFields");
    live.remove("binaryData");
    if live.kind() == "Secret" {
        live.remove("data");
        live.remove("metadata.annotations");
    }
    live
}

fn missing_objects(mut missing: Vec<ObjectKey>) -> Option<Finding> {
    missing.sort();
    let (first, others) = missing.split_first()?;
    let cause = format!(
        "{} is part of this install, and does not exist.",
        first.located()
    );
    let mut finding = Finding::certain(FindingId::ObjectMissing, cause)
        .about(first.clone())
        .fix("Run the install again to make it.");
    finding.also = others.to_vec();
    Some(finding)
}

/// Objects that all work may still be the old version, if the run that was to replace them stopped short.
fn unfinished_run(record: &Record) -> Option<Finding> {
    let (what, fix) = match record.state {
        State::Ready | State::Applied => return None,
        State::Failed => (
            "failed or was interrupted, so the cluster may not hold what it was to apply",
            "Run the install again. It says what is still wrong.",
        ),
        State::Installing => (
            "has not finished: it is still under way, or was killed",
            "Wait for it, or run the install again.",
        ),
        State::Uninstalling | State::Uninstalled => (
            "began to uninstall it, and has not finished",
            "Run the uninstall again, or install it again.",
        ),
    };
    let cause = format!("The last run of {} {what}.", record.id.name);
    Some(Finding::certain(FindingId::RunUnfinished, cause).fix(fix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_ended_well_is_finished() {
        for (state, is_finished) in [
            (State::Ready, true),
            (State::Applied, true),
            (State::Failed, false),
            (State::Installing, false),
            (State::Uninstalling, false),
        ] {
            let record = Record {
                state,
                ..Record::default()
            };
            assert_eq!(unfinished_run(&record).is_none(), is_finished, "{state:?}");
        }
    }
}
