//! What else lives in the namespaces that OCM's commands and operators delete.

use serde_json::Value;

use super::decision::{Decision, by_kind, refusal};
use crate::cluster::Resource;
use crate::deletion::{self, foreign_contents};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{
    BOOTSTRAP_SECRET, CREDENTIALS_SECRET, Klusterlet, MANAGED_SECRET, OperatorResource, PULL_SECRET,
};
use crate::stack::InstallId;
use crate::text;

/// Secrets that people give to OCM's programs, and that are of no use without them.
const INPUTS: [&str; 6] = [
    BOOTSTRAP_SECRET,
    CREDENTIALS_SECRET,
    MANAGED_SECRET,
    PULL_SECRET,
    "external-hub-kubeconfig",
    "work-driver-config",
];
/// How the field managers of people's tools begin.
const TOOLS: [&str; 7] = [
    "kubectl",
    "helm",
    "hubwright",
    "argocd",
    "kustomize",
    "Terraform",
    "pulumi",
];
/// Kinds that run something or hold data, whoever wrote them.
const WORKLOADS: [&str; 7] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Job",
    "Pod",
    "PersistentVolumeClaim",
];

/// A namespace, and every object in it.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub namespace: Value,
    pub inside: deletion::Contents,
}

impl Contents {
    /// Without what goes with its owner anyway.
    fn deliberate(&self) -> impl Iterator<Item = &Value> {
        let objects = self.inside.objects.iter();
        objects.filter(|object| !object.is_terminating() && object.owner_uids().next().is_none())
    }
}

/// An operator deletes its components' namespaces whole, so its `resource` stays while they hold someone else's objects.
pub(super) fn refuse_if_shared(resource: &Value, namespaces: &[Contents]) -> Result<()> {
    let foreign: Vec<ObjectKey> = namespaces
        .iter()
        .flat_map(Contents::deliberate)
        .filter(|object| is_foreign(object, resource))
        .map(ObjectKey::of)
        .collect();
    if foreign.is_empty() {
        return Ok(());
    }

    let cause = format!(
        "Deleting {} would make its operator delete a namespace that holds {} of someone else's.",
        ObjectKey::of(resource),
        text::count(foreign.len(), "object")
    );
    let finding = Finding {
        evidence: by_kind(&foreign),
        ..Finding::certain(FindingId::OcmNamespaceShared, cause)
    };
    Err(refusal(
        finding.fix("Uninstall, move or delete them, and run this again."),
    ))
}

fn is_foreign(object: &Value, resource: &Value) -> bool {
    let name = object.name();
    let is_named_after_it =
        name.starts_with(resource.name()) || name.starts_with("hubwright.klusterlet");
    let is_input = INPUTS.contains(&name) || Klusterlet(resource).hub_secrets().any(|s| s == name);
    if is_input || OperatorResource(resource).has_made(object) {
        return false;
    }
    if object.kind() == "PersistentVolumeClaim" {
        return true;
    }
    !is_named_after_it && (WORKLOADS.contains(&object.kind()) || is_only_written_by_tools(object))
}

fn is_only_written_by_tools(object: &Value) -> bool {
    let mut managers = managers(object).peekable();
    managers.peek().is_some()
        && managers.all(|manager| TOOLS.iter().any(|tool| manager.starts_with(tool)))
}

fn managers(object: &Value) -> impl Iterator<Item = &str> {
    object
        .items("metadata.managedFields")
        .iter()
        .filter(|entry| entry.text("subresource").is_empty())
        .map(|entry| entry.text("manager"))
}

/// A namespace that no operator will delete goes only if an installer made it, and nothing but `going` lives in it.
pub(crate) fn if_unused(contents: &Contents, going: &[ObjectKey], install: &str) -> Decision {
    let Some(reason) = reason_to_keep(contents, going, install) else {
        return Decision::deleting(
            &Resource::NAMESPACES,
            [&contents.namespace],
            "nothing else is in it",
        );
    };

    let name = contents.namespace.name();
    let cause = format!("The namespace {name} stays, because {reason}.");
    Decision::keep(
        Finding::note(FindingId::OcmNamespaceKept, cause).fix(format!(
            "To delete it with all that it holds:\n  kubectl delete namespace {}",
            text::shell(name)
        )),
    )
}

fn reason_to_keep(contents: &Contents, going: &[ObjectKey], install: &str) -> Option<String> {
    if contents.namespace.is_terminating() {
        return None;
    }
    if managers(&contents.namespace).any(|manager| manager.starts_with("kubectl")) {
        return Some("it was set up with kubectl".to_owned());
    }

    let objects = contents.inside.objects.iter();
    let deleted = objects.filter(|object| going.contains(&ObjectKey::of(object)));
    let deleted = deleted.map(|object| object.uid().to_owned()).collect();
    let install = InstallId {
        namespace: contents.namespace.name().into(),
        name: install.into(),
    };
    let others = foreign_contents(&contents.inside, &deleted, &install);
    (!others.is_empty()).then(|| format!("it also holds {}", text::list(others, 3)))
}

/// Waits for a namespace that its operator has begun to delete, and removes one that it left with only its own in it.
pub(crate) fn of_components(contents: &Contents, resource: &Value) -> Decision {
    let own: Vec<ObjectKey> = contents
        .deliberate()
        .filter(|object| !is_foreign(object, resource))
        .map(ObjectKey::of)
        .collect();
    let mut decision = if_unused(contents, &own, resource.name());
    let targets = decision.targets.into_iter();
    decision.targets = targets
        .map(|target| target.because("of OCM's components".into()))
        .collect();
    decision
}
