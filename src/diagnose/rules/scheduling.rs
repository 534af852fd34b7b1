//! Why a pod has no node.

use serde_json::Value;

use super::{between, claim, created};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, kubectl, summary};
use crate::diagnose::context::RuleContext;
use crate::k8s::scheduling::{self, Loads};
use crate::k8s::selector;
use crate::manifest::Json;
use crate::text;

/// Counting what is free means listing a node's pods, so it is done for this many nodes at most.
const MOST_COUNTED_NODES: usize = 8;

pub(super) fn explain(inquiry: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    let gates: Vec<&str> = pod
        .items("spec.schedulingGates")
        .iter()
        .map(|gate| gate.text("name"))
        .collect();
    if !gates.is_empty() {
        let cause = Cause::new(
            "scheduling-gate",
            format!("The pod is held back by the scheduling gate {}.", text::list(gates, 3)),
        )
        .fix("Install or repair the controller that lifts this gate, or remove it from spec.schedulingGates.");
        return Vec::from_iter(inquiry.is_overdue(created(pod), 4).then_some(cause));
    }
    let Some(verdict) = pod
        .condition("PodScheduled")
        .filter(|condition| condition.text("status") == "False")
    else {
        let of_claims = if inquiry.is_overdue(created(pod), 3) {
            claim::of_pod(inquiry, pod)
        } else {
            Vec::new()
        };
        return if of_claims.is_empty() {
            Vec::from_iter(unseen(inquiry, pod))
        } else {
            of_claims
        };
    };
    let message = verdict.text("message");
    let message = [" preemption:", " no new claims to deallocate"]
        .iter()
        .fold(message, |kept, tail| {
            kept.split(tail).next().unwrap_or(kept)
        });
    let lower = message.to_lowercase();
    if lower.contains("persistentvolume") || lower.contains("volume") {
        let causes = claim::of_pod(inquiry, pod);
        // An unbound claim is how every volume starts.
        if !causes.is_empty() || (lower.contains("claim") && !inquiry.is_overdue(created(pod), 30))
        {
            return causes;
        }
    }
    if !pod.text("status.nominatedNodeName").is_empty() && !inquiry.is_overdue(created(pod), 60) {
        return Vec::new();
    }
    let cause = unschedulable(inquiry, pod, message)
        .or_else(|| among_pods(inquiry, pod, &lower))
        .unwrap_or_else(|| {
            let reasons = message
                .split_once(": ")
                .map_or(message, |(_, reasons)| reasons);
            Cause::new(
                "no-node-fits",
                format!("The pod fits no node: {}", summary(reasons)),
            )
            .fix(format!(
                "Ask for less, or add a node. To see what each node has:{}",
                kubectl(None, &["describe", "nodes"])
            ))
        });
    if cause.finding.id == "no-node-fits"
        && lower.contains("pod affinity")
        && let Some(causes) = companion(inquiry, pod)
    {
        return causes;
    }
    let scaling = inquiry
        .warning(pod, &["FailedScaleUp"])
        .map(|event| format!("The autoscaler: {}", summary(event.text("message"))));
    vec![if cause.finding.id == "no-node-fits" {
        cause.quoting("scheduler", message).remarks(scaling)
    } else {
        cause
    }]
}

fn unschedulable(inquiry: &RuleContext<'_>, pod: &Value, message: &str) -> Option<Cause> {
    let known = inquiry.list(&Resource::NODES, None)?;
    let nodes: Vec<Value> = known.iter().copied().cloned().collect();
    let is_crowded = ["Insufficient", "free ports", "Too many pods"]
        .iter()
        .any(|sign| message.contains(sign));
    let unschedulable =
        scheduling::unschedulable(pod, &nodes, &Loads::default()).or_else(|| {
            let takes_it = |node: &&Value| {
                scheduling::unschedulable(pod, std::slice::from_ref(node), &Loads::default())
                    .is_none()
            };
            let names: Vec<String> = nodes
                .iter()
                .filter(takes_it)
                .map(|node| node.name().to_owned())
                .collect();
            scheduling::unschedulable(
                pod,
                &nodes,
                inquiry
                    .loads((is_crowded && names.len() <= MOST_COUNTED_NODES).then_some(names)?)?,
            )
        })?;
    let nearest = unschedulable.by_node.first().filter(|(_, obstacles)| {
        obstacles
            .iter()
            .all(scheduling::FilterFailure::is_transient)
    });
    let nearest = nearest.and_then(|(name, _)| known.iter().find(|node| node.name() == name));
    if let Some(cause) =
        nearest.and_then(|node| Some(node_down(node)?.of(node).linked("waits for")))
    {
        return Some(cause);
    }
    Some(
        Cause::new(
            "no-node-fits",
            format!("The pod fits no node: {}.", unschedulable.reason),
        )
        .remarks(unschedulable.evidence)
        .fix(unschedulable.fix),
    )
}

