//! A namespace of one test's own.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::api::parse_yaml;
use crate::cluster::{Cluster, shared};
use crate::wait::eventually;

/// A name that no other test of this process gets. All have one length, so none contains another.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{:05}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A new namespace in the shared cluster.
pub fn namespace() -> Namespace<'static> {
    shared().namespace()
}

/// Has the calls of [`crate::Api`] without their namespace argument, and prints as its name.
pub struct Namespace<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
}

impl Cluster {
    /// Makes a new namespace, ready for pods.
    pub fn namespace(&self) -> Namespace<'_> {
        let name = unique("test");
        self.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        self.wait_for("ServiceAccount", &name, "default", |_| true);
        self.wait_for("ConfigMap", &name, "kube-root-ca.crt", |_| true);
        Namespace {
            cluster: self,
            name,
        }
    }
}

impl Namespace<'_> {
    /// Objects that name no namespace go into this one.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Vec<Value> {
        parse_yaml(yaml)
            .iter()
            .map(|object| self.apply_value(object))
            .collect()
    }

    #[track_caller]
    pub fn apply_value(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let namespaced = eventually(&format!("the kind {}", object["kind"]), || {
            self.cluster.is_namespaced(&object).ok()
        });
        if namespaced && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = json!(self.name);
        }
        self.cluster.apply_value(&object)
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.cluster.get(kind, &self.name, name)
    }

    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        self.cluster.find(kind, &self.name, name)
    }

    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> bool {
        self.cluster.exists(kind, &self.name, name)
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.cluster.list(kind, &self.name)
    }

    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.cluster.patch(kind, &self.name, name, patch)
    }

    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        self.cluster.patch_status(kind, &self.name, name, status)
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.cluster.delete(kind, &self.name, name);
    }

    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.cluster.wait_for(kind, &self.name, name, test)
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        self.cluster.wait_gone(kind, &self.name, name);
    }
}

impl fmt::Display for Namespace<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
