//! Why nothing answers behind a Service.

mod no_pods;
mod port;

use jiff::Timestamp;
use serde_json::Value;

pub(super) use no_pods::scale_up;

use super::{children, created};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::objects::Event;
use crate::k8s::{Condition, Pod, Service, Workload};
use crate::manifest::Json;

const MOST_WORKLOADS: usize = 3;
const MOST_BARE_PODS: usize = 2;

pub(super) fn explain(context: &RuleContext<'_>, service: &Value) -> Vec<Cause> {
    if Service(service).is_load_balancer() && !Service(service).has_load_balancer_address() {
        return Vec::from_iter(no_address(context, service));
    }
    of_backends(context, service, None)
}

fn no_address(context: &RuleContext<'_>, service: &Value) -> Option<Cause> {
    let alternative = "or use a Service of type NodePort or ClusterIP";
    if let Some(event) = context.warnings(service).into_iter().map(Event).next() {
        let sentence = format!(
            "The load balancer cannot be made: {}",
            summary(event.message())
        );
        let cause = Cause::new(FindingId::LoadBalancerPending, sentence)
            .quoting("event", event.message())
            .fix(format!("Correct what the provider names, {alternative}."));
        return Some(cause);
    }

    let cause = Cause::new(
        FindingId::LoadBalancerPending,
        "Nothing has given the load balancer an address.",
    )
    .fix(format!(
        "Install a provider such as MetalLB or see why yours does not act, {alternative}."
    ));
    context.is_overdue(created(service), 180).then_some(cause)
}

/// The pods behind a Service. `None` if it has no selector, and while the pods are not known.
pub(super) fn selected<'a>(context: &RuleContext<'a>, service: &Value) -> Option<Vec<&'a Value>> {
    if !Service(service).has_selector() {
        return None;
    }
    let mut pods = context.list(&Resource::PODS, service.namespace())?;
    pods.retain(|pod| !pod.is_terminating() && Service(service).selects(Pod(pod)));
    Some(pods)
}

pub(super) fn ready_since(pod: &Value) -> Option<Timestamp> {
    Condition::of(pod, "Ready")
        .filter(|ready| ready.is_true())?
        .last_transition()
}

/// For a Service that somebody fails to reach, on `port` if that is known.
pub(super) fn of_backends(
    context: &RuleContext<'_>,
    service: &Value,
    port: Option<i64>,
) -> Vec<Cause> {
    let Some(pods) = selected(context, service) else {
        return Vec::new();
    };
    let (behind, others): (Vec<_>, Vec<_>) = children::workloads(context, service.namespace())
        .into_iter()
        .map(Workload)
        .partition(|workload| Service(service).selects(workload.template()));

    // A crashing container without a probe is ready for as long as it lives.
    if let Some(ready) = pods.iter().find(|pod| Pod(pod).is_ready())
        && super::explain(context, ready).is_empty()
    {
        // Until it has been up for a moment, a failure to reach it says nothing about its port.
        if !context.is_overdue(ready_since(ready), 5) {
            return Vec::new();
        }
        let cause = port::explain(context, Service(service), ready, port);
        return Vec::from_iter(cause.map(|cause| cause.of(service)));
    }

    let causes = of_workloads_or_pods(context, &behind, &pods);
    if !causes.is_empty()
        || !pods.is_empty()
        || !context.is_overdue(context.awaited_since(service), 3)
    {
        return causes;
    }

    let cause = if behind.is_empty() {
        no_pods::selects_nothing(context, Service(service), &others)
    } else {
        no_pods::scaled_down(Service(service), &behind)
    };
    Vec::from_iter(cause.map(|cause| cause.of(service)))
}

fn of_workloads_or_pods(
    context: &RuleContext<'_>,
    behind: &[Workload<'_>],
    pods: &[&Value],
) -> Vec<Cause> {
    let suspects: Vec<&Value> = if behind.is_empty() {
        pods.iter().copied().take(MOST_BARE_PODS).collect()
    } else {
        behind
            .iter()
            .map(|workload| workload.0)
            .take(MOST_WORKLOADS)
            .collect()
    };
    suspects
        .into_iter()
        .flat_map(|suspect| super::explain(context, suspect))
        .collect()
}
