//! An object that may be deleted, and why.

use serde_json::Value;

use crate::cluster::Resource;
use crate::manifest::{Json, ObjectKey};
use crate::release::marks;

/// The permission to delete one object. Its fields are private, so that it can only come from a decision here.
#[derive(Clone, Debug)]
pub(crate) struct DeleteTarget {
    resource: Resource,
    key: ObjectKey,
    uid: String,
    reason: String,
    pub(super) adopted: bool,
    /// The installs that had marked it, where the decision rested on that.
    pub(super) installs: Option<Vec<String>>,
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
    pub(super) fn new(resource: &Resource, live: &Value, reason: impl Into<String>) -> Self {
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
            installs: None,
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

    /// Whether the permission ends if another install marks the object.
    pub fn can_be_taken(&self) -> bool {
        self.installs.is_some()
    }

    /// The install that has marked the object since the decision.
    pub fn taken_by<'a>(&self, live: &'a Value) -> Option<&'a str> {
        let known = self.installs.as_ref()?;
        if live.uid() != self.uid {
            return None;
        }
        installs_of(live).find(|install| known.iter().all(|known| known != install))
    }
}

/// The installs that have marked an object as theirs, alone or shared.
pub(super) fn installs_of(live: &Value) -> impl Iterator<Item = &str> {
    marks::sharers(live).chain(live.annotation(marks::OWNER))
}
