//! What a decision about an install's objects is made from.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Consumer, Contents, Kept};
use crate::cluster::Resource;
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

impl Candidate {
    /// Its identity as the server gives it. The record's may hold a guess about its scope.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.live)
    }

    /// Whether the install still manages it. Another may have taken it over, or it may be a namesake.
    pub fn belongs_to(&self, install: &InstallId) -> bool {
        let install = install.to_string();
        if marks::sharers(&self.live).any(|sharer| sharer == install) {
            return true;
        }
        match self.live.annotation(marks::OWNER) {
            Some(owner) => owner == install,
            None => !self.entry.adopted && self.entry.uid.as_deref() == Some(self.live.uid()),
        }
    }
}
