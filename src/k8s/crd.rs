//! A CustomResourceDefinition.

use serde_json::Value;

use crate::json::Json;

/// A view of a CustomResourceDefinition.
#[derive(Clone, Copy)]
pub(crate) struct Crd<'a>(pub &'a Value);

impl<'a> Crd<'a> {
    fn schema_of(self, version: &str) -> Option<&'a Value> {
        let found = self
            .0
            .items("spec.versions")
            .iter()
            .find(|known| known.text("name") == version)?;
        Some(found.at("schema.openAPIV3Schema"))
    }

    /// The versions in which objects may be stored, and that `other` does not define.
    pub fn stored_versions_missing_from(self, other: Crd<'_>) -> Vec<&'a str> {
        let stored = self.0.texts("status.storedVersions");
        stored
            .filter(|version| other.schema_of(version).is_none())
            .collect()
    }

    /// The fields that stored objects may have, and that the server would drop under `other`.
    pub fn fields_missing_from(self, other: Crd<'_>) -> Vec<String> {
        let mut missing = Vec::new();
        for version in self.0.texts("status.storedVersions") {
            if let (Some(own), Some(others)) = (self.schema_of(version), other.schema_of(version)) {
                collect_missing("", own, others, &mut missing);
            }
        }
        missing
    }

    /// Gives a manifest this CRD's versions, and the conversion between them. The CA is for its injector to set.
    pub fn copy_versions_to(self, manifest: &mut Value) {
        manifest.set("spec.versions", self.0.at("spec.versions").clone());
        if self.0.text("spec.conversion.strategy") == "Webhook"
            && manifest.text("spec.conversion.strategy") != "Webhook"
        {
            manifest.set("spec.conversion", self.0.at("spec.conversion").clone());
            manifest.remove("spec.conversion.webhook.clientConfig.caBundle");
        }
    }
}

fn collect_missing(path: &str, schema: &Value, other: &Value, missing: &mut Vec<String>) {
    let keeps_unknown = other.is_true(PRESERVES_UNKNOWN);
    if schema.is_true(PRESERVES_UNKNOWN) && !keeps_unknown {
        missing.push(format!("{path}.*"));
    }

    for (name, property) in schema.entries("properties") {
        let path = format!("{path}.{name}");
        let any_key = Some(other.at("additionalProperties")).filter(|schema| schema.is_object());
        match other.at("properties").get(name).or(any_key) {
            Some(other) => collect_missing(&path, property, other, missing),
            // The server keeps these at the top of every object.
            None if matches!(path.as_str(), ".apiVersion" | ".kind" | ".metadata") => {}
            None if keeps_unknown => {}
            None => missing.push(path),
        }
    }
    for part in ["items", "additionalProperties"] {
        if schema.at(part).is_object() && other.at(part).is_object() {
            collect_missing(
                &format!("{path}[]"),
                schema.at(part),
                other.at(part),
                missing,
            );
        } else if schema.at(part).is_object() && !keeps_unknown {
            missing.push(format!("{path}[]"));
        }
    }
}

const PRESERVES_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
