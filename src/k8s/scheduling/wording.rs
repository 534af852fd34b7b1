//! Why a pod fits no node, in words, with the nodes' real values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{FilterFailure, Loads, Needs};
use crate::k8s::quantity::show;
use crate::manifest::Json;
use crate::text;

const MOST_LINES: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct Unschedulable {
    /// What keeps the pod off the node that comes nearest, to follow "fits no node: ". No full stop.
    pub reason: String,
    /// One line for each rule that fails, with the nodes that it rules out.
    pub evidence: Vec<String>,
    pub fix: String,
    /// The obstacles of each node, the nearest node first. Empty if there are no nodes.
    pub by_node: Vec<(String, Vec<FilterFailure>)>,
}

/// `None` if some node would take the pod, which may be a template.
pub(crate) fn unschedulable(pod: &Value, nodes: &[Value], loads: &Loads) -> Option<Unschedulable> {
    let needs = Needs::of(pod);
    let mut by_node = Vec::new();
    for node in nodes {
        let obstacles = needs.obstacles(node, loads.on(node.name()));
        if obstacles.is_empty() {
            return None;
        }
        by_node.push((node.name().to_owned(), obstacles));
    }
    by_node.sort_by_key(|(_, obstacles)| distance(obstacles));
    let Some((nearest, obstacles)) = by_node.first() else {
        let (reason, fix) = (
            "the cluster has no nodes".into(),
            "Add a node to the cluster.".into(),
        );
        return Some(Unschedulable {
            reason,
            evidence: Vec::new(),
            fix,
            by_node,
        });
    };
    let mut telling: Vec<_> = obstacles
        .iter()
        .filter(|obstacle| !obstacle.is_transient())
        .collect();
    if telling.is_empty() {
        telling.extend(obstacles);
    }
    let reason = text::list(telling.iter().map(|obstacle| rule(obstacle)), 3);
    let fix = telling
        .iter()
        .take(3)
        .map(|obstacle| fix(obstacle, nearest))
        .collect::<Vec<_>>()
        .join("\n");
    Some(Unschedulable {
        reason,
        evidence: evidence(&by_node),
        fix,
        by_node,
    })
}

/// Orders nodes by how much would have to change. A control-plane taint beside the real reason must not lead.
fn distance(obstacles: &[FilterFailure]) -> (usize, i128) {
    let weight = |obstacle: &FilterFailure| match obstacle {
        _ if obstacle.is_transient() => 1,
        FilterFailure::NodeName(_) => 10_000,
        FilterFailure::Taint { .. } => 120,
        FilterFailure::Selector { .. } | FilterFailure::Affinity { .. } => 100,
        FilterFailure::TooLarge { .. } => 30,
        _ => 10,
    };
    let room = obstacles.iter().find_map(|obstacle| match obstacle {
        FilterFailure::TooLarge {
            allocatable: room, ..
        }
        | FilterFailure::NoRoom { free: room, .. } => Some(*room),
        _ => None,
    });
    (
        obstacles.iter().map(weight).sum(),
        room.unwrap_or_default().saturating_neg(),
    )
}

fn evidence(by_node: &[(String, Vec<FilterFailure>)]) -> Vec<String> {
    let mut order = Vec::new();
    let mut ruled_out: BTreeMap<String, Vec<(&str, &FilterFailure)>> = BTreeMap::new();
    for (node, obstacles) in by_node {
        for obstacle in obstacles {
            let nodes = ruled_out.entry(rule(obstacle)).or_insert_with_key(|rule| {
                order.push(rule.clone());
                Vec::new()
            });
            nodes.push((node, obstacle));
        }
    }
    let line = |rule: &String| {
        let nodes = ruled_out.get(rule)?;
        let names = text::list(nodes.iter().map(|(node, _)| node), 2);
        let whom = match (nodes.len(), by_node.len()) {
            (1, 1) => format!("The only node, {names},"),
            (some, all) if some == all => format!("Each of the {all} nodes"),
            (some, all) => format!("{some} of {all} nodes ({names})"),
        };
        let verb = if nodes.len() == 1 || nodes.len() == by_node.len() {
            "has"
        } else {
            "have"
        };
        Some(format!(
            "{whom} {verb} {}.",
            actual(nodes.iter().map(|(_, obstacle)| *obstacle))
        ))
    };
    order.iter().take(MOST_LINES).filter_map(line).collect()
}

