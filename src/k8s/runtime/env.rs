//! Where a container's variables come from.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::{Container, EnvVar, Pod, Service};

/// One key of a ConfigMap or Secret.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyRef<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub key: &'a str,
}

/// An entry of `envFrom`: every key of a ConfigMap or Secret.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EnvSource<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub prefix: &'a str,
    pub is_optional: bool,
}

/// The kind that `holder` refers to under one of these two fields, and the reference.
fn either<'a>(
    holder: &'a Value,
    config_map: &str,
    secret: &str,
) -> Option<(&'static str, &'a Value)> {
    match holder.get(config_map) {
        Some(reference) => Some(("ConfigMap", reference)),
        None => Some(("Secret", holder.get(secret)?)),
    }
}

impl<'a> EnvVar<'a> {
    /// Whether the container starts without the key that it refers to.
    pub fn is_optional(self) -> bool {
        let mut references = self.value_from().entries("");
        references.any(|(_, reference)| reference.is_true("optional"))
    }

    pub fn key_ref(self) -> Option<KeyRef<'a>> {
        let (kind, reference) = either(self.value_from(), "configMapKeyRef", "secretKeyRef")?;
        Some(KeyRef {
            kind,
            name: reference.text("name"),
            key: reference.text("key"),
        })
    }
}

impl<'a> Container<'a> {
    pub fn env_sources(self) -> impl Iterator<Item = EnvSource<'a>> {
        self.env_from().iter().filter_map(|source| {
            let (kind, reference) = either(source, "configMapRef", "secretRef")?;
            Some(EnvSource {
                kind,
                name: reference.text("name"),
                prefix: source.text("prefix"),
                is_optional: reference.is_true("optional"),
            })
        })
    }
}

impl Pod<'_> {
    /// Whether its containers get variables for each Service of the namespace.
    pub fn has_service_links(self) -> bool {
        let written = self.0.at("spec.enableServiceLinks").as_bool();
        written.unwrap_or(true)
    }
}

/// The variables that the kubelet sets for a Service, without those for each single port.
pub(crate) fn service_variables(service: Service<'_>) -> Vec<(String, String)> {
    let address = service.cluster_ip();
    let Some(port) = service.ports().next() else {
        return Vec::new();
    };
    if address.is_empty() || service.is_headless() {
        return Vec::new();
    }

    let prefix = service.name().to_uppercase().replace('-', "_");
    let number = port.number().unwrap_or_default();
    let host = if address.contains(':') {
        format!("[{address}]")
    } else {
        address.to_owned()
    };
    let link = format!("{}://{host}:{number}", port.protocol().to_lowercase());
    vec![
        (format!("{prefix}_PORT"), link),
        (format!("{prefix}_SERVICE_HOST"), address.to_owned()),
        (format!("{prefix}_SERVICE_PORT"), number.to_string()),
    ]
}
