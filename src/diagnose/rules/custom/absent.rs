//! Something that is awaited and does not exist: an operator's to make, or anybody's.

use serde_json::json;

use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::operator::{self, Activity};
use crate::diagnose::rules::{near_miss, place, verify};
use crate::finding::FindingId;
use crate::manifest::ObjectKey;

pub(in crate::diagnose::rules) fn of_absent(
    context: &RuleContext<'_>,
    key: &ObjectKey,
) -> Vec<Cause> {
    let is_due = context.moment.last || context.has_lasted(context.first_seen(key), 10);
    if context.moment.outage.is_some() || !is_due {
        return Vec::new();
    }

    let mut causes = of_its_operator(context, key);
    if causes.is_empty() && context.moment.last {
        causes = verify::missing_kind(context, Some(&key.group), &key.kind).unwrap_or_default();
    }
    if causes.is_empty() && context.moment.last && context.by_key(key).is_absent() {
        causes.push(never_created(context, key));
    }
    causes
        .into_iter()
        .map(|cause| cause.under(key.clone()))
        .collect()
}

fn of_its_operator(context: &RuleContext<'_>, key: &ObjectKey) -> Vec<Cause> {
    let stand_in = json!({
        "apiVersion": format!("{}/v1", key.group),
        "kind": key.kind,
        "metadata": {"name": key.name, "namespace": key.namespace},
    });
    let mut causes = operator::explain(context, &stand_in, Activity::Idle);
    causes.retain(|cause| cause.finding.id != FindingId::OperatorMissing);
    causes
}

fn never_created(context: &RuleContext<'_>, key: &ObjectKey) -> Cause {
    let namespace = key.namespace.as_deref();
    let resource = context
        .kinds()
        .and_then(|kinds| kinds.preferred(&key.group, &key.kind));
    let near =
        resource.and_then(|resource| near_miss(&key.name, &context.all(resource, namespace)));

    Cause::new(
        FindingId::ObjectMissing,
        format!("{key} does not exist{}.", place(namespace)),
    )
    .remarks(near.map(|near| format!("There is one named {near}.")))
    .fix("Check its name and namespace, and whatever should create it.")
}
