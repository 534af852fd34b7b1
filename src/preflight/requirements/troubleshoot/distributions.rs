//! Tells a cluster's distribution, by Troubleshoot's names for them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::Json;
use crate::k8s::Node;
use crate::k8s::policy::NodeInfo;

/// What gives a distribution away.
enum Sign {
    NodeLabel(&'static str),
    ProviderPrefix(&'static str),
    InKubeletVersion(&'static str),
    OsImage(&'static str),
    ApiGroup(&'static str),
}

const DISTRIBUTIONS: &[(&str, Sign)] = &[
    ("kurl", Sign::NodeLabel("kurl.sh/cluster")),
    ("microk8s", Sign::NodeLabel("microk8s.io/cluster")),
    ("aks", Sign::NodeLabel("kubernetes.azure.com/role")),
    ("minikube", Sign::NodeLabel("minikube.k8s.io/version")),
    ("oke", Sign::NodeLabel("oci.oraclecloud.com/fault-domain")),
    (
        "embedded-cluster",
        Sign::NodeLabel("kots.io/embedded-cluster-role"),
    ),
    ("digitalocean", Sign::ProviderPrefix("digitalocean:")),
    ("eks", Sign::ProviderPrefix("aws:")),
    ("gke", Sign::ProviderPrefix("gce:")),
    ("ibm", Sign::ProviderPrefix("ibm:")),
    ("kind", Sign::ProviderPrefix("kind:")),
    ("k3s", Sign::InKubeletVersion("+k3s")),
    ("rke2", Sign::InKubeletVersion("+rke2")),
    ("k0s", Sign::InKubeletVersion("+k0s")),
    ("docker-desktop", Sign::OsImage("Docker Desktop")),
    ("openshift", Sign::ApiGroup("apps.openshift.io")),
    ("tanzu", Sign::ApiGroup("run.tanzu.vmware.com")),
];

const CONTROL_PLANE: &[Sign] = &[
    Sign::NodeLabel("node-role.kubernetes.io/master"),
    Sign::NodeLabel("node-role.kubernetes.io/control-plane"),
];

impl Sign {
    fn is_shown(&self, nodes: &[Value], groups: &BTreeSet<&str>) -> bool {
        let mut nodes = nodes.iter().map(Node);
        match *self {
            Self::NodeLabel(key) => nodes.any(|node| node.0.label(key).is_some()),
            Self::ProviderPrefix(prefix) => {
                nodes.any(|node| node.provider_id().starts_with(prefix))
            }
            Self::InKubeletVersion(part) => nodes.any(|node| node.kubelet_version().contains(part)),
            Self::OsImage(image) => nodes.any(|node| NodeInfo(node).os_image() == image),
            Self::ApiGroup(group) => groups.contains(group),
        }
    }
}

/// The distributions that the nodes and the API groups show signs of.
pub(super) fn detect(nodes: &[Value], groups: &BTreeSet<&str>) -> BTreeSet<&'static str> {
    let mut found: BTreeSet<_> = DISTRIBUTIONS
        .iter()
        .filter(|(_, sign)| sign.is_shown(nodes, groups))
        .map(|(name, _)| *name)
        .collect();

    // EKS hides its control plane, so a cluster on AWS that shows one is something else.
    if CONTROL_PLANE
        .iter()
        .any(|sign| sign.is_shown(nodes, groups))
    {
        found.remove("eks");
    }
    found
}
