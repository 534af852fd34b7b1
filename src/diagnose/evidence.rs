//! What can be asked about a cluster, and the answers so far. Plain data.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::log::Log;
use crate::cluster::{Access, Discovery, Filter, Resource};
use crate::k8s::scheduling::Loads;
use crate::manifest::Json;

pub(super) type Evidence = HashMap<Question, Answer>;

/// Where answers come from: a cluster, or a capture of one.
pub(super) trait EvidenceSource {
    fn now(&self) -> Timestamp;

    /// The answers so far.
    fn evidence(&self) -> &Evidence;

    /// Answers those questions that are new or stale, and says whether there were any.
    async fn gather(&mut self, questions: &[Question]) -> bool;
}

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
    /// The kubelet's count of processes that the kernel has killed for memory, on this node.
    MemoryKills(String),
    Listens(PodPort),
    ManifestLine(FileLine),
}

/// A port of a running container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PodPort {
    pub namespace: String,
    pub pod: String,
    /// Tells one run of the container from the next.
    pub run: String,
    pub port: u16,
}

/// A line of a file in a ConfigMap, to be found in the manifest that holds the ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct FileLine {
    pub manifest: Arc<str>,
    /// Where the ConfigMap starts.
    pub start: usize,
    pub key: String,
    pub number: usize,
    pub text: String,
}

/// By namespace, pod and container. Only counts above zero are kept.
pub(super) type MemoryKills = HashMap<[String; 3], u64>;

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
    MemoryKills(MemoryKills),
    /// When a port-forward was answered. `None` if it was refused.
    Listens(Option<Timestamp>),
    ManifestLine(Option<usize>),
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
            let owners = object.items("metadata.ownerReferences").iter();
            for parent in owners.chain(object.get("involvedObject")) {
                let children = by_parent.entry(parent.text("uid").to_owned());
                children.or_default().push(object.clone());
            }
        }
        Self { objects, by_parent }
    }

    pub fn under(&self, uid: &str) -> &[Arc<Value>] {
        self.by_parent.get(uid).map_or(&[], Vec::as_slice)
    }
}