fn taint(key: &str, value: &str, effect: &str) -> String {
    if value.is_empty() {
        format!("{key}:{effect}")
    } else {
        format!("{key}={value}:{effect}")
    }
}

/// The pod's side of an obstacle.
fn rule(obstacle: &FilterFailure) -> String {
    match obstacle {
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

/// The nodes' side of obstacles that share one rule.
fn actual<'a>(obstacles: impl Iterator<Item = &'a FilterFailure>) -> String {
    let mut values = BTreeSet::new();
    let mut most = None;
    for obstacle in obstacles {
        match obstacle {
            FilterFailure::TooLarge {
                resource,
                allocatable,
                ..
            } => most = most.max(Some((*allocatable, resource, "allocatable"))),
            FilterFailure::NoRoom { resource, free, .. } => {
                most = most.max(Some((*free, resource, "free")))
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

fn fix(obstacle: &FilterFailure, node: &str) -> String {
    let node = text::shell(node);
    match obstacle {
        FilterFailure::NodeName(name) => {
            format!("Remove nodeName, or name a node that exists in place of {name}.")
        }
        FilterFailure::Selector { key, actual, .. }
        | FilterFailure::Affinity { key, actual, .. }
            if key.ends_with("kubernetes.io/arch") || key.ends_with("kubernetes.io/os") =>
        {
            let actual = actual.as_deref().unwrap_or("these nodes");
            format!(
                "Add a node whose {key} it allows. Dropping the rule helps only if the images are built for {actual}."
            )
        }
        FilterFailure::Selector {
            key,
            wanted,
            actual,
        } => format!(
            "Change the node selector, or label a node:\n  kubectl label node {node} {}{}",
            text::shell(&format!("{key}={wanted}")),
            if actual.is_some() { " --overwrite" } else { "" }
        ),
        FilterFailure::Affinity { term, .. } => {
            format!("Change the node affinity, or label a node so that {term} holds.")
        }
        FilterFailure::Taint { key, .. } if obstacle.is_transient() => {
            format!(
                "The taint {key} goes once the node is ready. If it stays, see why:\n  kubectl describe node {node}"
            )
        }
        FilterFailure::Taint { key, effect, .. } => format!(
            "Add a node without the taint, or give the pod the toleration {{key: {key}, operator: Exists, effect: {effect}}}, \
             or remove the taint:\n  kubectl taint node {node} {}",
            text::shell(&format!("{key}:{effect}-"))
        ),
        FilterFailure::Cordoned => {
            format!("When the node may take pods again:\n  kubectl uncordon {node}")
        }
        FilterFailure::TooLarge {
            resource,
            allocatable: 0,
            ..
        } => {
            format!(
                "Add a node that offers {resource}, or install what provides it, or drop the request."
            )
        }
        FilterFailure::TooLarge {
            resource,
            allocatable,
            ..
        } => {
            format!(
                "Lower the {resource} request to below {}, or add a larger node.",
                show(resource, *allocatable)
            )
        }
        FilterFailure::NoRoom { resource, .. } => {
            format!(
                "Request less, add a node, or free some {resource}. To see what takes it:\n  kubectl describe node {node}"
            )
        }
        FilterFailure::HostPort { port, holder } => {
            format!("Use another host port than {port}, add a node, or remove the pod {holder}.")
        }
    }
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

    #[test]
    fn finished_pods_leave_their_room() {
        let pod = |phase| {
            let container = json!({"resources": {"requests": {"memory": "3Gi"}}});
            json!({"spec": {"nodeName": "a", "containers": [container]}, "status": {"phase": phase}})
        };
        let (nodes, mut loads) = ([node("a", json!([]))], Loads::default());
        loads.count(&pod("Succeeded"));
        assert!(unschedulable(&pod(""), &nodes, &loads).is_none());
        loads.count(&pod("Running"));
        assert_eq!(
            unschedulable(&pod(""), &nodes, &loads).unwrap().evidence,
            ["The only node, a, has at most 1Gi of memory free."]
        );
    }
}
