//! Pure rules, from evidence to causes. Each file knows one kind of trouble, and hands on to the object behind it.
//!
//! A rule reaches another object's rules only through `explain`, which remembers each answer and ends any circle.

mod admission;
mod children;
mod claim;
mod container;
mod crash;
mod custom;
mod deletion;
mod dependency;
mod explanation;
mod foreground;
mod image;
mod inputs;
mod job;
mod join;
mod listening;
mod memory;
mod missing;
mod ocm;
mod operator;
mod pod;
mod probe;
mod rbac;
mod sandbox;
mod scheduling;
mod service;
mod startup;
mod unfinished;
mod unknown;
mod verify;
mod webhook;
mod workload;

use serde_json::Value;

pub(super) use ocm::is_cut_off;

use super::Symptom;
use super::cause::{Cause, kubectl};
use super::context::RuleContext;
use crate::finding::{FindingId, Severity};
use crate::k8s::kinds;
use crate::k8s::readiness::related::STAYING_READY;
use crate::manifest::{Json, ObjectKey};

/// The root causes of each symptom. Two symptoms may well have the same one.
pub(super) fn causes(context: &RuleContext<'_>, symptoms: &[Symptom]) -> Vec<(ObjectKey, Cause)> {
    let mut all = Vec::new();
    let mut is_any_unknown = false;
    for symptom in symptoms {
        let mut found = of_symptom(context, symptom);
        if context.moment.last && !found.iter().any(accounts_for_a_wait) {
            // Only the first is shown in full, so only it is looked into.
            found.push(if is_any_unknown {
                unknown::in_brief(context, symptom)
            } else {
                unknown::in_full(context, symptom)
            });
            is_any_unknown = true;
        } else if found.is_empty()
            && let Some(live) = &symptom.live
        {
            found.extend(job::before_its_deadline(context, live));
        }
        for cause in found {
            all.push((symptom.key.clone(), after_an_outage(context, cause)));
        }
    }

    // When one thing has failed for certain, what is merely still starting is no news.
    let has_failed = all.iter().any(|(_, cause)| cause.finding.is_certain());
    if has_failed && !context.moment.is_out_of_time && !context.scope.is_empty() {
        all.retain(|(_, cause)| cause.finding.id != FindingId::CauseUnknown);
    }
    all
}

fn of_symptom(context: &RuleContext<'_>, symptom: &Symptom) -> Vec<Cause> {
    let found = match (&symptom.refusal, &symptom.live) {
        (Some(refusal), _) => admission::of_refused(context, &symptom.key, refusal),
        (None, Some(_)) if symptom.reason == STAYING_READY => Vec::new(),
        (None, Some(live)) => explain(context, live),
        (None, None) => custom::of_absent(context, &symptom.key),
    };
    match &context.moment.outage {
        Some(outage) if found.is_empty() && context.moment.last => {
            vec![control_plane_down(outage).under(symptom.key.clone())]
        }
        _ => found,
    }
}

fn accounts_for_a_wait(cause: &Cause) -> bool {
    cause.finding.severity != Severity::Note || cause.finding.id == ocm::WAITING
}

fn control_plane_down(outage: &str) -> Cause {
    let sentence = "The API server stopped answering, so the outcome is not known.";
    let look = kubectl(None, &["get", "--raw", "/readyz?verbose"]);
    Cause::new(FindingId::ControlPlaneDown, sentence)
        .remark(format!("The last attempt: {outage}"))
        .fix(format!("Check the control plane:{look}"))
        .holding_up("could not be observed")
}

/// Controllers retry with growing pauses, so what they have yet to do just after an outage may be nobody's mistake.
fn after_an_outage(context: &RuleContext<'_>, cause: Cause) -> Cause {
    const CATCH_UP_SECONDS: i64 = 120;
    const MAY_BE_DELAYS: [FindingId; 3] = [
        FindingId::CauseUnknown,
        FindingId::ObjectMissing,
        FindingId::ResourceFailing,
    ];
    let recovered_at = context.moment.recovered_at;
    let is_catching_up = recovered_at.is_some() && context.age(recovered_at) < CATCH_UP_SECONDS;
    if !is_catching_up
        || !context.moment.is_out_of_time
        || !MAY_BE_DELAYS.contains(&cause.finding.id)
    {
        return cause;
    }

    let own_fix = cause.finding.fix.clone().unwrap_or_default();
    cause
        .remark("The API server has just been down, and controllers take a while to catch up.")
        .fix(format!(
            "Run the same command again. If it fails with the API server up:\n{own_fix}"
        ))
}

/// Why this object is not ready, with the trail from it to each cause. Empty if nothing is known to be wrong.
fn explain(context: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    context.once(ObjectKey::of(object), || {
        let causes = match (object.group(), object.kind()) {
            _ if object.is_terminating() => deletion::explain(context, object),
            ("", "Pod") => pod::explain(context, object),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("", "ReplicationController") => workload::explain(context, object),
            ("batch", "Job") => job::explain(context, object),
            ("", "PersistentVolumeClaim") => Vec::from_iter(claim::explain(context, object)),
            ("", "Service") => service::explain(context, object),
            ("", "Node") => Vec::from_iter(scheduling::node_down(object)),
            ("admissionregistration.k8s.io", _) => webhook::explain_configuration(context, object),
            ("apiregistration.k8s.io", "APIService") => {
                webhook::explain_api_service(context, object)
            }
            ("apiextensions.k8s.io", _) => Vec::from_iter(custom::of_definition(object)),
            (group, _) if kinds::is_built_in(group) => Vec::new(),
            _ => custom::explain(context, object),
        };
        causes.into_iter().map(|cause| cause.of(object)).collect()
    })
}

/// The text between `before` and the next `after`, or the end.
fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(before)?;
    rest.split(after).next()
}

pub(super) fn created(object: &Value) -> Option<jiff::Timestamp> {
    object.time("metadata.creationTimestamp")
}

/// ` in shop`, or nothing.
fn place(namespace: Option<&str>) -> String {
    namespace
        .map(|namespace| format!(" in {namespace}"))
        .unwrap_or_default()
}

/// The existing name that `name` may be a slip for.
fn near_miss(name: &str, objects: &[&Value]) -> Option<String> {
    crate::text::closest(
        name,
        objects
            .iter()
            .map(|object| object.name())
            .filter(|other| *other != name),
    )
    .map(Into::into)
}

/// The words of a text that could be names of objects or hosts.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '-' | '.' | '_'))
        .map(|word| word.trim_matches(['.', '-']))
        .filter(|word| !word.is_empty())
}
