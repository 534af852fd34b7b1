//! StorageClasses and PersistentVolumes, and which volume suits a PVC.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::objects::{PersistentVolume, StorageClass};
use crate::k8s::{Pvc, quantity, selector};

pub(crate) const DEFAULT_CLASS_ANNOTATION: &str = "storageclass.kubernetes.io/is-default-class";
const BETA_DEFAULT_CLASS_ANNOTATION: &str = "storageclass.beta.kubernetes.io/is-default-class";
/// Older than `storageClassName`, and still preferred to it.
const BETA_CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

/// `None` asks for the default class, and an empty name for no class.
pub(crate) fn class_of_pvc(pvc: Pvc<'_>) -> Option<&str> {
    pvc.0
        .annotation(BETA_CLASS_ANNOTATION)
        .or(pvc.storage_class())
}

impl StorageClass<'_> {
    pub fn is_default(self) -> bool {
        [DEFAULT_CLASS_ANNOTATION, BETA_DEFAULT_CLASS_ANNOTATION]
            .iter()
            .any(|key| self.0.annotation(key) == Some("true"))
    }

    pub fn waits_for_first_consumer(self) -> bool {
        self.0.text("volumeBindingMode") == "WaitForFirstConsumer"
    }
}

impl<'a> PersistentVolume<'a> {
    /// Empty for no class. The older annotation counts too.
    pub fn class(self) -> &'a str {
        let annotated = self.0.annotation(BETA_CLASS_ANNOTATION);
        annotated.unwrap_or(self.storage_class())
    }

    /// The namespace and name of the PVC that it is bound to or kept for.
    pub fn reserved_for(self) -> Option<(&'a str, &'a str)> {
        match self.0.at("spec.claimRef") {
            Value::Null => None,
            pvc => Some((pvc.text("namespace"), pvc.text("name"))),
        }
    }

    /// Whether it has the size, the access modes and the volume mode that the PVC asks for.
    pub fn satisfies(self, pvc: Pvc<'_>) -> bool {
        let wanted = quantity::millis(pvc.requested_storage()).unwrap_or_default();
        let capacity = quantity::millis(self.capacity());
        let is_block = self.0.text("spec.volumeMode") == "Block";

        capacity.is_some_and(|capacity| capacity >= wanted)
            && pvc.access_modes().all(|mode| self.offers(mode))
            && is_block == (pvc.volume_mode() == "Block")
    }

    pub fn is_selected_by(self, pvc: Pvc<'_>) -> bool {
        selector::selects(pvc.selector(), self.labels())
    }
}
