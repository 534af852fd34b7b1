//! What bundles ask about a cluster. Each fact is read only when asked for, and is empty where reading is forbidden.

use std::collections::BTreeSet;

use ipnet::Ipv4Net;
use serde_json::Value;

use super::error::ApiResult;
use super::handle::Cluster;
use super::query::Filter;
use super::resource::Resource;
use crate::k8s::{Node, Pod};
use crate::manifest::Json;

/// `None` where this user may not look.
fn if_allowed<T>(result: ApiResult<T>) -> ApiResult<Option<T>> {
    match result {
        Err(error) if error.is_forbidden() => Ok(None),
        result => result.map(Some),
    }
}

impl Cluster {
    async fn visible(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> ApiResult<Vec<Value>> {
        Ok(if_allowed(self.list(resource, namespace, filter).await)?.unwrap_or_default())
    }

    /// `k3s`, `openshift` and so on; empty for plain Kubernetes.
    pub async fn distribution(&self) -> ApiResult<&'static str> {
        if self
            .discovery()
            .await?
            .preferred("security.openshift.io", "SecurityContextConstraints")
            .is_some()
        {
            return Ok("openshift");
        }
        Ok(distribution(
            self.version(),
            &self.visible(&Resource::NODES, None, &Filter::ALL).await?,
        ))
    }

    /// The IPv4 range that pods get their addresses from.
    pub async fn pod_cidr(&self) -> ApiResult<Option<String>> {
        let system = Some("kube-system");
        let mut settings = self
            .visible(
                &Resource::PODS,
                system,
                &Filter::labels("component=kube-controller-manager"),
            )
            .await?;
        for name in ["kubeadm-config", "kube-proxy"] {
            settings.extend(
                if_allowed(self.get(&Resource::CONFIG_MAPS, system, name).await)?.flatten(),
            );
        }
        let nodes = self.visible(&Resource::NODES, None, &Filter::ALL).await?;
        Ok(pod_cidr(&settings, &nodes).map(|range| range.to_string()))
    }

    pub async fn has_pod_network(&self) -> ApiResult<bool> {
        let nodes = self.visible(&Resource::NODES, None, &Filter::ALL).await?;
        // A kubelet does not report Ready until a network plugin is configured.
        Ok(nodes
            .iter()
            .any(|node| Node(node).is_ready() && !node.condition_is("NetworkUnavailable", "True")))
    }

    /// For `plural.group/name` or `plural.group/namespace/name`.
    pub async fn has_object(&self, written: &str) -> ApiResult<bool> {
        let Some((kind, place)) = written.split_once('/') else {
            return Ok(false);
        };
        let (namespace, name) = place
            .split_once('/')
            .map_or((None, place), |(namespace, name)| (Some(namespace), name));
        let discovery = self.discovery().await?;
        let Some(resource) = discovery.named(kind) else {
            return Ok(false);
        };
        Ok(if_allowed(self.get(resource, namespace, name).await)?
            .flatten()
            .is_some_and(|object| !object.is_terminating()))
    }

    /// Whether `plural.group` is served and something is behind it, which is not so for CRDs that were left over.
    pub async fn api_works(&self, api: &str) -> ApiResult<bool> {
        let discovery = self.discovery().await?;
        let Some(resource) = discovery.named(api) else {
            return Ok(false);
        };
        if discovery.stale.contains(&resource.api_version()) {
            return Ok(false);
        }
        match if_allowed(self.get(&Resource::CRDS, None, &resource.full_name()).await)?.flatten() {
            Some(crd) if crd.is_terminating() => Ok(false),
            Some(crd) => Ok(if_allowed(self.has_operator(&crd).await)?.unwrap_or(true)),
            None => Ok(true),
        }
    }

