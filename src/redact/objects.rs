//! The secrets in whole objects: remembering them, and masking them for diffs, listings and support bundles.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::known::remember;
use super::names::{is_harmless, is_password_name, is_plain_setting, is_secret_name};
use super::scrub::{scrub, scrub_quotation};
use super::{Author, MASK, settings};
use crate::json::Json;

pub(super) const CHANGED: &str = "[redacted, changed]";
pub(super) const LAST_APPLIED: [&str; 2] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
];

/// Fields that name something, and stay readable even where a password is the same word.
const IDENTIFIERS: &[&str] = &["name", "namespace", "kind", "image", "apiVersion"];

fn is_secret(object: &Value) -> bool {
    object.kind() == "Secret" && object.group().is_empty()
}

/// Remembers a Secret's values, or the password-like variables of anything that has containers.
pub(crate) fn remember_from(object: &Value) {
    if !is_secret(object) {
        remember_variables(object);
        return;
    }
    for (key, value) in object.entries("data") {
        match value.as_str().map(|text| BASE64_STANDARD.decode(text)) {
            Some(Ok(bytes)) => remember_entry(key, str::from_utf8(&bytes).unwrap_or_default()),
            // The server refuses it, and may quote it.
            _ => remember_scalars(key, value),
        }
    }
    for (key, value) in object.entries("stringData") {
        remember_scalars(key, value);
    }
}

/// Remembers the passwords among a chart's values, which Helm or the chart's notes may quote.
pub(crate) fn remember_values(values: &Value) {
    for (key, value) in values.entries("") {
        // Names such as `secretKey` are left out: charts use them to refer to a Secret.
        match value.as_str() {
            Some(text) if is_password_name(key) && !is_harmless(text) => remember(text),
            _ => remember_values(value),
        }
    }
}

fn remember_scalars(key: &str, value: &Value) {
    match value {
        Value::String(text) => remember_entry(key, text),
        Value::Number(number) => remember_entry(key, &number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| remember_scalars(key, item)),
        Value::Object(map) => map
            .iter()
            .for_each(|(key, item)| remember_scalars(key, item)),
        Value::Bool(_) | Value::Null => {}
    }
}

fn remember_entry(key: &str, value: &str) {
    if is_plain_setting(key, value) {
        return;
    }
    remember(value);
    // A whole file, such as a kubeconfig: the passwords inside it can turn up alone.
    for place in settings::find(value, Author::Other) {
        remember(value.get(place).unwrap_or_default());
    }
}

fn remember_variables(value: &Value) {
    match value {
        Value::Object(map) if map.contains_key("value") && is_secret_name(value.text("name")) => {
            remember_scalars("", value.at("value"));
        }
        Value::Object(map) => map.values().for_each(remember_variables),
        Value::Array(items) => items.iter().for_each(remember_variables),
        _ => {}
    }
}

/// Removes a Secret's values, password-like variables, flags and fields, and copies of the object in its annotations.
pub(crate) fn mask(object: &mut Value) {
    // A schema's fields only describe secrets.
    if object.kind() == "CustomResourceDefinition" {
        mask_copies(object);
    } else {
        mask_field("", object);
    }
}

fn mask_copies(object: &mut Value) {
    let Some(annotations) = object.pointer_mut("/metadata/annotations") else {
        return;
    };
    for name in LAST_APPLIED {
        if let Some(copy) = annotations.get_mut(name) {
            *copy = MASK.into();
        }
    }
}

fn mask_secret_data(secret: &mut Value) {
    for field in ["data", "stringData"] {
        match secret.get_mut(field) {
            Some(Value::Object(map)) => map.values_mut().for_each(|value| *value = MASK.into()),
            Some(other) => *other = MASK.into(),
            None => {}
        }
    }
}

fn mask_field(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_secret_name(name) && !is_harmless(text) => *text = MASK.into(),
        Value::String(text) if IDENTIFIERS.contains(&name) => *text = scrub(text),
        Value::String(text) => *text = scrub_quotation(text),
        Value::Number(_) if is_secret_name(name) => *value = MASK.into(),
        Value::Array(items) => mask_list(items),
        Value::Object(_) => mask_map(value),
        _ => {}
    }
}

/// The word after a flag takes the flag's name.
fn mask_list(items: &mut [Value]) {
    let mut flag = String::new();
    for item in items {
        match item.as_str() {
            Some(word) if word.starts_with('-') && !word.contains('=') => {
                flag = word.to_owned();
                mask_field("", item);
            }
            _ => mask_field(&std::mem::take(&mut flag), item),
        }
    }
}

/// At any depth, since one object may wrap others.
fn mask_map(map: &mut Value) {
    if is_secret(map) {
        mask_secret_data(map);
    }
    mask_copies(map);

    let variable = map.text("name").to_owned();
    for (key, field) in map.map_mut("") {
        mask_field(if key == "value" { &variable } else { key }, field);
    }
}

/// Masks two versions of an object so that a diff of them still shows which secrets change.
pub(crate) fn mask_both(before: &mut Value, after: &mut Value) {
    let (old, new) = (before.clone(), after.clone());
    remember_from(&old);
    mask(before);
    mask(after);
    mark_changes(&old, &new, before, after);
}

fn mark_changes(old: &Value, new: &Value, masked_old: &Value, masked_new: &mut Value) {
    match masked_new {
        Value::String(text) if old != new && masked_old == text.as_str() => {
            *text = text.replace(MASK, CHANGED);
        }
        Value::Object(map) => {
            for (key, field) in map {
                mark_changes(&old[key], &new[key], &masked_old[key], field);
            }
        }
        Value::Array(items) => {
            let names = old.items("").iter().map(|item| item.text("name"));
            let mut old_places: HashMap<&str, usize> = names.zip(0..).collect();
            old_places.remove("");
            for (index, item) in items.iter_mut().enumerate() {
                let place = old_places.get(item.text("name")).copied().unwrap_or(index);
                mark_changes(&old[place], &new[index], &masked_old[place], item);
            }
        }
        _ => {}
    }
}
