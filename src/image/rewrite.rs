//! Finding every image in an object, and moving them to another registry.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::reference::relocated;
use crate::json::{Json, each_string};

/// Where images are named, besides in containers. Names of variables and flags may hold `*`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct ImageRules {
    env: Vec<String>,
    args: Vec<String>,
    /// By kind, dotted paths.
    fields: BTreeMap<String, Vec<String>>,
    /// Inside ConfigMaps.
    text: Vec<String>,
}

/// Adds each image of the object to `found`, with its new name where there is a `registry`.
pub(crate) fn rewrite(
    object: &mut Value,
    rules: &ImageRules,
    registry: Option<&str>,
    found: &mut BTreeMap<String, String>,
) {
    let mut rewriter = Rewriter {
        rules,
        registry,
        found,
    };
    for path in rules.fields.get(object.kind()).into_iter().flatten() {
        rewriter.field(object, path);
    }
    match object.kind() {
        "ConfigMap" => each_string(object, &mut |text| rewriter.text(text)),
        "CustomResourceDefinition" => {}
        _ => rewriter.pods(object),
    }
}

struct Rewriter<'a> {
    rules: &'a ImageRules,
    registry: Option<&'a str>,
    found: &'a mut BTreeMap<String, String>,
}

impl Rewriter<'_> {
    fn moved(&mut self, image: &str) -> String {
        // `$(NAME)` stands for a variable, which is moved where it is set.
        if image.is_empty() || image.contains("$(") {
            return image.to_owned();
        }
        let new = match self.registry {
            Some(registry) => relocated(image, registry),
            None => image.to_owned(),
        };
        self.found.insert(image.to_owned(), new.clone());
        new
    }

    fn field(&mut self, value: &mut Value, path: &str) {
        let field = path
            .split('.')
            .try_fold(value, |value, key| value.get_mut(key));
        if let Some(Value::String(image)) = field {
            *image = self.moved(image);
        }
    }

    fn text(&mut self, text: &mut String) {
        for image in &self.rules.text {
            if text.contains(image) {
                *text = text.replace(image, &self.moved(image));
            }
        }
    }

    /// Looks for containers at any depth, since custom resources often embed a pod.
    fn pods(&mut self, value: &mut Value) {
        for list in ["initContainers", "containers", "ephemeralContainers"] {
            for container in items_mut(value, list) {
                self.container(container);
            }
        }
        for volume in items_mut(value, "volumes") {
            self.field(volume, "image.reference");
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.pods(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.pods(item)),
            _ => {}
        }
    }

    fn container(&mut self, container: &mut Value) {
        self.field(container, "image");
        for variable in items_mut(container, "env") {
            let name = variable.text("name");
            // The convention of the Operator Framework needs no declaring.
            if name.starts_with("RELATED_IMAGE_") || any_matches(&self.rules.env, name) {
                self.field(variable, "value");
            }
        }
        self.arguments(items_mut(container, "command"));
        self.arguments(items_mut(container, "args"));
    }

    /// `--flag=IMAGE` and `--flag IMAGE`.
    fn arguments(&mut self, words: &mut [Value]) {
        let mut follows_flag = false;
        for word in words {
            let Value::String(word) = word else {
                continue;
            };
            if follows_flag {
                *word = self.moved(word);
                follows_flag = false;
            } else if let Some((flag, image)) = word.split_once('=') {
                if any_matches(&self.rules.args, flag) {
                    *word = format!("{flag}={}", self.moved(image));
                }
            } else {
                follows_flag = any_matches(&self.rules.args, word);
            }
        }
    }
}

fn items_mut<'a>(value: &'a mut Value, key: &str) -> &'a mut [Value] {
    match value.get_mut(key) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern == name || glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(name))
    })
}
