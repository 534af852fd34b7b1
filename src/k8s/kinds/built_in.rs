//! The groups and kinds of Kubernetes itself.

/// Listed in full, since many add-ons end in `k8s.io` too.
const GROUPS: [&str; 24] = [
    "",
    "apps",
    "autoscaling",
    "batch",
    "extensions",
    "policy",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
    "storagemigration.k8s.io",
];

const CLUSTER_WIDE_KINDS: [&str; 20] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IngressClass",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

/// Whether Kubernetes itself serves the group.
pub(crate) fn is_built_in(group: &str) -> bool {
    GROUPS.contains(&group)
}

/// Whether a kind of Kubernetes' own lies in no namespace.
pub(crate) fn is_cluster_wide(group: &str, kind: &str) -> bool {
    group == "admissionregistration.k8s.io"
        || (is_built_in(group) && CLUSTER_WIDE_KINDS.contains(&kind))
}
