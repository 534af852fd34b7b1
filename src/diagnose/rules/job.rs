//! Why a Job does not finish, or has failed. It may have deleted its pods by then.

use serde_json::Value;

use super::container::Container;
use super::workload::{commonest_cause, pods_of};
use super::{admission, created};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, kubectl, quote, summary};
use crate::diagnose::context::{RuleContext, last_seen};
use crate::manifest::{Json, ObjectKey};

pub(super) fn explain(inquiry: &RuleContext<'_>, job: &Value) -> Vec<Cause> {
    let key = ObjectKey::of(job);
    if job.condition_is("Complete", "True") || job.condition_is("SuccessCriteriaMet", "True") {
        return Vec::new();
    }
    if job.is_true("spec.suspend") {
        let patch = kubectl(
            job.namespace(),
            &[
                "patch",
                "job",
                job.name(),
                "-p",
                r#"{"spec":{"suspend":false}}"#,
            ],
        );
        let fix = format!("Resume it, unless a queue is meant to:{patch}");
        return vec![Cause::new("rollout-paused", format!("{key} is suspended.")).fix(fix)];
    }
    let causes = of_pods(inquiry, job);
    let earlier = inquiry.earlier_cause(&key);
    let Some(failure) = job
        .condition("Failed")
        .filter(|condition| condition.text("status") == "True")
    else {
        let is_winding_up = causes.is_empty() && job.condition_is("FailureTarget", "True");
        return if is_winding_up {
            Vec::from_iter(earlier)
        } else {
            causes
        };
    };
    let verdict = match failure.text("reason") {
        "DeadlineExceeded" => out_of_time(job),
        "BackoffLimitExceeded" => format!("{key} has used up its tries."),
        _ => format!("{key} has failed: {}", summary(failure.text("message"))),
    };
    let earlier =
        earlier.filter(|earlier| !earlier.is_in_reserve || earlier.finding.cause == verdict);
    let is_telling = |cause: &Cause| cause.quotes_a_log || cause.finding.id != "container-crashed";
    let causes = if causes.iter().any(is_telling) {
        causes
    } else {
        earlier.map_or(causes, |earlier| vec![earlier])
    };
    let (direct, indirect): (Vec<_>, Vec<_>) =
        causes.into_iter().partition(|cause| !cause.is_indirect());
    let mut cause = match direct.into_iter().next() {
        Some(cause)
            if cause.finding.cause == verdict || cause.finding.evidence.contains(&verdict) =>
        {
            cause
        }
        Some(cause) => cause.remark(verdict),
        None if !indirect.is_empty() => {
            Cause::new("job-failed", verdict).fix("Put the other cause right, and run it again.")
        }
        None => Cause::new("job-failed", verdict)
            .fact(describe_condition(failure))
            .remarks(last_warning(inquiry, job))
            .fix("Give the Job what it needs, or more time or tries, and run it again."),
    };
    cause.is_in_reserve = false;
    indirect
        .into_iter()
        .chain([cause.certain_if(true)])
        .collect()
}

fn of_pods(inquiry: &RuleContext<'_>, job: &Value) -> Vec<Cause> {
    let pods = pods_of(inquiry, job)
        .map(|pods| pods.current)
        .unwrap_or_default();
    let (dead, live): (Vec<&Value>, Vec<&Value>) = pods
        .iter()
        .partition(|pod| pod.text("status.phase") == "Failed");
    let causes = if live.is_empty() {
        admission::of_pods(inquiry, job, job)
    } else {
        commonest_cause(inquiry, &live)
    };
    if !causes.is_empty() {
        return causes;
    }
    // The Job decides whether a failed try is the end.
    let retried = |cause: Cause| {
        let is_hopeless = cause.finding.is_certain()
            && matches!(cause.finding.id, "cannot-start" | "image-architecture");
        cause.certain_if(is_hopeless)
    };
    commonest_cause(inquiry, &dead)
        .into_iter()
        .map(retried)
        .collect()
}

fn out_of_time(job: &Value) -> String {
    let seconds = job.int("spec.activeDeadlineSeconds").unwrap_or(0);
    format!(
        "{} was stopped at its deadline of {seconds}s (activeDeadlineSeconds).",
        ObjectKey::of(job)
    )
}

/// What to say if the Job runs out of time, from a log that will be gone by then.
pub(super) fn before_its_deadline(inquiry: &RuleContext<'_>, job: &Value) -> Option<Cause> {
    job.int("spec.activeDeadlineSeconds")
        .filter(|seconds| job.kind() == "Job" && *seconds <= inquiry.age(created(job)) + 60)?;
    let pod = pods_of(inquiry, job)?
        .current
        .into_iter()
        .find(|pod| pod.text("status.phase") != "Failed")?;
    let line = Container::all_of(pod)
        .iter()
        .find_map(|container| container.running_log(inquiry)?.lines.last())?;
    let mut cause = Cause::new("job-failed", out_of_time(job))
        .quoting("its log ended", &line.text)
        .fix("See what it was waiting for, or raise spec.activeDeadlineSeconds.");
    cause.is_in_reserve = true;
    Some(cause.of(pod).of(job))
}

/// Events outlive the pods that they are about.
fn last_warning(inquiry: &RuleContext<'_>, job: &Value) -> Option<String> {
    let is_own = |event: &&Value| {
        let name = event
            .text("involvedObject.name")
            .rsplit_once('-')
            .map(|(owner, _)| owner);
        name == Some(job.name())
            && last_seen(event) >= created(job)
            && event.text("reason") != "MissingClusterDNS"
    };
    let events = inquiry.all(&Resource::EVENTS, job.namespace());
    let event = events
        .into_iter()
        .filter(is_own)
        .max_by_key(|event| event.text("message").len())?;
    Some(format!(
        "Its pod is gone, and was warned: {}",
        quote(event.text("message"))
    ))
}
