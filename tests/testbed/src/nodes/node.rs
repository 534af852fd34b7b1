//! The description of a node.

use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::{Value, json};

use crate::api::Api;
use crate::wait::{name_of, now};

const KUBELET_PORT: u16 = 10250;

/// A ready Linux amd64 node with room for every test, until told otherwise.
#[derive(Clone)]
pub struct Node {
    object: Value,
    status: Value,
}

impl Node {
    pub fn new(name: &str) -> Self {
        static NEXT: AtomicU8 = AtomicU8::new(1);
        let address = format!("10.77.0.{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let object = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"taints": []}});
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            "nodeInfo": {"operatingSystem": "linux", "containerRuntimeVersion": "containerd://2.0.0"},
            "conditions": [],
        });
        Self { object, status }
            .label("kubernetes.io/hostname", name)
            .label("kubernetes.io/os", "linux")
            .arch("amd64")
            .version("v1.34.3")
            .capacity("cpu", "256")
            .capacity("memory", "1Ti")
            .capacity("ephemeral-storage", "1Ti")
            .capacity("pods", "10000")
            .condition(
                "Ready",
                "True",
                "KubeletReady",
                "kubelet is posting ready status",
            )
    }

    pub fn arch(mut self, arch: &str) -> Self {
        self.status["nodeInfo"]["architecture"] = json!(arch);
        self.label("kubernetes.io/arch", arch)
    }

    /// The kubelet's version, such as `v1.34.3+k3s1`.
    pub fn version(mut self, version: &str) -> Self {
        self.status["nodeInfo"]["kubeletVersion"] = json!(version);
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.object["metadata"]["labels"][key] = json!(value);
        self
    }

    pub fn taint(mut self, key: &str, value: &str, effect: &str) -> Self {
        let taints = self.object["spec"]["taints"]
            .as_array_mut()
            .expect("set by new");
        taints.push(json!({"key": key, "value": value, "effect": effect}));
        self
    }

    /// Sets what is allocatable too.
    pub fn capacity(mut self, resource: &str, quantity: &str) -> Self {
        self.status["capacity"][resource] = json!(quantity);
        self.status["allocatable"][resource] = json!(quantity);
        self
    }

    pub fn cordoned(mut self) -> Self {
        self.object["spec"]["unschedulable"] = json!(true);
        self.taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
    }

    pub fn not_ready(self, message: &str) -> Self {
        let node = self.taint("node.kubernetes.io/not-ready", "", "NoSchedule");
        node.condition("Ready", "False", "KubeletNotReady", message)
    }

    pub fn condition(mut self, kind: &str, status: &str, reason: &str, message: &str) -> Self {
        let conditions = self.status["conditions"]
            .as_array_mut()
            .expect("set by new");
        conditions.retain(|condition| condition["type"] != kind);
        conditions.push(json!({
            "type": kind, "status": status, "reason": reason, "message": message,
            "lastHeartbeatTime": now(), "lastTransitionTime": now(),
        }));
        self
    }

    pub(crate) fn register(&self, api: &Api) {
        api.apply_value(&self.object);
        api.patch_status("Node", "", name_of(&self.object), self.status.clone());
    }
}
