//! A Secret.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use super::FieldManager;
use crate::json::Json;

/// A view of a Secret, live or as a manifest with `stringData`.
#[derive(Clone, Copy)]
pub(crate) struct Secret<'a>(&'a Value);

impl<'a> Secret<'a> {
    /// `None` for any other kind.
    pub fn of(object: &'a Value) -> Option<Self> {
        (object.kind() == "Secret" && object.group().is_empty()).then_some(Self(object))
    }

    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.0
            .entries("data")
            .chain(self.0.entries("stringData"))
            .map(|(key, _)| key.as_str())
    }

    /// The bytes that the server would store; none for a key that is absent or not valid.
    pub fn value(self, key: &str) -> Vec<u8> {
        if let Some(text) = self.0.at("stringData").get(key).and_then(Value::as_str) {
            return text.into();
        }
        let encoded = self
            .0
            .at("data")
            .get(key)
            .and_then(Value::as_str)
            .unwrap_or_default();
        BASE64
            .decode(encoded.replace(['\r', '\n'], ""))
            .unwrap_or_default()
    }

    pub fn has_value(self, key: &str) -> bool {
        !self.value(key).is_empty()
    }

    /// The managers that hold a key. Whoever set `data` last is the one whose value stands.
    pub fn managers_of(self, key: &str) -> Vec<FieldManager<'a>> {
        let holding = |map: &str| -> Vec<FieldManager<'a>> {
            FieldManager::all(self.0)
                .filter(|manager| manager.holds(&[map, key]))
                .collect()
        };
        let in_data = holding("data");
        if in_data.is_empty() {
            holding("stringData")
        } else {
            in_data
        }
    }
}
