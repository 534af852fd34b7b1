//! Waiting for what no readiness rule can say: a handshake that spans a hub, a cluster and several kinds.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::deadline::{Backoff, Deadline};
use crate::diagnose::{Diagnoser, Round, Scope, Symptom};
use crate::event::{Event, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::text;

const DIAGNOSE_EVERY: Duration = Duration::from_secs(2);
const EVIDENCE_TIME: Duration = Duration::from_secs(3);

/// The caller looks, and pauses for as long as it does not like what it sees.
pub(super) struct Poller<'a> {
    cluster: &'a Cluster,
    step: &'a str,
    diagnoser: Diagnoser,
    diagnosed: Instant,
    backoff: Backoff,
}

/// What a pause leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    LookAgain,
    Report,
    GiveUp,
}

/// For looking: a request that is under way at the deadline may finish, or it would be taken for an outage.
pub(super) fn lenient(cluster: &Cluster) -> Cluster {
    cluster.until(cluster.deadline().extended(Duration::from_secs(2)))
}

impl<'a> Poller<'a> {
    pub fn new(cluster: &'a Cluster, step: &'a str) -> Self {
        Self {
            cluster,
            step,
            diagnoser: Diagnoser::default(),
            diagnosed: Instant::now(),
            backoff: Backoff::up_to(Duration::from_millis(500)),
        }
    }

    /// Pauses for an object, and diagnoses it now and then. Fails at the deadline or on a certain cause.
    pub async fn pause_for(
        &mut self,
        key: ObjectKey,
        live: Option<&Value>,
        reason: &str,
    ) -> Result<()> {
        let turn = self.pause(reason).await;
        if turn == Turn::LookAgain {
            return Ok(());
        }

        let symptom = Symptom {
            key,
            live: live.cloned().map(Arc::new),
            reason: reason.to_owned(),
            refusal: None,
        };
        let findings = self.diagnose(symptom, turn).await;
        self.conclude(reason, findings, turn)
    }

    /// The same where the caller knows the cause, or that there is none.
    pub async fn pause_because(&mut self, cause: Option<Finding>, reason: &str) -> Result<()> {
        match self.pause(reason).await {
            Turn::LookAgain => Ok(()),
            turn => self.conclude(reason, Vec::from_iter(cause), turn),
        }
    }

    /// Ends the step well.
    pub fn done(&self, detail: impl Into<String>) {
        self.cluster
            .events()
            .step(self.step, StepState::Done, detail);
    }

    async fn pause(&mut self, reason: &str) -> Turn {
        self.cluster
            .events()
            .step(self.step, StepState::Running, reason);
        if !self
            .cluster
            .deadline()
            .pause(self.backoff.next_pause())
            .await
        {
            Turn::GiveUp
        } else if self.diagnosed.elapsed() < DIAGNOSE_EVERY {
            Turn::LookAgain
        } else {
            Turn::Report
        }
    }

    async fn diagnose(&mut self, symptom: Symptom, turn: Turn) -> Vec<Finding> {
        let round = if turn == Turn::GiveUp {
            Round::Last
        } else {
            Round::Interim
        };
        let hurried = if round == Round::Last {
            self.cluster.until(Deadline::grace(EVIDENCE_TIME))
        } else {
            self.cluster.within(EVIDENCE_TIME)
        };
        let scope = Scope::from([(symptom.key.clone(), None)]);
        let mut findings = self
            .diagnoser
            .diagnose(&hurried, &[symptom], &scope, round)
            .await;

        // Whoever polls is accepting the cluster, or says at its end whether that is needed.
        findings
            .retain(|finding| round == Round::Last || finding.id != FindingId::WaitingForAccept);
        for finding in &mut findings {
            if finding.id == FindingId::WaitingForAccept {
                finding.fix = None;
            }
        }
        findings
    }

    fn conclude(&mut self, reason: &str, findings: Vec<Finding>, turn: Turn) -> Result<()> {
        self.diagnosed = Instant::now();
        let events = self.cluster.events();
        let failure = if findings.iter().any(Finding::is_certain) {
            Failure::new(Exit::Failed, format!("Stopped {reason}."))
        } else if turn == Turn::GiveUp {
            let allowed = text::duration(self.cluster.deadline().allowed);
            Failure::new(Exit::Deadline, format!("Still {reason} after {allowed}."))
        } else {
            let step = self.step.to_owned();
            events.emit(Event::Causes { step, findings });
            return Ok(());
        };
        events.step(self.step, StepState::Failed, reason);
        Err(failure.findings(findings))
    }
}
