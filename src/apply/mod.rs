//! Runs a plan against a deadline: applies, retries, waits, and announces what happens.

mod claim;
mod definitions;
mod delete;
mod hooks;
mod refusal;
mod results;
mod step;
mod targets;
mod write;

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use futures::stream::FuturesUnordered;

pub(crate) use delete::{announce, detach, remove, request_deletion};
pub(crate) use results::ApplyResults;

use crate::cluster::Cluster;
use crate::diagnose::Scope;
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::plan::{Plan, Step};
use crate::release::Lock;
use crate::wait;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Return once everything is applied. A component is still waited for if another needs it.
    pub no_wait: bool,
    /// As under `helm --wait`, a chart's post hooks wait for its workloads however long those take.
    pub ready_before_hooks: bool,
    /// The most requests, and the most components, under way at once.
    pub concurrency: u16,
    pub waiting: wait::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            no_wait: false,
            ready_before_hooks: false,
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
    /// Starts each step once all that it needs is done.
    pub async fn execute(&self) -> Result<()> {
        let events = self.cluster.events();
        for step in &self.plan.steps {
            events.step(&step.name, StepState::NotAttempted, "");
        }

        let mut schedule = Schedule::of(&self.plan.steps);
        let mut running = FuturesUnordered::new();
        let mut failure: Option<Failure> = None;
        loop {
            while failure.is_none()
                && running.len() < self.options.concurrency.into()
                && let Some((index, step)) = schedule.start_next()
            {
                running.push(async move { (index, self.step(index, step).await) });
            }
            let Some((index, result)) = running.next().await else {
                return failure.map_or(Ok(()), Err);
            };

            schedule.running.remove(&index);
            match (result, &mut failure) {
                (Ok(()), _) => drop(schedule.done.insert(index)),
                // At the deadline every step has its own last word, and they all come at once.
                (Err(another), Some(first)) => first.absorb(another),
                (Err(first), None) if first.exit == Exit::Deadline => failure = Some(first),
                (Err(first), None) => {
                    for step in schedule.running.values() {
                        events.step(&step.name, StepState::Skipped, "stopped after the failure");
                    }
                    return Err(first);
                }
            }
        }
    }
}

/// How far each step is, by its index in the plan.
struct Schedule<'a> {
    waiting: BTreeMap<usize, &'a Step>,
    running: BTreeMap<usize, &'a Step>,
    done: HashSet<usize>,
}

impl<'a> Schedule<'a> {
    fn of(steps: &'a [Step]) -> Self {
        Self {
            waiting: steps.iter().enumerate().collect(),
            running: BTreeMap::new(),
            done: HashSet::new(),
        }
    }

    /// The first waiting step whose needs are met.
    fn start_next(&mut self) -> Option<(usize, &'a Step)> {
        let mut waiting = self.waiting.iter();
        let (&index, &step) =
            waiting.find(|(_, step)| step.needs.iter().all(|need| self.done.contains(need)))?;
        self.waiting.remove(&index);
        self.running.insert(index, step);
        Some((index, step))
    }
}
