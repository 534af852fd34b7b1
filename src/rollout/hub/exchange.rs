//! The hub's side of the exchange with one runner.
//!
//! The runner reports its key, and is sent its parcel. It reports the permissions that it needs, and is granted them.
//! It reports its progress, and at last its outcome.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::courier::{Courier, offline};
use super::status::{RunnerWork, failed};
use super::works;
use crate::cluster::ocm_kinds::WORKS;
use crate::event::{Event, Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::json::Json;
use crate::k8s::ocm::Work;
use crate::k8s::rbac::Access;
use crate::rollout::message::{Report, StoredKey};
use crate::rollout::runner::{Address, BEAT};
use crate::rollout::{Member, Outcome};
use crate::text;

const STEP: &str = "runner";
/// An agent that is there takes a work up within seconds.
const PICK_UP: Duration = Duration::from_secs(60);
/// A failed pull, or a pod that is made before its ServiceAccount, may pass in this time.
const TROUBLE: Duration = Duration::from_secs(15);
/// How often an agent that reports only once a minute is made to look.
const NUDGE: Duration = Duration::from_secs(2);

pub(super) struct Exchange<'a> {
    courier: &'a Courier<'a>,
    member: &'a Member,
    parcel: &'a [u8],
    events: &'a Events,
    address: Address,
    /// The metadata of the works that it has made.
    pub work: Value,
    pub parts: Vec<Value>,
    pub granted: BTreeSet<Access>,
    pub stored_key: Option<StoredKey>,
    /// The last report, sealed. Empty until the runner has started.
    report: String,
    awaits_agent: bool,
    began: Instant,
    heard: Instant,
    nudged: Instant,
    troubled: Option<Instant>,
}

impl<'a> Exchange<'a> {
    pub fn new(
        courier: &'a Courier<'a>,
        member: &'a Member,
        parcel: &'a [u8],
        events: &'a Events,
    ) -> Self {
        let now = Instant::now();
        Self {
            address: Address {
                reply_key: Some(courier.key.public()),
                ..courier.address_for(parcel)
            },
            courier,
            member,
            parcel,
            events,
            work: Value::Null,
            parts: Vec::new(),
            granted: BTreeSet::new(),
            stored_key: None,
            report: String::new(),
            awaits_agent: true,
            began: now,
            heard: now,
            nudged: now,
            troubled: None,
        }
    }

    pub async fn run(&mut self) -> Result<Outcome> {
        let courier = self.courier;
        self.events.step(STEP, StepState::Running, "starting");
        self.work = courier.create(&self.runner_work()).await?;

        let mut changes = courier.watch.subscribe();
        while !courier.errand.hub.deadline().is_interrupted() {
            let seen = changes
                .borrow_and_update()
                .get(Some(self.member.name()), self.work.name())
                .cloned();
            let work = RunnerWork(Work(seen.as_deref().unwrap_or(&Value::Null)));
            if let Some(outcome) = self.read_report(work).await? {
                return Ok(outcome);
            }
            self.check_trouble(work)?;
            if let Some(outcome) = self.check_silence(work) {
                return Ok(outcome);
            }
            self.nudge(work).await;
            let _ = tokio::time::timeout(Duration::from_millis(500), changes.changed()).await;
        }
        Err(Failure::new(Exit::Interrupted, ""))
    }

    fn runner_work(&self) -> Value {
        let errand = self.courier.errand;
        let mut work =
            self.courier
                .works()
                .runner(self.member.name(), &self.address, &self.granted);
        // To start, to get its permissions, to run, and to roll back.
        let expiry = errand
            .hub
            .now()
            .saturating_add(self.address.patience * 4)
            .unwrap_or_default();
        work.set(
            "metadata.annotations",
            json!({works::EXPIRES: format!("{expiry:.0}")}),
        );
        work
    }

    async fn read_report(&mut self, work: RunnerWork<'_>) -> Result<Option<Outcome>> {
        if let Some(finding) = work.other_version() {
            return Err(Failure::from_finding(Exit::Failed, finding));
        }
        let Some(sealed) = work.report().filter(|sealed| *sealed != self.report) else {
            return Ok(None);
        };
        let report = self.open(sealed)?;
        if let Some(outcome) = report.outcome {
            self.stored_key = report.stored_key;
            self.granted = report.needs;
            return Ok(Some(outcome));
        }

        if self.report.is_empty() {
            self.parts = self
                .courier
                .send_parts(&self.work, &self.address, &report.key, self.parcel)
                .await?;
            self.began = Instant::now();
        }
        if report.needs != self.granted {
            self.granted = report.needs;
            self.patch(&json!({"spec": self.runner_work().at("spec")}))
                .await?;
        }
        sealed.clone_into(&mut self.report);
        self.awaits_agent = report.awaits_permissions;
        self.heard = Instant::now();

        let (step, detail) = report.step;
        self.events.step(&step, StepState::Running, detail);
        self.events.emit(Event::Causes {
            step,
            findings: report.causes,
        });
        Ok(None)
    }

