//! Waiting for what no readiness rule can say: a handshake that spans a hub, a cluster and several kinds.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::deadline::{Backoff, Deadline};
use crate::diagnose::{Diagnoser, Scope, Symptom};
use crate::event::{Event, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::ObjectKey;
use crate::text;

const DIAGNOSE_EVERY: Duration = Duration::from_secs(2);
const EVIDENCE_TIME: Duration = Duration::from_secs(3);

/// The caller looks, and calls `pause` for as long as it does not like what it sees.
pub(super) struct Poller<'a> {
    cluster: &'a Cluster,
    step: &'a str,
    diagnoser: Diagnoser,
    diagnosed: Instant,
    backoff: Backoff,
}

/// For looking: a request that is under way at the deadline may finish, or it would be taken for an outage.
pub(super) fn lenient(cluster: &Cluster) -> Cluster {
    cluster.until(cluster.deadline().extended(Duration::from_secs(2)))
}

pub(super) fn symptom(key: ObjectKey, live: Option<Value>, reason: &str) -> Symptom {
    Symptom {
        key,
        live: live.map(Arc::new),
        reason: reason.to_owned(),
        refusal: None,
    }
}

impl<'a> Poller<'a> {
    pub fn new(cluster: &'a Cluster, step: &'a str) -> Self {
        let backoff = Backoff::up_to(Duration::from_millis(500));
        Self {
            cluster,
            step,
            diagnoser: Diagnoser::default(),
            diagnosed: Instant::now(),
            backoff,
        }
    }

    /// Fails at the deadline or on a certain cause. A cause that the caller knows is used instead of a diagnosis.
    pub async fn pause(&mut self, symptom: Symptom, known: Option<Finding>) -> Result<()> {
        let reason = symptom.reason.clone();
        self.cluster
            .events()
            .step(self.step, StepState::Running, &reason);
        let deadline = self.cluster.deadline();
        let last = !deadline.pause(self.backoff.next_pause()).await;
        if !last && self.diagnosed.elapsed() < DIAGNOSE_EVERY {
            return Ok(());
        }
        let findings = match known {
            Some(finding) => vec![finding],
            None => {
                let hurried = if last {
                    self.cluster.until(Deadline::grace(EVIDENCE_TIME))
                } else {
                    self.cluster.within(EVIDENCE_TIME)
                };
                let scope = Scope::from([(symptom.key.clone(), None)]);
                self.diagnoser
                    .diagnose(&hurried, &[symptom], &scope, last)
                    .await
            }
        };
        self.diagnosed = Instant::now();
        let failure = if findings.iter().any(Finding::is_certain) {
            Failure::new(Exit::Failed, format!("Stopped {reason}."))
        } else if last {
            Failure::new(
                Exit::Deadline,
                format!("Still {reason} after {}.", text::duration(deadline.allowed)),
            )
        } else {
            self.cluster.events().emit(Event::Causes {
                step: self.step.to_owned(),
                findings,
            });
            return Ok(());
        };
        self.cluster
            .events()
            .step(self.step, StepState::Failed, reason);
        Err(failure.findings(findings))
    }
}
