//! From what is not ready to why: gathers evidence, applies pure rules, and picks the root.
//!
//! The rules never wait. They read what is known through a `RuleContext`, which notes every question they ask. What is
//! missing or stale is then fetched from an `EvidenceSource`, and the rules run again, until they ask for nothing new.

mod cause;
mod context;
mod diagnoser;
mod evidence;
mod gather;
mod log;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
pub(crate) mod wiring;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

pub(crate) use diagnoser::{Diagnoser, Round};
pub(crate) use scan::{Scan, scan, scan_named};

use crate::manifest::{ObjectKey, Origin};

/// Something that is being waited for.
#[derive(Clone, Debug)]
pub(crate) struct Symptom {
    pub key: ObjectKey,
    /// `None` if it does not exist.
    pub live: Option<Arc<Value>>,
    /// Why it does not count yet, such as `0/1 available`.
    pub reason: String,
    /// What the server answers when it is applied, while that keeps failing.
    pub refusal: Option<String>,
}

/// Every object of the install, and where each is written.
pub(crate) type Scope = BTreeMap<ObjectKey, Option<Origin>>;
