//! Objects that a pod names, and that must exist before it can be created.

use super::Refusal;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::{near_miss, place, scheduling};
use crate::finding::FindingId;

const RUNTIME_CLASSES: Resource =
    Resource::cluster_wide("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses");

pub(super) fn service_account(
    context: &RuleContext<'_>,
    refusal: &Refusal<'_>,
    name: &str,
) -> Option<Cause> {
    let cause = absent(
        context,
        refusal,
        FindingId::AccountMissing,
        &Resource::SERVICE_ACCOUNTS,
        name,
    )?;
    // A new namespace gets its default ServiceAccount a moment later.
    if name == "default" {
        let look = kubectl(Some("kube-system"), &["get", "pods,leases"]);
        let cause = cause
            .remarks(scheduling::silent_leader(context, "kube-controller-manager"))
            .fix(format!(
                "kube-controller-manager makes it in every namespace, and is down or behind. Check it:{look}"
            ));
        return context.is_overdue(refusal.since, 10).then_some(cause);
    }

    let create = kubectl(refusal.namespace, &["create", "serviceaccount", name]);
    Some(cause.fix(format!(
        "Correct serviceAccountName, or create the ServiceAccount:{create}"
    )))
}

pub(super) fn priority_class(
    context: &RuleContext<'_>,
    refusal: &Refusal<'_>,
    name: &str,
) -> Option<Cause> {
    let cause = absent(
        context,
        refusal,
        FindingId::ClassMissing,
        &Resource::PRIORITY_CLASSES,
        name,
    )?;
    let create = kubectl(None, &["create", "priorityclass", name, "--value=1000"]);
    Some(cause.fix(format!(
        "Correct or remove priorityClassName, or create the class:{create}"
    )))
}

pub(super) fn runtime_class(
    context: &RuleContext<'_>,
    refusal: &Refusal<'_>,
    name: &str,
) -> Option<Cause> {
    let cause = absent(
        context,
        refusal,
        FindingId::ClassMissing,
        &RUNTIME_CLASSES,
        name,
    )?;
    Some(cause.fix("Install that runtime with its RuntimeClass, or remove runtimeClassName."))
}

/// `None` if the object is there by now.
fn absent(
    context: &RuleContext<'_>,
    refusal: &Refusal<'_>,
    id: FindingId,
    resource: &Resource,
    name: &str,
) -> Option<Cause> {
    let namespace = if resource.namespaced {
        refusal.namespace
    } else {
        None
    };
    if context.object(resource, namespace, name).found().is_some() {
        return None;
    }

    let sentence = format!(
        "{}/{name} does not exist{}.",
        resource.kind,
        place(namespace)
    );
    let near = near_miss(name, &context.all(resource, namespace));
    let cause = Cause::new(id, sentence)
        .quoting("API server", refusal.reason())
        .remarks(near.map(|near| format!("There is one named {near}.")));
    Some(cause)
}
