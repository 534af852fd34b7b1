//! The workloads and pods that need an object.

mod needs;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Facts;
use super::owners::Owners;
use crate::k8s::{Pod, Workload};
use crate::manifest::{Json, ObjectKey};

/// An object that needs others, reduced to who owns it and what it needs.
#[derive(Clone, Debug)]
pub(crate) struct Consumer {
    pub key: ObjectKey,
    /// Empty for a manifest.
    pub uid: String,
    pub owners: Vec<String>,
    pub needs: Vec<ObjectKey>,
}

impl Consumer {
    /// `None` for an object that makes no pods and needs nothing.
    pub fn of(object: &Value) -> Option<Self> {
        let needs = match Workload::of(object) {
            Some(workload) if has_no_more_pods(workload) => Vec::new(),
            Some(workload) => needs::of_workload(workload),
            None => Some(needs::of_other(object)).filter(|needs| !needs.is_empty())?,
        };
        Some(Self {
            key: ObjectKey::of(object),
            uid: object.uid().to_owned(),
            owners: object.owner_uids().map(str::to_owned).collect(),
            needs,
        })
    }

    /// Whether pods can need an object of this kind.
    pub fn may_need(key: &ObjectKey) -> bool {
        let mut kinds = needs::NEEDED_BY_PODS.iter();
        kinds.any(|(group, kind)| key.is(group, kind))
    }
}

fn has_no_more_pods(workload: Workload<'_>) -> bool {
    let object = workload.0;
    // An old ReplicaSet or a CronJob's Job matters only through the pods that it still has.
    let is_history =
        object.owner_uids().next().is_some() && matches!(workload.kind(), "ReplicaSet" | "Job");
    is_history || object.is_terminating() || Pod(object).has_finished() || workload.has_finished()
}

/// Who owns whom among the workloads and pods.
pub(super) fn owners_of(facts: &Facts) -> Owners {
    let mut owners = Owners::default();
    for consumer in facts
        .consumers
        .iter()
        .filter(|consumer| !consumer.uid.is_empty())
    {
        owners.add(&consumer.uid, consumer.owners.clone());
    }
    owners
}

/// For each object that will still be needed once `deleted` are gone, the first workload or pod that needs it.
pub(super) fn still_needed<'a>(
    facts: &'a Facts,
    deleted: &HashSet<String>,
) -> HashMap<&'a ObjectKey, &'a ObjectKey> {
    let owners = owners_of(facts);
    let leaving: HashSet<String> = deleted.union(&facts.rolling_out).cloned().collect();

    let mut needed = HashMap::new();
    for consumer in &facts.consumers {
        if consumer.uid.is_empty() || !owners.goes_with(&consumer.uid, &leaving) {
            for need in &consumer.needs {
                needed.entry(need).or_insert(&consumer.key);
            }
        }
    }
    needed
}
