//! API versions that Kubernetes no longer serves.

/// Some kinds' removal from one API version.
pub(crate) struct Removal {
    api_version: &'static str,
    /// Empty for all of them.
    kinds: &'static [&'static str],
    /// The first release without them.
    pub release: &'static str,
    /// The API version that took over.
    pub successor: Option<&'static str>,
}

pub(crate) fn removal_of(api_version: &str, kind: &str) -> Option<&'static Removal> {
    REMOVALS.iter().find(|removal| {
        removal.api_version == api_version
            && (removal.kinds.is_empty() || removal.kinds.contains(&kind))
    })
}

const REMOVALS: &[Removal] = &[
    Removal {
        api_version: "extensions/v1beta1",
        kinds: &["Deployment", "DaemonSet", "ReplicaSet"],
        release: "1.16",
        successor: Some("apps/v1"),
    },
    Removal {
        api_version: "extensions/v1beta1",
        kinds: &["NetworkPolicy"],
        release: "1.16",
        successor: Some("networking.k8s.io/v1"),
    },
    Removal {
        api_version: "extensions/v1beta1",
        kinds: &["PodSecurityPolicy"],
        release: "1.16",
        successor: None,
    },
    Removal {
        api_version: "apps/v1beta1",
        kinds: &[],
        release: "1.16",
        successor: Some("apps/v1"),
    },
    Removal {
        api_version: "apps/v1beta2",
        kinds: &[],
        release: "1.16",
        successor: Some("apps/v1"),
    },
    Removal {
        api_version: "extensions/v1beta1",
        kinds: &["Ingress"],
        release: "1.22",
        successor: Some("networking.k8s.io/v1"),
    },
    Removal {
        api_version: "admissionregistration.k8s.io/v1beta1",
        kinds: &[
            "MutatingWebhookConfiguration",
            "ValidatingWebhookConfiguration",
        ],
        release: "1.22",
        successor: Some("admissionregistration.k8s.io/v1"),
    },
    Removal {
        api_version: "apiextensions.k8s.io/v1beta1",
        kinds: &[],
        release: "1.22",
        successor: Some("apiextensions.k8s.io/v1"),
    },
    Removal {
        api_version: "apiregistration.k8s.io/v1beta1",
        kinds: &[],
        release: "1.22",
        successor: Some("apiregistration.k8s.io/v1"),
    },
    Removal {
        api_version: "certificates.k8s.io/v1beta1",
        kinds: &["CertificateSigningRequest"],
        release: "1.22",
        successor: Some("certificates.k8s.io/v1"),
    },
    Removal {
        api_version: "coordination.k8s.io/v1beta1",
        kinds: &["Lease"],
        release: "1.22",
        successor: Some("coordination.k8s.io/v1"),
    },
    Removal {
        api_version: "networking.k8s.io/v1beta1",
        kinds: &["Ingress", "IngressClass"],
        release: "1.22",
        successor: Some("networking.k8s.io/v1"),
    },
    Removal {
        api_version: "rbac.authorization.k8s.io/v1beta1",
        kinds: &[],
        release: "1.22",
        successor: Some("rbac.authorization.k8s.io/v1"),
    },
    Removal {
        api_version: "scheduling.k8s.io/v1beta1",
        kinds: &["PriorityClass"],
        release: "1.22",
        successor: Some("scheduling.k8s.io/v1"),
    },
    Removal {
        api_version: "storage.k8s.io/v1beta1",
        kinds: &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"],
        release: "1.22",
        successor: Some("storage.k8s.io/v1"),
    },
    Removal {
        api_version: "batch/v1beta1",
        kinds: &[],
        release: "1.25",
        successor: Some("batch/v1"),
    },
    Removal {
        api_version: "discovery.k8s.io/v1beta1",
        kinds: &[],
        release: "1.25",
        successor: Some("discovery.k8s.io/v1"),
    },
    Removal {
        api_version: "autoscaling/v2beta1",
        kinds: &[],
        release: "1.25",
        successor: Some("autoscaling/v2"),
    },
    Removal {
        api_version: "policy/v1beta1",
        kinds: &["PodDisruptionBudget"],
        release: "1.25",
        successor: Some("policy/v1"),
    },
    Removal {
        api_version: "policy/v1beta1",
        kinds: &["PodSecurityPolicy"],
        release: "1.25",
        successor: None,
    },
    Removal {
        api_version: "node.k8s.io/v1beta1",
        kinds: &[],
        release: "1.25",
        successor: Some("node.k8s.io/v1"),
    },
    Removal {
        api_version: "events.k8s.io/v1beta1",
        kinds: &[],
        release: "1.25",
        successor: Some("events.k8s.io/v1"),
    },
    Removal {
        api_version: "autoscaling/v2beta2",
        kinds: &[],
        release: "1.26",
        successor: Some("autoscaling/v2"),
    },
    Removal {
        api_version: "flowcontrol.apiserver.k8s.io/v1beta1",
        kinds: &[],
        release: "1.26",
        successor: Some("flowcontrol.apiserver.k8s.io/v1"),
    },
    Removal {
        api_version: "storage.k8s.io/v1beta1",
        kinds: &["CSIStorageCapacity"],
        release: "1.27",
        successor: Some("storage.k8s.io/v1"),
    },
    Removal {
        api_version: "flowcontrol.apiserver.k8s.io/v1beta2",
        kinds: &[],
        release: "1.29",
        successor: Some("flowcontrol.apiserver.k8s.io/v1"),
    },
    Removal {
        api_version: "flowcontrol.apiserver.k8s.io/v1beta3",
        kinds: &[],
        release: "1.32",
        successor: Some("flowcontrol.apiserver.k8s.io/v1"),
    },
];
