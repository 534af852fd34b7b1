//! Carrying out a prepared install: lock, record, run, prune, and record again however it ended.

use futures::future::{join_all, select_all};
use serde_json::json;

use super::Prepared;
use super::uninstall::release_shared;
use crate::apply::{self, ApplyResults, Run};
use crate::cluster::{ApplyOptions, Cluster, Resource};
use crate::diagnose::Scope;
use crate::event::{Change, Event, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::ObjectKey;
use crate::plan::{Install, Removal, ownership};
use crate::release::{Entry, Lock, Record, State, marks};
use crate::text;

const PRUNE: &str = "prune";

impl Prepared {
    /// Applies the plan, and waits unless the options say not to.
    pub async fn apply(&mut self, cluster: &Cluster) -> Result<()> {
        let mut locks = Vec::new();
        if let Err(failure) = self.lock_and_record(cluster, &mut locks).await {
            let cluster = cluster.for_cleanup(false);
            join_all(locks.iter().map(|lock| lock.release(&cluster, None))).await;
            return Err(failure);
        }
        let results = ApplyResults::default();
        let scope: Scope = self
            .plan
            .items()
            .map(|item| (item.key.clone(), Some(item.object.origin.clone())))
            .collect();
        let run = Run {
            cluster,
            plan: &self.plan,
            locks: &locks,
            results: &results,
            scope: &scope,
            options: self.options.apply,
        };
        let work = async {
            run.execute().await?;
            self.prune(cluster, &scope).await
        };
        let result = tokio::select! {
            result = work => result,
            (failure, ..) = select_all(locks.iter().map(|lock| Box::pin(lock.lost()))) => Err(failure),
        };
        let last_words = cluster.for_cleanup(result.is_ok());
        let releases = self.plan.installs.iter().zip(&locks).enumerate().map(
            async |(index, (install, lock))| {
                let mut record = self.record(index, install, &results, cluster);
                record.state = match &result {
                    _ if !self.plan.steps_of(index).all(|step| results.is_done(step)) => {
                        State::Failed
                    }
                    Err(_) if index + 1 == locks.len() => State::Failed,
                    _ if self.options.apply.no_wait => State::Applied,
                    _ => State::Ready,
                };
                record.ever_succeeded |= record.state != State::Failed;
                if let Some(kept) = result.as_ref().ok().and_then(|kept| kept.get(index)) {
                    let departed: std::collections::HashSet<_> =
                        self.plan.departed(index).map(|entry| &entry.key).collect();
                    record.objects.retain(|entry| {
                        !departed.contains(&entry.key) && !kept.contains(&entry.key)
                    });
                    let uid_of = |key: &ObjectKey| {
                        self.plan
                            .departed(index)
                            .find(|entry| entry.key == *key)
                            .cloned()
                    };
                    let orphaned = kept.iter().map(|key| Entry {
                        orphaned: true,
                        ..uid_of(key).unwrap_or_else(|| Entry::new(key.clone(), ""))
                    });
                    record.objects.extend(orphaned);
                }
                lock.release(&last_words, Some(&record)).await
            },
        );
        let released: Result<()> = join_all(releases).await.into_iter().collect();
        result
            .map_err(|failure| Failure {
                fix: failure.fix.clone().or(Some(STILL_IN_PLACE.into())),
                ..failure
            })
            .and(released)
    }

    /// Every object is in its record before the first is written, so a run that is killed leaves nothing untracked.
    async fn lock_and_record(&mut self, cluster: &Cluster, locks: &mut Vec<Lock>) -> Result<()> {
        let mut outdated = false;
        for (index, install) in self.plan.installs.iter().enumerate() {
            if install.namespace_is_new {
                self.make_namespace(cluster, index, install).await?;
            }
            let (lock, stored) = Lock::acquire(
                cluster,
                &self.record(index, install, &ApplyResults::default(), cluster),
            )
            .await?;
            locks.push(lock);
            if stored != install.previous {
                outdated = true;
                let before = install.previous.as_ref().map(|record| &record.values);
                if stored.is_some_and(|stored| {
                    stored.values != install.values && Some(&stored.values) != before
                }) {
                    let cause = format!(
                        "Another run changed the values of {} while this one was starting.",
                        install.id
                    );
                    let finding = Finding::may_heal("install-locked", cause)
                        .fix("Run the same command again.");
                    return Err(Failure::from_finding(Exit::Failed, finding));
                }
            }
        }
        if outdated {
            self.plan.diff_live(cluster).await?;
            self.check(cluster).await?;
        }
        for (index, (install, lock)) in self.plan.installs.iter().zip(&*locks).enumerate() {
            if install.previous.is_some() || outdated {
                lock.save(
                    cluster,
                    &self.record(index, install, &ApplyResults::default(), cluster),
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn make_namespace(
        &self,
        cluster: &Cluster,
        index: usize,
        install: &Install,
    ) -> Result<()> {
        let key = Resource::NAMESPACES.key(None, &install.id.namespace);
        // The stack's own manifest has the labels that a policy may insist on.
        let own = self
            .plan
            .steps_of(index)
            .flat_map(|step| &step.items)
            .find(|item| item.key == key);
        let annotations =
            json!({marks::MADE_BY_US: "true", marks::sharer(&install.id): install.id.to_string()});
        let bare = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.name, "annotations": annotations}});
        let options = ApplyOptions {
            manager: Some(&ownership::shared_manager(&install.id)),
            ..ApplyOptions::default()
        };
        cluster
            .apply(
                &Resource::NAMESPACES,
                own.map_or(&bare, |item| &item.object.value),
                options,
            )
            .await?;
        if own.is_none() {
            cluster.events().emit(Event::Object {
                key,
                change: Change::Created,
            });
        }
        Ok(())
    }

    fn record(
        &self,
        index: usize,
        install: &Install,
        results: &ApplyResults,
        cluster: &Cluster,
    ) -> Record {
        let mut listed = std::collections::HashSet::new();
        let items = self
            .plan
            .steps_of(index)
            .flat_map(|step| &step.items)
            .filter(|item| listed.insert(&item.key));
        let leftovers = self
            .plan
            .leftovers(index)
            .into_iter()
            .map(|(entry, _)| entry.clone());
        let mut ready: Vec<_> = self
            .plan
            .steps_of(index)
            .flat_map(|step| step.ready.clone())
            .collect();
        if let Some(previous) = install
            .previous
            .as_ref()
            .filter(|_| self.plan.steps_of(index).any(|step| step.skipped.is_some()))
        {
            let inherited: Vec<_> = previous
                .ready
                .iter()
                .filter(|rule| !ready.contains(rule))
                .cloned()
                .collect();
            ready.splice(0..0, inherited);
        }
        Record {
            id: install.id.clone(),
            version: install.version.clone(),
            source: install.source.clone(),
            state: State::Installing,
            ever_succeeded: install
                .previous
                .as_ref()
                .is_some_and(|record| record.ever_succeeded),
            updated: cluster.now(),
            values: install.values.clone(),
            objects: items
                .map(|item| results.entry(item))
                .chain(leftovers)
                .collect(),
            ready,
            provenance: None,
        }
    }

    /// Deletes what has left the source. Returns, for each install, what stays because it holds data.
    async fn prune(&self, cluster: &Cluster, scope: &Scope) -> Result<Vec<Vec<ObjectKey>>> {
        let (mut all_kept, mut deleted) = (Vec::new(), 0);
        for (index, install) in self.plan.installs.iter().enumerate() {
            let removal =
                Removal::plan(cluster, &install.id, self.plan.departed(index), false).await?;
            apply::remove(
                cluster,
                PRUNE,
                &removal.phases,
                scope,
                self.options.apply.waiting,
            )
            .await?;
            release_shared(cluster, &install.id, &removal.released).await?;
            deleted += removal.doomed().count();
            for key in &removal.kept {
                cluster.events().emit(Event::Object {
                    key: key.clone(),
                    change: Change::Kept,
                });
            }
            if let Some(first) = removal.kept.first() {
                let cause = format!(
                    "Kept {}: no longer in the source, but deleting would lose data.",
                    text::list(&removal.kept, 3)
                );
                let fix = format!(
                    "When it is not needed:\n  kubectl delete {}",
                    first.kubectl_words()
                );
                cluster.events().notice(
                    Finding::note("data-kept", cause)
                        .about(first.clone())
                        .fix(fix),
                );
            }
            all_kept.push(removal.kept);
        }
        if deleted > 0 {
            cluster
                .events()
                .step(PRUNE, StepState::Done, format!("{deleted} deleted"));
        }
        Ok(all_kept)
    }
}

const STILL_IN_PLACE: &str =
    "What was applied is still in place; the same command carries on from there.";
