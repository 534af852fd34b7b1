//! Open Cluster Management: which hop between an agent and its hub fails, and what its resources say.

mod agent;
mod cluster;
mod connection;
mod lease_log;
mod link;
mod operator;
mod placement;
mod work;

use serde_json::Value;

use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::json::Json;
use crate::k8s::ocm::{
    ADDON_GROUP, CLUSTER_GROUP, Klusterlet, ManagedCluster, OPERATOR_GROUP, Placement, WORK_GROUP,
    Work, WorkReplicaSet,
};

/// The id of the note that nothing is broken, and the cluster only waits.
pub(super) const WAITING: FindingId = FindingId::WaitingForAccept;

/// A Klusterlet that only waits to be accepted counts as ready, and is still worth a word.
pub(in crate::diagnose) fn is_cut_off(object: &Value) -> bool {
    object.group() == OPERATOR_GROUP && Klusterlet(object).degraded_connection().is_some()
}

/// What only OCM's own reasons tell. A failed apply and unavailable pods are followed like any operator's.
pub(super) fn explain(context: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    match (object.group(), object.kind()) {
        (OPERATOR_GROUP, _) => operator::explain(context, object),
        (CLUSTER_GROUP, "ManagedCluster") => {
            Vec::from_iter(cluster::explain(context, ManagedCluster(object)))
        }
        (CLUSTER_GROUP, "Placement") => {
            Vec::from_iter(placement::explain(context, Placement(object)))
        }
        (WORK_GROUP, "ManifestWork") => work::explain(context, Work(object)),
        (WORK_GROUP, "ManifestWorkReplicaSet") => {
            work::explain_replica_set(context, WorkReplicaSet(object))
        }
        (ADDON_GROUP, "ManagedClusterAddOn") => work::explain_addon(context, object),
        _ => Vec::new(),
    }
}

/// For an object that is being deleted. `None` leaves it to the general rules, which look for a local controller.
pub(super) fn explain_deletion(context: &RuleContext<'_>, object: &Value) -> Option<Vec<Cause>> {
    match (object.group(), object.kind()) {
        (OPERATOR_GROUP, "Klusterlet") => Some(vec![operator::waits_for_managed_cluster(
            Klusterlet(object),
        )?]),
        _ => work::explain_deletion(context, object),
    }
}
