//! Finds what is unwell in a cluster, whoever installed it, and diagnoses it. Read-only.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;

use super::{Diagnoser, Scope, Symptom, rules};
use crate::cluster::{ApiError, ApiResult, Cluster, Filter, Resource};
use crate::finding::Finding;
use crate::k8s::kinds;
use crate::k8s::readiness::{self, Expectation, related};
use crate::manifest::{Json, ObjectKey};

const IN_A_NAMESPACE: [Resource; 7] = [
    Resource::DEPLOYMENTS,
    Resource::STATEFUL_SETS,
    Resource::DAEMON_SETS,
    Resource::JOBS,
    Resource::PODS,
    Resource::CLAIMS,
    Resource::SERVICES,
];
const ACROSS_THE_CLUSTER: [Resource; 6] = [
    Resource::NODES,
    Resource::NAMESPACES,
    Resource::CRDS,
    Resource::API_SERVICES,
    Resource::VALIDATING_WEBHOOKS,
    Resource::MUTATING_WEBHOOKS,
];
const LIST_TIME: Duration = Duration::from_secs(30);
const EVIDENCE_TIME: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Survey {
    pub findings: Vec<Finding>,
    /// How many objects were judged.
    pub examined: usize,
    /// The kinds that could not be listed.
    pub unread: Vec<String>,
}

/// An object worth a diagnosis. Without a reason it looks well, but may hide something.
type Candidate = (Value, Option<String>);

