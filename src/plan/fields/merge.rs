//! What a server-side apply does to an object, worked out here for when the server cannot be asked.
//!
//! No schema is needed: an object's `managedFields` show which of its lists have keys and which parts are atomic.

use serde_json::{Map, Value};

use super::path::{FieldPath, child, is_list_item, item_key};
use super::set::FieldSet;
use crate::manifest::Json;

/// The outermost fields that an apply removes: those that were `ours`, that the manifest lacks, and that are not `kept`.
pub(in crate::plan) fn unwanted(
    live: &Value,
    manifest: &Value,
    ours: &FieldSet,
    kept: &FieldSet,
) -> Vec<FieldPath> {
    let mut found = Vec::new();
    let root = Place {
        path: FieldPath::default(),
        live,
        wanted: Some(manifest),
        kept: Some(kept),
    };
    root.find_unwanted(ours, &mut found);
    found
}

/// One field, as the live object, the manifest and the other managers have it.
struct Place<'a> {
    path: FieldPath,
    live: &'a Value,
    wanted: Option<&'a Value>,
    kept: Option<&'a FieldSet>,
}

impl Place<'_> {
    fn find_unwanted(&self, ours: &FieldSet, found: &mut Vec<FieldPath>) {
        for (segment, ours) in &ours.children {
            let Some(live) = child(self.live, segment) else {
                continue;
            };
            let inner = Place {
                path: self.path.join(segment),
                live,
                wanted: self.wanted.and_then(|wanted| child(wanted, segment)),
                kept: self.kept.and_then(|kept| kept.children.get(segment)),
            };

            // A list's item goes with whoever added it. A struct stays while anyone holds a field of it.
            let is_kept = if is_list_item(segment) {
                !ours.is_member || inner.kept.is_some_and(|kept| kept.is_member)
            } else {
                inner.kept.is_some()
            };
            if is_kept || inner.wanted.is_some() {
                inner.find_unwanted(ours, found);
            } else {
                found.push(inner.path);
            }
        }
    }
}

/// Writes the manifest over the live object. `held` is what any manager holds of it.
pub(in crate::plan) fn merge(live: &mut Value, manifest: &Value, held: Option<&FieldSet>) {
    let is_atomic = held.is_some_and(|held| held.children.is_empty() && held.is_member);
    match (live, manifest) {
        (Value::Object(_) | Value::Array(_), Value::Null) if !is_atomic => {}
        (Value::Object(live), Value::Object(manifest)) if !is_atomic => {
            for (name, wanted) in manifest {
                let held = held.and_then(|held| held.children.get(&format!("f:{name}")));
                merge(live.entry(name).or_insert(Value::Null), wanted, held);
            }
        }
        (Value::Array(live), Value::Array(manifest)) => {
            *live = match held.filter(|held| !held.children.is_empty()) {
                Some(held) => merge_items(live, manifest, held),
                None => manifest.clone(),
            };
        }
        (live, _) => *live = manifest.clone(),
    }
}

/// The manifest's items come in its order. The others stay behind the item that they followed.
fn merge_items(live: &[Value], manifest: &[Value], held: &FieldSet) -> Vec<Value> {
    let key_names = held.children.keys().next().map(|first| item_key(first));
    let key_names = key_names.unwrap_or_default();
    let wanted_keys: Vec<String> = manifest
        .iter()
        .map(|item| segment_of(item, &key_names))
        .collect();
    let live_keys: Vec<String> = live
        .iter()
        .map(|item| segment_of(item, &key_names))
        .collect();
    let mut others = (live.iter().zip(&live_keys).enumerate())
        .filter(|(_, (_, key))| !wanted_keys.contains(key))
        .map(|(index, (item, _))| (index, item))
        .peekable();

    let mut merged = Vec::new();
    let mut reached = 0;
    for (wanted, key) in manifest.iter().zip(&wanted_keys) {
        let place = live_keys.iter().position(|known| known == key);
        reached = reached.max(place.unwrap_or(0));
        while let Some((index, other)) = others.next_if(|(index, _)| *index <= reached) {
            merged.push(other.clone());
            reached = reached.max(index + 1);
        }
        reached = reached.max(place.map_or(0, |place| place + 1));

        let existing = place.and_then(|place| live.get(place));
        let mut item = existing.cloned().unwrap_or_default();
        let fields = held.children.get(key);
        merge(
            &mut item,
            wanted,
            fields.filter(|held| !held.children.is_empty()),
        );
        merged.push(item);
    }
    merged.extend(others.map(|(_, other)| other.clone()));
    merged
}

/// The segment that names an item, in a list whose keys look like `sample`.
fn segment_of(item: &Value, sample: &Value) -> String {
    if !sample.is_object() {
        return format!("v:{item}");
    }
    let mut key = Map::new();
    for (name, default) in sample.entries("") {
        let value = match item.get(name) {
            None | Some(Value::Null) if name == "protocol" => "TCP".into(),
            None | Some(Value::Null) => default.clone(),
            Some(own) => own.clone(),
        };
        key.insert(name.clone(), value);
    }
    format!("k:{}", Value::Object(key))
}

/// The JSON merge patch that turns `before` into `after`.
pub(in crate::plan) fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (before, after) else {
        return after.clone();
    };
    let mut patch = Map::new();
    for name in before.keys().filter(|name| !after.contains_key(*name)) {
        patch.insert(name.clone(), Value::Null);
    }
    for (name, new) in after {
        let old = before.get(name).unwrap_or(&Value::Null);
        if old != new {
            patch.insert(name.clone(), merge_patch(old, new));
        }
    }
    patch.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_merge_by_the_keys_that_their_managers_show() {
        let held = FieldSet::parse(&json!({
            "f:selector": {},
            "f:args": {},
            "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}},
        }));
        let mut live = json!({
            "selector": {"a": "1"},
            "args": ["a"],
            "ports": [{"port": 80, "protocol": "TCP", "nodePort": 1}, {"port": 80, "protocol": "UDP"}],
        });
        let manifest = json!({
            "selector": {"b": "2"},
            "args": ["b"],
            "ports": [{"port": 80, "name": "http"}, {"port": 90}],
        });

        merge(&mut live, &manifest, Some(&held));

        let ports = json!([
            {"port": 80, "protocol": "TCP", "nodePort": 1, "name": "http"},
            {"port": 80, "protocol": "UDP"},
            {"port": 90},
        ]);
        assert_eq!(
            live,
            json!({"selector": {"b": "2"}, "args": ["b"], "ports": ports})
        );
    }
}
