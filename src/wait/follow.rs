//! The wait's loop: judge on every change, diagnose beside it, and end only for a reason.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture};
use jiff::Timestamp;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, sleep_until};

use super::pace::{self, DiagnosisTimer};
use super::progress::Progress;
use super::tracker::{Applying, ObjectStatus, StatusTracker};
use crate::cluster::ApiError;
use crate::deadline::Deadline;
use crate::diagnose::Round;
use crate::diagnose::Symptom;
use crate::event::{Event, Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::text;

const TIMER_TICK: Duration = Duration::from_millis(100);

/// Why a wait ends without success.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// Waiting cannot help.
    Certain,
    Deadline,
}

/// What the loop needs from outside. Tests run it with no cluster.
pub(super) struct World<'a> {
    pub step: &'a str,
    pub deadline: &'a Deadline,
    pub events: &'a Events,
    pub keep_waiting: bool,
    pub now: &'a dyn Fn() -> Timestamp,
    pub outage: &'a dyn Fn() -> Option<String>,
    /// Diagnosis has reason to look again.
    pub news: &'a tokio::sync::Notify,
}

pub(super) async fn follow(
    world: &World<'_>,
    tracker: &mut StatusTracker,
    mut applying: Receiver<Applying>,
    diagnose: impl AsyncFn(Vec<Symptom>, Round) -> Vec<Finding>,
) -> Result<Vec<ObjectStatus>> {
    let mut diagnosis = Box::pin(Fuse::terminated());
    let mut timer = DiagnosisTimer::start();
    let mut causes: Vec<Finding> = Vec::new();
    loop {
        let began = Instant::now();
        let progress = world.judge(tracker, &mut applying);
        if progress.is_done() {
            world.show(&[]);
            return Ok(progress.statuses);
        }
        let detail = progress.detail();
        world.events.step(world.step, StepState::Running, detail);

        if let Some(stop) = world.reason_to_stop(&progress, &causes) {
            drop(diagnosis);
            let causes = world.last_causes(stop, &progress, causes, &diagnose).await;
            return Err(world.fail(stop, &progress, causes));
        }
        let symptoms = progress.symptoms.len();
        if diagnosis.is_terminated() && Instant::now() >= timer.due(symptoms) {
            timer.restart();
            if (world.outage)().is_none() && progress.can_be_diagnosed() {
                diagnosis.set(diagnose(progress.symptoms, Round::Interim).fuse());
            }
        }

        let rest = pace::rest(tracker.targets().len(), began.elapsed());
        let has_timers = tracker.has_timers();
        tokio::select! {
            findings = &mut diagnosis, if !diagnosis.is_terminated() => {
                causes = findings;
                world.show(&causes);
            }
            () = next_burst(tracker, &mut applying, rest) => timer.saw_change(),
            () = world.news.notified() => timer.hurry(),
            () = sleep(TIMER_TICK.max(rest * 2)), if has_timers => {}
            () = sleep_until(timer.due(symptoms)), if diagnosis.is_terminated() => {}
            () = world.deadline.passed() => {}
        }
    }
}

async fn next_burst(
    tracker: &mut StatusTracker,
    applying: &mut Receiver<Applying>,
    rest: Duration,
) {
    tokio::select! {
        Ok(()) = applying.changed() => {}
        () = tracker.changed() => {}
    }
    sleep(rest).await;
}

impl World<'_> {
    fn judge(&self, tracker: &mut StatusTracker, applying: &mut Receiver<Applying>) -> Progress {
        let applying = applying.borrow_and_update();
        Progress::new(tracker.judge(&applying, (self.now)()), &applying)
    }

    fn reason_to_stop(&self, progress: &Progress, causes: &[Finding]) -> Option<Stop> {
        let is_hopeless =
            progress.first_failed().is_some() || causes.iter().any(Finding::is_certain);
        if is_hopeless && !self.keep_waiting {
            Some(Stop::Certain)
        } else if self.deadline.remaining().is_zero() {
            Some(Stop::Deadline)
        } else {
            None
        }
    }

    fn show(&self, causes: &[Finding]) {
        // A certain cause is about to be printed as the failure.
        if self.keep_waiting || !causes.iter().any(Finding::is_certain) {
            self.events.emit(Event::Causes {
                step: self.step.to_owned(),
                findings: causes.to_vec(),
            });
        }
    }

    /// The final diagnosis. If it cannot do better than what was known, what was known stands.
    async fn last_causes(
        &self,
        stop: Stop,
        progress: &Progress,
        known: Vec<Finding>,
        diagnose: &impl AsyncFn(Vec<Symptom>, Round) -> Vec<Finding>,
    ) -> Vec<Finding> {
        if known.iter().any(Finding::is_certain) || self.deadline.is_interrupted() {
            return known;
        }
        if stop == Stop::Deadline
            && let Some(reason) = (self.outage)()
        {
            let mut causes = Failure::from(ApiError::unanswered(reason)).findings;
            causes.extend(known);
            return causes;
        }
        if progress.symptoms.is_empty() {
            return known;
        }

        let last = diagnose(progress.symptoms.clone(), Round::Last).await;
        if last
            .iter()
            .all(|finding| finding.id == FindingId::CauseUnknown)
            && !known.is_empty()
        {
            known
        } else {
            last
        }
    }

    fn fail(&self, stop: Stop, progress: &Progress, mut causes: Vec<Finding>) -> Failure {
        self.events
            .step(self.step, StepState::Failed, progress.detail());
        if causes.is_empty() {
            causes.extend(server_at_fault(stop, progress));
        }

        let failure = match stop {
            Stop::Certain => Failure::new(Exit::Failed, "Stopped early: waiting cannot help."),
            Stop::Deadline => {
                let allowed = text::duration(self.deadline.allowed);
                Failure::new(Exit::Deadline, format!("Gave up after {allowed}."))
            }
        };
        failure.findings(causes)
    }
}

/// What is left to say when no object has a cause of its own.
fn server_at_fault(stop: Stop, progress: &Progress) -> Option<Finding> {
    let unseen: Vec<_> = progress
        .unready()
        .filter(|status| !status.observed)
        .map(|status| &status.key)
        .collect();
    if !unseen.is_empty() {
        let unseen = text::list(unseen, 3);
        let cause = format!("The API server would not show {unseen}, so its state is unknown.");
        let fix = "Check the control plane, then run the same command again.";
        return Some(Finding::may_heal(FindingId::ControlPlaneDown, cause).fix(fix));
    }

    if stop == Stop::Deadline && progress.remaining > 0 {
        let detail = progress.detail();
        let cause = format!("The API server was too slow: time ran out ({detail}).");
        let fix = "Allow more time with --timeout, or ease the load with --concurrency 4.";
        return Some(Finding::may_heal(FindingId::ControlPlaneDown, cause).fix(fix));
    }
    None
}
