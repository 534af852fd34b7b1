//! When no rule finds a cause: say so, and show what was seen.

use serde_json::Value;

use super::container::Container;
use super::{children, custom, operator, workload};
use crate::diagnose::Symptom;
use crate::diagnose::cause::{Cause, describe_condition, kubectl_on, quote};
use crate::diagnose::context::RuleContext;
use crate::k8s::kinds;
use crate::k8s::pod;
use crate::manifest::{Json, ObjectKey};

const DEEPEST: usize = 5;

pub(super) fn describe(inquiry: &RuleContext<'_>, symptom: &Symptom, in_full: bool) -> Cause {
    let mut cause = Cause::new(
        "cause-unknown",
        "No cause was found. This is what the cluster shows.",
    );
    if let Some(refusal) = &symptom.refusal {
        cause = cause.quoting("API server", refusal);
    }
    if let Some(live) = symptom.live.as_ref().filter(|_| in_full) {
        cause = descend(inquiry, live, cause, 0);
    }
    let blind_spot = inquiry
        .failures()
        .first()
        .map(|why| format!("Some evidence could not be read: {}", quote(why)));
    cause
        .remarks(blind_spot)
        .under(symptom.key.clone())
        .noting(quote(&symptom.reason))
}

/// Down to the deepest thing that is not ready.
fn descend(inquiry: &RuleContext<'_>, object: &Value, cause: Cause, depth: usize) -> Cause {
    let key = ObjectKey::of(object);
    let is_custom = !kinds::is_built_in(&key.group);
    let below = if is_custom {
        children::unready(inquiry, object).first().copied()
    } else {
        let pods = pod::template(object)
            .filter(|_| key.kind != "Pod")
            .and_then(|_| workload::pods_of(inquiry, object));
        let pods = pods.map(|pods| pods.current).unwrap_or_default();
        pods.into_iter()
            .min_by_key(|pod| pod.condition_is("Ready", "True"))
            .map(|pod| ("", pod))
    };
    if let Some((link, child)) = below.filter(|_| depth < DEEPEST) {
        return descend(inquiry, child, cause, depth + 1)
            .linked(link)
            .of(object);
    }
    let mut cause = cause.fix(format!(
        "If it is only slow, allow more time with --timeout. To look closer:{}",
        kubectl_on("describe", &key)
    ));
    let containers = if key.kind == "Pod" {
        Container::all_of(object)
    } else {
        Vec::new()
    };
    for container in containers
        .iter()
        .filter(|container| !container.has_succeeded())
        .take(2)
    {
        let state = Some(container.waiting_reason()).filter(|reason| !reason.is_empty());
        let state = state.unwrap_or(if container.running_since().is_some() {
            "running"
        } else {
            "not running"
        });
        cause = cause.fact(format!(
            "container {} is {}",
            container.name(),
            quote(state)
        ));
        if let Some(line) = container
            .running_log(inquiry)
            .and_then(|log| log.lines.last())
        {
            cause = cause.quoting("its log ends", &line.text);
        }
    }
    for condition in custom::bad_conditions(object)
        .into_iter()
        .filter(|_| containers.is_empty())
        .take(3)
    {
        cause = cause.fact(describe_condition(condition));
    }
    for event in inquiry
        .warnings(object)
        .into_iter()
        .filter(|event| event.text("reason") != "MissingClusterDNS")
        .take(2)
    {
        cause = cause.quoting("event", event.text("message"));
    }
    let operators = if is_custom {
        operator::find(inquiry, object)
    } else {
        Vec::new()
    };
    let checked = operators.first().map(|operator| {
        format!(
            "It is {} {}, which shows no fault.",
            operator.link,
            ObjectKey::of(operator.workload).located()
        )
    });
    cause.remarks(checked).of(object)
}
