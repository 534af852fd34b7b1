//! One step: its applies and its wait, side by side.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

use super::Run;
use super::write::{self, Applier};
use crate::cluster::ApiResult;
use crate::event::{Change, Event, StepState};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::k8s::readiness::Readiness;
use crate::manifest::{Json, ObjectKey};
use crate::plan::{Action, Step};
use crate::wait::{self, Applying, ObjectStatus, Wait};

const PROBE_EVERY: Duration = Duration::from_millis(150);
const PROBE_AT_LEAST_EVERY: Duration = Duration::from_millis(700);

impl Run<'_> {
    pub(super) async fn step(&self, index: usize, step: &Step) -> Result<()> {
        let events = self.cluster.events();
        if let Some(reason) = reason_to_skip(step) {
            events.step(&step.name, StepState::Skipped, reason);
            self.results.finished(step);
            return Ok(());
        }

        events.step(&step.name, StepState::Running, "starting");
        for item in step
            .items
            .iter()
            .filter(|item| item.action == Action::Unchanged)
        {
            events.emit(Event::Object {
                key: item.key.clone(),
                change: Change::Unchanged,
            });
        }
        let outcome = self.apply_and_wait(index, step).await;
        if outcome.is_err() {
            self.delete_hooks_after_failure(index, step).await;
        }
        let mut statuses = outcome?;
        self.delete_hooks_after_success(index, step).await;
        let is_left_to_hooks = statuses.iter().any(|it| !it.readiness.is_settled());
        statuses.extend(self.wait_for_the_rest(index, step).await?);

        let mut words = counts(step);
        words.push(if is_left_to_hooks {
            "not ready yet, and may need its hooks".into()
        } else if self.waits_for(step) {
            wait::conclude(self.cluster, &statuses)
        } else {
            "not waited for".into()
        });
        events.step(&step.name, StepState::Done, words.join(", "));
        self.results.finished(step);
        Ok(())
    }

    /// With `--no-wait`, only hooks are waited for, and the charts and components that others need.
    fn waits_for(&self, step: &Step) -> bool {
        step.hook.is_some() || self.waits_for_chart(step)
    }

    pub(super) fn waits_for_chart(&self, step: &Step) -> bool {
        let steps = &self.plan.steps;
        let others = steps.iter().filter(|other| !other.is_of_chart(step));
        let mut needed = others
            .flat_map(|other| &other.needs)
            .filter_map(|need| steps.get(*need));
        !self.options.no_wait || needed.any(|needed| needed.is_of_chart(step))
    }

    async fn apply_and_wait(&self, index: usize, step: &Step) -> Result<Vec<ObjectStatus>> {
        let waits = self.waits_for(step);
        let mut targets = if waits {
            self.targets(index, step).await?
        } else {
            Vec::new()
        };
        self.put_off_for_hooks(index, step, &mut targets);
        let mut wait = Wait::open(
            self.cluster,
            &step.name,
            targets,
            self.scope,
            self.options.waiting,
        )
        .await;

        let (progress, applying) = watch::channel(Applying {
            remaining: changes(step),
            ..Applying::default()
        });
        let applier = Applier {
            run: self,
            step,
            progress: &progress,
        };
        let finished = tokio::select! {
            result = beside(wait.follow(applying.clone()), applier.apply_all()) => Some(result),
            () = self.hooks_are_held_back(index, step, applying.clone()), if waits => None,
        };
        let standings = wait.standings(&applying.borrow());
        self.note_complete_jobs(&standings);
        let Some(result) = finished else {
            for status in standings.iter().filter(|it| !it.readiness.is_settled()) {
                self.results.put_off(step, &status.key);
            }
            self.cluster.events().emit(Event::Causes {
                step: step.name.clone(),
                findings: Vec::new(),
            });
            return Ok(standings);
        };
        if result.is_err() || !waits || step.accepts.is_empty() {
            return result;
        }

        progress.send_modify(|applying| applying.remaining = step.accepts.len());
        beside(wait.follow(applying), self.probe_all(step, &progress)).await
    }

    pub(super) fn note_complete_jobs(&self, statuses: &[ObjectStatus]) {
        for status in statuses {
            if status.readiness == Readiness::Ready && status.key.is("batch", "Job") {
                self.results.saw_complete(&status.key);
            }
        }
    }

    async fn probe_all(&self, step: &Step, progress: &watch::Sender<Applying>) -> Result<()> {
        for probe in &step.accepts {
            self.probe(probe, progress).await;
            progress.send_modify(|applying| {
                applying.refused.remove(&ObjectKey::of(probe));
                applying.remaining -= 1;
            });
        }
        Ok(())
    }

    /// Dry-runs an object until the server takes it.
    async fn probe(&self, probe: &Value, progress: &watch::Sender<Applying>) {
        let mut pause = PROBE_EVERY;
        while let Err(error) = self.try_probe(probe).await {
            if error.is_forbidden() {
                let cause = format!(
                    "Whether {} objects are accepted is not verified: you may not create one.",
                    probe.kind()
                );
                self.cluster
                    .events()
                    .notice(Finding::note(FindingId::NotVerified, cause));
                return;
            }

            progress.send_modify(|applying| {
                applying.refused.insert(ObjectKey::of(probe), error.message);
            });
            tokio::time::sleep(pause).await;
            pause = pause.mul_f64(1.1).min(PROBE_AT_LEAST_EVERY);
        }
    }

    async fn try_probe(&self, probe: &Value) -> ApiResult<()> {
        let discovery = self.cluster.discovery().await?;
        let resource = match discovery.exact(probe.api_version(), probe.kind()) {
            Some(resource) => resource.clone(),
            None => write::discover(self.cluster, probe).await?,
        };
        let mut probe = probe.clone();
        if !resource.namespaced {
            probe.remove("metadata.namespace");
        }

        match self.cluster.try_create(&resource, &probe).await {
            // The name is checked after admission.
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}

fn changes(step: &Step) -> usize {
    step.items
        .iter()
        .filter(|item| item.action != Action::Unchanged)
        .count()
}

fn reason_to_skip(step: &Step) -> Option<&str> {
    let is_idle_hook = step.hook.is_some() && !step.changes_anything();
    step.skipped
        .as_deref()
        .or(is_idle_hook.then_some("nothing has changed"))
}

/// Such as `2 applied` and `5 unchanged`.
fn counts(step: &Step) -> Vec<String> {
    let applied = changes(step);
    let unchanged = step.items.len() - applied;
    let mut words = Vec::new();
    if applied > 0 {
        words.push(format!("{applied} applied"));
    }
    if unchanged > 0 {
        words.push(format!("{unchanged} unchanged"));
    }
    words
}

/// The wait decides when the step is over, unless the work beside it fails for certain.
async fn beside<T>(
    wait: impl Future<Output = Result<T>>,
    work: impl Future<Output = Result<()>>,
) -> Result<T> {
    tokio::select! {
        result = wait => result,
        Err(failure) = work => Err(failure),
    }
}
