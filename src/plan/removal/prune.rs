//! What a plan prunes.

use std::collections::HashSet;

use futures::{StreamExt, stream};

use crate::cluster::{ApplyOptions, Cluster, Resource};
use crate::deletion::blockers::{self, Arrival};
use crate::deletion::{self, Consumer, Facts, Intent, Removal, source};
use crate::failure::Result;
use crate::k8s::{Workload, webhook_names};
use crate::manifest::{Object, ObjectKey};
use crate::plan::{Action, Item, Plan};
use crate::release::Entry;

const SIDE_BY_SIDE: usize = 16;

impl Plan {
    /// Decides what each install will prune, supposing that the run succeeds.
    pub(in crate::plan) async fn plan_pruning(&mut self, cluster: &Cluster) -> Result<()> {
        for index in 0..self.installs.len() {
            let mut facts = self
                .facts_for_pruning(cluster, index, self.departed(index).collect())
                .await?;
            facts.rolling_out = facts.wanted_uids.clone();
            let mut removal = deletion::decide(&facts);

            facts
                .candidates
                .retain(|candidate| blockers::can_block(&candidate.live));
            if !facts.candidates.is_empty() {
                let arrivals = self.arrivals(cluster, &facts).await;
                blockers::move_forward(&mut removal, &facts.candidates, &arrivals);
            }
            if let Some(install) = self.installs.get_mut(index) {
                install.add_findings(removal.warnings.clone());
                install.removal = removal;
            }
        }
        Ok(())
    }

    /// Decides again once everything is applied, with the pods that run by then. Nothing goes that the plan did not name.
    pub async fn prune_now(&self, cluster: &Cluster, index: usize) -> Result<Removal> {
        let Some(planned) = self.installs.get(index).map(|install| &install.removal) else {
            return Ok(Removal::default());
        };
        let named: HashSet<&ObjectKey> = planned
            .phases
            .iter()
            .flatten()
            .map(|target| target.key())
            .collect();
        let entries = self.departed(index).filter(|entry| {
            named.contains(&entry.key) || named.contains(&entry.key.without_namespace())
        });

        let facts = self
            .facts_for_pruning(cluster, index, entries.collect())
            .await?;
        let mut removal = deletion::decide(&facts);
        removal.kept.extend(planned.kept.iter().cloned());
        removal.kept.sort_by(|a, b| a.key.cmp(&b.key));
        removal.kept.dedup_by(|a, b| a.key == b.key);
        Ok(removal)
    }

    /// Fails if the record turns out to be another stack's.
    async fn facts_for_pruning(
        &self,
        cluster: &Cluster,
        index: usize,
        entries: Vec<&Entry>,
    ) -> Result<Facts> {
        let Some(install) = self.installs.get(index) else {
            return Ok(Facts::default());
        };
        let mut facts = super::gather(cluster, &install.id, &entries, Intent::Prune).await?;
        if facts.candidates.is_empty() {
            return Ok(facts);
        }

        if let Some(record) = install.previous.as_ref().filter(|_| !self.options.prune) {
            facts.partly_read = source::partly_read(record, &install.reading);
        }
        facts.wanted = self.items().map(|item| item.key.clone()).collect();
        facts.wanted_uids = self
            .items()
            .filter_map(|item| item.entry.uid.clone())
            .collect();
        let ordinary = self.items().filter(|item| !item.entry.hook);
        facts.consumers.splice(
            0..0,
            ordinary.filter_map(|item| Consumer::of(&item.object.value)),
        );
        Ok(facts)
    }

    /// What this run creates or changes. New objects get a dry run only if a webhook is among those that depart.
    async fn arrivals(&self, cluster: &Cluster, facts: &Facts) -> Vec<Arrival<'_>> {
        let webhook_departs = facts
            .candidates
            .iter()
            .any(|candidate| webhook_names(&candidate.live).next().is_some());
        let changing = self.items().filter(|item| item.action != Action::Unchanged);
        let arrivals = stream::iter(changing).map(async |item| {
            let refusal = if webhook_departs {
                refusal_of(cluster, item).await
            } else {
                None
            };
            Arrival {
                manifest: &item.object.value,
                refusal,
            }
        });
        arrivals.buffered(SIDE_BY_SIDE).collect().await
    }

    /// Refuses a source that is not the stack whose record it would change.
    pub(in crate::plan) async fn check_same_stacks(&mut self, cluster: &Cluster) -> Result<()> {
        for index in 0..self.installs.len() {
            let Some(install) = self.installs.get(index) else {
                continue;
            };
            let Some(record) = &install.previous else {
                continue;
            };
            let objects: Vec<&Object> = self
                .steps_of(index)
                .flat_map(|step| &step.items)
                .map(|item| &item.object)
                .collect();
            if source::is_same_stack(record, &install.reading, &objects) {
                continue;
            }

            let entries: Vec<&Entry> = record.objects.iter().collect();
            let existing = super::read_candidates(cluster, &entries).await?;
            let refusal = source::refuse_other_stack(record, &install.reading, &objects, &existing);
            self.refusals.extend(refusal);
        }
        Ok(())
    }
}

/// What the server says against an object, or against the pods that it would make.
async fn refusal_of(cluster: &Cluster, item: &Item) -> Option<String> {
    if let Some(refusal) = &item.refusal {
        return Some(refusal.message.clone());
    }
    let resource = item.resource.as_ref()?;
    let options = ApplyOptions {
        dry_run: true,
        force: true,
        ..ApplyOptions::default()
    };
    if let Err(error) = cluster.apply(resource, &item.object.value, options).await {
        return Some(error.message);
    }

    let pod = Workload::of(&item.object.value)?.sample_pod();
    let refusal = cluster.apply(&Resource::PODS, &pod, options).await.err()?;
    Some(refusal.message)
}
