//! Kubernetes lets users grant only the permissions that they hold, unless they may `escalate` or
//! `bind`.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::review::{access, may};
use crate::cluster::{Access, Resource};
use crate::k8s::objects::{Binding, PolicyRule, Role};
use crate::plan::Item;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::{Fact, unread};

/// A real role expands to a few thousand permissions at most.
const MOST_PERMISSIONS: usize = 20_000;
/// Past this, `escalate` or `bind` is the shorter thing to ask for.
const MOST_LISTED: usize = 200;

/// What a role or a binding grants.
struct Grant {
    role: Value,
    /// The permission that would waive holding the role's own.
    waiver: Access,
}

/// The permissions that the user would need before the stack's roles and bindings are accepted.
pub(super) async fn unheld<'a>(context: &CheckContext<'a>) -> Fact<Vec<(Access, &'a Item)>> {
    let mut held_in: HashMap<Option<&str>, Vec<Value>> = HashMap::new();
    let mut unheld = Vec::new();
    let changed = context.shipped.changed();
    for item in changed.filter(|item| item.key.group == Resource::ROLES.group) {
        let Some(grant) = Grant::of(context, item).await else {
            continue;
        };

        let namespace = item.key.namespace.as_deref();
        let held = match held_in.entry(namespace) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let rules = context.facts.hurried().my_rules(namespace).await;
                unknown.insert(rules.map_err(|error| unread("create", "rules reviews", &error))?)
            }
        };
        let lacking = grant.lacking(context, held).await?;
        unheld.extend(lacking.into_iter().map(|access| (access, item)));
    }
    Ok(unheld)
}

impl Grant {
    /// `None` for a binding whose role cannot be read, which is left to the dry run.
    async fn of(context: &CheckContext<'_>, item: &Item) -> Option<Self> {
        let namespace = item.key.namespace.as_deref();
        if !item.key.kind.ends_with("Binding") {
            let role = if Role(&item.object.value).is_aggregated() {
                json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]})
            } else {
                item.object.value.clone()
            };
            let waiver = waiver("escalate", &item.key.kind, namespace, &item.key.name);
            return Some(Self { role, waiver });
        }

        let binding = Binding(&item.object.value);
        let roles = role_resource(binding.role_kind());
        let name = binding.role_name();
        let role = match context.shipped.get(&roles, namespace, name) {
            Some(own) => own.object.value.clone(),
            None => Value::clone(&*context.facts.get(&roles, namespace, name).await.ok()??),
        };
        let waiver = waiver("bind", binding.role_kind(), namespace, name);
        Some(Self { role, waiver })
    }

    /// What a user with these rules must still be given.
    async fn lacking(self, context: &CheckContext<'_>, held: &[Value]) -> Fact<BTreeSet<Access>> {
        let lacking: BTreeSet<_> = Role(&self.role)
            .rules()
            .flat_map(|rule| rule.permissions(self.waiver.namespace.as_deref()))
            .take(MOST_PERMISSIONS)
            .filter(|access| !is_allowed(held, access))
            .collect();
        if lacking.is_empty()
            || is_allowed(held, &self.waiver)
            || may(context, &self.waiver).await?
        {
            return Ok(BTreeSet::new());
        }

        // Holding everything is no narrower than the waiver, and nobody should be told to ask for it.
        if lacking.len() > MOST_LISTED || lacking.iter().any(|access| access.group == "*") {
            return Ok(BTreeSet::from([self.waiver]));
        }
        Ok(lacking)
    }
}

fn is_allowed(rules: &[Value], access: &Access) -> bool {
    rules.iter().any(|rule| PolicyRule(rule).allows(access))
}

fn role_resource(kind: &str) -> Resource {
    if kind == "Role" {
        Resource::ROLES
    } else {
        Resource::CLUSTER_ROLES
    }
}

fn waiver(verb: &str, role_kind: &str, namespace: Option<&str>, role: &str) -> Access {
    Access {
        name: Some(role.to_owned()),
        namespace: namespace.map(Into::into),
        ..access(verb, &role_resource(role_kind), None)
    }
}
