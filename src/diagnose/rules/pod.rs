//! One pod, in the order of its life: scheduled, set up, started, running, ready.

use serde_json::Value;

use super::container::Container;
use super::{crash, created, image, memory, probe, sandbox, scheduling, startup, unfinished};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, kubectl, quote, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::contains_any;
use crate::finding::FindingId;
use crate::k8s::{Condition, Pod};
use crate::manifest::Json;
use crate::text;

pub(super) fn explain(context: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    let mut causes = first_trouble(context, pod);
    if let Some(cause) = starved(pod, &causes) {
        causes = vec![cause];
    }
    let is_bare_and_dead = Pod(pod).phase() == "Failed" && Pod(pod).first_owner().is_none();
    if is_bare_and_dead && causes.iter().all(Cause::is_indirect) {
        let sentence = format!(
            "Pod/{} has failed, and nothing starts it again.",
            pod.name()
        );
        causes.push(Cause::new(FindingId::ContainerCrashed, sentence));
    }

    for cause in causes.iter_mut().filter(|cause| !cause.is_indirect()) {
        cause.pod_created = created(pod);
        if is_bare_and_dead {
            *cause = cause.clone().certain_if(true);
        }
    }
    causes
}

/// The memory limit behind these failures to start, if no pod could start with it.
fn starved(pod: &Value, causes: &[Cause]) -> Option<Cause> {
    const SYMPTOMS: [FindingId; 4] = [
        FindingId::MountFailed,
        FindingId::SandboxFailed,
        FindingId::CannotStart,
        FindingId::OutOfMemory,
    ];
    let symptom = causes.first().filter(|cause| !cause.is_indirect())?;
    if !SYMPTOMS.contains(&symptom.finding.id) {
        return None;
    }
    let cause = Container::all_of(pod)
        .iter()
        .find_map(memory::unusable_limit)?;
    Some(cause.certain_if(symptom.finding.is_certain()))
}

fn first_trouble(context: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    if let Some(cause) = ended_by_node(Pod(pod)) {
        return vec![cause];
    }
    if Pod(pod).node_name().is_empty() {
        return scheduling::explain(context, pod);
    }

    // A container that cannot start, then one that stops, explains its neighbours' failing probes.
    let containers = Container::all_of(pod);
    for rule in [
        not_started,
        crash::explain,
        unfinished::explain,
        probe::explain,
    ] {
        let mut found = containers.iter().map(|container| rule(context, container));
        if let Some(causes) = found.find(|causes| !causes.is_empty()) {
            return causes;
        }
    }

    let has_begun = containers
        .iter()
        .any(|container| container.running_since().is_some() || container.last_run().is_some());
    if has_begun {
        let cause = held_by_sidecar(context, Pod(pod)).or_else(|| closed_gate(context, pod));
        return Vec::from_iter(cause.or_else(|| on_dead_node(context, pod)));
    }
    let causes = sandbox::explain(context, pod);
    if !causes.is_empty() {
        return causes;
    }
    Vec::from_iter(on_dead_node(context, pod).or_else(|| image::slow_pull(context, pod)))
}

fn not_started<'i>(context: &'i RuleContext<'i>, container: &Container<'i>) -> Vec<Cause> {
    let reason = container.waiting_reason();
    if matches!(
        reason,
        "" | "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff"
    ) {
        return Vec::new();
    }
    if reason.contains("Image")
        || matches!(reason, "RegistryUnavailable" | "SignatureValidationFailed")
    {
        return Vec::from_iter(image::explain(context, container));
    }
    startup::of_container(context, container)
}

