//! The objects in its namespace that a pod cannot start without.

use serde_json::Value;

use super::{Container, Pod};
use crate::json::Json;

/// A ConfigMap, Secret, PersistentVolumeClaim or ServiceAccount that a pod's spec names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// The keys that must be there. Empty if the pod takes whichever there are.
    pub keys: Vec<&'a str>,
    /// Whether the pod starts without it.
    pub optional: bool,
}

impl<'a> Reference<'a> {
    fn to(kind: &'static str, name: &'a str) -> Self {
        Self {
            kind,
            name,
            keys: Vec::new(),
            optional: false,
        }
    }

    /// From a volume source, an `envFrom` source or a key selector, which share their fields.
    fn from_source(kind: &'static str, source: &'a Value) -> Self {
        let name = source
            .at("secretName")
            .as_str()
            .unwrap_or(source.text("name"));
        let items = source.items("items").iter().map(|item| item.text("key"));
        Self {
            kind,
            name,
            keys: items.chain(source.at("key").as_str()).collect(),
            optional: source.is_true("optional"),
        }
    }
}

impl<'a> Pod<'a> {
    /// Everything that the spec names, once for each place that names it.
    pub fn references(self) -> Vec<Reference<'a>> {
        let mut references = vec![Reference::to("ServiceAccount", self.service_account())];
        for name in self.pull_secrets() {
            references.push(Reference {
                optional: true,
                ..Reference::to("Secret", name)
            });
        }
        references.extend(self.volumes().iter().flat_map(of_volume));
        references.extend(self.containers().flat_map(of_container));

        references.retain(|reference| !reference.name.is_empty());
        references
    }
}

fn of_volume(volume: &Value) -> Vec<Reference<'_>> {
    let mut references = vec![
        Reference::to(
            "PersistentVolumeClaim",
            volume.text("persistentVolumeClaim.claimName"),
        ),
        Reference::to("Secret", volume.text("csi.nodePublishSecretRef.name")),
    ];
    for source in std::iter::once(volume).chain(volume.items("projected.sources")) {
        references.push(Reference::from_source("ConfigMap", source.at("configMap")));
        references.push(Reference::from_source("Secret", source.at("secret")));
    }
    references
}

fn of_container(container: Container<'_>) -> Vec<Reference<'_>> {
    let mut references = Vec::new();
    for source in container.env_from() {
        references.push(Reference::from_source(
            "ConfigMap",
            source.at("configMapRef"),
        ));
        references.push(Reference::from_source("Secret", source.at("secretRef")));
    }
    for variable in container.env() {
        let source = variable.value_from();
        references.push(Reference::from_source(
            "ConfigMap",
            source.at("configMapKeyRef"),
        ));
        references.push(Reference::from_source("Secret", source.at("secretKeyRef")));
    }
    references
}
