//! The metadata that every object has.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// A view of any object's `metadata`. It wraps the whole object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Metadata<'a>(pub &'a Value);

impl<'a> Metadata<'a> {
    pub fn labels(self) -> &'a Value {
        self.0.at("metadata.labels")
    }

    pub fn labels_and_annotations(self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let annotations = self.0.entries("metadata.annotations");
        self.0.entries("metadata.labels").chain(annotations)
    }

    pub fn generation(self) -> Option<i64> {
        self.0.int("metadata.generation")
    }

    pub fn finalizers(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("metadata.finalizers")
    }

    /// For a pod this is the end of its grace period, which may lie ahead.
    pub fn deleted_at(self) -> Option<Timestamp> {
        self.0.time("metadata.deletionTimestamp")
    }

    pub fn deletion_grace_seconds(self) -> i64 {
        self.0
            .int("metadata.deletionGracePeriodSeconds")
            .unwrap_or(0)
    }
}
