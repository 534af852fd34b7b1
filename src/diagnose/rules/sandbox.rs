//! Before any container: the volumes, then the sandbox and its network. Only events tell of these.

use serde_json::Value;

use super::{between, created, missing};
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::{RuleContext, last_seen, times};
use crate::diagnose::log::contains_any;
use crate::finding::FindingId;
use crate::k8s::Pod;
use crate::k8s::objects::Event;
use crate::manifest::Json;

const OF_VOLUMES: [&str; 4] = [
    "FailedMount",
    "FailedAttachVolume",
    "FailedMapVolume",
    "FailedPrepareDynamicResources",
];
const OF_SANDBOX: [&str; 2] = ["FailedCreatePodSandBox", "NetworkNotReady"];
const NO_ADDRESS: [&str; 5] = [
    "no ip addresses",
    "assign an ip",
    "allocate for range",
    "no available ip",
    "range is full",
];
/// The kubelet repeats a lasting complaint more often than this.
const STALE_AFTER: i64 = 400;

pub(super) fn explain(context: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    if pod.condition_is("PodReadyToStartContainers", "True") {
        return Vec::new();
    }
    let mut events: Vec<Event<'_>> = context.warnings(pod).into_iter().map(Event).collect();
    events.retain(|event| {
        OF_VOLUMES.contains(&event.reason()) || OF_SANDBOX.contains(&event.reason())
    });
    events.retain(|event| context.age(last_seen(event.0)) < STALE_AFTER);
    // A time-out only repeats what another event says better.
    events.sort_by_key(|event| event.message().contains("timed out waiting"));

    for event in events {
        match missing::reference(context, pod, event.message()) {
            Some(causes) if !causes.is_empty() => return causes,
            None if lasts(context, pod, event) => return vec![of_event(Pod(pod), event)],
            _ => {}
        }
    }
    Vec::new()
}

fn lasts(context: &RuleContext<'_>, pod: &Value, event: Event<'_>) -> bool {
    const HICCUPS: [&str; 4] = [
        "timed out waiting",
        "not registered",
        "failed to sync",
        "Multi-Attach",
    ];
    let may_be_a_hiccup =
        event.reason() != "FailedMount" || contains_any(event.message(), &HICCUPS);
    !may_be_a_hiccup || times(event.0) >= 3 || context.is_overdue(created(pod), 10)
}

fn of_event(pod: Pod<'_>, event: Event<'_>) -> Cause {
    let message = event.message();
    let inner = ["\" : ", "\": ", "desc = "]
        .into_iter()
        .find_map(|mark| message.split_once(mark));
    let detail = inner.map_or(message, |(_, rest)| rest);

    let cause = if OF_SANDBOX.contains(&event.reason()) {
        of_sandbox(pod, &message.to_lowercase())
    } else {
        of_volume(pod, message, detail)
    };
    cause.quoting("kubelet", detail)
}

fn of_volume(pod: Pod<'_>, message: &str, detail: &str) -> Cause {
    let node = pod.node_name();
    let volume = between(message, "volume \"", "\"").unwrap_or("of the pod");
    let start = format!("Volume {volume} cannot be mounted");

    if message.contains("Multi-Attach") {
        return Cause::new(FindingId::MountFailed, format!("{start}: it is still attached to another node."))
            .fix("Stop the pod that uses it there. A Deployment with such a volume needs strategy: Recreate.");
    }
    if let Some(driver) = between(message, "driver name ", " not found") {
        return Cause::new(
            FindingId::MountFailed,
            format!("{start}: the CSI driver {driver} is not on the node."),
        )
        .fix(format!(
            "Install the driver, or see why it does not run on node {node}."
        ));
    }
    let fix = if message.to_lowercase().contains("hostpath") {
        format!(
            "Create that path on node {node}, or correct the volume's path or type (DirectoryOrCreate makes a folder)."
        )
    } else {
        format!("Check the volume's settings, and that node {node} can reach its storage.")
    };
    Cause::new(
        FindingId::MountFailed,
        format!("{start}: {}", summary(detail)),
    )
    .fix(fix)
}

fn of_sandbox(pod: Pod<'_>, message: &str) -> Cause {
    let node = pod.node_name();

    if contains_any(message, &["oom-killed", "memory limit too low"]) {
        Cause::new(FindingId::OutOfMemory, "The pod's memory limit is too low even to start it (OOM-killed).")
            .fix("Raise resources.limits.memory. Note that 128m is a fraction of a byte; 128Mi is meant.")
            .confirmed()
    } else if contains_any(message, &NO_ADDRESS) {
        Cause::new(
            FindingId::PodNetwork,
            "The node has no pod IP address left.",
        )
        .fix("Enlarge the pod address range, or free addresses by removing pods.")
    } else if contains_any(message, &["cni", "network", "multus"]) {
        of_network(node, message)
    } else if contains_any(
        message,
        &["no runtime for", "runtimehandler", "runtime handler"],
    ) {
        let class = pod.runtime_class();
        Cause::new(
            FindingId::SandboxFailed,
            format!("The node's container runtime lacks the handler of RuntimeClass/{class}."),
        )
        .fix("Install that runtime on the node, or remove spec.runtimeClassName.")
    } else {
        Cause::new(
            FindingId::SandboxFailed,
            "The node cannot create the pod's sandbox.",
        )
        .fix(format!(
            "Correct what the message names, in the pod or on node {node}."
        ))
    }
}

fn of_network(node: &str, message: &str) -> Cause {
    if let Some(name) = between(message, "network-attachment-definition (", ")")
        && let Some(namespace) = between(message, ") in namespace (", ")")
        && message.contains("not found")
    {
        let look = kubectl(Some(namespace), &["get", "network-attachment-definitions"]);
        return Cause::new(
            FindingId::PodNetwork,
            format!("NetworkAttachmentDefinition/{name} does not exist in {namespace}."),
        )
        .fix(format!(
            "Create it, or correct the pod's annotation k8s.v1.cni.cncf.io/networks. To see what there is:{look}"
        ));
    }
    if message.contains("multus:") && message.contains("unauthorized") {
        return Cause::new(
            FindingId::PodNetwork,
            format!("The API server refuses the token of Multus on node {node}."),
        )
        .fix("Restart Multus's pod there. If Multus was removed, delete 00-multus.conf from the node's CNI configuration.");
    }

    let on_node = format!("spec.nodeName={node}");
    let arguments = [
        "get",
        "pods",
        "--all-namespaces",
        "--field-selector",
        &on_node,
    ];
    let look = kubectl(None, &arguments);
    Cause::new(
        FindingId::PodNetwork,
        "The network plugin (CNI) cannot set up the pod's network.",
    )
    .fix(format!("See whether the plugin runs on that node:{look}"))
}
