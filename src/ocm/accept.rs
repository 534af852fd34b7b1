//! `accept`: letting a cluster in, and seeing it become available.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

pub(crate) use super::csr::Policy;
use super::csr::{self, Verdict};
use super::poller::{self, Poller};
use super::{AVAILABLE, MANAGED_CLUSTERS, refusal};
use crate::cluster::{ApiResult, Cluster, Request, Resource};
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::text;

/// Without `--wait`, how long approval is held back for the hub to grant the cluster its rights.
const RIGHTS_PATIENCE: Duration = Duration::from_secs(10);
/// As an agent starts, its operator checks the hub twice. A certificate that comes meanwhile is looked at 30 s later.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) fn uses_csr(cluster: &Value) -> bool {
    cluster
        .annotation("agent.open-cluster-management.io/managed-cluster-arn")
        .is_none()
}

/// When the agent last renewed its lease; `None` if there is none to read.
async fn heartbeat(hub: &Cluster, name: &str) -> ApiResult<Option<jiff::Timestamp>> {
    match hub
        .get(&Resource::LEASES, Some(name), "managed-cluster-lease")
        .await
    {
        Err(error) if error.is_forbidden() => Ok(None),
        lease => Ok(lease?.and_then(|lease| lease.time("spec.renewTime"))),
    }
}

/// The hub calls a cluster available for five missed heartbeats after its agent has gone. This allows none.
pub(super) async fn is_alive(hub: &Cluster, cluster: &Value) -> ApiResult<bool> {
    if !cluster.condition_is(AVAILABLE, "True") {
        return Ok(false);
    }
    let period = cluster
        .int("spec.leaseDurationSeconds")
        .filter(|seconds| *seconds > 0)
        .unwrap_or(60);
    let is_recent = |beat: jiff::Timestamp| {
        hub.now().duration_since(beat).as_secs() <= period.saturating_mul(3) / 2
    };
    Ok(heartbeat(hub, cluster.name()).await?.is_none_or(is_recent))
}

pub(crate) struct Acceptance<'a> {
    pub hub: &'a Cluster,
    pub step: &'a str,
    pub name: &'a str,
    pub policy: &'a Policy,
    pub wait: bool,
    pub dry_run: bool,
}

/// What was done, in the words that scripts know from clusteradm.
#[derive(Default)]
struct Log(Vec<String>);

impl Log {
    /// One line for each subject: what happened first stands.
    fn once(&mut self, subject: &str, line: String) {
        if !self.0.iter().any(|said| said.contains(subject)) {
            self.0.push(line);
        }
    }

    fn csr(&mut self, csr: &Value, outcome: &str) {
        let subject = format!("CSR {} ", csr.name());
        self.once(&subject, format!("{subject}{outcome}"));
    }
}