/// Everything in a namespace or, without one, in the cluster.
pub(crate) async fn survey(cluster: &Cluster, namespace: Option<&str>) -> ApiResult<Survey> {
    let discovery = cluster.discovery().await?;
    let is_custom = |resource: &&Resource| {
        let is_stale = discovery.stale.contains(&resource.api_version());
        !kinds::is_built_in(&resource.group)
            && !resource.group.ends_with("metrics.k8s.io")
            && !is_stale
    };
    let mut resources: Vec<Resource> = IN_A_NAMESPACE
        .into_iter()
        .chain(ACROSS_THE_CLUSTER)
        .collect();
    resources.extend(discovery.listable().filter(is_custom).cloned());
    resources.retain(|resource| resource.namespaced || namespace.is_none());
    let lists = resources.iter().map(|resource| async move {
        (
            resource,
            sift(&cluster.within(LIST_TIME), resource, namespace).await,
        )
    });
    let lists: Vec<_> = futures::stream::iter(lists).buffered(8).collect().await;

    let (mut survey, mut candidates, mut refusal) =
        (Survey::default(), Vec::new(), None::<ApiError>);
    for (resource, list) in lists {
        match list {
            Ok((examined, found)) => {
                survey.examined += examined;
                candidates.extend(found);
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => {
                survey.unread.push(resource.full_name());
                refusal.get_or_insert(error);
            }
        }
    }
    // "Nothing is wrong" must not come from having seen nothing.
    if let Some(refusal) = refusal.filter(|_| {
        ["pods", "deployments.apps"]
            .iter()
            .all(|kind| survey.unread.iter().any(|unread| unread == kind))
    }) {
        return Err(refusal);
    }
    let home = match namespace {
        Some(name) => cluster
            .get(&Resource::NAMESPACES, None, name)
            .await
            .ok()
            .flatten(),
        None => None,
    };
    candidates.extend(
        home.filter(Json::is_terminating)
            .map(|home| (home, Some("being deleted".into()))),
    );
    survey.findings = diagnose(cluster, without_old_runs(candidates), Vec::new()).await;
    Ok(survey)
}

/// Only these objects, which need not exist.
pub(crate) async fn survey_named(
    cluster: &Cluster,
    named: &[(Resource, &str)],
    namespace: &str,
) -> ApiResult<Survey> {
    let (mut candidates, mut absent) = (Vec::new(), Vec::new());
    for (resource, name) in named {
        match cluster.get(resource, Some(namespace), name).await? {
            Some(live) => {
                let reason = complaint(&live, &expectation(cluster, resource).await);
                candidates.push((live, reason));
            }
            None => absent.push(resource.key(Some(namespace), name)),
        }
    }
    Ok(Survey {
        findings: diagnose(cluster, candidates, absent).await,
        examined: named.len(),
        unread: Vec::new(),
    })
}

async fn expectation(cluster: &Cluster, resource: &Resource) -> Expectation {
    if kinds::is_built_in(&resource.group) {
        return Expectation::default();
    }
    let definition = cluster
        .get(&Resource::CRDS, None, &resource.full_name())
        .await
        .ok()
        .flatten();
    definition
        .map(|definition| Expectation::from_crd(&definition, &resource.version, false))
        .unwrap_or_default()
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
async fn sift(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
) -> ApiResult<(usize, Vec<Candidate>)> {
    let (mut examined, mut found) = (0, Vec::new());
    let keep = |mut live: Value| {
        examined += 1;
        let reason = complaint(&live, &Expectation::default());
        let has_restarted = live
            .items("status.containerStatuses")
            .iter()
            .any(|status| status.int("restartCount") > Some(0));
        let owner = live
            .items("metadata.ownerReferences")
            .first()
            .map_or("", Json::kind);
        let candidate = match &*resource.kind {
            // Its workload speaks for it, unless that counts as ready between two crashes.
            "Pod" if matches!(owner, "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job") => {
                (has_restarted && reason.is_none() && owner != "Job").then_some(None)
            }
            // Pending is normal for these: with no consumer yet, and with no provider of addresses.
            "PersistentVolumeClaim" | "Service" if !live.is_terminating() => reason.map(|_| None),
            "Job" if owner == "CronJob" => {
                Some(reason.filter(|_| live.condition_is("Failed", "True")))
            }
            _ if reason.is_some() => Some(reason),
            "Pod" => has_restarted.then_some(None),
            _ if related::webhook_services(&live).next().is_some() => Some(None),
            _ => is_untouched(&live).then_some(None),
        };
        if let Some(reason) = candidate {
            live.remove("metadata.managedFields");
            found.push((live, reason));
        }
    };
    cluster
        .visit(resource, namespace, &Filter::ALL, keep)
        .await?;
    if found.iter().any(|(live, _)| is_untouched(live)) {
        let expectation = expectation(cluster, resource).await;
        for (live, reason) in &mut found {
            *reason = complaint(live, &expectation);
        }
        // Many kinds are only settings, and never get a status.
        found.retain(|(_, reason)| reason.is_some());
    }
    Ok((examined, found))
}

fn is_untouched(live: &Value) -> bool {
    !kinds::is_built_in(live.group()) && live.entries("status").next().is_none()
}

/// Of a CronJob's Jobs only the latest counts.
fn without_old_runs(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let schedule = |live: &Value| {
        let owner = live
            .items("metadata.ownerReferences")
            .first()
            .filter(|owner| owner.kind() == "CronJob")?;
        Some(owner.text("uid").to_owned())
    };
    let mut latest = BTreeMap::new();
    for (live, _) in &candidates {
        if let Some(schedule) = schedule(live) {
            let newest = latest.entry(schedule).or_insert(None);
            *newest = live.time("metadata.creationTimestamp").max(*newest);
        }
    }
    let is_latest = |live: &Value| {
        schedule(live).is_none_or(|schedule| {
            latest.get(&schedule) == Some(&live.time("metadata.creationTimestamp"))
        })
    };
    candidates.retain(|(live, _)| is_latest(live));
    candidates
}

async fn diagnose(
    cluster: &Cluster,
    mut candidates: Vec<Candidate>,
    absent: Vec<ObjectKey>,
) -> Vec<Finding> {
    // One pod speaks for its siblings.
    let mut owners = HashSet::new();
    candidates.retain(|(live, reason)| {
        let owner = live
            .items("metadata.ownerReferences")
            .first()
            .filter(|_| live.kind() == "Pod" && reason.is_none());
        owner.is_none_or(|owner| owners.insert(owner.text("uid").to_owned()))
    });
    candidates.sort_by_key(|(_, reason)| reason.is_none());
    let suspects = candidates
        .iter()
        .filter(|(_, reason)| reason.is_none())
        .map(|(live, _)| ObjectKey::of(live))
        .collect();
    let present = candidates.into_iter().map(|(live, reason)| {
        (
            ObjectKey::of(&live),
            Some(Arc::new(live)),
            reason.unwrap_or_default(),
        )
    });
    let absent = absent
        .into_iter()
        .map(|key| (key, None, "does not exist".to_owned()));
    let symptoms: Vec<Symptom> = absent
        .chain(present)
        .map(|(key, live, reason)| Symptom {
            key,
            live,
            reason,
            refusal: None,
        })
        .collect();
    let mut diagnoser = Diagnoser {
        suspects,
        ..Diagnoser::default()
    };
    diagnoser
        .diagnose(
            &cluster.within(EVIDENCE_TIME),
            &symptoms,
            &Scope::new(),
            true,
        )
        .await
}
