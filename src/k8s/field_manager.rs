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

    /// Whether it is a person's change to the object itself, and not to its status.
    pub fn edits_by_hand(self) -> bool {
        self.is_by_hand() && self.0.text("subresource") != "status"
    }

    /// The manifest that would give an object these managers' fields, and no others.
    pub fn extract(object: &Value, managers: impl Iterator<Item = Self>) -> Value {
        let field_sets: Vec<&Value> = managers.map(|manager| manager.0.at("fieldsV1")).collect();
        let mut manifest = select(object, &field_sets);
        manifest.set("apiVersion", object.api_version());
        manifest.set("kind", object.kind());
        manifest.set("metadata.name", object.name());
        if let Some(namespace) = object.namespace() {
            manifest.set("metadata.namespace", namespace);
        }

        // What was sent as `stringData` is held as `data`.
        for (field, _) in field_sets
            .iter()
            .flat_map(|fields| fields.entries("f:stringData"))
        {
            let key = field.trim_start_matches("f:");
            if let Some(value) = object.at("data").get(key) {
                manifest
                    .map_mut("data")
                    .insert(key.to_owned(), value.clone());
            }
        }
        manifest
    }

    /// Whether it is a tool that a person runs, and not a controller.
    pub fn is_by_hand(self) -> bool {
        self.name().starts_with("kubectl") || matches!(self.name(), "oc" | "k9s")
    }
}

/// The parts of a value that any of the field sets names. A set with no members stands for the whole value.
fn select(value: &Value, field_sets: &[&Value]) -> Value {
    if field_sets
        .iter()
        .all(|fields| fields.entries("").next().is_none())
    {
        return value.clone();
    }
    match value {
        Value::Object(map) => {
            let mut selected = serde_json::Map::new();
            for (key, field) in map {
                let member = format!("f:{key}");
                let below: Vec<&Value> = field_sets
                    .iter()
                    .filter_map(|fields| fields.get(&member))
                    .collect();
                if !below.is_empty() {
                    selected.insert(key.clone(), select(field, &below));
                }
            }
            selected.into()
        }
        Value::Array(items) => items
            .iter()
            .filter_map(|item| select_item(item, field_sets))
            .collect(),
        _ => value.clone(),
    }
}

fn select_item(item: &Value, field_sets: &[&Value]) -> Option<Value> {
    let members = field_sets.iter().flat_map(|fields| fields.entries(""));
    let below: Vec<&Value> = members
        .filter(|(member, _)| names_item(member, item))
        .map(|(_, fields)| fields)
        .collect();
    (!below.is_empty()).then(|| select(item, &below))
}

/// An item of a list is named by its key fields (`k:`), or by its value (`v:`).
fn names_item(member: &str, item: &Value) -> bool {
    let Some((form, name)) = member.split_once(':') else {
        return false;
    };
    let name: Value = serde_json::from_str(name).unwrap_or_default();
    match form {
        "k" => name
            .entries("")
            .all(|(key, value)| item.get(key) == Some(value)),
        "v" => name == *item,
        _ => false,
    }
}
