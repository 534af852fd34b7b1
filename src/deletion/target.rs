//! An object that may be deleted, and why.

use serde_json::Value;

use crate::cluster::Resource;
use crate::manifest::{Json, ObjectKey};

/// The permission to delete one object. Its fields are private, so that it can only come from a decision here.
#[derive(Clone, Debug)]
pub(crate) struct DeleteTarget {
    resource: Resource,
    key: ObjectKey,
    uid: String,
    reason: String,
    pub(super) adopted: bool,
    pub(super) propagation: Propagation,
}

/// When an object counts as gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Propagation {
    /// Once what it owns has gone.
    Foreground,
    /// At once. What it owns follows.
    Background,
}

impl DeleteTarget {
    /// `reason` is shown to the user, in a few words such as `no longer in the source`.
    pub(crate) fn new(resource: &Resource, live: &Value, reason: impl Into<String>) -> Self {
        Self::with_uid(resource, ObjectKey::of(live), live.uid(), reason)
    }

    pub(super) fn with_uid(
        resource: &Resource,
        key: ObjectKey,
        uid: &str,
        reason: impl Into<String>,
    ) -> Self {
        // A workload is not gone while its pods still run.
        let propagation = match key.group.as_str() {
            "apps" | "batch" => Propagation::Foreground,
            _ => Propagation::Background,
        };
        Self {
            resource: resource.clone(),
            key,
            uid: uid.to_owned(),
            reason: reason.into(),
            adopted: false,
            propagation,
        }
    }

    pub(super) fn because(self, reason: String) -> Self {
        Self { reason, ..self }
    }

    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    /// A namesake with another UID is left alone.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Whether it existed before the install that now deletes it.
    pub fn was_adopted(&self) -> bool {
        self.adopted
    }

    pub fn propagation(&self) -> Propagation {
        self.propagation
    }
}
