//! Mistakes within a workload that the file alone shows.

use std::collections::BTreeSet;

use serde_json::Value;

use super::entry::Entry;
use crate::finding::{Finding, FindingId, Severity};
use crate::json::Json;
use crate::k8s::policy::{Controller, volume_uses};
use crate::k8s::{Container, Workload, selector};
use crate::text;

/// For each container. More would all have one cause.
const MOST_MOUNTS: usize = 10;

/// A mount of a volume that the pod does not declare.
pub(super) struct DanglingMount<'a> {
    pub volume: &'a str,
    pub finding: Finding,
}

pub(super) fn dangling_mounts<'a>(entry: &Entry<'a>) -> Vec<DanglingMount<'a>> {
    let Some(workload) = Workload::of(entry.value()) else {
        return Vec::new();
    };
    // The server validates a StatefulSet's mounts only in its pods, after webhooks that may add
    // volumes.
    let is_stateful_set = workload.kind() == "StatefulSet";
    if !entry.is_changed || (entry.is_accepted() && !is_stateful_set) {
        return Vec::new();
    }

    let declared: BTreeSet<_> = Controller(workload).volume_names().collect();
    let mut dangling = Vec::new();
    for (container_path, container) in Controller(workload).containers_with_paths() {
        let mut uses = volume_uses(container);
        uses.retain(|(_, volume)| !volume.is_empty() && !declared.contains(volume));

        for (path, volume) in uses.into_iter().take(MOST_MOUNTS) {
            let mut finding = mount_without_volume(container, volume, &declared);
            if is_stateful_set && entry.may_be_mutated {
                finding.severity = Severity::MayHeal;
            }
            let finding = entry.pin(finding, &format!("{container_path}.{path}"));
            dangling.push(DanglingMount { volume, finding });
        }
    }
    dangling
}

fn mount_without_volume(
    container: Container<'_>,
    volume: &str,
    declared: &BTreeSet<&str>,
) -> Finding {
    let cause = format!(
        "The container {} mounts the volume {volume}, which the pod does not declare.",
        container.name()
    );
    let fix = match text::closest(volume, declared.iter().copied()) {
        Some(likely) => {
            format!("Did you mean {likely}? If not, add {volume} to the pod's volumes.")
        }
        None => format!("Add {volume} to the pod's volumes, or remove the mount."),
    };
    Finding::certain(FindingId::MountWithoutVolume, cause).fix(fix)
}

pub(super) fn selector_mismatch(entry: &Entry<'_>) -> Option<Finding> {
    let workload = Workload::of(entry.value())?;
    let labels = workload.template().labels();
    if entry.value().group() != "apps" || selector::selects(workload.selector(), labels) {
        return None;
    }

    let evidence = format!(
        "It selects {}; the template has {}.",
        list_labels(&workload.selector()["matchLabels"], "its matchExpressions"),
        list_labels(labels, "no labels")
    );
    let cause = "The selector does not match the labels of its own pod template.";
    let finding = Finding::certain(FindingId::SelectorMismatch, cause)
        .evidence(evidence)
        .fix("Make spec.template.metadata.labels satisfy spec.selector.");
    Some(entry.pin(finding, "spec.selector"))
}

fn list_labels(labels: &Value, if_none: &str) -> String {
    let labels = labels.as_object().into_iter().flatten();
    let pairs: Vec<_> = labels
        .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or("?")))
        .collect();
    if pairs.is_empty() {
        if_none.to_owned()
    } else {
        text::list(pairs, 5)
    }
}
