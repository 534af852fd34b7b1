//! Values as the user gives them: `--set`, `--set-file` and `--values`.

use std::path::Path;

use serde_json::{Map, Value};

use super::folder::read_file;
use super::invalid;
use crate::failure::{Failure, Result};
use crate::manifest::{self, Json};

const MAX_PATH: usize = 50;

#[derive(Clone)]
pub(crate) struct Setting {
    pub(super) key: String,
    /// The keys below `key`, for a part of a map.
    pub(super) below: Vec<String>,
    pub(super) value: Value,
    /// Text from the command line, which may stand for a number or a boolean.
    pub(super) untyped: bool,
}

impl Setting {
    pub(super) fn typed(key: String, value: Value) -> Self {
        Self {
            key,
            below: Vec::new(),
            value,
            untyped: false,
        }
    }

    /// `KEY=VALUE`, where dots in the key lead into maps and `\.` is a dot.
    pub fn from_argument(flag: &str, argument: &str) -> Result<Self> {
        // The argument is not quoted back, since it may be a password alone.
        let malformed = || {
            Failure::bad_input(format!(
                "{flag} takes KEY=VALUE, such as replicas=2 or image.tag=v1."
            ))
        };
        let (path, text) = argument.split_once('=').ok_or_else(malformed)?;
        if path.contains('[') {
            return Err(invalid(flag, "one item of a list cannot be set")
                .fix("Give the whole list in a --values file."));
        }
        let mut keys: Vec<String> = path
            .replace("\\.", "\0")
            .split('.')
            .map(|key| key.replace('\0', "."))
            .collect();
        if keys.iter().any(String::is_empty) || keys.len() > MAX_PATH {
            return Err(malformed());
        }
        Ok(Self {
            key: keys.remove(0),
            below: keys,
            value: text.into(),
            untyped: true,
        })
    }

    /// `KEY=FILE`: the file's text, exactly.
    pub fn from_file(argument: &str) -> Result<Self> {
        let setting = Self::from_argument("--set-file", argument)?;
        let file = setting.value.text("");
        let text = String::from_utf8(read_file(Path::new(file))?)
            .map_err(|_| invalid(file, "this is not UTF-8 text"))?;
        Ok(Self {
            value: text.into(),
            untyped: false,
            ..setting
        })
    }

    pub fn from_values_file(path: &Path) -> Result<Vec<Self>> {
        let file = path.to_string_lossy();
        let mut settings = Vec::new();
        for document in manifest::parse_values(&file, &read_file(path)?)? {
            let Value::Object(map) = document else {
                return Err(invalid(
                    &file,
                    "a values file must be a map of names to values",
                ));
            };
            settings.extend(map.into_iter().map(|(key, value)| Self::typed(key, value)));
        }
        Ok(settings)
    }

    /// The value under `key`, where no declaration gives a type: booleans, integers and null are read as Helm does.
    pub(super) fn nested(&self) -> Value {
        let guessed = self
            .value
            .as_str()
            .filter(|_| self.untyped)
            .and_then(|text| {
                let parsed: Value = serde_json::from_str(text).ok()?;
                let spelled_so = super::template::as_text(&parsed) == text || text == "null";
                ((parsed.is_boolean() || parsed.is_i64() || parsed.is_null()) && spelled_so)
                    .then_some(parsed)
            });
        let leaf = guessed.unwrap_or_else(|| self.value.clone());
        self.below.iter().rev().fold(leaf, |value, key| {
            Map::from_iter([(key.clone(), value)]).into()
        })
    }
}

/// Maps merge key by key, and anything else replaces what was there.
pub(super) fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}
