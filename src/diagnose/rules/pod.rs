//! One pod, in the order of its life: scheduled, set up, started, running, ready.

use serde_json::Value;

use super::container::Container;
use super::{crash, created, dependency, image, probe, scheduling, startup};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, kubectl, quote, summary};
use crate::diagnose::context::RuleContext;
use crate::manifest::Json;
use crate::text;

pub(super) fn explain(inquiry: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    let mut causes = first_trouble(inquiry, pod);
    let is_bare_and_dead =
        pod.text("status.phase") == "Failed" && pod.items("metadata.ownerReferences").is_empty();
    if is_bare_and_dead {
        if causes.iter().all(Cause::is_indirect) {
            causes.push(Cause::new(
                "container-crashed",
                format!(
                    "Pod/{} has failed, and nothing starts it again.",
                    pod.name()
                ),
            ));
        }
        causes = causes
            .into_iter()
            .map(|cause| {
                if cause.is_indirect() {
                    cause
                } else {
                    cause.certain_if(true)
                }
            })
            .collect();
    }
    for cause in causes.iter_mut().filter(|cause| !cause.is_indirect()) {
        cause.pod_created = created(pod);
    }
    causes
}

fn first_trouble(inquiry: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    if let Some(cause) = ended_by_node(pod) {
        return vec![cause];
    }
    if pod.text("spec.nodeName").is_empty() {
        return scheduling::explain(inquiry, pod);
    }
    let containers = Container::all_of(pod);
    // A container that cannot start, then one that stops, explains its neighbours' failing probes.
    type Rule = fn(&RuleContext<'_>, &Container<'_>) -> Vec<Cause>;
    let rules: [Rule; 4] = [
        not_started,
        crash::explain,
        dependency::of_unfinished,
        probe::explain,
    ];
    let mut of_containers = rules
        .iter()
        .flat_map(|rule| containers.iter().map(|container| rule(inquiry, container)));
    if let Some(causes) = of_containers.find(|causes| !causes.is_empty()) {
        return causes;
    }
    let is_untouched = containers
        .iter()
        .all(|container| container.running_since().is_none() && container.last_run().is_none());
    let causes = if is_untouched {
        startup::of_sandbox(inquiry, pod)
    } else {
        Vec::new()
    };
    if !causes.is_empty() {
        return causes;
    }
    let pulling = || image::slow_pull(inquiry, pod).filter(|_| is_untouched);
    let later = held_by_sidecar(inquiry, pod, &containers).or_else(|| closed_gate(inquiry, pod));
    Vec::from_iter(
        later
            .or_else(|| on_dead_node(inquiry, pod))
            .or_else(pulling),
    )
}

