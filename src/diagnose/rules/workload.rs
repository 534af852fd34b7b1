//! From a workload to the pods of its current revision, or to why it has none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::container::Container;
use super::{admission, created, scheduling};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, kubectl_on};
use crate::diagnose::context::RuleContext;
use crate::manifest::{Json, ObjectKey};
use crate::text;

const REVISION: &str = "deployment.kubernetes.io/revision";
/// Pods in the same state have the same cause, so one of each is looked at, for this many states.
const MOST_STATES: usize = 3;

pub(super) struct Pods<'a> {
    pub current: Vec<&'a Value>,
    pub old: Vec<&'a Value>,
    /// What makes the current pods: the workload itself, or a Deployment's ReplicaSet.
    maker: &'a Value,
}

fn is_observed(workload: &Value) -> bool {
    workload.kind() == "Job"
        || workload.int("status.observedGeneration") >= workload.int("metadata.generation")
}

/// `None` while it cannot be told which pods are current.
pub(super) fn pods_of<'a>(inquiry: &RuleContext<'a>, workload: &'a Value) -> Option<Pods<'a>> {
    if !is_observed(workload) {
        return None;
    }
    let owned = |owner| inquiry.owned(&Resource::PODS, owner);
    if workload.kind() == "Deployment" {
        // Asked for here so that both lists come in one round.
        owned(workload);
        let sets = inquiry.owned(&Resource::REPLICA_SETS, workload)?;
        let (new, old): (Vec<_>, Vec<_>) = sets
            .into_iter()
            .partition(|set| set.annotation(REVISION) == workload.annotation(REVISION));
        let maker = *new.first()?;
        return Some(Pods {
            current: owned(maker)?,
            old: old.into_iter().filter_map(owned).flatten().collect(),
            maker,
        });
    }
    let (label, revision) = match workload.kind() {
        "StatefulSet" => (
            "controller-revision-hash",
            workload.at("status.updateRevision").as_str(),
        ),
        "DaemonSet" => (
            "pod-template-generation",
            workload.annotation("deprecated.daemonset.template.generation"),
        ),
        _ => ("", None),
    };
    let (current, old) = owned(workload)?
        .into_iter()
        .partition(|pod| revision.is_none() || pod.label(label) == revision);
    Some(Pods {
        current,
        old,
        maker: workload,
    })
}

pub(super) fn explain(inquiry: &RuleContext<'_>, workload: &Value) -> Vec<Cause> {
    if workload.is_true("spec.paused") {
        let fix = format!(
            "Resume it:{}",
            kubectl_on("rollout resume", &ObjectKey::of(workload))
        );
        return vec![
            Cause::new(
                "rollout-paused",
                format!("The rollout of {} is paused.", ObjectKey::of(workload)),
            )
            .fix(fix),
        ];
    }
    let Some(pods) = pods_of(inquiry, workload) else {
        return Vec::from_iter(unattended(inquiry, workload));
    };
    let (dead, live): (Vec<_>, Vec<_>) = pods
        .current
        .iter()
        .partition(|pod| pod.text("status.phase") == "Failed");
    let mut causes = commonest_cause(inquiry, &live);
    if !pods.old.is_empty() {
        causes = causes
            .into_iter()
            .map(|cause| during_rollout(cause, workload, &pods))
            .collect();
    }
    let wanted = pods
        .maker
        .int("spec.replicas")
        .or(workload.int("status.desiredNumberScheduled"))
        .unwrap_or(1);
    let existing = live.len()
        + if workload.kind() == "Deployment" {
            0
        } else {
            pods.old.len()
        };
    if causes.is_empty() && i64::try_from(existing).is_ok_and(|existing| existing < wanted.max(1)) {
        causes = admission::of_pods(inquiry, workload, pods.maker);
    }
    if causes.is_empty() {
        causes = held_by_old_pod(inquiry, workload, &pods);
    }
    if causes.is_empty() {
        // A dead pod is replaced, and stays listed for days.
        let recent: Vec<_> = dead
            .into_iter()
            .filter(|pod| inquiry.age(created(pod)) < 600 && inquiry.is_fresh(created(pod)))
            .collect();
        causes = commonest_cause(inquiry, &recent)
            .into_iter()
            .map(|cause| cause.certain_if(false))
            .collect();
    }
    causes
}

fn state_of(pod: &Value) -> (u8, String) {
    let containers = Container::all_of(pod);
    let has_failed = |container: &Container<'_>| {
        container.last_run().is_some() && !(container.is_init && container.has_succeeded())
    };
    let waits = containers
        .iter()
        .map(Container::waiting_reason)
        .find(|reason| !matches!(*reason, "" | "PodInitializing" | "ContainerCreating"));
    match (
        containers.iter().find(|container| has_failed(container)),
        waits,
    ) {
        (Some(failed), _) => (0, failed.name().to_owned()),
        (_, Some(reason)) => (
            1,
            if reason.contains("Image") {
                "image"
            } else {
                reason
            }
            .to_owned(),
        ),
        _ if pod.text("spec.nodeName").is_empty() => (3, String::new()),
        _ if pod.condition_is("Ready", "True") => (4, String::new()),
        _ => (
            2,
            format!("{} {}", pod.text("status.phase"), pod.text("status.reason")),
        ),
    }
}

