//! Carrying out a prepared install: lock, record, run, prune, and record again however it ended.

use std::time::Instant;

use futures::future::{join_all, select_all};
use serde_json::json;

use super::history::{self, History};
use super::record::Recorder;
use super::{Prepared, Summary, hooks, prune, rollback};
use crate::apply::{ApplyResults, Run};
use crate::cluster::{ApplyOptions, Cluster, Resource};
use crate::deletion::Removal;
use crate::diagnose::Scope;
use crate::event::{Change, Event, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::plan::{Action, Install, ownership};
use crate::release::{Lock, Record, State, helm, marks, store};
use crate::stack::HookEvent;

const STILL_IN_PLACE: &str =
    "What was applied is still in place; the same command carries on from there.";

impl Prepared {
    /// Applies the plan, and waits unless the options say not to. After a failure it goes back, if they say so.
    pub async fn apply(&mut self, cluster: &Cluster) -> Result<()> {
        match self.apply_once(cluster).await {
            Err(failure) if self.history.rollback_on_failure => {
                Err(Box::pin(self.go_back(cluster, failure)).await)
            }
            Err(failure) if failure.fix.is_none() && self.has_begun() => {
                Err(failure.fix(STILL_IN_PLACE))
            }
            outcome => outcome,
        }
    }

    /// Makes only the namespaces that the plan creates, marked as the run would mark them.
    pub async fn make_namespaces(&self, cluster: &Cluster) -> Result<()> {
        for recorder in Recorder::all(&self.plan) {
            let home = &recorder.install.id.namespace;
            if recorder.install.namespace_is_new {
                make_namespace(cluster, recorder, home).await?;
            }
            let items = self.plan.steps_of(recorder.index).flat_map(|it| &it.items);
            for item in items.filter(|it| it.key.is_namespace() && it.action == Action::Create) {
                make_namespace(cluster, recorder, &item.key.name).await?;
            }
        }
        Ok(())
    }

    /// Whether the run got as far as applying.
    pub(super) fn has_begun(&self) -> bool {
        !self.histories.is_empty()
    }

    pub(super) async fn apply_once(&mut self, cluster: &Cluster) -> Result<()> {
        let mut locks = Vec::new();
        if let Err(failure) = self.lock_and_record(cluster, &mut locks).await {
            let cleanup = cluster.for_cleanup();
            join_all(locks.iter().map(|lock| lock.release(&cleanup, None))).await;
            return Err(failure);
        }

        let results = ApplyResults::default();
        let outcome = tokio::select! {
            outcome = self.apply_and_prune(cluster, &locks, &results) => outcome,
            (failure, ..) = select_all(locks.iter().map(|lock| Box::pin(lock.lost()))) => Err(failure),
        };
        if outcome.is_err() && self.history.rollback_on_failure {
            self.end_steps(cluster, &results);
        }

        let cleanup = cluster.after(&outcome);
        let installs = Recorder::all(&self.plan).zip(&self.histories).zip(&locks);
        let releases = installs.map(async |((recorder, history), lock)| {
            let record = self.final_record(recorder, history, &results, &outcome, cluster);
            finish(&cleanup, lock, history, &record).await
        });
        let released: Result<()> = join_all(releases).await.into_iter().collect();
        outcome.and(released)
    }

    /// The steps that the failure cut short would otherwise seem to run on beside the rollback.
    fn end_steps(&self, cluster: &Cluster, results: &ApplyResults) {
        let is_done = |index: &usize| {
            self.plan
                .steps
                .get(*index)
                .is_some_and(|step| results.is_done(step))
        };
        for step in self
            .plan
            .steps
            .iter()
            .filter(|step| !results.is_done(step) && step.needs.iter().all(is_done))
        {
            cluster
                .events()
                .step(&step.name, StepState::Failed, "did not finish");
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
        let run = Run {
            cluster,
            plan,
            locks,
            results,
            scope: &scope,
            options,
        };
        if self.restores.is_some() {
            rollback::freeing_stuck_pods(cluster, plan, run.execute()).await?;
        } else {
            run.execute().await?;
        }

        let waiting = options.waiting;
        hooks::run_for_leaving(cluster, plan, locks, HookEvent::PreDelete, waiting).await?;
        let pruned = prune::prune(cluster, plan, locks, &scope, waiting).await?;
        hooks::run_for_leaving(cluster, plan, locks, HookEvent::PostDelete, waiting).await?;
        Ok(pruned)
    }

    fn final_record(
        &self,
        recorder: Recorder<'_>,
        history: &History,
        results: &ApplyResults,
        outcome: &Result<Vec<Removal>>,
        cluster: &Cluster,
    ) -> Record {
        let mut record = recorder.unfinished(results, &history.revisions, cluster.now());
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
        if record.state.succeeded() {
            record.ever_succeeded = true;
            record.values = recorder.install.values.clone();
        }

        let mut history = history.clone();
        history.end(
            recorder,
            record.state,
            outcome.as_ref().err(),
            self.history.history_max,
        );
        record.history = history.revisions;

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
                make_namespace(cluster, recorder, &recorder.install.id.namespace).await?;
            }
            let blank = recorder.unfinished(
                &ApplyResults::default(),
                &History::recorded(recorder).revisions,
                cluster.now(),
            );
            let (lock, stored) = Lock::acquire(cluster, &blank).await?;
            locks.push(lock);
            let stored = match (&recorder.install.chart, stored) {
                (Some(_), stored) => store::with_helm(cluster, &blank.id, stored).await?,
                (None, Some(stored)) => Some(store::up_to_date(cluster, stored).await?),
                (None, None) => None,
            };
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
        self.histories = self.begin_revisions(cluster, locks).await?;
        Ok(())
    }

    async fn begin_revisions(&self, cluster: &Cluster, locks: &[Lock]) -> Result<Vec<History>> {
        let mut histories = Vec::new();
        for (recorder, lock) in Recorder::all(&self.plan).zip(locks) {
            let began = Instant::now();
            let history = History::begin(cluster, recorder, self.restores, &self.author).await?;
            lock.save(
                cluster,
                &recorder.unfinished(&ApplyResults::default(), &history.revisions, cluster.now()),
            )
            .await?;
            if history.is_new {
                let message = format!("stored a revision in {} ms", began.elapsed().as_millis());
                cluster.events().emit(Event::Trace { level: 2, message });
            }
            histories.push(history);
        }
        Ok(histories)
    }
}

/// Stores the final record and lets go of the lock. Old snapshots are deleted once the record no longer lists them.
async fn finish(cluster: &Cluster, lock: &Lock, history: &History, record: &Record) -> Result<()> {
    if let Some(last) = record
        .history
        .last()
        .filter(|last| last.helm_secret.is_some() && history.revisions.last() != Some(last))
    {
        helm::conclude(cluster, &record.id, last).await?;
    }
    if record.history.len() < history.revisions.len() {
        lock.save(cluster, record).await?;
        history::drop_others(cluster, &record.id, &history.revisions, &record.history).await;
    }
    lock.release(cluster, Some(record)).await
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
    let finding =
        Finding::may_heal(FindingId::InstallLocked, cause).fix("Run the same command again.");
    Err(Failure::from_finding(Exit::Failed, finding))
}

async fn make_namespace(cluster: &Cluster, recorder: Recorder<'_>, name: &str) -> Result<()> {
    let id = &recorder.install.id;
    let key = Resource::NAMESPACES.key(None, name);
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
