//! A kind of object, with what it takes to address it.

use std::borrow::Cow;

use serde_json::Value;

use crate::manifest::{Json, ObjectKey};

/// One version of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Resource {
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl Resource {
    pub const CONFIG_MAPS: Self = Self::namespaced("", "v1", "ConfigMap", "configmaps");
    pub const PVCS: Self =
        Self::namespaced("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const EVENTS: Self = Self::namespaced("", "v1", "Event", "events");
    pub const LIMIT_RANGES: Self = Self::namespaced("", "v1", "LimitRange", "limitranges");
    pub const NAMESPACES: Self = Self::cluster_wide("", "v1", "Namespace", "namespaces");
    pub const NODES: Self = Self::cluster_wide("", "v1", "Node", "nodes");
    pub const PODS: Self = Self::namespaced("", "v1", "Pod", "pods");
    pub const QUOTAS: Self = Self::namespaced("", "v1", "ResourceQuota", "resourcequotas");
    pub const SECRETS: Self = Self::namespaced("", "v1", "Secret", "secrets");
    pub const SERVICES: Self = Self::namespaced("", "v1", "Service", "services");
    pub const SERVICE_ACCOUNTS: Self =
        Self::namespaced("", "v1", "ServiceAccount", "serviceaccounts");
    pub const VOLUMES: Self = Self::cluster_wide("", "v1", "PersistentVolume", "persistentvolumes");
    pub const DAEMON_SETS: Self = Self::namespaced("apps", "v1", "DaemonSet", "daemonsets");
    pub const DEPLOYMENTS: Self = Self::namespaced("apps", "v1", "Deployment", "deployments");
    pub const REPLICA_SETS: Self = Self::namespaced("apps", "v1", "ReplicaSet", "replicasets");
    pub const STATEFUL_SETS: Self = Self::namespaced("apps", "v1", "StatefulSet", "statefulsets");
    pub const JOBS: Self = Self::namespaced("batch", "v1", "Job", "jobs");
    pub const ENDPOINT_SLICES: Self =
        Self::namespaced("discovery.k8s.io", "v1", "EndpointSlice", "endpointslices");
    pub const STORAGE_CLASSES: Self =
        Self::cluster_wide("storage.k8s.io", "v1", "StorageClass", "storageclasses");
    pub const PRIORITY_CLASSES: Self = Self::cluster_wide(
        "scheduling.k8s.io",
        "v1",
        "PriorityClass",
        "priorityclasses",
    );
    pub const LEASES: Self = Self::namespaced("coordination.k8s.io", "v1", "Lease", "leases");
    pub const CSRS: Self = Self::cluster_wide(
        "certificates.k8s.io",
        "v1",
        "CertificateSigningRequest",
        "certificatesigningrequests",
    );
    pub const API_SERVICES: Self =
        Self::cluster_wide("apiregistration.k8s.io", "v1", "APIService", "apiservices");
    pub const CRDS: Self = Self::cluster_wide(
        "apiextensions.k8s.io",
        "v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    );
    pub const ROLES: Self = Self::namespaced(RBAC, "v1", "Role", "roles");
    pub const ROLE_BINDINGS: Self = Self::namespaced(RBAC, "v1", "RoleBinding", "rolebindings");
    pub const CLUSTER_ROLES: Self = Self::cluster_wide(RBAC, "v1", "ClusterRole", "clusterroles");
    pub const CLUSTER_ROLE_BINDINGS: Self =
        Self::cluster_wide(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings");
    pub const MUTATING_WEBHOOKS: Self = Self::cluster_wide(
        ADMISSION,
        "v1",
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
    );
    pub const VALIDATING_WEBHOOKS: Self = Self::cluster_wide(
        ADMISSION,
        "v1",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
    );

    pub const fn namespaced(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        let mut resource = Self::cluster_wide(group, version, kind, plural);
        resource.namespaced = true;
        resource
    }

    pub const fn cluster_wide(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            group: Cow::Borrowed(group),
            version: Cow::Borrowed(version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            namespaced: false,
        }
    }

    /// A namespaced one.
    pub fn new(group: &str, version: &str, kind: &str, plural: &str) -> Self {
        Self {
            group: group.to_owned().into(),
            version: version.to_owned().into(),
            kind: kind.to_owned().into(),
            plural: plural.to_owned().into(),
            namespaced: true,
        }
    }

    /// Stands for a kind that is not served yet, by its kind or plural. It cannot be addressed, and has no scope yet.
    pub fn unknown(group: &str, name: &str) -> Self {
        Self::new(group, "", name, "")
    }

    pub fn is_known(&self) -> bool {
        !self.version.is_empty()
    }

    /// Whether objects of this kind are often large, as Helm's releases and dashboards are.
    pub fn is_bulky(&self) -> bool {
        *self == Self::SECRETS || *self == Self::CONFIG_MAPS
    }

    /// One for each version that the CRD serves.
    pub fn defined_by(crd: &Value) -> impl Iterator<Item = Self> {
        crd.items("spec.versions")
            .iter()
            .filter(|version| version.is_true("served"))
            .map(|version| {
                let (kind, plural) = (crd.text("spec.names.kind"), crd.text("spec.names.plural"));
                Self {
                    namespaced: crd.text("spec.scope") == "Namespaced",
                    ..Self::new(crd.text("spec.group"), version.text("name"), kind, plural)
                }
            })
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.to_string()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// `deployments.apps`, which for a custom kind is also its CRD's name.
    pub fn full_name(&self) -> String {
        if self.group.is_empty() {
            self.plural.to_string()
        } else {
            format!("{}.{}", self.plural, self.group)
        }
    }

    pub fn serves(&self, api_version: &str, kind: &str) -> bool {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        self.kind == kind && self.group == group && self.version == version
    }

    pub fn key(&self, namespace: Option<&str>, name: &str) -> ObjectKey {
        ObjectKey::new(&self.group, &self.kind, self.scoped(namespace), name)
    }

    /// The namespace, if objects of this kind have one.
    pub fn scoped<'a>(&self, namespace: Option<&'a str>) -> Option<&'a str> {
        if self.namespaced { namespace } else { None }
    }

    /// The path of this kind's group and version.
    pub fn group_path(&self) -> String {
        match self.group.as_ref() {
            "" => format!("/api/{}", segment(&self.version)),
            group => format!("/apis/{}/{}", segment(group), segment(&self.version)),
        }
    }

    /// The path of the collection; without a namespace, across all of them.
    pub fn path(&self, namespace: Option<&str>) -> String {
        match self.scoped(namespace) {
            Some(namespace) => {
                format!(
                    "{}/namespaces/{}/{}",
                    self.group_path(),
                    segment(namespace),
                    segment(&self.plural)
                )
            }
            None => format!("{}/{}", self.group_path(), segment(&self.plural)),
        }
    }

    pub fn object_path(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.path(namespace), segment(name))
    }
}

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// A name stays one segment of the path, whatever it holds.
fn segment(name: &str) -> String {
    match name {
        // Servers and proxies resolve these even when escaped once; an empty name would address the collection.
        "" | "." | ".." => format!("%25{name}"),
        _ => url::form_urlencoded::byte_serialize(name.as_bytes())
            .collect::<String>()
            .replace('+', "%20"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_segment() {
        let path = Resource::PODS.object_path(Some(".."), "a/b?c=d e");
        assert_eq!(path, "/api/v1/namespaces/%25../pods/a%2Fb%3Fc%3Dd%20e");
        assert_ne!(
            Resource::NAMESPACES
                .object_path(None, "")
                .trim_end_matches('/'),
            Resource::NAMESPACES.path(None)
        );
    }
}
