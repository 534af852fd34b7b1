//! Why a pod fits no node, in words, with the nodes' real values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Loads, Needs, Obstacle};
use crate::manifest::{Json, quantity::show};
use crate::text;

const MOST_LINES: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct Misfit {
    /// What keeps the pod off the node that comes nearest, to follow "fits no node: ". No full stop.
    pub reason: String,
    /// One line for each rule that fails, with the nodes that it rules out.
    pub evidence: Vec<String>,
    pub fix: String,
    /// The obstacles of each node, the nearest node first. Empty if there are no nodes.
    pub by_node: Vec<(String, Vec<Obstacle>)>,
}

/// `None` if some node would take the pod, which may be a template.
pub(crate) fn misfit(pod: &Value, nodes: &[Value], loads: &Loads) -> Option<Misfit> {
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
        let (reason, fix) = ("the cluster has no nodes".into(), "Add a node to the cluster.".into());
        return Some(Misfit { reason, evidence: Vec::new(), fix, by_node });
    };
    let mut telling: Vec<_> = obstacles.iter().filter(|obstacle| !obstacle.is_passing()).collect();
    if telling.is_empty() {
        telling.extend(obstacles);
    }
    let reason = text::list(telling.iter().map(|obstacle| rule(obstacle)), 3);
    let fix = telling.iter().take(3).map(|obstacle| fix(obstacle, nearest)).collect::<Vec<_>>().join("\n");
    Some(Misfit { reason, evidence: evidence(&by_node), fix, by_node })
}

/// Orders nodes by how much would have to change. A control-plane taint beside the real reason must not lead.
fn distance(obstacles: &[Obstacle]) -> (usize, i128) {
    let weight = |obstacle: &Obstacle| match obstacle {
        _ if obstacle.is_passing() => 1,
        Obstacle::NodeName(_) => 10_000,
        Obstacle::Taint { .. } => 120,
        Obstacle::Selector { .. } | Obstacle::Affinity { .. } => 100,
        Obstacle::TooLarge { .. } => 30,
        _ => 10,
    };
    let room = obstacles.iter().find_map(|obstacle| match obstacle {
        Obstacle::TooLarge { allocatable: room, .. } | Obstacle::NoRoom { free: room, .. } => Some(*room),
        _ => None,
    });
    (obstacles.iter().map(weight).sum(), room.unwrap_or_default().saturating_neg())
}

fn evidence(by_node: &[(String, Vec<Obstacle>)]) -> Vec<String> {
    let mut order = Vec::new();
    let mut ruled_out: BTreeMap<String, Vec<(&str, &Obstacle)>> = BTreeMap::new();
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
        let verb = if nodes.len() == 1 || nodes.len() == by_node.len() { "has" } else { "have" };
        Some(format!("{whom} {verb} {}.", actual(nodes.iter().map(|(_, obstacle)| *obstacle))))
    };
    order.iter().take(MOST_LINES).filter_map(line).collect()
}

fn taint(key: &str, value: &str, effect: &str) -> String {
    if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") }
}

/// The pod's side of an obstacle.
fn rule(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::NodeName(name) => format!("its nodeName is {name}"),
        Obstacle::Selector { key, wanted, .. } => format!("its node selector asks for {key}={wanted}"),
        Obstacle::Affinity { term, .. } => format!("its required node affinity asks for {term}"),
        Obstacle::Taint { key, value, effect } => {
            format!("it does not tolerate the taint {}", taint(key, value, effect))
        }
        Obstacle::Cordoned => "the node that would take it is cordoned".into(),
        Obstacle::TooLarge { resource, .. } | Obstacle::NoRoom { resource, .. } if resource == "pods" => {
            "there is no place for another pod".into()
        }
        Obstacle::TooLarge { resource, wanted, .. } => format!("it requests {} of {resource}", show(resource, *wanted)),
        Obstacle::NoRoom { resource, wanted, .. } => {
            format!("it requests {} of {resource}, more than is free", show(resource, *wanted))
        }
        Obstacle::HostPort { port, .. } => format!("its host port {port} is taken"),
    }
}

