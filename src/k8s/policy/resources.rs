//! What a pod requests and is limited to, counted as Kubernetes counts it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::json::Json;
use crate::k8s::{Container, Pod, quantity};

/// Thousandths of each resource, by its name.
pub(crate) type Amounts = BTreeMap<String, i128>;

/// One whole unit, such as one pod, in thousandths.
pub(crate) const ONE: i128 = 1000;

/// Reads a map of quantities, leaving out those that are not valid.
pub(crate) fn amounts(quantities: &Value) -> Amounts {
    quantities
        .entries("")
        .filter_map(|(name, amount)| Some((name.clone(), quantity::millis(amount)?)))
        .collect()
}

pub(crate) fn add_amounts(total: &mut Amounts, more: &Amounts) {
    merge(total, more, i128::saturating_add);
}

/// What this many copies take.
pub(crate) fn scale_amounts(mut each: Amounts, copies: i128) -> Amounts {
    for amount in each.values_mut() {
        *amount = amount.saturating_mul(copies);
    }
    each
}

fn merge(total: &mut Amounts, other: &Amounts, combine: fn(i128, i128) -> i128) {
    for (name, amount) in other {
        let known = total.entry(name.clone()).or_default();
        *known = combine(*known, *amount);
    }
}

/// The resources of a pod or a template, whether its containers or `spec.resources` state them.
#[derive(Clone, Copy)]
pub(crate) struct PodResources<'a>(pub Pod<'a>);

impl<'a> PodResources<'a> {
    /// What the scheduler and quotas count: with the runtime's overhead, and without zeros.
    pub fn requests(self) -> Amounts {
        let mut total = self.requests_without_overhead();
        add_amounts(&mut total, &self.overhead());
        total.retain(|_, amount| *amount > 0);
        total
    }

    /// What a LimitRange counts.
    pub fn requests_without_overhead(self) -> Amounts {
        let mut total = self.container_total(container_requests);
        total.extend(self.pod_level_requests());
        total
    }

    /// What quotas count. The overhead is added only to what has a limit.
    pub fn limits(self) -> Amounts {
        let mut total = self.limits_without_overhead();
        let mut overhead = self.overhead();
        overhead.retain(|name, _| total.get(name).is_some_and(|limit| *limit > 0));
        add_amounts(&mut total, &overhead);
        total
    }

    /// What a LimitRange counts.
    pub fn limits_without_overhead(self) -> Amounts {
        let mut total = self.container_total(|container| amounts(container.limits()));
        total.extend(self.pod_level("limits"));
        total
    }

    pub fn has_pod_level(self) -> bool {
        !self.pod_level("requests").is_empty() || !self.pod_level("limits").is_empty()
    }

    /// Whether its quality of service class is BestEffort.
    pub fn is_best_effort(self) -> bool {
        let mut stated = self
            .requests_without_overhead()
            .into_iter()
            .chain(self.limits_without_overhead());
        !stated.any(|(name, amount)| amount > 0 && matches!(name.as_str(), "cpu" | "memory"))
    }

    /// The pod-level requests, with the server's defaults. Once there is a pod-level limit, a
    /// missing request is the containers' total or, if they request none, the limit.
    pub(super) fn pod_level_requests(self) -> Amounts {
        let mut requests = self.pod_level("limits");
        if !requests.is_empty() {
            let mut of_containers = self.container_total(container_requests);
            of_containers.retain(|name, _| matches!(name.as_str(), "cpu" | "memory"));
            requests.extend(of_containers);
        }

        requests.extend(self.pod_level("requests"));
        requests
    }

    fn pod_level(self, field: &str) -> Amounts {
        let mut stated = amounts(self.spec().at("resources").at(field));
        stated.retain(|name, _| {
            matches!(name.as_str(), "cpu" | "memory") || name.starts_with("hugepages-")
        });
        stated
    }

    fn overhead(self) -> Amounts {
        amounts(self.spec().at("overhead"))
    }

    fn spec(self) -> &'a Value {
        self.0.0.at("spec")
    }

    /// The most that the containers take at any one time, given what each takes.
    fn container_total(self, of_container: fn(Container<'_>) -> Amounts) -> Amounts {
        let mut running = Amounts::new();
        let mut while_starting = Amounts::new();
        for container in self.0.init_containers() {
            let mut with_sidecars = of_container(container);
            add_amounts(&mut with_sidecars, &running);
            merge(&mut while_starting, &with_sidecars, i128::max);
            if container.is_sidecar() {
                running = with_sidecars;
            }
        }

        for container in self.0.app_containers() {
            add_amounts(&mut running, &of_container(container));
        }
        merge(&mut running, &while_starting, i128::max);
        running
    }
}

/// A limit with no request beside it is the request too.
fn container_requests(container: Container<'_>) -> Amounts {
    let mut requests = amounts(container.limits());
    requests.extend(amounts(container.requests()));
    requests
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpu(amount: &str) -> Value {
        json!({"resources": {"requests": {"cpu": amount}}})
    }

    fn requests(spec: Value) -> Amounts {
        PodResources(Pod(&json!({"spec": spec}))).requests()
    }

    fn cpu_with_init_containers(init: Value) -> i128 {
        requests(json!({"initContainers": init, "containers": [cpu("1"), cpu("500m")]}))["cpu"]
    }

    #[test]
    fn init_containers_count_only_beside_earlier_sidecars() {
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        assert_eq!(cpu_with_init_containers(json!([cpu("1")])), 1500);
        assert_eq!(cpu_with_init_containers(json!([cpu("3"), sidecar])), 3000);
        assert_eq!(cpu_with_init_containers(json!([sidecar, cpu("3")])), 4000);
        assert_eq!(cpu_with_init_containers(json!([sidecar])), 2500);
    }

    #[test]
    fn a_pod_level_limit_is_the_request_only_where_nothing_else_is() {
        let limited = json!({"limits": {"cpu": "4"}});
        let both = json!({"limits": {"cpu": "4"}, "requests": {"cpu": "2"}});
        for (resources, container, expected) in [
            (&limited, json!({}), 4000),
            (&limited, cpu("1"), 1000),
            (&both, cpu("1"), 2000),
        ] {
            let spec = json!({"resources": resources, "containers": [container]});
            assert_eq!(requests(spec)["cpu"], expected);
        }
    }

    #[test]
    fn overhead_is_added_only_to_what_has_a_limit() {
        let pod = json!({"spec": {
            "resources": {"limits": {"cpu": "4"}},
            "overhead": {"cpu": "1", "memory": "1Mi"},
            "containers": [{"resources": {"limits": {"cpu": "1"}}}],
        }});
        let expected = Amounts::from([("cpu".into(), 5000)]);
        assert_eq!(PodResources(Pod(&pod)).limits(), expected);
    }
}
