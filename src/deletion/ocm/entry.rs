//! Removing a cluster's entry from its hub, which deletes every work of that name's cluster.

use serde_json::Value;

use super::decision::{Decision, command, command_lines, refusal, withdraw_command};
use crate::cluster::Resource;
use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{Klusterlet, ManagedCluster, Work};
use crate::text;

/// What a cluster's klusterlet of the entry's name has to do with the hub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Tie {
    /// There is no such klusterlet.
    None,
    /// It was pointed at the hub with this address.
    OtherHub(String),
    /// It has asked this hub, and has no certificate.
    Asking,
    /// It holds this hub's certificate for the name.
    Registered,
}

/// What is known about the cluster that is being unjoined.
#[derive(Clone, Debug)]
pub(crate) struct Claimant {
    /// The UID of its `kube-system`.
    pub identity: String,
    pub tie: Tie,
    /// Whether its CA is the one that the entry's agent reported.
    pub has_the_ca: bool,
    /// Whether the hub has approved more than one agent for the name.
    pub may_have_rival: bool,
}

/// Whose an entry is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    Ours,
    /// Ours, unless its heartbeat goes on when our agent is gone.
    OursIfSilent,
    /// Another cluster's, or not shown to be ours, for this reason.
    Foreign(String),
}

/// Judges by our own mark, and without one, by who holds a certificate for the name.
pub(crate) fn ownership(entry: ManagedCluster<'_>, claimant: &Claimant) -> Ownership {
    let is_shared = entry.is_shared();
    match entry.owner() {
        Some(owner) if owner == claimant.identity && is_shared => return Ownership::OursIfSilent,
        Some(owner) if owner == claimant.identity => return Ownership::Ours,
        Some(_) => return Ownership::Foreign("it is marked as another cluster's".to_owned()),
        None => {}
    }

    match &claimant.tie {
        Tie::Registered if is_shared || claimant.may_have_rival => Ownership::OursIfSilent,
        Tie::Registered => Ownership::Ours,
        Tie::Asking if !entry.has_joined() => Ownership::Ours,
        Tie::None if claimant.has_the_ca => Ownership::OursIfSilent,
        Tie::Asking => Ownership::Foreign("another agent has joined under that name".to_owned()),
        Tie::OtherHub(server) => Ownership::Foreign(format!("this cluster is joined to {server}")),
        Tie::None => Ownership::Foreign(format!(
            "this cluster has no klusterlet named {}",
            entry.name()
        )),
    }
}

/// A cluster's entry, and what hangs on it.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// The hub's context, for the commands in a fix.
    pub context: String,
    pub cluster: Value,
    pub csrs: Vec<Value>,
    pub works: Vec<Value>,
    pub addons: Vec<Value>,
}

/// Refuses an unjoin that has the wrong cluster or the wrong hub, before anything is deleted on either.
///
/// A cluster that merely shares the name on this hub may leave. The entry then stays.
pub(crate) fn refuse_mix_up(entry: &Entry, ownership: &Ownership, tie: &Tie) -> Result<()> {
    match (ownership, tie) {
        (Ownership::Foreign(reason), Tie::None | Tie::OtherHub(_)) => Err(mix_up(entry, reason)),
        _ => Ok(()),
    }
}

/// Refuses to take a cluster from the hub that it works for, when another hub was named.
pub(crate) fn refuse_other_hub(klusterlet: Option<Klusterlet<'_>>, tie: &Tie) -> Result<()> {
    let Tie::OtherHub(server) = tie else {
        return Ok(());
    };
    if !klusterlet.is_some_and(Klusterlet::is_connected) {
        return Ok(());
    }
    let cause = format!("The cluster is joined to {server}, which is not the hub that was named.");
    Err(refusal(
        Finding::certain(FindingId::JoinedElsewhere, cause).fix(
            "Check --context and --hub-context. To remove only the agent, leave out --hub-context.",
        ),
    ))
}

fn mix_up(entry: &Entry, reason: &str) -> Failure {
    let name = entry.cluster.name();
    let cause = format!("The {name} on {} may be another cluster.", entry.context);
    let finding = Finding::certain(FindingId::ClusterNameTaken, cause).evidence(reason);
    refusal(finding.fix(format!(
        "Check --context and --hub-context. {}",
        how_to_delete(entry)
    )))
}

fn how_to_delete(entry: &Entry) -> String {
    let name = entry.cluster.name();
    let words = [
        "--context",
        &entry.context,
        "delete",
        "managedcluster",
        name,
    ];
    format!(
        "If that cluster is gone for good, this removes the entry and its works:\n  kubectl {}",
        text::shell_words(words)
    )
}

/// Refuses while the hub has works for the cluster that its agent has not reported, as when it is cut off.
pub(crate) fn refuse_while_it_has_works(entry: &Entry) -> Result<()> {
    if entry.works.is_empty() {
        return Ok(());
    }
    let name = entry.cluster.name();
    let cause = format!("The hub still has work for {name}: {}.", work_names(entry));
    Err(refusal(
        Finding::certain(FindingId::ClusterInUse, cause).fix(format!(
            "On the hub, withdraw each. That also deletes what it deployed:{}\n\
         To remove only the agent, add --force.",
            command_lines(withdrawals(entry))
        )),
    ))
}

/// Deletes the entry and its certificate requests, if it is ours and no work would go with it.
pub(crate) fn managed_cluster(entry: &Entry, ownership: &Ownership) -> Decision {
    let name = entry.cluster.name();
    if let Ownership::Foreign(reason) = ownership {
        let cause = format!("The entry {name} stays on the hub, because {reason}.");
        return Decision::keep(
            Finding::may_heal(FindingId::HubEntryKept, cause).fix(how_to_delete(entry)),
        );
    }
    if !entry.works.is_empty() {
        return Decision::keep(kept_for_works(entry));
    }

    let mut decision = Decision::deleting(&MANAGED_CLUSTERS, [&entry.cluster], "unjoined");
    decision.delete(&Resource::CSRS, &entry.csrs, "of an agent that is gone");
    decision.along = entry.addons.iter().map(ObjectKey::of).collect();
    decision
}

/// Deletes the requests that are left under a name that no cluster has any more.
pub(crate) fn stray_requests(csrs: &[Value]) -> Decision {
    Decision::deleting(&Resource::CSRS, csrs, "of a cluster that is gone")
}

fn kept_for_works(entry: &Entry) -> Finding {
    let name = entry.cluster.name();
    let cause = format!(
        "The entry {name} stays on the hub, because it still has work: {}.",
        work_names(entry)
    );
    // With the agent gone, nothing else removes a work's finalizer.
    let forced = entry
        .works
        .iter()
        .map(|work| command(&["delete", "work", work.name(), "--cluster", name, "--force"]));
    let of_owners = entry.works.iter().map(Work).filter_map(|work| {
        let owner = work.owner()?;
        Some(withdraw_command(work.name(), Some(owner), name))
    });
    Finding::may_heal(FindingId::HubEntryKept, cause).fix(format!(
        "Run this on the hub, and then unjoin again:{}",
        command_lines(of_owners.chain(forced))
    ))
}

fn work_names(entry: &Entry) -> String {
    text::list(entry.works.iter().map(Json::name), usize::MAX)
}

fn withdrawals(entry: &Entry) -> impl Iterator<Item = String> {
    let works = entry.works.iter().map(Work);
    works.map(|work| withdraw_command(work.name(), work.owner(), work.cluster()))
}
