//! A host name that does not resolve: a Service that does not exist, or the cluster's DNS.

use super::hosts;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::log::{Problem, Record, mention};
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{Inputs, Setting};
use crate::diagnose::rules::{near_miss, place};
use crate::finding::FindingId;
use crate::k8s::{Pod, Service};
use crate::manifest::Json;
use crate::text;

pub(super) fn explain(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let sign = record.sign(Problem::UnknownHost)?;
    if let Some(explanation) = more_than_a_host(inputs, record) {
        return Some(explanation);
    }

    let Some(host) = sign.get("host") else {
        // The error does not say which name, so each that the variables give is tried.
        let mut variables = inputs
            .own_variables()
            .filter(|variable| variable.name.contains("HOST"));
        return variables.find_map(|variable| missing_service(inputs, record, variable.text()));
    };
    let host = host.trim_end_matches('.');
    missing_service(inputs, record, host).or_else(|| dns_down(inputs, host))
}

/// A variable for a host that holds a URL, or a port as well.
fn more_than_a_host(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    let variable = inputs.own_variables().find(|variable| {
        let value = variable.text();
        let is_taken_whole =
            said.contains(&format!("{value}:")) || mention::quoted(&said).contains(&value);
        variable.name.ends_with("HOST") && value.contains([':', '/']) && is_taken_whole
    })?;

    let place = inputs.describe(Setting::Variable(variable));
    let fix = format!("Leave only the host's name in {place}, with no scheme or port.");
    let reason = format!("it takes all of {} for a host name", variable.name);
    Some(Explanation::new(Support::Confirmed, fix).because(reason))
}

fn missing_service(inputs: &Inputs<'_>, record: &Record, host: &str) -> Option<Explanation> {
    let own = inputs.container.pod.namespace();
    let written = hosts::namespace_in(inputs, host);
    let short = host.split(".svc").next().unwrap_or(host);
    let name = match written {
        Some(_) => short.rsplit('.').nth(1)?,
        None if text::is_dns_label(&host.replace('_', "-")) && host != "localhost" => host,
        None => return wrong_suffix(inputs, host),
    };
    let namespace = written.or(own);
    let services = inputs.context.list(&Resource::SERVICES, namespace)?;
    if services.iter().any(|service| service.name() == name) {
        return None;
    }

    let port = called_port(inputs, record, host);
    let meant = namesake(inputs, name)
        .or_else(|| near_miss(name, &services))
        .or_else(|| only_one_on(inputs, port?));
    let setting = match inputs.where_is(host) {
        Some(setting) => setting,
        None => format!("the settings of container {}", inputs.container.name()),
    };
    let fix = match meant {
        Some(meant) => format!("Change {host} to {meant} in {setting}, or create Service/{name}."),
        None => format!("Create it, or correct the host name {host} in {setting}."),
    };

    let others = text::list(hosts::neighbours(inputs).into_iter().map(Service::name), 5);
    let remark = (!others.is_empty()).then(|| format!("Services{}: {others}.", place(own)));
    let sentence = format!("Service/{name} does not exist{}.", place(namespace));
    let explanation = Explanation::new(Support::Spec, fix).remarks(remark);
    Some(explanation.instead(Cause::new(FindingId::ServiceMissing, sentence)))
}

/// `db.default` or `db.local`, where a Service of the pod's own namespace is `db`.
fn wrong_suffix(inputs: &Inputs<'_>, host: &str) -> Option<Explanation> {
    let (first, _) = host.split_once('.')?;
    let service = hosts::neighbours(inputs)
        .into_iter()
        .find(|service| service.name() == first)?;
    let fix = format!(
        "If it means Service/{}, change {host} to {first}{}.",
        service.name(),
        inputs.in_place_of(host)
    );
    hosts::named_in(inputs, host)
        .is_empty()
        .then(|| Explanation::new(Support::Spec, fix))
}

fn called_port(inputs: &Inputs<'_>, record: &Record, host: &str) -> Option<i64> {
    let in_settings = inputs.places_of(host).into_iter().find_map(|setting| {
        let text = match setting {
            Setting::Variable(variable) => variable.text().to_owned(),
            Setting::CommandLine => inputs.container.command_line().join(" "),
            Setting::Line(file, number) => file.line(number)?.to_owned(),
        };
        mention::port_of(&text, host)
    });
    mention::port_of(&record.said(), host).or(in_settings)
}

/// How the pod reaches a Service of this name in some other namespace than the one that it asked in.
fn namesake(inputs: &Inputs<'_>, name: &str) -> Option<String> {
    if hosts::neighbours(inputs)
        .iter()
        .any(|service| service.name() == name)
    {
        return Some(name.to_owned());
    }
    let mut installed = inputs.context.scope.keys();
    let key = installed.find(|key| {
        key.is("", "Service")
            && key.name == name
            && key.namespace.as_deref() != inputs.container.pod.namespace()
    })?;
    Some(format!("{name}.{}", key.namespace.as_ref()?))
}

/// The name of the only Service nearby that has this port.
pub(super) fn only_one_on(inputs: &Inputs<'_>, port: i64) -> Option<String> {
    let mut services = hosts::neighbours(inputs);
    services.retain(|service| hosts::ports_of(*service).contains(&port));
    // A StatefulSet often has a headless twin of its Service.
    if services.iter().any(|service| !service.is_headless()) {
        services.retain(|service| !service.is_headless());
    }
    match services[..] {
        [only] => Some(only.name().to_owned()),
        _ => None,
    }
}

fn dns_down(inputs: &Inputs<'_>, host: &str) -> Option<Explanation> {
    let mut servers = inputs.context.list(&Resource::PODS, Some("kube-system"))?;
    servers.retain(|pod| pod.label("k8s-app") == Some("kube-dns"));
    let is_in_cluster = host.contains(".svc") || !host.contains('.');
    let warning = inputs
        .context
        .warning(inputs.container.pod, &["MissingClusterDNS"]);

    let remark = if !servers.is_empty() && !servers.iter().any(|pod| Pod(pod).is_ready()) {
        "None of the DNS pods in kube-system is ready."
    } else if is_in_cluster && warning.is_some() {
        "The kubelet has no cluster DNS address."
    } else {
        return None;
    };
    let look = kubectl(
        Some("kube-system"),
        &["get", "pods", "-l", "k8s-app=kube-dns"],
    );
    let sentence = format!("The cluster's DNS does not work, so {host} cannot be resolved.");
    let explanation = Explanation::new(Support::Spec, format!("Install or repair it:{look}"));
    Some(
        explanation
            .remark(remark)
            .instead(Cause::new(FindingId::DnsDown, sentence)),
    )
}
