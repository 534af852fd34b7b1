//! Whole objects without their secrets, for diffs, listings and support bundles.

use serde_json::Value;

use super::names::{is_harmless, is_secret_name};
use super::{MASK, is_secret, scrub, scrub_quotation};
use crate::manifest::Json;

pub(super) const CHANGED: &str = "[redacted, changed]";
pub(super) const LAST_APPLIED: [&str; 2] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
];

/// Removes a Secret's values, password-like variables, flags and fields, and copies of the object in its annotations.
pub(crate) fn mask(object: &mut Value) {
    if is_secret(object) {
        for field in ["data", "stringData"] {
            let Some(values) = object.get_mut(field) else {
                continue;
            };
            match values {
                Value::Object(map) => map.values_mut().for_each(|value| *value = MASK.into()),
                other => *other = MASK.into(),
            }
        }
    }
    for name in LAST_APPLIED {
        let annotations = object
            .get_mut("metadata")
            .and_then(|metadata| metadata.get_mut("annotations"));
        if let Some(copy) = annotations.and_then(|annotations| annotations.get_mut(name)) {
            *copy = MASK.into();
        }
    }
    // A schema's fields only describe secrets.
    if object.kind() != "CustomResourceDefinition" {
        mask_field("", object);
    }
}

fn mask_field(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_secret_name(name) && !is_harmless(text) => *text = MASK.into(),
        Value::String(text)
            if matches!(name, "name" | "namespace" | "kind" | "image" | "apiVersion") =>
        {
            *text = scrub(text)
        }
        Value::String(text) => *text = scrub_quotation(text),
        Value::Array(items) => {
            let mut flag = String::new();
            for item in items {
                let next = item
                    .as_str()
                    .filter(|word| word.starts_with('-') && !word.contains('='))
                    .map(str::to_owned);
                mask_field(if next.is_some() { "" } else { &flag }, item);
                flag = next.unwrap_or_default();
            }
        }
        Value::Object(map) => {
            let variable = map
                .get("name")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned();
            for (key, field) in map {
                mask_field(if key == "value" { &variable } else { key }, field);
            }
        }
        _ => {}
    }
}

/// Masks two versions of an object so that a diff of them still shows which secrets change.
pub(crate) fn mask_both(before: &mut Value, after: &mut Value) {
    let (old, new) = (before.clone(), after.clone());
    mask(before);
    mask(after);
    mark_changes(&old, &new, before, after);
}

fn mark_changes(old: &Value, new: &Value, masked_old: &Value, masked_new: &mut Value) {
    match masked_new {
        Value::String(text) if old != new && masked_old == text.as_str() => {
            *text = text.replace(MASK, CHANGED)
        }
        Value::Object(map) => {
            map.iter_mut().for_each(|(key, field)| {
                mark_changes(&old[key], &new[key], &masked_old[key], field)
            });
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let name = item.text("name");
                let namesake = old
                    .items("")
                    .iter()
                    .position(|other| !name.is_empty() && other.text("name") == name);
                let place = namesake.unwrap_or(index);
                mark_changes(&old[place], &new[index], &masked_old[place], item);
            }
        }
        _ => {}
    }
}