fn required<'a>(pod: &'a Value, rule: &str) -> &'a [Value] {
    pod.at("spec.affinity")
        .at(rule)
        .items("requiredDuringSchedulingIgnoredDuringExecution")
}

fn labels_of(term: &Value) -> String {
    let pairs = term
        .entries("labelSelector.matchLabels")
        .map(|(key, value)| format!("{key}={}", value.text("")));
    let terms = term
        .items("labelSelector.matchExpressions")
        .iter()
        .map(|term| {
            format!(
                "{} {} {}",
                term.text("key"),
                term.text("operator"),
                term.texts("values").collect::<Vec<_>>().join("|")
            )
        });
    pairs.chain(terms).collect::<Vec<_>>().join(",")
}

/// Rules about other pods, which the scheduler names only by their kind.
fn among_pods(inquiry: &RuleContext<'_>, pod: &Value, message: &str) -> Option<Cause> {
    let nodes = inquiry.all(&Resource::NODES, None);
    let spread = |key: &str| {
        let values: std::collections::BTreeSet<&str> =
            nodes.iter().filter_map(|node| node.label(key)).collect();
        match values.len() {
            _ if nodes.is_empty() => None,
            0 => Some(format!("No node has the label {key}.")),
            count => Some(format!(
                "The cluster has {}, with {} of {key}: {}.",
                text::count(nodes.len(), "node"),
                text::count(count, "value"),
                text::list(values, 4)
            )),
        }
    };
    let fits_none =
        |why: String| Cause::new("no-node-fits", format!("The pod fits no node: {why}."));
    if let Some(term) = required(pod, "podAntiAffinity")
        .first()
        .filter(|_| message.contains("anti-affinity"))
    {
        let key = term.text("topologyKey");
        let cause = fits_none(format!(
            "its anti-affinity allows one pod with {} for each {key}",
            labels_of(term)
        ))
        .remarks(spread(key));
        return Some(
            cause.fix("Run fewer replicas, add nodes, or make the podAntiAffinity rule preferred instead of required."),
        );
    }
    if let Some(term) = required(pod, "podAffinity")
        .first()
        .filter(|_| message.contains("pod affinity"))
    {
        let cause = fits_none(format!(
            "its pod affinity needs a pod with {} beside it",
            labels_of(term)
        ))
        .remarks(spread(term.text("topologyKey")));
        return Some(
            cause
                .fix("Start that pod, correct the labels, or make the podAffinity rule preferred instead of required."),
        );
    }
    let mut constraints = pod.items("spec.topologySpreadConstraints").iter();
    if let Some(rule) = constraints
        .find(|rule| rule.text("whenUnsatisfiable") == "DoNotSchedule")
        .filter(|_| message.contains("topology spread"))
    {
        let key = rule.text("topologyKey");
        let cause = fits_none(format!(
            "its topology spread constraint over {key} cannot be met"
        ))
        .remarks(spread(key));
        return Some(cause.fix(format!(
            "Give the nodes enough values of {key}, or set whenUnsatisfiable: ScheduleAnyway."
        )));
    }
    if message.contains("volume node affinity")
        || message.contains("volume's node affinity")
        || message.contains("volume zone")
    {
        let cause = fits_none("its volume can be used only from nodes that cannot take it".into())
            .remarks(claim::whereabouts(inquiry, pod));
        return Some(cause.fix("Add a node where the volume is, or let the pod run there. For new volumes, use a storage class with volumeBindingMode: WaitForFirstConsumer."));
    }
    let resource = between(message, "insufficient ", ",")?.trim_end_matches('.');
    let wanted = crate::k8s::quantity::show(resource, *scheduling::requests(pod).get(resource)?);
    Some(
        fits_none(format!(
            "it requests {wanted} of {resource}, more than is free"
        ))
        .fix("Request less, stop something else, or add a node."),
    )
}

