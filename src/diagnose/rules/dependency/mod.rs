//! A container that waits for something else, or dies for want of it: the cause is over there, or in the address.

mod api_server;
mod dns;
pub(super) mod hosts;

use jiff::Timestamp;
use serde_json::Value;

use super::container::Container;
use super::explanation::{Explanation, Lead, Support};
use super::inputs::Inputs;
use super::{children, listening, names_in, service};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, quote, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, Problem, Record, is_about_connecting, mention};
use crate::finding::FindingId;
use crate::k8s::runtime::NetworkPolicy;
use crate::k8s::{Pod, Termination};
use crate::manifest::{Json, ObjectKey};
use crate::text;
use hosts::Call;

const POLICIES: Resource = Resource::namespaced(
    "networking.k8s.io",
    "v1",
    "NetworkPolicy",
    "networkpolicies",
);
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// The causes behind a failure to connect that `line` tells of; otherwise the container's own.
pub(super) fn behind<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    line: &str,
    own: Cause,
) -> Vec<Cause> {
    let log = Log::parse(line);
    let inputs = Inputs::of(context, container);
    match log
        .lines
        .first()
        .and_then(|record| of_record(&inputs, record))
    {
        Some(Lead::Elsewhere(causes)) => causes,
        Some(Lead::Here(explanation)) => {
            let symptom = format!("{} cannot connect", container.title());
            let had_line = own.finding.cause.contains(&quote(line));
            let cause = explanation.unconfirmed().onto(own, &symptom);
            // The line was left out of the evidence because the sentence held it.
            vec![if had_line {
                cause.quoting("log", line)
            } else {
                cause
            }]
        }
        None => vec![own],
    }
}

/// Where a failure to connect leads.
pub(super) fn of_record(inputs: &Inputs<'_>, record: &Record) -> Option<Lead> {
    let is_unresolved = record.sign(Problem::UnknownHost).is_some();
    if !is_unresolved && let Some(explanation) = api_server::explain(inputs, record) {
        return Some(Lead::Here(explanation));
    }
    if !is_unresolved && !is_about_connecting(&record.said()) {
        return None;
    }
    if let Some(explanation) = dns::explain(inputs, record) {
        return Some(Lead::Here(explanation));
    }

    let calls = hosts::called(inputs, record);
    let how = format!("fails with \"{}\", and needs", summary(&record.text));
    if let Some(lead) = of_calls(inputs, &calls, &how) {
        return Some(lead);
    }
    if calls.is_empty() {
        let localhost = wrong_localhost(inputs, record).map(Lead::Here);
        return localhost.or_else(|| of_workloads(inputs, &record.said(), &how));
    }

    let is_refused = record.sign(Problem::Refused).is_some();
    if is_refused && let Some(lead) = calls.iter().find_map(|call| local_only(inputs, call, &how)) {
        return Some(lead);
    }
    // A server that rejects a value, such as a database's name, has been reached.
    if !is_refused && !is_unresolved && record.sign(Problem::BadValue).is_some() {
        return None;
    }
    Some(Lead::Here(state_of(inputs, calls.first()?)?))
}

/// What is wrong with these calls, or behind their Services. `how` joins the caller's name to the Service's.
pub(super) fn of_calls(inputs: &Inputs<'_>, calls: &[Call<'_>], how: &str) -> Option<Lead> {
    for call in calls {
        if let Some(explanation) = wrong_port(inputs, call) {
            return Some(Lead::Here(explanation));
        }
        let port = call
            .port
            .filter(|port| hosts::ports_of(call.service).contains(port));
        let causes = service::of_backends(inputs.context, call.service.0, port);
        if !causes.is_empty() {
            return Some(held_up(
                causes,
                &format!("{how} Service/{}", call.service.name()),
            ));
        }
    }
    None
}

fn held_up(causes: Vec<Cause>, how: &str) -> Lead {
    Lead::Elsewhere(
        causes
            .into_iter()
            .map(|cause| cause.holding_up(how))
            .collect(),
    )
}

/// A headless Service only lends its name to its pods, so any of their ports will do.
fn wrong_port(inputs: &Inputs<'_>, call: &Call<'_>) -> Option<Explanation> {
    let called = call.port?;
    let offered = hosts::ports_of(call.service);
    let is_proxied = !call.service.is_headless() && !call.service.cluster_ip().is_empty();
    if !is_proxied || offered.contains(&called) {
        return None;
    }

    let name = call.service.name();
    let mut ports = call.service.ports();
    let meant = ports.find(|port| port.target().as_i64() == Some(called));
    let meant = meant
        .and_then(|port| port.number())
        .or(offered.first().copied())?;
    let explanation = match inputs.where_is(&called.to_string()) {
        Some(place) => Explanation::new(
            Support::Confirmed,
            format!("Change {called} to {meant} in {place}."),
        ),
        None => Explanation::new(
            Support::Spec,
            format!("Have it call port {meant}, or add port {called} to Service/{name}."),
        ),
    };
    let sentence = format!(
        "{} calls Service/{name} on port {called}, but that has only port {}.",
        inputs.container.title(),
        text::list(&offered, 4)
    );
    Some(explanation.instead(Cause::new(FindingId::ServiceWrongPort, sentence)))
}

