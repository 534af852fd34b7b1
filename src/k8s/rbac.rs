//! The narrowest RBAC rules that grant a set of rights.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Access {
    pub verb: String,
    pub group: String,
    /// The plural, with any subresource after a slash.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Access {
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

/// Rules in YAML's one-line form, granting these rights and no others. Namespaces are the caller's to sort out.
pub(crate) fn narrowest_rules<'a>(rights: impl IntoIterator<Item = &'a Access>) -> Vec<String> {
    let mut verbs: BTreeMap<(&str, &str, Option<&str>), Words> = BTreeMap::new();
    for right in rights {
        verbs
            .entry((&right.group, &right.resource, right.name.as_deref()))
            .or_default()
            .insert(&right.verb);
    }
    let mut names: BTreeMap<(&str, &str, bool, Words), Words> = BTreeMap::new();
    for (&(group, resource, name), own) in &verbs {
        let for_all = verbs
            .get(&(group, resource, None))
            .filter(|_| name.is_some());
        let own: Words = own
            .iter()
            .filter(|verb| for_all.is_none_or(|all| !all.contains(*verb)))
            .copied()
            .collect();
        if !own.is_empty() {
            names
                .entry((group, resource, name.is_some(), own))
                .or_default()
                .extend(name);
        }
    }
    let mut resources: BTreeMap<(&str, Words, Words), Words> = BTreeMap::new();
    for ((group, resource, _, verbs), names) in names {
        resources
            .entry((group, names, verbs))
            .or_default()
            .insert(resource);
    }
    let rule = |((group, names, verbs), resources): ((&str, Words, Words), Words)| {
        let names = if names.is_empty() {
            String::new()
        } else {
            format!(" resourceNames: {},", sequence(names))
        };
        let (group, resources, verbs) = (sequence([group]), sequence(resources), sequence(verbs));
        format!("{{apiGroups: {group}, resources: {resources},{names} verbs: {verbs}}}")
    };
    resources.into_iter().map(rule).collect()
}

/// `patch deployments.apps in shop`, or `get secrets named tls in shop`.
pub(crate) fn describe_access(right: &Access) -> String {
    let (plural, subresource) = right
        .resource
        .split_at(right.resource.find('/').unwrap_or(right.resource.len()));
    let group = if right.group.is_empty() {
        String::new()
    } else {
        format!(".{}", right.group)
    };
    let name = right
        .name
        .as_ref()
        .map(|name| format!(" named {name}"))
        .unwrap_or_default();
    let place = right
        .namespace
        .as_ref()
        .map(|namespace| format!(" in {namespace}"))
        .unwrap_or_default();
    format!("{} {plural}{group}{subresource}{name}{place}", right.verb)
}

fn sequence<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &str| {
        let reads_as_text = word.starts_with(|first: char| first.is_ascii_lowercase())
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-./".contains(letter))
            && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&word);
        if reads_as_text {
            word.to_owned()
        } else {
            serde_json::Value::from(word).to_string()
        }
    };
    format!(
        "[{}]",
        words.into_iter().map(quote).collect::<Vec<_>>().join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_merge_only_where_that_grants_nothing_more() {
        let right = |verb: &str, resource: &str, name: Option<&str>| Access {
            verb: verb.into(),
            resource: resource.into(),
            name: name.map(Into::into),
            ..Access::default()
        };
        let rights = [
            right("get", "pods", None),
            right("get", "secrets", None),
            right("get", "secrets", Some("tls")),
            right("patch", "secrets", Some("tls")),
            right("*", "nodes", None),
        ];
        assert_eq!(
            narrowest_rules(&rights),
            [
                r#"{apiGroups: [""], resources: [nodes], verbs: ["*"]}"#,
                r#"{apiGroups: [""], resources: [pods, secrets], verbs: [get]}"#,
                r#"{apiGroups: [""], resources: [secrets], resourceNames: [tls], verbs: [patch]}"#,
            ]
        );
    }
}
