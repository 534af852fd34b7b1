//! The bundles under `manifests/`, which the binary embeds.

use std::borrow::Cow;
use std::collections::BTreeMap;

use include_dir::{Dir, DirEntry, include_dir};
use serde::Serialize;
use serde_json::Value;

use super::assemble::read_bundle;
use super::folder::{Files, Folder};
use super::spec::Bundle;
use crate::failure::Result;

static MANIFESTS: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/manifests");

#[derive(Serialize)]
pub(crate) struct Entry {
    pub name: String,
    pub version: Option<String>,
    pub description: String,
    /// Other entries, which are installed first where the cluster lacks them.
    pub uses: Vec<String>,
    /// On this machine.
    pub programs: Vec<&'static str>,
    pub kubernetes: Option<String>,
    /// Whether every download of the entry itself is checked against a digest.
    pub digests: bool,
    pub tested: String,
    pub components: Vec<String>,
    pub values: BTreeMap<String, ValueEntry>,
}

#[derive(Serialize)]
pub(crate) struct ValueEntry {
    pub default: Option<Value>,
    pub description: String,
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> + Clone {
    let folders = MANIFESTS.get_dir("catalog").map_or(&[][..], Dir::entries);
    folders
        .iter()
        .filter_map(DirEntry::as_dir)
        .filter_map(|folder| folder.path().file_name()?.to_str())
}

pub(super) fn folder(name: &str) -> Result<Folder> {
    if !names().any(|known| known == name) {
        return Err(super::unknown(
            format!("The catalog has no entry named {name}."),
            name,
            names(),
        ));
    }
    Ok(embedded_folder(&format!("catalog/{name}")))
}

pub(super) fn embedded_folder(path: &str) -> Folder {
    let mut files = Files::new();
    let mut folders: Vec<_> = MANIFESTS.get_dir(path).into_iter().collect();
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            let inside = file.path().strip_prefix(path).unwrap_or(file.path());
            files.insert(
                inside.to_string_lossy().into_owned(),
                Cow::Borrowed(file.contents()),
            );
        }
    }
    Folder::in_memory(&format!("manifests/{path}"), files)
}

pub(crate) fn entry(name: &str) -> Result<Entry> {
    let (
        _,
        Bundle {
            name,
            version,
            description,
            tested,
            requires,
            values,
            components,
            ..
        },
    ) = read_bundle(&folder(name)?)?;
    let needed = [
        (
            "helm",
            components.iter().any(|component| component.helm.is_some()),
        ),
        (
            "kustomize",
            components
                .iter()
                .any(|component| component.kustomize.is_some()),
        ),
    ];
    let mut downloads = components.iter().filter(|component| {
        component.url.is_some() || component.archive.is_some() || component.helm.is_some()
    });
    Ok(Entry {
        name,
        version,
        description,
        uses: components
            .iter()
            .filter_map(|component| component.r#use.clone())
            .collect(),
        programs: needed
            .into_iter()
            .filter_map(|(program, needed)| needed.then_some(program))
            .collect(),
        kubernetes: requires.kubernetes,
        digests: downloads.all(|component| component.sha256.is_some()),
        tested,
        components: components
            .iter()
            .map(|component| component.name.clone())
            .collect(),
        values: values
            .into_iter()
            .map(|(name, spec)| {
                (
                    name,
                    ValueEntry {
                        default: spec.default,
                        description: spec.description,
                    },
                )
            })
            .collect(),
    })
}
