//! The order in which one component's objects are applied.

use crate::manifest::ObjectKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Definitions,
    Configuration,
    /// Apart from roles, since the server checks a binding against a role that must exist, unless the user may `bind`.
    Bindings,
    Workloads,
    Extensions,
    CustomResources,
}

impl Stage {
    pub fn of(key: &ObjectKey) -> Self {
        match (key.group.as_str(), key.kind.as_str()) {
            _ if key.is_namespace() || key.is_crd() => Self::Definitions,
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Self::Bindings,
            ("", "Pod" | "ReplicationController") | ("batch" | "autoscaling" | "apps", _) => {
                Self::Workloads
            }
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Extensions,
            (group, _) if crate::k8s::kinds::is_built_in(group) => Self::Configuration,
            _ => Self::CustomResources,
        }
    }
}
