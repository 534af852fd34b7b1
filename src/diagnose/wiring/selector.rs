//! A Service that selects no pod, but nearly selects those of a workload.

use serde_json::Value;

use super::index::{Index, Pair, pairs, selector_pairs, simplified, unmatched};
use crate::finding::{Finding, FindingId};
use crate::k8s::objects::Metadata;
use crate::k8s::{Service, Workload};
use crate::manifest::ObjectKey;

/// The keys that people use, interchangeably, to name an application.
const NAME_KEYS: [&str; 5] = ["app", "app.kubernetes.io/name", "k8s-app", "name", "run"];
/// Found in labels that a program puts on its own pod once it runs, such as `role=master`.
const RUNTIME_WORDS: [&str; 9] = [
    "active", "leader", "master", "primary", "ready", "replica", "role", "standby", "state",
];

pub(super) fn check<'a>(index: &Index<'a>, service: Service<'a>) -> Option<Finding> {
    let namespace = index.namespace(service.0);
    let wanted = selector_pairs(service);
    let (mut here, elsewhere): (Vec<_>, Vec<_>) = index
        .named(workload_name(service))
        .chain(index.named(service.name()))
        .partition(|namesake| index.namespace(namesake.0) == namespace);

    here.extend(index.resembling(service));

    let finding = Finding::may_heal(FindingId::ServiceNoEndpoints, sentence(service));
    if let Some(near) = nearest(service, &here) {
        return Some(finding.evidence(labels_of(near)).fix(fix(service, near)));
    }

    let astray = elsewhere
        .into_iter()
        .find(|other| unmatched(&wanted, other.template().labels()).is_empty())?;
    let evidence = format!(
        "It would select the pods of {}, but is itself in {namespace}.",
        index.key(astray.0).located()
    );
    Some(
        finding
            .evidence(evidence)
            .fix("Put the two in one namespace."),
    )
}

/// The workload that a Service which selects nothing was most likely meant for.
pub(in crate::diagnose) fn nearest<'a>(
    service: Service<'_>,
    workloads: &[Workload<'a>],
) -> Option<Workload<'a>> {
    let wanted = selector_pairs(service);
    let names = [service.name(), workload_name(service)];
    let workloads = workloads.iter().copied();

    let namesakes = workloads
        .clone()
        .filter(|each| names.contains(&each.name()) && is_meant_for(&wanted, *each));
    let lookalikes = workloads.filter(|each| is_one_slip_away(&wanted, *each));
    namesakes
        .chain(lookalikes)
        .min_by_key(|near| matches!(near.kind(), "Pod" | "ReplicaSet"))
}

/// `web` for a Service called `web-svc`.
fn workload_name(service: Service<'_>) -> &str {
    match service.name().rsplit_once('-') {
        Some((stem, "svc" | "service" | "headless")) => stem,
        _ => service.name(),
    }
}

/// For a workload of the Service's own name: whether the labels that it lacks are a mistake.
fn is_meant_for(wanted: &[Pair<'_>], namesake: Workload<'_>) -> bool {
    let missing = unmatched(wanted, namesake.template().labels());
    let is_on_the_workload = unmatched(wanted, Metadata(namesake.0).labels()).is_empty();
    let may_come_later = missing.iter().all(|(key, value)| {
        let label = format!("{key}={value}").to_lowercase();
        RUNTIME_WORDS.iter().any(|word| label.contains(word))
    });
    is_on_the_workload || (missing.len() == 1 && !may_come_later)
}

fn is_one_slip_away(wanted: &[Pair<'_>], workload: Workload<'_>) -> bool {
    let labels = workload.template().labels();
    let [(key, value)] = unmatched(wanted, labels)[..] else {
        return false;
    };

    if let Some(actual) = labels[key].as_str() {
        return is_typo(value, actual);
    }
    pairs(labels).any(|(other_key, other_value)| {
        let are_synonyms = NAME_KEYS.contains(&key) && NAME_KEYS.contains(&other_key);
        other_value == value && (are_synonyms || is_typo(key, other_key))
    })
}

/// Siblings such as `v1` and `v2`, or `shard-a` and `shard-b`, are no typos of each other.
fn is_typo(one: &str, other: &str) -> bool {
    if simplified(one) == simplified(other) {
        return true;
    }
    let (one, other) = (without_numbering(one), without_numbering(other));
    one.len().max(other.len()) >= 3 && strsim::damerau_levenshtein(&one, &other) == 1
}

fn without_numbering(word: &str) -> String {
    let parts = word.split(['-', '_', '.']).filter(|part| part.len() > 1);
    simplified(&parts.collect::<String>()).replace(|letter: char| letter.is_ascii_digit(), "")
}

/// `app=web,tier=front`.
fn describe<'a>(pairs: impl IntoIterator<Item = Pair<'a>>) -> String {
    let words = pairs
        .into_iter()
        .map(|(key, value)| format!("{key}={value}"));
    words.collect::<Vec<_>>().join(",")
}

pub(in crate::diagnose) fn sentence(service: Service<'_>) -> String {
    format!(
        "{} has no endpoints: its selector {} matches no pod.",
        ObjectKey::of(service.0),
        describe(pairs(service.selector()))
    )
}

pub(in crate::diagnose) fn labels_of(workload: Workload<'_>) -> String {
    let labels = describe(pairs(workload.template().labels()));
    let labels = if labels.is_empty() {
        "no labels"
    } else {
        &labels
    };
    match workload.kind() {
        "Pod" => format!("Pod/{} has {labels}.", workload.name()),
        _ => format!("The pods of {} have {labels}.", ObjectKey::of(workload.0)),
    }
}

/// Names the selector that is closest to the Service's own and takes the workload's pods.
pub(in crate::diagnose) fn fix(service: Service<'_>, near: Workload<'_>) -> String {
    let labels = near.template().labels();
    let mut corrected: Vec<Pair<'_>> = pairs(labels)
        .filter(|pair| is_like_one_of(*pair, service.selector()))
        .collect();
    if corrected.is_empty() {
        corrected.extend(pairs(labels));
    }

    if corrected.is_empty() {
        return format!("Label those pods {}.", describe(pairs(service.selector())));
    }
    format!(
        "If it is meant for those, set the Service's selector to {}.",
        describe(corrected)
    )
}

fn is_like_one_of((key, value): Pair<'_>, selector: &Value) -> bool {
    pairs(selector).any(|(other_key, other_value)| other_key == key || other_value == value)
}
