//! Why `accept` approves nothing, or not yet.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::csr::{AgentRequest, Verdict};
use crate::finding::{Finding, FindingId};
use crate::k8s::ocm::{HUB_NAMESPACE, ManagedCluster};
use crate::text;

/// As an agent starts, its operator checks the hub twice. A certificate that comes meanwhile is looked at 30 s later.
const SETTLING: Duration = Duration::from_secs(2);
/// A request younger than this may be from an agent that is still starting.
const FRESH: SignedDuration = SignedDuration::from_secs(20);
/// A heartbeat bears the agent's time, and a request the hub's.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(30);
const MOST_SHOWN: usize = 10;

/// What the heartbeat says about the agent that has the name now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Incumbent {
    Gone,
    /// Its last heartbeat is recent, and the next is not due yet.
    Unknown,
    Working,
}

/// An agent that asks has no certificate, so a heartbeat after its request is another agent's.
pub(super) fn incumbent(
    cluster: ManagedCluster<'_>,
    request: &AgentRequest<'_>,
    first_seen: Timestamp,
    latest: Timestamp,
    now: Timestamp,
) -> Incumbent {
    let asked = request.csr.created().unwrap_or(now);
    if !cluster.is_available() || cluster.has_missed_heartbeat(latest, now) {
        Incumbent::Gone
    } else if latest != first_seen || latest.duration_since(asked) > CLOCK_TOLERANCE {
        Incumbent::Working
    } else {
        Incumbent::Unknown
    }
}

/// Why an approval now would make the klusterlet available later than one in a moment.
pub(super) fn reason_to_hold(
    cluster: ManagedCluster<'_>,
    requests: &[AgentRequest<'_>],
    now: Timestamp,
    held: Duration,
    patience: Duration,
) -> Option<&'static str> {
    // An agent whose new certificate is refused asks again only after 30 s, so its permissions come first.
    if !requests.is_empty() && !cluster.has_permissions() && held < patience {
        return Some("waiting for the hub to grant its permissions");
    }
    let mut made = requests.iter().filter_map(|request| request.csr.created());
    let is_starting = made.any(|made| now.duration_since(made) < FRESH);
    (held < SETTLING && is_starting).then_some("waiting for its agent to settle")
}

pub(super) fn webhook_down(error: String) -> Finding {
    let cause = "The hub's webhook does not answer, so no cluster can be accepted.";
    Finding::may_heal(FindingId::WebhookDown, cause)
        .evidence(error)
        .fix(format!("Find out why:\n  hubwright why -n {HUB_NAMESPACE}"))
}

pub(super) fn unfit(name: &str, verdict: &Verdict<'_>) -> Option<Finding> {
    if verdict.unfit.is_empty() {
        return None;
    }
    let count = text::count(verdict.unfit.len(), "request");
    let mut finding = Finding::may_heal(
        FindingId::CsrUnfit,
        format!("{count} for {name} cannot be approved."),
    );
    for (csr, reason) in verdict.unfit.iter().take(MOST_SHOWN) {
        finding = finding.evidence(format!("CSR {}: {reason}", csr.name()));
    }
    Some(finding.fix(
        "If you trust the sender, add --requesters NAME or --skip-approve-check. No flag allows a wrong signer or subject.",
    ))
}

pub(super) fn rivals(name: &str, verdict: &Verdict<'_>) -> Option<Finding> {
    let newest = verdict.rivals.last()?;
    let mut finding = Finding::may_heal(
        FindingId::CsrRivals,
        format!("More than one agent asks to be {name}."),
    );
    finding.evidence = verdict
        .rivals
        .iter()
        .rev()
        .take(MOST_SHOWN)
        .map(describe)
        .collect();
    Some(finding.fix(format!(
        "If one cluster was joined again, take its newest agent. If not, give each cluster its own name.\n  {}",
        accept_command(name, newest)
    )))
}

pub(super) fn working_rival(name: &str, request: &AgentRequest<'_>) -> Finding {
    let cause =
        format!("A new agent asks to be {name}, and the one that has that name still works.");
    Finding::certain(FindingId::CsrRivals, cause)
        .evidence(describe(request))
        .evidence(format!("{name} has renewed its lease on the hub since"))
        .fix(format!(
            "Unjoin the new cluster, join it under a name of its own, and delete its request:\n  kubectl delete csr {}\n\
             To give it all the works and Secrets of {name} instead:\n  {}",
            text::shell(request.csr.name()),
            accept_command(name, request)
        ))
}

