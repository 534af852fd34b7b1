//! Why the operator of an object does not act on it.

mod complaints;
mod kind;
mod leader;
mod maker;
mod search;

use serde_json::Value;

pub(super) use search::find;

use super::children;
use super::service::scale_up;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::objects::status::CustomResource;
use crate::k8s::{Workload, kinds};
use crate::manifest::ObjectKey;
use complaints::Complaints;
use kind::Kind;
use search::Operator;

/// Whether the operator is visibly at work on the object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    /// Only a permission that it lacks on this very kind is held against it.
    Busy,
    Idle,
}

pub(super) fn explain(context: &RuleContext<'_>, object: &Value, activity: Activity) -> Vec<Cause> {
    let kind = Kind::of(context, object);
    let (operators, could_look) = context.search(|| find(context, object));

    for operator in &operators {
        let own_faults = of_its_pods(context, operator);
        if !own_faults.is_empty() {
            return own_faults;
        }

        let mut causes = of_its_logs(context, object, &kind, operator, activity)
            .unwrap_or_else(|| Vec::from_iter(scaled_down(Workload(operator.workload))));
        if operator.serves_other_kinds {
            // Unless it is the operator after all, and lacks the permissions that would show it.
            causes.retain(|cause| cause.finding.id == FindingId::OperatorForbidden);
        }
        if !causes.is_empty() {
            let causes = causes.into_iter();
            return causes
                .map(|cause| cause.of(operator.workload).linked(operator.link))
                .collect();
        }
    }

    let is_unattended = operators.iter().all(|operator| operator.serves_other_kinds)
        && could_look
        && activity == Activity::Idle
        && !CustomResource(object).has_status()
        && context.is_overdue(context.awaited_since(object), 30);
    Vec::from_iter(is_unattended.then(|| missing(object, &kind, operators.first())))
}

fn of_its_pods(context: &RuleContext<'_>, operator: &Operator<'_>) -> Vec<Cause> {
    let has_restarted = operator
        .logs
        .iter()
        .any(|(container, _)| container.last_run().is_some());
    if !has_restarted && !children::is_unready(operator.workload) {
        return Vec::new();
    }

    let consequence = format!(
        "waits for its operator, {}",
        ObjectKey::of(operator.workload)
    );
    let causes = super::explain(context, operator.workload).into_iter();
    causes.map(|cause| cause.holding_up(&consequence)).collect()
}

fn of_its_logs<'a>(
    context: &RuleContext<'a>,
    object: &Value,
    kind: &Kind,
    operator: &Operator<'a>,
    activity: Activity,
) -> Option<Vec<Cause>> {
    let logs: Vec<Complaints<'_, 'a>> = operator
        .logs
        .iter()
        .map(|(container, log)| Complaints {
            context,
            object,
            kind,
            container,
            log,
        })
        .collect();

    let confirmed = logs.iter().find_map(|log| log.confirmed(activity));
    if confirmed.is_some() || activity == Activity::Busy {
        return confirmed;
    }
    logs.iter()
        .find_map(Complaints::unconfirmed)
        .or_else(|| Some(vec![leader::not_leader(context, operator)?]))
}

fn scaled_down(operator: Workload<'_>) -> Option<Cause> {
    if operator.replicas() != Some(0) {
        return None;
    }
    let sentence = format!("The operator {} is scaled to 0.", ObjectKey::of(operator.0));
    Some(
        Cause::new(FindingId::OperatorStopped, sentence)
            .fix(format!("Start it:{}", scale_up(operator))),
    )
}

fn missing(object: &Value, kind: &Kind, maker: Option<&Operator<'_>>) -> Cause {
    let supplier = kinds::supplier(&kind.group);
    let product = supplier.map_or("its operator", |supplier| &supplier.product);
    let fix = match supplier.and_then(|supplier| supplier.install.as_ref()) {
        Some(command) => format!("Install or start {product}.\n  {command}"),
        None => format!("Install or start {product}."),
    };

    let key = ObjectKey::of(object);
    let sentence = format!("Nothing has acted on {key}, and no operator for its kind was found.");
    let name = format!("{}.{}", kind.plural, kind.group);
    let remark = match maker {
        Some(maker) => format!(
            "No workload may write the status of {name}. {} serves other kinds.",
            ObjectKey::of(maker.workload)
        ),
        None => format!("No workload's permissions or log name {name}."),
    };
    Cause::new(FindingId::OperatorMissing, sentence)
        .fact("it has no status")
        .remark(remark)
        .fix(fix)
}
