//! The rules that keep a pod off a node.

use serde_json::{Value, json};

use super::load::{Amounts, HostPort, Load, host_ports, requests};
use crate::k8s::selector;
use crate::k8s::{pod, quantity};
use crate::manifest::Json;

const AFFINITY: &str = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
const CORDON: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FilterFailure {
    /// The pod names another node.
    NodeName(String),
    Selector {
        key: String,
        wanted: String,
        actual: Option<String>,
    },
    /// `term` is in words, such as `kubernetes.io/arch NotIn [arm64]`.
    Affinity {
        key: String,
        term: String,
        actual: Option<String>,
    },
    Taint {
        key: String,
        value: String,
        effect: String,
    },
    Cordoned,
    TooLarge {
        resource: String,
        wanted: i128,
        allocatable: i128,
    },
    NoRoom {
        resource: String,
        wanted: i128,
        free: i128,
    },
    HostPort {
        port: String,
        holder: String,
    },
}

impl FilterFailure {
    /// Whether it marks a state that nodes leave by themselves: starting, recovering or being serviced.
    pub fn is_transient(&self) -> bool {
        const SIGNS: [&str; 9] = [
            "notready",
            "uninitialized",
            "unregistered",
            "startup",
            "readiness",
            "bootstrap",
            "initializing",
            "clusterautoscaler",
            "shutdown",
        ];
        match self {
            Self::Taint { key, .. } => {
                let letters = key.to_lowercase().replace(['-', '_'], "");
                key.starts_with("node.kubernetes.io/")
                    || SIGNS.iter().any(|sign| letters.contains(sign))
            }
            other => *other == Self::Cordoned,
        }
    }

    /// Whether the pod is not meant for the node, as opposed to finding it full.
    pub fn is_placement(&self) -> bool {
        !matches!(
            self,
            Self::TooLarge { .. } | Self::NoRoom { .. } | Self::HostPort { .. }
        )
    }
}

/// What a pod or a template asks of a node.
pub(crate) struct Needs<'a> {
    pod: &'a Value,
    requests: Amounts,
    ports: Vec<HostPort>,
}

impl<'a> Needs<'a> {
    pub fn of(pod: &'a Value) -> Self {
        let mut requests = requests(pod);
        requests.insert("pods".into(), 1000);
        Self {
            pod,
            requests,
            ports: host_ports(pod),
        }
    }

    /// Everything that keeps the pod off the node; empty if it fits. Rules between pods are not judged.
    pub fn obstacles(&self, node: &Value, load: &Load) -> Vec<FilterFailure> {
        let named = self.pod.text("spec.nodeName");
        if !named.is_empty() && named != node.name() {
            return vec![FilterFailure::NodeName(named.to_owned())];
        }
        let mut obstacles: Vec<_> = self
            .unmet_selectors(node)
            .chain(self.unmet_affinity(node))
            .collect();
        obstacles.extend(self.untolerated(node));
        for (resource, wanted, allocatable, free) in self.room(node, load) {
            let resource = resource.to_owned();
            if wanted > allocatable {
                obstacles.push(FilterFailure::TooLarge {
                    resource,
                    wanted,
                    allocatable,
                });
            } else if wanted > free {
                obstacles.push(FilterFailure::NoRoom {
                    resource,
                    wanted,
                    free,
                });
            }
        }
        obstacles.extend(self.ports.iter().filter_map(|port| {
            let holder = load.holder_of(port)?.to_owned();
            Some(FilterFailure::HostPort {
                port: format!("{}/{}", port.number, port.protocol),
                holder,
            })
        }));
        obstacles
    }

    /// How many such pods the node has room for, and what runs out first.
    pub fn copies(&self, node: &Value, load: &Load) -> (i128, String) {
        let by_resource = self
            .room(node, load)
            .map(|(resource, wanted, _, free)| (free / wanted, resource.to_owned()));
        let by_port = self
            .ports
            .iter()
            .map(|port| (1, format!("host port {}", port.number)));
        by_resource
            .chain(by_port)
            .min()
            .unwrap_or((i128::MAX, String::new()))
    }

