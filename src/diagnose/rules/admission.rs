//! What the API server refuses to create: a workload's pods, or an object of the install itself.

use jiff::Timestamp;
use serde_json::Value;

use super::{between, clue, created, near_miss, place, webhook};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::{RuleContext, last_seen};
use crate::diagnose::log::has_any;
use crate::manifest::{Json, ObjectKey};
use crate::text;

const RUNTIME_CLASSES: Resource =
    Resource::cluster_wide("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses");

/// For a workload that has fewer pods than it should. `maker` is what creates them.
pub(super) fn of_pods(inquiry: &RuleContext<'_>, workload: &Value, maker: &Value) -> Vec<Cause> {
    let condition = maker
        .condition("ReplicaFailure")
        .filter(|condition| condition.text("reason") == "FailedCreate");
    let pods = inquiry.owned(&Resource::PODS, maker).unwrap_or_default();
    let newest_pod = pods.into_iter().filter_map(created).max();
    // Without a condition to say so, an event stands only until a pod is made after it.
    let stands = |event: &&Value| {
        condition.is_some() || (maker.kind() != "ReplicaSet" && last_seen(event) >= newest_pod)
    };
    let Some(said) = inquiry
        .warning(maker, &["FailedCreate"])
        .filter(stands)
        .or(condition)
    else {
        return Vec::new();
    };
    let since = said
        .time("firstTimestamp")
        .or(said.time("lastTransitionTime"))
        .max(created(workload));
    let causes = of_message(inquiry, workload.namespace(), said.text("message"), since);
    let is_elsewhere = |cause: &Cause| {
        said.text("message").contains("failed calling webhook") || cause.is_indirect()
    };
    let told = |cause: Cause| {
        if is_elsewhere(&cause) {
            cause.holding_up("cannot create pods")
        } else {
            cause.remark("Its pods cannot be created.")
        }
    };
    causes.into_iter().map(told).collect()
}

pub(super) fn of_refused(inquiry: &RuleContext<'_>, key: &ObjectKey, refusal: &str) -> Vec<Cause> {
    let since = inquiry.first_seen(key);
    let is_unserved = has_any(
        refusal,
        "could not find the requested resource|not served|no matches for kind|does not serve",
    );
    if is_unserved
        && inquiry.is_overdue(since, 5)
        && let Some(causes) = clue::missing_kind(inquiry, Some(&key.group), &key.kind)
    {
        return causes
            .into_iter()
            .map(|cause| cause.holding_up("cannot be applied").under(key.clone()))
            .collect();
    }
    if has_any(refusal, "failed calling webhook|conversion webhook for") {
        let causes = webhook::of_failed_call(inquiry, refusal, since).into_iter();
        return causes
            .map(|cause| cause.holding_up("cannot be applied").under(key.clone()))
            .collect();
    }
    if !inquiry.is_overdue(since, 3) || (is_unserved && !inquiry.moment.last) {
        return Vec::new();
    }
    of_message(inquiry, key.namespace.as_deref(), refusal, since)
        .into_iter()
        .map(|cause| cause.under(key.clone()))
        .collect()
}

/// Empty if what the message misses has arrived since, for a controller tries again only after a pause.
fn of_message(
    inquiry: &RuleContext<'_>,
    namespace: Option<&str>,
    message: &str,
    since: Option<Timestamp>,
) -> Vec<Cause> {
    if has_any(message, "failed calling webhook|conversion webhook for") {
        return webhook::of_failed_call(inquiry, message, since);
    }
    let reason = [
        "is forbidden: ",
        "is invalid: ",
        "Error creating: ",
        "error: ",
    ]
    .into_iter()
    .find_map(|mark| message.split_once(mark));
    let reason = reason.map_or(message, |(_, reason)| reason);
    let absent = |id, resource: &Resource, name: &str, fix: String| {
        let namespace = namespace.filter(|_| resource.namespaced);
        inquiry
            .object(resource, namespace, name)
            .found()
            .is_none()
            .then(|| {
                Cause::new(
                    id,
                    format!(
                        "{}/{name} does not exist{}.",
                        resource.kind,
                        place(namespace)
                    ),
                )
                .quoting("API server", reason)
                .remarks(
                    near_miss(name, &inquiry.all(resource, namespace))
                        .map(|near| format!("There is one named {near}.")),
                )
                .fix(fix)
            })
    };
    let cause = if let Some(name) = between(reason, "serviceaccount \"", "\" not found") {
        let fix = format!(
            "Correct serviceAccountName, or create the service account:{}",
            kubectl(namespace, &["create", "serviceaccount", name])
        );
        // A new namespace gets its default account a moment later.
        absent("account-missing", &Resource::SERVICE_ACCOUNTS, name, fix)
            .filter(|_| name != "default" || inquiry.is_overdue(since, 10))
    } else if let Some(name) = between(reason, "no PriorityClass with name ", " ") {
        let create = kubectl(None, &["create", "priorityclass", name, "--value=1000"]);
        absent(
            "class-missing",
            &Resource::PRIORITY_CLASSES,
            name,
            format!("Correct or remove priorityClassName, or create the class:{create}"),
        )
    } else if let Some(name) = between(reason, "RuntimeClass \"", "\" not found") {
        absent(
            "class-missing",
            &RUNTIME_CLASSES,
            name,
            "Install that runtime with its RuntimeClass, or remove runtimeClassName.".into(),
        )
    } else if let Some(name) = between(reason, "namespaces \"", "\" not found") {
        return clue::missing_namespace(inquiry, name).unwrap_or_default();
    } else if let Some(name) = between(reason, "in namespace ", " because it is being terminated") {
        let causes = inquiry
            .object(&Resource::NAMESPACES, None, name)
            .found()
            .map(|namespace| super::explain(inquiry, namespace));
        return causes
            .into_iter()
            .flatten()
            .map(|cause| cause.holding_up("cannot be created there"))
            .collect();
    } else if has_any(
        reason,
        "status unknown for quota|already exists|the object has been modified",
    ) {
        None
    } else {
        Some(by_policy(inquiry, namespace, message, reason))
    };
    Vec::from_iter(cause)
}

