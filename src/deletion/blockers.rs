//! The departing objects that must go first, because they stand in the way of what replaces them.

use serde_json::Value;

use super::{Candidate, Removal};
use crate::k8s::{Service, Workload, webhook_names};
use crate::manifest::{Json, ObjectKey};

/// An object that is about to be created or changed.
pub(crate) struct Arrival<'a> {
    pub manifest: &'a Value,
    /// What the server said to its dry run, if it refused.
    pub refusal: Option<String>,
}

/// Moves the targets that block an arrival to the front of the removal.
pub(crate) fn move_forward(
    removal: &mut Removal,
    candidates: &[Candidate],
    arrivals: &[Arrival<'_>],
) {
    for candidate in candidates {
        let Some(reason) = arrivals
            .iter()
            .find_map(|arrival| blocks(&candidate.live, arrival))
        else {
            continue;
        };
        for phase in &mut removal.phases {
            let blockers = phase.extract_if(.., |target| target.uid() == candidate.live.uid());
            removal
                .early
                .extend(blockers.map(|target| target.because(reason.clone())));
        }
    }
    removal.phases.retain(|phase| !phase.is_empty());
}

/// Whether this kind of object can block another at all.
pub(crate) fn can_block(live: &Value) -> bool {
    !held_addresses(live).is_empty()
        || scaled_by(live).is_some()
        || webhook_names(live).next().is_some()
}

fn blocks(live: &Value, arrival: &Arrival<'_>) -> Option<String> {
    let arriving = ObjectKey::of(arrival.manifest);
    let refusal = arrival.refusal.as_deref().unwrap_or_default();
    if webhook_names(live).any(|name| refusal.contains(&format!("webhook \"{name}\""))) {
        return Some(format!(
            "no longer in the source, and goes first: it refuses {arriving}"
        ));
    }

    let sets_replicas = Workload(arrival.manifest).replicas().is_some();
    if sets_replicas && scaled_by(live).as_ref() == Some(&arriving) {
        return Some(format!(
            "no longer in the source, and goes first: it would undo the replicas of {arriving}"
        ));
    }

    let wanted = held_addresses(arrival.manifest);
    let address = held_addresses(live)
        .into_iter()
        .find(|address| wanted.contains(address))?;
    Some(format!(
        "no longer in the source, and goes first: {arriving} needs its {address}"
    ))
}

/// The workload that an autoscaler scales. `None` for any other object.
fn scaled_by(object: &Value) -> Option<ObjectKey> {
    let key = ObjectKey::of(object);
    if !key.is("autoscaling", "HorizontalPodAutoscaler") && !key.is("keda.sh", "ScaledObject") {
        return None;
    }

    let target = object.at("spec.scaleTargetRef");
    let kind = target.at("kind").as_str().unwrap_or("Deployment");
    let group = match target.api_version() {
        "" => "apps",
        _ => target.group(),
    };
    Some(ObjectKey::new(
        group,
        kind,
        object.namespace(),
        target.text("name"),
    ))
}

/// What only one object can hold at a time, in words.
fn held_addresses(object: &Value) -> Vec<String> {
    if object.kind() == "Service" && object.group().is_empty() {
        let service = Service(object);
        let node_ports = service.ports().filter_map(|port| port.node_port());
        let mut held: Vec<String> = node_ports
            .map(|number| format!("node port {number}"))
            .collect();
        if !service.is_headless() && !service.cluster_ip().is_empty() {
            held.push(format!("cluster IP {}", service.cluster_ip()));
        }
        return held;
    }

    let Some(pod) = Workload::of(object).map(Workload::template) else {
        return Vec::new();
    };
    let mut held = Vec::new();
    for port in pod
        .long_running_containers()
        .flat_map(|container| container.ports())
    {
        let number = if pod.uses_host_network() {
            port.number()
        } else {
            port.host_port()
        };
        if let Some(number @ 1..) = number {
            held.push(format!("host port {number}/{}", port.protocol()));
        }
    }
    held
}
