//! How the pods of the previous version bear on a rollout.

use serde_json::Value;

use super::pods::Pods;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::{explain, scheduling};
use crate::finding::FindingId;
use crate::k8s::Pod;
use crate::k8s::objects::{Event, Rollout};
use crate::manifest::{Json, ObjectKey};
use crate::text;

const MOST_LOOKED_AT: usize = 3;

/// Adds to the cause of a new pod that old ones still serve, and may be in its way.
pub(super) fn with_old_pods(
    context: &RuleContext<'_>,
    workload: &Value,
    pods: &Pods<'_>,
    cause: Cause,
) -> Cause {
    let serving = pods.old.iter().filter(|pod| Pod(pod).is_ready()).count();
    if cause.is_indirect() || serving == 0 {
        return cause;
    }

    let verb = if serving == 1 { "is" } else { "are" };
    let count = text::count(serving, "pod");
    let cause = cause.remark(format!(
        "{count} of the previous version {verb} still ready."
    ));

    let mut new_pods = pods
        .current
        .iter()
        .filter(|pod| !Pod(pod).is_ready())
        .take(MOST_LOOKED_AT);
    if workload.kind() != "Deployment"
        || !new_pods.any(|pod| wants_what_another_has(context, pod, &cause))
    {
        return cause;
    }
    cause.or_also(
        "The old pod may be what is in the way, and it stays until the new one is ready. \
         To let it go first, set spec.strategy.rollingUpdate.maxUnavailable to 1.",
    )
}

/// Room on a node, a host port, or a volume that only one node can attach.
fn wants_what_another_has(context: &RuleContext<'_>, pod: &Value, cause: &Cause) -> bool {
    match cause.finding.id {
        FindingId::NoNodeFits => scheduling::is_crowded_out(context, pod),
        FindingId::MountFailed => {
            let failure = context.warning(pod, &["FailedAttachVolume"]);
            failure.is_some_and(|event| Event(event).message().contains("Multi-Attach"))
        }
        _ => false,
    }
}

/// The causes of the first pod that is slow to be deleted.
pub(super) fn held_by_leaving_pod(
    context: &RuleContext<'_>,
    pods: &Pods<'_>,
) -> Option<Vec<Cause>> {
    let all = pods.old.iter().chain(&pods.current);
    all.filter(|pod| pod.is_terminating())
        .take(MOST_LOOKED_AT)
        .map(|pod| explain(context, pod))
        .find(|causes| !causes.is_empty())
}

/// An old pod that is not ready, and that its controller will not replace.
pub(super) fn held_by_old_pod(
    context: &RuleContext<'_>,
    workload: &Value,
    pods: &Pods<'_>,
) -> Option<Cause> {
    let why = if Rollout(workload).updates_on_delete() {
        "replaces a pod only when it is deleted"
    } else if workload.kind() == "StatefulSet" {
        "does not replace a pod that is not ready"
    } else {
        return None;
    };

    let old = pods
        .old
        .iter()
        .find(|pod| !pod.is_terminating() && !Pod(pod).is_ready())?;
    let trouble = explain(context, old).into_iter().next();
    let patience = if trouble.is_some() { 2 } else { 30 };
    if !context.is_overdue(context.awaited_since(workload), patience) {
        return None;
    }

    let key = ObjectKey::of(workload);
    let sentence = format!(
        "Pod/{} is from the previous version, and {key} {why}.",
        old.name()
    );
    let delete = kubectl(old.namespace(), &["delete", "pod", old.name()]);
    let cause = Cause::new(FindingId::RolloutStuck, sentence)
        .remarks(trouble.map(|trouble| format!("The old pod's trouble: {}", trouble.finding.cause)))
        .fix(format!(
            "Delete it, and it comes back as the new version:{delete}"
        ));
    Some(cause.of(old))
}
