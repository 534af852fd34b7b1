//! What `catalog` says of the bundles that install by name.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::bundle::{self, ComponentSpec};
use crate::failure::Result;
use crate::source::catalog;

pub(crate) use crate::source::catalog::names;

/// One bundle of the catalog. Its fields are keys of the JSON output.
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

/// A value that an entry declares.
#[derive(Serialize)]
pub(crate) struct ValueEntry {
    pub default: Option<Value>,
    pub description: String,
}

pub(crate) fn entry(name: &str) -> Result<Entry> {
    let spec = bundle::read(&catalog::folder(name)?)?.spec;
    let components = spec.components;
    let values = spec.values.into_iter().map(|(name, value)| {
        (
            name,
            ValueEntry {
                default: value.default,
                description: value.description,
            },
        )
    });

    Ok(Entry {
        name: spec.name,
        version: spec.version,
        description: spec.description,
        uses: components
            .iter()
            .filter_map(|component| component.r#use.clone())
            .collect(),
        programs: programs(&components),
        kubernetes: spec.requires.kubernetes,
        digests: components
            .iter()
            .all(|component| !component.downloads() || component.sha256.is_some()),
        tested: spec.tested,
        components: components
            .into_iter()
            .map(|component| component.name)
            .collect(),
        values: values.collect(),
    })
}

fn programs(components: &[ComponentSpec]) -> Vec<&'static str> {
    let mut programs = Vec::new();
    if components.iter().any(|component| component.helm.is_some()) {
        programs.push("helm");
    }
    if components
        .iter()
        .any(|component| component.kustomize.is_some())
    {
        programs.push("kustomize");
    }
    programs
}
