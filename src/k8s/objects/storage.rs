//! PersistentVolumes and StorageClasses.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::Pvc;

/// A view of a PersistentVolume.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PersistentVolume<'a>(pub &'a Value);

impl<'a> PersistentVolume<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn labels(self) -> &'a Value {
        self.0.at("metadata.labels")
    }

    pub fn storage_class(self) -> &'a str {
        self.0.text("spec.storageClassName")
    }

    pub fn capacity(self) -> &'a Value {
        self.0.at("spec.capacity.storage")
    }

    pub fn offers(self, access_mode: &str) -> bool {
        let mut modes = self.0.texts("spec.accessModes");
        modes.any(|mode| mode == access_mode)
    }

    pub fn phase(self) -> &'a str {
        self.0.text("status.phase")
    }

    /// `namespace/name` of the PVC that it is bound or reserved for, if that is not this one.
    pub fn other_holder(self, pvc: Pvc<'_>) -> Option<String> {
        let holder = self.0.at("spec.claimRef");
        let is_same =
            holder.text("name") == pvc.name() && ["", pvc.0.uid()].contains(&holder.text("uid"));
        (holder.is_object() && !is_same)
            .then(|| format!("{}/{}", holder.text("namespace"), holder.text("name")))
    }

    /// The first node label that it requires, with the values that will do.
    pub fn required_node_label(self) -> Option<(&'a str, Vec<&'a str>)> {
        let terms = self.0.items("spec.nodeAffinity.required.nodeSelectorTerms");
        let term = terms.first()?.items("matchExpressions").first()?;
        Some((term.text("key"), term.texts("values").collect()))
    }
}

/// A view of a StorageClass.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StorageClass<'a>(pub &'a Value);

impl<'a> StorageClass<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn provisioner(self) -> &'a str {
        self.0.text("provisioner")
    }

    /// Otherwise its volumes are made by hand.
    pub fn provisions(self) -> bool {
        self.provisioner() != "kubernetes.io/no-provisioner"
    }
}
