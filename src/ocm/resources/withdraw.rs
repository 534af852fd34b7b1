//! `delete work`: taking manifests back from clusters.

use serde_json::json;

use crate::cluster::Cluster;
use crate::cluster::ocm_kinds::{WORK_SETS, WORKS};
use crate::deletion::ocm::Decision;
use crate::deletion::ocm::works::{self as decide, Finalizers};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::ocm::api::{RunMode, all_permitted};
use crate::ocm::removal;
use crate::{apply, text};

/// The deletion of a work.
pub(crate) struct Withdrawal<'a> {
    pub hub: &'a Cluster,
    pub name: &'a str,
    pub finalizers: Finalizers,
    pub mode: RunMode,
}

impl Withdrawal<'_> {
    /// Deletes the work of this name from each of the clusters.
    pub async fn of_clusters(&self, clusters: &[String]) -> Result<Vec<String>> {
        let name = self.name;
        let mut lines = Vec::new();
        let mut works = Vec::new();
        for cluster in clusters {
            let work = self.hub.get(&WORKS, Some(cluster), name).await?;
            lines.push(match work {
                Some(_) => format!("work {name} in cluster {cluster} is deleted"),
                None => format!("work {name} not found or is already deleted"),
            });
            works.extend(work);
        }

        if works.is_empty() {
            self.point_to_replica_set().await?;
        }
        self.remove(decide::named(&works, self.finalizers)?).await?;
        Ok(lines)
    }

    /// Deletes the ManifestWorkReplicaSet of this name, and with it its works.
    pub async fn of_replica_set(&self, namespace: &str) -> Result<Vec<String>> {
        let what = format!(
            "manifestworkreplicaset {} in namespace {namespace}",
            self.name
        );
        let Some(set) = self.hub.get(&WORK_SETS, Some(namespace), self.name).await? else {
            self.point_to_replica_set().await?;
            return Ok(vec![format!("{what} not found or is already deleted")]);
        };

        let works = all_permitted(self.hub, &WORKS, None).await?;
        self.remove(decide::replica_set(&set, &works)).await?;
        Ok(vec![format!("{what} is deleted")])
    }

    async fn point_to_replica_set(&self) -> Result<()> {
        let sets = all_permitted(self.hub, &WORK_SETS, None).await?;
        if let Some(namespace) = sets
            .iter()
            .find(|set| set.name() == self.name)
            .and_then(Json::namespace)
        {
            let cause = format!(
                "There is a ManifestWorkReplicaSet {} in {namespace}, which stays.",
                self.name
            );
            let command =
                text::shell_words(["delete", "work", self.name, "--replicaset", "-n", namespace]);
            let finding = Finding::may_heal(FindingId::WorkOwned, cause);
            self.hub
                .events()
                .notice(finding.fix(format!("To delete it:\n  hubwright {command}")));
        }
        Ok(())
    }

    async fn remove(&self, mut decision: Decision) -> Result<()> {
        if self.finalizers == Finalizers::Remove && self.mode == RunMode::Write {
            for notice in decision.notices.drain(..) {
                self.hub.events().notice(notice);
            }
            self.delete_without_finalizers(&decision).await?;
        }
        removal::remove(self.hub, "work", decision, self.mode).await
    }

    async fn delete_without_finalizers(&self, decision: &Decision) -> Result<()> {
        for target in &decision.targets {
            if !apply::request_deletion(self.hub, target).await? {
                continue;
            }
            // The UID keeps the patch off a namesake that a controller has just made.
            let strip = json!({"metadata": {"uid": target.uid(), "finalizers": null}});
            let key = target.key();
            match self
                .hub
                .merge_patch(
                    target.resource(),
                    key.namespace.as_deref(),
                    &key.name,
                    &strip,
                )
                .await
            {
                Err(error)
                    if !error.is_not_found() && !error.is_conflict() && !error.is_invalid() =>
                {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        Ok(())
    }
}
