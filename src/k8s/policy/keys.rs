//! The keys of ConfigMaps and Secrets, and which of them a pod counts on.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::Json;
use crate::k8s::{Container, EnvVar, Pod};

/// A view of a ConfigMap or a Secret.
#[derive(Clone, Copy)]
pub(crate) struct KeyedData<'a>(pub &'a Value);

impl<'a> KeyedData<'a> {
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        let entries = self.maps().flat_map(|map| map.entries(""));
        entries.map(|(key, _)| key.as_str())
    }

    pub fn has(self, key: &str) -> bool {
        self.maps().any(|map| map.get(key).is_some())
    }

    fn maps(self) -> impl Iterator<Item = &'a Value> {
        let fields = ["data", "binaryData", "stringData"].into_iter();
        fields.map(move |field| self.0.at(field))
    }
}

/// One key of a ConfigMap or a Secret that a pod reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyUse<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub key: &'a str,
}

/// The keys without which the pod does not start.
pub(crate) fn required_key_uses(pod: Pod<'_>) -> BTreeSet<KeyUse<'_>> {
    let mut uses = BTreeSet::new();
    for reference in pod.references() {
        if !reference.optional {
            uses.extend(reference.keys.iter().map(|key| KeyUse {
                kind: reference.kind,
                name: reference.name,
                key,
            }));
        }
    }
    uses
}

/// The keys that the pod reads if they exist, and silently does without otherwise: a `subPath`
/// becomes an empty folder, and a `$(NAME)` stays as it is written.
pub(crate) fn implied_key_uses(pod: Pod<'_>) -> BTreeSet<KeyUse<'_>> {
    let mut uses = BTreeSet::new();
    for container in pod.containers() {
        uses.extend(mounted_keys(pod, container));
        uses.extend(expanded_keys(container));
    }
    uses
}

fn mounted_keys<'a>(pod: Pod<'a>, container: Container<'a>) -> Vec<KeyUse<'a>> {
    let mut uses = Vec::new();
    for mount in container.volume_mounts() {
        let key = mount.sub_path();
        let mut volumes = pod.volumes().iter();
        let Some(volume) = volumes.find(|volume| volume.text("name") == mount.volume()) else {
            continue;
        };

        for holder in std::iter::once(volume).chain(volume.items("projected.sources")) {
            for (kind, field) in [("ConfigMap", "configMap"), ("Secret", "secret")] {
                let name = whole_source_name(holder.at(field));
                uses.extend(name.map(|name| KeyUse { kind, name, key }));
            }
        }
    }

    uses.retain(|used| !used.key.is_empty());
    uses
}

fn expanded_keys(container: Container<'_>) -> Vec<KeyUse<'_>> {
    let values = container.env().filter_map(EnvVar::value);
    let texts = container.command().chain(container.args()).chain(values);
    let variables: BTreeSet<&str> = texts
        .flat_map(|text| text.split("$(").skip(1))
        .filter_map(|rest| Some(rest.split_once(')')?.0))
        .filter(|variable| !container.env().any(|own| own.name() == *variable))
        .collect();

    let mut uses = Vec::new();
    for source in container.env_from() {
        for (kind, field) in [("ConfigMap", "configMapRef"), ("Secret", "secretRef")] {
            let Some(name) = whole_source_name(source.at(field)) else {
                continue;
            };
            let prefix = source.text("prefix");
            let keys = variables.iter().filter_map(|all| all.strip_prefix(prefix));
            uses.extend(keys.map(|key| KeyUse { kind, name, key }));
        }
    }
    uses
}

/// The object that a source names, if the source is required and takes all its keys.
fn whole_source_name(source: &Value) -> Option<&str> {
    if source.is_true("optional") || !source.items("items").is_empty() {
        return None;
    }
    source
        .at("secretName")
        .as_str()
        .or(source.at("name").as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sub_paths_and_expansions_imply_keys() {
        let pod = json!({"spec": {
            "volumes": [
                {"name": "whole", "secret": {"secretName": "tls"}},
                {"name": "renamed", "configMap": {"name": "site", "items": [{"key": "a", "path": "b"}]}},
            ],
            "containers": [{
                "args": ["--level=$(APP_LEVEL)", "$(OTHER)", "$(APP_OWN)"],
                "env": [{"name": "APP_OWN", "value": "1"}],
                "envFrom": [{"prefix": "APP_", "configMapRef": {"name": "settings"}}],
                "volumeMounts": [
                    {"name": "whole", "subPath": "ca.crt"},
                    {"name": "whole"},
                    {"name": "renamed", "subPath": "b"},
                ],
            }],
        }});
        let uses = implied_key_uses(Pod(&pod));
        let found: Vec<_> = uses.iter().map(|used| (used.name, used.key)).collect();
        assert_eq!(found, [("settings", "LEVEL"), ("tls", "ca.crt")]);
    }
}
