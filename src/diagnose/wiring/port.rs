//! A Service that sends to a port which its pods do not declare.

use serde_json::Value;

use super::index::{Index, MOST_WORKLOADS};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::{ContainerPort, Pod, Service, Workload};
use crate::manifest::ObjectKey;
use crate::text;

const MONITORING_PORTS: [&str; 8] = [
    "debug", "health", "live", "metric", "pprof", "probe", "prom", "readi",
];

pub(super) fn check<'a>(
    index: &Index<'a>,
    service: Service<'a>,
    backends: &[Workload<'a>],
) -> Option<Finding> {
    // There may be more of them, and one of those may declare it.
    if backends.len() == MOST_WORKLOADS {
        return None;
    }

    let declared: Vec<ContainerPort<'a>> = backends
        .iter()
        .flat_map(|backend| backend.template().long_running_containers())
        .flat_map(|container| container.ports())
        .collect();
    let unused: Vec<ContainerPort<'a>> = declared
        .iter()
        .copied()
        .filter(|port| !is_targeted(index, service, *port) && !is_for_monitoring(*port))
        .collect();

    let wrong = service.ports().find(|port| {
        if declared.iter().any(|declared| port.targets(*declared)) {
            return false;
        }
        // A name must be declared. A number need not be, so it takes a declared port that nothing sends to.
        port.target().is_string()
            || (unused
                .iter()
                .any(|unused| unused.protocol() == port.protocol())
                && !service.is_headless()
                && !is_mentioned(index, backends, port.target()))
    })?;

    let finding = Finding::may_heal(
        FindingId::ServiceWrongPort,
        sentence(service, wrong.target()),
    )
    .evidence(ports_of(*backends.first()?, &declared));
    let choices = unused
        .iter()
        .filter(|port| port.protocol() == wrong.protocol());
    Some(finding.fix(fix(&Vec::from_iter(
        choices.filter_map(|port| port.number()),
    ))))
}

/// Operators often declare only these, and not the port of their webhook.
fn is_for_monitoring(port: ContainerPort<'_>) -> bool {
    MONITORING_PORTS
        .iter()
        .any(|word| port.name().contains(word))
}

fn is_targeted<'a>(index: &Index<'a>, service: Service<'a>, port: ContainerPort<'_>) -> bool {
    index.is_target(service, &port.number().into()) || index.is_target(service, &port.name().into())
}

/// Whether an argument, a variable, a probe, an annotation or a ConfigMap of the pods has this number.
fn is_mentioned<'a>(index: &Index<'a>, backends: &[Workload<'a>], port: &Value) -> bool {
    let number = port.to_string();
    backends.iter().any(|backend| {
        let namespace = index.namespace(backend.0);
        let pod = backend.template();
        let references = pod.references().into_iter();
        let mut config_maps = references
            .filter(|reference| reference.kind == "ConfigMap")
            .filter_map(|reference| index.get("ConfigMap", namespace, reference.name));
        pod_mentions(pod, &number) || config_maps.any(|map| has_number(&map["data"], &number))
    })
}

fn pod_mentions(pod: Pod<'_>, number: &str) -> bool {
    has_number(pod.0.at("metadata.annotations"), number)
        || pod
            .containers()
            .any(|container| has_number(container.0, number))
}

fn has_number(value: &Value, number: &str) -> bool {
    match value {
        Value::Number(own) => own.to_string() == number,
        Value::String(text) => {
            let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
            words.any(|word| word == number)
        }
        Value::Array(items) => items.iter().any(|item| has_number(item, number)),
        Value::Object(map) => map.values().any(|item| has_number(item, number)),
        Value::Null | Value::Bool(_) => false,
    }
}

fn ports_of(backend: Workload<'_>, declared: &[ContainerPort<'_>]) -> String {
    let mut ports = Vec::new();
    for port in declared {
        let number = port.number().unwrap_or_default();
        let words = match port.name() {
            "" => number.to_string(),
            name => format!("{number} ({name})"),
        };
        if !ports.contains(&words) {
            ports.push(words);
        }
    }

    let key = ObjectKey::of(backend.0);
    if ports.is_empty() {
        format!("{key} declares no ports.")
    } else {
        format!("{key} declares {}.", text::list(ports, 4))
    }
}

pub(in crate::diagnose) fn sentence(service: Service<'_>, target: &Value) -> String {
    let key = ObjectKey::of(service.0);
    format!("{key} sends to targetPort {target}, which its pods do not use.")
}

/// `choices` are the ports that the program may listen on.
pub(in crate::diagnose) fn fix(choices: &[i64]) -> String {
    match choices {
        [only, rest @ ..] if rest.iter().all(|other| other == only) => {
            format!("Set the Service's targetPort to {only}.")
        }
        _ => "Set the Service's targetPort to the port that the program listens on.".into(),
    }
}
