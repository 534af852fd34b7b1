//! A custom resource that is not ready: what it says itself, then its children, then its operator.

use serde_json::{Value, json};

use super::{children, clue, near_miss, ocm, operator, place};
use crate::diagnose::cause::{Cause, describe_condition, kubectl_on, summary};
use crate::diagnose::context::{RuleContext, last_seen};
use crate::diagnose::log::{Log, has_any, sounds_like_failure};
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::{Json, ObjectKey};

/// Conditions that say something is amiss, whichever way round they are worded. The gravest come first.
pub(super) fn bad_conditions(object: &Value) -> Vec<&Value> {
    let gravity = |condition: &Value| {
        let name = condition.text("type");
        let is_negative = has_any(
            name,
            "Degraded|Fail|Error|Stalled|Invalid|Denied|Unavailable|Unhealthy|Missing|NotReady",
        );
        let is_neutral = has_any(
            name,
            "Progressing|Reconciling|Upgrad|Migration|Paused|Suspend|Issuing|Deploying|Updating|Pending|Pressure",
        );
        let is_stale = condition
            .int("observedGeneration")
            .is_some_and(|seen| Some(seen) < object.int("metadata.generation"));
        match condition.text("status") {
            _ if is_stale => None,
            "True" if is_negative => Some(0),
            "False" | "Unknown" if !is_negative && !is_neutral => {
                Some(if matches!(name, "Ready" | "Available" | "Applied") {
                    1
                } else {
                    2
                })
            }
            _ => None,
        }
    };
    let mut bad: Vec<&Value> = object
        .items("status.conditions")
        .iter()
        .filter(|condition| gravity(condition).is_some())
        .collect();
    bad.sort_by_key(|condition| (!is_error(condition), gravity(condition)));
    bad
}

fn is_error(condition: &Value) -> bool {
    let words = format!("{} {}", condition.text("reason"), condition.text("message"));
    sounds_like_failure(&words.replace("Unavailable", "").replace("unavailable", ""))
}

pub(super) fn explain(inquiry: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    let of_ocm = ocm::explain(inquiry, object);
    if of_ocm
        .iter()
        .any(|cause| cause.finding.severity != crate::finding::Severity::Note)
    {
        return of_ocm;
    }
    let is_only_waiting = of_ocm.iter().any(|cause| cause.finding.id == ocm::WAITING)
        && (object.kind() != "Klusterlet" || !children::is_unready(object));
    if is_only_waiting {
        return of_ocm;
    }
    let mut causes = of_any_kind(inquiry, object);
    causes.extend(
        of_ocm
            .into_iter()
            .filter(|cause| cause.finding.id != ocm::WAITING),
    );
    causes
}

