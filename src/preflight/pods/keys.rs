//! Keys that pods use, and that the stack's own ConfigMaps and Secrets will not have.

use std::collections::BTreeSet;

use serde_json::Value;

use super::workload::{Survivors, Workload};
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::k8s::policy::{KeyUse, KeyedData, implied_key_uses, required_key_uses};
use crate::k8s::{self, Pod};
use crate::manifest::ObjectKey;
use crate::plan::Item;
use crate::preflight::check::pinned;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;
use crate::preflight::planned::{PlannedObjects, is_changed, outcome};
use crate::text;

const KINDS: [Resource; 2] = [Resource::CONFIG_MAPS, Resource::SECRETS];

/// The keys that the stack's workloads will lack, whether or not the workloads change.
pub(super) async fn missing_in_stack(
    context: &CheckContext<'_>,
    changed: &[Workload<'_>],
) -> Vec<Finding> {
    let mut findings = lost_by_stack(context);

    // Something that the stack runs may add keys, but is not trusted to put back what we remove.
    let shipped = &context.shipped;
    if shipped.has_custom_resources() || KINDS.iter().any(|kind| shipped.may_edit(kind)) {
        return findings;
    }
    for workload in changed.iter().filter(|workload| workload.starts_pods) {
        for used in required_key_uses(workload.template()) {
            findings.extend(never_there(context, workload, used).await);
        }
    }
    findings
}

fn lost_by_stack(context: &CheckContext<'_>) -> Vec<Finding> {
    let namespaces = namespaces_that_lose_keys(&context.shipped);
    let mut findings = Vec::new();
    for item in context.plan.items() {
        let is_affected = item
            .key
            .namespace
            .as_deref()
            .is_some_and(|name| namespaces.contains(name));
        // A Job that is left alone makes no more pods.
        if !is_affected || (item.key.kind == "Job" && !is_changed(item)) {
            continue;
        }

        if let Some(workload) = k8s::Workload::of(outcome(item)) {
            let lost = lost_keys(&context.shipped, &item.key, workload.template());
            findings.extend(lost.into_iter().map(|finding| pinned(finding, item, "")));
        }
    }
    findings
}

/// The removed keys that running pods use which are not of the stack's workloads.
pub(super) async fn lost_by_other_pods(context: &CheckContext<'_>) -> Fact<Vec<Finding>> {
    let CheckContext {
        plan,
        shipped,
        facts,
        ..
    } = context;
    let namespaces = namespaces_that_lose_keys(shipped);
    if namespaces.is_empty() {
        return Ok(Vec::new());
    }

    let pruned = plan
        .installs
        .iter()
        .flat_map(|install| install.removal.targets());
    let planned = plan.items().map(|item| &item.key);
    let others = Survivors::beside(planned.chain(pruned.map(|target| target.key())));

    let mut findings = Vec::new();
    for namespace in namespaces {
        facts
            .visit_pods(Some(namespace), &mut |pod: Value| {
                if others.contain(Pod(&pod)) {
                    let key = ObjectKey::of(&pod);
                    let lost = lost_keys(shipped, &key, Pod(&pod));
                    findings.extend(lost.into_iter().map(|lost| lost.about(key.clone())));
                }
            })
            .await?;
    }
    Ok(findings)
}

fn namespaces_that_lose_keys<'a>(shipped: &PlannedObjects<'a>) -> BTreeSet<&'a str> {
    KINDS
        .iter()
        .flat_map(|kind| shipped.all(kind))
        .filter(|source| loses_keys(source))
        .filter_map(|source| source.key.namespace.as_deref())
        .collect()
}

fn loses_keys(source: &Item) -> bool {
    let mut before = source.live.iter().flat_map(|live| KeyedData(live).keys());
    before.any(|key| is_removed(source, key))
}

fn is_removed(source: &Item, key: &str) -> bool {
    let had_it = source
        .live
        .as_ref()
        .is_some_and(|live| KeyedData(live).has(key));
    had_it && !KeyedData(outcome(source)).has(key)
}

/// The stack's own ConfigMap or Secret that a key is read from.
fn source_of<'a>(
    shipped: &PlannedObjects<'a>,
    user: &ObjectKey,
    used: KeyUse<'_>,
) -> Option<&'a Item> {
    let kind = KINDS.into_iter().find(|kind| kind.kind == used.kind)?;
    shipped.get(&kind, user.namespace.as_deref(), used.name)
}

/// A finding for each key that the pod of `user` reads and that the install removes.
fn lost_keys(shipped: &PlannedObjects<'_>, user: &ObjectKey, pod: Pod<'_>) -> Vec<Finding> {
    let required = required_key_uses(pod);
    let mut findings = Vec::new();
    for used in &required | &implied_key_uses(pod) {
        let key = used.key;
        let Some(source) = source_of(shipped, user, used).filter(|source| is_removed(source, key))
        else {
            continue;
        };

        let cause = format!(
            "This install removes the key {key} from {}, and pods still use it.",
            source.key.located()
        );
        let effect = if required.contains(&used) {
            "The next container that needs it will not start."
        } else {
            "The next container that reads it will start without it."
        };
        let fix = format!(
            "Keep {key} at {}, or change what uses it.",
            source.object.origin
        );
        findings.push(
            Finding::may_heal(FindingId::ReferenceMissing, cause)
                .evidence(effect)
                .fix(fix),
        );
    }
    findings
}

/// A key that the source neither has nor gets.
async fn never_there(
    context: &CheckContext<'_>,
    workload: &Workload<'_>,
    used: KeyUse<'_>,
) -> Option<Finding> {
    let key = used.key;
    let source = source_of(&context.shipped, &workload.item.key, used)?;
    let data = KeyedData(outcome(source));
    // An empty one is there for something else to fill, as with a token or a CA bundle.
    if data.has(key) || data.keys().next().is_none() || is_removed(source, key) {
        return None;
    }

    // The plan does not keep an unchanged object, to which others may have added the key.
    if !is_changed(source) {
        let namespace = Some(workload.namespace);
        let live = context
            .facts
            .get(source.resource.as_ref()?, namespace, used.name)
            .await;
        if KeyedData(&*live.ok()??).has(key) {
            return None;
        }
    }

    let cause = format!(
        "{} has no key {key}. Pods will wait for it.",
        source.key.located()
    );
    let origin = &source.object.origin;
    let fix = match text::closest(key, data.keys()) {
        Some(likely) => format!("Did you mean {likely}? If not, add {key} at {origin}."),
        None => format!("Add {key} at {origin}, or mark the reference as optional."),
    };
    Some(pinned(
        Finding::may_heal(FindingId::ReferenceMissing, cause).fix(fix),
        workload.item,
        "",
    ))
}
