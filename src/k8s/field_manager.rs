//! Who set which fields of an object.

use serde_json::Value;

use crate::json::Json;

/// An entry of `metadata.managedFields`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FieldManager<'a>(pub &'a Value);

impl<'a> FieldManager<'a> {
    pub fn all(object: &'a Value) -> impl Iterator<Item = Self> {
        object.items("metadata.managedFields").iter().map(Self)
    }

    pub fn name(self) -> &'a str {
        self.0.text("manager")
    }

    /// Whether it holds the field with these keys, such as `["spec", "replicas"]`.
    pub fn holds(self, path: &[&str]) -> bool {
        let mut fields = Some(self.0.at("fieldsV1"));
        for key in path {
            fields = fields.and_then(|fields| fields.get(format!("f:{key}")));
        }
        fields.is_some()
    }

    pub fn is_hubwright(self) -> bool {
        self.name() == "hubwright" || self.name().starts_with("hubwright/")
    }

    /// Whether it is a tool that applies whole manifests, as we do.
    pub fn applies_manifests(self) -> bool {
        matches!(
            self.name(),
            "kubectl" | "kubectl-client-side-apply" | "clusteradm" | "helm"
        )
    }

    /// Whether it is a tool that a person runs, and not a controller.
    pub fn is_by_hand(self) -> bool {
        self.name().starts_with("kubectl") || matches!(self.name(), "oc" | "k9s")
    }
}
