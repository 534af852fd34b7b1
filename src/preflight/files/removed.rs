//! API versions that Kubernetes no longer serves.

use crate::finding::Finding;

/// The version, its kinds (none for all), the release that removed them, and the version that took over.
const REMOVED: [(&str, &str, &str, &str); 24] = [
    (
        "extensions/v1beta1",
        "Deployment DaemonSet ReplicaSet",
        "1.16",
        "apps/v1",
    ),
    (
        "extensions/v1beta1",
        "NetworkPolicy",
        "1.16",
        "networking.k8s.io/v1",
    ),
    ("extensions/v1beta1", "PodSecurityPolicy", "1.16", ""),
    (
        "extensions/v1beta1",
        "Ingress",
        "1.22",
        "networking.k8s.io/v1",
    ),
    ("apps/v1beta1", "", "1.16", "apps/v1"),
    ("apps/v1beta2", "", "1.16", "apps/v1"),
    (
        "admissionregistration.k8s.io/v1beta1",
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
        "1.22",
        "admissionregistration.k8s.io/v1",
    ),
    (
        "apiextensions.k8s.io/v1beta1",
        "",
        "1.22",
        "apiextensions.k8s.io/v1",
    ),
    (
        "apiregistration.k8s.io/v1beta1",
        "",
        "1.22",
        "apiregistration.k8s.io/v1",
    ),
    (
        "certificates.k8s.io/v1beta1",
        "CertificateSigningRequest",
        "1.22",
        "certificates.k8s.io/v1",
    ),
    (
        "coordination.k8s.io/v1beta1",
        "Lease",
        "1.22",
        "coordination.k8s.io/v1",
    ),
    (
        "networking.k8s.io/v1beta1",
        "Ingress IngressClass",
        "1.22",
        "networking.k8s.io/v1",
    ),
    (
        "rbac.authorization.k8s.io/v1beta1",
        "",
        "1.22",
        "rbac.authorization.k8s.io/v1",
    ),
    (
        "scheduling.k8s.io/v1beta1",
        "PriorityClass",
        "1.22",
        "scheduling.k8s.io/v1",
    ),
    (
        "storage.k8s.io/v1beta1",
        "CSIDriver CSINode StorageClass VolumeAttachment",
        "1.22",
        "storage.k8s.io/v1",
    ),
    ("batch/v1beta1", "", "1.25", "batch/v1"),
    (
        "discovery.k8s.io/v1beta1",
        "",
        "1.25",
        "discovery.k8s.io/v1",
    ),
    ("autoscaling/v2beta1", "", "1.25", "autoscaling/v2"),
    ("policy/v1beta1", "PodDisruptionBudget", "1.25", "policy/v1"),
    ("policy/v1beta1", "PodSecurityPolicy", "1.25", ""),
    ("node.k8s.io/v1beta1", "", "1.25", "node.k8s.io/v1"),
    ("autoscaling/v2beta2", "", "1.26", "autoscaling/v2"),
    (
        "storage.k8s.io/v1beta1",
        "CSIStorageCapacity",
        "1.27",
        "storage.k8s.io/v1",
    ),
    ("events.k8s.io/v1beta1", "", "1.25", "events.k8s.io/v1"),
];

fn removal(api_version: &str, kind: &str) -> Option<(&'static str, &'static str)> {
    const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";
    let listed = REMOVED.iter().find(|(version, kinds, ..)| {
        *version == api_version
            && (kinds.is_empty() || kinds.split(' ').any(|listed| listed == kind))
    });
    match api_version.strip_prefix(FLOW_CONTROL) {
        Some("beta1") => Some(("1.26", FLOW_CONTROL)),
        Some("beta2") => Some(("1.29", FLOW_CONTROL)),
        Some("beta3") => Some(("1.32", FLOW_CONTROL)),
        _ => listed.map(|(_, _, release, successor)| (*release, *successor)),
    }
}

pub(in crate::preflight) fn finding(api_version: &str, kind: &str) -> Option<Finding> {
    let (release, successor) = removal(api_version, kind)?;
    let fix = match successor {
        "" => "Leave it out. Pod Security admission, set by a namespace's labels, took its place."
            .into(),
        _ => format!("Use apiVersion: {successor}, and check again: some fields differ."),
    };
    Some(
        Finding::certain(
            "api-removed",
            format!("{kind} in {api_version} was removed in Kubernetes {release}."),
        )
        .fix(fix),
    )
}
