//! `accept`: letting a cluster in, and seeing it become available.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use super::csr::{self, Policy, Verdict};
use super::heartbeat;
use super::obstacles::{self, Incumbent};
use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::cluster::{ApiResult, Cluster, Request, Resource};
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, Severity};
use crate::json::Json;
use crate::k8s::ocm::{Csr, ManagedCluster};
use crate::ocm::api::{self, RunMode, refusal};
use crate::ocm::poller::{self, Poller};

/// Without `--wait`, how long approval is held back for the hub to grant the cluster its permissions.
const PERMISSIONS_PATIENCE: Duration = Duration::from_secs(10);

/// What to do about an agent that already works under the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfTaken {
    Refuse,
    /// The user chose the new agent. Both then have the name.
    Share,
    /// It is known to be the same cluster's.
    Replace,
}

/// The acceptance of one cluster.
pub(crate) struct Acceptance<'a> {
    pub hub: &'a Cluster,
    pub step: &'a str,
    pub name: &'a str,
    pub policy: &'a Policy,
    pub if_taken: IfTaken,
    /// Wait for the cluster to ask, and until it is available.
    pub wait: bool,
    pub mode: RunMode,
}

/// What one look at the cluster leads to.
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Next {
    Done,
    /// Wait, and diagnose the ManagedCluster.
    Await(String),
    /// Wait, for a cause that is known, or for none.
    Hold(String, Option<Finding>),
}

/// What the looks so far have seen and done.
#[derive(Default)]
struct Progress {
    /// In the words that scripts know from clusteradm.
    lines: Vec<String>,
    logged_csrs: Vec<String>,
    accepted_at: Option<Instant>,
    has_approved: bool,
    first_beat: Option<Timestamp>,
    /// The heartbeat when a request to approve was first seen.
    beat_at_request: Option<Timestamp>,
}

impl Progress {
    /// One line for each request: what happened first stands.
    fn log_csr(&mut self, csr: Csr<'_>, outcome: &str) {
        let name = csr.name().to_owned();
        if !self.logged_csrs.contains(&name) {
            self.lines.push(format!("CSR {name} {outcome}"));
            self.logged_csrs.push(name);
        }
    }
}

