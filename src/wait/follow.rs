//! The wait's loop: judge on every change, diagnose beside it, and end only for a reason.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture, select_all};
use jiff::Timestamp;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, sleep_until};

use super::tracker::StatusTracker;
use super::{Applying, ObjectStatus};
use crate::cluster::WatchCache;
use crate::deadline::Deadline;
use crate::diagnose::Symptom;
use crate::event::{Event, Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::k8s::readiness::Readiness;
use crate::text;

/// Changes come in bursts, which are judged together.
const GATHER: Duration = Duration::from_millis(15);
const TIMER_TICK: Duration = Duration::from_millis(100);
const DIAGNOSE_AT_MOST_EVERY: Duration = Duration::from_secs(1);
/// Logs change without any event, so a quiet wait still diagnoses now and then.
const FIRST_QUIET_DIAGNOSIS: Duration = Duration::from_secs(2);
const SLOWEST_QUIET_DIAGNOSIS: Duration = Duration::from_secs(30);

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
    board: &mut StatusTracker,
    mut applying: Receiver<Applying>,
    diagnose: impl AsyncFn(Vec<Symptom>, bool) -> Vec<Finding>,
) -> Result<Vec<ObjectStatus>> {
    let mut changes = board.subscribe();
    let mut diagnosis = Box::pin(Fuse::terminated());
    let mut causes: Vec<Finding> = Vec::new();
    let mut diagnosed_at = Instant::now();
    let (mut pause, mut quiet_pause) = (DIAGNOSE_AT_MOST_EVERY, FIRST_QUIET_DIAGNOSIS);
    loop {
        let began = Instant::now();
        let (standings, symptoms, remaining) = {
            let applying = applying.borrow_and_update();
            let standings = board.judge(&applying, (world.now)());
            let symptoms = symptoms(&standings, &applying);
            (standings, symptoms, applying.remaining)
        };
        let unready: Vec<_> = standings
            .iter()
            .filter(|standing| !standing.readiness.is_settled())
            .collect();
        if unready.is_empty() && remaining == 0 {
            world.show(&[]);
            return Ok(standings);
        }
        let detail = detail(&unready, &symptoms, remaining);
        world.events.step(world.step, StepState::Running, &detail);

        let failed = unready
            .iter()
            .any(|standing| matches!(standing.readiness, Readiness::Failed(_)));
        let certain = !world.keep_waiting && (failed || causes.iter().any(Finding::is_certain));
        if certain || world.deadline.remaining().is_zero() {
            drop(diagnosis);
            if !causes.iter().any(Finding::is_certain) && !world.deadline.is_interrupted() {
                causes = last_causes(world, causes, symptoms, certain, &diagnose).await;
            }
            return Err(world.fail(certain, remaining > 0, &detail, causes, &unready));
        }
        if diagnosis.is_terminated() && diagnosed_at.elapsed() >= pause {
            diagnosed_at = Instant::now();
            (pause, quiet_pause) = (quiet_pause, (quiet_pause * 2).min(SLOWEST_QUIET_DIAGNOSIS));
            // With nothing in sight there is nothing to learn, and what was known is not thereby healed.
            if (world.outage)().is_none()
                && (!symptoms.is_empty() || unready.iter().all(|standing| standing.observed))
            {
                diagnosis.set(diagnose(symptoms, false).fuse());
            }
        }

        let rest = GATHER.max(began.elapsed() * 3);
        let changed = async {
            tokio::select! {
                Ok(()) = applying.changed() => {}
                () = any_change(&mut changes) => {}
            }
            sleep(rest).await;
        };
        tokio::select! {
            findings = &mut diagnosis, if !diagnosis.is_terminated() => {
                causes = findings;
                world.show(&causes);
            }
            () = changed => (pause, quiet_pause) = (DIAGNOSE_AT_MOST_EVERY, FIRST_QUIET_DIAGNOSIS),
            () = world.news.notified() => pause = DIAGNOSE_AT_MOST_EVERY,
            () = sleep(TIMER_TICK.max(rest * 2)), if board.has_timers() => {}
            () = sleep_until(diagnosed_at + pause), if diagnosis.is_terminated() => {}
            () = world.deadline.passed() => {}
        }
    }
}

