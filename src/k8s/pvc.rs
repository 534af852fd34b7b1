//! A PersistentVolumeClaim.

use serde_json::Value;

use crate::json::Json;

/// A view of a PersistentVolumeClaim, or of a StatefulSet's template for one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pvc<'a>(pub &'a Value);

impl<'a> Pvc<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("metadata.name")
    }

    /// `None` asks for the default class, and an empty name for no class.
    pub fn storage_class(self) -> Option<&'a str> {
        self.0.at("spec.storageClassName").as_str()
    }

    pub fn volume_name(self) -> &'a str {
        self.0.text("spec.volumeName")
    }

    pub fn volume_mode(self) -> &'a str {
        self.0.text("spec.volumeMode")
    }

    pub fn access_modes(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("spec.accessModes")
    }

    pub fn requested_storage(self) -> &'a Value {
        self.0.at("spec.resources.requests.storage")
    }

    pub fn selector(self) -> &'a Value {
        self.0.at("spec.selector")
    }

    pub fn phase(self) -> &'a str {
        self.0.text("status.phase")
    }
}