fn describe(request: &AgentRequest<'_>) -> String {
    let when = request.csr.created().map(|made| format!(" at {made}"));
    format!(
        "CSR {}{}: {}",
        request.csr.name(),
        when.unwrap_or_default(),
        request.agent
    )
}

fn accept_command(name: &str, request: &AgentRequest<'_>) -> String {
    let words = ["accept", "--clusters", name, "--requesters", &request.agent];
    format!("hubwright {}", text::shell_words(words))
}

/// Why there is nothing to approve.
pub(super) fn nothing_to_approve(
    name: &str,
    cluster: Option<ManagedCluster<'_>>,
    verdict: &Verdict<'_>,
) -> Finding {
    if let Some(finding) = rivals(name, verdict).or_else(|| unfit(name, verdict)) {
        return finding;
    }
    let cause = match cluster {
        None => format!("No cluster named {name} has asked to join this hub."),
        Some(_) if verdict.denied.is_empty() => {
            format!("There is no CSR to approve for cluster {name}.")
        }
        Some(_) => format!("Every request of {name} has been denied."),
    };
    Finding::may_heal(FindingId::CsrMissing, cause)
        .fix("Check the name. On that cluster, run join again with --wait: it shows what stops the agent.")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::ocm::Csr;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn csr() -> Value {
        json!({"metadata": {"name": "edge-x", "creationTimestamp": at(100).to_string()}})
    }

    fn request<'a>(csr: &'a Value, id: &str) -> AgentRequest<'a> {
        let agent = format!("system:open-cluster-management:edge:{id}");
        AgentRequest {
            csr: Csr(csr),
            agent,
        }
    }

    fn cluster(condition: &str) -> Value {
        json!({"status": {"conditions": [{"type": condition, "status": "True"}]}})
    }

    #[test]
    fn approval_waits_for_the_permissions_and_for_a_new_agent_to_settle() {
        let csr = csr();
        for (condition, age, held, patience, holds) in [
            ("HubAcceptedManagedCluster", 1, 0, 99, true),
            ("HubAcceptedManagedCluster", 3, 2, 99, false),
            ("HubAcceptedManagedCluster", 60, 0, 99, false),
            ("", 60, 30, 99, true),
            ("", 60, 30, 10, false),
        ] {
            let reason = reason_to_hold(
                ManagedCluster(&cluster(condition)),
                &[request(&csr, "a")],
                at(100 + age),
                Duration::from_secs(held),
                Duration::from_secs(patience),
            );
            assert_eq!(
                reason.is_some(),
                holds,
                "{condition} {age} {held} {patience}"
            );
        }
    }

    #[test]
    fn only_a_heartbeat_after_the_request_shows_a_rival() {
        let csr = csr();
        let available = cluster("ManagedClusterConditionAvailable");
        for (first_seen, latest, now, expected) in [
            (90, 90, 110, Incumbent::Unknown),
            (90, 150, 151, Incumbent::Working),
            (400, 400, 410, Incumbent::Working),
            (90, 90, 181, Incumbent::Gone),
        ] {
            let entry = ManagedCluster(&available);
            let found = incumbent(
                entry,
                &request(&csr, "b"),
                at(first_seen),
                at(latest),
                at(now),
            );
            assert_eq!(found, expected, "{first_seen} {latest} {now}");
        }
    }

    #[test]
    fn each_obstacle_as_printed() {
        let csr = csr();
        let several = Verdict {
            rivals: vec![request(&csr, "a"), request(&csr, "b")],
            ..Verdict::default()
        };
        let stranger = Verdict {
            unfit: vec![(Csr(&csr), "it asks to be in the group admins".into())],
            ..Verdict::default()
        };
        insta::assert_snapshot!(crate::report::describe(&[
            nothing_to_approve("edge", None, &Verdict::default()),
            nothing_to_approve("edge", None, &stranger),
            nothing_to_approve("edge", None, &several),
            working_rival("edge", &request(&csr, "b")),
            webhook_down("failed calling webhook: connection refused".into()),
        ]));
    }
}
