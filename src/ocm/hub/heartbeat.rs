//! Whether a cluster's agent works now. The hub calls it available for five missed heartbeats after it has gone.

use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::{ApiResult, Cluster, Filter, Resource};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::{HEARTBEAT_LEASE, ManagedCluster};
use crate::text;

/// When the agent last renewed its lease; `None` if there is none to read.
pub(in crate::ocm) async fn last(hub: &Cluster, name: &str) -> ApiResult<Option<Timestamp>> {
    match hub
        .get(&Resource::LEASES, Some(name), HEARTBEAT_LEASE)
        .await
    {
        Err(error) if error.is_forbidden() => Ok(None),
        lease => Ok(lease?.as_ref().and_then(ManagedCluster::heartbeat)),
    }
}

/// Whether the cluster is available, and has missed no heartbeat.
pub(in crate::ocm) async fn is_alive(
    hub: &Cluster,
    cluster: ManagedCluster<'_>,
) -> ApiResult<bool> {
    if !cluster.is_available() {
        return Ok(false);
    }
    let beat = last(hub, cluster.name()).await?;
    Ok(beat.is_none_or(|beat| !cluster.has_missed_heartbeat(beat, hub.now())))
}

/// A warning about those of `clusters` that the hub calls available although their heartbeat is overdue.
pub(crate) async fn silent_clusters(hub: &Cluster, clusters: &[Value]) -> Option<Finding> {
    let heartbeats = Filter::fields(format!("metadata.name={HEARTBEAT_LEASE}"));
    let leases = hub.list(&Resource::LEASES, None, &heartbeats).await.ok()?;

    let mut silent = Vec::new();
    for cluster in clusters.iter().map(ManagedCluster) {
        let lease = leases
            .iter()
            .find(|lease| lease.namespace() == Some(cluster.name()));
        if let Some(beat) = lease.and_then(ManagedCluster::heartbeat)
            && cluster.is_available()
            && cluster.has_missed_heartbeat(beat, hub.now())
        {
            silent.push(cluster.name());
        }
    }

    let subject = text::shell(&format!("managedcluster/{}", silent.first()?));
    let cause = format!(
        "The heartbeat of {} is overdue, which the hub does not show yet.",
        text::list(&silent, 5)
    );
    Some(
        Finding::may_heal(FindingId::ClusterSilent, cause)
            .fix(format!("Find out more:\n  hubwright why {subject}")),
    )
}
