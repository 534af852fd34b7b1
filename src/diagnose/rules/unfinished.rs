//! An init container, or a Job's, that should have ended by now.

use super::container::Container;
use super::dependency::{self, hosts};
use super::explanation::{Explanation, Lead, Support};
use super::inputs::Inputs;
use super::join::{self, Speaker};
use super::{listening, verify};
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, Record, contains_any, is_about_connecting, listening_on};
use crate::finding::FindingId;
use crate::k8s::Pod;

/// How long an init container may run with nothing known to be wrong.
const PATIENCE: i64 = 30;

pub(super) fn explain<'i>(context: &'i RuleContext<'i>, container: &Container<'i>) -> Vec<Cause> {
    let since = container.running_since();
    let must_finish = container.is_init || Pod(container.pod).restart_policy() != "Always";
    if !must_finish || since.is_none() || !context.is_overdue(since, 2) {
        return Vec::new();
    }
    let log = container.running_log(context);
    let claims = log.into_iter().flat_map(Log::complaints);
    if let Some(causes) = verify::first_confirmed(context, claims, Some(container.pod)) {
        return causes;
    }

    let latest: Vec<&Record> = log
        .iter()
        .flat_map(|log| log.lines.iter().rev().take(3))
        .collect();
    let inputs = Inputs::of(context, container);
    let mut cause = Cause::new(
        FindingId::InitBlocked,
        format!(
            "{} does not finish, so the others cannot start.",
            container.title()
        ),
    )
    .fix(format!(
        "See what it waits for:{}",
        container.running_log_command()
    ));
    let mut is_news = container.is_init && context.is_overdue(since, PATIENCE);

    match awaited(&inputs, &latest).or_else(|| repeated_error(&inputs, &latest)) {
        Some(Lead::Elsewhere(causes)) => return causes,
        Some(Lead::Here(explanation)) => {
            cause = explanation.onto(cause, &format!("{} does not finish", container.title()));
            is_news |= cause.finding.id != FindingId::InitBlocked || cause.finding.is_confirmed;
        }
        None if container.is_init && is_serving(container, log, &latest) => {
            cause = server(container);
        }
        None => cause = cause.remarks(state_of_services(&inputs)),
    }

    for record in latest.iter().take(2).rev() {
        cause = cause.quoting("log", &record.text);
    }
    Vec::from_iter(is_news.then_some(cause))
}

/// Its last words are those of a server that has started, or it has said that it listens on a port that it declares.
fn is_serving(container: &Container<'_>, log: Option<&Log>, latest: &[&Record]) -> bool {
    let is_announced = latest.iter().any(|record| {
        let is_waiting = record.is_error() || contains_any(&record.raw, &["wait", "not "]);
        let is_up = listening_on(&record.text).is_some() || record.raw.contains("ready to accept");
        is_up && !is_waiting
    });
    let declared = container.declared_ports();
    let mut heard = listening::heard(log).into_iter();
    is_announced || heard.any(|(_, port)| declared.contains(&port))
}

fn server(container: &Container<'_>) -> Cause {
    let sentence = format!(
        "{} runs a server and does not finish, so the others cannot start.",
        container.title()
    );
    Cause::new(FindingId::InitBlocked, sentence).fix(
        "If it is meant to run beside them, give it restartPolicy: Always, which makes it a sidecar (Kubernetes 1.29 \
         and later), or move it to containers.",
    )
}

/// What a container that polls is waiting for.
fn awaited(inputs: &Inputs<'_>, latest: &[&Record]) -> Option<Lead> {
    let container = &inputs.container;
    let texts: Vec<&str> = latest.iter().map(|record| record.text.as_str()).collect();
    let said = texts.join("\n");
    let written = format!("{} {}", container.name(), container.settings());
    if !is_about_connecting(&said) && !contains_any(&written, &["wait", "until ", "while "]) {
        return None;
    }

    let mut calls = hosts::named_in(inputs, &said);
    calls.extend(hosts::configured(inputs));
    let how = format!("waits in {} for", container.title().to_lowercase());
    if calls.is_empty() {
        return dependency::of_workloads(inputs, &said, &how);
    }
    dependency::of_calls(inputs, &calls, &how)
}

/// An error that it keeps running into, such as a host that does not exist or a password that is rejected.
fn repeated_error(inputs: &Inputs<'_>, latest: &[&Record]) -> Option<Lead> {
    let mut errors = latest.to_vec();
    errors.retain(|record| record.times > 1 && !record.signs().is_empty());
    let lead = join::trace(inputs, &errors, Speaker::Program)?.lead?;
    match lead {
        _ if lead.support() == Support::Wording => None,
        Lead::Here(explanation) => Some(Lead::Here(Explanation::unconfirmed(explanation))),
        elsewhere => Some(elsewhere),
    }
}

fn state_of_services(inputs: &Inputs<'_>) -> Option<String> {
    let service = hosts::configured(inputs).first()?.service;
    let pods = super::service::selected(inputs.context, service.0)?;
    let state = if pods.iter().any(|pod| Pod(pod).is_ready()) {
        "a ready pod"
    } else {
        "no ready pod yet"
    };
    Some(format!("Service/{} has {state}.", service.name()))
}
