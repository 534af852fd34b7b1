//! What the files alone show. With a cluster, the server's answer has the last word on fields.

mod bindings;
mod entry;
mod fields;
mod placeholders;
mod validity;
mod wiring;
mod workloads;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::check::Check;
use super::cluster::kinds;
use super::context::CheckContext;
use super::dry_run::Answer;
use super::results::CheckResults;
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::manifest::ObjectKey;
use crate::plan::{Item, Scopes, Stage};
use crate::stack::Stack;
use entry::Entry;
use validity::Validator;

/// What was noticed while the files were read.
pub(super) const LOADING: Check = Check::new(
    "files",
    &[
        FindingId::DuplicateKey,
        FindingId::DuplicateObject,
        FindingId::StrayFile,
        FindingId::HookNotRun,
    ],
);
pub(super) const FIELDS: Check = Check::new(
    "fields",
    &[
        FindingId::UnknownField,
        FindingId::MisplacedField,
        FindingId::WrongType,
        FindingId::DuplicateEntry,
        FindingId::InvalidValue,
    ],
);
pub(super) const PODS: Check = Check::new(
    "pods",
    &[FindingId::MountWithoutVolume, FindingId::SelectorMismatch],
);

/// A check that needs no cluster.
pub(super) struct FileCheck {
    pub check: Check,
    run: fn(&[Entry<'_>]) -> Vec<Finding>,
}

/// In the order that their findings are shown.
pub(super) const CHECKS: &[FileCheck] = &[
    FileCheck {
        check: placeholders::CHECK,
        run: placeholders::check,
    },
    FileCheck {
        check: bindings::CHECK,
        run: bindings::check,
    },
    FileCheck {
        check: wiring::CHECK,
        run: wiring::check,
    },
];

/// The objects of these stacks, with no cluster to say more about them.
pub(super) fn offline_entries<'a>(stacks: &[&'a Stack]) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for stack in stacks {
        let scopes = Scopes::of(stack, None);
        for component in &stack.components {
            let default = component.namespace.as_ref().unwrap_or(&stack.id.namespace);
            for object in &component.objects {
                let namespace = scopes.namespace_of(&object.value, default);
                entries.push(Entry::offline(object, namespace));
            }
        }
    }
    entries
}

pub(super) fn removed_apis(entries: &[Entry<'_>]) -> Vec<Finding> {
    let findings = entries.iter().filter_map(|entry| {
        let finding = kinds::removed(entry.value().api_version(), entry.value().kind())?;
        Some(entry.pin(finding, "apiVersion"))
    });
    findings.collect()
}

/// Returns the objects whose faults are explained here, so that the server's complaint need not be
/// repeated.
pub(super) async fn check_with_answers<'a>(
    context: &CheckContext<'_>,
    answers: &'a [(&'a Item, Answer)],
    results: &mut CheckResults<'_>,
) -> HashSet<&'a ObjectKey> {
    let mut entries = Vec::new();
    for (item, answer) in answers {
        entries.push(Entry::planned(context, item, answer).await);
    }
    let crds = crds_of_invalid(context, answers).await;
    check(&entries, &crds, results)
}

/// The server names one fault at a time, and never what was meant. Its CRD tells more.
async fn crds_of_invalid(
    context: &CheckContext<'_>,
    answers: &[(&Item, Answer)],
) -> Vec<Arc<Value>> {
    let names: BTreeSet<_> = answers
        .iter()
        .filter(|(item, answer)| item.stage == Stage::CustomResources && answer.is_invalid())
        .filter_map(|(item, _)| item.resource.as_ref().map(Resource::full_name))
        .collect();

    let mut crds = Vec::new();
    for name in names {
        if let Ok(Some(crd)) = context.facts.get(&Resource::CRDS, None, &name).await {
            crds.push(crd);
        }
    }
    crds
}

/// Runs every check of the files. Returns the planned objects that are certain to be refused.
pub(super) fn check<'a>(
    entries: &[Entry<'a>],
    live_crds: &[Arc<Value>],
    results: &mut CheckResults<'_>,
) -> HashSet<&'a ObjectKey> {
    let validator = Validator::new(entries, live_crds);
    let mut refused = HashSet::new();
    let mut in_fields = Vec::new();
    let mut in_pods = Vec::new();
    for entry in entries {
        let faults = validator.validate(entry);
        if faults.is_refused() {
            refused.extend(entry.key);
        }
        in_fields.extend(faults.in_fields);
        in_pods.extend(faults.in_pod);
    }

    results.add(FIELDS, Ok(in_fields));
    results.add(PODS, Ok(in_pods));
    for listed in CHECKS {
        results.add(listed.check, Ok((listed.run)(entries)));
    }
    refused
}
