//! A node that takes no pods for now.

use serde_json::Value;

use crate::diagnose::cause::{Cause, describe_condition, kubectl};
use crate::diagnose::log::contains_any;
use crate::finding::FindingId;
use crate::k8s::Condition;
use crate::manifest::Json;

/// `None` if the node is ready and under no pressure.
pub(in crate::diagnose::rules) fn node_down(node: &Value) -> Option<Cause> {
    let not_ready = Condition::of(node, "Ready").filter(|ready| !ready.is_true());
    let pressure =
        Condition::all(node).find(|each| each.type_name().ends_with("Pressure") && each.is_true());
    let condition = not_ready.or(pressure)?;

    let name = node.name();
    let look = kubectl(None, &["describe", "node", name]);
    let cause = if contains_any(
        &condition.message().to_lowercase(),
        &["cni", "networkplugin"],
    ) {
        let look = kubectl(None, &["get", "daemonsets", "--all-namespaces"]);
        Cause::new(
            FindingId::PodNetwork,
            "The cluster's nodes have no working network plugin (CNI).",
        )
        .fix(format!("Install one, or see why it does not run:{look}"))
    } else if not_ready.is_some() {
        Cause::new(
            FindingId::NodeNotReady,
            format!("Node {name} is not ready."),
        )
        .fix(format!("Check the machine and its kubelet:{look}"))
    } else {
        Cause::new(
            FindingId::NodeNotReady,
            format!("Node {name} has {}.", condition.type_name()),
        )
        .fix(format!("Free what it lacks:{look}"))
    };
    Some(cause.fact(describe_condition(condition.0)))
}
