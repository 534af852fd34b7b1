//! Kubernetes lets a user grant only the rights that they hold, unless they may `escalate` or `bind`.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::CheckContext;
use super::facts::{Fact, unread};
use super::rights::{may, right};
use crate::cluster::{Access, Resource};
use crate::manifest::Json;
use crate::plan::Item;

/// A real role expands to a few thousand rights at most.
const MOST_RIGHTS: usize = 20_000;
/// Past this, `escalate` or `bind` is the shorter thing to ask for.
const MOST_LISTED: usize = 200;

/// Whether an RBAC rule grants the right, in whatever namespace the rule applies.
pub(super) fn allows(rule: &Value, right: &Access) -> bool {
    let lists = |field, wanted: &str| {
        rule.texts(field)
            .any(|listed| listed == "*" || listed == wanted)
    };
    let any_parent = right
        .resource
        .split_once('/')
        .map(|(_, subresource)| format!("*/{subresource}"));
    let names = rule.items("resourceNames");
    lists("verbs", &right.verb)
        && lists("apiGroups", &right.group)
        && (lists("resources", &right.resource)
            || any_parent.is_some_and(|pattern| lists("resources", &pattern)))
        && (names.is_empty()
            || right
                .name
                .as_deref()
                .is_some_and(|name| names.iter().any(|listed| listed == name)))
}

/// The rights that the user would need before the stack's roles and bindings are accepted.
pub(super) async fn unheld<'a>(inspection: &CheckContext<'a>) -> Fact<Vec<(Access, &'a Item)>> {
    let mut held: HashMap<Option<&str>, Vec<Value>> = HashMap::new();
    let mut unheld = Vec::new();
    for item in inspection
        .shipped
        .changed()
        .filter(|item| item.key.group == Resource::ROLES.group)
    {
        let namespace = item.key.namespace.as_deref();
        let Some((waiver, rules)) = grant_of(inspection, item).await else {
            continue;
        };
        let held = match held.entry(namespace) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let rules = inspection.facts.hurried().my_rules(namespace).await;
                unknown.insert(rules.map_err(|error| unread("create", "rules reviews", &error))?)
            }
        };
        let is_held = |right: &Access| held.iter().any(|rule| allows(rule, right));
        let lacking: BTreeSet<_> = rules
            .iter()
            .flat_map(|rule| expand(rule, namespace))
            .take(MOST_RIGHTS)
            .filter(|right| !is_held(right))
            .collect();
        if lacking.is_empty() || is_held(&waiver) || may(inspection, &waiver).await? {
            continue;
        }
        // Holding everything is no narrower than the waiver, and nobody should be told to ask for it.
        if lacking.len() > MOST_LISTED || lacking.iter().any(|right| right.group == "*") {
            unheld.push((waiver, item));
        } else {
            unheld.extend(lacking.into_iter().map(|right| (right, item)));
        }
    }
    Ok(unheld)
}

/// The rules that a role or a binding grants, and the right that would waive holding them.
async fn grant_of(inspection: &CheckContext<'_>, item: &Item) -> Option<(Access, Vec<Value>)> {
    let (object, namespace) = (&item.object.value, item.key.namespace.as_deref());
    let roles = |kind: &str| {
        if kind == "Role" {
            Resource::ROLES
        } else {
            Resource::CLUSTER_ROLES
        }
    };
    let waiver = |verb, kind: &str, name: &str| Access {
        name: Some(name.to_owned()),
        namespace: namespace.map(Into::into),
        ..right(verb, &roles(kind), None)
    };
    if !item.key.kind.ends_with("Binding") {
        let everything = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
        let rules = if object.at("aggregationRule").is_object() {
            vec![everything]
        } else {
            object.items("rules").to_vec()
        };
        return Some((waiver("escalate", &item.key.kind, &item.key.name), rules));
    }
    let (kind, name) = (object.text("roleRef.kind"), object.text("roleRef.name"));
    let rules = match inspection.shipped.get(&roles(kind), namespace, name) {
        Some(role) => role.object.value.items("rules").to_vec(),
        // A role that cannot be read is left to the binding's dry run.
        None => inspection
            .facts
            .get(&roles(kind), namespace, name)
            .await
            .ok()??
            .items("rules")
            .to_vec(),
    };
    Some((waiver("bind", kind, name), rules))
}

fn expand<'a>(rule: &'a Value, namespace: Option<&'a str>) -> impl Iterator<Item = Access> + 'a {
    let names = move || {
        rule.texts("resourceNames")
            .map(Some)
            .chain(rule.items("resourceNames").is_empty().then_some(None))
    };
    rule.texts("apiGroups").flat_map(move |group| {
        rule.texts("resources").flat_map(move |resource| {
            rule.texts("verbs").flat_map(move |verb| {
                names().map(move |name| Access {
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
