//! The filters and measures of the `nodeResources` analyzer. `None` means not understood.

use serde_json::Value;

use super::conditions::{compare, split_operator};
use crate::json::Json;
use crate::k8s::policy::{NodeInfo, ONE};
use crate::k8s::{Node, quantity, selector};

/// The nodes that pass an analyzer's filters.
pub(super) struct Matching<'a> {
    nodes: Vec<Node<'a>>,
    filters: &'a Value,
}

/// Whether a condition holds, and a sentence on what was measured.
pub(super) struct Measured {
    pub holds: bool,
    pub seen: String,
}

impl<'a> Matching<'a> {
    pub fn of(all: &'a [Value], filters: &'a Value) -> Option<Self> {
        let mut matching = Self {
            nodes: Vec::new(),
            filters,
        };
        for node in all.iter().map(Node) {
            let mut passes = true;
            for (filter, wanted) in filters.entries("") {
                passes &= matching.passes(node, filter, wanted)?;
            }
            if passes {
                matching.nodes.push(node);
            }
        }
        Some(matching)
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// Judges `min(memoryCapacity) < 8Gi` or the like. A bare `< 3` counts nodes.
    pub fn measure(&self, when: &str) -> Option<Measured> {
        let (call, comparison) = when.split_once(')').unwrap_or(("count(", when));
        let (function, property) = call.trim().split_once('(')?;
        let actual = match function {
            "count" => self.count() as i128 * ONE,
            "min" => self
                .amounts(property)?
                .into_iter()
                .min()
                .unwrap_or_default(),
            "max" => self
                .amounts(property)?
                .into_iter()
                .max()
                .unwrap_or_default(),
            "sum" => self
                .amounts(property)?
                .into_iter()
                .fold(0, i128::saturating_add),
            _ => return None,
        };

        let (operator, bound) = split_operator(comparison);
        let shown = quantity::show(&property.to_lowercase(), actual);
        Some(Measured {
            holds: compare(operator, actual.cmp(&quantity::millis(&bound.into())?))?,
            seen: format!("{function}({property}) is {shown}."),
        })
    }

    fn passes(&self, node: Node<'_>, filter: &str, wanted: &Value) -> Option<bool> {
        Some(match filter {
            "cpuArchitecture" | "architecture" => wanted == node.architecture(),
            "selector" => {
                selector::has_labels(wanted.at("matchLabel"), node.labels())
                    && selector::selects(wanted, node.labels())
            }
            "resourceName" => NodeInfo(node).capacity().get(wanted.as_str()?).is_some(),
            property => self.amount(node, property)? >= quantity::millis(wanted)?,
        })
    }

    fn amounts(&self, property: &str) -> Option<Vec<i128>> {
        let nodes = self.nodes.iter();
        nodes.map(|node| self.amount(*node, property)).collect()
    }

    /// A property such as `memoryAllocatable`. `resourceCapacity` goes by the filter's name.
    fn amount(&self, node: Node<'_>, property: &str) -> Option<i128> {
        let (name, reported) = match property.strip_suffix("Capacity") {
            Some(name) => (name, NodeInfo(node).capacity()),
            None => (property.strip_suffix("Allocatable")?, node.allocatable()),
        };
        let resource = match name {
            "cpu" | "memory" => name,
            "pod" => "pods",
            "ephemeralStorage" => "ephemeral-storage",
            "resource" => self.filters.at("resourceName").as_str()?,
            _ => return None,
        };

        let amount = reported.get(resource).and_then(quantity::millis);
        Some(amount.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(memory: &str, architecture: &str) -> Value {
        json!({"status": {"capacity": {"memory": memory}, "nodeInfo": {"architecture": architecture}}})
    }

    #[test]
    fn node_conditions() {
        let all = [
            node("4Gi", "amd64"),
            node("16Gi", "amd64"),
            node("64Gi", "arm64"),
        ];
        let filters = json!({"cpuArchitecture": "amd64"});
        let matching = Matching::of(&all, &filters).unwrap();
        for (when, expected) in [
            ("< 3", Some(true)),
            ("count() == 2", Some(true)),
            ("min(memoryCapacity) < 8Gi", Some(true)),
            ("sum(memoryCapacity) > 20Gi", Some(false)),
            ("avg(memoryCapacity) > 1", None),
        ] {
            let holds = matching.measure(when).map(|measured| measured.holds);
            assert_eq!(holds, expected, "{when}");
        }
        assert!(Matching::of(&all, &json!({"colour": "red"})).is_none());
    }
}
