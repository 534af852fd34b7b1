//! Reading and writing Kubernetes objects as JSON, without panics on unexpected shapes.

use jiff::Timestamp;
use serde_json::{Map, Value};

/// Paths are dotted keys, such as `spec.template.spec`. What is absent or of another type reads as empty.
pub(crate) trait Json {
    fn at(&self, path: &str) -> &Value;

    /// The map at `path`, made if absent. Anything else in the way is replaced.
    fn map_mut(&mut self, path: &str) -> &mut Map<String, Value>;

    fn remove(&mut self, path: &str) -> Option<Value>;

    fn set(&mut self, path: &str, value: impl Into<Value>) {
        let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
        self.map_mut(parent).insert(key.to_owned(), value.into());
    }

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn int(&self, path: &str) -> Option<i64> {
        self.at(path).as_i64()
    }

    fn is_true(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    fn time(&self, path: &str) -> Option<Timestamp> {
        self.text(path).parse().ok()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, path: &str) -> impl Iterator<Item = &str> {
        self.items(path).iter().filter_map(Value::as_str)
    }

    fn entries(&self, path: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.at(path).as_object().into_iter().flatten()
    }

    fn kind(&self) -> &str {
        self.text("kind")
    }

    fn api_version(&self) -> &str {
        self.text("apiVersion")
    }

    /// The API group; empty for the core group.
    fn group(&self) -> &str {
        self.api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    fn name(&self) -> &str {
        self.text("metadata.name")
    }

    fn namespace(&self) -> Option<&str> {
        Some(self.text("metadata.namespace")).filter(|namespace| !namespace.is_empty())
    }

    fn uid(&self) -> &str {
        self.text("metadata.uid")
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels").get(key)?.as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations").get(key)?.as_str()
    }

    fn is_terminating(&self) -> bool {
        !self.at("metadata.deletionTimestamp").is_null()
    }

    fn generation(&self) -> Option<i64> {
        self.int("metadata.generation")
    }

    fn resource_version(&self) -> &str {
        self.text("metadata.resourceVersion")
    }

    fn owner_uids(&self) -> impl Iterator<Item = &str> {
        self.items("metadata.ownerReferences")
            .iter()
            .map(|owner| owner.text("uid"))
    }

    fn is_owned_by(&self, uid: &str) -> bool {
        self.owner_uids().any(|owner| owner == uid)
    }

    fn condition(&self, condition_type: &str) -> Option<&Value> {
        self.items("status.conditions")
            .iter()
            .find(|condition| condition.text("type") == condition_type)
    }

    fn condition_is(&self, condition_type: &str, status: &str) -> bool {
        self.condition(condition_type)
            .is_some_and(|condition| condition.text("status") == status)
    }
}

/// Visits every string, at any depth. Keys are not visited.
pub(crate) fn each_string(value: &mut Value, change: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, change)),
        Value::Object(map) => map.values_mut().for_each(|item| each_string(item, change)),
        _ => {}
    }
}

fn keys(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|key| !key.is_empty())
}

fn as_map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Value::Object(Map::new());
            as_map(other)
        }
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        keys(path).fold(self, |value, key| &value[key])
    }

    fn map_mut(&mut self, path: &str) -> &mut Map<String, Value> {
        keys(path).fold(as_map(self), |map, key| {
            as_map(map.entry(key).or_insert(Value::Null))
        })
    }

    fn remove(&mut self, path: &str) -> Option<Value> {
        let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
        keys(parent)
            .try_fold(self, |value, key| value.get_mut(key))?
            .as_object_mut()?
            .remove(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn unexpected_shapes_read_as_empty_and_can_be_written() {
        let mut value = json!({"metadata": 7, "spec": [1]});
        assert_eq!(value.name(), "");
        assert_eq!(value.remove("spec.replicas"), None);
        value.set("metadata.name", "web");
        assert_eq!(value, json!({"metadata": {"name": "web"}, "spec": [1]}));
    }
}
