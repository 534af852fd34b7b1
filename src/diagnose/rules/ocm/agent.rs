//! What a hub can tell about a cluster's agent.

use crate::cluster::Resource;
use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::diagnose::cause::describe_condition;
use crate::diagnose::context::RuleContext;
use crate::k8s::ocm::{HEARTBEAT_LEASE, ManagedCluster};
use crate::text;

pub(super) fn accept_command(name: &str) -> String {
    format!(
        "Run this on the hub:\n  hubwright accept --clusters {}",
        text::shell(name)
    )
}

pub(super) fn look_there(name: &str) -> String {
    format!("Run this on {name}:\n  hubwright why klusterlet/klusterlet")
}

/// Says how old the heartbeat is, if it is overdue. The hub's own conditions allow for five to be missed.
pub(super) fn missed_heartbeat(
    context: &RuleContext<'_>,
    cluster: ManagedCluster<'_>,
) -> Option<String> {
    let lease = context
        .object(&Resource::LEASES, Some(cluster.name()), HEARTBEAT_LEASE)
        .found()?;
    let last = ManagedCluster::heartbeat(lease)?;
    if !cluster.has_missed_heartbeat(last, context.moment.now) {
        return None;
    }
    Some(format!(
        "its last heartbeat was {}s ago, and one is due every {}s",
        context.age(Some(last)),
        cluster.heartbeat_period().as_secs()
    ))
}

/// The evidence that no agent is acting for the cluster of this name.
pub(super) fn absence(context: &RuleContext<'_>, name: &str) -> Option<String> {
    let entry = context.object(&MANAGED_CLUSTERS, None, name);
    if entry.is_absent() {
        return Some(format!("the hub has no ManagedCluster/{name}"));
    }

    let cluster = ManagedCluster(entry.found()?);
    if !cluster.is_accepted() {
        return Some(format!("the hub does not accept {name}"));
    }
    match cluster.availability() {
        None => Some(format!("{name} has not joined yet")),
        Some(available) if available.is_true() => missed_heartbeat(context, cluster),
        Some(available) => Some(describe_condition(available.0)),
    }
}
