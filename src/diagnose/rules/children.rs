//! What an operator has made for a custom resource.

use std::collections::BTreeSet;

use serde_json::Value;

use super::names_in;
use crate::cluster::Resource;
use crate::diagnose::context::RuleContext;
use crate::k8s::objects::Metadata;
use crate::k8s::objects::status::{CustomResource, RelatedObject};
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Condition, kinds};
use crate::manifest::Json;
use crate::text;

const WORKLOADS: [Resource; 3] = [
    Resource::DEPLOYMENTS,
    Resource::STATEFUL_SETS,
    Resource::DAEMON_SETS,
];
const MOST_CUSTOM_KINDS: usize = 16;
const MOST_CUSTOM_KINDS_AT_THE_END: usize = 60;
const MOST_CHILDREN: usize = 12;
const MOST_LISTED: usize = 300;
const MOST_OTHER_NAMESPACES: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Child<'a> {
    pub object: &'a Value,
    /// How its parent leads to it, in the words of a trail. Empty for ownership.
    pub link: &'static str,
}

/// How likely a kind is to be that of a child, the likeliest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    SameGroup,
    SameInstall,
    SameDomain,
    Unrelated,
}

pub(super) fn workloads<'a>(context: &RuleContext<'a>, namespace: Option<&str>) -> Vec<&'a Value> {
    WORKLOADS
        .iter()
        .flat_map(|resource| context.all(resource, namespace))
        .collect()
}

/// A custom resource that says nothing counts too, since it may own something broken.
pub(super) fn is_unready(object: &Value) -> bool {
    match readiness::of(object) {
        Readiness::Ready => object.is_terminating(),
        Readiness::Unverified(_) => !kinds::is_built_in(object.group()),
        Readiness::Progressing(_) | Readiness::Failed(_) => true,
    }
}

/// The children that are not ready.
pub(super) fn unready<'a>(context: &RuleContext<'a>, parent: &Value) -> Vec<Child<'a>> {
    let mut children: Vec<Child<'a>> = CustomResource(parent)
        .related_objects()
        .take(MOST_LISTED)
        .filter_map(|related| find_listed(context, parent, related))
        .map(|object| Child {
            object,
            link: "lists",
        })
        .collect();

    let messages: Vec<&str> = Condition::all(parent)
        .map(Condition::message)
        .chain(CustomResource(parent).messages())
        .collect();
    let mut candidates = Vec::new();
    if children.is_empty() {
        candidates = neighbours(context, parent);
    }
    for namespace in other_namespaces(parent, &messages) {
        candidates.extend(workloads(context, Some(namespace)));
    }

    let mentioned: BTreeSet<&str> = messages
        .iter()
        .flat_map(|message| names_in(message))
        .collect();
    for object in candidates {
        children.extend(link(parent, object, &mentioned).map(|link| Child { object, link }));
    }

    children.retain(|child| is_unready(child.object));
    children.truncate(MOST_CHILDREN);
    children
}

fn find_listed<'a>(
    context: &RuleContext<'a>,
    parent: &Value,
    related: RelatedObject<'_>,
) -> Option<&'a Value> {
    if kinds::is_built_in(related.group) && !matches!(related.group, "apps" | "batch") {
        return None;
    }
    let resource = context
        .kinds()?
        .named(&format!("{}.{}", related.resource, related.group))?;
    let all = context.all(resource, related.namespace.or(parent.namespace()));
    all.into_iter().find(|object| object.name() == related.name)
}

/// What could be a child in the parent's namespace or, if it has none, anywhere.
fn neighbours<'a>(context: &RuleContext<'a>, parent: &Value) -> Vec<&'a Value> {
    let namespace = parent.namespace();
    let mut all = workloads(context, namespace);
    // Every pod or PVC of a cluster is too many.
    if namespace.is_some() {
        all.extend(context.all(&Resource::PODS, namespace));
        all.extend(context.all(&Resource::PVCS, namespace));
    }
    all.extend(context.all(&Resource::JOBS, namespace));
    for resource in custom_kinds(context, parent) {
        all.extend(context.all(resource, namespace));
    }
    all
}

