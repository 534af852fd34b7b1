//! What roles grant, and to whom.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::objects::{Binding, PolicyRule, Role, Subject};
use crate::k8s::rbac::Access;

impl Role<'_> {
    /// Whether it gathers other roles' rules, and so may come to grant anything.
    pub fn is_aggregated(self) -> bool {
        self.0.at("aggregationRule").is_object()
    }
}

impl<'a> PolicyRule<'a> {
    /// Whether it grants the permission, in whatever namespace the rule applies.
    pub fn allows(self, access: &Access) -> bool {
        self.lists("verbs", &access.verb)
            && self.lists("apiGroups", &access.group)
            && self.covers_resource(&access.resource)
            && self
                .names()
                .any(|name| name.is_none() || name == access.name.as_deref())
    }

    /// Each single permission that it grants. There may be very many, so they come one by one.
    pub fn permissions(self, namespace: Option<&'a str>) -> impl Iterator<Item = Access> {
        let rule = self.0;
        rule.texts("apiGroups").flat_map(move |group| {
            rule.texts("resources").flat_map(move |resource| {
                rule.texts("verbs").flat_map(move |verb| {
                    self.names().map(move |name| Access {
                        verb: verb.into(),
                        group: group.into(),
                        resource: resource.into(),
                        namespace: namespace.map(Into::into),
                        name: name.map(Into::into),
                    })
                })
            })
        })
    }

    /// The objects that it is limited to, or a single `None` for all.
    fn names(self) -> impl Iterator<Item = Option<&'a str>> {
        let all = self.0.items("resourceNames").is_empty().then_some(None);
        self.0.texts("resourceNames").map(Some).chain(all)
    }

    fn covers_resource(self, resource: &str) -> bool {
        self.lists("resources", resource)
            || resource
                .split_once('/')
                .is_some_and(|(_, sub)| self.lists("resources", &format!("*/{sub}")))
    }

    fn lists(self, field: &str, wanted: &str) -> bool {
        let mut listed = self.0.texts(field);
        listed.any(|word| word == "*" || word == wanted)
    }
}

impl<'a> Binding<'a> {
    /// The ServiceAccounts whose namespace is written out, each after its place in `subjects`.
    pub fn qualified_service_accounts(self) -> impl Iterator<Item = (usize, Subject<'a>)> {
        let subjects = self.0.items("subjects").iter().enumerate();
        subjects
            .filter(|(_, subject)| subject.kind() == "ServiceAccount")
            .map(|(index, subject)| (index, read_subject(subject)))
            .filter(|(_, subject)| !subject.namespace.is_empty())
    }

    /// Whether a subject is the user that the API server knows by this name.
    pub fn binds_user(self, user: &str) -> bool {
        let mut subjects = self.0.items("subjects").iter().map(read_subject);
        subjects.any(|Subject { namespace, name }| {
            user == name || user == format!("system:serviceaccount:{namespace}:{name}")
        })
    }
}

fn read_subject(subject: &Value) -> Subject<'_> {
    Subject {
        namespace: subject.text("namespace"),
        name: subject.text("name"),
    }
}
