//! What pods and nodes say about where a pod may go.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::objects::Placement;
use crate::k8s::{Node, Pod, selector};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

impl<'a> Placement<'a> {
    /// As admission set it from the PriorityClass.
    pub fn priority(self) -> i64 {
        self.0.int("spec.priority").unwrap_or_default()
    }

    pub fn has_own_scheduler(self) -> bool {
        !matches!(Pod(self.0).scheduler_name(), "" | "default-scheduler")
    }

    /// The terms of its required node affinity, of which a node must meet one.
    pub fn node_selector_terms(self) -> &'a [Value] {
        let required = Pod(self.0).affinity().at("nodeAffinity").at(REQUIRED);
        required.items("nodeSelectorTerms")
    }

    /// The topology keys over which required anti-affinity keeps its own replicas apart.
    pub fn exclusive_topology_keys(self) -> impl Iterator<Item = &'a str> {
        let terms = Pod(self.0).affinity().at("podAntiAffinity").items(REQUIRED);
        terms
            .iter()
            .filter(move |term| self.is_repelled_by(term))
            .map(|term| term.text("topologyKey"))
    }

    pub fn tolerates(self, taint: Taint<'_>) -> bool {
        Pod(self.0).tolerations().iter().any(|toleration| {
            let key = toleration.text("key");
            let effect = toleration.text("effect");
            let compares_value = matches!(toleration.text("operator"), "" | "Equal");

            (key.is_empty() || key == taint.key)
                && (effect.is_empty() || effect == taint.effect)
                && (!compares_value || toleration.text("value") == taint.value)
        })
    }

    fn is_repelled_by(self, term: &Value) -> bool {
        let is_narrowed = !term.items("namespaces").is_empty()
            || !term.items("mismatchLabelKeys").is_empty()
            || !term.at("namespaceSelector").is_null();
        let selector = term.at("labelSelector");
        !is_narrowed && selector.is_object() && selector::selects(selector, Pod(self.0).labels())
    }
}

/// An entry of a node's `taints`.
#[derive(Clone, Copy)]
pub(crate) struct Taint<'a> {
    pub key: &'a str,
    pub value: &'a str,
    pub effect: &'a str,
}

impl<'a> Taint<'a> {
    pub fn all(node: Node<'a>) -> impl Iterator<Item = Self> {
        node.taints().iter().map(|taint| Self {
            key: taint.text("key"),
            value: taint.text("value"),
            effect: taint.text("effect"),
        })
    }
}

/// What a node reports about its machine and software.
#[derive(Clone, Copy)]
pub(crate) struct NodeInfo<'a>(pub Node<'a>);

impl<'a> NodeInfo<'a> {
    pub fn capacity(self) -> &'a Value {
        self.0.0.at("status.capacity")
    }

    pub fn os_image(self) -> &'a str {
        self.0.0.text("status.nodeInfo.osImage")
    }

    /// Such as `containerd`, without its version.
    pub fn container_runtime(self) -> Option<&'a str> {
        let version = self.0.0.text("status.nodeInfo.containerRuntimeVersion");
        version.split_once("://").map(|(runtime, _)| runtime)
    }
}

/// A view of a PriorityClass.
#[derive(Clone, Copy)]
pub(crate) struct PriorityClass<'a>(pub &'a Value);

impl<'a> PriorityClass<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn value(self) -> Option<i64> {
        self.0.int("value")
    }

    pub fn is_default(self) -> bool {
        self.0.is_true("globalDefault")
    }
}
