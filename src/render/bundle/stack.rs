//! A bundle's stack, from its components and what it says of itself.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::charts::{self, Parts};
use super::parse::Bundle;
use super::scope::Scope;
use super::spec::BundleSpec;
use super::template::Templates;
use crate::failure::Result;
use crate::source::Folder;
use crate::stack::{Component, Reading, SourceForm, Stack};
use crate::text;

pub(super) fn build(
    scope: &Scope<'_>,
    parts: Vec<Parts>,
    mut variables: Map<String, Value>,
) -> Result<Stack> {
    let Bundle {
        file,
        spec,
        warnings,
        ..
    } = scope.bundle;
    // Notes and the version are printed, so they do not see secrets.
    variables.extend(spec.secret_names().map(|name| (name, json!("(secret)"))));
    let public = Templates::new(scope.bundle, &variables);
    let version = spec
        .version
        .as_ref()
        .map(|source| public.text(file, source))
        .transpose()?;
    let own_notes = spec
        .notes
        .as_ref()
        .map(|source| public.text(file, source))
        .transpose()?;
    let notes = own_notes
        .filter(|notes| !notes.trim().is_empty())
        .or_else(|| chart_notes(scope, &parts));

    let hooks = parts.iter().filter_map(|it| it.hooks.clone()).collect();
    let components: Vec<Component> = parts
        .into_iter()
        .flat_map(|parts| parts.components)
        .collect();
    let mut stack = Stack {
        id: scope.target.id.clone(),
        version,
        source: spec.name.clone(),
        timeout: timeout(spec, &components),
        components,
        hooks,
        requires: spec.requires.clone(),
        values: scope.values.to_record.clone(),
        findings: warnings.clone(),
        notes,
        ..Stack::default()
    };
    stack.values.extend(charts::releases_to_record(scope));
    if scope.is_outermost {
        stack.findings.extend(scope.values.reuse_note.clone());
    }
    stack.reading = reading_of(scope);
    Ok(stack)
}

fn reading_of(scope: &Scope<'_>) -> Reading {
    let mut reading = Reading {
        secret_values: scope.bundle.spec.secret_names().collect(),
        generated: scope.values.generated.clone(),
        ..Reading::default()
    };
    reading.provenance.form = SourceForm::Bundle;
    if !scope.is_outermost {
        // Two bundles may each use one of this name, and those are not the same stack.
        reading.provenance.used = true;
        reading.provenance.location = Some(location(scope.folder));
        reading.name_was_guessed = true;
    }
    reading
}

/// In words that do not depend on the working folder. For an entry of the catalog, its name.
fn location(folder: &Folder) -> String {
    if let Folder::Disk(path) = folder
        && let Ok(path) = path.canonicalize()
    {
        return path.to_string_lossy().into_owned();
    }
    folder
        .label("")
        .trim_start_matches("manifests/catalog/")
        .to_owned()
}

/// For a bundle that has no notes of its own.
fn chart_notes(scope: &Scope<'_>, parts: &[Parts]) -> Option<String> {
    let notes: Vec<&str> = parts
        .iter()
        .filter_map(|parts| parts.notes.as_deref())
        .collect();
    let mut notes = notes.join("\n\n");
    for secret in &scope.values.secrets {
        notes = notes.replace(secret, "(secret)");
    }
    (!notes.is_empty()).then_some(notes)
}

/// The longest of the bundle's own and those of the bundles that it uses.
fn timeout(spec: &BundleSpec, components: &[Component]) -> Option<Duration> {
    let own = spec
        .timeout
        .as_ref()
        .and_then(|timeout| text::parse_duration(timeout).ok());
    let used = components
        .iter()
        .filter_map(|component| component.uses.as_ref()?.timeout);
    used.chain(own).max()
}
