//! The Secret to pull images with, made from `--image-pull-credential-file`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::k8s::pod;
use crate::manifest::{Json, Object};
use crate::stack::{Component, Stack};

/// Names the Secret in every pod, and in every ServiceAccount for the pods that operators make, and adds it to their
/// namespaces.
pub(super) fn add(stack: &mut Stack, data: &str) {
    let name = format!("{}-pull", stack.id.name);
    let first_component = format!("{}/pull-secret", stack.id.name);

    let mut served = BTreeSet::from([stack.id.namespace.clone()]);
    for component in &mut stack.components {
        for namespace in refer_to(component, &name) {
            if component.hook.is_none() && served.insert(namespace.clone()) {
                component.objects.push(secret(&name, &namespace, data));
            }
        }
        if component.needs.is_empty() {
            component.needs.push(first_component.clone());
        }
    }

    for hook in stack.hooks.iter_mut().flat_map(|chart| &mut chart.hooks) {
        name_in(&mut hook.object, &name);
    }

    // The install's own namespace exists from the start, and hooks need the Secret before anything else is there.
    let first = Component {
        name: first_component,
        objects: vec![secret(&name, &stack.id.namespace, data)],
        ..Component::default()
    };
    stack.components.insert(0, first);
}

/// Returns the namespaces of the objects that now name the Secret.
fn refer_to(component: &mut Component, secret: &str) -> Vec<String> {
    let mut namespaces = Vec::new();
    for Object { value: object, .. } in &mut component.objects {
        if name_in(object, secret) {
            let namespace = object.namespace().or(component.namespace.as_deref());
            namespaces.extend(namespace.map(str::to_owned));
        }
    }
    namespaces
}

/// Says whether the object is of a kind that names pull secrets.
fn name_in(object: &mut Value, secret: &str) -> bool {
    let holder = match pod::template_path(object) {
        Some(template) => format!("{template}.spec"),
        None if object.kind() == "ServiceAccount" => String::new(),
        None => return false,
    };
    let listed = object
        .map_mut(&holder)
        .entry("imagePullSecrets")
        .or_insert(Value::Null);
    match listed {
        Value::Array(secrets) => secrets.push(json!({"name": secret})),
        Value::Null => *listed = json!([{"name": secret}]),
        _ => {}
    }
    true
}

fn secret(name: &str, namespace: &str, data: &str) -> Object {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": data},
    });
    Object::generated(secret, "--image-pull-credential-file")
}