/// One workload has one finding. What goes wrong inside a pod comes before pods that only find no room.
pub(super) fn commonest_cause(inquiry: &RuleContext<'_>, pods: &[&Value]) -> Vec<Cause> {
    let mut states: BTreeMap<(u8, String), Vec<&Value>> = BTreeMap::new();
    for pod in pods
        .iter()
        .filter(|pod| !pod.is_terminating() && pod.text("status.phase") != "Succeeded")
    {
        states.entry(state_of(pod)).or_default().push(pod);
    }
    let mut found = Vec::new();
    for alike in states.values_mut().take(MOST_STATES) {
        // The same pod each time, so that its log is read once; of a Job's tries, the last.
        alike.sort_by_cached_key(|pod| {
            let is_dead = pod.text("status.phase") == "Failed";
            (
                pod.condition_is("Ready", "True"),
                Reverse(created(pod).filter(|_| is_dead)),
                created(pod),
                pod.name(),
            )
        });
        let causes = alike
            .first()
            .map(|pod| super::explain(inquiry, pod))
            .unwrap_or_default();
        found.extend((!causes.is_empty()).then_some((causes, alike.len())));
    }
    found.sort_by_key(|(causes, _)| causes.iter().map(|cause| cause.finding.severity).min());
    let mut found = found.into_iter();
    let Some((causes, count)) = found.next() else {
        return Vec::new();
    };
    let is_new = |other: &&Cause| {
        causes
            .iter()
            .all(|cause| cause.finding.id != other.finding.id)
    };
    let others: Vec<String> = found
        .filter_map(|(others, count)| {
            Some(format!(
                "For {}: {}",
                text::count(count, "other pod"),
                others.iter().find(is_new)?.finding.cause
            ))
        })
        .collect();
    let counted = |cause: Cause| {
        if count > 1 {
            cause.noting(format!("and {} more", count - 1))
        } else {
            cause
        }
    };
    causes
        .into_iter()
        .map(counted)
        .map(|cause| {
            if cause.is_indirect() {
                cause
            } else {
                cause.remarks(others.clone())
            }
        })
        .collect()
}

fn during_rollout(cause: Cause, workload: &Value, pods: &Pods<'_>) -> Cause {
    let serving = pods
        .old
        .iter()
        .filter(|pod| pod.condition_is("Ready", "True"))
        .count();
    if cause.is_indirect() || serving == 0 {
        return cause;
    }
    let verb = if serving == 1 { "is" } else { "are" };
    let cause = cause.remark(format!(
        "{} of the previous version {verb} still ready.",
        text::count(serving, "pod")
    ));
    let is_crowded_out = ["anti-affinity", "host port", "is free", "another node"]
        .iter()
        .any(|sign| cause.finding.cause.contains(sign));
    if is_crowded_out && workload.kind() == "Deployment" {
        return cause.or_also(
            "The old pod may be what is in the way, and it stays until the new one is ready. To let it go first, set \
             spec.strategy.rollingUpdate.maxUnavailable to 1.",
        );
    }
    cause
}

fn held_by_old_pod(inquiry: &RuleContext<'_>, workload: &Value, pods: &Pods<'_>) -> Vec<Cause> {
    let leaving = pods
        .old
        .iter()
        .chain(&pods.current)
        .filter(|pod| pod.is_terminating());
    if let Some(causes) = leaving
        .take(MOST_STATES)
        .map(|pod| super::explain(inquiry, pod))
        .find(|causes| !causes.is_empty())
    {
        return causes;
    }
    let key = ObjectKey::of(workload);
    let is_manual = workload.text("spec.updateStrategy.type") == "OnDelete";
    let is_stuck = |pod: &&&Value| !pod.is_terminating() && !pod.condition_is("Ready", "True");
    let Some(old) = pods
        .old
        .iter()
        .find(is_stuck)
        .filter(|_| is_manual || key.kind == "StatefulSet")
    else {
        return Vec::new();
    };
    let own = super::explain(inquiry, old).into_iter().next();
    if !inquiry.is_overdue(
        inquiry.awaited_since(workload),
        if own.is_some() { 2 } else { 30 },
    ) {
        return Vec::new();
    }
    let why = if is_manual {
        "replaces a pod only when it is deleted"
    } else {
        "does not replace a pod that is not ready"
    };
    let cause = Cause::new(
        "rollout-stuck",
        format!(
            "Pod/{} is from the previous version, and {key} {why}.",
            old.name()
        ),
    )
    .remarks(own.map(|own| format!("The old pod's trouble: {}", own.finding.cause)))
    .fix(format!(
        "Delete it, and it comes back as the new version:{}",
        kubectl(old.namespace(), &["delete", "pod", old.name()])
    ));
    vec![cause.of(old)]
}

fn unattended(inquiry: &RuleContext<'_>, workload: &Value) -> Option<Cause> {
    if is_observed(workload) || !inquiry.has_lasted(inquiry.awaited_since(workload), 10) {
        return None;
    }
    let silence = scheduling::silent_leader(inquiry, "kube-controller-manager");
    if silence.is_none() && !inquiry.has_lasted(inquiry.awaited_since(workload), 40) {
        return None;
    }
    let cause = Cause::new(
        "controllers-down",
        "The cluster's controller manager is not acting on changes.",
    )
    .fact("its status has not caught up with its spec")
    .remarks(silence)
    .fix(format!(
        "Check kube-controller-manager on the control plane:{}",
        kubectl(Some("kube-system"), &["get", "pods,leases"])
    ));
    Some(cause)
}
