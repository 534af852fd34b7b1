//! One value at one path, and merging values.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::origin::Origin;
use crate::failure::{Failure, Result};
use crate::manifest::{self, Json};
use crate::source::invalid;

pub(super) const MAX_PATH: usize = 50;

/// The settings of one file or flag.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Given {
    pub origin: Origin,
    pub settings: Vec<Setting>,
}

impl Given {
    pub fn map(origin: Origin, values: impl IntoIterator<Item = (String, Value)>) -> Self {
        let settings = values
            .into_iter()
            .map(|(key, value)| Setting::new(key, value));
        Self {
            origin,
            settings: settings.collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub key: String,
    /// The way on from `key`, for a part of a map or list.
    pub below: Vec<Step>,
    pub value: Value,
    /// The text after `--set KEY=`, for a bundle's declared type to read in its own way.
    pub typed_as: Option<String>,
}

impl Setting {
    pub fn new(key: String, value: Value) -> Self {
        Self {
            key,
            below: Vec::new(),
            value,
            typed_as: None,
        }
    }

    /// One `KEY=VALUE`, where dots in the key lead into maps and `\.` is a dot. The value is the exact text.
    pub fn parse(flag: &str, argument: &str) -> Result<Self> {
        let (path, text) = argument.split_once('=').ok_or_else(|| malformed(flag))?;
        if path.contains('[') {
            return Err(invalid(flag, "this item of a list cannot be set")
                .fix("Give the whole list in a --values file."));
        }
        let mut keys: Vec<String> = path
            .replace("\\.", "\0")
            .split('.')
            .map(|key| key.replace('\0', "."))
            .collect();
        if keys.iter().any(String::is_empty) || keys.len() > MAX_PATH {
            return Err(malformed(flag));
        }

        let key = keys.remove(0);
        let below = keys.into_iter().map(Step::Key).collect();
        Ok(Self {
            below,
            ..Self::new(key, text.into())
        })
    }

    /// Reads text that is exactly a boolean, an integer or null as one.
    pub fn with_guessed_type(mut self) -> Self {
        let text = self.value.text("").to_owned();
        if let Ok(parsed) = serde_json::from_str::<Value>(&text)
            && (parsed.is_boolean() || parsed.is_i64() || parsed.is_null())
            && serde_json::to_string(&parsed).is_ok_and(|spelled| spelled == text)
        {
            self.value = parsed;
        }
        self.typed_as = Some(text);
        self
    }

    pub(super) fn has_index(&self) -> bool {
        self.below.iter().any(|step| matches!(step, Step::Index(_)))
    }

    /// The value of `key` that holds only this setting. A list keeps its other items from `current`.
    pub(super) fn nested(&self, current: &Value) -> Value {
        nested(&self.below, &self.value, current)
    }
}

/// The argument is not quoted back, since it may be a password alone.
fn malformed(flag: &str) -> Failure {
    Failure::bad_input(format!(
        "{flag} takes KEY=VALUE, such as replicas=2 or image.tag=v1."
    ))
}

fn nested(path: &[Step], value: &Value, current: &Value) -> Value {
    match path.split_first() {
        None => value.clone(),
        Some((Step::Key(key), rest)) => {
            Map::from_iter([(key.clone(), nested(rest, value, &current[key]))]).into()
        }
        Some((Step::Index(index), rest)) => {
            let mut items = current.items("").to_vec();
            items.resize(items.len().max(index + 1), Value::Null);
            if let Some(item) = items.get_mut(*index) {
                let changed = nested(rest, value, item);
                overlay(item, changed);
            }
            items.into()
        }
    }
}

/// Maps merge key by key, and anything else replaces what was there.
pub(crate) fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => overlay_map(base, over),
        (base, over) => *base = over,
    }
}

pub(super) fn overlay_map(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        overlay(base.entry(key).or_insert(Value::Null), value);
    }
}

/// The documents of a values file, merged.
pub(crate) fn read_values_file(file: &str, documents: Vec<Value>) -> Result<Map<String, Value>> {
    let mut values = Map::new();
    for document in documents {
        let Value::Object(map) = document else {
            return Err(invalid(
                file,
                "a values file must be a map of names to values",
            ));
        };
        overlay_map(&mut values, map);
    }
    Ok(values)
}

pub(crate) fn parse_values_file(file: &str, bytes: &[u8]) -> Result<Map<String, Value>> {
    read_values_file(file, manifest::parse_values(file, bytes)?)
}