    fn open(&self, sealed: &str) -> Result<Report> {
        let bytes = BASE64_STANDARD.decode(sealed).unwrap_or_default();
        let report = self
            .courier
            .key
            .open(&bytes)
            .and_then(|mut opened| opened.value());
        report.ok_or_else(|| {
            let finding = failed("The runner's report cannot be read.")
                .fix("Name an image of this very build of hubwright with --runner-image.");
            Failure::from_finding(Exit::Failed, finding)
        })
    }

    async fn patch(&self, patch: &Value) -> Result<()> {
        let hub = self.courier.errand.hub();
        hub.merge_patch(&WORKS, Some(self.member.name()), self.work.name(), patch)
            .await?;
        Ok(())
    }

    fn check_trouble(&mut self, work: RunnerWork<'_>) -> Result<()> {
        let errand = self.courier.errand;
        let mut trouble = work.ended_early();
        if self.awaits_agent {
            trouble = trouble
                .or(work.not_applied(errand.options))
                .or(work.not_started(errand.options));
        }
        if self.report.is_empty() {
            let findings = Vec::from_iter(trouble.clone().or(work.not_scheduled()));
            self.events.emit(Event::Causes {
                step: STEP.into(),
                findings,
            });
        }

        let Some(finding) = trouble else {
            self.troubled = None;
            return Ok(());
        };
        if self.troubled.get_or_insert_with(Instant::now).elapsed()
            < TROUBLE.min(errand.timeout / 2)
        {
            return Ok(());
        }
        Err(Failure::from_finding(Exit::Failed, finding))
    }

    /// The outcome, once there is no use in waiting.
    fn check_silence(&self, work: RunnerWork<'_>) -> Option<Outcome> {
        let timeout = self.courier.errand.timeout;
        let silence = self.heard.elapsed();
        let waited = format!("nothing for {}", text::duration(silence));
        if self.report.is_empty() && !work.is_seen_by_agent() {
            let cause = "The cluster's work agent does not take up its work.";
            let finding = self.unless_hub_is_down(offline(self.member, cause, &waited));
            return (silence > PICK_UP.min(timeout)).then(|| Outcome::not_reached(finding));
        }
        if silence <= BEAT * 3 || self.began.elapsed() <= timeout {
            return None;
        }

        if self.report.is_empty() {
            let fix = "Look at its pod on that cluster, or allow more time with --timeout.";
            let place = format!("Pod/{} in {}", self.address.name, self.address.namespace);
            let slow = failed("The runner did not start in time.")
                .evidence(place)
                .fix(fix);
            let finding = work.not_scheduled().unwrap_or(slow);
            return Some(Failure::from_finding(Exit::Deadline, finding).into());
        }
        let cause = "The cluster fell silent while the command was under way. It may still finish.";
        let finding = self.unless_hub_is_down(offline(self.member, cause, &waited));
        Some(Outcome {
            was_lost: true,
            ..Outcome::not_reached(finding)
        })
    }

    /// A cluster is not to blame for a silence that is the hub's.
    fn unless_hub_is_down(&self, finding: Finding) -> Finding {
        let seen = self.courier.watch.seen();
        match seen.error.as_ref().filter(|_| !seen.current) {
            Some(error) => Finding::may_heal(
                finding.id,
                "The works on the hub cannot be followed.",
            )
            .evidence(&error.message)
            .fix("Check the hub and your permissions there, then run the same command again."),
            None => finding,
        }
    }

    /// Any change to a work makes its agent look at the objects again.
    async fn nudge(&mut self, work: RunnerWork<'_>) {
        let pause = if work.is_watched_by_agent() {
            BEAT + NUDGE
        } else {
            NUDGE
        };
        if work.is_seen_by_agent() && self.heard.max(self.nudged).elapsed() > pause {
            self.nudged = Instant::now();
            let now = self.courier.errand.hub.now().to_string();
            // A failure here shows as silence.
            let _ = self
                .patch(&json!({"metadata": {"annotations": {"hubwright/asked": now}}}))
                .await;
        }
    }
}
