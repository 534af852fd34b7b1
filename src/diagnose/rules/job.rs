//! Why a Job does not finish, or has failed. It may have deleted its pods by then.

use serde_json::Value;

use super::container::Container;
use super::workload::{commonest_cause, pods_of};
use super::{admission, created};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, kubectl, quote, summary};
use crate::diagnose::context::{RuleContext, last_seen};
use crate::finding::FindingId;
use crate::k8s::objects::{Event, Rollout};
use crate::k8s::{Condition, Pod, Workload};
use crate::manifest::{Json, ObjectKey};

/// How long before a Job's deadline its log is kept.
const LAST_SECONDS: i64 = 60;

pub(super) fn explain(context: &RuleContext<'_>, job: &Value) -> Vec<Cause> {
    if job.condition_is("Complete", "True") || job.condition_is("SuccessCriteriaMet", "True") {
        return Vec::new();
    }
    if Workload(job).is_suspended() {
        return vec![suspended(job)];
    }

    let causes = of_pods(context, job);
    if let Some(failure) = Condition::of(job, "Failed").filter(|failed| failed.is_true()) {
        return of_failed(context, job, failure, causes);
    }

    // It is deleting its pods, and is about to fail.
    if causes.is_empty() && job.condition_is("FailureTarget", "True") {
        return Vec::from_iter(context.earlier_cause(&ObjectKey::of(job)));
    }
    causes
}

fn suspended(job: &Value) -> Cause {
    let resume = r#"{"spec":{"suspend":false}}"#;
    let patch = kubectl(job.namespace(), &["patch", "job", job.name(), "-p", resume]);
    Cause::new(
        FindingId::RolloutPaused,
        format!("{} is suspended.", ObjectKey::of(job)),
    )
    .fix(format!("Resume it, unless a queue is meant to:{patch}"))
}

fn of_pods(context: &RuleContext<'_>, job: &Value) -> Vec<Cause> {
    let pods = pods_of(context, job)
        .map(|pods| pods.current)
        .unwrap_or_default();
    let (failed, live): (Vec<&Value>, Vec<&Value>) =
        pods.iter().partition(|pod| Pod(pod).phase() == "Failed");

    let causes = if live.is_empty() {
        admission::of_pods(context, job, job)
    } else {
        commonest_cause(context, &live)
    };
    if !causes.is_empty() {
        return causes;
    }
    commonest_cause(context, &failed)
        .into_iter()
        .map(allowing_for_retries)
        .collect()
}

/// The Job decides whether a failed try is the end, unless no try can do better.
fn allowing_for_retries(cause: Cause) -> Cause {
    let is_hopeless = cause.finding.is_certain()
        && matches!(
            cause.finding.id,
            FindingId::CannotStart | FindingId::ImageArchitecture
        );
    cause.certain_if(is_hopeless)
}

/// One certain cause, after any that lie elsewhere. `causes` are those of the pods that are left.
fn of_failed(
    context: &RuleContext<'_>,
    job: &Value,
    failure: Condition<'_>,
    mut causes: Vec<Cause>,
) -> Vec<Cause> {
    let tells_why = causes
        .iter()
        .any(|cause| cause.quotes_a_log || cause.finding.id != FindingId::ContainerCrashed);
    if !tells_why
        && let Some(earlier) = context.earlier_cause(&ObjectKey::of(job))
        && (!earlier.is_in_reserve || failure.reason() == "DeadlineExceeded")
    {
        causes = vec![earlier];
    }

    let verdict = verdict(job, failure);
    let (mut indirect, direct): (Vec<_>, Vec<_>) = causes.into_iter().partition(Cause::is_indirect);
    let mut cause = match direct.into_iter().next() {
        // An earlier look may have added the verdict already.
        Some(cause)
            if cause.finding.id == FindingId::JobFailed
                || cause.finding.evidence.contains(&verdict) =>
        {
            cause
        }
        Some(cause) => cause.remark(verdict),
        None if indirect.is_empty() => Cause::new(FindingId::JobFailed, verdict)
            .fact(describe_condition(failure.0))
            .remarks(warning_of_deleted_pod(context, job))
            .fix("Give the Job what it needs, or more time or tries, and run it again."),
        None => Cause::new(FindingId::JobFailed, verdict)
            .fix("Put the other cause right, and run it again."),
    };

    cause.is_in_reserve = false;
    indirect.push(cause.certain_if(true));
    indirect
}

fn verdict(job: &Value, failure: Condition<'_>) -> String {
    let key = ObjectKey::of(job);
    match failure.reason() {
        "DeadlineExceeded" => out_of_time(job),
        "BackoffLimitExceeded" => format!("{key} has used up its tries."),
        _ => format!("{key} has failed: {}", summary(failure.message())),
    }
}

fn out_of_time(job: &Value) -> String {
    let key = ObjectKey::of(job);
    let seconds = Rollout(job).deadline_seconds().unwrap_or(0);
    format!("{key} was stopped at its deadline of {seconds}s (activeDeadlineSeconds).")
}

/// What to say if the Job runs out of time, from a log that will be gone by then.
pub(super) fn before_its_deadline(context: &RuleContext<'_>, job: &Value) -> Option<Cause> {
    if job.kind() != "Job"
        || Rollout(job).deadline_seconds()? > context.age(created(job)) + LAST_SECONDS
    {
        return None;
    }

    let pods = pods_of(context, job)?.current;
    let pod = pods.into_iter().find(|pod| Pod(pod).phase() != "Failed")?;
    let containers = Container::all_of(pod);
    let line = containers
        .iter()
        .find_map(|container| container.running_log(context)?.lines.last())?;

    let mut cause = Cause::new(FindingId::JobFailed, out_of_time(job))
        .quoting("its log ended", &line.text)
        .fix("See what it was waiting for, or raise spec.activeDeadlineSeconds.");
    cause.is_in_reserve = true;
    Some(cause.of(pod).of(job))
}

/// Events outlive the pods that they are about. The longest tells the most.
fn warning_of_deleted_pod(context: &RuleContext<'_>, job: &Value) -> Option<String> {
    let event = context
        .all(&Resource::EVENTS, job.namespace())
        .into_iter()
        .map(Event)
        .filter(|event| is_about_a_pod_of(*event, job))
        .max_by_key(|event| event.message().len())?;
    Some(format!(
        "Its pod is gone, and was warned: {}",
        quote(event.message())
    ))
}

fn is_about_a_pod_of(event: Event<'_>, job: &Value) -> bool {
    let owner = event
        .subject_name()
        .rsplit_once('-')
        .map(|(owner, _)| owner);
    owner == Some(job.name()) && last_seen(event.0) >= created(job)
}
