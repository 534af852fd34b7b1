//! The pods that a rollback may delete.

use serde_json::Value;

use super::DeleteTarget;
use crate::cluster::Resource;
use crate::k8s::{Pod, Workload};
use crate::manifest::Json;

/// A StatefulSet waits for ever for a pod that is not ready, even once its template has gone back. These are the pods
/// that it would replace if it did not. Their PVCs stay.
pub(crate) fn stuck_pods(set: &Value, pods: &[Value]) -> Vec<DeleteTarget> {
    let Some(wanted) = Workload(set).revision_to_roll_out() else {
        return Vec::new();
    };
    let stuck = pods.iter().filter(|pod| {
        pod.is_owned_by(set.uid())
            && !pod.is_terminating()
            && !Pod(pod).is_ready()
            && pod.label("controller-revision-hash") != Some(wanted)
            && Workload(set).rolls_out_to(pod.name())
    });
    stuck
        .map(|pod| {
            DeleteTarget::new(
                &Resource::PODS,
                pod,
                "stuck on the revision that is being undone",
            )
        })
        .collect()
}
