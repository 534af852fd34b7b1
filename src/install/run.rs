//! Carrying out a prepared install: lock, record, run, prune, and record again however it ended.

use futures::future::{join_all, select_all};
use serde_json::json;

use super::record::Recorder;
use super::{Prepared, Summary, prune};
use crate::apply::{ApplyResults, Run};
use crate::cluster::{ApplyOptions, Cluster, Resource};
use crate::deletion::Removal;
use crate::diagnose::Scope;
use crate::event::{Change, Event};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::plan::{Install, ownership};
use crate::release::{Lock, Record, State, marks};

const STILL_IN_PLACE: &str =
    "What was applied is still in place; the same command carries on from there.";

impl Prepared {
    /// Applies the plan, and waits unless the options say not to.
    pub async fn apply(&mut self, cluster: &Cluster) -> Result<()> {
        let mut locks = Vec::new();
        if let Err(failure) = self.lock_and_record(cluster, &mut locks).await {
            let cleanup = cluster.for_cleanup(false);
            join_all(locks.iter().map(|lock| lock.release(&cleanup, None))).await;
            return Err(failure);
        }

        let results = ApplyResults::default();
        let outcome = tokio::select! {
            outcome = self.apply_and_prune(cluster, &locks, &results) => outcome,
            (failure, ..) = select_all(locks.iter().map(|lock| Box::pin(lock.lost()))) => Err(failure),
        };

        let cleanup = cluster.for_cleanup(outcome.is_ok());
        let releases = Recorder::all(&self.plan)
            .zip(&locks)
            .map(async |(recorder, lock)| {
                let record = self.final_record(recorder, &results, &outcome, cluster);
                lock.release(&cleanup, Some(&record)).await
            });
        let released: Result<()> = join_all(releases).await.into_iter().collect();
        match outcome {
            Err(failure) if failure.fix.is_none() => Err(failure.fix(STILL_IN_PLACE)),
            Err(failure) => Err(failure),
            Ok(_) => released,
        }
    }

    async fn apply_and_prune(
        &self,
        cluster: &Cluster,
        locks: &[Lock],
        results: &ApplyResults,
    ) -> Result<Vec<Removal>> {
        let (plan, options) = (&self.plan, self.options.apply);
        let scope: Scope = plan
            .items()
            .map(|item| (item.key.clone(), Some(item.object.origin.clone())))
            .collect();

        prune::make_way(cluster, plan, &scope, options.waiting).await?;
        Run {
            cluster,
            plan,
            locks,
            results,
            scope: &scope,
            options,
        }
        .execute()
        .await?;
        prune::prune(cluster, plan, &scope, options.waiting).await
    }

    fn final_record(
        &self,
        recorder: Recorder<'_>,
        results: &ApplyResults,
        outcome: &Result<Vec<Removal>>,
        cluster: &Cluster,
    ) -> Record {
        let mut record = recorder.unfinished(results, cluster.now());
        let all_done = self
            .plan
            .steps_of(recorder.index)
            .all(|step| results.is_done(step));
        let was_asked_for = recorder.index + 1 == self.plan.installs.len();
        record.state = if !all_done || (outcome.is_err() && was_asked_for) {
            State::Failed
        } else if self.options.apply.no_wait {
            State::Applied
        } else {
            State::Ready
        };
        record.ever_succeeded |= record.state != State::Failed;

        if let Some(pruned) = outcome
            .as_ref()
            .ok()
            .and_then(|pruned| pruned.get(recorder.index))
        {
            recorder.after_pruning(&mut record, pruned);
        }
        record
    }

    /// Every object is in its record before the first is written, so a run that is killed leaves nothing untracked.
    /// Afterwards `locks` has one for each install, in the plan's order.
    async fn lock_and_record(&mut self, cluster: &Cluster, locks: &mut Vec<Lock>) -> Result<()> {
        // Every run takes its locks in the same order, so no two can wait for each other.
        let mut in_order: Vec<Recorder<'_>> = Recorder::all(&self.plan).collect();
        in_order.sort_by_key(|recorder| &recorder.install.id);

        let mut outdated = false;
        for recorder in in_order {
            if recorder.install.namespace_is_new {
                make_namespace(cluster, recorder).await?;
            }
            let blank = recorder.unfinished(&ApplyResults::default(), cluster.now());
            let (lock, stored) = Lock::acquire(cluster, &blank).await?;
            locks.push(lock);
            check_same_values(recorder.install, stored.as_ref())?;
            outdated |= stored != recorder.install.previous;
        }
        locks.sort_by_key(|lock| {
            self.plan
                .installs
                .iter()
                .position(|install| install.id == lock.id)
        });

        if outdated {
            self.plan.diff_live(cluster).await?;
            self.check(cluster).await?;
            Summary::of(&self.plan).check_within(self.confirmed.as_ref())?;
        }
        for (recorder, lock) in Recorder::all(&self.plan).zip(&*locks) {
            if recorder.install.previous.is_some() {
                lock.save(
                    cluster,
                    &recorder.unfinished(&ApplyResults::default(), cluster.now()),
                )
                .await?;
            }
        }
        Ok(())
    }
}

/// The objects were rendered from the values of the record as it was. If those have changed, they must be rendered anew.
fn check_same_values(install: &Install, stored: Option<&Record>) -> Result<()> {
    let Some(stored) = stored.map(|record| &record.values) else {
        return Ok(());
    };
    if *stored == install.values
        || install
            .previous
            .as_ref()
            .is_some_and(|previous| previous.values == *stored)
    {
        return Ok(());
    }
    let cause = format!(
        "Another run changed the values of {} while this one was starting.",
        install.id
    );
    let finding = Finding::may_heal("install-locked", cause).fix("Run the same command again.");
    Err(Failure::from_finding(Exit::Failed, finding))
}

async fn make_namespace(cluster: &Cluster, recorder: Recorder<'_>) -> Result<()> {
    let id = &recorder.install.id;
    let key = Resource::NAMESPACES.key(None, &id.namespace);
    let manager = ownership::shared_manager(id);
    let options = ApplyOptions {
        manager: Some(&manager),
        ..ApplyOptions::default()
    };

    // The stack's own manifest has the labels that a policy may insist on.
    let mut items = recorder
        .plan
        .steps_of(recorder.index)
        .flat_map(|step| &step.items);
    if let Some(own) = items.find(|item| item.key == key) {
        cluster
            .apply(&Resource::NAMESPACES, &own.object.value, options)
            .await?;
        return Ok(());
    }

    let annotations = json!({marks::MADE_BY_US: "true", marks::sharer(id): id.to_string()});
    let bare = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.name, "annotations": annotations}});
    cluster.apply(&Resource::NAMESPACES, &bare, options).await?;
    cluster.events().emit(Event::Object {
        key,
        change: Change::Created,
    });
    Ok(())
}
