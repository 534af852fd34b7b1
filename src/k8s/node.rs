//! A Node.

use serde_json::Value;

use crate::json::Json;

/// A view of a Node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node<'a>(pub &'a Value);

impl<'a> Node<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("metadata.name")
    }

    pub fn labels(self) -> &'a Value {
        self.0.at("metadata.labels")
    }

    pub fn taints(self) -> &'a [Value] {
        self.0.items("spec.taints")
    }

    pub fn is_cordoned(self) -> bool {
        self.0.is_true("spec.unschedulable")
    }

    pub fn provider_id(self) -> &'a str {
        self.0.text("spec.providerID")
    }

    pub fn allocatable(self) -> &'a Value {
        self.0.at("status.allocatable")
    }

    pub fn architecture(self) -> &'a str {
        self.0.text("status.nodeInfo.architecture")
    }

    pub fn operating_system(self) -> &'a str {
        self.0.text("status.nodeInfo.operatingSystem")
    }

    pub fn kubelet_version(self) -> &'a str {
        self.0.text("status.nodeInfo.kubeletVersion")
    }

    pub fn is_ready(self) -> bool {
        self.0.condition_is("Ready", "True")
    }
}
