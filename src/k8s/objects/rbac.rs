//! Roles and their bindings.

use serde_json::Value;

use crate::json::Json;

/// A view of a Role or a ClusterRole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Role<'a>(pub &'a Value);

impl<'a> Role<'a> {
    pub fn rules(self) -> impl Iterator<Item = PolicyRule<'a>> {
        self.0.items("rules").iter().map(PolicyRule)
    }

    /// The API groups that its rules name.
    pub fn groups(self) -> impl Iterator<Item = &'a str> {
        self.rules().flat_map(PolicyRule::groups)
    }

    /// Kubernetes restores its own roles, and overwrites those that it aggregates.
    pub fn is_editable(self) -> bool {
        self.0.label("kubernetes.io/bootstrapping").is_none()
            && self.0.get("aggregationRule").is_none()
    }
}

/// An entry of a role's `rules`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PolicyRule<'a>(pub &'a Value);

impl<'a> PolicyRule<'a> {
    pub fn groups(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("apiGroups")
    }

    pub fn resources(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("resources")
    }

    pub fn may_modify(self) -> bool {
        let mut verbs = self.0.texts("verbs");
        verbs.any(|verb| matches!(verb, "*" | "update" | "patch"))
    }
}

/// A view of a RoleBinding or a ClusterRoleBinding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding<'a>(pub &'a Value);

/// A ServiceAccount, as a binding names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subject<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Binding<'a> {
    pub fn role_kind(self) -> &'a str {
        self.0.text("roleRef.kind")
    }

    pub fn role_name(self) -> &'a str {
        self.0.text("roleRef.name")
    }

    pub fn service_accounts(self) -> impl Iterator<Item = Subject<'a>> {
        let own_namespace = self.0.namespace().unwrap_or_default();
        self.0
            .items("subjects")
            .iter()
            .filter(|subject| subject.kind() == "ServiceAccount")
            .map(move |subject| Subject {
                namespace: subject.at("namespace").as_str().unwrap_or(own_namespace),
                name: subject.text("name"),
            })
    }

    pub fn binds(self, account: Subject<'_>) -> bool {
        self.service_accounts().any(|bound| bound == account)
    }
}
