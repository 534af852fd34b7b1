//! One object from a manifest.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lines::Lines;
use crate::identity::{ObjectKey, Origin};
use crate::json::Json;

/// An object as JSON, with where it and each of its fields are written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Object {
    pub value: Value,
    pub origin: Origin,
    pub(super) lines: Lines,
}

impl Object {
    /// An object that no file holds. `made_by` stands in for the file's name.
    pub fn generated(value: Value, made_by: &str) -> Self {
        Self {
            value,
            origin: Origin {
                file: made_by.into(),
                line: 1,
            },
            lines: Lines::default(),
        }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::of(&self.value)
    }

    /// Where a field such as `spec.ports[0].name` is written, or else its nearest parent.
    pub fn origin_of(&self, path: &str) -> Origin {
        Origin {
            line: self.lines.find(path).unwrap_or(self.origin.line),
            ..self.origin.clone()
        }
    }

    /// Made if absent, and never changed afterwards.
    pub fn is_create_only(&self) -> bool {
        self.value.annotation("hubwright/create-only") == Some("true")
    }

    /// May belong to several installs at once.
    pub fn is_shared(&self) -> bool {
        self.value.annotation("hubwright/shared") == Some("true") || self.key().is_namespace()
    }
}
