//! An Event.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// A view of an Event of the core group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a>(pub &'a Value);

impl<'a> Event<'a> {
    pub fn reason(self) -> &'a str {
        self.0.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.0.text("message")
    }

    /// The name of the object that it is about.
    pub fn subject_name(self) -> &'a str {
        self.0.text("involvedObject.name")
    }

    pub fn first_seen(self) -> Option<Timestamp> {
        self.0.time("firstTimestamp")
    }
}