    /// Each resource with what is wanted, allocatable and free. A node that reports nothing yet is not judged.
    fn room<'b>(
        &'b self,
        node: &'b Value,
        load: &'b Load,
    ) -> impl Iterator<Item = (&'b str, i128, i128, i128)> {
        let reported = node
            .at("status.allocatable")
            .as_object()
            .filter(|all| !all.is_empty());
        self.requests.iter().filter_map(move |(resource, wanted)| {
            let allocatable = reported?
                .get(resource)
                .and_then(quantity::millis)
                .unwrap_or_default();
            let free = allocatable
                .saturating_sub(load.requested.get(resource).copied().unwrap_or_default());
            Some((resource.as_str(), *wanted, allocatable, free.max(0)))
        })
    }

    fn unmet_selectors(&self, node: &Value) -> impl Iterator<Item = FilterFailure> {
        self.pod
            .entries("spec.nodeSelector")
            .filter_map(|(key, wanted)| {
                let (wanted, actual) = (wanted.as_str()?, node.label(key));
                (actual != Some(wanted)).then(|| FilterFailure::Selector {
                    key: key.clone(),
                    wanted: wanted.to_owned(),
                    actual: actual.map(Into::into),
                })
            })
    }

    /// One term is enough, so this gives what is missing from the nearest.
    fn unmet_affinity(&self, node: &Value) -> Vec<FilterFailure> {
        let terms = self.pod.at(AFFINITY).items("nodeSelectorTerms");
        if terms.is_empty() {
            return Vec::new();
        }
        let fields = json!({"metadata.name": node.name()});
        let unmet = |term: &Value| {
            let by_label = term
                .items("matchExpressions")
                .iter()
                .map(|rule| (rule, node.at("metadata.labels")));
            let rules =
                by_label.chain(term.items("matchFields").iter().map(|rule| (rule, &fields)));
            let failing = rules.filter(|(rule, values)| !selector::term_holds(rule, values));
            failing
                .map(|(rule, values)| affinity_obstacle(rule, values))
                .collect::<Vec<_>>()
        };
        // An empty term matches no node, so it is no way in beside the others.
        let written = |term: &&Value| {
            !term.items("matchExpressions").is_empty() || !term.items("matchFields").is_empty()
        };
        terms
            .iter()
            .filter(written)
            .map(unmet)
            .min_by_key(Vec::len)
            .unwrap_or_default()
    }

    fn untolerated(&self, node: &Value) -> Vec<FilterFailure> {
        // A pod that names its node passes the scheduler by, and the kubelet minds only NoExecute.
        let scheduled = self.pod.text("spec.nodeName").is_empty();
        let cordon = (node.is_true("spec.unschedulable"))
            .then(|| json!({"key": CORDON, "effect": "NoSchedule"}));
        let taints = node
            .items("spec.taints")
            .iter()
            .filter(|taint| taint.text("key") != CORDON)
            .chain(&cordon);
        taints
            .filter(|taint| {
                taint.text("effect") == "NoExecute"
                    || (scheduled && taint.text("effect") == "NoSchedule")
            })
            .filter(|taint| {
                !self
                    .pod
                    .items("spec.tolerations")
                    .iter()
                    .any(|toleration| tolerates(toleration, taint))
            })
            .map(|taint| {
                match ["key", "value", "effect"].map(|field| taint.text(field).to_owned()) {
                    [key, ..] if key == CORDON => FilterFailure::Cordoned,
                    [key, value, effect] => FilterFailure::Taint { key, value, effect },
                }
            })
            .collect()
    }
}

fn affinity_obstacle(rule: &Value, values: &Value) -> FilterFailure {
    let key = rule.text("key");
    let listed = rule.texts("values").collect::<Vec<_>>().join(", ");
    let listed = if listed.is_empty() {
        listed
    } else {
        format!(" [{listed}]")
    };
    let actual = values.get(key).and_then(Value::as_str).map(Into::into);
    FilterFailure::Affinity {
        key: key.to_owned(),
        term: format!("{key} {}{listed}", rule.text("operator")),
        actual,
    }
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers =
        |field| toleration.text(field).is_empty() || toleration.text(field) == taint.text(field);
    let by_value = matches!(toleration.text("operator"), "" | "Equal");
    covers("effect")
        && covers("key")
        && (!by_value || toleration.text("value") == taint.text("value"))
}
