//! Removing a cluster's agent. What its works deployed keeps running, with nothing to update or remove it.

use serde_json::Value;

use super::decision::{Decision, command, command_lines, refusal, withdraw_command};
use super::namespace::{self, Contents};
use crate::cluster::ocm_kinds::KLUSTERLETS;
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{AppliedWork, Klusterlet, Work};
use crate::text;

/// What to do when works still run on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfInUse {
    Refuse,
    /// `--force`: remove the agent, and leave what it deployed running.
    Abandon,
}

/// What depends on one Klusterlet.
#[derive(Debug, Default)]
pub(crate) struct Agent {
    /// The context of the cluster that has the Klusterlet, for the commands in a fix.
    pub context: String,
    pub klusterlet: Value,
    /// The AppliedManifestWorks on the managed cluster, whichever agent made them.
    pub applied: Vec<Value>,
    /// The works that the hub has for this very cluster. `None` if the hub was not asked.
    pub on_hub: Option<Vec<Value>>,
    /// The namespaces that its operator deletes with it.
    pub namespaces: Vec<Contents>,
}

impl Agent {
    fn own_works(&self) -> Vec<AppliedWork<'_>> {
        self.applied
            .iter()
            .map(AppliedWork)
            .filter(|work| work.is_of_klusterlet(self.klusterlet.uid()))
            .collect()
    }

    fn cluster_name(&self) -> &str {
        Klusterlet(&self.klusterlet).cluster_name()
    }
}

/// Deletes the Klusterlet, unless works or other people's objects depend on it.
pub(crate) fn klusterlet(agent: &Agent, if_in_use: IfInUse) -> Result<Decision> {
    let mut decision = Decision::deleting(&KLUSTERLETS, [&agent.klusterlet], "named");
    decision.along = agent
        .namespaces
        .iter()
        .map(|contents| ObjectKey::of(&contents.namespace))
        .collect();
    // Once it is going, refusing would stop nothing.
    if agent.klusterlet.is_terminating() {
        return Ok(decision);
    }

    let works = agent.own_works();
    if !works.is_empty() {
        match if_in_use {
            IfInUse::Refuse => return Err(refusal(in_use(agent, &works))),
            IfInUse::Abandon => decision.notices.push(abandoned(agent, &works)),
        }
    }
    namespace::refuse_if_shared(&agent.klusterlet, &agent.namespaces)?;
    Ok(decision)
}

/// For a name that no klusterlet has. The cluster is still joined if one of the `others` is its own, so that is refused.
pub(crate) fn none_named(
    name: &str,
    others: &[Value],
    context: &str,
    hub_context: Option<&str>,
) -> Result<Option<Finding>> {
    if others.is_empty() {
        return Ok(None);
    }
    let others = others.iter().map(Klusterlet);
    let names = text::list(others.clone().map(Klusterlet::cluster_name), 5);
    let cause = format!("No klusterlet here is named {name}. This cluster has {names}.");
    let Some(own) = others.clone().find(|other| !other.is_hosted()) else {
        return Ok(Some(Finding::may_heal(FindingId::KlusterletMissing, cause)));
    };

    let mut words = vec![
        "unjoin",
        "--cluster-name",
        own.cluster_name(),
        "--context",
        context,
    ];
    words.extend(
        hub_context
            .into_iter()
            .flat_map(|hub| ["--hub-context", hub]),
    );
    Err(refusal(
        Finding::certain(FindingId::KlusterletMissing, cause).fix(format!(
            "If this is the cluster that is to leave:\n  {}",
            command(&words)
        )),
    ))
}

fn in_use(agent: &Agent, works: &[AppliedWork<'_>]) -> Finding {
    let cluster = agent.cluster_name();
    let names = text::list(works.iter().map(|work| work.work_name()), 5);
    let cause = format!("{cluster} still runs work from a hub: {names}.");
    let mut finding = Finding::certain(FindingId::ClusterInUse, cause);

    let mut withdrawals = Vec::new();
    for work in works {
        let withdrawal = withdrawal(agent, *work);
        let aside = if withdrawal.is_none() {
            " (the hub has no such work for this cluster)"
        } else {
            ""
        };
        finding = finding.evidence(format!("{}{aside}", ObjectKey::of(work.0)));
        withdrawals.extend(withdrawal);
    }

    let mut unjoin = vec!["unjoin", "--cluster-name", cluster];
    unjoin.extend(["--context", &agent.context, "--force"]);
    let unjoin = command(&unjoin);
    if withdrawals.is_empty() {
        return finding.fix(format!(
            "Remove the agent all the same, and leave what it deployed running:\n  {unjoin}"
        ));
    }
    finding.fix(format!(
        "On the hub, withdraw each. That also deletes what it deployed:{}\n\
         If the hub is gone or no longer has them, or to leave what they deployed running:\n  {unjoin}",
        command_lines(withdrawals)
    ))
}

/// The command that withdraws a work, unless the hub is known not to have it.
fn withdrawal(agent: &Agent, applied: AppliedWork<'_>) -> Option<String> {
    let name = applied.work_name();
    let owner = match &agent.on_hub {
        None => applied.owner(),
        Some(works) => Work(works.iter().find(|work| work.name() == name)?).owner(),
    };
    Some(withdraw_command(name, owner, agent.cluster_name()))
}

fn abandoned(agent: &Agent, works: &[AppliedWork<'_>]) -> Finding {
    let cause = format!(
        "What {} deployed on {} keeps running, with nothing to update it, except in the agent's own namespaces.",
        text::list(works.iter().map(|work| work.work_name()), usize::MAX),
        agent.cluster_name()
    );
    let commands = works.iter().map(|work| {
        let name = text::shell(work.0.name());
        format!("kubectl delete appliedmanifestwork {name}")
    });
    Finding::may_heal(FindingId::WorkAbandoned, cause).fix(format!(
        "To delete it later, run this on that cluster:{}",
        command_lines(commands)
    ))
}
