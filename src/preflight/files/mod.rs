//! What the files alone show. With a cluster, the server's answer has the last word on fields.

mod bindings;
mod fields;
mod intent;
mod pods;
pub(super) mod removed;
mod schema;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::dry_run::Answer;
use super::planned::is_changed;
use super::results::CheckResults;
use super::{Check, CheckContext, requires, unless_doubted, webhooks};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::pod;
use crate::manifest::{Json, Object, ObjectKey};
use crate::plan::{Item, Stage};
use crate::stack::Stack;
use fields::Problem;
use intent::Intent;
use schema::Schema;

/// An object, with what is known about its fate.
struct Entry<'a> {
    object: &'a Object,
    /// The namespace that it goes to, if its kind has them.
    namespace: Option<&'a str>,
    /// The plan's name for it.
    key: Option<&'a ObjectKey>,
    is_changed: bool,
    /// Whether others' fields, or the server's leniency with old values, may make up for what it lacks.
    exists: bool,
    answer: &'a Answer,
    /// Whether the server may know more fields than the table does.
    may_be_newer: bool,
    /// Whether a webhook may rewrite its pods.
    may_be_mutated: bool,
}

impl<'a> Entry<'a> {
    fn alone(object: &'a Object, default_namespace: &'a str) -> Self {
        let namespace = object.value.namespace().or(Some(default_namespace));
        Self {
            object,
            namespace,
            key: None,
            is_changed: true,
            exists: false,
            answer: &Answer::NotAsked,
            may_be_newer: false,
            may_be_mutated: false,
        }
    }

    fn is_accepted(&self) -> bool {
        matches!(self.answer, Answer::Accepted | Answer::AcceptedInRehearsal)
    }

    fn pin(&self, finding: Finding, path: &str) -> Finding {
        finding
            .about(self.key.cloned().unwrap_or_else(|| self.object.key()))
            .at(self.object.origin_of(path))
    }
}

pub(super) fn check_alone(stacks: &[&Stack], tally: &mut CheckResults<'_>) {
    let mut entries = Vec::new();
    for (stack, component) in stacks.iter().flat_map(|stack| {
        stack
            .components
            .iter()
            .map(move |component| (stack, component))
    }) {
        let namespace = component
            .namespace
            .as_deref()
            .unwrap_or(&stack.id.namespace);
        entries.extend(
            component
                .objects
                .iter()
                .map(|object| Entry::alone(object, namespace)),
        );
    }
    let removed = entries.iter().filter_map(|entry| {
        let object = &entry.object.value;
        Some(entry.pin(
            removed::finding(object.api_version(), object.kind())?,
            "apiVersion",
        ))
    });
    tally.add(Check::KINDS, Ok(removed.collect()));
    check(&entries, Vec::new(), tally);
}

/// Returns the objects whose faults are explained here, so that the server's complaint need not be repeated.
pub(super) async fn check_with_answers<'a>(
    inspection: &CheckContext<'_>,
    answers: &[(&'a Item, Answer)],
    tally: &mut CheckResults<'_>,
) -> HashSet<&'a ObjectKey> {
    let minor = |version| requires::parse_version(version).map(|version| version.minor);
    let is_newer = minor(inspection.cluster.version())
        .is_none_or(|server| Some(server) > minor(schema::version()));
    let (mut entries, mut crds) = (Vec::new(), HashMap::new());
    for (item, answer) in answers {
        let namespace = item.key.namespace.as_deref();
        let is_doubtful = is_changed(item) && pod::template(&item.object.value).is_some();
        entries.push(Entry {
            object: &item.object,
            namespace,
            key: Some(&item.key),
            is_changed: is_changed(item),
            exists: item.live.is_some(),
            answer,
            may_be_newer: is_newer && item.stage != Stage::CustomResources,
            may_be_mutated: is_doubtful
                && webhooks::mutates_pods(inspection, namespace.unwrap_or_default()).await
                    == Ok(true),
        });
        // The server names one fault at a time, and never what was meant.
        if let Some(resource) = item
            .resource
            .as_ref()
            .filter(|_| item.stage == Stage::CustomResources && answer.is_invalid())
            && let Ok(Some(crd)) = inspection
                .facts
                .get(&Resource::CRDS, None, &resource.full_name())
                .await
        {
            crds.insert(resource, crd);
        }
    }
    let faulty = check(&entries, crds.values().map(|crd| &**crd).collect(), tally);
    answers
        .iter()
        .zip(faulty)
        .filter(|(_, is_faulty)| *is_faulty)
        .map(|((item, _), _)| &item.key)
        .collect()
}

