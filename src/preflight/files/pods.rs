//! Mistakes within a workload that the file alone shows.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Entry;
use crate::finding::{Finding, Severity};
use crate::k8s::pod;
use crate::k8s::selector;
use crate::manifest::Json;
use crate::text;

const FLOATING: [&str; 10] = [
    "latest", "main", "master", "snapshot", "nightly", "dev", "edge", "stable", "unstable", "test",
];

/// Each container with its path in the object.
fn containers(object: &Value) -> Vec<(String, &Value)> {
    let Some(template) = pod::template_path(object) else {
        return Vec::new();
    };
    let in_list = |list: &str| {
        let path = format!("{template}.spec.{list}")
            .trim_start_matches('.')
            .to_owned();
        object
            .items(&path)
            .iter()
            .enumerate()
            .map(move |(index, container)| (format!("{path}[{index}]"), container))
    };
    in_list("initContainers")
        .chain(in_list("containers"))
        .collect()
}

/// Mounts of volumes that the pod does not declare, each with the volume's name.
pub(super) fn dangling_mounts<'a>(entry: &Entry<'a>) -> Vec<(&'a str, Finding)> {
    let object = &entry.object.value;
    let Some(template) = pod::template(object) else {
        return Vec::new();
    };
    let volumes = template
        .items("spec.volumes")
        .iter()
        .map(|volume| volume.text("name"));
    let declared: HashSet<_> = volumes
        .chain(
            object
                .items("spec.volumeClaimTemplates")
                .iter()
                .map(Json::name),
        )
        .collect();
    let mut dangling = Vec::new();
    for (path, container) in containers(object) {
        for list in ["volumeMounts", "volumeDevices"] {
            let names = container
                .items(list)
                .iter()
                .map(|mount| mount.text("name"))
                .enumerate();
            for (index, name) in names
                .filter(|(_, name)| !name.is_empty() && !declared.contains(name))
                .take(10)
            {
                let cause = format!(
                    "The container {} mounts the volume {name}, which the pod does not declare.",
                    container.text("name")
                );
                let fix = match text::closest(name, declared.iter().copied()) {
                    Some(likely) => {
                        format!("Did you mean {likely}? If not, add {name} to the pod's volumes.")
                    }
                    None => format!("Add {name} to the pod's volumes, or remove the mount."),
                };
                let mut finding = Finding::certain("mount-without-volume", cause).fix(fix);
                // The server validates a StatefulSet's mounts only in its pods, after webhooks that may add volumes.
                if entry.may_be_mutated && object.kind() == "StatefulSet" {
                    finding.severity = Severity::MayHeal;
                }
                dangling.push((name, entry.pin(finding, &format!("{path}.{list}[{index}]"))));
            }
        }
    }
    dangling
}

pub(super) fn selector_mismatch(entry: &Entry<'_>) -> Option<Finding> {
    let object = &entry.object.value;
    let labels = pod::template(object)
        .filter(|_| object.group() == "apps")?
        .at("metadata.labels");
    if selector::selects(object.at("spec.selector"), labels) {
        return None;
    }
    let pairs = |labels: &Value| {
        let pairs = labels
            .entries("")
            .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or("?")));
        Some(text::list(pairs, 5)).filter(|pairs| !pairs.is_empty())
    };
    let wanted = pairs(object.at("spec.selector.matchLabels"))
        .unwrap_or_else(|| "its matchExpressions".into());
    let finding = Finding::certain(
        "selector-mismatch",
        "The selector does not match the labels of its own pod template.",
    )
    .evidence(format!(
        "It selects {wanted}; the template has {}.",
        pairs(labels).unwrap_or_else(|| "no labels".into())
    ))
    .fix("Make spec.template.metadata.labels satisfy spec.selector.");
    Some(entry.pin(finding, "spec.selector"))
}

/// `main` and `1.2-unstable` move; `main-3f2a9c1` names a commit.
fn is_floating(tag: &str) -> bool {
    let is_commit =
        |word: &str| word.len() >= 7 && word.chars().all(|letter| letter.is_ascii_hexdigit());
    tag.split('-').any(|word| FLOATING.contains(&word)) && !tag.split('-').any(is_commit)
}

/// What stands where a script was meant to put a value.
fn placeholder(text: &str) -> Option<&str> {
    static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"<[A-Z][A-Z0-9]*[_-][A-Z0-9_-]+>|^<[A-Z]{3,}>$|__[A-Z][A-Z0-9_]+__|^(?:CHANGE|REPLACE)[_-]?ME$")
            .ok()
    });
    // Spares nearly every run the building of the pattern.
    let is_suspect = ["<", "__", "ME"].iter().any(|sign| text.contains(sign));
    is_suspect.then(|| Some(MARK.as_ref()?.find(text)?.as_str()))?
}

pub(super) fn placeholders(entry: &Entry<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let object = &entry.object.value;
    for (path, container) in containers(object) {
        let (image, at_image) = (container.text("image"), format!("{path}.image"));
        let repository = image.rsplit('/').next().unwrap_or(image);
        let (name, tag) = repository.split_once(':').unwrap_or((repository, "latest"));
        if image.contains(['<', '>', '$', '{', '}'])
            || name.starts_with("__")
            || name.contains(char::is_uppercase)
        {
            let is_idle = object.int("spec.replicas") == Some(0) || object.is_true("spec.suspend");
            let severity = if is_idle || entry.may_be_mutated {
                Severity::MayHeal
            } else {
                Severity::Certain
            };
            let cause = format!(
                "The image {} is a placeholder, or not a valid name.",
                text::clip(image, 200)
            );
            findings.push(
                entry.pin(
                    Finding::new("placeholder", severity, cause)
                        .fix("Put the real image in its place."),
                    &at_image,
                ),
            );
        } else if !image.trim().is_empty() && !image.contains('@') && is_floating(tag) {
            let cause = format!(
                "The image {image} has a floating tag, and may have outgrown these manifests."
            );
            findings.push(entry.pin(Finding::may_heal("floating-tag", cause), &at_image));
        }
        let variables = container
            .items("env")
            .iter()
            .map(|variable| variable.text("value"))
            .enumerate();
        let arguments = container
            .items("args")
            .iter()
            .map(|argument| argument.text(""))
            .enumerate();
        // A script may well replace its own placeholders.
        let arguments = arguments.filter(|(_, argument)| !argument.contains(' '));
        for (list, (index, value)) in variables
            .map(|found| ("env", found))
            .chain(arguments.map(|found| ("args", found)))
        {
            if let Some(mark) = placeholder(value) {
                let finding = Finding::may_heal(
                    "placeholder",
                    format!("{mark} looks like a placeholder that was never filled in."),
                );
                findings.push(entry.pin(finding, &format!("{path}.{list}[{index}]")));
            }
        }
    }
    findings
}
