//! Runs a plan against a deadline: applies, retries, waits, and announces what happens.

mod claim;
mod delete;
mod results;
mod step;
mod targets;
mod write;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

pub(crate) use delete::{announce, detach, remove, request_deletion};
pub(crate) use results::ApplyResults;

use crate::cluster::Cluster;
use crate::deletion::replace;
use crate::diagnose::Scope;
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::plan::{Plan, Step};
use crate::release::Lock;
use crate::wait;

#[derive(Clone, Copy, clap::Args)]
#[group(id = "running")]
pub(crate) struct Options {
    /// Return once everything is applied. A component is still waited for if another needs it
    #[arg(long)]
    pub no_wait: bool,
    /// The most requests, and the most components, under way at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,
    #[command(flatten)]
    pub waiting: wait::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            no_wait: false,
            concurrency: 32,
            waiting: wait::Options::default(),
        }
    }
}

/// What all the steps of one run share.
pub(crate) struct Run<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    /// One for each of the plan's installs.
    pub locks: &'a [Lock],
    pub results: &'a ApplyResults,
    pub scope: &'a Scope,
    pub options: Options,
}

impl Run<'_> {
    pub async fn execute(&self) -> Result<()> {
        let result = self.run_steps().await;
        self.delete_hooks().await;
        result
    }

    /// Follows the hooks' delete policies, and only at the end, since one hook may use another's account.
    async fn delete_hooks(&self) {
        let cluster = self.cluster.for_cleanup(false);
        let is_due = |step: &&Step| {
            step.hook.is_some_and(|hook| {
                if self.results.is_done(step) {
                    hook.delete_on_success
                } else {
                    hook.delete_on_failure
                }
            })
        };
        let items = self
            .plan
            .steps
            .iter()
            .filter(is_due)
            .flat_map(|step| &step.items);
        let deletions = items.map(async |item| {
            let uid = self.results.written_uid(&item.key)?;
            let target = replace::finished_hook(item.resource.as_ref()?, &item.key, &uid)?;
            // One that stays is in the record, and the next run replaces it.
            request_deletion(&cluster, &target).await.ok()
        });
        futures::future::join_all(deletions).await;
    }

    /// Starts each step once all that it needs is done.
    async fn run_steps(&self) -> Result<()> {
        let (steps, events) = (&self.plan.steps, self.cluster.events());
        steps
            .iter()
            .for_each(|step| events.step(&step.name, StepState::NotAttempted, ""));
        let mut waiting: Vec<_> = steps.iter().enumerate().collect();
        let (mut done, mut started) = (Vec::new(), Vec::new());
        let mut running = FuturesUnordered::new();
        let mut failure: Option<Failure> = None;
        loop {
            while failure.is_none()
                && running.len() < self.options.concurrency.into()
                && let Some(next) = waiting
                    .iter()
                    .position(|(_, step)| step.needs.iter().all(|need| done.contains(need)))
            {
                let (index, step) = waiting.remove(next);
                started.push((index, step));
                running.push(async move {
                    (
                        index,
                        self.step(index, step)
                            .await
                            .inspect(|()| self.results.finished(step)),
                    )
                });
            }
            let Some((index, result)) = running.next().await else {
                return failure.map_or(Ok(()), Err);
            };
            started.retain(|(other, _)| *other != index);
            match (result, &mut failure) {
                (Ok(()), _) => done.push(index),
                // At the deadline every step has its own last word, and they all come at once.
                (Err(another), Some(first)) => first.absorb(another),
                (Err(first), None) if first.exit == Exit::Deadline => failure = Some(first),
                (Err(first), None) => {
                    started.iter().for_each(|(_, step)| {
                        events.step(&step.name, StepState::Skipped, "stopped after the failure")
                    });
                    return Err(first);
                }
            }
        }
    }
}