fn of_any_kind(inquiry: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    let since = inquiry.awaited_since(object);
    let conditions = bad_conditions(object);
    let events: Vec<&Value> = inquiry
        .warnings(object)
        .into_iter()
        .filter(|event| inquiry.age(last_seen(event)) < 600)
        .take(3)
        .collect();
    let fields = [
        "status.message",
        "status.error",
        "status.errorMessage",
        "status.lastError",
        "status.reason",
    ]
    .map(|path| object.text(path));
    let messages = conditions
        .iter()
        .chain(&events)
        .map(|said| said.text("message"))
        .chain(fields);
    let said = Log::parse(
        &messages
            .map(|message| message.replace('\n', " "))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    let is_denied = said.lines.iter().any(|line| {
        matches!(
            line.clue,
            Some(crate::diagnose::log::LogSignature::Denied(_))
        )
    });
    let of_own_words = clue::first_confirmed(inquiry, said.lines.iter(), None)
        .filter(|_| is_denied || inquiry.is_overdue(since, 3));
    if let Some(causes) = of_own_words.clone().filter(|_| is_denied) {
        return causes;
    }
    let children = children::unready(inquiry, object);
    let of_child = |(link, child): &(&'static str, &Value)| {
        let link = *link;
        // An operator makes its things in no particular order.
        let is_due = |cause: &Cause| {
            let is_lack =
                cause.finding.id.ends_with("-missing") && cause.finding.id != "image-missing";
            !is_lack || inquiry.is_overdue(super::created(child), 6)
        };
        super::explain(inquiry, child)
            .into_iter()
            .filter(is_due)
            .map(move |cause| {
                // An operator may yet replace what it made before this run.
                let is_certain = cause.finding.is_certain()
                    && inquiry.is_fresh(cause.pod_created)
                    && (cause.finding.id.starts_with("image-")
                        || cause.finding.id == "cannot-start")
                    && child.kind() != "Job";
                if cause.finding.is_certain() {
                    cause.certain_if(is_certain)
                } else {
                    cause
                }
                .linked(link)
            })
            .collect::<Vec<_>>()
    };
    let (vague, causes): (Vec<Cause>, Vec<Cause>) = children
        .iter()
        .flat_map(of_child)
        .partition(|cause| cause.finding.id == "resource-failing");
    if !causes.is_empty() {
        return causes;
    }
    let is_busy = children
        .iter()
        .any(|(_, child)| matches!(readiness::of(child), Readiness::Progressing(_)))
        && !inquiry.moment.last;
    let (sure, unsure): (Vec<Cause>, Vec<Cause>) = operator::explain(inquiry, object, is_busy)
        .into_iter()
        .partition(|cause| !matches!(cause.finding.id, "operator-error" | "operator-missing"));
    let reported = || {
        Vec::from_iter(reported_failure(inquiry, object, &conditions, &events).filter(|_| !is_busy))
    };
    let is_denial = sure
        .iter()
        .any(|cause| cause.finding.id == "operator-forbidden");
    let in_order = [
        if is_denial { sure.clone() } else { Vec::new() },
        of_own_words.unwrap_or_default(),
        sure,
        vague,
        reported(),
        unsure,
    ];
    in_order
        .into_iter()
        .find(|causes| !causes.is_empty())
        .unwrap_or_default()
}

fn reported_failure(
    inquiry: &RuleContext<'_>,
    object: &Value,
    conditions: &[&Value],
    events: &[&Value],
) -> Option<Cause> {
    let key = ObjectKey::of(object);
    let has_failed = matches!(readiness::of(object), Readiness::Failed(_));
    let phase = ["status.phase", "status.state"]
        .map(|path| object.text(path))
        .into_iter()
        .find(|phase| sounds_like_failure(phase));
    let field = [
        "status.message",
        "status.error",
        "status.errorMessage",
        "status.lastError",
    ]
    .map(|path| object.text(path));
    let field = field
        .into_iter()
        .find(|words| !words.is_empty() && (phase.is_some() || sounds_like_failure(words)));
    let is_grave = |condition: &&&Value| {
        is_error(condition) || condition.text("status") == "True" || has_failed
    };
    let condition = conditions.iter().find(is_grave);
    let message = condition.map(|condition| {
        Some(condition.text("message"))
            .filter(|message| !message.is_empty())
            .unwrap_or(condition.text("reason"))
    });
    let message = message
        .or(field)
        .or(events.first().map(|event| event.text("message")))
        .or(phase)?;
    let since = condition
        .and_then(|condition| condition.time("lastTransitionTime"))
        .or(inquiry.awaited_since(object));
    // "Not found" and "failed to get" are how many operators say "not made yet".
    let patience = if has_any(
        &message.to_lowercase(),
        "invalid|unsupported|not supported|must |not allowed|unknown",
    ) {
        1
    } else {
        8
    };
    (has_failed || inquiry.is_overdue(since, patience)).then(|| {
        let cause = Cause::new("resource-failing", format!("{key} reports: {}", summary(message)))
            .fix(format!("Correct what it names. Its whole status:{}", kubectl_on("describe", &key)));
        match condition {
            Some(condition) if cause.finding.cause.contains(message) => {
                cause.fact(describe_condition(&json!({"type": condition.at("type"), "status": condition.at("status"), "reason": condition.at("reason")})))
            }
            Some(condition) => cause.fact(describe_condition(condition)),
            None => cause.quoting("status", message),
        }
    })
}

/// Something that is awaited and does not exist: an operator's to make, or anybody's.
pub(super) fn of_absent(inquiry: &RuleContext<'_>, key: &ObjectKey) -> Vec<Cause> {
    let since = inquiry.first_seen(key);
    if inquiry.moment.outage.is_some() || !(inquiry.moment.last || inquiry.has_lasted(since, 10)) {
        return Vec::new();
    }
    let metadata = json!({"name": key.name, "namespace": key.namespace});
    let stand_in =
        json!({"apiVersion": format!("{}/v1", key.group), "kind": key.kind, "metadata": metadata});
    let mut causes = operator::explain(inquiry, &stand_in, false);
    causes.retain(|cause| cause.finding.id != "operator-missing");
    if causes.is_empty() && inquiry.moment.last {
        causes = clue::missing_kind(inquiry, Some(&key.group), &key.kind).unwrap_or_default();
    }
    if causes.is_empty() && inquiry.moment.last && inquiry.by_key(key).is_absent() {
        let resource = inquiry
            .kinds()
            .and_then(|kinds| kinds.preferred(&key.group, &key.kind));
        let others = resource
            .map(|resource| inquiry.all(resource, key.namespace.as_deref()))
            .unwrap_or_default();
        let cause = Cause::new(
            "object-missing",
            format!("{key} does not exist{}.", place(key.namespace.as_deref())),
        )
        .remarks(near_miss(&key.name, &others).map(|near| format!("There is one named {near}.")))
        .fix("Check its name and namespace, and whatever should create it.");
        causes.push(cause);
    }
    causes
        .into_iter()
        .map(|cause| cause.under(key.clone()))
        .collect()
}

pub(super) fn of_definition(definition: &Value) -> Option<Cause> {
    let condition = definition
        .condition("NamesAccepted")
        .filter(|condition| condition.text("status") == "False")?;
    let cause = Cause::new(
        "resource-failing",
        format!(
            "The names of CRD {} clash with another's: {}",
            definition.name(),
            summary(condition.text("message"))
        ),
    );
    Some(cause.fix("Change the name that clashes, or remove the other CRD."))
}