fn by_policy(
    inquiry: &RuleContext<'_>,
    namespace: Option<&str>,
    message: &str,
    reason: &str,
) -> Cause {
    let here = place(namespace);
    let cause = if let Some(quota) = between(reason, "exceeded quota: ", ",") {
        let resources = between(reason, "requested: ", ", used")
            .unwrap_or_default()
            .split(',')
            .filter_map(|pair| pair.split('=').next());
        Cause::new(
            "quota-exceeded",
            format!(
                "ResourceQuota/{quota}{here} has too little {} left.",
                text::list(resources, 3)
            ),
        )
        .fix(format!(
            "Request less, or raise the quota:{}",
            kubectl(namespace, &["edit", "resourcequota", quota])
        ))
    } else if let Some((quota, needs)) =
        between(reason, "failed quota: ", "\n").and_then(|rest| rest.split_once(": "))
    {
        Cause::new(
            "quota-exceeded",
            format!(
                "ResourceQuota/{quota}{here} takes only pods that state their resources: {}.",
                summary(needs)
            ),
        )
        .fix("Set those on each container, or give the namespace a LimitRange with defaults.")
    } else if reason.contains("insufficient quota to match these scopes") {
        Cause::new(
            "quota-exceeded",
            format!("Pods of this priority class need a ResourceQuota{here} that allows them."),
        )
        .fix("Create a ResourceQuota whose scopeSelector names the class, or remove priorityClassName.")
    } else if has_any(reason, " usage per |limit to request ratio") {
        let ranges = inquiry.all(&Resource::LIMIT_RANGES, namespace);
        let which = if let [only] = ranges.as_slice() {
            format!("LimitRange/{}", only.name())
        } else {
            "A LimitRange".into()
        };
        Cause::new(
            "limit-range",
            format!(
                "{which}{here} forbids the pod's resources: {}",
                summary(reason)
            ),
        )
        .fix(format!(
            "Keep within the range, or widen it:{}",
            kubectl(namespace, &["edit", "limitrange"])
        ))
    } else if let Some(level) = between(reason, "violates PodSecurity \"", ":") {
        let lower = if level == "restricted" && !has_any(reason, "host|privileged (") {
            "baseline"
        } else {
            "privileged"
        };
        let label = format!("pod-security.kubernetes.io/enforce={lower}");
        let relax = kubectl(
            None,
            &[
                "label",
                "namespace",
                namespace.unwrap_or_default(),
                &label,
                "--overwrite",
            ],
        );
        Cause::new("pod-security", format!("Pod Security{here} enforces the {level} level, which the pod breaks.")).fix(
            format!("Change the pod as the message says or, if it needs these powers, relax the namespace:{relax}"),
        )
    } else if reason.contains("security context constraint") {
        Cause::new("pod-security", "No security context constraint (OpenShift) allows the pod.")
            .fix("Drop its fixed user and extra powers, or grant its service account a constraint with `oc adm policy add-scc-to-user`.")
    } else if let Some(policy) = between(reason, "ValidatingAdmissionPolicy '", "'") {
        let why = reason
            .split_once("denied request: ")
            .map_or(reason, |(_, why)| why);
        return Cause::new(
            "policy-denied",
            format!(
                "ValidatingAdmissionPolicy/{policy} refuses it: {}",
                summary(why)
            ),
        )
        .quoting("API server", why)
        .fix(format!(
            "Change the object to meet the policy, or ask for an exception:{}",
            kubectl(None, &["describe", "validatingadmissionpolicy", policy])
        ));
    } else if let Some(name) = between(message, "admission webhook \"", "\"") {
        let why = message
            .split_once("denied the request:")
            .map_or(reason, |(_, why)| why);
        return Cause::new(
            "policy-denied",
            format!("The webhook {name} refuses it: {}", summary(why)),
        )
        .quoting("API server", why)
        .fix("Change the object to meet that rule, or ask the webhook's owner for an exception.");
    } else {
        let defaults = has_any(reason, "must be less than or equal to")
            && !inquiry.all(&Resource::LIMIT_RANGES, namespace).is_empty();
        Cause::new(
            "policy-denied",
            format!("The API server refuses it: {}", summary(reason)),
        )
        .remarks(
            defaults
                .then(|| format!("A LimitRange{here} fills in a default limit where none is set.")),
        )
        .fix("Correct what the message names.")
    };
    cause.quoting("API server", reason)
}