/// The causes of an unscheduled pod that this one must run beside.
fn companion(inquiry: &RuleContext<'_>, pod: &Value) -> Option<Vec<Cause>> {
    let selector = required(pod, "podAffinity").first()?.at("labelSelector");
    let pods = inquiry.all(&Resource::PODS, pod.namespace());
    let other = pods.into_iter().find(|other| {
        other.uid() != pod.uid() && selector::selects(selector, other.at("metadata.labels"))
    })?;
    let causes = super::explain(inquiry, other)
        .into_iter()
        .map(|cause| cause.holding_up(format!("must run beside Pod/{}", other.name())));
    Some(causes.collect::<Vec<_>>()).filter(|causes| !causes.is_empty())
}

fn unseen(inquiry: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let scheduler = Some(pod.text("spec.schedulerName"))
        .filter(|name| !matches!(*name, "" | "default-scheduler"));
    if !inquiry.has_lasted(created(pod), if scheduler.is_some() { 4 } else { 10 }) {
        return None;
    }
    if let Some(name) = scheduler {
        let cause = Cause::new(
            "scheduler-missing",
            format!("The pod asks for the scheduler {name}, which has not looked at it."),
        );
        return Some(cause.fix("Install that scheduler, or remove spec.schedulerName."));
    }
    let silence = silent_leader(inquiry, "kube-scheduler");
    // Binding a volume also leaves a pod without a verdict.
    let is_plain = pod
        .items("spec.volumes")
        .iter()
        .all(|volume| volume.get("persistentVolumeClaim").is_none());
    (silence.is_some() || (is_plain && inquiry.has_lasted(created(pod), 40))).then(|| {
        Cause::new(
            "scheduler-missing",
            "The cluster's scheduler has not looked at the pod.",
        )
        .remarks(silence)
        .fix(format!(
            "Check kube-scheduler on the control plane:{}",
            kubectl(Some("kube-system"), &["get", "pods,leases"])
        ))
    })
}

pub(super) fn silent_leader(inquiry: &RuleContext<'_>, name: &str) -> Option<String> {
    let renewed = inquiry
        .object(&Resource::LEASES, Some("kube-system"), name)
        .found()?
        .time("spec.renewTime")?;
    (inquiry.age(Some(renewed)) > 45)
        .then(|| format!("Lease/{name} was last renewed at {renewed:.0}."))
}

pub(super) fn node_down(node: &Value) -> Option<Cause> {
    let look = kubectl(None, &["describe", "node", node.name()]);
    let pressure = node.items("status.conditions").iter().find(|condition| {
        condition.text("type").ends_with("Pressure") && condition.text("status") == "True"
    });
    let condition = node
        .condition("Ready")
        .filter(|ready| ready.text("status") != "True")
        .or(pressure)?;
    let message = condition.text("message").to_lowercase();
    let cause = if message.contains("cni") || message.contains("networkplugin") {
        Cause::new(
            "pod-network",
            "The cluster's nodes have no working network plugin (CNI).",
        )
        .fix(format!(
            "Install one, or see why it does not run:{}",
            kubectl(None, &["get", "daemonsets", "--all-namespaces"])
        ))
    } else if condition.text("type") == "Ready" {
        Cause::new(
            "node-not-ready",
            format!("Node {} is not ready.", node.name()),
        )
        .fix(format!("Check the machine and its kubelet:{look}"))
    } else {
        Cause::new(
            "node-not-ready",
            format!("Node {} has {}.", node.name(), condition.text("type")),
        )
        .fix(format!("Free what it lacks:{look}"))
    };
    Some(cause.fact(describe_condition(condition)))
}
