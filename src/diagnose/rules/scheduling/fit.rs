//! Spells out why no node fits a pod, which the scheduler says only in counts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::node::node_down;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::contains_any;
use crate::diagnose::rules::{between, claim};
use crate::finding::FindingId;
use crate::k8s::objects::Placement;
use crate::k8s::scheduling::{self, FilterFailure, Loads, Unschedulable};
use crate::k8s::{Condition, quantity};
use crate::manifest::Json;
use crate::text;

/// Counting what is free means listing a node's pods, so it is done for this many nodes at most.
const MOST_COUNTED_NODES: usize = 8;
/// The scheduler's words for a node that may only be full.
const FULL: [&str; 3] = ["Insufficient", "free ports", "Too many pods"];
const VOLUME_IS_ELSEWHERE: [&str; 3] = [
    "volume node affinity",
    "volume's node affinity",
    "volume zone",
];

/// `message` is the scheduler's.
pub(super) fn explain(context: &RuleContext<'_>, pod: &Value, message: &str) -> Cause {
    let lower = message.to_lowercase();
    by_nodes(context, pod, message)
        .or_else(|| by_affinity(context, Placement(pod), &lower))
        .or_else(|| by_spread(context, Placement(pod), &lower))
        .or_else(|| by_volume(context, pod, &lower))
        .or_else(|| by_request(pod, &lower))
        .unwrap_or_else(|| in_the_schedulers_words(message))
}

/// Whether the scheduler turns the pod down only because of other pods.
pub(in crate::diagnose::rules) fn is_crowded_out(context: &RuleContext<'_>, pod: &Value) -> bool {
    let message = Condition::of(pod, "PodScheduled").map_or("", Condition::message);
    (message.contains("anti-affinity") || contains_any(message, &FULL))
        && context
            .all(&Resource::NODES, None)
            .into_iter()
            .any(|node| fits_if_empty(pod, node))
}

fn fits_if_empty(pod: &Value, node: &Value) -> bool {
    scheduling::unschedulable(pod, std::slice::from_ref(node), &Loads::default()).is_none()
}

fn fits_no_node(why: &str) -> Cause {
    Cause::new(
        FindingId::NoNodeFits,
        format!("The pod fits no node: {why}."),
    )
}

/// Runs the scheduler's filters again, to name the taint, label or resource.
fn by_nodes(context: &RuleContext<'_>, pod: &Value, message: &str) -> Option<Cause> {
    let nodes: Vec<Value> = context
        .list(&Resource::NODES, None)?
        .into_iter()
        .cloned()
        .collect();
    let unschedulable = match scheduling::unschedulable(pod, &nodes, &Loads::default()) {
        Some(unschedulable) => unschedulable,
        None if contains_any(message, &FULL) => with_other_pods(context, pod, &nodes)?,
        None => return None,
    };

    if let Some((name, failures)) = unschedulable.by_node.first()
        && failures.iter().all(FilterFailure::is_transient)
        && let Some(node) = nodes.iter().find(|node| node.name() == name)
        && let Some(cause) = node_down(node)
    {
        return Some(cause.of(node).linked("waits for"));
    }
    Some(
        fits_no_node(&unschedulable.reason)
            .remarks(unschedulable.evidence)
            .fix(unschedulable.fix),
    )
}

fn with_other_pods(
    context: &RuleContext<'_>,
    pod: &Value,
    nodes: &[Value],
) -> Option<Unschedulable> {
    let candidates = nodes.iter().filter(|node| fits_if_empty(pod, node));
    let names: Vec<String> = candidates.map(|node| node.name().to_owned()).collect();
    if names.len() > MOST_COUNTED_NODES {
        return None;
    }
    scheduling::unschedulable(pod, nodes, context.loads(names)?)
}

fn by_affinity(context: &RuleContext<'_>, pod: Placement<'_>, message: &str) -> Option<Cause> {
    if message.contains("anti-affinity")
        && let Some(term) = pod.anti_affinity()
    {
        let key = term.topology_key();
        let why = format!(
            "its anti-affinity allows one pod with {} for each {key}",
            term.describe_selector()
        );
        let fix = "Run fewer replicas, add nodes, \
                   or make the podAntiAffinity rule preferred instead of required.";
        return Some(fits_no_node(&why).remarks(topology(context, key)).fix(fix));
    }

    if message.contains("pod affinity")
        && let Some(term) = pod.affinity()
    {
        let why = format!(
            "its pod affinity needs a pod with {} beside it",
            term.describe_selector()
        );
        let fix = "Start that pod, correct the labels, \
                   or make the podAffinity rule preferred instead of required.";
        return Some(
            fits_no_node(&why)
                .remarks(topology(context, term.topology_key()))
                .fix(fix),
        );
    }
    None
}

fn by_spread(context: &RuleContext<'_>, pod: Placement<'_>, message: &str) -> Option<Cause> {
    if !message.contains("topology spread") {
        return None;
    }
    let key = pod.spread_key()?;
    let cause = fits_no_node(&format!(
        "its topology spread constraint over {key} cannot be met"
    ))
    .remarks(topology(context, key))
    .fix(format!(
        "Give the nodes enough values of {key}, or set whenUnsatisfiable: ScheduleAnyway."
    ));
    Some(cause)
}

/// The values that the nodes have for a topology key.
fn topology(context: &RuleContext<'_>, key: &str) -> Option<String> {
    let nodes = context.all(&Resource::NODES, None);
    let values: BTreeSet<&str> = nodes.iter().filter_map(|node| node.label(key)).collect();
    if nodes.is_empty() {
        return None;
    }
    if values.is_empty() {
        return Some(format!("No node has the label {key}."));
    }
    Some(format!(
        "The cluster has {}, with {} of {key}: {}.",
        text::count(nodes.len(), "node"),
        text::count(values.len(), "value"),
        text::list(&values, 4)
    ))
}

fn by_volume(context: &RuleContext<'_>, pod: &Value, message: &str) -> Option<Cause> {
    if !contains_any(message, &VOLUME_IS_ELSEWHERE) {
        return None;
    }
    let fix = "Add a node where the volume is, or let the pod run there. \
               For new volumes, use a storage class with volumeBindingMode: WaitForFirstConsumer.";
    let cause = fits_no_node("its volume can be used only from nodes that cannot take it");
    Some(
        cause
            .remarks(claim::node_requirements(context, pod))
            .fix(fix),
    )
}

fn by_request(pod: &Value, message: &str) -> Option<Cause> {
    let resource = between(message, "insufficient ", ",")?.trim_end_matches('.');
    let wanted = quantity::show(resource, *scheduling::requests(pod).get(resource)?);
    let cause = fits_no_node(&format!(
        "it requests {wanted} of {resource}, more than is free"
    ));
    Some(cause.fix("Request less, stop something else, or add a node."))
}

fn in_the_schedulers_words(message: &str) -> Cause {
    let reasons = message
        .split_once(": ")
        .map_or(message, |(_, reasons)| reasons);
    let look = kubectl(None, &["describe", "nodes"]);
    Cause::new(
        FindingId::NoNodeFits,
        format!("The pod fits no node: {}", summary(reasons)),
    )
    .fix(format!(
        "Ask for less, or add a node. To see what each node has:{look}"
    ))
}
