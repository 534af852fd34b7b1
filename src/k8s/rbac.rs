//! The narrowest RBAC rules that grant a set of permissions.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// One permission: a verb on a resource, perhaps only in one namespace or for one name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Access {
    pub verb: String,
    pub group: String,
    /// The plural, with any subresource after a slash.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Access {
    /// Over every object of a resource, in all namespaces.
    pub fn new(verb: &str, group: &str, resource: &str) -> Self {
        Self {
            verb: verb.to_owned(),
            group: group.to_owned(),
            resource: resource.to_owned(),
            ..Self::default()
        }
    }

    /// The `resourceAttributes` of an access review.
    pub fn attributes(&self) -> Value {
        let (resource, subresource) = self
            .resource
            .split_once('/')
            .unwrap_or((&self.resource, ""));
        json!({
            "verb": self.verb, "group": self.group, "resource": resource, "subresource": subresource,
            "namespace": self.namespace, "name": self.name,
        })
    }
}

type Words<'a> = BTreeSet<&'a str>;

/// The verbs for each group, resource and name. No name stands for every object.
type VerbsByTarget<'a> = BTreeMap<(&'a str, &'a str, Option<&'a str>), Words<'a>>;

/// What all the resources of one rule have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Grant<'a> {
    group: &'a str,
    names: Words<'a>,
    verbs: Words<'a>,
}

/// Rules in YAML's one-line form, granting these permissions and no others. Namespaces are the
/// caller's to sort out.
pub(crate) fn narrowest_rules<'a>(
    permissions: impl IntoIterator<Item = &'a Access>,
) -> Vec<String> {
    let rules = merged(permissions).into_iter();
    rules
        .map(|(grant, resources)| write_rule(grant, resources))
        .collect()
}

/// The same as a role's `rules`.
pub(crate) fn role_rules<'a>(permissions: impl IntoIterator<Item = &'a Access>) -> Vec<Value> {
    let rules = merged(permissions).into_iter().map(|(grant, resources)| {
        json!({"apiGroups": [grant.group], "resources": resources, "resourceNames": grant.names, "verbs": grant.verbs})
    });
    rules.collect()
}

fn merged<'a>(permissions: impl IntoIterator<Item = &'a Access>) -> BTreeMap<Grant<'a>, Words<'a>> {
    let mut verbs = VerbsByTarget::new();
    for access in permissions {
        let target = (&*access.group, &*access.resource, access.name.as_deref());
        verbs.entry(target).or_default().insert(&access.verb);
    }

    let mut resources: BTreeMap<Grant, Words> = BTreeMap::new();
    for (resource, grant) in grants(&verbs) {
        resources.entry(grant).or_default().insert(resource);
    }
    resources
}

/// For each resource, one grant for all its objects and one for each set of names with like verbs.
fn grants<'a>(verbs: &VerbsByTarget<'a>) -> Vec<(&'a str, Grant<'a>)> {
    let mut grants = Vec::new();
    let mut named: BTreeMap<(&str, &str, Words), Words> = BTreeMap::new();
    for (&(group, resource, name), own) in verbs {
        let Some(name) = name else {
            let grant = Grant {
                group,
                names: Words::new(),
                verbs: own.clone(),
            };
            grants.push((resource, grant));
            continue;
        };

        let further = match verbs.get(&(group, resource, None)) {
            Some(for_all) => own - for_all,
            None => own.clone(),
        };
        if !further.is_empty() {
            named
                .entry((group, resource, further))
                .or_default()
                .insert(name);
        }
    }

    for ((group, resource, verbs), names) in named {
        grants.push((
            resource,
            Grant {
                group,
                names,
                verbs,
            },
        ));
    }
    grants
}

fn write_rule(grant: Grant<'_>, resources: Words<'_>) -> String {
    let mut fields = vec![
        format!("apiGroups: {}", sequence([grant.group])),
        format!("resources: {}", sequence(resources)),
    ];
    if !grant.names.is_empty() {
        fields.push(format!("resourceNames: {}", sequence(grant.names)));
    }
    fields.push(format!("verbs: {}", sequence(grant.verbs)));
    format!("{{{}}}", fields.join(", "))
}

/// `patch deployments.apps in shop`, or `get secrets named tls in shop`.
pub(crate) fn describe_access(access: &Access) -> String {
    let slash = access.resource.find('/').unwrap_or(access.resource.len());
    let (plural, subresource) = access.resource.split_at(slash);

    let mut words = format!("{} {plural}", access.verb);
    if !access.group.is_empty() {
        words += &format!(".{}", access.group);
    }
    words += subresource;
    if let Some(name) = &access.name {
        words += &format!(" named {name}");
    }
    if let Some(namespace) = &access.namespace {
        words += &format!(" in {namespace}");
    }
    words
}

fn sequence<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.into_iter().map(yaml_word).collect();
    format!("[{}]", words.join(", "))
}

/// Quoted, unless YAML reads it as the same text without.
fn yaml_word(word: &str) -> String {
    let is_plain = word.starts_with(|first: char| first.is_ascii_lowercase())
        && word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.' | '/'))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&word);
    if is_plain {
        word.to_owned()
    } else {
        Value::from(word).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(verb: &str, resource: &str, name: Option<&str>) -> Access {
        Access {
            verb: verb.into(),
            resource: resource.into(),
            name: name.map(Into::into),
            ..Access::default()
        }
    }

    #[test]
    fn rules_merge_only_where_that_grants_nothing_more() {
        let permissions = [
            access("get", "pods", None),
            access("get", "secrets", None),
            access("get", "secrets", Some("tls")),
            access("patch", "secrets", Some("tls")),
            access("*", "nodes", None),
        ];
        assert_eq!(
            narrowest_rules(&permissions),
            [
                r#"{apiGroups: [""], resources: [nodes], verbs: ["*"]}"#,
                r#"{apiGroups: [""], resources: [pods, secrets], verbs: [get]}"#,
                r#"{apiGroups: [""], resources: [secrets], resourceNames: [tls], verbs: [patch]}"#,
            ]
        );
    }
}
