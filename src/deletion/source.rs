//! Whether an object's absence from the source means that it is unwanted.

use super::Candidate;
use crate::finding::{Finding, FindingId};
use crate::k8s::Workload;
use crate::manifest::{Json, Object, ObjectKey};
use crate::release::Record;
use crate::stack::{Reading, SourceForm};
use crate::text;

/// Whether anything shows the source to be the stack that the record is of, and not one that only has its name.
pub(crate) fn is_same_stack(record: &Record, reading: &Reading, source: &[&Object]) -> bool {
    !reading.name_was_guessed
        || is_same_location(record, reading)
        || shares_an_object(record, source)
}

/// The refusal for a source that is not the record's stack, unless nothing of that stack is left among `existing`.
pub(crate) fn refuse_other_stack(
    record: &Record,
    reading: &Reading,
    source: &[&Object],
    existing: &[Candidate],
) -> Option<Finding> {
    let at_stake: Vec<ObjectKey> = existing
        .iter()
        .filter(|candidate| candidate.belongs_to(&record.id) && !candidate.key().is_namespace())
        .map(Candidate::key)
        .collect();
    if at_stake.is_empty() {
        return None;
    }

    let location = record
        .provenance
        .as_ref()
        .and_then(|provenance| provenance.location.as_ref());
    let cause = format!(
        "{} is another stack: this source has none of its objects.",
        record.id
    );
    let finding = Finding::certain(FindingId::AnotherStack, cause)
        .evidence(format!(
            "It was installed from {}.",
            location.unwrap_or(&record.source)
        ))
        .evidence(format!("It has {}.", text::list(at_stake, 5)))
        .fix(way_out(&record.id.name, reading, source));
    Some(finding)
}

fn way_out(name: &str, reading: &Reading, source: &[&Object]) -> String {
    if reading.provenance.used {
        return format!(
            "Give the bundle that is used a name other than {name}, or uninstall the other first."
        );
    }
    format!(
        "Give this one a name of its own, with --name {}.\nTo replace the other and delete its objects, add --name {name}.",
        free_name(name, source)
    )
}

fn is_same_location(record: &Record, reading: &Reading) -> bool {
    let Some(location) = &reading.provenance.location else {
        return false;
    };
    match &record.provenance {
        Some(earlier) => earlier.location.as_ref() == Some(location),
        None => record.source == *location,
    }
}

fn shares_an_object(record: &Record, source: &[&Object]) -> bool {
    let own = source.iter().filter(|object| !object.is_shared());
    let keys: std::collections::HashSet<ObjectKey> = own.map(|object| object.key()).collect();
    let sets: Vec<&&Object> = source
        .iter()
        .filter(|object| object.key().is("apps", "StatefulSet"))
        .collect();

    record.objects.iter().any(|entry| {
        // All that an uninstall leaves of a database may be the PVCs that its StatefulSet made.
        let is_made_by_source = entry.key.is("", "PersistentVolumeClaim")
            && sets.iter().any(|set| {
                set.value.namespace() == entry.key.namespace.as_deref()
                    && Workload(&set.value).makes_pvc(&entry.key.name)
            });
        is_made_by_source || keys.contains(&entry.key)
    })
}

/// A name to suggest: that of the source's first object, if it will do.
fn free_name(taken: &str, source: &[&Object]) -> String {
    let own = source.iter().filter(|object| !object.is_shared());
    let mut names = own.map(|object| object.value.name());
    match names.find(|name| *name != taken && text::is_dns_label(name)) {
        Some(name) => name.to_owned(),
        None => format!("{taken}-2"),
    }
}

/// Why this run may have read only a part of the source that the record was made from.
pub(crate) fn partly_read(record: &Record, reading: &Reading) -> Option<String> {
    if reading.narrowed {
        return Some("--only or --skip left out part of the source".into());
    }

    // A record with no provenance may have come from any of these.
    let earlier = record.provenance.as_ref();
    let emptied = match earlier {
        Some(earlier) => reading.emptied_since(earlier),
        None => reading.empty_files.first(),
    };
    if let Some(file) = emptied {
        return Some(format!("{file} is now empty"));
    }
    if reading.skipped_subfolders && earlier.is_none_or(|earlier| earlier.recursive) {
        return Some("without -R, the folders below the source were not read".into());
    }

    let was = earlier.map_or_else(|| form_of_early_record(record), |earlier| earlier.form);
    match (was, reading.provenance.form) {
        (SourceForm::Bundle, SourceForm::Bundle) => None,
        (SourceForm::Bundle, _) => Some("the source is no longer a bundle".into()),
        (SourceForm::Chart, SourceForm::Manifests) => {
            Some("the source is no longer a chart".into())
        }
        (SourceForm::Kustomization, SourceForm::Manifests) => {
            Some("the source is no longer a kustomization".into())
        }
        _ => None,
    }
}

/// Only a bundle has a version, or components with names of their own.
fn form_of_early_record(record: &Record) -> SourceForm {
    let mut components = record
        .objects
        .iter()
        .filter(|entry| !entry.orphaned)
        .map(|entry| &entry.component);
    let has_own_names =
        components.any(|component| component.split('/').next() != Some(&record.id.name));
    if has_own_names || record.version.is_some() {
        SourceForm::Bundle
    } else {
        SourceForm::Manifests
    }
}
