//! The rules of `bundle.yaml` that its types cannot hold.

use std::collections::BTreeSet;

use super::spec::{API_VERSION, BundleSpec, ComponentSpec};
use crate::failure::Result;
use crate::render::env::Unless;
use crate::source::{invalid, unknown};
use crate::text;

const MAX_COMPONENTS: usize = 200;

/// The first rule that is broken.
pub(super) fn check(bundle: &BundleSpec) -> Result<(), String> {
    if bundle.api_version != API_VERSION || bundle.kind != "Bundle" {
        return Err(format!(
            "it must begin with apiVersion: {API_VERSION} and kind: Bundle"
        ));
    }
    if !(1..=MAX_COMPONENTS).contains(&bundle.components.len()) {
        return Err(format!(
            "a bundle has from 1 to {MAX_COMPONENTS} components"
        ));
    }
    check_names(bundle)?;
    if let Some(timeout) = &bundle.timeout {
        text::parse_duration(timeout).map_err(|rule| format!("timeout: {rule}"))?;
    }

    for component in &bundle.components {
        if let Some(rule) = broken_source_rule(component).or_else(|| broken_rule(component)) {
            return Err(format!("component {}: {rule}", component.name));
        }
    }
    Ok(())
}

fn check_names(bundle: &BundleSpec) -> Result<(), String> {
    let components = bundle.components.iter().map(|component| &component.name);
    let mut labels = components
        .clone()
        .chain([&bundle.name])
        .chain(&bundle.namespace);
    if let Some(name) = labels.find(|name| !text::is_dns_label(name)) {
        return Err(format!(
            "{name:?} is not a name: use lower-case letters, digits and hyphens"
        ));
    }

    let mut seen = BTreeSet::new();
    for name in components {
        if !seen.insert(name) {
            return Err(format!("two components are named {name}"));
        }
    }

    match bundle.values.keys().find(|name| !is_variable(name)) {
        Some(name) => Err(format!(
            "a value cannot be named {name}: use letters and digits, but not cluster or install"
        )),
        None => Ok(()),
    }
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !matches!(name, "cluster" | "install")
}

/// About where the component's objects come from.
fn broken_source_rule(component: &ComponentSpec) -> Option<&'static str> {
    let ComponentSpec {
        r#use,
        helm,
        url,
        archive,
        ..
    } = component;
    let has_files = !component.files.is_empty();
    let has_kustomize = component.kustomize.is_some();
    let sources = [
        r#use.is_some(),
        helm.is_some(),
        url.is_some(),
        archive.is_some(),
    ];
    let sources = sources.into_iter().filter(|given| *given).count();

    Some(if sources > 1 {
        "choose one of use, helm, url and archive"
    } else if sources == 0 && !has_files && !has_kustomize {
        "it needs files, url, archive, kustomize, helm or use"
    } else if (r#use.is_some() || helm.is_some()) && (has_files || has_kustomize) {
        "use and helm take no files or kustomize"
    } else if has_files && has_kustomize && !component.downloads() {
        "choose one of files and kustomize"
    } else if archive.is_some() && !has_files {
        "files must say which files of the archive to take"
    } else if url.is_some() && has_kustomize && !has_files {
        "kustomize needs files to download under the url"
    } else if component.sha256.is_some() && !component.downloads() {
        "sha256 goes with url, archive or helm"
    } else if helm.as_ref().is_some_and(|helm| helm.chart.is_empty()) {
        "helm needs a chart"
    } else {
        return None;
    })
}

fn broken_rule(component: &ComponentSpec) -> Option<&'static str> {
    let ComponentSpec {
        r#use,
        helm,
        unless,
        patches,
        ..
    } = component;
    let is_untouched = component.exclude.is_empty()
        && patches.is_empty()
        && component.ready.is_empty()
        && component.accepts.is_empty();
    let exists = unless.as_ref().and_then(|unless| unless.exists.as_ref());

    Some(if r#use.is_some() && !is_untouched {
        "use takes no exclude, patches, ready or accepts"
    } else if r#use.is_none() && helm.is_none() && !component.values.is_empty() {
        "values go with use or helm"
    } else if helm.is_none() && !component.values_files.is_empty() {
        "valuesFiles go with helm"
    } else if *unless == Some(Unless::default()) {
        "unless needs api, exists or network"
    } else if exists.is_some_and(|object| !object.contains('/')) {
        "write exists as plural.group/name"
    } else if patches.iter().any(|patch| patch.replace.contains_key("")) {
        "a patch cannot replace empty text"
    } else {
        return None;
    })
}

/// Puts each component after all that it needs, and otherwise keeps the order.
pub(super) fn sort_components(file: &str, components: &mut Vec<ComponentSpec>) -> Result<()> {
    for component in components.iter() {
        if let Some(need) = component.needs.iter().find(|need| !has(components, need)) {
            let message = format!(
                "{file}: {} needs {need}, which is no component.",
                component.name
            );
            return Err(unknown(
                message,
                need,
                components.iter().map(|known| known.name.as_str()),
            ));
        }
    }

    let mut waiting = std::mem::take(components);
    while !waiting.is_empty() {
        let next = waiting
            .iter()
            .position(|next| next.needs.iter().all(|need| has(components, need)));
        let Some(next) = next else {
            let stuck = text::list(waiting.iter().map(|component| &component.name), 8);
            return Err(invalid(
                file,
                format!("the needs of {stuck} go round in a circle"),
            ));
        };
        components.push(waiting.remove(next));
    }
    Ok(())
}

fn has(components: &[ComponentSpec], name: &str) -> bool {
    components.iter().any(|component| component.name == name)
}
