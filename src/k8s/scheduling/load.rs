//! What pods take from a node, counted as the scheduler counts it.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::json::Json;
use crate::k8s::policy::{Amounts, ONE, PodResources, add_amounts, scale_amounts};
use crate::k8s::{Container, ContainerPort, Pod};

/// What a pod or a template requests.
pub(crate) fn requests(pod: &Value) -> Amounts {
    PodResources(Pod(pod)).requests()
}

/// What a pod requests, and its place among the node's `pods`.
pub(super) fn footprint(pod: Pod<'_>) -> Amounts {
    let mut requests = PodResources(pod).requests();
    requests.insert("pods".into(), ONE);
    requests
}

/// A port of the node that a pod listens on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HostPort {
    pub number: i64,
    pub protocol: String,
    /// `None` for every address of the node.
    address: Option<String>,
}

impl HostPort {
    fn of(pod: Pod<'_>, port: ContainerPort<'_>) -> Option<Self> {
        let number = match port.host_port() {
            Some(number @ 1..) => number,
            _ if pod.uses_host_network() => port.number()?,
            _ => return None,
        };
        let address = match port.host_ip() {
            "" | "0.0.0.0" => None,
            address => Some(address.to_owned()),
        };
        Some(Self {
            number,
            protocol: port.protocol().to_owned(),
            address,
        })
    }

    fn clashes_with(&self, other: &Self) -> bool {
        let same_address =
            self.address.is_none() || other.address.is_none() || self.address == other.address;
        self.number == other.number && self.protocol == other.protocol && same_address
    }
}

/// The ports that a pod or a template holds for as long as it runs.
pub(crate) fn host_ports(pod: &Value) -> Vec<HostPort> {
    let pod = Pod(pod);
    let ports = pod.long_running_containers().flat_map(Container::ports);
    ports.filter_map(|port| HostPort::of(pod, port)).collect()
}

/// What is taken on one node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Load {
    pub requested: Amounts,
    /// By number, each with its holder as `namespace/name`.
    ports: BTreeMap<i64, Vec<(HostPort, String)>>,
}

impl Load {
    /// What one pod takes.
    pub fn of(pod: &Value) -> Self {
        let mut ports: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for port in host_ports(pod) {
            let holder = format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name());
            ports.entry(port.number).or_default().push((port, holder));
        }
        Self {
            requested: footprint(Pod(pod)),
            ports,
        }
    }

    /// What this many such pods take together.
    pub fn times(mut self, copies: i128) -> Self {
        self.requested = scale_amounts(self.requested, copies);
        self
    }

    pub fn add(&mut self, other: &Self) {
        add_amounts(&mut self.requested, &other.requested);
        for (number, held) in &other.ports {
            self.ports
                .entry(*number)
                .or_default()
                .extend_from_slice(held);
        }
    }

    pub(super) fn holder_of(&self, port: &HostPort) -> Option<&str> {
        let mut held = self.ports.get(&port.number)?.iter();
        let (_, holder) = held.find(|(taken, _)| taken.clashes_with(port))?;
        Some(holder)
    }
}

/// What is taken on each node. An empty one judges pods against empty nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loads(HashMap<String, Load>);

impl Loads {
    /// Counts a live pod, unless it is finished or on no node.
    pub fn count(&mut self, pod: &Value) {
        let node = Pod(pod).node_name();
        if !node.is_empty() && !Pod(pod).has_finished() {
            self.add(node, &Load::of(pod));
        }
    }

    pub fn add(&mut self, node: &str, load: &Load) {
        self.0.entry(node.to_owned()).or_default().add(load);
    }

    pub fn on(&self, node: &str) -> &Load {
        static EMPTY: Load = Load {
            requested: Amounts::new(),
            ports: BTreeMap::new(),
        };
        self.0.get(node).unwrap_or(&EMPTY)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listening(port: Value) -> Value {
        json!({"spec": {"hostNetwork": true, "containers": [{"ports": [port]}]}})
    }

    #[test]
    fn ports_clash_only_on_one_address_and_protocol() {
        let load = Load::of(&listening(
            json!({"containerPort": 53, "hostIP": "10.0.0.1"}),
        ));
        for (port, clashes) in [
            (json!({"containerPort": 53}), true),
            (json!({"containerPort": 53, "protocol": "UDP"}), false),
            (json!({"containerPort": 53, "hostIP": "10.0.0.2"}), false),
        ] {
            let wanted = &host_ports(&listening(port))[0];
            assert_eq!(load.holder_of(wanted).is_some(), clashes, "{wanted:?}");
        }
    }
}
