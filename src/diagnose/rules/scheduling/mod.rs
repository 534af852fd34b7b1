//! Why a pod has no node.

mod control_plane;
mod fit;
mod node;

use serde_json::Value;

pub(super) use control_plane::silent_leader;
pub(super) use fit::is_crowded_out;
pub(super) use node::node_down;

use super::{claim, created};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::objects::{Event, Placement};
use crate::k8s::{Condition, Pod, selector};
use crate::manifest::Json;
use crate::text;

pub(super) fn explain(context: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    let gates = Placement(pod).gates();
    if !gates.is_empty() {
        return Vec::from_iter(context.is_overdue(created(pod), 4).then(|| gated(&gates)));
    }

    match Condition::of(pod, "PodScheduled") {
        Some(verdict) if verdict.is_false() => {
            turned_down(context, pod, without_afterthoughts(verdict.message()))
        }
        _ => Vec::from_iter(without_verdict(context, pod)),
    }
}

fn gated(gates: &[&str]) -> Cause {
    let sentence = format!(
        "The pod is held back by the scheduling gate {}.",
        text::list(gates, 3)
    );
    let fix = "Install or repair the controller that lifts this gate, \
               or remove it from spec.schedulingGates.";
    Cause::new(FindingId::SchedulingGate, sentence).fix(fix)
}

/// The scheduler gives none while it binds the pod's volumes, or if it does not run.
fn without_verdict(context: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    if context.is_overdue(created(pod), 3)
        && let Some(cause) = claim::of_pod(context, pod)
    {
        return Some(cause);
    }
    control_plane::no_scheduler(context, Pod(pod))
}

/// The scheduler goes on to say why preemption does not help either.
fn without_afterthoughts(mut message: &str) -> &str {
    for start in [" preemption:", " no new claims to deallocate"] {
        message = message
            .split_once(start)
            .map_or(message, |(before, _)| before);
    }
    message
}

fn turned_down(context: &RuleContext<'_>, pod: &Value, message: &str) -> Vec<Cause> {
    let lower = message.to_lowercase();
    if lower.contains("volume") {
        if let Some(cause) = claim::of_pod(context, pod) {
            return vec![cause];
        }
        // An unbound PVC is how every volume starts.
        if lower.contains("claim") && !context.is_overdue(created(pod), 30) {
            return Vec::new();
        }
    }
    if Placement(pod).is_nominated() && !context.is_overdue(created(pod), 60) {
        return Vec::new();
    }

    let cause = fit::explain(context, pod, message);
    if cause.finding.id != FindingId::NoNodeFits {
        return vec![cause];
    }
    if lower.contains("pod affinity")
        && let Some(causes) = of_companion(context, pod)
    {
        return causes;
    }

    let scale_up = context.warning(pod, &["FailedScaleUp"]).map(Event);
    let autoscaler = scale_up.map(|event| format!("The autoscaler: {}", summary(event.message())));
    vec![cause.quoting("scheduler", message).remarks(autoscaler)]
}

/// The causes of a pod that this one must run beside, if it has any.
fn of_companion(context: &RuleContext<'_>, pod: &Value) -> Option<Vec<Cause>> {
    let wanted = Placement(pod).affinity()?.selector();
    let companion = context
        .all(&Resource::PODS, pod.namespace())
        .into_iter()
        .find(|other| other.uid() != pod.uid() && selector::selects(wanted, Pod(other).labels()))?;

    let consequence = format!("must run beside Pod/{}", companion.name());
    let causes = super::explain(context, companion).into_iter();
    let causes: Vec<Cause> = causes.map(|cause| cause.holding_up(&consequence)).collect();
    (!causes.is_empty()).then_some(causes)
}
