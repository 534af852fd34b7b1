//! Which ServiceAccounts hold which roles.

use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::context::{Lookup, RuleContext};
use crate::k8s::objects::{Binding, Role, Subject};
use crate::manifest::{Json, ObjectKey};

/// The bindings that count in `namespace`, or across the cluster.
pub(super) fn bindings<'a>(context: &RuleContext<'a>, namespace: Option<&str>) -> Vec<Binding<'a>> {
    let mut all: Vec<&Value> = Vec::new();
    if namespace.is_some() {
        all.extend(context.all(&Resource::ROLE_BINDINGS, namespace));
    }
    all.extend(context.all(&Resource::CLUSTER_ROLE_BINDINGS, None));
    all.into_iter().map(Binding).collect()
}

fn role_resource(binding: Binding<'_>) -> Resource {
    match binding.role_kind() {
        "Role" => Resource::ROLES,
        _ => Resource::CLUSTER_ROLES,
    }
}

pub(super) fn role_key(binding: Binding<'_>) -> ObjectKey {
    role_resource(binding).key(binding.0.namespace(), binding.role_name())
}

pub(super) fn look_up_role<'a>(context: &RuleContext<'a>, binding: Binding<'_>) -> Lookup<'a> {
    context.object(
        &role_resource(binding),
        binding.0.namespace(),
        binding.role_name(),
    )
}

/// The roles that a ServiceAccount holds in its own namespace. They are listed, since many accounts are asked about.
pub(in crate::diagnose::rules) fn roles_of<'a>(
    context: &RuleContext<'a>,
    account: Subject<'_>,
) -> Vec<Role<'a>> {
    let mut roles = Vec::new();
    for binding in bindings(context, Some(account.namespace)) {
        if binding.binds(account) {
            let all = context.all(&role_resource(binding), binding.0.namespace());
            roles.extend(
                all.into_iter()
                    .find(|role| role.name() == binding.role_name())
                    .map(Role),
            );
        }
    }
    roles
}

/// The ServiceAccounts that hold, across the cluster, a ClusterRole which passes the test.
pub(in crate::diagnose::rules) fn holders<'a>(
    context: &RuleContext<'a>,
    is_wanted: impl Fn(Role<'_>) -> bool,
) -> Vec<Subject<'a>> {
    let roles = context.all(&Resource::CLUSTER_ROLES, None).into_iter();
    let wanted: Vec<&str> = roles
        .filter(|role| is_wanted(Role(role)))
        .map(Json::name)
        .collect();
    bindings(context, None)
        .into_iter()
        .filter(|binding| wanted.contains(&binding.role_name()))
        .flat_map(Binding::service_accounts)
        .collect()
}
