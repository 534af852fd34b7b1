//! What pods take from a node, counted as the scheduler counts it.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::k8s::quantity;
use crate::manifest::Json;

/// Thousandths of each resource, by its name.
pub(crate) type Amounts = BTreeMap<String, i128>;

pub(crate) fn amounts(quantities: &Value) -> Amounts {
    quantities
        .entries("")
        .filter_map(|(name, amount)| Some((name.clone(), quantity::millis(amount)?)))
        .collect()
}

fn merge(into: &mut Amounts, other: &Amounts, combine: fn(i128, i128) -> i128) {
    for (name, amount) in other {
        let total = into.entry(name.clone()).or_default();
        *total = combine(*total, *amount);
    }
}

fn is_sidecar(init_container: &Value) -> bool {
    init_container.text("restartPolicy") == "Always"
}

/// The most that a pod's containers take at any one time, given what each takes.
pub(crate) fn pod_total(pod: &Value, of_container: impl Fn(&Value) -> Amounts) -> Amounts {
    let (mut running, mut starting) = (Amounts::new(), Amounts::new());
    for container in pod.items("spec.initContainers") {
        let mut own = of_container(container);
        merge(&mut own, &running, i128::saturating_add);
        merge(&mut starting, &own, i128::max);
        if is_sidecar(container) {
            running = own;
        }
    }
    for container in pod.items("spec.containers") {
        merge(&mut running, &of_container(container), i128::saturating_add);
    }
    merge(&mut running, &starting, i128::max);
    running
}

/// What a pod or a template requests. A limit with no request beside it is the request too.
pub(crate) fn requests(pod: &Value) -> Amounts {
    let mut total = pod_total(pod, |container| {
        let mut own = amounts(container.at("resources.limits"));
        own.extend(amounts(container.at("resources.requests")));
        own
    });
    total.extend(amounts(pod.at("spec.resources.requests")));
    merge(
        &mut total,
        &amounts(pod.at("spec.overhead")),
        i128::saturating_add,
    );
    total.retain(|_, amount| *amount > 0);
    total
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HostPort {
    pub number: i64,
    pub protocol: String,
    /// `None` for every address of the node.
    address: Option<String>,
}

impl HostPort {
    fn clashes_with(&self, other: &Self) -> bool {
        let same_address =
            self.address.is_none() || other.address.is_none() || self.address == other.address;
        self.number == other.number && self.protocol == other.protocol && same_address
    }
}

pub(crate) fn host_ports(pod: &Value) -> Vec<HostPort> {
    let sidecars = pod
        .items("spec.initContainers")
        .iter()
        .filter(|container| is_sidecar(container));
    let ports = sidecars
        .chain(pod.items("spec.containers"))
        .flat_map(|container| container.items("ports"));
    let on_host = |port: &Value| {
        let implied = port
            .int("containerPort")
            .filter(|_| pod.is_true("spec.hostNetwork"));
        Some(HostPort {
            number: port
                .int("hostPort")
                .filter(|number| *number > 0)
                .or(implied)?,
            protocol: port.at("protocol").as_str().unwrap_or("TCP").to_owned(),
            address: Some(port.text("hostIP"))
                .filter(|address| !matches!(*address, "" | "0.0.0.0"))
                .map(Into::into),
        })
    };
    ports.filter_map(on_host).collect()
}

/// What is taken on one node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Load {
    pub requested: Amounts,
    /// Each with its holder, as `namespace/name`.
    ports: Vec<(HostPort, String)>,
}

impl Load {
    /// What one pod takes, its place among the node's `pods` included.
    pub fn of(pod: &Value) -> Self {
        let holder = || format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name());
        let mut requested = requests(pod);
        requested.insert("pods".into(), 1000);
        Self {
            requested,
            ports: host_ports(pod)
                .into_iter()
                .map(|port| (port, holder()))
                .collect(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        merge(&mut self.requested, &other.requested, i128::saturating_add);
        self.ports.extend_from_slice(&other.ports);
    }

    pub(super) fn holder_of(&self, port: &HostPort) -> Option<&str> {
        self.ports
            .iter()
            .find(|(taken, _)| taken.clashes_with(port))
            .map(|(_, holder)| holder.as_str())
    }
}

/// What is taken on each node. An empty one judges pods against empty nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loads(HashMap<String, Load>);

impl Loads {
    /// Counts a live pod, unless it is finished or on no node.
    pub fn count(&mut self, pod: &Value) {
        let node = pod.text("spec.nodeName");
        if !node.is_empty() && !matches!(pod.text("status.phase"), "Succeeded" | "Failed") {
            self.add(node, &Load::of(pod));
        }
    }

    pub fn add(&mut self, node: &str, load: &Load) {
        self.0.entry(node.to_owned()).or_default().add(load);
    }

    pub fn on(&self, node: &str) -> &Load {
        static EMPTY: Load = Load {
            requested: Amounts::new(),
            ports: Vec::new(),
        };
        self.0.get(node).unwrap_or(&EMPTY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn cpu(amount: &str) -> Value {
        json!({"resources": {"requests": {"cpu": amount}}})
    }

    #[test]
    fn init_containers_count_only_beside_earlier_sidecars() {
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        let pod = |init: Value| json!({"spec": {"initContainers": init, "containers": [cpu("1"), cpu("500m")]}});
        assert_eq!(requests(&pod(json!([cpu("1")])))["cpu"], 1500);
        assert_eq!(requests(&pod(json!([cpu("3"), sidecar])))["cpu"], 3000);
        assert_eq!(requests(&pod(json!([sidecar, cpu("3")])))["cpu"], 4000);
        assert_eq!(requests(&pod(json!([sidecar])))["cpu"], 2500);
    }

    #[test]
    fn ports_clash_only_on_one_address_and_protocol() {
        let pod =
            |port: Value| json!({"spec": {"hostNetwork": true, "containers": [{"ports": [port]}]}});
        let load = Load::of(&pod(json!({"containerPort": 53, "hostIP": "10.0.0.1"})));
        let clashes = |port| load.holder_of(&host_ports(&pod(port))[0]).is_some();
        assert!(clashes(json!({"containerPort": 53})));
        assert!(!clashes(json!({"containerPort": 53, "protocol": "UDP"})));
        assert!(!clashes(json!({"containerPort": 53, "hostIP": "10.0.0.2"})));
    }
}