/// Says of each entry whether it is certain to be refused.
fn check<'a>(
    entries: &[Entry<'a>],
    mut crds: Vec<&'a Value>,
    tally: &mut CheckResults<'_>,
) -> Vec<bool> {
    let of_kind = |kind: &'static str| {
        entries
            .iter()
            .map(|entry| &entry.object.value)
            .filter(move |object| object.kind() == kind)
    };
    crds.extend(of_kind("CustomResourceDefinition"));
    let crds: HashMap<_, _> = crds
        .into_iter()
        .map(|crd| ((crd.text("spec.group"), crd.text("spec.names.kind")), crd))
        .collect();
    let rules = of_kind("MutatingWebhookConfiguration")
        .flat_map(|all| all.items("webhooks"))
        .flat_map(|webhook| webhook.items("rules"));
    let defaulted: HashSet<_> = rules.flat_map(|rule| rule.texts("apiGroups")).collect();

    let (mut in_fields, mut in_pods, mut unfilled, mut faulty) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for entry in entries {
        let object = &entry.object.value;
        let mut mounts = if entry.is_changed {
            pods::dangling_mounts(entry)
        } else {
            Vec::new()
        };
        // The server lets a StatefulSet's mounts through, and refuses its pods later.
        mounts.retain(|_| !entry.is_accepted() || object.kind() == "StatefulSet");
        let mut own = Vec::new();
        if !matches!(entry.answer, Answer::Accepted) {
            let in_crd = || {
                Schema::in_crd(
                    crds.get(&(object.group(), object.kind()))?,
                    object.api_version(),
                )
            };
            let is_defaulted = defaulted.contains(object.group()) || defaulted.contains("*");
            own = Schema::built_in(object)
                .or_else(in_crd)
                .map(|schema| field_findings(entry, schema, is_defaulted, &mut mounts))
                .unwrap_or_default();
        }
        // Labels that are misplaced or mistyped miss the selector too, and are the one cause.
        let mismatch = pods::selector_mismatch(entry).filter(|_| {
            !entry.is_accepted() && !own.iter().any(|found| found.cause.contains("abels"))
        });
        let of_pod: Vec<_> = mounts
            .into_iter()
            .map(|(_, finding)| finding)
            .chain(mismatch)
            .collect();
        faulty.push(own.iter().chain(&of_pod).any(Finding::is_certain));
        in_fields.append(&mut own);
        in_pods.extend(of_pod);
        if entry.is_changed {
            unfilled.extend(pods::placeholders(entry));
        }
    }
    tally.add(Check::FIELDS, Ok(in_fields));
    tally.add(Check::PODS, Ok(in_pods));
    tally.add(Check::PLACEHOLDERS, Ok(unfilled));
    tally.add(Check::BINDINGS, Ok(bindings::misdirected(entries)));
    faulty
}

/// Takes from `mounts` those that dangle only because a list of volumes is misplaced or misspelt.
fn field_findings<'a>(
    entry: &Entry<'a>,
    schema: Schema<'a>,
    is_defaulted: bool,
    mounts: &mut Vec<(&str, Finding)>,
) -> Vec<Finding> {
    let object = &entry.object.value;
    let is_named_by_server = |name| {
        entry
            .answer
            .error()
            .is_some_and(|error| error.message.contains(&format!(".{name}")))
    };
    let explain = |fault: fields::Fault<'a>| {
        let intent = intent::guess(&fault);
        let mut finding = entry.pin(
            intent::finding(object.kind(), &fault, intent.as_ref()),
            &fault.path,
        );
        if fault.path.ends_with("volumes") || matches!(intent, Some(Intent::Rename("volumes"))) {
            let is_listed = |name: &str| {
                fault
                    .value
                    .items("")
                    .iter()
                    .chain([fault.value])
                    .any(|volume| volume.text("name") == name)
            };
            finding.consequences.extend(
                mounts
                    .extract_if(.., |(name, _)| is_listed(name))
                    .map(|(_, mount)| mount.cause),
            );
        }
        let doubt = match fault.problem {
            Problem::Unknown { name, .. } if entry.may_be_newer && !is_named_by_server(name) => {
                Some(format!(
                    "So says the schema of Kubernetes {}; the cluster is newer.",
                    schema::version()
                ))
            }
            Problem::Invalid(_) if is_defaulted => {
                Some("A webhook of the stack may put that right.".into())
            }
            Problem::Invalid(_) if entry.exists => {
                Some("The object exists, so the server may let that stand.".into())
            }
            _ => None,
        };
        unless_doubted(finding, doubt)
    };
    let stands = |fault: &fields::Fault| {
        !entry.is_accepted() || matches!(fault.problem, Problem::Duplicate(_))
    };
    fields::faults(object, schema)
        .into_iter()
        .filter(stands)
        .map(explain)
        .collect()
}