impl Acceptance<'_> {
    pub async fn run(&self) -> Result<Vec<String>> {
        let (hub, name) = (&poller::lenient(self.hub), self.name);
        let mut log = Log(vec![format!(
            "Starting approve csrs for the cluster {name}"
        )]);
        let mut vigil = Poller::new(self.hub, self.step);
        let first_beat = heartbeat(hub, name).await?;
        let (mut approved_now, mut accepted_at) = (false, None);
        self.hub
            .events()
            .step(self.step, StepState::Running, "looking for its request");
        loop {
            let cluster = hub.get(&MANAGED_CLUSTERS, None, name).await?;
            let csrs = hub
                .list(&Resource::CSRS, None, &csr::of_cluster(name))
                .await?;
            let verdict = csr::judge(&csrs, name, self.policy);
            verdict
                .approved
                .iter()
                .for_each(|csr| log.csr(csr, "already approved"));
            verdict
                .denied
                .iter()
                .for_each(|csr| log.csr(csr, "already denied"));
            // With a token of its own, our agent's request is still to come and will settle it.
            if !verdict.rivals.is_empty() && self.policy.credential_id.is_none() {
                return Err(refusal(Finding {
                    severity: crate::finding::Severity::Certain,
                    ..obstacle(name, true, &verdict)
                }));
            }
            let has_asked = |cluster: &&Value| {
                !verdict.approve.is_empty()
                    || !verdict.approved.is_empty()
                    || !uses_csr(cluster)
                    || cluster.condition_is("ManagedClusterJoined", "True")
            };
            let Some(cluster) = cluster.as_ref().filter(has_asked) else {
                let finding = obstacle(name, cluster.is_some(), &verdict);
                if !self.wait || self.dry_run {
                    return Err(Failure::new(
                        Exit::Failed,
                        format!("no csr is approved yet for cluster {name}"),
                    )
                    .findings([finding]));
                }
                let reason = format!("waiting for {name} to ask");
                vigil
                    .pause(
                        poller::symptom(MANAGED_CLUSTERS.key(None, name), cluster, &reason),
                        Some(finding),
                    )
                    .await?;
                continue;
            };
            let pause = async |vigil: &mut Poller<'_>, reason: &str, known| {
                vigil
                    .pause(
                        poller::symptom(
                            MANAGED_CLUSTERS.key(None, name),
                            Some(cluster.clone()),
                            reason,
                        ),
                        known,
                    )
                    .await
            };
            if let Some(finding) = self.let_in(hub, cluster, &mut log).await? {
                pause(&mut vigil, "waiting for the hub's webhook", Some(finding)).await?;
                continue;
            }
            let held = accepted_at.get_or_insert_with(Instant::now).elapsed();
            let hold = reason_to_hold(cluster, &verdict.approve, hub.now(), held, self.wait);
            if let Some(reason) = hold.filter(|_| !self.dry_run) {
                pause(&mut vigil, reason, None).await?;
                continue;
            }
            let mut is_complete = true;
            for csr in &verdict.approve {
                match approve(hub, csr, self.dry_run).await {
                    // Someone wrote first, or our own reply was lost. The next look tells.
                    Err(error) if error.is_conflict() || error.is_not_found() => {
                        is_complete = false
                    }
                    approval => approval.map(|()| log.csr(csr, "approved"))?,
                }
                approved_now = true;
            }
            if is_complete
                && (!self.wait
                    || self.dry_run
                    || self
                        .is_available(cluster, first_beat, approved_now, &verdict)
                        .await?)
            {
                if !verdict.unfit.is_empty() {
                    self.hub.events().notice(unfit(name, &verdict));
                }
                return Ok(self.finish(log));
            }
            let known = (!verdict.unfit.is_empty() && !approved_now).then(|| unfit(name, &verdict));
            pause(
                &mut vigil,
                &format!("waiting for {name} to be available"),
                known,
            )
            .await?;
        }
    }

    /// Sets `hubAcceptsClient`. Returns the obstacle if that may work later.
    async fn let_in(
        &self,
        hub: &Cluster,
        cluster: &Value,
        log: &mut Log,
    ) -> Result<Option<Finding>> {
        let name = self.name;
        if cluster.is_true("spec.hubAcceptsClient") {
            log.once(
                "hubAcceptsClient",
                format!("hubAcceptsClient already set for managed cluster {name}"),
            );
            return Ok(None);
        }
        if !self.dry_run {
            match hub
                .merge_patch(
                    &MANAGED_CLUSTERS,
                    None,
                    name,
                    &json!({"spec": {"hubAcceptsClient": true}}),
                )
                .await
            {
                Err(error) if error.is_webhook_down() => {
                    let finding = Finding::may_heal(
                        "webhook-down",
                        "The hub's webhook does not answer, so no cluster can be accepted.",
                    );
                    return Ok(Some(finding.evidence(error.message).fix(format!(
                        "Find out why:\n  hubwright why -n {}",
                        super::HUB_NAMESPACE
                    ))));
                }
                patched => patched?,
            };
        }
        log.once(
            "hubAcceptsClient",
            format!("set hubAcceptsClient to true for managed cluster {name}"),
        );
        Ok(None)
    }

    /// After a rejoin the conditions still speak of the old agent, so the new one must be heard from.
    async fn is_available(
        &self,
        cluster: &Value,
        first_beat: Option<jiff::Timestamp>,
        approved_now: bool,
        verdict: &Verdict<'_>,
    ) -> Result<bool> {
        let hub = &poller::lenient(self.hub);
        if !verdict.approve.is_empty()
            || !cluster.condition_is(AVAILABLE, "True")
            || !cluster.condition_is("HubAcceptedManagedCluster", "True")
        {
            return Ok(false);
        }
        let has_beaten = first_beat.is_none() || heartbeat(hub, self.name).await? != first_beat;
        Ok(has_beaten || (!approved_now && is_alive(hub, cluster).await?))
    }

    fn finish(&self, mut log: Log) -> Vec<String> {
        let (state, detail) = match (self.dry_run, self.wait) {
            (true, _) => (StepState::Skipped, "would be accepted"),
            (false, true) => (StepState::Done, "accepted and available"),
            (false, false) => (StepState::Done, "accepted"),
        };
        self.hub.events().step(self.step, state, detail);
        log.0.extend((!self.dry_run).then(|| {
            format!(
                "Your managed cluster {} has joined the Hub successfully.",
                self.name
            )
        }));
        log.0
    }
}

