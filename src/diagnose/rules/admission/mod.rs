//! What the API server refuses to create: a workload's pods, or an object of the install itself.

mod missing;
mod policy;

use jiff::Timestamp;
use serde_json::Value;

use super::{between, created, verify, webhook};
use crate::cluster::Resource;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::{RuleContext, last_seen};
use crate::diagnose::log::contains_any;
use crate::k8s::objects::Event;
use crate::k8s::{Condition, Workload};
use crate::manifest::{Json, ObjectKey};

const KIND_NOT_SERVED: [&str; 4] = [
    "could not find the requested resource",
    "not served",
    "no matches for kind",
    "does not serve",
];
const HEALS_ON_RETRY: [&str; 3] = [
    "status unknown for quota",
    "already exists",
    "the object has been modified",
];

/// What the API server has been answering, and since when.
struct Refusal<'a> {
    namespace: Option<&'a str>,
    message: &'a str,
    since: Option<Timestamp>,
}

impl<'a> Refusal<'a> {
    /// The message without its start, which only names the object.
    fn reason(&self) -> &'a str {
        [
            "is forbidden: ",
            "is invalid: ",
            "Error creating: ",
            "error: ",
        ]
        .into_iter()
        .find_map(|mark| self.message.split_once(mark))
        .map_or(self.message, |(_, reason)| reason)
    }

    fn is_failed_webhook_call(&self) -> bool {
        contains_any(
            self.message,
            &["failed calling webhook", "conversion webhook for"],
        )
    }
}

/// For a workload that has fewer pods than it should. `creator` is the workload itself, or a Deployment's ReplicaSet.
pub(super) fn of_pods(context: &RuleContext<'_>, workload: &Value, creator: &Value) -> Vec<Cause> {
    let Some(mut refusal) = standing_refusal(context, creator) else {
        return Vec::new();
    };
    refusal.since = refusal.since.max(created(workload));

    if let Some(cause) = webhook::blocking_its_own(context, refusal.message, Workload(workload)) {
        return vec![cause];
    }

    let causes = of_refusal(context, &refusal).into_iter();
    causes
        .map(|cause| {
            if refusal.is_failed_webhook_call() || cause.is_indirect() {
                cause.holding_up("cannot create pods")
            } else {
                cause.remark("Its pods cannot be created.")
            }
        })
        .collect()
}

/// The latest refusal of a pod, unless it is known to be over.
fn standing_refusal<'a>(context: &RuleContext<'a>, creator: &'a Value) -> Option<Refusal<'a>> {
    let condition = Condition::of(creator, "ReplicaFailure")
        .filter(|failure| failure.reason() == "FailedCreate");
    let pods = context.owned(&Resource::PODS, creator).unwrap_or_default();
    let newest_pod = pods.into_iter().filter_map(created).max();

    // Only a ReplicaSet has that condition. For the others, an event stands until a pod is made after it.
    let event = context.warning(creator, &["FailedCreate"]).filter(|event| {
        condition.is_some() || (creator.kind() != "ReplicaSet" && last_seen(event) >= newest_pod)
    });

    let (message, since) = match event.map(Event) {
        Some(event) => (event.message(), event.first_seen()),
        None => (condition?.message(), condition?.last_transition()),
    };
    Some(Refusal {
        namespace: creator.namespace(),
        message,
        since,
    })
}

/// For an object of the install that cannot be applied.
pub(super) fn of_refused(context: &RuleContext<'_>, key: &ObjectKey, message: &str) -> Vec<Cause> {
    let refusal = Refusal {
        namespace: key.namespace.as_deref(),
        message,
        since: context.first_seen(key),
    };
    let is_unserved = contains_any(message, &KIND_NOT_SERVED);

    let causes = if is_unserved
        && context.is_overdue(refusal.since, 5)
        && let Some(causes) = verify::missing_kind(context, Some(&key.group), &key.kind)
    {
        holding_up(causes, "cannot be applied")
    } else if refusal.is_failed_webhook_call() {
        holding_up(of_refusal(context, &refusal), "cannot be applied")
    } else if context.is_overdue(refusal.since, 3) && (context.moment.last || !is_unserved) {
        of_refusal(context, &refusal)
    } else {
        Vec::new()
    };
    causes
        .into_iter()
        .map(|cause| cause.under(key.clone()))
        .collect()
}

fn holding_up(causes: Vec<Cause>, how: &str) -> Vec<Cause> {
    causes
        .into_iter()
        .map(|cause| cause.holding_up(how))
        .collect()
}

/// Empty if what the message misses has arrived since, for a controller tries again only after a pause.
fn of_refusal(context: &RuleContext<'_>, refusal: &Refusal<'_>) -> Vec<Cause> {
    let reason = refusal.reason();
    if refusal.is_failed_webhook_call() {
        webhook::of_failed_call(context, refusal.message, refusal.since)
    } else if let Some(name) = between(reason, "serviceaccount \"", "\" not found") {
        Vec::from_iter(missing::service_account(context, refusal, name))
    } else if let Some(name) = between(reason, "no PriorityClass with name ", " ") {
        Vec::from_iter(missing::priority_class(context, refusal, name))
    } else if let Some(name) = between(reason, "RuntimeClass \"", "\" not found") {
        Vec::from_iter(missing::runtime_class(context, refusal, name))
    } else if let Some(name) = between(reason, "namespaces \"", "\" not found") {
        verify::missing_namespace(context, name).unwrap_or_default()
    } else if let Some(name) = between(reason, "in namespace ", " because it is being terminated") {
        let namespace = context.object(&Resource::NAMESPACES, None, name).found();
        let causes = namespace.map(|namespace| super::explain(context, namespace));
        holding_up(causes.unwrap_or_default(), "cannot be created there")
    } else if contains_any(reason, &HEALS_ON_RETRY) {
        Vec::new()
    } else {
        vec![policy::explain(context, refusal)]
    }
}