/// `kubectl wait job/migrate`, and its kin.
pub(super) fn of_workloads(inputs: &Inputs<'_>, said: &str, how: &str) -> Option<Lead> {
    let pod = inputs.container.pod;
    let text = format!("{said} {}", inputs.container.settings());
    let named = inputs.context.scope.keys().filter(|key| {
        matches!(&*key.kind, "Job" | "Deployment" | "StatefulSet")
            && key.namespace.as_deref() == pod.namespace()
            && !pod.name().starts_with(&key.name)
            && names_in(&text).any(|word| word == key.name)
    });

    let mut workloads = named
        .take(3)
        .filter_map(|key| inputs.context.by_key(key).found());
    workloads.find_map(|workload| {
        if !children::is_unready(workload) {
            return None;
        }
        let causes = super::explain(inputs.context, workload);
        let how = format!("{how} {}", ObjectKey::of(workload));
        (!causes.is_empty()).then(|| held_up(causes, &how))
    })
}

pub(super) fn calls_localhost(record: &Record) -> bool {
    let said = record.said();
    LOOPBACK.iter().any(|host| said.contains(host))
}

/// On a laptop every server is on localhost. In a pod only its own containers are.
fn wrong_localhost(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    let port = LOOPBACK
        .iter()
        .find_map(|host| mention::port_of(&said, host))?;
    let all = Container::all_of(inputs.container.pod);
    if all
        .iter()
        .any(|container| container.declared_ports().contains(&port))
    {
        return None;
    }
    let service = dns::only_one_on(inputs, port)?;

    let written = LOOPBACK
        .iter()
        .find_map(|host| Some((host, inputs.where_is(host)?)));
    let fix = match written {
        Some((host, place)) => format!("Change {host} to {service} in {place}."),
        None => format!(
            "Give it {service} as the host. Nothing in its spec says localhost, so that is its default."
        ),
    };
    // A neighbour may be a proxy that declares no port.
    let is_alone = inputs
        .container
        .neighbours()
        .iter()
        .all(|other| other.is_init);
    let support = if is_alone {
        Support::Confirmed
    } else {
        Support::Spec
    };
    let reason = format!(
        "it calls port {port} on localhost, which is its own pod, and not on Service/{service}"
    );
    Some(Explanation::new(support, fix).because(reason))
}

fn ready_pods<'i>(inputs: &Inputs<'i>, call: &Call<'_>) -> Option<Vec<&'i Value>> {
    let mut pods = service::selected(inputs.context, call.service.0)?;
    pods.retain(|pod| Pod(pod).is_ready());
    Some(pods)
}

fn last_try(inputs: &Inputs<'_>) -> Option<Timestamp> {
    inputs
        .container
        .last_run()
        .and_then(Termination::started_at)
}

/// The server is ready, and still refuses: it may take connections only from its own pod.
fn local_only(inputs: &Inputs<'_>, call: &Call<'_>, how: &str) -> Option<Lead> {
    let pod = *ready_pods(inputs, call)?.first()?;
    let mut ports = call.service.ports();
    let port = ports.find(|port| call.port.is_none_or(|called| port.number() == Some(called)))?;

    let cause = listening::of_server(inputs.context, pod, port, last_try(inputs))?;
    let cause = cause.of(pod).linked("selects").of(call.service.0);
    Some(held_up(
        vec![cause],
        &format!("{how} Service/{}", call.service.name()),
    ))
}

/// What is known of a Service with nothing wrong behind it.
fn state_of(inputs: &Inputs<'_>, call: &Call<'_>) -> Option<Explanation> {
    let name = call.service.name();
    let pods = ready_pods(inputs, call)?;
    let Some(pod) = pods.first() else {
        let fix = format!("See why Service/{name} has no ready pod, if it gets none soon.");
        return Some(
            Explanation::new(Support::Spec, fix)
                .remark(format!("Service/{name} has no ready pod yet.")),
        );
    };

    let ready = pods
        .iter()
        .filter_map(|pod| service::ready_since(pod))
        .min();
    if last_try(inputs).is_some() && ready > last_try(inputs) {
        let fix = format!(
            "Service/{name} has become ready since that try. Wait for the container's restart."
        );
        return Some(Explanation::new(Support::Spec, fix));
    }

    let policy = guarding_policy(inputs, pod, "Ingress")
        .or_else(|| guarding_policy(inputs, inputs.container.pod, "Egress"));
    let fix = match policy {
        Some(policy) => format!("See whether NetworkPolicy/{policy} allows this traffic."),
        None => format!(
            "Read its whole log:{}",
            inputs.container.last_run_log_command()
        ),
    };
    let ports = text::list(hosts::ports_of(call.service), 4);
    let remark = format!("Service/{name} has a ready pod, and serves port {ports}.");
    Some(Explanation::new(Support::Wording, fix).remark(remark))
}

fn guarding_policy<'i>(inputs: &Inputs<'i>, pod: &Value, direction: &str) -> Option<&'i str> {
    let mut policies = inputs.context.all(&POLICIES, pod.namespace()).into_iter();
    let policy = policies.find(|policy| NetworkPolicy(policy).limits(Pod(pod), direction))?;
    Some(policy.name())
}
