//! Refusals by a quota, a limit range, Pod Security, an admission policy or a webhook.

use super::Refusal;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::contains_any;
use crate::diagnose::rules::{between, place};
use crate::finding::FindingId;
use crate::manifest::Json;
use crate::text;

pub(super) fn explain(context: &RuleContext<'_>, refusal: &Refusal<'_>) -> Cause {
    let built_in = quota(refusal)
        .or_else(|| limit_range(context, refusal))
        .or_else(|| pod_security(refusal));
    if let Some(cause) = built_in {
        return cause.quoting("API server", refusal.reason());
    }

    admission_policy(refusal)
        .or_else(|| webhook(refusal))
        .unwrap_or_else(|| anything_else(context, refusal))
}

fn quota(refusal: &Refusal<'_>) -> Option<Cause> {
    let reason = refusal.reason();
    let here = place(refusal.namespace);

    if let Some(quota) = between(reason, "exceeded quota: ", ",") {
        let requested = between(reason, "requested: ", ", used").unwrap_or_default();
        let resources = requested
            .split(',')
            .filter_map(|pair| pair.split('=').next());
        let sentence = format!(
            "ResourceQuota/{quota}{here} has too little {} left.",
            text::list(resources, 3)
        );
        let edit = kubectl(refusal.namespace, &["edit", "resourcequota", quota]);
        return Some(
            Cause::new(FindingId::QuotaExceeded, sentence)
                .fix(format!("Request less, or raise the quota:{edit}")),
        );
    }

    if let Some(failure) = between(reason, "failed quota: ", "\n")
        && let Some((quota, needs)) = failure.split_once(": ")
    {
        let needs = summary(needs);
        let sentence = format!(
            "ResourceQuota/{quota}{here} takes only pods that state their resources: {needs}."
        );
        let fix = "Set those on each container, or give the namespace a LimitRange with defaults.";
        return Some(Cause::new(FindingId::QuotaExceeded, sentence).fix(fix));
    }

    if reason.contains("insufficient quota to match these scopes") {
        let sentence =
            format!("Pods of this priority class need a ResourceQuota{here} that allows them.");
        let fix = "Create a ResourceQuota whose scopeSelector names the class, or remove priorityClassName.";
        return Some(Cause::new(FindingId::QuotaExceeded, sentence).fix(fix));
    }
    None
}

fn limit_range(context: &RuleContext<'_>, refusal: &Refusal<'_>) -> Option<Cause> {
    if !contains_any(refusal.reason(), &[" usage per ", "limit to request ratio"]) {
        return None;
    }

    let range = match context.all(&Resource::LIMIT_RANGES, refusal.namespace)[..] {
        [only] => format!("LimitRange/{}", only.name()),
        _ => "A LimitRange".into(),
    };
    let here = place(refusal.namespace);
    let sentence = format!(
        "{range}{here} forbids the pod's resources: {}",
        summary(refusal.reason())
    );
    let edit = kubectl(refusal.namespace, &["edit", "limitrange"]);
    Some(
        Cause::new(FindingId::LimitRange, sentence)
            .fix(format!("Keep within the range, or widen it:{edit}")),
    )
}

fn pod_security(refusal: &Refusal<'_>) -> Option<Cause> {
    let reason = refusal.reason();
    if reason.contains("security context constraint") {
        let sentence = "No security context constraint (OpenShift) allows the pod.";
        let fix = "Drop its fixed user and extra powers, or grant its ServiceAccount a constraint \
                   with `oc adm policy add-scc-to-user`.";
        return Some(Cause::new(FindingId::PodSecurity, sentence).fix(fix));
    }

    let level = between(reason, "violates PodSecurity \"", ":")?;
    let meets_baseline = level == "restricted" && !contains_any(reason, &["host", "privileged ("]);
    let lower = if meets_baseline {
        "baseline"
    } else {
        "privileged"
    };
    let label = format!("pod-security.kubernetes.io/enforce={lower}");
    let namespace = refusal.namespace.unwrap_or_default();
    let relax = kubectl(
        None,
        &["label", "namespace", namespace, &label, "--overwrite"],
    );

    let here = place(refusal.namespace);
    let sentence = format!("Pod Security{here} enforces the {level} level, which the pod breaks.");
    let fix = format!(
        "Change the pod as the message says or, if it needs these powers, relax the \
         namespace:{relax}"
    );
    Some(Cause::new(FindingId::PodSecurity, sentence).fix(fix))
}

fn admission_policy(refusal: &Refusal<'_>) -> Option<Cause> {
    let reason = refusal.reason();
    let policy = between(reason, "ValidatingAdmissionPolicy '", "'")?;
    let why = reason
        .split_once("denied request: ")
        .map_or(reason, |(_, why)| why);

    let sentence = format!(
        "ValidatingAdmissionPolicy/{policy} refuses it: {}",
        summary(why)
    );
    let look = kubectl(None, &["describe", "validatingadmissionpolicy", policy]);
    let cause = Cause::new(FindingId::PolicyDenied, sentence)
        .quoting("API server", why)
        .fix(format!(
            "Change the object to meet the policy, or ask for an exception:{look}"
        ));
    Some(cause)
}

fn webhook(refusal: &Refusal<'_>) -> Option<Cause> {
    let name = between(refusal.message, "admission webhook \"", "\"")?;
    let denial = refusal.message.split_once("denied the request:");
    let why = denial.map_or(refusal.reason(), |(_, why)| why);

    let sentence = format!("The webhook {name} refuses it: {}", summary(why));
    let cause = Cause::new(FindingId::PolicyDenied, sentence)
        .quoting("API server", why)
        .fix("Change the object to meet that rule, or ask the webhook's owner for an exception.");
    Some(cause)
}

fn anything_else(context: &RuleContext<'_>, refusal: &Refusal<'_>) -> Cause {
    let reason = refusal.reason();
    let sentence = format!("The API server refuses it: {}", summary(reason));
    let cause = Cause::new(FindingId::PolicyDenied, sentence)
        .quoting("API server", reason)
        .fix("Correct what the message names.");

    let may_be_defaulted = reason.contains("must be less than or equal to")
        && !context
            .all(&Resource::LIMIT_RANGES, refusal.namespace)
            .is_empty();
    if !may_be_defaulted {
        return cause;
    }
    let here = place(refusal.namespace);
    cause.remark(format!(
        "A LimitRange{here} fills in a default limit where none is set."
    ))
}
