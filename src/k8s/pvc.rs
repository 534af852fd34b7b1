//! A PersistentVolumeClaim.

use serde_json::Value;

use crate::identity::ObjectKey;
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

    pub fn labels(self) -> &'a Value {
        self.0.at("metadata.labels")
    }

    /// Whether it is a pod's scratch space, made for a generic ephemeral volume.
    pub fn is_ephemeral(self) -> bool {
        self.0
            .items("metadata.ownerReferences")
            .iter()
            .any(|owner| {
                owner.kind() == "Pod"
                    && self.name().starts_with(&format!("{}-", owner.text("name")))
            })
    }

    pub fn phase(self) -> &'a str {
        self.0.text("status.phase")
    }
}

/// The PVC that a PersistentVolume is bound to, and its UID. `None` for any other object.
pub(crate) fn bound_pvc(volume: &Value) -> Option<(ObjectKey, &str)> {
    if volume.kind() != "PersistentVolume" || volume.text("status.phase") != "Bound" {
        return None;
    }
    let claim = volume.at("spec.claimRef");
    let key = ObjectKey::new(
        "",
        "PersistentVolumeClaim",
        Some(claim.text("namespace")),
        claim.text("name"),
    );
    Some((key, claim.text("uid")))
}
