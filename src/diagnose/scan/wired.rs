//! Collects what the wiring checks need, while the cluster is being listed.

use std::collections::HashSet;

use serde_json::Value;

use crate::cluster::{Cluster, Filter, Resource};
use crate::diagnose::wiring;
use crate::finding::Finding;
use crate::k8s::Pod;
use crate::manifest::Json;

const BEHIND_A_SERVICE: [Resource; 5] = [
    Resource::SERVICES,
    Resource::DEPLOYMENTS,
    Resource::STATEFUL_SETS,
    Resource::DAEMON_SETS,
    Resource::PODS,
];
const AROUND_A_WEBHOOK: [Resource; 3] = [
    Resource::NAMESPACES,
    Resource::VALIDATING_WEBHOOKS,
    Resource::MUTATING_WEBHOOKS,
];

/// Services and webhooks, and what they may select.
#[derive(Default)]
pub(super) struct Wired {
    objects: Vec<Value>,
    /// The owner and labels of each pod so far. One pod speaks for all that are alike.
    pods: HashSet<String>,
}

impl Wired {
    pub fn note(&mut self, live: &Value) {
        let mut kinds = BEHIND_A_SERVICE.into_iter().chain(AROUND_A_WEBHOOK);
        if !kinds.any(|kind| kind.kind == live.kind() && kind.group == live.group()) {
            return;
        }
        if live.kind() == "Pod" {
            let owner = Pod(live).first_owner().map_or(live.uid(), |(_, uid)| uid);
            if !self.pods.insert(format!("{owner} {}", Pod(live).labels())) {
                return;
            }
        }

        let mut kept = live.clone();
        kept.remove("metadata.managedFields");
        kept.remove("metadata.annotations");
        self.objects.push(kept);
    }

    pub fn merge(&mut self, other: Self) {
        self.objects.extend(other.objects);
    }

    pub fn check(&self) -> Vec<Finding> {
        let objects: Vec<&Value> = self.objects.iter().collect();
        wiring::check(&objects, "default")
    }
}

/// What is wrong with those of the named objects that are Services or webhook configurations.
pub(super) async fn check_named(
    cluster: &Cluster,
    named: &[(Resource, &str)],
    namespace: &str,
) -> Vec<Finding> {
    let mut kinds = BEHIND_A_SERVICE.to_vec();
    let mut place = Some(namespace);
    if named
        .iter()
        .any(|(resource, _)| resource.group == "admissionregistration.k8s.io")
    {
        kinds.extend(AROUND_A_WEBHOOK);
        place = None;
    } else if named
        .iter()
        .all(|(resource, _)| *resource != Resource::SERVICES)
    {
        return Vec::new();
    }

    let mut wired = Wired::default();
    for resource in &kinds {
        let listed = cluster.visit(resource, place, &Filter::ALL, |live| wired.note(&live));
        // What could not be listed may be just what is selected.
        if listed.await.is_err() {
            return Vec::new();
        }
    }

    let keys: Vec<_> = named
        .iter()
        .map(|(resource, name)| resource.key(Some(namespace), name))
        .collect();
    let mut findings = wired.check();
    findings.retain(|finding| {
        finding
            .subject
            .as_ref()
            .is_some_and(|subject| keys.contains(subject))
    });
    findings
}
