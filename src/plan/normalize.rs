//! What is added to a manifest before it is applied, and what is left out. Doing it twice changes nothing.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use crate::k8s::{Secret, kinds};
use crate::manifest::{Json, Object};
use crate::release::marks;
use crate::stack::InstallId;

/// Present in manifests that were exported from a cluster.
const SERVER_SET: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
];

/// Marks the object as the install's, and leaves out what the server or a controller fills in.
pub(super) fn for_apply(object: &mut Object, id: &InstallId) {
    let mark = if object.is_shared() {
        marks::sharer(id)
    } else {
        marks::OWNER.to_owned()
    };
    let value = &mut object.value;
    // Anything else there is the user's mistake, for the server to name.
    if matches!(
        value.at("metadata.annotations"),
        Value::Null | Value::Object(_)
    ) {
        value
            .map_mut("metadata.annotations")
            .insert(mark, id.to_string().into());
    }

    for field in SERVER_SET {
        value.map_mut("metadata").remove(field);
    }
    if kinds::is_built_in(value.group()) {
        value.remove("status");
    }
    drop_placeholders(value);
}

fn drop_placeholders(value: &mut Value) {
    match (value.group(), value.kind()) {
        ("rbac.authorization.k8s.io", "ClusterRole") if !value.at("aggregationRule").is_null() => {
            value.remove("rules");
        }
        ("apiregistration.k8s.io", _) => drop_empty_ca(value, "spec.caBundle"),
        ("apiextensions.k8s.io", _) => {
            drop_empty_ca(value, "spec.conversion.webhook.clientConfig.caBundle");
        }
        ("admissionregistration.k8s.io", _) => {
            let webhooks = value.get_mut("webhooks").and_then(Value::as_array_mut);
            for webhook in webhooks.into_iter().flatten() {
                drop_empty_ca(webhook, "clientConfig.caBundle");
            }
        }
        _ => {}
    }
}

fn drop_empty_ca(value: &mut Value, path: &str) {
    // `Cg==` is a lone newline, which generators use as a placeholder.
    if matches!(value.text(path), "" | "Cg==") {
        value.remove(path);
    }
}

/// The manifest with a Secret's `stringData` as `data`, so that we hold the keys that the server stores.
pub(super) fn as_sent(manifest: &Value) -> Cow<'_, Value> {
    let Some(texts) = manifest.get("stringData").and_then(Value::as_object) else {
        return Cow::Borrowed(manifest);
    };
    // What is malformed is sent as it is, for the server to name.
    let is_well_formed = texts
        .values()
        .all(|text| text.is_string() || text.is_null())
        && matches!(manifest.at("data"), Value::Null | Value::Object(_));
    if Secret::of(manifest).is_none() || !is_well_formed {
        return Cow::Borrowed(manifest);
    }

    let mut secret = manifest.clone();
    secret.remove("stringData");
    for (key, text) in texts {
        let encoded = BASE64.encode(text.as_str().unwrap_or_default());
        secret.map_mut("data").insert(key.clone(), encoded.into());
    }
    Cow::Owned(secret)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn normalizing_twice_changes_nothing() {
        let exported = json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": "a", "uid": "1"},
            "spec": {"caBundle": "Cg=="},
            "status": {},
        });
        let mut object = Object::generated(exported.clone(), "test");

        for_apply(&mut object, &InstallId::default());
        let once = object.value.clone();
        for_apply(&mut object, &InstallId::default());

        assert_ne!(once, exported);
        assert_eq!(object.value, once);
    }
}