/// Those that its spec names, or a message such as `Deployment agents/collector is not ready`.
fn other_namespaces<'a>(parent: &'a Value, messages: &[&'a str]) -> Vec<&'a str> {
    let Some(own) = parent.namespace() else {
        return Vec::new();
    };
    let named: BTreeSet<&str> = messages
        .iter()
        .flat_map(|message| message.split([' ', '"', ',', '\'']))
        .filter_map(|word| Some(word.split_once('/')?.0))
        .chain(CustomResource(parent).target_namespaces())
        .filter(|namespace| *namespace != own && text::is_dns_label(namespace))
        .collect();
    named.into_iter().take(MOST_OTHER_NAMESPACES).collect()
}

/// `None` if the object is no child. `mentioned` holds the names in the parent's messages.
fn link(parent: &Value, object: &Value, mentioned: &BTreeSet<&str>) -> Option<&'static str> {
    let is_mentioned = mentioned.contains(object.name())
        && object.name() != parent.name()
        && object.kind() != "Pod";
    let is_its_issuer =
        object.kind().ends_with("Issuer") && CustomResource(parent).issuer_name() == object.name();

    if object.uid() == parent.uid() || parent.is_owned_by(object.uid()) {
        None
    } else if object.is_owned_by(parent.uid()) {
        Some("")
    } else if object.kind() != "Pod" && is_marked_for(object, parent) {
        Some("has labelled")
    } else if is_mentioned || is_its_issuer {
        Some("names")
    } else {
        None
    }
}

/// An owner reference cannot cross namespaces, so operators use labels and annotations there.
fn is_marked_for(object: &Value, parent: &Value) -> bool {
    let full_name = format!(
        "{}/{}",
        parent.namespace().unwrap_or_default(),
        parent.name()
    );
    Metadata(object)
        .labels_and_annotations()
        .any(|(key, value)| {
            *value == parent.uid()
                || (*value == parent.name() && is_key_of_group(key, parent.group()))
                || (*value == full_name && key == "operator-sdk/primary-resource")
        })
}

fn is_key_of_group(key: &str, group: &str) -> bool {
    key.split_once('/').is_some_and(|(domain, _)| {
        domain.ends_with(group) || group.ends_with(&format!(".{domain}"))
    })
}

/// The kinds that children most likely have. Each costs a list, so unrelated ones are left for later.
fn custom_kinds<'a>(context: &RuleContext<'a>, parent: &Value) -> Vec<&'a Resource> {
    let is_late = context.moment.last || context.has_lasted(context.awaited_since(parent), 10);
    let shipped: BTreeSet<&str> = context
        .scope
        .keys()
        .filter(|key| key.is_crd())
        .map(|key| key.name.as_str())
        .collect();

    let mut ranked = Vec::new();
    for resource in context
        .kinds()
        .into_iter()
        .flat_map(|kinds| kinds.listable())
    {
        let kinship = kinship(resource, parent, &shipped);
        let is_custom =
            !kinds::is_built_in(&resource.group) && !resource.group.ends_with("metrics.k8s.io");
        let can_be_child =
            resource.namespaced || parent.namespace().is_none() || kinship == Kinship::SameGroup;
        if is_custom && can_be_child && (is_late || kinship != Kinship::Unrelated) {
            ranked.push((kinship, resource));
        }
    }
    ranked.sort_by(|one, other| one.0.cmp(&other.0));

    let most = if context.moment.last {
        MOST_CUSTOM_KINDS_AT_THE_END
    } else {
        MOST_CUSTOM_KINDS
    };
    ranked
        .into_iter()
        .take(most)
        .map(|(_, resource)| resource)
        .collect()
}

fn kinship(resource: &Resource, parent: &Value, shipped: &BTreeSet<&str>) -> Kinship {
    let domain = resource.group.rsplit('.').take(2);
    if resource.group == parent.group() {
        Kinship::SameGroup
    } else if shipped.contains(resource.full_name().as_str()) {
        Kinship::SameInstall
    } else if domain.eq(parent.group().rsplit('.').take(2)) {
        Kinship::SameDomain
    } else {
        Kinship::Unrelated
    }
}
