//! One entry of an object's `status.conditions`.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// A status condition of any kind of object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Condition<'a>(pub &'a Value);

impl<'a> Condition<'a> {
    pub fn type_name(self) -> &'a str {
        self.0.text("type")
    }

    /// `True`, `False` or `Unknown`.
    pub fn status(self) -> &'a str {
        self.0.text("status")
    }

    pub fn reason(self) -> &'a str {
        self.0.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.0.text("message")
    }

    pub fn last_transition(self) -> Option<Timestamp> {
        self.0.time("lastTransitionTime")
    }

    pub fn observed_generation(self) -> Option<i64> {
        self.0.int("observedGeneration")
    }

    /// Every condition of an object.
    pub fn all(object: &'a Value) -> impl Iterator<Item = Self> {
        object.items("status.conditions").iter().map(Self)
    }

    /// The object's condition of one type.
    pub fn of(object: &'a Value, type_name: &str) -> Option<Self> {
        object.condition(type_name).map(Self)
    }

    pub fn is_true(self) -> bool {
        self.status() == "True"
    }

    pub fn is_false(self) -> bool {
        self.status() == "False"
    }
}
