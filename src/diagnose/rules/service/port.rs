//! A Service with a ready pod behind it, whose ports do not lead there.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::listening_on;
use crate::diagnose::rules::container::{Container, flagged_port};
use crate::diagnose::rules::names_in;
use crate::diagnose::wiring;
use crate::finding::FindingId;
use crate::k8s::{Pod, Service, ServicePort};
use crate::manifest::{Json, ObjectKey};
use crate::text;

/// The ports of a running pod, as far as they show.
struct PodPorts<'a> {
    /// Declared, passed as a flag, or announced in a log.
    numbers: BTreeSet<i64>,
    names: Vec<&'a str>,
    /// Its commands, arguments and variables.
    settings: String,
}

impl<'a> PodPorts<'a> {
    fn of(context: &RuleContext<'_>, pod: &'a Value) -> Self {
        let containers = Container::all_of(pod);
        let settings = containers
            .iter()
            .map(Container::settings)
            .collect::<Vec<_>>()
            .join(" ");
        let declared: Vec<_> = Pod(pod)
            .containers()
            .flat_map(|container| container.ports())
            .collect();

        let logs = containers
            .iter()
            .take(2)
            .filter_map(|container| container.running_log(context));
        let announced = logs
            .flat_map(|log| &log.lines)
            .filter_map(|line| Some(listening_on(&line.text)?.1));

        let mut numbers: BTreeSet<i64> = declared.iter().filter_map(|port| port.number()).collect();
        numbers.extend(announced);
        numbers.extend(flagged_port(&settings));
        Self {
            numbers,
            names: declared
                .iter()
                .map(|port| port.name())
                .filter(|name| !name.is_empty())
                .collect(),
            settings,
        }
    }

    fn may_serve(&self, port: ServicePort<'_>) -> bool {
        let Some(number) = port.target().as_i64() else {
            return self.names.iter().any(|name| port.target() == name);
        };
        self.numbers.is_empty()
            || self.numbers.contains(&number)
            || names_in(&self.settings).any(|word| word == number.to_string())
    }
}

/// `called` is the port that the Service is called on, if that is known.
pub(super) fn explain(
    context: &RuleContext<'_>,
    service: Service<'_>,
    pod: &Value,
    called: Option<i64>,
) -> Option<Cause> {
    let ports: Vec<ServicePort<'_>> = service
        .ports()
        .filter(|port| called.is_none() || port.number() == called)
        .collect();
    let Some(first) = ports.first() else {
        return called.map(|called| no_such_port(service, called));
    };

    let actual = PodPorts::of(context, pod);
    if ports.iter().any(|port| actual.may_serve(*port)) {
        return None;
    }

    let numbers = Vec::from_iter(actual.numbers);
    let mut listed: Vec<String> = numbers.iter().map(i64::to_string).collect();
    if first.target().is_string() {
        listed.extend(actual.names.into_iter().map(str::to_owned));
    }

    let cause = Cause::new(
        FindingId::ServiceWrongPort,
        wiring::port::sentence(service, first.target()),
    )
    .fix(wiring::port::fix(&numbers));
    if listed.is_empty() {
        return Some(cause);
    }
    Some(cause.remark(format!("Pod/{} has {}.", pod.name(), text::list(listed, 4))))
}

fn no_such_port(service: Service<'_>, called: i64) -> Cause {
    let key = ObjectKey::of(service.0);
    let ports = text::list(service.ports().filter_map(ServicePort::number), 4);
    let sentence = format!("{key} is called on port {called}, but has only {ports}.");
    Cause::new(FindingId::ServiceWrongPort, sentence).fix("Make the two agree.")
}
