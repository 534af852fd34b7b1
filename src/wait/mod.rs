//! Follows any set of objects until they are ready, or gone. Only a certain cause or the deadline ends it otherwise.

mod builder;
mod follow;
mod judge;
mod operators;
mod pace;
mod progress;
mod surroundings;
mod target;
mod tracker;
mod watches;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use builder::{Known, TargetBuilder};
pub(crate) use target::{Goal, Target};
pub(crate) use tracker::{Applying, ObjectStatus};

use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::diagnose::Round;
use crate::diagnose::{Diagnoser, Scope};
use crate::event::StepState;
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::k8s::readiness::Readiness;
use crate::manifest::ObjectKey;
use progress::Progress;
use tracker::StatusTracker;

const FIRST_LOOK_TIME: Duration = Duration::from_secs(20);
const EVIDENCE_TIME: Duration = Duration::from_secs(8);
/// The last diagnosis runs after the deadline, so it is brief.
const LAST_EVIDENCE_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Wait until the deadline even when the failure is certain.
    pub keep_waiting: bool,
    /// How long a container with no readiness probe must stay up.
    pub settle: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keep_waiting: false,
            settle: Duration::from_secs(3),
        }
    }
}

/// A wait with its watches open.
pub(crate) struct Wait<'a> {
    cluster: &'a Cluster,
    step: &'a str,
    scope: &'a Scope,
    options: Options,
    tracker: StatusTracker,
    diagnoser: Diagnoser,
}

impl<'a> Wait<'a> {
    /// Opens the watches and lets each take its first look, so that nothing written afterwards is missed.
    pub async fn open(
        cluster: &'a Cluster,
        step: &'a str,
        targets: Vec<Target>,
        scope: &'a Scope,
        options: Options,
    ) -> Self {
        let late_kinds: HashMap<_, _> = targets
            .iter()
            .filter(|target| !target.resource.is_known())
            .map(|target| (target.resource.clone(), target.operators.clone()))
            .collect();
        let mut tracker = StatusTracker::new(cluster.clone(), targets, options.settle);
        for (kind, operators) in late_kinds {
            let served = surroundings::await_kind(cluster.clone(), kind, operators);
            tracker.late_kinds.spawn(served);
        }
        tracker.load_balancers = surroundings::load_balancers(cluster, tracker.targets()).await;

        let brief = cluster.deadline().within(FIRST_LOOK_TIME);
        brief.run(tracker.first_look()).await;
        Self {
            cluster,
            step,
            scope,
            options,
            tracker,
            diagnoser: Diagnoser::default(),
        }
    }

    /// Where each target stands at this moment.
    pub fn standings(&mut self, applying: &Applying) -> Vec<ObjectStatus> {
        self.tracker.judge(applying, self.cluster.now())
    }

    /// Reports progress and causes under the step's name, but leaves ending the step to the caller.
    pub async fn follow(
        &mut self,
        applying: watch::Receiver<Applying>,
    ) -> Result<Vec<ObjectStatus>> {
        let cluster = self.cluster;
        let scope = self.scope;
        let world = follow::World {
            step: self.step,
            deadline: cluster.deadline(),
            events: cluster.events(),
            keep_waiting: self.options.keep_waiting,
            now: &|| cluster.now(),
            outage: &|| cluster.outage(),
            news: &self.diagnoser.news(),
        };

        let diagnoser = tokio::sync::Mutex::new(&mut self.diagnoser);
        follow::follow(
            &world,
            &mut self.tracker,
            applying,
            async |symptoms, round| {
                let hurried = match round {
                    Round::Interim => cluster.within(EVIDENCE_TIME),
                    Round::Last => cluster.until(Deadline::grace(LAST_EVIDENCE_TIME)),
                };
                let mut diagnoser = diagnoser.lock().await;
                diagnoser.diagnose(&hurried, &symptoms, scope, round).await
            },
        )
        .await
    }
}

/// A whole step that only waits: announces it, follows the targets, and ends it.
pub(crate) async fn until_ready(
    cluster: &Cluster,
    step: &str,
    targets: Vec<Target>,
    scope: &Scope,
    options: Options,
) -> Result<Vec<ObjectStatus>> {
    cluster.events().step(step, StepState::Running, "waiting");
    let (_nothing_to_apply, applying) = watch::channel(Applying::default());
    let mut wait = Wait::open(cluster, step, targets, scope, options).await;
    let statuses = wait.follow(applying).await?;

    let outcome = conclude(cluster, &statuses);
    cluster.events().step(step, StepState::Done, outcome);
    Ok(statuses)
}

/// Where the targets stand now, and why. It waits only for a container that has just started to settle.
pub(crate) async fn look_once(
    cluster: &Cluster,
    targets: Vec<Target>,
    scope: &Scope,
) -> (Vec<ObjectStatus>, Vec<Finding>) {
    const TICK: Duration = Duration::from_millis(200);
    let options = Options::default();
    let nothing = Applying::default();
    let mut wait = Wait::open(cluster, "", targets, scope, options).await;

    let mut statuses = wait.standings(&nothing);
    let settled_by = tokio::time::Instant::now() + options.settle;
    let mut has_time = true;
    while has_time && wait.tracker.is_settling() {
        has_time = cluster.deadline().pause(TICK).await && tokio::time::Instant::now() < settled_by;
        statuses = wait.standings(&nothing);
    }

    let progress = Progress::new(statuses, &nothing);
    if progress.symptoms.is_empty() {
        return (progress.statuses, Vec::new());
    }
    let hurried = cluster.within(EVIDENCE_TIME);
    let diagnosis = wait
        .diagnoser
        .diagnose(&hurried, &progress.symptoms, scope, Round::Last);
    let findings = diagnosis.await;
    (progress.statuses, findings)
}

/// Names what could not be verified, and returns the words for the end of the step's line.
pub(crate) fn conclude(cluster: &Cluster, statuses: &[ObjectStatus]) -> String {
    let notes = not_verified(statuses);
    let count: usize = notes.iter().map(|note| 1 + note.also.len()).sum();
    for note in notes {
        cluster.events().notice(note);
    }
    match count {
        0 => "ready".into(),
        unverified => format!("ready, {unverified} not verified"),
    }
}

/// One note for each reason.
fn not_verified(statuses: &[ObjectStatus]) -> Vec<Finding> {
    let mut by_reason: BTreeMap<&str, Vec<ObjectKey>> = BTreeMap::new();
    for status in statuses {
        if let Readiness::Unverified(reason) = &status.readiness {
            by_reason
                .entry(reason)
                .or_default()
                .push(status.key.clone());
        }
    }

    let mut notes = Vec::new();
    for (reason, keys) in by_reason {
        if let Some((first, others)) = keys.split_first() {
            let cause = format!("{first} is not verified: {reason}.");
            let mut note = Finding::note(FindingId::NotVerified, cause).about(first.clone());
            note.also = others.to_vec();
            notes.push(note);
        }
    }
    notes
}

#[cfg(test)]
mod tests;
