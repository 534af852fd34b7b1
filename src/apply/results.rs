//! What a run has learnt about its objects, kept for the record whichever way the run ends.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::manifest::{Json, ObjectKey};
use crate::plan::{Action, Item, Step};
use crate::release::{Entry, marks};

#[derive(Default)]
pub(crate) struct ApplyResults {
    written: RefCell<HashMap<ObjectKey, Written>>,
    /// The objects whose kind was not served when the plan gave them a namespace, and that turned out to have none.
    cluster_scoped: RefCell<HashSet<ObjectKey>>,
    completed: RefCell<HashSet<ObjectKey>>,
    done: RefCell<HashSet<String>>,
    /// By step, the objects that are waited for only after their chart's last hook.
    put_off: RefCell<HashMap<String, HashSet<ObjectKey>>>,
}

/// An object as the server held it after our write.
struct Written {
    uid: String,
    digest: String,
}

impl ApplyResults {
    pub(super) fn wrote(&self, key: &ObjectKey, live: &Value) {
        if live.namespace() != key.namespace.as_deref() {
            self.cluster_scoped.borrow_mut().insert(key.clone());
        }
        let written = Written {
            uid: live.uid().to_owned(),
            digest: marks::digest(&marks::content(live)),
        };
        self.written.borrow_mut().insert(key.clone(), written);
    }

    pub(super) fn written_uid(&self, key: &ObjectKey) -> Option<String> {
        self.written
            .borrow()
            .get(key)
            .map(|written| written.uid.clone())
    }

    pub(super) fn saw_complete(&self, job: &ObjectKey) {
        self.completed.borrow_mut().insert(job.clone());
    }

    pub(super) fn put_off(&self, step: &Step, key: &ObjectKey) {
        let mut put_off = self.put_off.borrow_mut();
        let keys = put_off.entry(step.name.clone()).or_default();
        keys.insert(key.clone());
    }

    pub(super) fn take_put_off(&self, step: &Step) -> HashSet<ObjectKey> {
        let mut put_off = self.put_off.borrow_mut();
        put_off.remove(&step.name).unwrap_or_default()
    }

    pub(super) fn finished(&self, step: &Step) {
        self.done.borrow_mut().insert(step.name.clone());
    }

    pub fn is_done(&self, step: &Step) -> bool {
        self.done.borrow().contains(&step.name)
    }

    /// The item's entry as things stand. Until it is written it has no digests, so a later run cannot skip it.
    pub fn entry(&self, item: &Item) -> Entry {
        let mut entry = item.entry.clone();
        if self.cluster_scoped.borrow().contains(&item.key) {
            entry.key.namespace = None;
        }

        if let Some(written) = self.written.borrow().get(&item.key) {
            entry.uid = Some(written.uid.clone());
            entry.live_hash.clone_from(&written.digest);
        } else if item.action != Action::Unchanged {
            entry.applied_hash.clear();
            entry.live_hash.clear();
        }
        entry.completed = (entry.completed && item.action == Action::Unchanged)
            || self.completed.borrow().contains(&item.key);
        entry
    }
}
