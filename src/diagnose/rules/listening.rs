//! A server that listens on localhost only, where neither a probe nor a Service can reach it.

use jiff::Timestamp;
use serde_json::Value;

use super::container::Container;
use super::inputs::Inputs;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::evidence::PodPort;
use crate::diagnose::log::{Log, contains_any, listening_on, mention};
use crate::finding::FindingId;
use crate::k8s::ServicePort;
use crate::k8s::runtime::{Probe, ProbeKind};
use crate::manifest::Json;

/// Each host and port that the log says it listens on.
pub(super) fn heard(log: Option<&Log>) -> Vec<(&str, i64)> {
    let records = log.into_iter().flat_map(|log| &log.lines);
    let ordinary = records.filter(|record| !record.is_error());
    ordinary
        .filter_map(|record| listening_on(&record.text))
        .collect()
}

/// What the log or the command says, if that is that it listens on localhost only.
pub(super) fn says_loopback(
    container: &Container<'_>,
    log: Option<&Log>,
    port: i64,
) -> Option<&'static str> {
    let mut hosts = heard(log);
    hosts.retain(|(_, heard)| *heard == port);
    let mut records = log.into_iter().flat_map(|log| &log.lines);
    let is_logged = (!hosts.is_empty() && hosts.iter().all(|(host, _)| mention::is_loopback(host)))
        || records
            .any(|record| contains_any(&record.raw, &["local only mode", "bound to localhost"]));
    if is_logged {
        return Some("Its log says so.");
    }

    let settings = container.settings();
    let flags = ["-p ", "address=", "listen=", "bind ", "bind="];
    let is_told = ["127.0.0.1", "localhost"].iter().any(|host| {
        flags
            .iter()
            .any(|flag| settings.contains(&format!("{flag}{host}:{port}")))
    });
    is_told.then_some("Its command says so.")
}

/// When a port-forward, which connects from inside the pod, was first answered.
pub(super) fn answers_inside(
    context: &RuleContext<'_>,
    container: &Container<'_>,
    port: i64,
) -> Option<Timestamp> {
    container.running_since()?;
    context.listens_since(PodPort {
        namespace: container.pod.namespace()?.to_owned(),
        pod: container.pod.name().to_owned(),
        run: container.state().run_id().to_owned(),
        port: port.try_into().ok()?,
    })
}

pub(super) const MEASURED: &str =
    "A port-forward, which connects from inside the pod, is answered.";

pub(super) fn fix<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    port: i64,
) -> String {
    let inputs = Inputs::of(context, container);
    let written = ["127.0.0.1", "localhost"]
        .into_iter()
        .find_map(|host| Some((host, inputs.where_is(host)?)));
    match written {
        Some((host, place)) => {
            format!("Have it listen on 0.0.0.0:{port}. It is given {host} in {place}.")
        }
        None => format!(
            "Have it listen on 0.0.0.0:{port}. Nothing in its spec sets the address, so add that setting."
        ),
    }
}

/// For a ready pod that refused a client whose try began at `tried`.
pub(super) fn of_server<'i>(
    context: &'i RuleContext<'i>,
    pod: &'i Value,
    port: ServicePort<'_>,
    tried: Option<Timestamp>,
) -> Option<Cause> {
    let (server, number) = serving(pod, port)?;
    // A probe comes from outside too, and it passes.
    let mut probes = ProbeKind::ALL
        .into_iter()
        .filter_map(|kind| Probe::of(server.written(), kind));
    if probes.any(|probe| probe.port() == Some(number))
        || tried.is_some_and(|tried| Some(tried) < server.running_since())
    {
        return None;
    }

    let said = says_loopback(&server, server.running_log(context), number);
    // Before that answer, it may simply not have been listening yet.
    let answered = answers_inside(context, &server, number);
    let is_measured = answered.is_some() && tried > answered;
    let evidence = if is_measured { MEASURED } else { said? };

    let sentence = format!(
        "{} listens on localhost only, where its Service cannot reach it.",
        server.title()
    );
    let cause = Cause::new(FindingId::ServiceWrongPort, sentence)
        .remark(evidence)
        .fix(fix(context, &server, number));
    Some(if is_measured {
        cause.confirmed()
    } else {
        cause
    })
}

/// The container that a Service's port leads to, and the port's number there.
fn serving<'i>(pod: &'i Value, port: ServicePort<'_>) -> Option<(Container<'i>, i64)> {
    let mut containers = Container::all_of(pod);
    containers.retain(|container| !container.is_init);
    for container in &containers {
        let mut declared = container.written().ports();
        let own = declared
            .find(|own| own.number() == port.target().as_i64() || port.target() == own.name());
        if let Some(number) = own.and_then(|own| own.number()) {
            return Some((*container, number));
        }
    }
    Some((*containers.first()?, port.target().as_i64()?))
}