impl Acceptance<'_> {
    /// Returns what was done, a line for each thing.
    pub async fn run(&self) -> Result<Vec<String>> {
        let hub = &poller::lenient(self.hub);
        let name = self.name;
        let mut poller = Poller::new(self.hub, self.step);
        let mut progress = Progress {
            lines: vec![format!("Starting approve csrs for the cluster {name}")],
            first_beat: heartbeat::last(hub, name).await?,
            ..Progress::default()
        };
        hub.events()
            .step(self.step, StepState::Running, "looking for its request");

        loop {
            let entry = hub.get(&MANAGED_CLUSTERS, None, name).await?;
            let csrs = csr::list(hub, name).await?;
            let verdict = csr::judge(&csrs, name, self.policy);
            let cluster = entry.as_ref().map(ManagedCluster);
            match self.look(hub, cluster, &verdict, &mut progress).await? {
                Next::Done => return Ok(self.finish(progress.lines)),
                Next::Hold(reason, cause) => poller.pause_because(cause, &reason).await?,
                Next::Await(reason) => {
                    let key = MANAGED_CLUSTERS.key(None, name);
                    poller.pause_for(key, entry.as_ref(), &reason).await?;
                }
            }
        }
    }

    async fn look(
        &self,
        hub: &Cluster,
        cluster: Option<ManagedCluster<'_>>,
        verdict: &Verdict<'_>,
        progress: &mut Progress,
    ) -> Result<Next> {
        for request in &verdict.approved {
            progress.log_csr(request.csr, "already approved");
        }
        for csr in &verdict.denied {
            progress.log_csr(*csr, "already denied");
        }

        // With a token of its own, our agent's request is still to come and will settle it.
        if self.policy.credential_id.is_none()
            && let Some(mut rivals) = obstacles::rivals(self.name, verdict)
        {
            rivals.severity = Severity::Certain;
            return Err(refusal(rivals));
        }
        let Some(asking) = cluster.filter(|cluster| has_asked(*cluster, verdict)) else {
            return self.without_request(cluster, verdict);
        };

        if let Some(next) = self.check_incumbent(hub, asking, verdict, progress).await? {
            return Ok(next);
        }
        if let Some(next) = self.let_in(hub, asking, verdict, progress).await? {
            return Ok(next);
        }
        self.approve_and_await(hub, asking, verdict, progress).await
    }

    fn without_request(
        &self,
        cluster: Option<ManagedCluster<'_>>,
        verdict: &Verdict<'_>,
    ) -> Result<Next> {
        let name = self.name;
        let finding = obstacles::nothing_to_approve(name, cluster, verdict);
        if self.waits() {
            return Ok(Next::Hold(
                format!("waiting for {name} to ask"),
                Some(finding),
            ));
        }
        let message = format!("no csr is approved yet for cluster {name}");
        Err(Failure::new(Exit::Failed, message).findings([finding]))
    }

    /// A second agent would be sent all the works and Secrets of the first.
    async fn check_incumbent(
        &self,
        hub: &Cluster,
        cluster: ManagedCluster<'_>,
        verdict: &Verdict<'_>,
        progress: &mut Progress,
    ) -> Result<Option<Next>> {
        let newcomer = verdict.approve.iter().find(|request| {
            verdict
                .approved
                .iter()
                .all(|earlier| earlier.agent != request.agent)
        });
        let Some(request) = newcomer else {
            return Ok(None);
        };
        if self.if_taken == IfTaken::Replace || !cluster.is_available() {
            return Ok(None);
        }
        let Some(latest) = heartbeat::last(hub, self.name).await? else {
            return Ok(None);
        };

        let first_seen = *progress.beat_at_request.get_or_insert(latest);
        match obstacles::incumbent(cluster, request, first_seen, latest, hub.now()) {
            Incumbent::Gone => Ok(None),
            _ if self.if_taken == IfTaken::Share => {
                if self.mode == RunMode::Write {
                    api::annotate_entry(hub, cluster.0, ManagedCluster::SHARED, "true").await?;
                }
                Ok(None)
            }
            Incumbent::Working => Err(refusal(obstacles::working_rival(self.name, request))),
            Incumbent::Unknown => {
                let reason = format!("making sure that the last agent of {} is gone", self.name);
                Ok(Some(Next::Hold(reason, None)))
            }
        }
    }

    /// Sets `hubAcceptsClient`, and holds the approval back until that has taken effect.
    async fn let_in(
        &self,
        hub: &Cluster,
        cluster: ManagedCluster<'_>,
        verdict: &Verdict<'_>,
        progress: &mut Progress,
    ) -> Result<Option<Next>> {
        let name = self.name;
        let line = if cluster.is_accepted() {
            format!("hubAcceptsClient already set for managed cluster {name}")
        } else {
            let accept = json!({"spec": {"hubAcceptsClient": true}});
            match api::patch(hub, &MANAGED_CLUSTERS, cluster.0, &accept, self.mode).await {
                Err(error) if error.is_webhook_down() => {
                    let cause = obstacles::webhook_down(error.message);
                    return Ok(Some(Next::Hold(
                        "waiting for the hub's webhook".into(),
                        Some(cause),
                    )));
                }
                patched => patched?,
            }
            format!("set hubAcceptsClient to true for managed cluster {name}")
        };
        if progress.accepted_at.is_none() {
            progress.lines.push(line);
        }

        let held = progress
            .accepted_at
            .get_or_insert_with(Instant::now)
            .elapsed();
        if self.mode == RunMode::DryRun {
            return Ok(None);
        }
        let patience = if self.wait {
            Duration::MAX
        } else {
            PERMISSIONS_PATIENCE
        };
        let reason =
            obstacles::reason_to_hold(cluster, &verdict.approve, hub.now(), held, patience);
        Ok(reason.map(|reason| Next::Await(reason.into())))
    }

    async fn approve_and_await(
        &self,
        hub: &Cluster,
        cluster: ManagedCluster<'_>,
        verdict: &Verdict<'_>,
        progress: &mut Progress,
    ) -> Result<Next> {
        let mut is_complete = true;
        for request in &verdict.approve {
            match approve(hub, request.csr, self.mode).await {
                Ok(()) => progress.log_csr(request.csr, "approved"),
                // Someone wrote first, or our own reply was lost. The next look tells.
                Err(error) if error.is_conflict() || error.is_not_found() => is_complete = false,
                Err(error) => return Err(error.into()),
            }
            progress.has_approved = true;
        }

        let unfit = obstacles::unfit(self.name, verdict);
        if is_complete && (!self.waits() || is_available(hub, cluster, verdict, progress).await?) {
            if let Some(unfit) = unfit {
                hub.events().notice(unfit);
            }
            return Ok(Next::Done);
        }

        let reason = format!("waiting for {} to be available", self.name);
        if unfit.is_some() && !progress.has_approved {
            return Ok(Next::Hold(reason, unfit));
        }
        Ok(Next::Await(reason))
    }

    fn waits(&self) -> bool {
        self.wait && self.mode == RunMode::Write
    }

    fn finish(&self, mut lines: Vec<String>) -> Vec<String> {
        let events = self.hub.events();
        if self.mode == RunMode::DryRun {
            events.step(self.step, StepState::Skipped, "would be accepted");
            return lines;
        }

        let detail = if self.wait {
            "accepted and available"
        } else {
            "accepted"
        };
        events.step(self.step, StepState::Done, detail);
        lines.push(format!(
            "Your managed cluster {} has joined the Hub successfully.",
            self.name
        ));
        lines
    }
}

fn has_asked(cluster: ManagedCluster<'_>, verdict: &Verdict<'_>) -> bool {
    !verdict.approve.is_empty()
        || !verdict.approved.is_empty()
        || !cluster.uses_csr()
        || cluster.has_joined()
        || cluster.is_rejoined()
}

/// After a rejoin the conditions still speak of the old agent, so the new one must be heard from.
async fn is_available(
    hub: &Cluster,
    cluster: ManagedCluster<'_>,
    verdict: &Verdict<'_>,
    progress: &Progress,
) -> Result<bool> {
    if !verdict.approve.is_empty() || !cluster.is_available() || !cluster.has_permissions() {
        return Ok(false);
    }
    let has_beaten = progress.first_beat.is_none()
        || heartbeat::last(hub, cluster.name()).await? != progress.first_beat;
    Ok(has_beaten || (!progress.has_approved && heartbeat::is_alive(hub, cluster).await?))
}

/// The request carries the version that was judged, so one that has changed since is not approved.
async fn approve(hub: &Cluster, csr: Csr<'_>, mode: RunMode) -> ApiResult<()> {
    let mut conditions = csr.0.items("status.conditions").to_vec();
    conditions.push(json!({
        "type": "Approved",
        "status": "True",
        "reason": "HubwrightAccept",
        "message": "Approved by hubwright accept.",
    }));
    let mut approved = csr.0.clone();
    approved.set("status.conditions", conditions);

    let path = format!("{}/approval", Resource::CSRS.object_path(None, csr.name()));
    let request = Request::put(path, &approved);
    hub.send(&if mode.is_dry_run() {
        request.dry_run()
    } else {
        request
    })
    .await?;
    Ok(())
}