fn not_started(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Vec<Cause> {
    match container.waiting_reason() {
        "" | "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff" => Vec::new(),
        reason
            if reason.contains("Image")
                || matches!(reason, "RegistryUnavailable" | "SignatureValidationFailed") =>
        {
            Vec::from_iter(image::explain(inquiry, container))
        }
        _ => startup::of_container(inquiry, container),
    }
}

fn ended_by_node(pod: &Value) -> Option<Cause> {
    let (reason, message, node) = (
        pod.text("status.reason"),
        pod.text("status.message"),
        pod.text("spec.nodeName"),
    );
    let preempted = pod
        .condition("DisruptionTarget")
        .filter(|condition| condition.text("status") == "True");
    if pod.text("status.phase") != "Failed" || (reason.is_empty() && preempted.is_none()) {
        return None;
    }
    let message = preempted
        .filter(|_| message.is_empty())
        .map_or(message, |condition| condition.text("message"));
    let look = kubectl(None, &["describe", "node", node]);
    let cause = match reason {
        "Evicted" if !message.contains("node") => Cause::new(
            "pod-evicted",
            format!(
                "The pod is evicted for using more storage than it may: {}",
                summary(message)
            ),
        )
        .fix("Raise its ephemeral-storage limit or the volume's sizeLimit, or have it write less."),
        "Evicted" => Cause::new("pod-evicted", "The pod was evicted, as its node ran short.").fix(
            format!("Free or add what the node lacks, or give the pod a request for it:{look}"),
        ),
        "DeadlineExceeded" => Cause::new(
            "pod-evicted",
            "The pod was stopped when its activeDeadlineSeconds ran out.",
        )
        .fix("Raise spec.activeDeadlineSeconds, or find what makes it slow."),
        "" | "Terminated" | "Shutdown" | "NodeShutdown" | "Preempting" => Cause::new(
            "pod-evicted",
            "The pod was stopped to make way, or with its node.",
        )
        .fix(format!("Look at the node:{look}")),
        _ => Cause::new(
            "pod-rejected",
            format!("The node refuses the pod ({}).", quote(reason)),
        )
        .fix(format!(
            "Change what the message names, in the pod or on the node:{look}"
        )),
    };
    Some(cause.quoting(&format!("node {node}"), message))
}

fn held_by_sidecar(
    inquiry: &RuleContext<'_>,
    pod: &Value,
    containers: &[Container<'_>],
) -> Option<Cause> {
    const SIDECARS: [&str; 8] = [
        "proxy",
        "sidecar",
        "envoy",
        "agent",
        "shipper",
        "fluent",
        "exporter",
        "collector",
    ];
    let main = || {
        containers
            .iter()
            .filter(|container| pod.items("spec.containers").contains(container.spec))
    };
    let done = main()
        .find(|container| container.has_succeeded())
        .filter(|_| pod.text("spec.restartPolicy") != "Always")?;
    let running: Vec<&str> = main()
        .filter(|container| container.running_since().is_some())
        .map(Container::name)
        .collect();
    let is_known = running
        .iter()
        .all(|name| SIDECARS.iter().any(|word| name.contains(word)));
    if running.is_empty()
        || !inquiry.is_overdue(
            done.status.time("state.terminated.finishedAt"),
            if is_known { 3 } else { 20 },
        )
    {
        return None;
    }
    let sentence = format!(
        "Container {} has finished, but the pod cannot end while {} still runs.",
        done.name(),
        text::list(&running, 3)
    );
    Some(Cause::new("sidecar-holds-job", sentence).fix(
        "If that is a sidecar, move it to initContainers with restartPolicy: Always (Kubernetes 1.29 and later), which \
         stops it with the pod. If a mesh injects it, turn injection off for this Job.",
    ))
}

fn closed_gate(inquiry: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let ready = pod
        .condition("ContainersReady")
        .filter(|condition| condition.text("status") == "True")?;
    let mut gates = pod
        .items("spec.readinessGates")
        .iter()
        .map(|gate| gate.text("conditionType"));
    let gate = gates.find(|gate| !pod.condition_is(gate, "True"))?;
    let state = pod.condition(gate).map_or_else(
        || "nothing has set that condition".to_owned(),
        describe_condition,
    );
    inquiry.is_overdue(ready.time("lastTransitionTime"), 4).then(|| {
        Cause::new(
            "readiness-gate",
            format!("The containers are ready, but the pod waits for its readiness gate {gate}."),
        )
        .fact(state)
        .fix("Install or repair the controller that sets this condition, or remove it from spec.readinessGates.")
    })
}

pub(super) fn on_dead_node(inquiry: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let name = pod.text("spec.nodeName");
    if name.is_empty()
        || (pod.condition_is("Ready", "True") && !pod.is_terminating())
        || !inquiry.is_overdue(created(pod), 10)
    {
        return None;
    }
    let lookup = inquiry.object(&Resource::NODES, None, name);
    if lookup.is_absent() {
        let cause = Cause::new(
            "node-not-ready",
            format!("The pod is bound to node {name}, which does not exist."),
        );
        return Some(cause.fix("Correct or remove spec.nodeName."));
    }
    let node = lookup.found()?;
    Some(scheduling::node_down(node)?.of(node).linked("on"))
}
