//! Removing a hub. Its operator deletes every OCM CRD, and each agent then deletes what its works deployed.

use serde_json::Value;

use super::decision::{Decision, command, command_lines, withdraw_command};
use super::namespace::{self, Contents};
use crate::cluster::Resource;
use crate::cluster::ocm_kinds::CLUSTER_MANAGERS;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{ManagedCluster, OperatorResource, Work};
use crate::text;

/// What depends on a hub.
#[derive(Debug, Default)]
pub(crate) struct Hub {
    /// The hub's context, for the commands in a fix.
    pub context: String,
    pub clusters: Vec<Value>,
    pub works: Vec<Value>,
}

/// Deletes the ClusterManager, unless a cluster depends on it. `data` is every object of the hub's own kinds.
pub(crate) fn cluster_manager(
    manager: &Value,
    hub: &Hub,
    data: &[Value],
    components: &[Contents],
) -> Result<Decision> {
    // Once it is going, refusing would stop nothing.
    if !manager.is_terminating() {
        refuse_while_in_use(hub)?;
        namespace::refuse_if_shared(manager, components)?;
    }

    let namespaces = components.iter().map(|contents| &contents.namespace);
    let mut along: Vec<ObjectKey> = data.iter().chain(namespaces).map(ObjectKey::of).collect();
    // The operator leaves the CRDs that it shares with other projects.
    let own_crds = OperatorResource(manager)
        .crds()
        .filter(|name| name.ends_with(".open-cluster-management.io"));
    along.extend(own_crds.map(|name| Resource::CRDS.key(None, name)));
    Ok(Decision {
        along,
        ..Decision::deleting(&CLUSTER_MANAGERS, [manager], "named")
    })
}

/// Refuses while a cluster is available, or has works: an offline one would lose its workloads when it returns.
pub(crate) fn refuse_while_in_use(hub: &Hub) -> Result<()> {
    let findings: Vec<Finding> = [works_remain(hub), clusters_remain(hub)]
        .into_iter()
        .flatten()
        .collect();
    if findings.is_empty() {
        return Ok(());
    }
    let message =
        "Please detach all managed clusters from the hub control plane. Nothing was deleted.";
    Err(Failure::new(Exit::Refused, message).findings(findings))
}

/// Names each cluster's works, and how to delete them.
pub(super) fn works_remain(hub: &Hub) -> Option<Finding> {
    let works: Vec<Work<'_>> = hub.works.iter().map(Work).collect();
    if works.is_empty() {
        return None;
    }

    let cause = format!(
        "The hub still has {}. Each cluster would delete what they deployed, an offline one when it returns.",
        text::count(works.len(), "work")
    );
    let mut finding = Finding::certain(FindingId::HubHasWorks, cause);
    for of_cluster in works.chunk_by(|one, next| one.cluster() == next.cluster()) {
        let cluster = of_cluster.first().map_or("", |work| work.cluster());
        let names = text::list(of_cluster.iter().map(|work| work.name()), usize::MAX);
        let state = if is_available(hub, cluster) {
            ""
        } else {
            " (not available)"
        };
        finding = finding.evidence(format!("{cluster}{state}: {names}"));
    }

    let context = text::shell(&hub.context);
    let commands = works.iter().map(|work| {
        let withdraw = withdraw_command(work.name(), work.owner(), work.cluster());
        format!("{withdraw} --context {context}")
    });
    Some(finding.fix(format!(
        "Delete them first, which deletes what they deployed:{}\n\
         To keep that running, first unjoin its cluster with --force. Where the agent is gone, add --force to delete work.",
        command_lines(commands)
    )))
}

fn is_available(hub: &Hub, name: &str) -> bool {
    hub.clusters
        .iter()
        .map(ManagedCluster)
        .any(|cluster| cluster.name() == name && cluster.is_available())
}

fn clusters_remain(hub: &Hub) -> Option<Finding> {
    let names: Vec<&str> = hub
        .clusters
        .iter()
        .filter(|cluster| ManagedCluster(cluster).is_available() && !cluster.is_terminating())
        .map(Json::name)
        .collect();
    let first = names.first()?;

    let unjoin = command(&[
        "unjoin",
        "--cluster-name",
        first,
        "--hub-context",
        &hub.context,
    ]);
    let delete = text::shell_words(["--context", &hub.context, "delete", "managedcluster", first]);
    let cause = format!("The hub still manages {}.", text::list(&names, 5));
    Some(Finding::certain(FindingId::HubInUse, cause).fix(format!(
        "Unjoin each, with that cluster's own context:\n  {unjoin} --context CONTEXT\n\
         One that has left already stays available for five minutes. Remove it now with:\n  kubectl {delete}"
    )))
}