/// Why an approval now would make the klusterlet available later than one in a moment.
fn reason_to_hold(
    cluster: &Value,
    csrs: &[&Value],
    now: jiff::Timestamp,
    held: Duration,
    wait: bool,
) -> Option<&'static str> {
    let is_fresh = |csr: &&Value| {
        csr.time("metadata.creationTimestamp")
            .is_some_and(|made| now.duration_since(made).as_secs() < 20)
    };
    let has_rights = cluster.condition_is("HubAcceptedManagedCluster", "True");
    // An agent whose new certificate is refused asks again only after 30 s, so its rights come first.
    if !csrs.is_empty() && !has_rights && (wait || held < RIGHTS_PATIENCE) {
        return Some("waiting for the hub to grant its rights");
    }
    (held < SETTLING && csrs.iter().any(is_fresh)).then_some("waiting for its agent to settle")
}

/// The request carries the version that was judged, so one that has changed since is not approved.
async fn approve(hub: &Cluster, csr: &Value, dry_run: bool) -> ApiResult<()> {
    let mut approved = csr.clone();
    let approval = json!({"type": "Approved", "status": "True", "reason": "HubwrightAccept", "message": "Approved by hubwright accept."});
    approved.set(
        "status.conditions",
        [csr.items("status.conditions"), &[approval]].concat(),
    );
    hub.send(
        &Request::put(
            format!("{}/approval", Resource::CSRS.object_path(None, csr.name())),
            &approved,
        )
        .dry_run(dry_run),
    )
    .await
    .map(drop)
}

fn unfit(name: &str, verdict: &Verdict<'_>) -> Finding {
    let finding = Finding::may_heal("csr-unfit", format!("{} for {name} cannot be approved.", text::count(verdict.unfit.len(), "request")))
        .fix("If you trust the sender, add --requesters NAME or --skip-approve-check. No flag allows a wrong signer or subject.");
    verdict
        .unfit
        .iter()
        .take(10)
        .fold(finding, |finding, (csr, reason)| {
            finding.evidence(format!("CSR {}: {reason}", csr.name()))
        })
}

/// Why there is nothing to approve.
fn obstacle(name: &str, is_registered: bool, verdict: &Verdict<'_>) -> Finding {
    if let Some((_, newest)) = verdict.rivals.last() {
        let command = text::shell_words([
            "hubwright",
            "accept",
            "--clusters",
            name,
            "--requesters",
            newest,
        ]);
        let finding = Finding::may_heal("csr-rivals", format!("More than one agent asks to be {name}."))
            .fix(format!("If one cluster was joined again, take its newest agent. If not, give each cluster its own name.\n  {command}"));
        let line = |(csr, agent): &(&Value, String)| {
            format!(
                "CSR {} at {}: {agent}",
                csr.name(),
                csr.text("metadata.creationTimestamp")
            )
        };
        return verdict
            .rivals
            .iter()
            .rev()
            .take(10)
            .map(line)
            .fold(finding, Finding::evidence);
    }
    if !verdict.unfit.is_empty() {
        return unfit(name, verdict);
    }
    let cause = match (is_registered, verdict.denied.len()) {
        (false, _) => format!("No cluster named {name} has asked to join this hub."),
        (true, 0) => format!("There is no CSR to approve for cluster {name}."),
        (true, _) => format!("Every request of {name} has been denied."),
    };
    Finding::may_heal("csr-missing", cause)
        .fix("Check the name. On that cluster, run join again with --wait: it shows what stops the agent.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approval_waits_for_the_rights_and_for_a_new_agent_to_settle() {
        let granted = json!({"status": {"conditions": [{"type": "HubAcceptedManagedCluster", "status": "True"}]}});
        let csr = json!({"metadata": {"creationTimestamp": "1970-01-01T00:00:00Z"}});
        let holds = |cluster: &Value, age, held, wait| {
            let now = jiff::Timestamp::from_second(age).unwrap();
            reason_to_hold(cluster, &[&csr], now, Duration::from_secs(held), wait).is_some()
        };
        assert!(holds(&granted, 1, 0, true));
        assert!(!holds(&granted, 3, 2, true));
        assert!(!holds(&granted, 60, 0, true));
        assert!(holds(&json!({}), 60, 30, true));
        assert!(holds(&json!({}), 60, 5, false));
        assert!(!holds(&json!({}), 60, 30, false));
    }
}