fn ended_by_node(pod: Pod<'_>) -> Option<Cause> {
    let disruption =
        Condition::of(pod.0, "DisruptionTarget").filter(|condition| condition.is_true());
    if pod.phase() != "Failed" || (pod.reason().is_empty() && disruption.is_none()) {
        return None;
    }
    let message = match disruption {
        Some(disruption) if pod.message().is_empty() => disruption.message(),
        _ => pod.message(),
    };

    let look = kubectl(None, &["describe", "node", pod.node_name()]);
    let cause = match pod.reason() {
        "Evicted" if !message.contains("node") => {
            let sentence = format!(
                "The pod is evicted for using more storage than it may: {}",
                summary(message)
            );
            Cause::new(FindingId::PodEvicted, sentence)
                .fix("Raise its ephemeral-storage limit or the volume's sizeLimit, or have it write less.")
        }
        "Evicted" => Cause::new(
            FindingId::PodEvicted,
            "The pod was evicted, as its node ran short.",
        )
        .fix(format!(
            "Free or add what the node lacks, or give the pod a request for it:{look}"
        )),
        "DeadlineExceeded" => {
            let sentence = "The pod was stopped when its activeDeadlineSeconds ran out.";
            Cause::new(FindingId::PodEvicted, sentence)
                .fix("Raise spec.activeDeadlineSeconds, or find what makes it slow.")
        }
        "" | "Terminated" | "Shutdown" | "NodeShutdown" | "Preempting" => {
            let sentence = "The pod was stopped to make way, or with its node.";
            Cause::new(FindingId::PodEvicted, sentence).fix(format!("Look at the node:{look}"))
        }
        reason => {
            let sentence = format!("The node refuses the pod ({}).", quote(reason));
            Cause::new(FindingId::PodRejected, sentence).fix(format!(
                "Change what the message names, in the pod or on the node:{look}"
            ))
        }
    };
    Some(cause.quoting(&format!("node {}", pod.node_name()), message))
}

fn held_by_sidecar(context: &RuleContext<'_>, pod: Pod<'_>) -> Option<Cause> {
    #[rustfmt::skip]
    const SIDECARS: &[&str] = &["proxy", "sidecar", "envoy", "agent", "shipper", "fluent", "exporter", "collector"];
    if pod.restart_policy() == "Always" {
        return None;
    }
    let (done, run) = pod.app_container_statuses().find_map(|status| {
        let run = status
            .termination()
            .filter(|run| run.exit_code() == Some(0))?;
        Some((status.name(), run))
    })?;
    let running: Vec<&str> = pod
        .app_container_statuses()
        .filter(|status| status.running_since().is_some())
        .map(|status| status.name())
        .collect();

    let are_known = running.iter().all(|name| contains_any(name, SIDECARS));
    let patience = if are_known { 3 } else { 20 };
    if running.is_empty() || !context.is_overdue(run.finished_at(), patience) {
        return None;
    }
    let sentence = format!(
        "Container {done} has finished, but the pod cannot end while {} still runs.",
        text::list(&running, 3)
    );
    Some(Cause::new(FindingId::SidecarHoldsJob, sentence).fix(
        "If that is a sidecar, move it to initContainers with restartPolicy: Always (Kubernetes 1.29 and later), which \
         stops it with the pod. If a mesh injects it, turn injection off for this Job.",
    ))
}

fn closed_gate(context: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let ready = Condition::of(pod, "ContainersReady").filter(|condition| condition.is_true())?;
    let gate = Pod(pod)
        .readiness_gates()
        .find(|gate| !pod.condition_is(gate, "True"))?;
    if !context.is_overdue(ready.last_transition(), 4) {
        return None;
    }

    let state = match pod.condition(gate) {
        Some(condition) => describe_condition(condition),
        None => "nothing has set that condition".to_owned(),
    };
    let sentence =
        format!("The containers are ready, but the pod waits for its readiness gate {gate}.");
    let fix = "Install or repair the controller that sets this condition, or remove it from spec.readinessGates.";
    Some(
        Cause::new(FindingId::ReadinessGate, sentence)
            .fact(state)
            .fix(fix),
    )
}

pub(super) fn on_dead_node(context: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let name = Pod(pod).node_name();
    let is_well = Pod(pod).is_ready() && !pod.is_terminating();
    if name.is_empty() || is_well || !context.is_overdue(created(pod), 10) {
        return None;
    }

    let lookup = context.object(&Resource::NODES, None, name);
    if lookup.is_absent() {
        let sentence = format!("The pod is bound to node {name}, which does not exist.");
        return Some(
            Cause::new(FindingId::NodeNotReady, sentence).fix("Correct or remove spec.nodeName."),
        );
    }
    let node = lookup.found()?;
    Some(scheduling::node_down(node)?.of(node).linked("on"))
}
