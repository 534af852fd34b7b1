//! Which Service a container calls, and on which port.

use std::net::Ipv4Addr;

use crate::cluster::Resource;
use crate::diagnose::log::{Problem, Record, mention};
use crate::diagnose::rules::inputs::{Inputs, Variable};
use crate::diagnose::rules::names_in;
use crate::k8s::{Pod, Service, selector};
use crate::manifest::Json;

const MOST_WORDS: usize = 2000;

/// A Service that a container tries to reach.
pub(in crate::diagnose::rules) struct Call<'i> {
    pub service: Service<'i>,
    pub port: Option<i64>,
}

/// The Services that an error names. If it names no host at all, those that the container's settings name.
pub(in crate::diagnose::rules) fn called<'i>(
    inputs: &Inputs<'i>,
    record: &Record,
) -> Vec<Call<'i>> {
    let said = record.said();
    let calls = named_in(inputs, &said);
    let names_a_host = names_in(&said)
        .any(|word| word == "localhost" || word.parse::<Ipv4Addr>().is_ok())
        || record
            .sign(Problem::UnknownHost)
            .is_some_and(|sign| sign.get("host").is_some());
    if !calls.is_empty() || names_a_host {
        return calls;
    }
    configured(inputs)
}

/// The Services that the command and the variables name, or else the mounted files.
pub(in crate::diagnose::rules) fn configured<'i>(inputs: &Inputs<'i>) -> Vec<Call<'i>> {
    let mut words = inputs.container.command_line();
    words.extend(inputs.own_variables().map(Variable::text));
    let mut calls = named_in(inputs, &words.join("\n"));
    if calls.is_empty() {
        let texts: Vec<&str> = inputs.files.iter().map(|file| file.text.as_str()).collect();
        calls = named_in(inputs, &texts.join("\n"));
    }

    for call in &mut calls {
        call.port = call.port.or_else(|| port_variable(inputs, call.service));
    }
    calls
}

/// The value of `DB_PORT`, where `DB_HOST` names the Service.
fn port_variable(inputs: &Inputs<'_>, service: Service<'_>) -> Option<i64> {
    inputs.own_variables().find_map(|variable| {
        let prefix = variable.name.strip_suffix("HOST")?;
        let port = inputs
            .variable(&format!("{prefix}PORT"))?
            .text()
            .parse()
            .ok()?;
        is_name_of(inputs, service, variable.text()).then_some(port)
    })
}

/// The Services that a text names, by DNS name, by variable or by address, other than the pod's own.
pub(in crate::diagnose::rules) fn named_in<'i>(inputs: &Inputs<'i>, text: &str) -> Vec<Call<'i>> {
    let words: Vec<&str> = names_in(text).take(MOST_WORDS).collect();
    let mut namespaces = Vec::from_iter(inputs.container.pod.namespace());
    for namespace in words.iter().filter_map(|word| namespace_in(inputs, word)) {
        if !namespaces.contains(&namespace) && namespaces.len() < 3 {
            namespaces.push(namespace);
        }
    }

    let mut calls = Vec::new();
    for namespace in namespaces {
        for service in inputs.context.all(&Resource::SERVICES, Some(namespace)) {
            let service = Service(service);
            let mut names = words.clone();
            names.retain(|word| is_name_of(inputs, service, word));
            if !names.is_empty() && !is_own(inputs, service) {
                let port = names.iter().find_map(|name| port_beside(text, name));
                calls.push(Call { service, port });
            }
        }
    }
    calls.truncate(4);
    calls
}

/// A small number after a space is more likely a count than a port.
fn port_beside(text: &str, host: &str) -> Option<i64> {
    let port = mention::port_of(text, host)?;
    (port >= 80 || text.contains(&format!("{host}:{port}"))).then_some(port)
}

/// The namespace in `db.shop.svc`, or in `db.shop` if the install has one of that name.
pub(super) fn namespace_in<'w>(inputs: &Inputs<'_>, host: &'w str) -> Option<&'w str> {
    if let Some((before, _)) = host.split_once(".svc") {
        return Some(before.rsplit_once('.')?.1);
    }
    let (_, rest) = host.split_once('.')?;
    let mut keys = inputs.context.scope.keys();
    keys.any(|key| key.namespace.as_deref() == Some(rest))
        .then_some(rest)
}

fn is_name_of(inputs: &Inputs<'_>, service: Service<'_>, word: &str) -> bool {
    let name = service.name();
    let is_local = service.0.namespace() == inputs.container.pod.namespace();
    if word == service.cluster_ip() {
        return !service.is_headless();
    }
    if let Some(prefix) = word.strip_suffix("_SERVICE_HOST") {
        return is_local && prefix == name.to_uppercase().replace('-', "_");
    }

    let mut host = word.split(".svc").next().unwrap_or(word);
    // One pod of a StatefulSet, as in `db-0.db`.
    if let Some((pod, rest)) = host.split_once('.')
        && pod != name
        && pod.ends_with(char::is_numeric)
    {
        host = rest;
    }
    match host.split_once('.') {
        Some((first, namespace)) => first == name && service.0.namespace() == Some(namespace),
        None => is_local && host == name,
    }
}

pub(super) fn is_own(inputs: &Inputs<'_>, service: Service<'_>) -> bool {
    let pod = inputs.container.pod;
    service.0.namespace() == pod.namespace()
        && service.selector().is_object()
        && selector::has_labels(service.selector(), Pod(pod).labels())
}

/// The other Services of the pod's namespace.
pub(super) fn neighbours<'i>(inputs: &Inputs<'i>) -> Vec<Service<'i>> {
    let all = inputs
        .context
        .all(&Resource::SERVICES, inputs.container.pod.namespace());
    let services = all.into_iter().map(Service);
    services
        .filter(|service| service.name() != "kubernetes" && !is_own(inputs, *service))
        .collect()
}

pub(super) fn ports_of(service: Service<'_>) -> Vec<i64> {
    service.ports().filter_map(|port| port.number()).collect()
}
