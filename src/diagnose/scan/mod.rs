//! Finds what is unwell in a cluster, whoever installed it, and diagnoses it. Read-only.

mod wired;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;

use super::diagnoser::Diagnoser;
use super::{Scope, Symptom, rules};
use crate::cluster::{ApiResult, Cluster, Discovery, Filter, Resource};
use crate::finding::Finding;
use crate::k8s::readiness::{self, Expectation, related};
use crate::k8s::{Pod, kinds};
use crate::manifest::{Json, ObjectKey};
use wired::Wired;

const BUILT_IN: [Resource; 13] = [
    Resource::DEPLOYMENTS,
    Resource::STATEFUL_SETS,
    Resource::DAEMON_SETS,
    Resource::JOBS,
    Resource::PODS,
    Resource::PVCS,
    Resource::SERVICES,
    Resource::NODES,
    Resource::NAMESPACES,
    Resource::CRDS,
    Resource::API_SERVICES,
    Resource::VALIDATING_WEBHOOKS,
    Resource::MUTATING_WEBHOOKS,
];
const LIST_TIME: Duration = Duration::from_secs(30);
const EVIDENCE_TIME: Duration = Duration::from_secs(20);

/// What one look over a namespace, a cluster or some named objects found.
#[derive(Default)]
pub(crate) struct Scan {
    pub findings: Vec<Finding>,
    /// How many objects were judged.
    pub examined: usize,
    /// The kinds that could not be listed.
    pub unread: Vec<String>,
}

/// An object worth a diagnosis.
struct Candidate {
    live: Value,
    /// Why it is not ready. Without a reason it looks well, but may hide something.
    reason: Option<String>,
}

/// One kind, listed.
#[derive(Default)]
struct Listed {
    examined: usize,
    candidates: Vec<Candidate>,
    wired: Wired,
}

