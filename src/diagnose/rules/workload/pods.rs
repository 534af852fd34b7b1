//! The pods of a workload, and the one that speaks for the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::{created, explain};
use crate::k8s::Pod;
use crate::k8s::objects::Rollout;
use crate::manifest::Json;
use crate::text;

/// Pods in the same state have the same cause, so one of each is looked at, for this many states.
const MOST_STATES: usize = 3;

pub(in crate::diagnose::rules) struct Pods<'a> {
    pub current: Vec<&'a Value>,
    pub old: Vec<&'a Value>,
    /// What makes the current pods: the workload itself, or a Deployment's ReplicaSet.
    pub creator: &'a Value,
}

/// `None` while it cannot be told which pods are current.
pub(in crate::diagnose::rules) fn pods_of<'a>(
    context: &RuleContext<'a>,
    workload: &'a Value,
) -> Option<Pods<'a>> {
    if !Rollout(workload).is_observed() {
        return None;
    }
    // Asked for before a Deployment's ReplicaSets, so that both lists come in one round.
    let own = context.owned(&Resource::PODS, workload);
    if workload.kind() == "Deployment" {
        return pods_of_deployment(context, workload);
    }

    let label = Rollout(workload).current_pod_label();
    let (current, old) = own?
        .into_iter()
        .partition(|pod| label.is_none_or(|(key, value)| pod.label(key) == Some(value)));
    Some(Pods {
        current,
        old,
        creator: workload,
    })
}

fn pods_of_deployment<'a>(context: &RuleContext<'a>, deployment: &Value) -> Option<Pods<'a>> {
    let (new_sets, old_sets): (Vec<_>, Vec<_>) = context
        .owned(&Resource::REPLICA_SETS, deployment)?
        .into_iter()
        .partition(|set| Rollout(set).revision() == Rollout(deployment).revision());

    let creator = *new_sets.first()?;
    let old = old_sets
        .into_iter()
        .filter_map(|set| context.owned(&Resource::PODS, set));
    Some(Pods {
        current: context.owned(&Resource::PODS, creator)?,
        old: old.flatten().collect(),
        creator,
    })
}

/// Where a pod stands. What goes wrong inside a pod comes before pods that only find no room.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum State<'a> {
    Crashed { container: &'a str },
    Waiting { reason: &'a str },
    NoImage,
    NotReady { phase: &'a str, reason: &'a str },
    Unscheduled,
    Ready,
}

impl<'a> State<'a> {
    fn of(pod: Pod<'a>) -> Self {
        let containers = Container::all_of(pod.0);
        let crashed = containers.iter().find(|container| {
            container.last_run().is_some() && !(container.is_init && container.has_succeeded())
        });
        if let Some(container) = crashed {
            return Self::Crashed {
                container: container.name(),
            };
        }

        let mut reasons = containers.iter().map(Container::waiting_reason);
        match reasons
            .find(|reason| !matches!(*reason, "" | "PodInitializing" | "ContainerCreating"))
        {
            Some(reason) if reason.contains("Image") => Self::NoImage,
            Some(reason) => Self::Waiting { reason },
            None if pod.node_name().is_empty() => Self::Unscheduled,
            None if pod.is_ready() => Self::Ready,
            None => Self::NotReady {
                phase: pod.phase(),
                reason: pod.reason(),
            },
        }
    }
}

/// The causes of one pod, and how many pods are in its state.
struct Group {
    causes: Vec<Cause>,
    size: usize,
}

/// One workload has one finding, which mentions the pods that have other trouble.
pub(in crate::diagnose::rules) fn commonest_cause(
    context: &RuleContext<'_>,
    pods: &[&Value],
) -> Vec<Cause> {
    let mut groups = groups_with_causes(context, pods);
    groups.sort_by_key(|group| {
        group
            .causes
            .iter()
            .map(|cause| cause.finding.severity)
            .min()
    });
    let Some((worst, others)) = groups.split_first() else {
        return Vec::new();
    };
    let asides: Vec<String> = others
        .iter()
        .filter_map(|other| aside(other, worst))
        .collect();

    let mut causes = Vec::new();
    for mut cause in worst.causes.iter().cloned() {
        if worst.size > 1 {
            cause = cause.noting(format!("and {} more", worst.size - 1));
        }
        if !cause.is_indirect() {
            cause = cause.remarks(asides.clone());
        }
        causes.push(cause);
    }
    causes
}

fn groups_with_causes(context: &RuleContext<'_>, pods: &[&Value]) -> Vec<Group> {
    let mut by_state: BTreeMap<State<'_>, Vec<Pod<'_>>> = BTreeMap::new();
    for pod in pods.iter().map(|pod| Pod(pod)) {
        if !pod.0.is_terminating() && pod.phase() != "Succeeded" {
            by_state.entry(State::of(pod)).or_default().push(pod);
        }
    }

    by_state
        .values()
        .take(MOST_STATES)
        .filter_map(|alike| {
            let causes = explain(context, representative(alike)?.0);
            (!causes.is_empty()).then_some(Group {
                causes,
                size: alike.len(),
            })
        })
        .collect()
}

/// The same pod each time, so that its log is read once: the oldest or, of a Job's failed tries, the last.
fn representative<'a>(alike: &[Pod<'a>]) -> Option<Pod<'a>> {
    alike.iter().copied().min_by_key(|pod| {
        let failed_try = if pod.phase() == "Failed" {
            created(pod.0)
        } else {
            None
        };
        (
            pod.is_ready(),
            Reverse(failed_try),
            created(pod.0),
            pod.name(),
        )
    })
}

fn aside(other: &Group, worst: &Group) -> Option<String> {
    let mut causes = other.causes.iter();
    let new = causes.find(|cause| {
        worst
            .causes
            .iter()
            .all(|known| known.finding.id != cause.finding.id)
    })?;
    Some(format!(
        "For {}: {}",
        text::count(other.size, "other pod"),
        new.finding.cause
    ))
}
