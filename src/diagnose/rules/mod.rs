//! Pure rules, from evidence to causes. Each file knows one kind of trouble, and hands on to the object behind it.

mod admission;
mod children;
mod claim;
mod clue;
mod container;
mod crash;
mod custom;
mod deletion;
mod dependency;
mod image;
mod job;
mod ocm;
mod operator;
mod pod;
mod probe;
mod rbac;
mod scheduling;
mod service;
mod startup;
mod unknown;
mod webhook;
mod workload;

use serde_json::Value;

pub(super) use ocm::is_cut_off;

use super::Symptom;
use super::cause::{Cause, kubectl};
use super::context::RuleContext;
use crate::finding::Severity;
use crate::k8s::kinds;
use crate::manifest::{Json, ObjectKey};

/// The root causes of each symptom. Two symptoms may well have the same one.
pub(super) fn causes(inquiry: &RuleContext<'_>, symptoms: &[Symptom]) -> Vec<(ObjectKey, Cause)> {
    let mut all = Vec::new();
    let outage = inquiry
        .moment
        .outage
        .as_ref()
        .filter(|_| inquiry.moment.last);
    let mut is_any_unknown = false;
    for symptom in symptoms {
        let mut found = match (&symptom.refusal, &symptom.live) {
            (Some(refusal), _) => admission::of_refused(inquiry, &symptom.key, refusal),
            (None, Some(live)) => explain(inquiry, live),
            (None, None) => custom::of_absent(inquiry, &symptom.key),
        };
        if let Some(outage) = outage.filter(|_| found.is_empty()) {
            let cause = Cause::new(
                "control-plane-down",
                "The API server stopped answering, so the outcome is not known.",
            )
            .remark(format!("The last attempt: {outage}"))
            .fix(format!(
                "Check the control plane:{}",
                kubectl(None, &["get", "--raw", "/readyz?verbose"])
            ));
            found.push(
                cause
                    .holding_up("could not be observed")
                    .under(symptom.key.clone()),
            );
        }
        let is_explained = found.iter().any(|cause| {
            cause.finding.severity != Severity::Note || cause.finding.id == ocm::WAITING
        });
        if inquiry.moment.last && !is_explained {
            // Only the first is shown in full, so only it is looked into.
            let in_full = !std::mem::replace(&mut is_any_unknown, true);
            found.push(unknown::describe(inquiry, symptom, in_full));
        } else if found.is_empty() {
            found.extend(
                symptom
                    .live
                    .as_ref()
                    .and_then(|live| job::before_its_deadline(inquiry, live)),
            );
        }
        all.extend(found.into_iter().map(|cause| (symptom.key.clone(), cause)));
    }
    // When one thing has failed for certain, what is merely still starting is no news.
    if !inquiry.moment.is_out_of_time
        && !inquiry.scope.is_empty()
        && all.iter().any(|(_, cause)| cause.finding.is_certain())
    {
        all.retain(|(_, cause)| cause.finding.id != "cause-unknown");
    }
    all
}

/// Why this object is not ready, with the trail from it to each cause. Empty if nothing is known to be wrong.
fn explain(inquiry: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    inquiry.once(ObjectKey::of(object), || {
        let causes = match (object.group(), object.kind()) {
            _ if object.is_terminating() => deletion::explain(inquiry, object),
            ("", "Pod") => pod::explain(inquiry, object),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("", "ReplicationController") => workload::explain(inquiry, object),
            ("batch", "Job") => job::explain(inquiry, object),
            ("", "PersistentVolumeClaim") => Vec::from_iter(claim::explain(inquiry, object)),
            ("", "Service") => service::explain(inquiry, object),
            ("", "Node") => Vec::from_iter(scheduling::node_down(object)),
            ("admissionregistration.k8s.io", _) => webhook::explain_configuration(inquiry, object),
            ("apiregistration.k8s.io", "APIService") => {
                webhook::explain_api_service(inquiry, object)
            }
            ("apiextensions.k8s.io", _) => Vec::from_iter(custom::of_definition(object)),
            (group, _) if kinds::is_built_in(group) => Vec::new(),
            _ => custom::explain(inquiry, object),
        };
        causes.into_iter().map(|cause| cause.of(object)).collect()
    })
}

/// The text between `before` and the next `after`, or the end.
fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(before)?;
    rest.split(after).next()
}

fn created(object: &Value) -> Option<jiff::Timestamp> {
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
