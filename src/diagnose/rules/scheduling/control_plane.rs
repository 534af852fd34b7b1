//! A scheduler, or another part of the control plane, that does not run.

use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::created;
use crate::finding::FindingId;
use crate::k8s::Pod;
use crate::k8s::objects::{Lease, Placement};

/// Three times the default duration of a leader's lease.
const SILENT_SECONDS: i64 = 45;

pub(super) fn no_scheduler(context: &RuleContext<'_>, pod: Pod<'_>) -> Option<Cause> {
    match pod.scheduler_name() {
        "" | "default-scheduler" => no_default_scheduler(context, pod),
        name => {
            let sentence =
                format!("The pod asks for the scheduler {name}, which has not looked at it.");
            let cause = Cause::new(FindingId::SchedulerMissing, sentence)
                .fix("Install that scheduler, or remove spec.schedulerName.");
            context.has_lasted(created(pod.0), 4).then_some(cause)
        }
    }
}

fn no_default_scheduler(context: &RuleContext<'_>, pod: Pod<'_>) -> Option<Cause> {
    if !context.has_lasted(created(pod.0), 10) {
        return None;
    }

    let silence = silent_leader(context, "kube-scheduler");
    // Binding a volume also leaves a pod without a verdict.
    let may_be_binding = !Placement(pod.0).pvc_names().is_empty();
    if silence.is_none() && (may_be_binding || !context.has_lasted(created(pod.0), 40)) {
        return None;
    }

    let look = kubectl(Some("kube-system"), &["get", "pods,leases"]);
    let cause = Cause::new(
        FindingId::SchedulerMissing,
        "The cluster's scheduler has not looked at the pod.",
    )
    .remarks(silence)
    .fix(format!("Check kube-scheduler on the control plane:{look}"));
    Some(cause)
}

/// A sentence of evidence, if this part of the control plane has stopped renewing its lease.
pub(in crate::diagnose::rules) fn silent_leader(
    context: &RuleContext<'_>,
    name: &str,
) -> Option<String> {
    let lease = context
        .object(&Resource::LEASES, Some("kube-system"), name)
        .found()?;
    let renewed = Lease(lease).renewed_at()?;
    (context.age(Some(renewed)) > SILENT_SECONDS)
        .then(|| format!("Lease/{name} was last renewed at {renewed:.0}."))
}
