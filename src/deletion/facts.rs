//! What a decision about an install's objects is made from.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Consumer, Contents, Kept};
use crate::cluster::Resource;
use crate::k8s::FieldManager;
use crate::manifest::{Json, ObjectKey};
use crate::release::{Entry, marks};
use crate::stack::InstallId;

/// What the user asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Intent {
    /// Delete what has left the source.
    #[default]
    Prune,
    Uninstall,
    /// Uninstall, and delete the data too.
    Purge,
}

/// A recorded object that may have to go, as the cluster has it now.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub entry: Entry,
    pub resource: Resource,
    pub live: Value,
}

#[derive(Default)]
pub(crate) struct Facts {
    pub install: InstallId,
    pub intent: Intent,
    /// In the order of their components.
    pub candidates: Vec<Candidate>,
    /// Why the source cannot be trusted to be whole, if it cannot.
    pub partly_read: Option<String>,
    /// The objects that the source still has.
    pub wanted: HashSet<ObjectKey>,
    /// The UIDs of those that exist. One object can go by two names, in two API groups.
    pub wanted_uids: HashSet<String>,
    /// The source's workloads, and the workloads and pods that live beside the candidates.
    pub consumers: Vec<Consumer>,
    /// The UIDs of objects that are about to be applied, so that their manifests speak for their pods.
    pub rolling_out: HashSet<String>,
    /// The PVCs and StatefulSets that live beside the candidates.
    pub pvcs: Vec<Value>,
    pub stateful_sets: Vec<Value>,
    /// The UIDs of what an earlier pass has deleted.
    pub deleted_before: HashSet<String>,
    /// What it has kept.
    pub kept_before: Vec<Kept>,
    /// What is in each namespace or CRD among the candidates.
    pub contents: BTreeMap<ObjectKey, Contents>,
}

/// The labels and annotations by which other installers mark their objects.
const INSTALLERS: [(&str, &str); 4] = [
    ("kustomize.toolkit.fluxcd.io/name", "Flux Kustomization"),
    ("helm.toolkit.fluxcd.io/name", "Flux HelmRelease"),
    ("argocd.argoproj.io/tracking-id", "Argo CD application"),
    ("meta.helm.sh/release-name", "Helm release"),
];

impl Candidate {
    /// Thousands are held at once, so this drops the large parts that no decision looks at.
    pub fn new(entry: Entry, resource: Resource, live: Value) -> Self {
        let mut candidate = Self {
            entry,
            resource,
            live,
        };
        if candidate.live.kind() != "Secret" && !candidate.has_installers_mark() {
            for part in ["data", "binaryData", "metadata.managedFields"] {
                candidate.live.remove(part);
            }
        }
        candidate
    }

    fn has_installers_mark(&self) -> bool {
        INSTALLERS
            .iter()
            .any(|(key, _)| self.live.annotation(key).or(self.live.label(key)).is_some())
    }

    /// The installer that has taken the object since we made it. On an adopted one, its marks may be left from before.
    pub(super) fn later_installer(&self, install: &InstallId) -> Option<String> {
        if self.entry.adopted {
            return None;
        }
        INSTALLERS.iter().find_map(|(key, installer)| {
            // A chart's install is that release.
            if *key == marks::HELM_RELEASE
                && self.entry.helm
                && marks::is_of_helm_release(&self.live, install)
            {
                return None;
            }
            let value = self.live.annotation(key).or(self.live.label(key))?;
            let holders: Vec<FieldManager<'_>> = FieldManager::all(&self.live)
                .filter(|manager| {
                    manager.holds(&["metadata", "annotations", key])
                        || manager.holds(&["metadata", "labels", key])
                })
                .collect();
            let is_theirs =
                !holders.is_empty() && !holders.into_iter().any(FieldManager::is_hubwright);
            let name = value.split(':').next().unwrap_or(value);
            is_theirs.then(|| format!("{installer} {name}"))
        })
    }

    /// Its identity as the server gives it. The record's may hold a guess about its scope.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.live)
    }

    /// Whether the install still manages it. Another may have taken it over, or it may be a namesake.
    pub fn belongs_to(&self, install: &InstallId) -> bool {
        if self.entry.helm && self.live.annotation(marks::HELM_RELEASE).is_some() {
            return marks::is_of_helm_release(&self.live, install);
        }
        let install = install.to_string();
        if marks::sharers(&self.live).any(|sharer| sharer == install) {
            return true;
        }
        match self.live.annotation(marks::OWNER) {
            Some(owner) => owner == install,
            None => self.was_made_by_us(),
        }
    }

    /// For an object without our mark: a StatefulSet's PVC, or one that `kubectl replace` has rewritten.
    fn was_made_by_us(&self) -> bool {
        let entry = &self.entry;
        // A run notes the UID of whatever is there, and may be killed before it writes.
        let was_written = entry.orphaned || !entry.applied_hash.is_empty();
        was_written && !entry.adopted && entry.uid.as_deref() == Some(self.live.uid())
    }
}
