//! What a watch has seen.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::error::{ApiError, ApiResult};
use crate::manifest::Json;

/// The last known state of one kind in one namespace.
#[derive(Default)]
pub(crate) struct WatchCache {
    /// By namespace (empty if none) and name.
    objects: BTreeMap<(String, String), Arc<Value>>,
    /// The last state of Jobs that have gone, by UID, since one may delete itself the moment it ends.
    gone: HashMap<String, Arc<Value>>,
    /// Whether `objects` is believed to be up to date.
    pub current: bool,
    /// Why the last attempt to look failed.
    pub error: Option<ApiError>,
}

impl WatchCache {
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<&Arc<Value>> {
        let namespace = namespace.unwrap_or_default();
        self.objects.get(&(namespace.to_owned(), name.to_owned()))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.objects.values()
    }

    /// The last state of a Job that has been deleted.
    pub fn gone(&self, uid: &str) -> Option<&Arc<Value>> {
        self.gone.get(uid)
    }

    pub fn is_forbidden(&self) -> bool {
        self.error.as_ref().is_some_and(ApiError::is_forbidden)
    }

    pub(super) fn put(&mut self, mut object: Value) {
        object.remove("metadata.managedFields");
        self.objects.insert(place(&object), Arc::new(object));
    }

    pub(super) fn remove(&mut self, object: Arc<Value>) {
        self.objects.remove(&place(&object));
        if object.kind() == "Job" {
            self.gone.insert(object.uid().to_owned(), object);
        }
    }

    pub(super) fn lose_sight(&mut self, error: Option<ApiError>) {
        self.current = false;
        self.error = error;
    }

    /// Takes in a fresh read of everything, and says whether anything has changed.
    pub(super) fn replace(&mut self, read: ApiResult<Vec<Value>>) -> bool {
        self.error = read.as_ref().err().cloned();
        let objects = match read {
            Ok(objects) => objects,
            // The kind is not served, so it has no objects.
            Err(error) if error.is_not_found() => Vec::new(),
            Err(_) => {
                self.current = false;
                return true;
            }
        };

        let before = std::mem::take(&mut self.objects);
        for object in objects {
            self.put(object);
        }
        let changed = !self.current || before != self.objects;
        for (place, last) in before {
            if !self.objects.contains_key(&place) {
                self.remove(last);
            }
        }
        self.current = true;
        changed
    }
}

fn place(object: &Value) -> (String, String) {
    let namespace = object.namespace().unwrap_or_default();
    (namespace.to_owned(), object.name().to_owned())
}