/// The nodes' side of obstacles that share one rule.
fn actual<'a>(obstacles: impl Iterator<Item = &'a Obstacle>) -> String {
    let mut values = BTreeSet::new();
    let mut most = None;
    for obstacle in obstacles {
        match obstacle {
            Obstacle::TooLarge { resource, allocatable, .. } => {
                most = most.max(Some((*allocatable, resource, "allocatable")))
            }
            Obstacle::NoRoom { resource, free, .. } => most = most.max(Some((*free, resource, "free"))),
            Obstacle::Selector { key, actual, .. } | Obstacle::Affinity { key, actual, .. } => {
                values.insert(
                    actual.as_ref().map_or_else(|| format!("no label {key}"), |value| format!("{key}={value}")),
                );
            }
            Obstacle::NodeName(_) => return "another name".into(),
            Obstacle::Taint { key, value, effect } => return format!("the taint {}", taint(key, value, effect)),
            Obstacle::Cordoned => return "been cordoned".into(),
            Obstacle::HostPort { port, holder } => {
                values.insert(format!("port {port} held by the pod {holder}"));
            }
        }
    }
    match most {
        Some((0, resource, state)) => format!("no {resource} {state}"),
        Some((amount, resource, state)) => format!("at most {} of {resource} {state}", show(resource, amount)),
        None => {
            let others = if values.len() > 3 { " or the like" } else { "" };
            values.into_iter().take(3).collect::<Vec<_>>().join(" or ") + others
        }
    }
}

fn fix(obstacle: &Obstacle, node: &str) -> String {
    let node = text::shell(node);
    match obstacle {
        Obstacle::NodeName(name) => format!("Remove nodeName, or name a node that exists in place of {name}."),
        Obstacle::Selector { key, actual, .. } | Obstacle::Affinity { key, actual, .. }
            if key.ends_with("kubernetes.io/arch") || key.ends_with("kubernetes.io/os") =>
        {
            let actual = actual.as_deref().unwrap_or("these nodes");
            format!(
                "Add a node whose {key} it allows. Dropping the rule helps only if the images are built for {actual}."
            )
        }
        Obstacle::Selector { key, wanted, actual } => format!(
            "Change the node selector, or label a node:\n  kubectl label node {node} {}{}",
            text::shell(&format!("{key}={wanted}")),
            if actual.is_some() { " --overwrite" } else { "" }
        ),
        Obstacle::Affinity { term, .. } => format!("Change the node affinity, or label a node so that {term} holds."),
        Obstacle::Taint { key, .. } if obstacle.is_passing() => {
            format!(
                "The taint {key} goes once the node is ready. If it stays, see why:\n  kubectl describe node {node}"
            )
        }
        Obstacle::Taint { key, effect, .. } => format!(
            "Add a node without the taint, or give the pod the toleration {{key: {key}, operator: Exists, effect: {effect}}}, \
             or remove the taint:\n  kubectl taint node {node} {}",
            text::shell(&format!("{key}:{effect}-"))
        ),
        Obstacle::Cordoned => format!("When the node may take pods again:\n  kubectl uncordon {node}"),
        Obstacle::TooLarge { resource, allocatable: 0, .. } => {
            format!("Add a node that offers {resource}, or install what provides it, or drop the request.")
        }
        Obstacle::TooLarge { resource, allocatable, .. } => {
            format!("Lower the {resource} request to below {}, or add a larger node.", show(resource, *allocatable))
        }
        Obstacle::NoRoom { resource, .. } => {
            format!(
                "Request less, add a node, or free some {resource}. To see what takes it:\n  kubectl describe node {node}"
            )
        }
        Obstacle::HostPort { port, holder } => {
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
        let tainted = json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
        let nodes = [node("master", tainted), node("a", json!([])), node("b", json!([]))];
        let rule = json!({"key": "kubernetes.io/arch", "operator": "NotIn", "values": ["arm64"]});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
        let pod = json!({"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}});
        let misfit = misfit(&pod, &nodes, &Loads::default()).unwrap();
        assert_eq!(misfit.reason, "its required node affinity asks for kubernetes.io/arch NotIn [arm64]");
        assert_eq!(
            misfit.evidence,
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
        assert!(misfit(&pod(""), &nodes, &loads).is_none());
        loads.count(&pod("Running"));
        assert_eq!(
            misfit(&pod(""), &nodes, &loads).unwrap().evidence,
            ["The only node, a, has at most 1Gi of memory free."]
        );
    }
}
