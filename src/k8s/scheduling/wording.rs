//! Why a pod fits no node, in words, with the nodes' real values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::filter::{FilterFailure, Needs};
use super::load::Loads;
use crate::json::Json;
use crate::k8s::quantity::show;
use crate::text;

const MOST_LINES: usize = 5;

/// Why no node takes a pod.
#[derive(Clone, Debug)]
pub(crate) struct Unschedulable {
    /// What keeps the pod off the node that comes nearest, to follow "fits no node: ". No full stop.
    pub reason: String,
    /// One line for each rule that fails, with the nodes that it rules out.
    pub evidence: Vec<String>,
    pub fix: String,
    /// The failures of each node, the nearest node first. Empty if there are no nodes.
    pub by_node: Vec<(String, Vec<FilterFailure>)>,
}

/// `None` if some node would take the pod, which may be a template.
pub(crate) fn unschedulable(pod: &Value, nodes: &[Value], loads: &Loads) -> Option<Unschedulable> {
    let needs = Needs::of(pod);
    let mut by_node = Vec::new();
    for node in nodes {
        let failures = needs.obstacles(node, loads.on(node.name()));
        if failures.is_empty() {
            return None;
        }
        by_node.push((node.name().to_owned(), failures));
    }

    by_node.sort_by_key(|(_, failures)| distance(failures));
    Some(explain(by_node))
}

fn explain(by_node: Vec<(String, Vec<FilterFailure>)>) -> Unschedulable {
    let Some((nearest, failures)) = by_node.first() else {
        return Unschedulable {
            reason: "the cluster has no nodes".into(),
            evidence: Vec::new(),
            fix: "Add a node to the cluster.".into(),
            by_node,
        };
    };

    let mut telling: Vec<_> = failures
        .iter()
        .filter(|failure| !failure.is_transient())
        .collect();
    if telling.is_empty() {
        telling.extend(failures);
    }
    let fixes: Vec<_> = telling
        .iter()
        .take(3)
        .map(|failure| fix(failure, nearest))
        .collect();

    Unschedulable {
        reason: text::list(telling.iter().map(|failure| pod_side(failure)), 3),
        evidence: evidence(&by_node),
        fix: fixes.join("\n"),
        by_node,
    }
}

/// Orders nodes by how much would have to change, and then by how much room they have.
fn distance(failures: &[FilterFailure]) -> (usize, i128) {
    let room = failures.iter().find_map(|failure| match failure {
        FilterFailure::TooLarge { allocatable, .. } => Some(*allocatable),
        FilterFailure::NoRoom { free, .. } => Some(*free),
        _ => None,
    });
    let change = failures.iter().map(weight).sum();
    (change, room.unwrap_or_default().saturating_neg())
}

/// A control-plane taint beside the real reason must not lead, so taints weigh more than labels.
fn weight(failure: &FilterFailure) -> usize {
    match failure {
        _ if failure.is_transient() => 1,
        FilterFailure::NodeName(_) => 10_000,
        FilterFailure::Taint { .. } => 120,
        FilterFailure::Selector { .. } | FilterFailure::Affinity { .. } => 100,
        FilterFailure::TooLarge { .. } => 30,
        _ => 10,
    }
}

fn evidence(by_node: &[(String, Vec<FilterFailure>)]) -> Vec<String> {
    let mut rules_in_order = Vec::new();
    let mut ruled_out: BTreeMap<String, Vec<(&str, &FilterFailure)>> = BTreeMap::new();
    for (node, failures) in by_node {
        for failure in failures {
            let rule = pod_side(failure);
            if !ruled_out.contains_key(&rule) {
                rules_in_order.push(rule.clone());
            }
            ruled_out.entry(rule).or_default().push((node, failure));
        }
    }

    rules_in_order
        .iter()
        .take(MOST_LINES)
        .filter_map(|rule| ruled_out.get(rule))
        .map(|nodes| evidence_line(nodes, by_node.len()))
        .collect()
}

