//! The rules that keep a pod off a node.

use serde_json::{Value, json};

use super::load::{HostPort, Load, footprint, host_ports};
use crate::json::Json;
use crate::k8s::objects::Placement;
use crate::k8s::policy::{Amounts, Taint};
use crate::k8s::{Node, Pod, quantity, selector};

/// How the scheduler sees a cordoned node.
const CORDON: Taint<'static> = Taint {
    key: "node.kubernetes.io/unschedulable",
    value: "",
    effect: "NoSchedule",
};

/// Words in the keys of taints that are put on a node only for a while.
const TRANSIENT_TAINT_WORDS: &[&str] = &[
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

/// One reason why a pod cannot go to one node.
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
        match self {
            Self::Taint { key, .. } => {
                let letters = key.to_lowercase().replace(['-', '_'], "");
                key.starts_with("node.kubernetes.io/")
                    || TRANSIENT_TAINT_WORDS
                        .iter()
                        .any(|word| letters.contains(word))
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
    pod: Pod<'a>,
    requests: Amounts,
    ports: Vec<HostPort>,
}

/// One resource that a pod wants, and what a node has of it.
struct Room<'a> {
    resource: &'a str,
    wanted: i128,
    allocatable: i128,
    free: i128,
}

impl Room<'_> {
    fn shortage(&self) -> Option<FilterFailure> {
        let Self {
            resource,
            wanted,
            allocatable,
            free,
        } = *self;
        if wanted > allocatable {
            let resource = resource.to_owned();
            Some(FilterFailure::TooLarge {
                resource,
                wanted,
                allocatable,
            })
        } else if wanted > free {
            let resource = resource.to_owned();
            Some(FilterFailure::NoRoom {
                resource,
                wanted,
                free,
            })
        } else {
            None
        }
    }
}

impl<'a> Needs<'a> {
    pub fn of(pod: &'a Value) -> Self {
        Self {
            pod: Pod(pod),
            requests: footprint(Pod(pod)),
            ports: host_ports(pod),
        }
    }

    /// Everything that keeps the pod off the node; empty if it fits. Rules between pods are not
    /// judged.
    pub fn obstacles(&self, node: &Value, load: &Load) -> Vec<FilterFailure> {
        let node = Node(node);
        let named = self.pod.node_name();
        if !named.is_empty() && named != node.name() {
            return vec![FilterFailure::NodeName(named.to_owned())];
        }

        let mut failures = self.unmet_selectors(node);
        failures.extend(self.unmet_affinity(node));
        failures.extend(self.untolerated(node));
        failures.extend(self.room(node, load).iter().filter_map(Room::shortage));
        failures.extend(self.taken_ports(load));
        failures
    }

    /// How many such pods the node has room for, and what runs out first.
    pub fn copies(&self, node: &Value, load: &Load) -> (i128, String) {
        let by_resource = self
            .room(Node(node), load)
            .into_iter()
            .map(|room| (room.free / room.wanted, room.resource.to_owned()));
        let by_port = self
            .ports
            .iter()
            .map(|port| (1, format!("host port {}", port.number)));

        let scarcest = by_resource.chain(by_port).min();
        scarcest.unwrap_or((i128::MAX, String::new()))
    }

    /// A node that reports nothing yet is not judged.
    fn room(&self, node: Node<'_>, load: &Load) -> Vec<Room<'_>> {
        let reported = node.allocatable();
        if reported.entries("").next().is_none() {
            return Vec::new();
        }

        let mut rooms = Vec::new();
        for (resource, &wanted) in &self.requests {
            let allocatable = reported
                .get(resource)
                .and_then(quantity::millis)
                .unwrap_or_default();
            let taken = load.requested.get(resource).copied().unwrap_or_default();
            let free = allocatable.saturating_sub(taken).max(0);
            rooms.push(Room {
                resource,
                wanted,
                allocatable,
                free,
            });
        }
        rooms
    }

    fn taken_ports(&self, load: &Load) -> Vec<FilterFailure> {
        let taken = self.ports.iter().filter_map(|port| {
            Some(FilterFailure::HostPort {
                holder: load.holder_of(port)?.to_owned(),
                port: format!("{}/{}", port.number, port.protocol),
            })
        });
        taken.collect()
    }

    fn unmet_selectors(&self, node: Node<'_>) -> Vec<FilterFailure> {
        let mut failures = Vec::new();
        for (key, wanted) in self.pod.node_selector().entries("") {
            let actual = node.0.label(key);
            if let Some(wanted) = wanted.as_str()
                && actual != Some(wanted)
            {
                failures.push(FilterFailure::Selector {
                    key: key.clone(),
                    wanted: wanted.to_owned(),
                    actual: actual.map(Into::into),
                });
            }
        }
        failures
    }

    /// One term is enough, so this gives what is missing from the nearest.
    fn unmet_affinity(&self, node: Node<'_>) -> Vec<FilterFailure> {
        let terms = Placement(self.pod.0).node_selector_terms().iter();
        let unmet = terms.filter_map(|term| unmet_requirements(term, node));
        unmet.min_by_key(Vec::len).unwrap_or_default()
    }

    fn untolerated(&self, node: Node<'_>) -> Vec<FilterFailure> {
        let cordon = node.is_cordoned().then_some(CORDON);
        Taint::all(node)
            .filter(|taint| taint.key != CORDON.key)
            .chain(cordon)
            .filter(|taint| self.is_repelled_by(*taint))
            .map(taint_failure)
            .collect()
    }

    fn is_repelled_by(&self, taint: Taint<'_>) -> bool {
        let applies = match taint.effect {
            "NoExecute" => true,
            // A pod that names its node passes the scheduler by, and the kubelet does not mind.
            "NoSchedule" => self.pod.node_name().is_empty(),
            _ => false,
        };
        applies && !Placement(self.pod.0).tolerates(taint)
    }
}

fn taint_failure(taint: Taint<'_>) -> FilterFailure {
    if taint.key == CORDON.key {
        return FilterFailure::Cordoned;
    }
    FilterFailure::Taint {
        key: taint.key.to_owned(),
        value: taint.value.to_owned(),
        effect: taint.effect.to_owned(),
    }
}

/// `None` for an empty term, which matches no node and so is no way in beside the others.
fn unmet_requirements(term: &Value, node: Node<'_>) -> Option<Vec<FilterFailure>> {
    let on_labels = term.items("matchExpressions");
    let on_fields = term.items("matchFields");
    if on_labels.is_empty() && on_fields.is_empty() {
        return None;
    }

    let fields = json!({"metadata.name": node.name()});
    let mut failures = Vec::new();
    for (requirements, values) in [(on_labels, node.labels()), (on_fields, &fields)] {
        for requirement in requirements {
            if !selector::term_holds(requirement, values) {
                failures.push(affinity_failure(requirement, values));
            }
        }
    }
    Some(failures)
}

fn affinity_failure(requirement: &Value, values: &Value) -> FilterFailure {
    let key = requirement.text("key");
    let listed: Vec<_> = requirement.texts("values").collect();
    let mut term = format!("{key} {}", requirement.text("operator"));
    if !listed.is_empty() {
        term += &format!(" [{}]", listed.join(", "));
    }

    FilterFailure::Affinity {
        key: key.to_owned(),
        term,
        actual: values.get(key).and_then(Value::as_str).map(Into::into),
    }
}