async fn any_change(changes: &mut [Receiver<WatchCache>]) {
    if changes.is_empty()
        || select_all(changes.iter_mut().map(|watch| Box::pin(watch.changed())))
            .await
            .0
            .is_err()
    {
        std::future::pending::<()>().await;
    }
}

pub(super) fn symptoms(standings: &[ObjectStatus], applying: &Applying) -> Vec<Symptom> {
    let refused = applying.refused.iter().map(|(key, refusal)| Symptom {
        key: key.clone(),
        live: None,
        reason: "not accepted yet".into(),
        refusal: Some(refusal.clone()),
    });
    let unready = standings.iter().filter(|standing| {
        !standing.readiness.is_settled() && standing.observed && standing.written
    });
    let unready = unready.map(|standing| Symptom {
        key: standing.key.clone(),
        live: standing.live.clone(),
        reason: standing.readiness.reason().to_owned(),
        refusal: None,
    });
    refused.chain(unready).collect()
}

fn detail(unready: &[&ObjectStatus], symptoms: &[Symptom], remaining: usize) -> String {
    let refused = symptoms
        .iter()
        .filter(|symptom| symptom.refusal.is_some())
        .count();
    if remaining > refused {
        return format!("applying, {remaining} to go");
    }
    let failed = unready
        .iter()
        .find(|standing| matches!(standing.readiness, Readiness::Failed(_)));
    let shown =
        |standing: &&ObjectStatus| format!("{}: {}", standing.key, standing.readiness.reason());
    let symptom = symptoms
        .first()
        .map(|symptom| format!("{}: {}", symptom.key, symptom.reason));
    let first = text::clip(
        &failed
            .map(shown)
            .or(symptom)
            .or(unready.first().map(shown))
            .unwrap_or_default(),
        160,
    );
    match (refused + unready.iter().filter(|standing| standing.written).count()).saturating_sub(1) {
        0 => first,
        more => format!("{first}, and {more} more"),
    }
}

/// The final diagnosis. If it cannot do better than what was known, what was known stands.
async fn last_causes(
    world: &World<'_>,
    known: Vec<Finding>,
    symptoms: Vec<Symptom>,
    certain: bool,
    diagnose: &impl AsyncFn(Vec<Symptom>, bool) -> Vec<Finding>,
) -> Vec<Finding> {
    if let Some(reason) = (world.outage)().filter(|_| !certain) {
        return Failure::from(crate::cluster::ApiError::unanswered(reason))
            .findings
            .into_iter()
            .chain(known)
            .collect();
    }
    let last = if symptoms.is_empty() {
        Vec::new()
    } else {
        diagnose(symptoms, true).await
    };
    if last.iter().all(|finding| finding.id == "cause-unknown") && !known.is_empty() {
        known
    } else {
        last
    }
}

impl World<'_> {
    fn show(&self, causes: &[Finding]) {
        // A certain cause is about to be printed as the failure.
        if self.keep_waiting || !causes.iter().any(Finding::is_certain) {
            self.events.emit(Event::Causes {
                step: self.step.to_owned(),
                findings: causes.to_vec(),
            });
        }
    }

    fn fail(
        &self,
        certain: bool,
        still_applying: bool,
        detail: &str,
        mut causes: Vec<Finding>,
        unready: &[&ObjectStatus],
    ) -> Failure {
        self.events.step(self.step, StepState::Failed, detail);
        let unseen: Vec<_> = unready
            .iter()
            .filter(|standing| !standing.observed)
            .map(|standing| &standing.key)
            .collect();
        if causes.is_empty() && !unseen.is_empty() {
            let cause = format!(
                "The API server would not show {}, so its state is unknown.",
                text::list(unseen, 3)
            );
            causes.push(
                Finding::may_heal("control-plane-down", cause)
                    .fix("Check the control plane, then run the same command again."),
            );
        }
        if causes.is_empty() && still_applying && !certain {
            let cause = format!("The API server was too slow: time ran out ({detail}).");
            causes.push(
                Finding::may_heal("control-plane-down", cause)
                    .fix("Allow more time with --timeout, or ease the load with --concurrency 4."),
            );
        }
        if certain {
            Failure::new(Exit::Failed, "Stopped early: waiting cannot help.").findings(causes)
        } else {
            Failure::new(
                Exit::Deadline,
                format!("Gave up after {}.", text::duration(self.deadline.allowed)),
            )
            .findings(causes)
        }
    }
}