/// What the nodes that one rule excludes have, out of `all` nodes.
fn evidence_line(nodes: &[(&str, &FilterFailure)], all: usize) -> String {
    let names = text::list(nodes.iter().map(|(node, _)| node), 2);
    let actual = node_side(nodes.iter().map(|(_, failure)| *failure));
    match nodes.len() {
        1 if all == 1 => format!("The only node, {names}, has {actual}."),
        1 => format!("1 of {all} nodes ({names}) has {actual}."),
        some if some == all => format!("Each of the {all} nodes has {actual}."),
        some => format!("{some} of {all} nodes ({names}) have {actual}."),
    }
}

fn taint(key: &str, value: &str, effect: &str) -> String {
    if value.is_empty() {
        format!("{key}:{effect}")
    } else {
        format!("{key}={value}:{effect}")
    }
}

/// The pod's side of a failure.
fn pod_side(failure: &FilterFailure) -> String {
    match failure {
        FilterFailure::NodeName(name) => format!("its nodeName is {name}"),
        FilterFailure::Selector { key, wanted, .. } => {
            format!("its node selector asks for {key}={wanted}")
        }
        FilterFailure::Affinity { term, .. } => {
            format!("its required node affinity asks for {term}")
        }
        FilterFailure::Taint { key, value, effect } => {
            format!(
                "it does not tolerate the taint {}",
                taint(key, value, effect)
            )
        }
        FilterFailure::Cordoned => "the node that would take it is cordoned".into(),
        FilterFailure::TooLarge { resource, .. } | FilterFailure::NoRoom { resource, .. }
            if resource == "pods" =>
        {
            "there is no place for another pod".into()
        }
        FilterFailure::TooLarge {
            resource, wanted, ..
        } => format!("it requests {} of {resource}", show(resource, *wanted)),
        FilterFailure::NoRoom {
            resource, wanted, ..
        } => {
            format!(
                "it requests {} of {resource}, more than is free",
                show(resource, *wanted)
            )
        }
        FilterFailure::HostPort { port, .. } => format!("its host port {port} is taken"),
    }
}

/// The nodes' side of failures that share one rule.
fn node_side<'a>(failures: impl Iterator<Item = &'a FilterFailure>) -> String {
    let mut values = BTreeSet::new();
    let mut most = None;
    for failure in failures {
        match failure {
            FilterFailure::TooLarge {
                resource,
                allocatable,
                ..
            } => most = most.max(Some((*allocatable, resource, "allocatable"))),
            FilterFailure::NoRoom { resource, free, .. } => {
                most = most.max(Some((*free, resource, "free")));
            }
            FilterFailure::Selector { key, actual, .. }
            | FilterFailure::Affinity { key, actual, .. } => {
                values.insert(actual.as_ref().map_or_else(
                    || format!("no label {key}"),
                    |value| format!("{key}={value}"),
                ));
            }
            FilterFailure::NodeName(_) => return "another name".into(),
            FilterFailure::Taint { key, value, effect } => {
                return format!("the taint {}", taint(key, value, effect));
            }
            FilterFailure::Cordoned => return "been cordoned".into(),
            FilterFailure::HostPort { port, holder } => {
                values.insert(format!("port {port} held by the pod {holder}"));
            }
        }
    }

    match most {
        Some((0, resource, state)) => format!("no {resource} {state}"),
        Some((amount, resource, state)) => {
            format!("at most {} of {resource} {state}", show(resource, amount))
        }
        None => {
            let others = if values.len() > 3 { " or the like" } else { "" };
            values.into_iter().take(3).collect::<Vec<_>>().join(" or ") + others
        }
    }
}

