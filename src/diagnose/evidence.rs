//! What can be asked about a cluster, and the answers so far. Plain data.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::log::Log;
use crate::cluster::{Access, Discovery, Filter, Resource};
use crate::k8s::scheduling::Loads;
use crate::manifest::Json;

pub(super) type Evidence = HashMap<Question, Answer>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Question {
    Kinds,
    Object {
        resource: Resource,
        namespace: Option<String>,
        name: String,
    },
    Objects {
        resource: Resource,
        namespace: Option<String>,
        filter: Filter,
    },
    Log(LogSource),
    MayAccount {
        namespace: String,
        account: String,
        access: Access,
    },
    /// What pods take from these nodes.
    Loads(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LogSource {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// Tells one run of the container from the next.
    pub run: String,
    pub previous: bool,
    pub ended: bool,
    pub lines: usize,
}

pub(super) enum Answer {
    Kinds(Arc<Discovery>),
    Object(Option<Value>),
    Objects(Listing),
    Log(Log),
    Allowed(bool),
    Loads(Loads),
    Failed(String),
}

/// A list, with an index so that 200 workloads do not each search every pod.
pub(super) struct Listing {
    pub objects: Vec<Arc<Value>>,
    /// By the UID of an object's owner, or of an event's subject.
    by_parent: HashMap<String, Vec<Arc<Value>>>,
}

impl Listing {
    pub fn new(objects: Vec<Arc<Value>>) -> Self {
        let mut by_parent: HashMap<String, Vec<Arc<Value>>> = HashMap::new();
        for object in &objects {
            for parent in object
                .items("metadata.ownerReferences")
                .iter()
                .chain(object.get("involvedObject"))
            {
                by_parent
                    .entry(parent.text("uid").to_owned())
                    .or_default()
                    .push(object.clone());
            }
        }
        Self { objects, by_parent }
    }

    pub fn under(&self, uid: &str) -> &[Arc<Value>] {
        self.by_parent.get(uid).map_or(&[], Vec::as_slice)
    }
}
