//! Admission webhook configurations.

use serde_json::Value;

use crate::json::Json;

/// The names of a configuration's webhooks; none for any other kind.
pub(crate) fn webhook_names(object: &Value) -> impl Iterator<Item = &str> {
    let webhooks = if object.group() == "admissionregistration.k8s.io" {
        object.items("webhooks")
    } else {
        &[]
    };
    webhooks.iter().map(|webhook| webhook.text("name"))
}
