//! What keeps an object that is being deleted from going.

mod contents;
mod finalizers;

use serde_json::Value;

use super::pod;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::objects::Metadata;
use crate::manifest::{Json, ObjectKey};

/// A finalizer at work takes a moment.
const PATIENCE: i64 = 3;

pub(super) fn explain(context: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    if !context.is_overdue(Metadata(object).deleted_at(), PATIENCE) {
        return Vec::new();
    }

    if let Some(causes) = super::ocm::explain_deletion(context, object) {
        return causes;
    }

    let mut causes = of_its_kind(context, object);
    if causes.is_empty() {
        causes = finalizers::explain(context, object);
    }
    causes
        .into_iter()
        .map(|cause| cause.of(object).noting("being deleted"))
        .collect()
}

fn of_its_kind(context: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    let key = ObjectKey::of(object);
    if key.is_namespace() {
        contents::of_namespace(context, object)
    } else if key.is_crd() {
        contents::of_crd(context, object)
    } else if key.is("", "Pod") {
        Vec::from_iter(pod::on_dead_node(context, object).or_else(|| slow_to_stop(context, object)))
    } else {
        Vec::new()
    }
}

fn slow_to_stop(context: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let grace = Metadata(pod).deletion_grace_seconds();
    let is_within_grace = context.age(Metadata(pod).deleted_at()) < 0;
    if grace <= 0 || !is_within_grace {
        return None;
    }

    let sentence = format!(
        "Pod/{} is still stopping, and may take {grace}s in all.",
        pod.name()
    );
    let fix = "Allow more time with --timeout. \
               A program that ignores SIGTERM always takes its whole grace period.";
    Some(Cause::new(FindingId::DeletionBlocked, sentence).fix(fix))
}