fn fix(failure: &FilterFailure, node: &str) -> String {
    let node = text::shell(node);
    match failure {
        FilterFailure::NodeName(name) => {
            format!("Remove nodeName, or name a node that exists in place of {name}.")
        }
        FilterFailure::Selector { key, actual, .. }
        | FilterFailure::Affinity { key, actual, .. }
            if key.ends_with("kubernetes.io/arch") || key.ends_with("kubernetes.io/os") =>
        {
            platform_fix(key, actual.as_deref())
        }
        FilterFailure::Selector {
            key,
            wanted,
            actual,
        } => selector_fix(&node, &format!("{key}={wanted}"), actual.as_deref()),
        FilterFailure::Affinity { term, .. } => {
            format!("Change the node affinity, or label a node so that {term} holds.")
        }
        FilterFailure::Taint { key, .. } if failure.is_transient() => format!(
            "The taint {key} goes once the node is ready. If it stays, see why:\n  \
             kubectl describe node {node}"
        ),
        FilterFailure::Taint { key, effect, .. } => taint_fix(&node, key, effect),
        FilterFailure::Cordoned => {
            format!("When the node may take pods again:\n  kubectl uncordon {node}")
        }
        FilterFailure::TooLarge {
            resource,
            allocatable,
            ..
        } => size_fix(resource, *allocatable),
        FilterFailure::NoRoom { resource, .. } => format!(
            "Request less, add a node, or free some {resource}. To see what takes it:\n  \
             kubectl describe node {node}"
        ),
        FilterFailure::HostPort { port, holder } => {
            format!("Use another host port than {port}, add a node, or remove the pod {holder}.")
        }
    }
}

fn platform_fix(key: &str, actual: Option<&str>) -> String {
    format!(
        "Add a node whose {key} it allows. \
         Dropping the rule helps only if the images are built for {}.",
        actual.unwrap_or("these nodes")
    )
}

fn selector_fix(node: &str, label: &str, actual: Option<&str>) -> String {
    format!(
        "Change the node selector, or label a node:\n  kubectl label node {node} {}{}",
        text::shell(label),
        if actual.is_some() { " --overwrite" } else { "" }
    )
}

fn taint_fix(node: &str, key: &str, effect: &str) -> String {
    format!(
        "Add a node without the taint, or give the pod the toleration \
         {{key: {key}, operator: Exists, effect: {effect}}}, or remove the taint:\n  \
         kubectl taint node {node} {}",
        text::shell(&format!("{key}:{effect}-"))
    )
}

fn size_fix(resource: &str, allocatable: i128) -> String {
    if allocatable == 0 {
        return format!(
            "Add a node that offers {resource}, or install what provides it, or drop the request."
        );
    }
    let most = show(resource, allocatable);
    format!("Lower the {resource} request to below {most}, or add a larger node.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn node(name: &str, taints: Value) -> Value {
        json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/arch": "arm64"}},
            "spec": {"taints": taints},
            "status": {"allocatable": {"memory": "4Gi", "pods": "110"}},
        })
    }

    #[test]
    fn a_control_plane_taint_does_not_hide_the_affinity() {
        let tainted =
            json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
        let nodes = [
            node("master", tainted),
            node("a", json!([])),
            node("b", json!([])),
        ];
        let rule = json!({"key": "kubernetes.io/arch", "operator": "NotIn", "values": ["arm64"]});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
        let pod = json!({"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}});
        let unschedulable = unschedulable(&pod, &nodes, &Loads::default()).unwrap();
        assert_eq!(
            unschedulable.reason,
            "its required node affinity asks for kubernetes.io/arch NotIn [arm64]"
        );
        assert_eq!(
            unschedulable.evidence,
            [
                "Each of the 3 nodes has kubernetes.io/arch=arm64.",
                "1 of 3 nodes (master) has the taint node-role.kubernetes.io/control-plane:NoSchedule."
            ]
        );
    }

    fn pod(phase: &str) -> Value {
        let container = json!({"resources": {"requests": {"memory": "3Gi"}}});
        json!({"spec": {"nodeName": "a", "containers": [container]}, "status": {"phase": phase}})
    }

    #[test]
    fn finished_pods_leave_their_room() {
        let nodes = [node("a", json!([]))];
        let mut loads = Loads::default();
        loads.count(&pod("Succeeded"));
        assert!(unschedulable(&pod(""), &nodes, &loads).is_none());
        loads.count(&pod("Running"));
        assert_eq!(
            unschedulable(&pod(""), &nodes, &loads).unwrap().evidence,
            ["The only node, a, has at most 1Gi of memory free."]
        );
    }
}
