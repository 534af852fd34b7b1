//! What an operator has made for a custom resource.

use std::collections::BTreeSet;

use serde_json::Value;

use super::names_in;
use crate::cluster::Resource;
use crate::diagnose::context::RuleContext;
use crate::k8s::kinds;
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::{Json, ObjectKey};

const WORKLOADS: [Resource; 3] = [
    Resource::DEPLOYMENTS,
    Resource::STATEFUL_SETS,
    Resource::DAEMON_SETS,
];
const MOST_CUSTOM_KINDS: usize = 16;
const MOST_CUSTOM_KINDS_AT_THE_END: usize = 60;
const MOST_CHILDREN: usize = 12;

pub(super) fn workloads<'a>(inquiry: &RuleContext<'a>, namespace: Option<&str>) -> Vec<&'a Value> {
    WORKLOADS
        .iter()
        .flat_map(|resource| inquiry.all(resource, namespace))
        .collect()
}

/// A custom resource that says nothing may still own something broken.
pub(super) fn is_unready(object: &Value) -> bool {
    match readiness::of(object) {
        Readiness::Ready => object.is_terminating(),
        Readiness::Unverified(_) => !kinds::is_built_in(object.group()),
        Readiness::Progressing(_) | Readiness::Failed(_) => true,
    }
}

/// The children that are not ready, each with the link that was followed.
pub(super) fn unready<'a>(
    inquiry: &RuleContext<'a>,
    parent: &Value,
) -> Vec<(&'static str, &'a Value)> {
    let home = parent.namespace();
    let listed = listed(inquiry, parent);
    let mut candidates: Vec<&Value> = Vec::new();
    if listed.is_empty() {
        candidates.extend(workloads(inquiry, home));
        // Every pod or claim of a cluster is too many.
        let small = [Resource::PODS, Resource::CLAIMS]
            .into_iter()
            .filter(|_| home.is_some());
        candidates.extend(
            small
                .chain([Resource::JOBS])
                .flat_map(|resource| inquiry.all(&resource, home)),
        );
        candidates.extend(
            custom_kinds(inquiry, parent)
                .into_iter()
                .flat_map(|resource| inquiry.all(resource, home)),
        );
    }
    let said: Vec<&str> = parent
        .items("status.conditions")
        .iter()
        .map(|condition| condition.text("message"))
        .chain([parent.text("status.message")])
        .collect();
    let words: BTreeSet<&str> = said.iter().flat_map(|message| names_in(message)).collect();
    // `Deployment agents/collector is not ready`
    let elsewhere = said
        .iter()
        .flat_map(|message| message.split([' ', '"', ',', '\'']))
        .filter_map(|word| word.split_once('/'));
    let elsewhere = elsewhere
        .map(|(namespace, _)| namespace)
        .chain(["spec.namespace", "spec.targetNamespace"].map(|path| parent.text(path)));
    let elsewhere: BTreeSet<&str> = elsewhere
        .filter(|namespace| {
            home.is_some_and(|home| home != *namespace) && crate::text::is_dns_label(namespace)
        })
        .collect();
    candidates.extend(
        elsewhere
            .into_iter()
            .take(2)
            .flat_map(|namespace| workloads(inquiry, Some(namespace))),
    );
    let link = |child: &'a Value| match () {
        () if child.uid() == parent.uid() || parent.is_owned_by(child.uid()) => None,
        () if child.is_owned_by(parent.uid()) => Some(("", child)),
        () if is_marked_for(child, parent) => Some(("has labelled", child)),
        () if words.contains(child.name())
            && child.name() != parent.name()
            && child.kind() != "Pod" =>
        {
            Some(("names", child))
        }
        () if child.kind().ends_with("Issuer")
            && parent.text("spec.issuerRef.name") == child.name() =>
        {
            Some(("names", child))
        }
        () => None,
    };
    let related = listed.into_iter().map(|child| ("lists", child));
    related
        .chain(candidates.into_iter().filter_map(link))
        .filter(|(_, child)| is_unready(child))
        .take(MOST_CHILDREN)
        .collect()
}

/// An owner reference cannot cross namespaces, so operators use labels and annotations there.
fn is_marked_for(child: &Value, parent: &Value) -> bool {
    let full_name = format!(
        "{}/{}",
        parent.namespace().unwrap_or_default(),
        parent.name()
    );
    let mut marks = child
        .entries("metadata.labels")
        .chain(child.entries("metadata.annotations"));
    child.kind() != "Pod"
        && marks.any(|(key, value)| {
            let is_own_key = key.split_once('/').is_some_and(|(domain, _)| {
                domain.ends_with(parent.group()) || parent.group().ends_with(&format!(".{domain}"))
            });
            *value == parent.uid()
                || (is_own_key && *value == parent.name())
                || (key == "operator-sdk/primary-resource" && *value == full_name)
        })
}

/// What `status.relatedResources` (OCM) or `status.relatedObjects` (OpenShift's operators) names.
fn listed<'a>(inquiry: &RuleContext<'a>, parent: &Value) -> Vec<&'a Value> {
    let entries = parent
        .items("status.relatedResources")
        .iter()
        .chain(parent.items("status.relatedObjects"));
    let read = |entry: &Value| {
        let group = entry.at("group").as_str().unwrap_or(entry.group());
        let (word, namespace) = (
            entry.at("resource").as_str().unwrap_or(entry.kind()),
            entry
                .at("namespace")
                .as_str()
                .filter(|name| !name.is_empty()),
        );
        if kinds::is_built_in(group) && !matches!(group, "apps" | "batch") {
            return None;
        }
        let resource = inquiry.kinds()?.named(&format!("{word}.{group}"))?;
        inquiry
            .all(resource, namespace.or(parent.namespace()))
            .into_iter()
            .find(|object| object.name() == entry.text("name"))
    };
    entries.take(300).filter_map(read).collect()
}

/// The kinds that children most likely have: those of the parent's own project and of this install first.
fn custom_kinds<'a>(inquiry: &RuleContext<'a>, parent: &Value) -> Vec<&'a Resource> {
    let domain = |group: &str| {
        group
            .rsplit('.')
            .take(2)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let shipped: BTreeSet<&ObjectKey> = inquiry.scope.keys().filter(|key| key.is_crd()).collect();
    let distance = |resource: &Resource| match () {
        () if resource.group == parent.group() => 0,
        () if shipped.iter().any(|key| key.name == resource.full_name()) => 1,
        () if domain(&resource.group) == domain(parent.group()) => 2,
        () => 3,
    };
    let is_possible = |resource: &&Resource| {
        !kinds::is_built_in(&resource.group)
            && !resource.group.ends_with("metrics.k8s.io")
            && (resource.namespaced || parent.namespace().is_none() || distance(resource) == 0)
    };
    let mut kinds: Vec<&Resource> = inquiry
        .kinds()
        .into_iter()
        .flat_map(|kinds| kinds.listable())
        .filter(is_possible)
        .collect();
    kinds.sort_by_cached_key(|resource| distance(resource));
    let is_late = inquiry.moment.last || inquiry.has_lasted(inquiry.awaited_since(parent), 10);
    kinds.retain(|resource| is_late || distance(resource) < 3);
    kinds.truncate(if inquiry.moment.last {
        MOST_CUSTOM_KINDS_AT_THE_END
    } else {
        MOST_CUSTOM_KINDS
    });
    kinds
}
