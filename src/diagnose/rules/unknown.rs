//! When no rule finds a cause: say so, and show what was seen.

use serde_json::Value;

use super::children::{self, Child};
use super::container::Container;
use super::{custom, operator, workload};
use crate::diagnose::Symptom;
use crate::diagnose::cause::{Cause, describe_condition, kubectl_on, quote};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::objects::Event;
use crate::k8s::{Pod, Workload, kinds};
use crate::manifest::{Json, ObjectKey};

const DEEPEST: usize = 5;

/// Follows the symptom down to the deepest thing that is not ready.
pub(super) fn in_full(context: &RuleContext<'_>, symptom: &Symptom) -> Cause {
    let mut cause = unknown(symptom);
    if let Some(live) = &symptom.live {
        cause = descend(context, live, cause, 0);
    }
    of_symptom(context, symptom, cause)
}

/// Only names the symptom, and reads nothing more.
pub(super) fn in_brief(context: &RuleContext<'_>, symptom: &Symptom) -> Cause {
    of_symptom(context, symptom, unknown(symptom))
}

fn unknown(symptom: &Symptom) -> Cause {
    let cause = Cause::new(
        FindingId::CauseUnknown,
        "No cause was found. This is what the cluster shows.",
    );
    match &symptom.refusal {
        Some(refusal) => cause.quoting("API server", refusal),
        None => cause,
    }
}

fn of_symptom(context: &RuleContext<'_>, symptom: &Symptom, mut cause: Cause) -> Cause {
    if let Some(why) = context.failures().first() {
        cause = cause.remark(format!("Some evidence could not be read: {}", quote(why)));
    }
    cause
        .under(symptom.key.clone())
        .noting(quote(&symptom.reason))
}

fn descend(context: &RuleContext<'_>, object: &Value, cause: Cause, depth: usize) -> Cause {
    let cause = match least_ready_child(context, object) {
        Some(child) if depth < DEEPEST => {
            descend(context, child.object, cause, depth + 1).linked(child.link)
        }
        _ => with_all_it_shows(context, object, cause),
    };
    cause.of(object)
}

fn least_ready_child<'a>(context: &RuleContext<'a>, object: &'a Value) -> Option<Child<'a>> {
    if !kinds::is_built_in(object.group()) {
        return children::unready(context, object).first().copied();
    }
    if object.kind() == "Pod" || Workload::of(object).is_none() {
        return None;
    }

    let pods = workload::pods_of(context, object)?.current;
    let pod = pods.into_iter().min_by_key(|pod| Pod(pod).is_ready())?;
    Some(Child {
        object: pod,
        link: "",
    })
}

fn with_all_it_shows(context: &RuleContext<'_>, object: &Value, mut cause: Cause) -> Cause {
    let key = ObjectKey::of(object);
    if key.is("", "Pod") && is_unreported(object) {
        let node = Pod(object).node_name();
        cause = cause.fact(format!(
            "the kubelet on node {node} has reported nothing about it"
        ));
    } else if key.is("", "Pod") {
        let containers = Container::all_of(object);
        for container in containers
            .iter()
            .filter(|container| !container.has_succeeded())
            .take(2)
        {
            cause = with_container(context, container, cause);
        }
    } else {
        for condition in custom::bad_conditions(object).into_iter().take(3) {
            cause = cause.fact(describe_condition(condition.0));
        }
    }

    for event in context.warnings(object).into_iter().take(2) {
        cause = cause.quoting("event", Event(event).message());
    }

    if !kinds::is_built_in(&key.group)
        && let Some(operator) = operator::find(context, object).first()
        && !operator.serves_other_kinds
    {
        let workload = ObjectKey::of(operator.workload).located();
        cause = cause.remark(format!(
            "It is {} {workload}, which shows no fault.",
            operator.link
        ));
    }

    let look = kubectl_on("describe", &key);
    cause.fix(format!(
        "If it is only slow, allow more time with --timeout. To look closer:{look}"
    ))
}

/// A kubelet sets the start time as soon as it takes a pod on.
fn is_unreported(pod: &Value) -> bool {
    !Pod(pod).node_name().is_empty()
        && pod.time("status.startTime").is_none()
        && Pod(pod).app_container_statuses().next().is_none()
}

fn with_container(context: &RuleContext<'_>, container: &Container<'_>, cause: Cause) -> Cause {
    let state = match container.waiting_reason() {
        "" if container.running_since().is_some() => "running",
        "" => "not running",
        reason => reason,
    };
    let cause = cause.fact(format!(
        "container {} is {}",
        container.name(),
        quote(state)
    ));

    match container
        .running_log(context)
        .and_then(|log| log.lines.last())
    {
        Some(line) => cause.quoting("its log ends", &line.text),
        None => cause,
    }
}
