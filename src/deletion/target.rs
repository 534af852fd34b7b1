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
}

impl DeleteTarget {
    /// `reason` is shown to the user, in a few words such as `no longer in the source`.
    pub(crate) fn new(resource: &Resource, live: &Value, reason: impl Into<String>) -> Self {
        Self {
            resource: resource.clone(),
            key: ObjectKey::of(live),
            uid: live.uid().to_owned(),
            reason: reason.into(),
        }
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
}
