//! What the garbage collector deletes along with an object.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::manifest::Json;

/// Real chains are short. The limit ends a circle of owners.
const LONGEST_CHAIN: usize = 8;

/// Who owns whom, by UID.
#[derive(Default)]
pub(super) struct Owners(HashMap<String, Vec<String>>);

impl Owners {
    pub fn add(&mut self, uid: &str, owners: Vec<String>) {
        self.0.insert(uid.to_owned(), owners);
    }

    pub fn add_object(&mut self, object: &Value) {
        self.add(
            object.uid(),
            object.owner_uids().map(str::to_owned).collect(),
        );
    }

    /// Whether the object is among `deleted`, or would be collected once they are gone.
    pub fn goes_with(&self, uid: &str, deleted: &HashSet<String>) -> bool {
        self.goes_within(uid, deleted, LONGEST_CHAIN)
    }

    fn goes_within(&self, uid: &str, deleted: &HashSet<String>, steps: usize) -> bool {
        if deleted.contains(uid) {
            return true;
        }
        let (Some(owners), Some(steps)) = (self.0.get(uid), steps.checked_sub(1)) else {
            return false;
        };
        !owners.is_empty()
            && owners
                .iter()
                .all(|owner| self.goes_within(owner, deleted, steps))
    }
}
