//! A document to the Kubernetes objects in it.

use serde_json::Value;

use super::hint;
use super::lines::Lines;
use super::object::Object;
use crate::failure::{Failure, Result};
use crate::identity::Origin;
use crate::json::Json;
use crate::text;

pub(super) fn refuse(origin: &Origin, message: &str) -> Failure {
    hint::at_line(&origin.file, origin.line, message)
}

/// Whether the document was meant as an object or as several, however badly.
pub(super) fn is_meant_as_objects(document: &Value) -> bool {
    looks_like_object(document) || document.items("").iter().any(looks_like_object)
}

fn looks_like_object(value: &Value) -> bool {
    !value.at("kind").is_null()
        || !(value.at("apiVersion").is_null() || value.at("metadata").is_null())
}

/// Adds the object, or the items of a `List`.
pub(super) fn unwrap(
    mut value: Value,
    origin: Origin,
    lines: Lines,
    objects: &mut Vec<Object>,
) -> Result<()> {
    let Some(item_kind) = kind_of_items(&value) else {
        let object = Object {
            value,
            origin,
            lines,
        };
        check_identity(&object)?;
        objects.push(object);
        return Ok(());
    };

    let items = match value.remove("items").unwrap_or_default() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(refuse(&origin, "the items of a List must be a list")),
    };
    for (index, mut item) in items.into_iter().enumerate() {
        if item.is_object() && item.kind().is_empty() && item.api_version().is_empty() {
            item.set("kind", item_kind.as_str());
            item.set("apiVersion", value.api_version());
        }
        let lines = lines.of_list_item(index);
        let line = lines.find("").unwrap_or(origin.line);
        unwrap(
            item,
            Origin {
                line,
                ..origin.clone()
            },
            lines,
            objects,
        )?;
    }
    Ok(())
}

/// `None` unless it is a `List`. A custom kind's name may end in that word too.
fn kind_of_items(value: &Value) -> Option<String> {
    let kind = value.kind().strip_suffix("List")?;
    (value.at("items").is_array() || value.name().is_empty()).then(|| kind.to_owned())
}

fn check_identity(object: &Object) -> Result<()> {
    if object.value.is_array() {
        return Err(
            refuse(&object.origin, "this is a list, not a Kubernetes object")
                .fix("Separate objects with a line of ---, or wrap them in a List."),
        );
    }
    if !object.value.is_object() {
        return Err(refuse(
            &object.origin,
            "this is plain text, not a Kubernetes object",
        ));
    }
    ["apiVersion", "kind", "metadata.name", "metadata.namespace"]
        .into_iter()
        .try_for_each(|field| check_field(object, field))
}

fn check_field(object: &Object, field: &str) -> Result<()> {
    let value = &object.value;
    match value.at(field) {
        Value::String(text) if !text.is_empty() => Ok(()),
        Value::String(_) | Value::Null if is_optional(value, field) => Ok(()),
        Value::String(_) | Value::Null => Err(Failure {
            fix: missing_field_hint(value, field),
            ..refuse(
                &object.origin_of(field),
                &format!("this object has no {field}"),
            )
        }),
        _ => Err(
            refuse(&object.origin_of(field), &format!("{field} must be text"))
                .fix("Put it in quotes."),
        ),
    }
}

fn is_optional(value: &Value, field: &str) -> bool {
    field == "metadata.namespace" || (field == "metadata.name" && needs_no_name(value))
}

/// Input to other tools, and Helm hooks, which get their names later.
fn needs_no_name(value: &Value) -> bool {
    let group = value.group();
    group.starts_with("troubleshoot.")
        || matches!(group, "kustomize.config.k8s.io" | "hubwright")
        || (value.annotation("helm.sh/hook").is_some()
            && !value.text("metadata.generateName").is_empty())
}

fn missing_field_hint(value: &Value, field: &str) -> Option<String> {
    if field == "metadata.name" && !value.text("metadata.generateName").is_empty() {
        return Some(
            "Give it a name. With generateName alone, a second run could not find it again."
                .to_owned(),
        );
    }
    let (parent, key) = field
        .split_once('.')
        .filter(|(parent, _)| value.at(parent).is_object())
        .unwrap_or(("", field));
    let key = key.split('.').next().unwrap_or(key);
    let others = value
        .entries(parent)
        .map(|(other, _)| other.as_str())
        .filter(|other| *other != key);
    text::closest(key, others)
        .map(|written| format!("Write {key} for {}.", text::clip(written, 40)))
}
