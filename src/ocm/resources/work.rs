//! `create work`: sending manifests to clusters.

use serde_json::{Value, json};

use super::placement;
use crate::cluster::ocm_kinds::{CLUSTER_MANAGERS, MANAGED_CLUSTERS, PLACEMENTS, WORK_SETS, WORKS};
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::ocm::{Decision, works as decide};
use crate::diagnose::Scope;
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId, Severity};
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::{OperatorResource, Placement, Work};
use crate::ocm::api::{self, RunMode, all, all_permitted, refusal, require, require_clusters};
use crate::ocm::removal;
use crate::text;
use crate::wait::{self, Known, TargetBuilder};

/// A work to send.
pub(crate) struct NewWork<'a> {
    pub hub: &'a Cluster,
    pub name: &'a str,
    pub manifests: Vec<Value>,
    /// Replace a work of the same name.
    pub overwrite: bool,
    /// Until the agents have applied it.
    pub wait: bool,
    pub mode: RunMode,
}

impl NewWork<'_> {
    /// Sends it to the clusters that were named.
    pub async fn send_to(&self, clusters: &[String]) -> Result<Vec<String>> {
        let lines = self.send(clusters, None).await?;
        self.await_applied(&WORKS, clusters).await?;
        Ok(lines)
    }

    /// Sends it to the clusters that a placement has chosen. With `overwrite`, the others lose it.
    pub async fn send_by_placement(&self, namespace: &str, name: &str) -> Result<Vec<String>> {
        let (found, chosen) = placement::await_decision(self.hub, namespace, name).await?;
        let placement = Placement(&found);
        let leaving = if self.overwrite {
            let by_name = Filter::fields(format!("metadata.name={}", self.name));
            let namesakes = all(self.hub, &WORKS, None, &by_name).await?;
            let clusters = all_permitted(self.hub, &MANAGED_CLUSTERS, None).await?;
            decide::no_longer_chosen(placement, &chosen, &namesakes, &clusters)?
        } else if chosen.is_empty() {
            return Err(refusal(decide::unsatisfied(placement)));
        } else {
            self.warn_if_unsatisfied(placement);
            Decision::default()
        };

        let mut lines = self.send(&chosen, Some(placement)).await?;
        removal::request(self.hub, &leaving, self.mode).await?;
        for key in leaving.keys() {
            let cluster = key.namespace.as_deref().unwrap_or_default();
            lines.push(format!("delete work {} in cluster {cluster}", self.name));
        }
        self.await_applied(&WORKS, &chosen).await?;
        Ok(lines)
    }

    /// Has the hub follow a placement, with a ManifestWorkReplicaSet.
    pub async fn send_as_replica_set(&self, namespace: &str, name: &str) -> Result<Vec<String>> {
        self.require_manifests()?;
        require_replica_set_gate(self.hub).await?;
        let found = require(self.hub, &PLACEMENTS, Some(namespace), name).await?;
        let existing = self.hub.get(&WORK_SETS, Some(namespace), self.name).await?;

        match &existing {
            Some(set) if self.overwrite => {
                let (found, chosen) = placement::await_decision(self.hub, namespace, name).await?;
                decide::require_satisfied(Placement(&found))?;
                let works = all_permitted(self.hub, &WORKS, None).await?;
                let decision = decide::overwrite_replica_set(set, &works, &self.manifests, &chosen);
                removal::request(self.hub, &decision, self.mode).await?;
            }
            _ => self.warn_if_unsatisfied(Placement(&found)),
        }

        let spec = json!({
            "manifestWorkTemplate": {"workload": {"manifests": self.manifests}},
            "placementRefs": [{"name": name}],
        });
        let set = api::new_object(&WORK_SETS, Some(namespace), self.name, spec);
        let what = format!(
            "manifestworkreplicaset {} in namespace {namespace}",
            self.name
        );
        let line = self
            .write(&WORK_SETS, &set, existing.as_ref(), &what)
            .await?;
        self.await_applied(&WORK_SETS, &[namespace.to_owned()])
            .await?;
        Ok(vec![line])
    }

    /// For the object of the work's name in each of these namespaces, if that was asked for.
    async fn await_applied(&self, resource: &Resource, namespaces: &[String]) -> Result<()> {
        if !self.wait || self.mode.is_dry_run() {
            return Ok(());
        }
        let keys = namespaces
            .iter()
            .map(|it| resource.key(Some(it), self.name));
        let scope: Scope = keys.map(|key| (key, None)).collect();
        let mut builder = TargetBuilder::new(&[], []);
        for key in scope.keys() {
            builder.add(key, Some(resource), Known::Awaited(&Value::Null));
        }
        let targets = builder.build(self.hub).await?;
        wait::until_ready(self.hub, "work", targets, &scope, wait::Options::default()).await?;
        Ok(())
    }

    async fn send(
        &self,
        clusters: &[String],
        placement: Option<Placement<'_>>,
    ) -> Result<Vec<String>> {
        self.require_manifests()?;
        require_clusters(self.hub, clusters).await?;
        let mut existing = Vec::new();
        for cluster in clusters {
            existing.extend(self.hub.get(&WORKS, Some(cluster), self.name).await?);
        }
        if self.overwrite {
            removal::request(
                self.hub,
                &decide::overwrite(&existing, &self.manifests)?,
                self.mode,
            )
            .await?;
        }

        let mut lines = Vec::new();
        for cluster in clusters {
            let spec = json!({"workload": {"manifests": self.manifests}});
            let mut work = api::new_object(&WORKS, Some(cluster), self.name, spec);
            if let Some(placement) = placement {
                work.set(
                    "metadata.annotations",
                    json!({Work::PLACEMENT: placement.path()}),
                );
            }
            let old = existing.iter().find(|old| Work(old).cluster() == cluster);
            let what = format!("work {} in cluster {cluster}", self.name);
            lines.push(self.write(&WORKS, &work, old, &what).await?);
        }
        Ok(lines)
    }

    /// An emptied file is no wish to delete everything.
    fn require_manifests(&self) -> Result<()> {
        if self.manifests.is_empty() {
            return Err(Failure::bad_input("A work needs at least one manifest.")
                .fix("To take a work off its clusters, use delete work."));
        }
        Ok(())
    }

    async fn write(
        &self,
        resource: &Resource,
        new: &Value,
        old: Option<&Value>,
        what: &str,
    ) -> Result<String> {
        match old {
            None => {
                api::create(self.hub, resource, new, self.mode).await?;
                Ok(format!("create {what}"))
            }
            Some(old) if self.overwrite => {
                api::patch(self.hub, resource, old, new, self.mode).await?;
                Ok(format!("update {what}"))
            }
            Some(_) => Ok(format!("{what} already exists")),
        }
    }

    fn warn_if_unsatisfied(&self, placement: Placement<'_>) {
        if placement.satisfaction().is_some_and(Condition::is_false) {
            let cause = format!(
                "The placement {} is not satisfied, so the work reaches fewer clusters than it asks for.",
                placement.path()
            );
            self.hub.events().notice(Finding {
                cause,
                severity: Severity::MayHeal,
                ..decide::unsatisfied(placement)
            });
        }
    }
}

/// The hub stores a ManifestWorkReplicaSet even when nothing acts on it.
async fn require_replica_set_gate(hub: &Cluster) -> Result<()> {
    let managers = all_permitted(hub, &CLUSTER_MANAGERS, None).await?;
    let Some(manager) = managers.first() else {
        let cause = "Whether the hub has the gate ManifestWorkReplicaSet on could not be seen. Without it, nothing is delivered.";
        hub.events()
            .notice(Finding::may_heal(FindingId::FeatureGateOff, cause));
        return Ok(());
    };
    if OperatorResource(manager).has_work_replica_sets() {
        return Ok(());
    }

    let cause = "The hub would deliver nothing, because its gate ManifestWorkReplicaSet is off.";
    Err(refusal(Finding::certain(FindingId::FeatureGateOff, cause).fix(format!(
        "Leave out --replicaset, or turn it on:\n  hubwright init --wait --feature-gates ManifestWorkReplicaSet=true --context {}",
        text::shell(&hub.endpoint().context)
    ))))
}
