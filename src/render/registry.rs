//! Finding every image, moving them to another registry, and the Secret to pull them with.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::edit::matches;
use super::folder::read_file;
use super::invalid;
use super::spec::ImageRules;
use crate::failure::Result;
use crate::k8s::pod;
use crate::manifest::{self, Json, Object, each_string};
use crate::stack::{Component, Stack};

const PULL_COMPONENT: &str = "pull-secret";

/// `REGISTRY/HOST/PATH`, so that images from different registries never collide.
pub(super) fn relocated(image: &str, registry: &str) -> String {
    if image
        .strip_prefix(registry)
        .is_some_and(|rest| rest.starts_with('/'))
    {
        return image.to_owned();
    }
    let (host, path) = host_and_path(image);
    format!(
        "{registry}/{}/{path}",
        host.replace(':', "-").to_lowercase()
    )
}

/// An image's registry and the rest of its name, with Docker Hub's short forms spelled out.
pub(crate) fn host_and_path(image: &str) -> (&str, String) {
    let named_host = image
        .split_once('/')
        .filter(|(host, _)| host.contains(['.', ':']) || *host == "localhost");
    match named_host.unwrap_or(("docker.io", image)) {
        ("docker.io" | "index.docker.io", path) if path.contains('/') => {
            ("docker.io", path.to_owned())
        }
        ("docker.io" | "index.docker.io", path) => ("docker.io", format!("library/{path}")),
        (host, path) => (host, path.to_owned()),
    }
}

/// Adds each image of the stack's own objects to `found`, with its new name where there is a `registry`.
pub(super) fn rewrite(
    stack: &mut Stack,
    rules: &ImageRules,
    registry: Option<&str>,
    found: &mut BTreeMap<String, String>,
) {
    let mut moved = |image: &str| {
        // `$(NAME)` stands for a variable, which is moved where it is set.
        if image.is_empty() || image.contains("$(") {
            return image.to_owned();
        }
        let new = registry.map_or_else(|| image.to_owned(), |registry| relocated(image, registry));
        found.insert(image.to_owned(), new.clone());
        new
    };
    for object in stack
        .components
        .iter_mut()
        .flat_map(|component| &mut component.objects)
        .map(|object| &mut object.value)
    {
        for path in rules.fields.get(object.kind()).into_iter().flatten() {
            move_at(object, path, &mut moved);
        }
        if object.kind() == "ConfigMap" {
            each_string(object, &mut |text| {
                for image in &rules.text {
                    if text.contains(image) {
                        *text = text.replace(image, &moved(image));
                    }
                }
            });
        } else if object.kind() != "CustomResourceDefinition" {
            move_in_pods(object, rules, &mut moved);
        }
    }
}

type Move<'a> = &'a mut dyn FnMut(&str) -> String;

fn move_at(value: &mut Value, path: &str, moved: Move<'_>) {
    if let Some(Value::String(image)) = path
        .split('.')
        .try_fold(value, |value, key| value.get_mut(key))
    {
        *image = moved(image);
    }
}

fn items_mut<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .get_mut(key)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// Looks for containers at any depth, since custom resources often embed a pod.
fn move_in_pods(value: &mut Value, rules: &ImageRules, moved: Move<'_>) {
    for list in ["initContainers", "containers", "ephemeralContainers"] {
        items_mut(value, list).for_each(|container| move_in_container(container, rules, moved));
    }
    items_mut(value, "volumes").for_each(|volume| move_at(volume, "image.reference", moved));
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| move_in_pods(item, rules, moved)),
        Value::Object(map) => map
            .values_mut()
            .for_each(|item| move_in_pods(item, rules, moved)),
        _ => {}
    }
}

fn move_in_container(container: &mut Value, rules: &ImageRules, moved: Move<'_>) {
    move_at(container, "image", moved);
    for variable in items_mut(container, "env") {
        let name = variable.text("name");
        // The convention of the Operator Framework needs no declaring.
        if name.starts_with("RELATED_IMAGE_")
            || rules.env.iter().any(|pattern| matches(pattern, name))
        {
            move_at(variable, "value", moved);
        }
    }
    for list in ["command", "args"] {
        let mut follows_flag = false;
        for argument in items_mut(container, list) {
            let Value::String(word) = argument else {
                continue;
            };
            let is_flag = |flag: &str| rules.args.iter().any(|pattern| matches(pattern, flag));
            if std::mem::replace(&mut follows_flag, !word.contains('=') && is_flag(word)) {
                *word = moved(word);
            } else if let Some((flag, image)) =
                word.split_once('=').filter(|(flag, _)| is_flag(flag))
            {
                *word = format!("{flag}={}", moved(image));
            }
        }
    }
}

/// A Docker `config.json`, in base64 for a Secret's `.dockerconfigjson`.
pub(crate) fn pull_secret_data(path: &Path) -> Result<String> {
    let (file, bytes) = (path.to_string_lossy(), read_file(path)?);
    let text = manifest::decode(&file, &bytes)?;
    let config: Value = serde_json::from_str(&text).unwrap_or_default();
    let has_login = |(_, entry): (_, &Value)| {
        ["auth", "password", "identitytoken"]
            .iter()
            .any(|key| !entry.text(key).is_empty())
    };
    if !config.entries("auths").any(has_login) {
        let fix = r#"It must be like {"auths": {"REGISTRY": {"auth": "BASE64 OF USER:PASSWORD"}}}. A credential helper is of no use in a cluster."#;
        return Err(invalid(
            &file,
            "this is not a Docker config.json with credentials in it",
        )
        .fix(fix));
    }
    Ok(BASE64_STANDARD.encode(text.as_bytes()))
}

/// Names the Secret in every pod, and in every account for the pods that operators make, and adds it beside them.
pub(super) fn add_pull_secret(stack: &mut Stack, data: &str) {
    let name = format!("{}-pull", stack.id.name);
    let secret = |namespace: &str| {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson",
            "metadata": {"name": name, "namespace": namespace}, "data": {".dockerconfigjson": data},
        });
        Object::generated(secret, "--image-pull-credential-file")
    };
    let mut served = BTreeSet::from([stack.id.namespace.clone()]);
    for component in &mut stack.components {
        let mut namespaces = Vec::new();
        for object in component.objects.iter_mut().map(|object| &mut object.value) {
            let holder = match pod::template_path(object) {
                Some(template) => format!("{template}.spec"),
                None if object.kind() == "ServiceAccount" => String::new(),
                None => continue,
            };
            if let Value::Array(secrets) = object
                .map_mut(&holder)
                .entry("imagePullSecrets")
                .and_modify(empty_if_null)
                .or_insert(json!([]))
            {
                secrets.push(json!({"name": name}));
            }
            namespaces.extend(
                object
                    .namespace()
                    .map(str::to_owned)
                    .or_else(|| component.namespace.clone()),
            );
        }
        if component.hook.is_none() {
            component.objects.extend(
                namespaces
                    .iter()
                    .filter(|namespace| served.insert((*namespace).clone()))
                    .map(|namespace| secret(namespace)),
            );
        }
        if component.needs.is_empty() {
            component
                .needs
                .push(format!("{}/{PULL_COMPONENT}", stack.id.name));
        }
    }
    // The install's own namespace exists from the start, and hooks need the Secret before anything else is there.
    let first = Component {
        name: format!("{}/{PULL_COMPONENT}", stack.id.name),
        objects: vec![secret(&stack.id.namespace)],
        ..Component::default()
    };
    stack.components.insert(0, first);
}

fn empty_if_null(value: &mut Value) {
    if value.is_null() {
        *value = json!([]);
    }
}
