//! ManifestWorks: sending manifests to clusters, and taking them back.

use serde_json::{Value, json};

use super::poller::{self, Poller};
use super::{
    PLACEMENTS, WORK_SETS, WORKS, all, leftovers, new_object, placement, require, require_clusters,
};
use crate::cluster::{Cluster, Filter, Resource};
use crate::event::StepState;
use crate::failure::Result;
use crate::manifest::Json;

pub(crate) struct Work<'a> {
    pub hub: &'a Cluster,
    pub name: &'a str,
    pub manifests: Vec<Value>,
    pub overwrite: bool,
    pub dry_run: bool,
}

impl Work<'_> {
    pub async fn send_to(&self, clusters: &[String]) -> Result<Vec<String>> {
        require_clusters(self.hub, clusters).await?;
        let spec = json!({"workload": {"manifests": self.manifests}});
        let mut lines = Vec::new();
        for cluster in clusters {
            lines.push(
                self.write(
                    &WORKS,
                    cluster,
                    &spec,
                    format!("work {} in cluster {cluster}", self.name),
                )
                .await?,
            );
        }
        Ok(lines)
    }

    /// With `overwrite`, clusters that the placement no longer chooses lose the work.
    pub async fn send_by_placement(&self, namespace: &str, placement: &str) -> Result<Vec<String>> {
        let clusters = self.await_decision(namespace, placement).await?;
        let mut lines = self.send_to(&clusters).await?;
        if self.overwrite {
            let mut works = all(self.hub, &WORKS, None, &Filter::ALL).await?;
            works.retain(|work| {
                work.name() == self.name
                    && !clusters
                        .iter()
                        .any(|cluster| work.namespace() == Some(cluster))
            });
            for work in &works {
                if !self.dry_run {
                    self.hub
                        .delete(&WORKS, work.namespace(), self.name, Some(work.uid()))
                        .await?;
                }
                lines.push(format!(
                    "delete work {} in cluster {}",
                    self.name,
                    work.namespace().unwrap_or_default()
                ));
            }
        }
        lines.extend(
            clusters
                .is_empty()
                .then(|| format!("placement {namespace}/{placement} chooses no cluster")),
        );
        Ok(lines)
    }

    async fn await_decision(&self, namespace: &str, name: &str) -> Result<Vec<String>> {
        let hub = &poller::lenient(self.hub);
        let mut vigil = Poller::new(self.hub, "placement");
        loop {
            let placement = require(hub, &PLACEMENTS, Some(namespace), name).await?;
            if let Some(clusters) = placement::chosen(hub, &placement).await? {
                hub.events().step(
                    "placement",
                    StepState::Done,
                    format!("chose {}", crate::text::count(clusters.len(), "cluster")),
                );
                return Ok(clusters);
            }
            vigil
                .pause(
                    poller::symptom(
                        PLACEMENTS.key(Some(namespace), name),
                        Some(placement),
                        "waiting for the hub to choose clusters",
                    ),
                    None,
                )
                .await?;
        }
    }

    pub async fn send_as_replica_set(
        &self,
        namespace: &str,
        placement: &str,
    ) -> Result<Vec<String>> {
        require(self.hub, &PLACEMENTS, Some(namespace), placement).await?;
        let spec = json!({"manifestWorkTemplate": {"workload": {"manifests": self.manifests}}, "placementRefs": [{"name": placement}]});
        Ok(vec![
            self.write(
                &WORK_SETS,
                namespace,
                &spec,
                format!(
                    "manifestworkreplicaset {} in namespace {namespace}",
                    self.name
                ),
            )
            .await?,
        ])
    }

    async fn write(
        &self,
        resource: &Resource,
        namespace: &str,
        spec: &Value,
        what: String,
    ) -> Result<String> {
        if self
            .hub
            .get(resource, Some(namespace), self.name)
            .await?
            .is_none()
        {
            super::create(
                self.hub,
                resource,
                &new_object(resource, Some(namespace), self.name, spec.clone()),
                self.dry_run,
            )
            .await?;
            return Ok(format!("create {what}"));
        }
        if !self.overwrite {
            return Ok(format!("{what} already exists"));
        }
        if !self.dry_run {
            self.hub
                .merge_patch(resource, Some(namespace), self.name, &json!({"spec": spec}))
                .await?;
        }
        Ok(format!("update {what}"))
    }
}

/// With `force`, does not wait for the agent, and what the work deployed may stay on the cluster.
pub(crate) async fn delete(
    hub: &Cluster,
    name: &str,
    clusters: &[String],
    force: bool,
    dry_run: bool,
) -> Result<Vec<String>> {
    let (mut lines, mut doomed) = (Vec::new(), Vec::new());
    for cluster in clusters {
        let Some(work) = hub.get(&WORKS, Some(cluster), name).await? else {
            lines.push(format!("work {name} not found or is already deleted"));
            continue;
        };
        if force
            && !dry_run
            && hub
                .delete(&WORKS, Some(cluster), name, Some(work.uid()))
                .await?
        {
            match hub
                .merge_patch(
                    &WORKS,
                    Some(cluster),
                    name,
                    &json!({"metadata": {"finalizers": null}}),
                )
                .await
            {
                Err(error) if !error.is_not_found() => return Err(error.into()),
                _ => {}
            }
        }
        lines.push(format!("work {name} in cluster {cluster} is deleted"));
        doomed.push(leftovers::doom(&WORKS, &work));
    }
    leftovers::remove(hub, "work", doomed, dry_run).await?;
    Ok(lines)
}
