//! Short forms of the objects that OCM's programs make.

use serde_json::{Value, json};

use crate::api::{Answer, Api};
use crate::wait::{items, name_of, now, text};

pub(super) const DOMAIN: &str = "open-cluster-management.io";
const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn object(
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
    mut fields: Value,
) -> Value {
    fields["apiVersion"] = json!(api_version);
    fields["kind"] = json!(kind);
    fields["metadata"]["name"] = json!(name);
    if !namespace.is_empty() {
        fields["metadata"]["namespace"] = json!(namespace);
    }
    fields
}

pub(super) fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name, json!({}))
}

/// A CRD that accepts any content. The first version is stored.
pub(super) fn definition(group: &str, kind: &str, scope: &str, versions: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| {
        let storage = *name == versions[0];
        json!({"name": name, "served": true, "storage": storage, "schema": schema, "subresources": {"status": {}}})
    };
    let spec = json!({
        "group": format!("{group}.{DOMAIN}"),
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": versions.iter().map(version).collect::<Vec<_>>(),
    });
    let name = format!("{plural}.{group}.{DOMAIN}");
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &name,
        json!({"spec": spec}),
    )
}

/// A ClusterRole and its binding. Each line of `rules` is `GROUP RESOURCES VERBS [NAMES]`, with commas inside lists.
pub(super) fn role_for(subject: Value, name: &str, rules: &str) -> [Value; 2] {
    let rule = |line: &str| {
        let line = line
            .replace(".ocm", &format!(".{DOMAIN}"))
            .replace("WRITE", "READ,create,update,patch,delete");
        let line = line.replace("READ", "get,list,watch");
        let word = |word| json!(if word == "core" { "" } else { word });
        let lists = line
            .split_whitespace()
            .map(|list| list.split(',').map(word).collect());
        let keys = ["apiGroups", "resources", "verbs", "resourceNames"].map(String::from);
        Value::Object(keys.into_iter().zip(lists.map(Value::Array)).collect())
    };
    let rules: Vec<_> = rules.trim().lines().map(rule).collect();
    let binding = json!({"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}, "subjects": [subject]});
    let api_version = format!("{RBAC}/v1");
    [
        object(
            &api_version,
            "ClusterRole",
            "",
            name,
            json!({"rules": rules}),
        ),
        object(&api_version, "ClusterRoleBinding", "", name, binding),
    ]
}

pub(super) fn account(namespace: &str, name: &str, role: &str, rules: &str) -> [Value; 3] {
    let subject = json!({"kind": "ServiceAccount", "namespace": namespace, "name": name});
    let [role, binding] = role_for(subject, &format!("open-cluster-management:{role}"), rules);
    [
        role,
        binding,
        object("v1", "ServiceAccount", namespace, name, json!({})),
    ]
}

pub(super) fn deployment(
    namespace: &str,
    name: &str,
    app: &str,
    image: &Value,
    replicas: u64,
) -> Value {
    let container =
        json!({"name": name, "image": image, "readinessProbe": {"httpGet": {"port": 8443}}});
    let spec = json!({
        "replicas": replicas,
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}},
    });
    object(
        "apps/v1",
        "Deployment",
        namespace,
        name,
        json!({"metadata": {"labels": {"app": app}}, "spec": spec}),
    )
}

/// An entry of `status.relatedResources`.
pub(super) fn reference(object: &Value) -> Value {
    json!({
        "group": text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group),
        "version": "v1",
        "resource": format!("{}s", text(&object["kind"]).to_lowercase()),
        "namespace": text(&object["metadata"]["namespace"]),
        "name": name_of(object),
    })
}

pub(super) fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message})
}

/// Merges conditions and other fields into the status of a cluster-wide object, if that changes it.
pub(super) fn report(
    api: &Api,
    object: &Value,
    conditions: Vec<Value>,
    mut status: Value,
) -> Answer<()> {
    let mut merged = items(&object["status"]["conditions"]).to_vec();
    for mut condition in conditions {
        condition["lastTransitionTime"] = json!(now());
        match merged
            .iter_mut()
            .find(|old| old["type"] == condition["type"])
        {
            Some(old) => {
                if old["status"] == condition["status"] {
                    condition["lastTransitionTime"] = old["lastTransitionTime"].take();
                }
                *old = condition;
            }
            None => merged.push(condition),
        }
    }
    status["conditions"] = json!(merged);
    if status
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, value)| object["status"][key] == *value)
    {
        return Ok(());
    }
    let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
    api.try_patch(
        text(&object["kind"]),
        "",
        &format!("{}/status", name_of(object)),
        &patch,
    )
    .map(drop)
}

/// Adds or removes finalizers of an object, and returns whether that changed it.
pub(super) fn set_finalizers(
    api: &Api,
    object: &Value,
    names: &[&str],
    present: bool,
) -> Answer<bool> {
    let current: Vec<_> = items(&object["metadata"]["finalizers"])
        .iter()
        .map(text)
        .collect();
    if names.iter().all(|name| current.contains(name) == present) {
        return Ok(false);
    }
    let mut finalizers: Vec<_> = current
        .into_iter()
        .filter(|name| !names.contains(name))
        .collect();
    finalizers.extend(names.iter().filter(|_| present));
    let metadata =
        json!({"resourceVersion": object["metadata"]["resourceVersion"], "finalizers": finalizers});
    api.try_patch(
        text(&object["kind"]),
        crate::wait::namespace_of(object),
        name_of(object),
        &json!({"metadata": metadata}),
    )
    .map(|_| true)
}
