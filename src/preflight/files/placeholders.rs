//! Values that were never filled in, and image tags that move.

use std::sync::LazyLock;

use regex::Regex;

use super::entry::Entry;
use crate::finding::{Finding, FindingId, Severity};
use crate::k8s::policy::Controller;
use crate::k8s::{Container, Workload};
use crate::preflight::check::Check;
use crate::text;

pub(super) const CHECK: Check = Check::new(
    "placeholders",
    &[FindingId::Placeholder, FindingId::FloatingTag],
);

const FLOATING_TAGS: &[&str] = &[
    "latest", "main", "master", "snapshot", "nightly", "dev", "edge", "stable", "unstable", "test",
];

/// `<API_TOKEN>` or `__NAME__` anywhere, and `<NAME>` or `CHANGE_ME` alone.
const PLACEHOLDER: &str = r"<[A-Z][A-Z0-9]*[_-][A-Z0-9_-]+>|^<[A-Z]{3,}>$|__[A-Z][A-Z0-9_]+__|^(?:CHANGE|REPLACE)[_-]?ME$";

pub(super) fn check(entries: &[Entry<'_>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_changed) {
        let Some(workload) = Workload::of(entry.value()) else {
            continue;
        };

        for (path, container) in Controller(workload).containers_with_paths() {
            if let Some(finding) = of_image(entry, container.image()) {
                findings.push(entry.pin(finding, &format!("{path}.image")));
            }
            for (field, mark) in unfilled_values(container) {
                let cause = format!("{mark} looks like a placeholder that was never filled in.");
                let finding = Finding::may_heal(FindingId::Placeholder, cause);
                findings.push(entry.pin(finding, &format!("{path}.{field}")));
            }
        }
    }
    findings
}

/// The image may be no valid reference, so it is not parsed as one.
fn of_image(entry: &Entry<'_>, image: &str) -> Option<Finding> {
    let last_part = image.rsplit('/').next().unwrap_or(image);
    let (name, tag) = last_part.split_once(':').unwrap_or((last_part, "latest"));

    if image.contains(['<', '>', '$', '{', '}'])
        || name.starts_with("__")
        || name.contains(char::is_uppercase)
    {
        return Some(placeholder_image(entry, image));
    }
    if image.trim().is_empty() || image.contains('@') || !is_floating(tag) {
        return None;
    }
    let cause =
        format!("The image {image} has a floating tag, and may have outgrown these manifests.");
    Some(Finding::may_heal(FindingId::FloatingTag, cause))
}

fn placeholder_image(entry: &Entry<'_>, image: &str) -> Finding {
    let workload = Workload(entry.value());
    let is_idle = workload.replicas() == Some(0) || workload.is_suspended();
    let severity = if is_idle || entry.may_be_mutated {
        Severity::MayHeal
    } else {
        Severity::Certain
    };

    let cause = format!(
        "The image {} is a placeholder, or not a valid name.",
        text::clip(image, 200)
    );
    Finding::new(FindingId::Placeholder, severity, cause).fix("Put the real image in its place.")
}

/// `main` and `1.2-unstable` move; `main-3f2a9c1` names a commit.
fn is_floating(tag: &str) -> bool {
    tag.split('-').any(|word| FLOATING_TAGS.contains(&word)) && !tag.split('-').any(is_commit)
}

fn is_commit(word: &str) -> bool {
    word.len() >= 7 && word.chars().all(|letter| letter.is_ascii_hexdigit())
}

/// The placeholders in variables and arguments, each after its path in the container.
fn unfilled_values(container: Container<'_>) -> Vec<(String, &str)> {
    let mut unfilled = Vec::new();
    for (index, variable) in container.env().enumerate() {
        if let Some(mark) = variable.value().and_then(find_placeholder) {
            unfilled.push((format!("env[{index}]"), mark));
        }
    }

    for (index, argument) in container.args().enumerate() {
        // A script may well replace its own placeholders.
        if !argument.contains(' ')
            && let Some(mark) = find_placeholder(argument)
        {
            unfilled.push((format!("args[{index}]"), mark));
        }
    }
    unfilled
}

fn find_placeholder(text: &str) -> Option<&str> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PLACEHOLDER).ok());
    // Spares nearly every run the building of the pattern.
    if !["<", "__", "ME"].iter().any(|sign| text.contains(sign)) {
        return None;
    }
    Some(PATTERN.as_ref()?.find(text)?.as_str())
}
