//! From a workload to the pods of its current revision, or to why it has none.

mod pods;
mod rollout;

use serde_json::Value;

pub(super) use pods::{commonest_cause, pods_of};

use super::{admission, created, scheduling};
use crate::diagnose::cause::{Cause, kubectl, kubectl_on};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::objects::Rollout;
use crate::k8s::{Pod, Workload};
use crate::manifest::{Json, ObjectKey};
use pods::Pods;

const RECENT_SECONDS: i64 = 600;

pub(super) fn explain(context: &RuleContext<'_>, workload: &Value) -> Vec<Cause> {
    if Workload(workload).is_paused() {
        return vec![paused(&ObjectKey::of(workload))];
    }
    let Some(pods) = pods_of(context, workload) else {
        return Vec::from_iter(unattended(context, workload));
    };
    let (failed, live): (Vec<&Value>, Vec<&Value>) = pods
        .current
        .iter()
        .partition(|pod| Pod(pod).phase() == "Failed");

    let mut causes: Vec<Cause> = commonest_cause(context, &live)
        .into_iter()
        .map(|cause| rollout::with_old_pods(context, workload, &pods, cause))
        .collect();
    if causes.is_empty() && lacks_pods(workload, &pods, live.len()) {
        causes = admission::of_pods(context, workload, pods.creator);
    }
    if !causes.is_empty() {
        return causes;
    }

    rollout::held_by_leaving_pod(context, &pods)
        .or_else(|| Some(vec![rollout::held_by_old_pod(context, workload, &pods)?]))
        .unwrap_or_else(|| of_failed_pods(context, failed))
}

fn paused(key: &ObjectKey) -> Cause {
    Cause::new(
        FindingId::RolloutPaused,
        format!("The rollout of {key} is paused."),
    )
    .fix(format!("Resume it:{}", kubectl_on("rollout resume", key)))
}

fn lacks_pods(workload: &Value, pods: &Pods<'_>, live: usize) -> bool {
    // A Deployment's old pods belong to another ReplicaSet.
    let existing = match workload.kind() {
        "Deployment" => live,
        _ => live + pods.old.len(),
    };
    let wanted = Rollout(pods.creator).wanted_pods().max(1);
    i64::try_from(existing).is_ok_and(|existing| existing < wanted)
}

/// A failed pod is replaced, and stays listed for days. So only recent ones count, and none for certain.
fn of_failed_pods(context: &RuleContext<'_>, mut failed: Vec<&Value>) -> Vec<Cause> {
    failed
        .retain(|pod| context.age(created(pod)) < RECENT_SECONDS && context.is_fresh(created(pod)));
    let causes = commonest_cause(context, &failed).into_iter();
    causes.map(|cause| cause.certain_if(false)).collect()
}

fn unattended(context: &RuleContext<'_>, workload: &Value) -> Option<Cause> {
    let since = context.awaited_since(workload);
    if Rollout(workload).is_observed() || !context.has_lasted(since, 10) {
        return None;
    }
    let silence = scheduling::silent_leader(context, "kube-controller-manager");
    if silence.is_none() && !context.has_lasted(since, 40) {
        return None;
    }

    let look = kubectl(Some("kube-system"), &["get", "pods,leases"]);
    let cause = Cause::new(
        FindingId::ControllersDown,
        "The cluster's controller manager is not acting on changes.",
    )
    .fact("its status has not caught up with its spec")
    .remarks(silence)
    .fix(format!(
        "Check kube-controller-manager on the control plane:{look}"
    ));
    Some(cause)
}
