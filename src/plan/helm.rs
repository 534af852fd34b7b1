//! The marks of a Helm release. A chart's objects bear them, so that Helm and hubwright can follow each other.

use serde_json::Value;

use crate::manifest::Json;
use crate::stack::InstallId;

pub(super) const FIELD_MANAGER: &str = "helm";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub(super) fn mark(object: &mut Value, release: &InstallId) {
    // Anything else there is the chart's mistake, for the server to name.
    for map in ["metadata.labels", "metadata.annotations"] {
        if !matches!(object.at(map), Value::Null | Value::Object(_)) {
            return;
        }
    }

    let labels = object.map_mut("metadata.labels");
    labels.insert("app.kubernetes.io/managed-by".into(), "Helm".into());
    let annotations = object.map_mut("metadata.annotations");
    annotations.insert(RELEASE_NAME.into(), release.name.clone().into());
    annotations.insert(RELEASE_NAMESPACE.into(), release.namespace.clone().into());
}

/// Whether both are marked as part of one release.
pub(super) fn is_same_release(live: &Value, manifest: &Value) -> bool {
    live.annotation(RELEASE_NAME).is_some()
        && live.annotation(RELEASE_NAME) == manifest.annotation(RELEASE_NAME)
        && live.annotation(RELEASE_NAMESPACE) == manifest.annotation(RELEASE_NAMESPACE)
}