    /// Whether a ready pod runs under a ServiceAccount that was given the kind to manage.
    async fn has_operator(&self, crd: &Value) -> ApiResult<bool> {
        let running = Filter::fields("status.phase=Running");
        for (namespace, account) in self.managers_of(crd).await? {
            let pods = self
                .list(&Resource::PODS, Some(&namespace), &running)
                .await?;
            let mut staying = pods.iter().filter(|pod| !pod.is_terminating()).map(Pod);
            if staying.any(|pod| pod.service_account() == account && pod.is_ready()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The namespaces and names of the ServiceAccounts that may manage the kind across the cluster.
    async fn managers_of(&self, crd: &Value) -> ApiResult<BTreeSet<(String, String)>> {
        let mut roles = BTreeSet::new();
        self.visit(&Resource::CLUSTER_ROLES, None, &Filter::ALL, |role| {
            if manages(&role, crd) {
                roles.insert(role.name().to_owned());
            }
        })
        .await?;

        let bindings = self
            .list(&Resource::CLUSTER_ROLE_BINDINGS, None, &Filter::ALL)
            .await?;
        Ok(bindings
            .iter()
            .filter(|binding| roles.contains(binding.text("roleRef.name")))
            .flat_map(|binding| binding.items("subjects"))
            .filter(|subject| subject.kind() == "ServiceAccount")
            .map(|subject| {
                (
                    subject.text("namespace").into(),
                    subject.text("name").into(),
                )
            })
            .collect())
    }
}

/// A mere user of a kind does not get to write its status.
fn manages(role: &Value, crd: &Value) -> bool {
    let plural = crd.text("spec.names.plural");
    let has_status = crd
        .items("spec.versions")
        .iter()
        .any(|version| version.at("subresources.status").is_object());
    let wanted = if has_status {
        format!("{plural}/status")
    } else {
        plural.to_owned()
    };
    role.items("rules").iter().any(|rule| {
        rule.texts("apiGroups")
            .any(|group| group == crd.text("spec.group"))
            && rule
                .texts("resources")
                .any(|resource| resource == wanted || matches!(resource, "*" | "*/status"))
            && (!has_status
                || rule
                    .texts("verbs")
                    .any(|verb| matches!(verb, "update" | "patch" | "*")))
    })
}

fn distribution(version: &str, nodes: &[Value]) -> &'static str {
    const IN_VERSION: [(&str, &str); 5] = [
        ("+k3s", "k3s"),
        ("+rke2", "rke2"),
        ("+k0s", "k0s"),
        ("-eks-", "eks"),
        ("-gke.", "gke"),
    ];
    const LABELS: [(&str, &str); 3] = [
        ("kubernetes.azure.com/cluster", "aks"),
        ("microk8s.io/cluster", "microk8s"),
        ("minikube.k8s.io/name", "minikube"),
    ];

    let kubelets = nodes.iter().map(|node| Node(node).kubelet_version());
    let versions: Vec<_> = kubelets.chain([version]).collect();
    for (mark, name) in IN_VERSION {
        if versions.iter().any(|version| version.contains(mark)) {
            return name;
        }
    }
    for (label, name) in LABELS {
        if nodes.iter().any(|node| node.label(label).is_some()) {
            return name;
        }
    }
    if nodes
        .iter()
        .any(|node| Node(node).provider_id().starts_with("kind://"))
    {
        return "kind";
    }
    ""
}

/// From the control plane's settings where they can be read, else from the nodes' own ranges.
fn pod_cidr(settings: &[Value], nodes: &[Value]) -> Option<Ipv4Net> {
    let node_arguments = nodes
        .iter()
        .flat_map(|node| ["k3s.io/node-args", "rke2.io/node-args"].map(|key| node.annotation(key)))
        .flatten()
        .map(str::to_owned);
    let mut texts = settings.iter().map(Value::to_string).chain(node_arguments);
    texts
        .find_map(|text| configured_range(&text))
        .or_else(|| range_around(nodes))
}

fn configured_range(text: &str) -> Option<Ipv4Net> {
    let after = ["cluster-cidr", "podSubnet", "clusterCIDR"]
        .iter()
        .find_map(|key| Some(text.split_once(key)?.1))?;
    // With two address families, either may come first.
    after
        .split(|letter: char| !letter.is_ascii_alphanumeric() && !"./:".contains(letter))
        .filter(|word| word.len() > 1)
        .take(2)
        .take_while(|word| word.contains('/'))
        .find_map(|word| word.parse().ok())
}

/// The /16 or wider that holds every node's range.
fn range_around(nodes: &[Value]) -> Option<Ipv4Net> {
    let ranges: Vec<Ipv4Net> = nodes
        .iter()
        .flat_map(|node| node.texts("spec.podCIDRs"))
        .filter_map(|range| range.parse().ok())
        .collect();
    let first = ranges.first()?.addr();
    (0..=16)
        .rev()
        .filter_map(|bits| Ipv4Net::new(first, bits).ok())
        .find(|wide| ranges.iter().all(|range| wide.contains(range)))
        .map(|wide| wide.trunc())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_pod_range_comes_from_settings_before_nodes() {
        let node = |range: &str| json!({"spec": {"podCIDRs": ["fd00::/64", range]}});
        let found = |settings: &[Value], nodes: &[Value]| {
            pod_cidr(settings, nodes).map(|range| range.to_string())
        };
        let nodes = [node("10.42.3.0/24"), node("10.43.0.0/24")];
        assert_eq!(found(&[], &nodes[..1]).unwrap(), "10.42.0.0/16");
        assert_eq!(found(&[], &nodes).unwrap(), "10.42.0.0/15");
        let kubeadm = json!({"data": {"c": "networking:\n  podSubnet: fd00::/56,192.168.0.0/20\n  serviceSubnet: 10.96.0.0/12\n"}});
        assert_eq!(found(&[kubeadm], &nodes).unwrap(), "192.168.0.0/20");
        let unset = json!({"data": {"c": "clusterCIDR: \"\"\nother: 10.96.0.0/12\n"}});
        assert_eq!(found(&[unset], &[]), None);
        let k3s = json!({"metadata": {"annotations": {"k3s.io/node-args": r#"["server","--cluster-cidr","10.1.0.0/18"]"#}}});
        assert_eq!(found(&[], &[k3s]).unwrap(), "10.1.0.0/18");
    }
}
