//! A LimitRange, and the defaults that it fills in.

use serde_json::Value;

use super::resources::{Amounts, PodResources, amounts};
use crate::json::Json;
use crate::k8s::Pod;

/// A view of a LimitRange.
#[derive(Clone, Copy)]
pub(crate) struct LimitRange<'a>(pub &'a Value);

impl<'a> LimitRange<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn container_rules(self) -> impl Iterator<Item = LimitRule<'a>> {
        self.rules("Container")
    }

    pub fn pod_rules(self) -> impl Iterator<Item = LimitRule<'a>> {
        self.rules("Pod")
    }

    fn rules(self, limit_type: &'static str) -> impl Iterator<Item = LimitRule<'a>> {
        let rules = self.0.items("spec.limits").iter();
        rules
            .filter(move |rule| rule.text("type") == limit_type)
            .map(LimitRule)
    }
}

/// An entry of a LimitRange's `limits`.
#[derive(Clone, Copy)]
pub(crate) struct LimitRule<'a>(&'a Value);

impl LimitRule<'_> {
    pub fn min(self) -> Amounts {
        amounts(self.0.at("min"))
    }

    pub fn max(self) -> Amounts {
        amounts(self.0.at("max"))
    }

    pub fn default_limits(self) -> Amounts {
        amounts(self.0.at("default"))
    }

    /// The most that a limit may be, as a multiple of its request.
    pub fn max_ratio(self) -> Amounts {
        amounts(self.0.at("maxLimitRequestRatio"))
    }

    /// A range that is not stored yet lacks the defaults that the server derives from its bounds.
    fn fill_in(self, container: &mut Value) {
        for field in ["default", "max"] {
            fill(container, "resources.limits", self.0.at(field));
        }
        for field in ["defaultRequest", "default", "max", "min"] {
            fill(container, "resources.requests", self.0.at(field));
        }
    }
}

/// Fills in requests and limits in the server's order: from the pod's own limits, then the ranges.
pub(crate) fn apply_defaults(pod: &mut Value, ranges: &[Value]) {
    for (resource, millis) in PodResources(Pod(pod)).pod_level_requests() {
        pod.map_mut("spec.resources.requests")
            .entry(resource)
            .or_insert_with(|| format!("{millis}m").into());
    }

    for list in ["initContainers", "containers"] {
        let containers = pod.map_mut("spec").get_mut(list);
        for container in containers
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let own_limits = container.at("resources.limits").clone();
            fill(container, "resources.requests", &own_limits);
            for rule in ranges
                .iter()
                .flat_map(|range| LimitRange(range).container_rules())
            {
                rule.fill_in(container);
            }
        }
    }
}

fn fill(container: &mut Value, path: &str, defaults: &Value) {
    for (resource, amount) in defaults.entries("") {
        container
            .map_mut(path)
            .entry(resource)
            .or_insert_with(|| amount.clone());
    }
}
