//! Denials by admission webhooks and policies, which the run itself may lift.

use std::collections::{HashMap, HashSet};

use super::invalid::quote;
use crate::cluster::{ApiError, Resource};
use crate::finding::{Finding, FindingId};
use crate::plan::{Action, Item, Stage};
use crate::preflight::CheckContext;

/// How policies say that something is missing.
const ABSENCE: [&str; 7] = [
    "not found",
    "not exist",
    "not ready",
    "not yet",
    "no params",
    "try again",
    "unable to find",
];

/// `whom` is what the policy denies: `it` or `its pods`.
pub(super) fn denied(item: &Item, error: &ApiError, whom: &str) -> Finding {
    let message = quote(item, error);
    // Without the object's own name, which would keep like refusals apart.
    let start = message.find("ValidatingAdmissionPolicy '").unwrap_or(0);
    Finding::certain(
        FindingId::PolicyDenied,
        format!("An admission policy of this cluster denies {whom}."),
    )
    .evidence(message.get(start..).unwrap_or(&message))
    .fix("Change it as the policy asks, or ask the policy's owner for an exception.")
}

/// What this run changes that a policy's answer could turn on.
#[derive(Default)]
pub(super) struct PolicyDoubts<'a> {
    names: HashSet<&'a str>,
    namespaces: HashSet<&'a str>,
    /// How many change, by API group.
    custom_resources: HashMap<&'a str, usize>,
    changes_admission: bool,
}

impl<'a> PolicyDoubts<'a> {
    pub fn of(context: &CheckContext<'a>) -> Self {
        let mut doubts = Self::default();
        for item in context.shipped.changed() {
            doubts.names.insert(&item.key.name);
            if item.key.is_namespace() {
                doubts.namespaces.insert(&item.key.name);
            }
            if item.stage == Stage::CustomResources {
                *doubts.custom_resources.entry(&item.key.group).or_default() += 1;
            }
            // A new validating policy can only deny more.
            doubts.changes_admission |= item.key.group == Resource::MUTATING_WEBHOOKS.group
                && (item.action != Action::Create || item.key.kind.starts_with("Mutating"));
        }
        doubts
    }

    /// Why the denial may not stand.
    pub fn about(&self, item: &Item, error: &ApiError) -> Option<&'static str> {
        let reason = error.message.rsplit("denied").next().unwrap_or_default();
        let quoted = reason.split(['"', '\'']).skip(1).step_by(2);
        let mut named = quoted.flat_map(|name| name.split('/'));
        let names_another = named.any(|name| name != item.key.name && self.names.contains(name));
        let misses_something = ABSENCE
            .iter()
            .any(|words| reason.to_lowercase().contains(words));

        let namespace = item.key.namespace.as_deref().unwrap_or_default();
        let siblings = self.custom_resources.get(item.key.group.as_str());
        if names_another || misses_something {
            Some("It seems to miss something that may exist by then.")
        } else if self.changes_admission || self.namespaces.contains(namespace) {
            Some("This install changes what the policy goes by.")
        } else if siblings.is_some_and(|changed| *changed > 1) {
            Some("It may be accepted once the stack's other resources exist.")
        } else {
            None
        }
    }
}
