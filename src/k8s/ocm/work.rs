//! Manifests on their way to a cluster: the hub's ManifestWork, and the agent's record of it.

use serde_json::Value;

use super::Csr;
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::Condition;

/// The controller that made a work, and would make it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkOwner<'a> {
    AddOn(&'a str),
    ReplicaSet { namespace: &'a str, name: &'a str },
}

/// A ManifestWork.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work<'a>(pub &'a Value);

impl<'a> Work<'a> {
    /// Our annotation for the placement that it was sent by, as `namespace/name`.
    pub const PLACEMENT: &'static str = "hubwright/placement";

    /// Our label on the works of a run on a fleet, and on their objects, with the install's name as its value.
    /// They hold a runner and what it needs, and never a part of a stack.
    pub const FLEET: &'static str = "hubwright/fleet";

    pub fn name(self) -> &'a str {
        self.0.name()
    }

    /// The cluster that it is for, which names its namespace.
    pub fn cluster(self) -> &'a str {
        self.0.namespace().unwrap_or_default()
    }

    pub fn manifests(self) -> &'a [Value] {
        self.0.items("spec.workload.manifests")
    }

    pub fn owner(self) -> Option<WorkOwner<'a>> {
        owner_by_labels(self.0)
    }

    /// Whether it has the finalizer that only its cluster's agent removes.
    pub fn awaits_agent(self) -> bool {
        let mut finalizers = self.0.texts("metadata.finalizers");
        finalizers.any(|name| name == "cluster.open-cluster-management.io/manifest-work-cleanup")
    }

    /// The objects that its agent deletes when they leave the work, or when the work is deleted.
    pub fn deleted_with_it(self) -> Vec<ObjectKey> {
        deletable(self.0.at("spec"))
    }

    pub fn manifest_statuses(self) -> impl Iterator<Item = ManifestStatus<'a>> {
        self.0
            .items("status.resourceStatus.manifests")
            .iter()
            .map(ManifestStatus)
    }
}

/// What the agent reports about one manifest of a work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ManifestStatus<'a>(pub &'a Value);

impl<'a> ManifestStatus<'a> {
    pub fn kind(self) -> &'a str {
        self.0.text("resourceMeta.kind")
    }

    pub fn name(self) -> &'a str {
        self.0.text("resourceMeta.name")
    }

    /// Its place among the work's manifests, from zero.
    pub fn index(self) -> Option<usize> {
        self.0.int("resourceMeta.ordinal")?.try_into().ok()
    }

    /// The text that a feedback rule of this name has found.
    pub fn feedback(self, name: &str) -> Option<&'a str> {
        let mut values = self.0.items("statusFeedback.values").iter();
        let found = values.find(|value| value.text("name") == name)?;
        found.at("fieldValue.string").as_str()
    }

    pub fn condition(self, type_name: &str) -> Option<Condition<'a>> {
        self.0
            .items("conditions")
            .iter()
            .map(Condition)
            .find(|condition| condition.type_name() == type_name)
    }
}

/// A ManifestWorkReplicaSet, from which the hub makes a work for each cluster of its placements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WorkReplicaSet<'a>(pub &'a Value);

impl<'a> WorkReplicaSet<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn namespace(self) -> &'a str {
        self.0.namespace().unwrap_or_default()
    }

    /// The placements of its own namespace that it follows.
    pub fn placements(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("spec.placementRefs")
            .iter()
            .map(|reference| reference.text("name"))
    }

    /// How its works name it.
    pub fn as_owner(self) -> WorkOwner<'a> {
        WorkOwner::ReplicaSet {
            namespace: self.namespace(),
            name: self.name(),
        }
    }
}

/// An AppliedManifestWork: on the managed cluster, the owner of all that one work deployed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AppliedWork<'a>(pub &'a Value);

impl<'a> AppliedWork<'a> {
    /// The name of its ManifestWork on the hub.
    pub fn work_name(self) -> &'a str {
        match self.0.text("spec.manifestWorkName") {
            "" => self.0.name(),
            name => name,
        }
    }

    /// Whether the agent of the Klusterlet with this UID answers for it.
    pub fn is_of_klusterlet(self, uid: &str) -> bool {
        let agent = self.0.text("spec.agentID");
        agent.is_empty() || agent == uid
    }

    /// Older agents copy no labels, and an add-on's works are then known by their names.
    pub fn owner(self) -> Option<WorkOwner<'a>> {
        owner_by_labels(self.0).or_else(|| {
            let rest = self.work_name().strip_prefix("addon-")?;
            let (addon, _) = rest.rsplit_once("-deploy")?;
            Some(WorkOwner::AddOn(addon))
        })
    }
}

fn owner_by_labels(object: &Value) -> Option<WorkOwner<'_>> {
    if let Some(addon) = object.label(Csr::ADDON_LABEL) {
        return Some(WorkOwner::AddOn(addon));
    }
    let label = object.label("work.open-cluster-management.io/manifestworkreplicaset")?;
    let (namespace, name) = label.split_once('.')?;
    Some(WorkOwner::ReplicaSet { namespace, name })
}

/// Orphaning rules name a resource, not a kind, so they are matched by group, namespace and name.
fn deletable(spec: &Value) -> Vec<ObjectKey> {
    let option = spec.at("deleteOption");
    let rules = match option.text("propagationPolicy") {
        "Orphan" => return Vec::new(),
        "SelectivelyOrphan" => option.items("selectivelyOrphans.orphaningRules"),
        _ => &[],
    };

    spec.items("workload.manifests")
        .iter()
        .map(ObjectKey::of)
        .filter(|key| !rules.iter().any(|rule| is_orphaned_by(rule, key)))
        .collect()
}

fn is_orphaned_by(rule: &Value, key: &ObjectKey) -> bool {
    // The stem leaves out the `y` that a plural turns into `ies`.
    let kind = key.kind.to_lowercase();
    let is_of_kind = rule
        .text("resource")
        .starts_with(kind.trim_end_matches('y'));
    is_of_kind
        && rule.text("group") == key.group
        && rule.text("name") == key.name
        && rule.text("namespace") == key.namespace.as_deref().unwrap_or_default()
}
