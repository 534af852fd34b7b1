//! One step: its applies and its wait, side by side.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

use super::Run;
use super::write::Applier;
use crate::cluster::{ApiError, ApiResult, Resource};
use crate::event::{Change, Event, StepState};
use crate::failure::Result;
use crate::finding::Finding;
use crate::k8s::readiness::Readiness;
use crate::manifest::{Json, ObjectKey};
use crate::plan::{Action, Step};
use crate::wait::{self, Applying, ObjectStatus, Wait};

const PROBE_EVERY: Duration = Duration::from_millis(150);

impl Run<'_> {
    pub(super) async fn step(&self, index: usize, step: &Step) -> Result<()> {
        let events = self.cluster.events();
        let changes = step
            .items
            .iter()
            .filter(|item| item.action != Action::Unchanged)
            .count();
        if let Some(reason) = step
            .skipped
            .as_deref()
            .or((step.hook.is_some() && changes == 0).then_some("nothing has changed"))
        {
            events.step(&step.name, StepState::Skipped, reason);
            return Ok(());
        }
        events.step(&step.name, StepState::Running, "starting");
        let waits = !self.options.no_wait
            || step.hook.is_some()
            || self
                .plan
                .steps
                .iter()
                .any(|other| other.needs.contains(&index));
        let standings = self.apply_and_wait(index, step, waits, changes).await?;
        let counts = [
            (changes, "applied"),
            (step.items.len() - changes, "unchanged"),
        ];
        let mut words: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        words.push(if waits {
            wait::conclude(self.cluster, &standings)
        } else {
            "not waited for".into()
        });
        events.step(&step.name, StepState::Done, words.join(", "));
        Ok(())
    }

    async fn apply_and_wait(
        &self,
        index: usize,
        step: &Step,
        waits: bool,
        changes: usize,
    ) -> Result<Vec<ObjectStatus>> {
        for item in step
            .items
            .iter()
            .filter(|item| item.action == Action::Unchanged)
        {
            self.cluster.events().emit(Event::Object {
                key: item.key.clone(),
                change: Change::Unchanged,
            });
        }
        let targets = if waits {
            self.targets(index, step).await?
        } else {
            Vec::new()
        };
        let mut wait = Wait::open(
            self.cluster,
            &step.name,
            targets,
            self.scope,
            self.options.waiting,
        )
        .await;
        let (progress, applying) = watch::channel(Applying {
            remaining: changes,
            ..Applying::default()
        });
        let applier = Applier {
            run: self,
            step,
            progress: &progress,
        };
        let result = beside(wait.follow(applying.clone()), applier.apply_all()).await;
        let standings = wait.standings(&applying.borrow());
        let complete = standings.iter().filter(|standing| {
            standing.readiness == Readiness::Ready && standing.key.is("batch", "Job")
        });
        complete.for_each(|job| self.results.saw_complete(&job.key));
        if result.is_err() || !waits || step.accepts.is_empty() {
            return result;
        }
        progress.send_modify(|applying| applying.remaining = step.accepts.len());
        beside(wait.follow(applying), self.probe(step, &progress)).await
    }

    /// Dry-runs each of the step's probes until the server takes it.
    async fn probe(&self, step: &Step, progress: &watch::Sender<Applying>) -> Result<()> {
        for probe in &step.accepts {
            let key = ObjectKey::of(probe);
            let mut pause = PROBE_EVERY;
            while let Err(error) = self.try_probe(probe).await {
                if error.is_forbidden() {
                    let cause = format!(
                        "Whether {} objects are accepted is not verified: you may not create one.",
                        key.kind
                    );
                    self.cluster
                        .events()
                        .notice(Finding::note("not-verified", cause));
                    break;
                }
                progress.send_modify(|applying| {
                    drop(applying.refused.insert(key.clone(), error.message))
                });
                tokio::time::sleep(pause).await;
                pause = pause.mul_f64(1.1).min(Duration::from_millis(700));
            }
            progress.send_modify(|applying| {
                applying.refused.remove(&key);
                applying.remaining -= 1;
            });
        }
        Ok(())
    }

    async fn try_probe(&self, probe: &Value) -> ApiResult<()> {
        let find = |discovery: std::sync::Arc<crate::cluster::Discovery>| {
            discovery.exact(probe.api_version(), probe.kind()).cloned()
        };
        let resource: Resource = match find(self.cluster.discovery().await?) {
            Some(resource) => resource,
            None => find(self.cluster.rediscover().await?)
                .ok_or_else(|| ApiError::not_served(probe.api_version(), probe.kind()))?,
        };
        let mut probe = probe.clone();
        if !resource.namespaced {
            probe.remove("metadata.namespace");
        }
        match self.cluster.create(&resource, &probe, true).await {
            // The name is checked after admission.
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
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
