//! The smallest change that gives a ServiceAccount the permissions that it lacks.

use super::bindings::{bindings, look_up_role, role_key};
use crate::cluster::Access;
use crate::diagnose::cause::kubectl;
use crate::diagnose::context::RuleContext;
use crate::k8s::objects::{Binding, Role, Subject};
use crate::k8s::rbac::narrowest_rules;
use crate::manifest::ObjectKey;

const MOST_BINDINGS: usize = 8;
const MOST_RULES: usize = 5;

struct Grant<'r, 'a> {
    context: &'r RuleContext<'a>,
    account: Subject<'r>,
    permissions: &'r [Access],
    first: &'r Access,
    /// The namespace of all the permissions, if they have one in common.
    namespace: Option<&'r str>,
}

/// Repairs a binding if one is broken, else extends a role that the account has, else makes a new one.
pub(super) fn fix(
    context: &RuleContext<'_>,
    account: Subject<'_>,
    permissions: &[Access],
) -> Option<String> {
    let first = permissions.first()?;
    let is_one_namespace = permissions
        .iter()
        .all(|other| other.namespace == first.namespace);
    let grant = Grant {
        context,
        account,
        permissions,
        first,
        namespace: if is_one_namespace {
            first.namespace.as_deref()
        } else {
            None
        },
    };

    let (mut own, others): (Vec<_>, Vec<_>) = bindings(context, grant.namespace)
        .into_iter()
        .partition(|binding| binding.binds(account));
    own.truncate(MOST_BINDINGS);

    let fix = grant
        .by_repairing_role_name(&own)
        .or_else(|| grant.by_repairing_subject(&others))
        .or_else(|| grant.by_extending_role(&own))
        .unwrap_or_else(|| grant.by_new_role());
    Some(fix)
}

impl<'a> Grant<'_, 'a> {
    fn rules(&self) -> String {
        let rules = narrowest_rules(self.permissions);
        rules
            .iter()
            .take(MOST_RULES)
            .map(|rule| format!("\n  {rule}"))
            .collect()
    }

    fn role(&self, binding: Binding<'_>) -> Option<Role<'a>> {
        look_up_role(self.context, binding).found().map(Role)
    }

    fn covers_the_group(&self, binding: Binding<'_>) -> bool {
        self.role(binding)
            .is_some_and(|role| role.groups().any(|group| group == self.first.group))
    }

    fn by_repairing_role_name(&self, own: &[Binding<'_>]) -> Option<String> {
        let dangling = own
            .iter()
            .find(|binding| look_up_role(self.context, **binding).is_absent())?;
        Some(format!(
            "{} gives it {}, which does not exist. Correct that name, or create the role with:{}",
            self.context.placed(&ObjectKey::of(dangling.0)),
            role_key(*dangling),
            self.rules()
        ))
    }

    fn by_repairing_subject(&self, others: &[Binding<'_>]) -> Option<String> {
        let Subject { namespace, name } = self.account;
        if name == "default" {
            return None;
        }

        let scope = self.context.scope;
        let astray = others.iter().find(|binding| {
            binding
                .service_accounts()
                .any(|subject| subject.name == name)
                && (scope.is_empty() || scope.contains_key(&ObjectKey::of(binding.0)))
                && self.covers_the_group(**binding)
        })?;
        Some(format!(
            "{} names {name} in another namespace. Set its subject's namespace to {namespace}.",
            self.context.placed(&ObjectKey::of(astray.0))
        ))
    }

    fn by_extending_role(&self, own: &[Binding<'_>]) -> Option<String> {
        let best = own
            .iter()
            .copied()
            .filter(|binding| self.role(*binding).is_some_and(Role::is_editable))
            .min_by_key(|binding| {
                let is_in_this_install = self.context.scope.contains_key(&role_key(*binding));
                (!is_in_this_install, !self.covers_the_group(*binding))
            })?;
        Some(format!(
            "Add to {}:{}",
            self.context.placed(&role_key(best)),
            self.rules()
        ))
    }

    fn by_new_role(&self) -> String {
        let opening = match self.account.name {
            "default" => {
                "The pod has no serviceAccountName; set it, if it has a ServiceAccount of its own. \
                 Otherwise give"
            }
            _ => "Give",
        };
        let role = match self.namespace {
            Some(_) => "a Role",
            None => "a ClusterRole, bound across the cluster,",
        };
        format!(
            "{opening} the ServiceAccount {role} with:{}\nFor example:{}",
            self.rules(),
            self.commands()
        )
    }

    /// They create and bind a role for the first resource.
    fn commands(&self) -> String {
        let Subject {
            namespace,
            name: account,
        } = self.account;
        let kind = if self.namespace.is_some() {
            "role"
        } else {
            "clusterrole"
        };
        let name = format!("{account}-{}", self.first.resource.replace('/', "-"));

        let on_first = self
            .permissions
            .iter()
            .filter(|other| other.resource == self.first.resource);
        let verbs: Vec<&str> = on_first
            .map(|permission| permission.verb.as_str())
            .collect();
        let verbs = format!("--verb={}", verbs.join(","));
        let resource = format!("--resource={}", kubectl_resource(self.first));
        let create = kubectl(self.namespace, &["create", kind, &name, &verbs, &resource]);

        let binding = format!("{kind}binding");
        let role = format!("--{kind}={name}");
        let subject = format!("--serviceaccount={namespace}:{account}");
        create
            + &kubectl(
                self.namespace,
                &["create", &binding, &name, &role, &subject],
            )
    }
}

/// `deployments.apps/scale`.
fn kubectl_resource(permission: &Access) -> String {
    let Access {
        resource, group, ..
    } = permission;
    match resource.split_once('/') {
        _ if group.is_empty() => resource.clone(),
        Some((plural, subresource)) => format!("{plural}.{group}/{subresource}"),
        None => format!("{resource}.{group}"),
    }
}