/// Everything in a namespace or, without one, in the cluster.
pub(crate) async fn scan(cluster: &Cluster, namespace: Option<&str>) -> ApiResult<Scan> {
    let mut resources = kinds_to_scan(&*cluster.discovery().await?);
    resources.retain(|resource| resource.namespaced || namespace.is_none());
    let lists = resources
        .iter()
        .map(|resource| list_candidates(cluster, resource, namespace));
    let lists: Vec<_> = futures::stream::iter(lists).buffered(8).collect().await;

    let mut scan = Scan::default();
    let mut candidates = Vec::new();
    let mut wired = Wired::default();
    let mut refusal = None;
    for (resource, list) in resources.iter().zip(lists) {
        match list {
            Ok(listed) => {
                scan.examined += listed.examined;
                candidates.extend(listed.candidates);
                wired.merge(listed.wired);
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => {
                scan.unread.push(resource.full_name());
                refusal.get_or_insert(error);
            }
        }
    }

    // "Nothing is wrong" must not come from having seen nothing.
    let essential = [Resource::PODS, Resource::DEPLOYMENTS].map(|kind| kind.full_name());
    if let Some(refusal) = refusal
        && essential.iter().all(|kind| scan.unread.contains(kind))
    {
        return Err(refusal);
    }

    candidates.extend(terminating_namespace(cluster, namespace).await);
    scan.findings = diagnose(cluster, without_old_runs(candidates), Vec::new()).await;
    if !essential.iter().any(|kind| scan.unread.contains(kind)) {
        add_new(&mut scan.findings, wired.check());
    }
    Ok(scan)
}

/// Only these objects, which need not exist.
pub(crate) async fn scan_named(
    cluster: &Cluster,
    named: &[(Resource, &str)],
    namespace: &str,
) -> ApiResult<Scan> {
    let mut candidates = Vec::new();
    let mut absent = Vec::new();
    for (resource, name) in named {
        match cluster.get(resource, Some(namespace), name).await? {
            Some(live) => {
                let reason = complaint(&live, &expectation(cluster, resource).await);
                candidates.push(Candidate { live, reason });
            }
            None => absent.push(resource.key(Some(namespace), name)),
        }
    }

    let mut findings = diagnose(cluster, candidates, absent).await;
    add_new(
        &mut findings,
        wired::check_named(cluster, named, namespace).await,
    );
    Ok(Scan {
        findings,
        examined: named.len(),
        unread: Vec::new(),
    })
}

/// A rule may have come upon the same broken wiring, on its way from a client that fails.
fn add_new(findings: &mut Vec<Finding>, mut more: Vec<Finding>) {
    more.retain(|new| {
        findings
            .iter()
            .all(|known| known.id != new.id || known.cause != new.cause)
    });
    findings.append(&mut more);
}

fn kinds_to_scan(discovery: &Discovery) -> Vec<Resource> {
    let custom = discovery.listable().filter(|resource| {
        !kinds::is_built_in(&resource.group)
            && !resource.group.ends_with("metrics.k8s.io")
            && !discovery.stale.contains(&resource.api_version())
    });
    BUILT_IN.into_iter().chain(custom.cloned()).collect()
}

async fn terminating_namespace(cluster: &Cluster, name: Option<&str>) -> Option<Candidate> {
    let live = cluster
        .get(&Resource::NAMESPACES, None, name?)
        .await
        .ok()??;
    let reason = Some("being deleted".to_owned());
    live.is_terminating().then_some(Candidate { live, reason })
}

async fn expectation(cluster: &Cluster, resource: &Resource) -> Expectation {
    if kinds::is_built_in(&resource.group) {
        return Expectation::default();
    }
    let name = resource.full_name();
    match cluster.get(&Resource::CRDS, None, &name).await {
        Ok(Some(definition)) => Expectation::from_crd(&definition, &resource.version),
        _ => Expectation::default(),
    }
}

fn complaint(live: &Value, expectation: &Expectation) -> Option<String> {
    let readiness = readiness::judge(live, None, expectation);
    match live.kind() {
        _ if rules::is_cut_off(live) => Some("not connected to its hub".into()),
        "Node" if live.group().is_empty() => {
            (!live.condition_is("Ready", "True")).then(|| "not ready".into())
        }
        _ => (!readiness.is_settled()).then(|| readiness.reason().to_owned()),
    }
}

/// Lists one kind, and keeps only what needs a closer look.
async fn list_candidates(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
) -> ApiResult<Listed> {
    let cluster = cluster.within(LIST_TIME);
    let mut listed = Listed::default();
    cluster
        .visit(resource, namespace, &Filter::ALL, |live| {
            listed.examined += 1;
            listed.wired.note(&live);
            listed.candidates.extend(as_candidate(resource, live));
        })
        .await?;

    let candidates = &mut listed.candidates;
    if candidates.iter().any(|found| lacks_status(&found.live)) {
        let expectation = expectation(&cluster, resource).await;
        for found in candidates.iter_mut() {
            found.reason = complaint(&found.live, &expectation);
        }
        // Many kinds are only settings, and never get a status.
        candidates.retain(|found| found.reason.is_some());
    }
    Ok(listed)
}

fn as_candidate(resource: &Resource, mut live: Value) -> Option<Candidate> {
    let mut reason = complaint(&live, &Expectation::default());
    let owner = owner_of(&live).map_or("", |(kind, _)| kind);
    let has_restarted = Pod(&live)
        .app_container_statuses()
        .any(|status| status.restart_count() > 0);

    let is_worth_a_look = match &*resource.kind {
        "Pod" if owner == "Job" => false,
        // Its workload speaks for it, unless that counts as ready between two crashes.
        "Pod" if matches!(owner, "ReplicaSet" | "StatefulSet" | "DaemonSet") => {
            has_restarted && reason.is_none()
        }
        // Pending is normal for these: with no consumer yet, and with no provider of addresses.
        "PersistentVolumeClaim" | "Service" if !live.is_terminating() => reason.take().is_some(),
        "Job" if owner == "CronJob" => {
            if !live.condition_is("Failed", "True") {
                reason = None;
            }
            true
        }
        _ if reason.is_some() => true,
        // Their conditions lag by minutes.
        "ManagedCluster" | "Klusterlet" if live.group().ends_with("open-cluster-management.io") => {
            true
        }
        "Pod" => has_restarted,
        _ => related::webhook_services(&live).next().is_some() || lacks_status(&live),
    };
    if !is_worth_a_look {
        return None;
    }

    live.remove("metadata.managedFields");
    Some(Candidate { live, reason })
}

/// The kind and UID of the first owner, which every kind writes as a pod does.
fn owner_of(live: &Value) -> Option<(&str, &str)> {
    Pod(live).first_owner()
}

fn lacks_status(live: &Value) -> bool {
    !kinds::is_built_in(live.group()) && live.entries("status").next().is_none()
}

/// Of a CronJob's Jobs only the latest counts.
fn without_old_runs(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut latest = BTreeMap::new();
    for Candidate { live, .. } in &candidates {
        if let Some(("CronJob", uid)) = owner_of(live) {
            let newest = latest.entry(uid.to_owned()).or_insert(None);
            *newest = rules::created(live).max(*newest);
        }
    }

    candidates.retain(|Candidate { live, .. }| match owner_of(live) {
        Some(("CronJob", uid)) => latest.get(uid) == Some(&rules::created(live)),
        _ => true,
    });
    candidates
}

async fn diagnose(
    cluster: &Cluster,
    mut candidates: Vec<Candidate>,
    absent: Vec<ObjectKey>,
) -> Vec<Finding> {
    // One pod that looks well speaks for its siblings.
    let mut owners = HashSet::new();
    candidates.retain(|Candidate { live, reason }| match owner_of(live) {
        Some((_, uid)) if live.kind() == "Pod" && reason.is_none() => owners.insert(uid.to_owned()),
        _ => true,
    });
    candidates.sort_by_key(|candidate| candidate.reason.is_none());

    let mut symptoms = Vec::new();
    let mut suspects = HashSet::new();
    symptoms.extend(absent.into_iter().map(|key| Symptom {
        key,
        live: None,
        reason: "does not exist".to_owned(),
        refusal: None,
    }));
    for Candidate { live, reason } in candidates {
        let key = ObjectKey::of(&live);
        if reason.is_none() {
            suspects.insert(key.clone());
        }
        symptoms.push(Symptom {
            key,
            live: Some(Arc::new(live)),
            reason: reason.unwrap_or_default(),
            refusal: None,
        });
    }

    let cluster = cluster.within(EVIDENCE_TIME);
    Diagnoser::suspecting(suspects)
        .diagnose(&cluster, &symptoms, &Scope::new(), super::Round::Last)
        .await
}
