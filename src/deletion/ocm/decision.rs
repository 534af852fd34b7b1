//! The outcome of a decision, and the wording that all decisions share.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cluster::Resource;
use crate::deletion::DeleteTarget;
use crate::failure::{Exit, Failure};
use crate::finding::Finding;
use crate::identity::ObjectKey;
use crate::k8s::ocm::WorkOwner;
use crate::text;

/// How many commands a fix spells out.
const MOST_COMMANDS: usize = 5;

/// What is to be deleted in one step, and what the user is told about it first.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    pub targets: Vec<DeleteTarget>,
    /// Objects of the same cluster that a controller deletes once the targets go.
    pub along: Vec<ObjectKey>,
    /// What goes on other clusters, and what is kept.
    pub notices: Vec<Finding>,
}

impl Decision {
    /// Deletes nothing, and says why.
    pub(super) fn keep(notice: Finding) -> Self {
        Self {
            notices: vec![notice],
            ..Self::default()
        }
    }

    pub(super) fn delete<'a>(
        &mut self,
        resource: &Resource,
        objects: impl IntoIterator<Item = &'a Value>,
        reason: &str,
    ) {
        for object in objects {
            self.targets
                .push(DeleteTarget::new(resource, object, reason));
        }
    }

    pub(super) fn deleting<'a>(
        resource: &Resource,
        objects: impl IntoIterator<Item = &'a Value>,
        reason: &str,
    ) -> Self {
        let mut decision = Self::default();
        decision.delete(resource, objects, reason);
        decision
    }

    pub fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.targets.iter().map(DeleteTarget::key)
    }
}

/// Names every object, in one entry for each kind and namespace: `Secret/a in web`, `Pod/{a, b} in web`.
pub(crate) fn by_kind<'a>(keys: impl IntoIterator<Item = &'a ObjectKey>) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for key in keys {
        let group = groups.entry((&key.kind, &key.namespace)).or_default();
        group.push(&key.name);
    }

    let mut entries = Vec::new();
    for ((kind, namespace), names) in groups {
        let objects = match names.as_slice() {
            [only] => format!("{kind}/{only}"),
            several => format!("{kind}/{{{}}}", several.join(", ")),
        };
        entries.push(match namespace {
            Some(namespace) => format!("{objects} in {namespace}"),
            None => objects,
        });
    }
    entries
}

pub(super) fn refusal(finding: Finding) -> Failure {
    Failure::from_finding(Exit::Refused, finding)
}

/// A `hubwright` command, safe to paste.
pub(super) fn command(words: &[&str]) -> String {
    format!("hubwright {}", text::shell_words(words.iter().copied()))
}

/// The command on the hub that takes a work off a cluster for good.
pub(super) fn withdraw_command(work: &str, owner: Option<WorkOwner<'_>>, cluster: &str) -> String {
    match owner {
        None => command(&["delete", "work", work, "--cluster", cluster]),
        Some(WorkOwner::AddOn(addon)) => {
            command(&["addon", "disable", "--names", addon, "--clusters", cluster])
        }
        Some(WorkOwner::ReplicaSet { namespace, name }) => {
            command(&["delete", "work", name, "--replicaset", "-n", namespace])
        }
    }
}

/// The first few distinct commands, each on an indented line of its own.
pub(super) fn command_lines(commands: impl IntoIterator<Item = String>) -> String {
    let mut distinct: Vec<String> = Vec::new();
    for command in commands {
        if distinct.len() == MOST_COMMANDS {
            distinct.push("...".to_owned());
            break;
        }
        if !distinct.contains(&command) {
            distinct.push(command);
        }
    }
    distinct.iter().map(|line| format!("\n  {line}")).collect()
}
