//! The `when` conditions and node filters of Troubleshoot's analyzers. `None` means not understood.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use semver::Version;
use serde_json::Value;

use crate::k8s::quantity;
use crate::k8s::selector;
use crate::manifest::Json;
use crate::preflight::requires::parse_version;

/// Splits `>= 3` into the operator and the rest.
fn operator(condition: &str) -> (&str, &str) {
    let condition = condition.trim();
    let (operator, rest) = condition.split_at(
        condition
            .find(|letter| !"<>=!".contains(letter))
            .unwrap_or(condition.len()),
    );
    (operator, rest.trim())
}

fn compare(operator: &str, order: Ordering) -> Option<bool> {
    Some(match operator {
        "" | "=" | "==" | "===" => order.is_eq(),
        "!" | "!=" | "!==" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

pub(super) fn number(when: &str, actual: i64) -> Option<bool> {
    let (operator, bound) = operator(when);
    compare(operator, actual.cmp(&bound.parse().ok()?))
}

/// A range such as `>= 1.20.0 < 1.23.0 || 1.25.x`.
pub(super) fn version(when: &str, actual: &Version) -> Option<bool> {
    let one = |(operator, bound): (&str, &str)| match bound.strip_suffix(".x") {
        Some(series) => {
            let series = parse_version(series.trim_end_matches(".x"))?;
            let minor = if bound.matches('.').count() > 1 && !bound.ends_with(".x.x") {
                actual.minor
            } else {
                0
            };
            compare(operator, Version::new(actual.major, minor, 0).cmp(&series))
        }
        None => compare(operator, actual.cmp(&parse_version(bound)?)),
    };
    let all_of = |mut rest: &str| {
        let mut holds = true;
        while !rest.trim().is_empty() {
            let (operator, after) = operator(rest);
            let (bound, remainder) = after.split_once(' ').unwrap_or((after, ""));
            holds &= one((operator, bound))?;
            rest = remainder;
        }
        Some(holds)
    };
    when.split("||")
        .try_fold(false, |any, range| Some(all_of(range)? || any))
}

/// `== eks` or `!= containerd`, whatever the case and hyphens.
pub(super) fn named(when: &str, found: &BTreeSet<&str>) -> Option<bool> {
    let plain = |name: &str| name.to_lowercase().replace(['-', ' '], "");
    let (operator, name) = operator(when);
    let is_found = found.iter().any(|found| plain(found) == plain(name));
    compare(
        operator,
        if is_found {
            Ordering::Equal
        } else {
            Ordering::Less
        },
    )
    .filter(|_| !operator.contains(['<', '>']))
}

/// A property such as `memoryAllocatable` of one node. `resourceCapacity` and the like go by the filter's name.
fn amount(node: &Value, property: &str, filters: &Value) -> Option<i128> {
    let (resource, list) = match property.strip_suffix("Capacity") {
        Some(resource) => (resource, "status.capacity"),
        None => (property.strip_suffix("Allocatable")?, "status.allocatable"),
    };
    let resource = match resource {
        "cpu" | "memory" => resource,
        "pod" => "pods",
        "ephemeralStorage" => "ephemeral-storage",
        "resource" => filters.at("resourceName").as_str()?,
        _ => return None,
    };
    Some(
        node.at(list)
            .get(resource)
            .and_then(quantity::millis)
            .unwrap_or_default(),
    )
}

pub(super) fn filter_nodes<'a>(nodes: &'a [Value], filters: &Value) -> Option<Vec<&'a Value>> {
    let passes = |node: &Value, name: &str, wanted: &Value| match name {
        "cpuArchitecture" | "architecture" => {
            Some(wanted == node.text("status.nodeInfo.architecture"))
        }
        "selector" => {
            let labels = node.at("metadata.labels");
            Some(
                selector::has_labels(wanted.at("matchLabel"), labels)
                    && selector::selects(wanted, labels),
            )
        }
        "resourceName" => Some(node.at("status.capacity").get(wanted.as_str()?).is_some()),
        _ => Some(amount(node, name, filters)? >= quantity::millis(wanted)?),
    };
    let mut matching = Vec::new();
    for node in nodes {
        if filters.entries("").try_fold(true, |all, (name, wanted)| {
            Some(passes(node, name, wanted)? && all)
        })? {
            matching.push(node);
        }
    }
    Some(matching)
}

/// Whether `min(memoryCapacity) < 8Gi` or the like holds, and what was measured. A bare `< 3` counts nodes.
pub(super) fn node_resources(
    when: &str,
    nodes: &[&Value],
    filters: &Value,
) -> Option<(bool, String)> {
    let (call, rest) = when.split_once(')').unwrap_or(("count(", when));
    let (function, property) = call.trim().split_once('(')?;
    let amounts = || {
        nodes
            .iter()
            .map(|node| amount(node, property, filters))
            .collect::<Option<Vec<_>>>()
    };
    let actual = match function {
        "count" => nodes.len() as i128 * 1000,
        "min" => amounts()?.into_iter().min().unwrap_or_default(),
        "max" => amounts()?.into_iter().max().unwrap_or_default(),
        "sum" => amounts()?.into_iter().fold(0, i128::saturating_add),
        _ => return None,
    };
    let (operator, bound) = operator(rest);
    let holds = compare(operator, actual.cmp(&quantity::millis(&bound.into())?))?;
    Some((
        holds,
        format!(
            "{function}({property}) is {}.",
            quantity::show(&property.to_lowercase(), actual)
        ),
    ))
}

/// The distributions that the nodes and API groups show signs of, by Troubleshoot's names for them.
pub(super) fn distributions(nodes: &[Value], groups: &[String]) -> BTreeSet<&'static str> {
    const LABELS: [(&str, &str); 6] = [
        ("kurl.sh/cluster", "kurl"),
        ("microk8s.io/cluster", "microk8s"),
        ("kubernetes.azure.com/role", "aks"),
        ("minikube.k8s.io/version", "minikube"),
        ("oci.oraclecloud.com/fault-domain", "oke"),
        ("kots.io/embedded-cluster-role", "embedded-cluster"),
    ];
    const PROVIDERS: [(&str, &str); 5] = [
        ("digitalocean:", "digitalocean"),
        ("aws:", "eks"),
        ("gce:", "gke"),
        ("ibm:", "ibm"),
        ("kind:", "kind"),
    ];
    const VERSIONS: [(&str, &str); 3] = [("+k3s", "k3s"), ("+rke2", "rke2"), ("+k0s", "k0s")];
    const GROUPS: [(&str, &str); 2] = [
        ("apps.openshift.io", "openshift"),
        ("run.tanzu.vmware.com", "tanzu"),
    ];
    let any = |test: &dyn Fn(&Value) -> bool| nodes.iter().any(test);
    let mut found = BTreeSet::new();
    let mut add = |signs: &[(&str, &'static str)], shows: &dyn Fn(&str) -> bool| {
        found.extend(
            signs
                .iter()
                .filter(|(sign, _)| shows(sign))
                .map(|(_, name)| *name),
        );
    };
    add(&LABELS, &|label| any(&|node| node.label(label).is_some()));
    add(&PROVIDERS, &|prefix| {
        any(&|node| node.text("spec.providerID").starts_with(prefix))
    });
    add(&VERSIONS, &|suffix| {
        any(&|node| node.text("status.nodeInfo.kubeletVersion").contains(suffix))
    });
    add(&[("Docker Desktop", "docker-desktop")], &|system| {
        any(&|node| node.text("status.nodeInfo.osImage") == system)
    });
    add(&GROUPS, &|group| {
        groups.iter().any(|served| served == group)
    });
    // EKS hides its control plane, so a cluster on AWS that shows one is something else.
    if any(&|node| {
        ["master", "control-plane"].iter().any(|role| {
            node.label(&format!("node-role.kubernetes.io/{role}"))
                .is_some()
        })
    }) {
        found.remove("eks");
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn version_ranges() {
        let actual = Version::new(1, 34, 3);
        for (when, expected) in [
            ("< 1.20.0", Some(false)),
            (">=1.22.0 <1.35.0", Some(true)),
            (">= 1.22.0 < 1.34.0", Some(false)),
            ("< 1.20.0 || 1.34.x", Some(true)),
            ("> 1.34.x", Some(false)),
            ("1.x", Some(true)),
            ("soon", None),
            (">=", None),
        ] {
            assert_eq!(version(when, &actual), expected, "{when}");
        }
    }

    #[test]
    fn node_conditions() {
        let node = |memory, arch| json!({"status": {"capacity": {"memory": memory}, "nodeInfo": {"architecture": arch}}});
        let all = [
            node("4Gi", "amd64"),
            node("16Gi", "amd64"),
            node("64Gi", "arm64"),
        ];
        let filters = json!({"cpuArchitecture": "amd64"});
        let nodes = filter_nodes(&all, &filters).unwrap();
        let holds = |when| node_resources(when, &nodes, &filters).map(|(holds, _)| holds);
        assert_eq!(holds("< 3"), Some(true));
        assert_eq!(holds("count() == 2"), Some(true));
        assert_eq!(holds("min(memoryCapacity) < 8Gi"), Some(true));
        assert_eq!(holds("sum(memoryCapacity) > 20Gi"), Some(false));
        assert_eq!(holds("avg(memoryCapacity) > 1"), None);
        assert!(filter_nodes(&all, &json!({"colour": "red"})).is_none());
    }
}
