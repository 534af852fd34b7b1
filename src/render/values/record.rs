//! How origins are stored: under one reserved key among the recorded values, which older programs pass over.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::origin::Origin;
use super::setting::overlay_map;

const ORIGINS_KEY: &str = "hubwright/origins";

/// Keys that are ours, and no values of the source's.
const RESERVED_PREFIX: &str = "hubwright/";

/// What one file, flag or prompt gave.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layer {
    pub origin: Origin,
    pub values: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct StoredLayer {
    origin: Origin,
    /// The layer's maps. A value that is in force is `true`, so that it is stored once. One that a later layer
    /// overrides is `[VALUE]`.
    keys: Map<String, Value>,
}

pub(super) fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Map<String, Value> {
    let mut merged = Map::new();
    for layer in layers {
        overlay_map(&mut merged, layer.values.clone());
    }
    merged
}

pub(super) fn store(layers: &[Layer]) -> BTreeMap<String, Value> {
    let merged = merge(layers);
    let stored: Vec<StoredLayer> = layers
        .iter()
        .map(|layer| StoredLayer {
            origin: layer.origin.clone(),
            keys: shrink(&layer.values, Some(&merged)),
        })
        .collect();

    let mut record: BTreeMap<String, Value> = merged.into_iter().collect();
    if stored.iter().any(|layer| layer.origin != Origin::Unknown) {
        record.insert(ORIGINS_KEY.to_owned(), json!(stored));
    }
    record
}

/// Layers that merge to exactly the recorded values, whatever the origins say.
pub(super) fn restore(record: &BTreeMap<String, Value>) -> Vec<Layer> {
    let values: Map<String, Value> = record
        .iter()
        .filter(|(key, _)| !key.starts_with(RESERVED_PREFIX))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let stored = record
        .get(ORIGINS_KEY)
        .and_then(|stored| Vec::deserialize(stored).ok());
    let mut layers: Vec<Layer> = stored
        .into_iter()
        .flatten()
        .map(|StoredLayer { origin, keys }| Layer {
            origin,
            values: expand(&keys, Some(&values)),
        })
        .collect();

    let merged = merge(&layers);
    for layer in &mut layers {
        layer
            .values
            .retain(|key, _| merged.get(key) == values.get(key));
    }
    let mut unexplained = values;
    unexplained.retain(|key, value| merged.get(key) != Some(value));
    layers.insert(
        0,
        Layer {
            origin: Origin::Unknown,
            values: unexplained,
        },
    );
    layers.retain(|layer| !layer.values.is_empty());
    layers
}

fn shrink(
    values: &Map<String, Value>,
    in_force: Option<&Map<String, Value>>,
) -> Map<String, Value> {
    let mut keys = Map::new();
    for (key, value) in values {
        let current = in_force.and_then(|map| map.get(key));
        let stored = match value {
            Value::Object(map) => shrink(map, current.and_then(Value::as_object)).into(),
            _ if current == Some(value) => json!(true),
            _ => json!([value]),
        };
        keys.insert(key.clone(), stored);
    }
    keys
}

fn expand(keys: &Map<String, Value>, in_force: Option<&Map<String, Value>>) -> Map<String, Value> {
    let mut values = Map::new();
    for (key, stored) in keys {
        let current = in_force.and_then(|map| map.get(key));
        let value = match stored {
            Value::Object(map) => Some(expand(map, current.and_then(Value::as_object)).into()),
            Value::Array(overridden) => overridden.first().cloned(),
            _ => current.cloned(),
        };
        values.extend(value.map(|value| (key.clone(), value)));
    }
    values
}
