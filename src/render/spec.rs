//! `bundle.yaml`, as it is written. `docs/bundle.schema.json` says the same to editors.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{invalid, unknown};
use crate::failure::Result;
use crate::manifest;
use crate::stack::{ReadyRule, Requires};
use crate::text;

pub(super) const FILE: &str = "bundle.yaml";
const API_VERSION: &str = "hubwright/v1";
const MAX_BYTES: usize = 1 << 20;
const MAX_COMPONENTS: usize = 200;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Bundle {
    api_version: String,
    kind: String,
    pub name: String,
    pub version: Option<String>,
    pub description: String,
    /// How far the bundle has been tried, in its author's words.
    pub tested: String,
    pub namespace: Option<String>,
    pub namespace_prompt: Option<String>,
    pub timeout: Option<String>,
    pub requires: Requires,
    pub values: BTreeMap<String, ValueSpec>,
    pub components: Vec<ComponentSpec>,
    pub images: ImageRules,
    pub notes: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ValueSpec {
    pub r#type: Option<Type>,
    pub default: Option<Value>,
    pub description: String,
    pub prompt: Option<String>,
    pub secret: bool,
    /// The length of a random text, made once.
    pub generate: Option<u8>,
    pub choices: Vec<Value>,
    pub record: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    List,
    Map,
    Path,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ComponentSpec {
    pub name: String,
    pub needs: Vec<String>,
    pub namespace: Option<String>,
    pub when: Option<String>,
    pub unless: Option<Unless>,
    pub r#use: Option<String>,
    pub files: Vec<String>,
    pub url: Option<String>,
    pub archive: Option<String>,
    pub sha256: Option<String>,
    pub kustomize: Option<String>,
    pub helm: Option<ChartSpec>,
    /// For the bundle or chart that the component names.
    pub values: BTreeMap<String, Value>,
    pub exclude: Vec<Selector>,
    pub patches: Vec<Patch>,
    pub ready: Vec<ReadyRule>,
    pub accepts: Vec<Value>,
}

/// What the cluster may have already. All that is given must hold.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Unless {
    /// As `plural.group`.
    pub api: Option<String>,
    /// As `plural.group/name`, or `plural.group/namespace/name`.
    pub exists: Option<String>,
    pub network: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ChartSpec {
    pub chart: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub release: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Selector {
    pub kind: Option<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub when: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Patch {
    pub target: Selector,
    pub when: Option<String>,
    pub merge: Option<Value>,
    pub replace: BTreeMap<String, String>,
}

/// Where images are named, besides in containers.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ImageRules {
    pub env: Vec<String>,
    pub args: Vec<String>,
    /// By kind, dotted paths.
    pub fields: BTreeMap<String, Vec<String>>,
    pub text: Vec<String>,
}

/// Other projects also call a plain manifest `bundle.yaml`.
pub(super) fn is_ours(bytes: &[u8]) -> bool {
    let declares = |line: &str| {
        let line = line.trim_start_matches([' ', '{', '"']);
        line.starts_with("apiVersion") && line.contains("hubwright")
            || line.trim_end() == "components:"
    };
    manifest::decode(FILE, bytes).is_ok_and(|text| {
        text.lines()
            .any(|line| !line.starts_with("    ") && declares(line))
    })
}

impl Bundle {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(invalid(file, "larger than the limit of 1 MiB"));
        }
        // The manifest reader has the limits and the plain messages; serde_yaml keeps `on` and `no` as text.
        let documents = manifest::parse_values(file, bytes)?;
        let declared = documents
            .first()
            .and_then(|document| document.get("apiVersion")?.as_str());
        if let Some(newer) =
            declared.filter(|version| version.starts_with("hubwright/") && *version != API_VERSION)
        {
            return Err(invalid(
                file,
                format!("this program reads {API_VERSION}, not {newer}"),
            )
            .fix("Upgrade hubwright."));
        }
        let mut bundle: Self = serde_yaml::from_str(&manifest::decode(file, bytes)?)
            .map_err(|error| misread(file, &error))?;
        bundle.check().map_err(|reason| invalid(file, reason))?;
        bundle.sort_components(file)?;
        Ok(bundle)
    }

    fn check(&self) -> Result<(), String> {
        if self.api_version != API_VERSION || self.kind != "Bundle" {
            return Err(format!(
                "it must begin with apiVersion: {API_VERSION} and kind: Bundle"
            ));
        }
        if !(1..=MAX_COMPONENTS).contains(&self.components.len()) {
            return Err(format!(
                "a bundle has from 1 to {MAX_COMPONENTS} components"
            ));
        }
        let names = self.components.iter().map(|component| &component.name);
        if let Some(name) = names
            .clone()
            .chain([&self.name])
            .chain(&self.namespace)
            .find(|name| !text::is_dns_label(name))
        {
            return Err(format!(
                "{name:?} is not a name: use lower-case letters, digits and hyphens"
            ));
        }
        let mut seen = BTreeSet::new();
        if let Some(name) = names.into_iter().find(|name| !seen.insert(*name)) {
            return Err(format!("two components are named {name}"));
        }
        if let Some(name) = self.values.keys().find(|name| !is_variable(name)) {
            return Err(format!(
                "a value cannot be named {name}: use letters and digits, but not cluster or install"
            ));
        }
        if let Some(timeout) = &self.timeout {
            text::parse_duration(timeout).map_err(|rule| format!("timeout: {rule}"))?;
        }
        self.components.iter().try_for_each(|component| {
            component
                .check()
                .map_err(|rule| format!("component {}: {rule}", component.name))
        })
    }

    /// Puts each component after all that it needs, and otherwise keeps the order.
    fn sort_components(&mut self, file: &str) -> Result<()> {
        let names = self
            .components
            .iter()
            .map(|component| component.name.as_str());
        for component in &self.components {
            if let Some(need) = component
                .needs
                .iter()
                .find(|need| names.clone().all(|name| name != *need))
            {
                return Err(unknown(
                    format!(
                        "{file}: {} needs {need}, which is no component.",
                        component.name
                    ),
                    need,
                    names,
                ));
            }
        }
        let mut waiting = std::mem::take(&mut self.components);
        while !waiting.is_empty() {
            let is_placed =
                |need: &String| self.components.iter().any(|placed| placed.name == *need);
            let next = waiting
                .iter()
                .position(|component| component.needs.iter().all(is_placed))
                .ok_or_else(|| {
                    let stuck = text::list(waiting.iter().map(|component| &component.name), 8);
                    invalid(file, format!("the needs of {stuck} go round in a circle"))
                })?;
            self.components.push(waiting.remove(next));
        }
        Ok(())
    }
}

impl ComponentSpec {
    fn check(&self) -> Result<(), &'static str> {
        let (files, kustomize) = (!self.files.is_empty(), self.kustomize.is_some());
        let whole = self.r#use.is_some() || self.helm.is_some();
        let sources = [
            self.r#use.is_some(),
            self.helm.is_some(),
            self.url.is_some(),
            self.archive.is_some(),
        ];
        let edits = !(self.exclude.is_empty()
            && self.patches.is_empty()
            && self.ready.is_empty()
            && self.accepts.is_empty());
        let downloads = self.url.is_some() || self.archive.is_some() || self.helm.is_some();
        let rules = [
            (
                sources.iter().filter(|given| **given).count() > 1,
                "choose one of use, helm, url and archive",
            ),
            (
                !sources.contains(&true) && !files && !kustomize,
                "it needs files, url, archive, kustomize, helm or use",
            ),
            (
                whole && (files || kustomize),
                "use and helm take no files or kustomize",
            ),
            (
                files && kustomize && !downloads,
                "choose one of files and kustomize",
            ),
            (
                self.archive.is_some() && !files,
                "files must say which files of the archive to take",
            ),
            (
                self.url.is_some() && kustomize && !files,
                "kustomize needs files to download under the url",
            ),
            (
                self.r#use.is_some() && edits,
                "use takes no exclude, patches, ready or accepts",
            ),
            (
                !whole && !self.values.is_empty(),
                "values go with use or helm",
            ),
            (
                self.sha256.is_some() && !downloads,
                "sha256 goes with url, archive or helm",
            ),
            (
                self.helm.as_ref().is_some_and(|helm| helm.chart.is_empty()),
                "helm needs a chart",
            ),
            (
                self.unless == Some(Unless::default()),
                "unless needs api, exists or network",
            ),
            (
                self.unless
                    .iter()
                    .flat_map(|unless| &unless.exists)
                    .any(|object| !object.contains('/')),
                "write exists as plural.group/name",
            ),
            (
                self.patches
                    .iter()
                    .any(|patch| patch.replace.contains_key("")),
                "a patch cannot replace empty text",
            ),
        ];
        rules
            .into_iter()
            .find(|(broken, _)| *broken)
            .map_or(Ok(()), |(_, rule)| Err(rule))
    }
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !matches!(name, "cluster" | "install")
}

fn misread(file: &str, error: &serde_yaml::Error) -> crate::failure::Failure {
    let place = error
        .location()
        .map_or_else(|| file.to_owned(), |at| format!("{file}:{}", at.line()));
    let said = error.to_string();
    let said = said
        .rsplit_once(" at line ")
        .map_or(said.as_str(), |(said, _)| said);
    let mut quoted = said.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| said.contains("unknown field")) {
        Some(key) => unknown(format!("{place}: there is no key {key} here."), key, quoted),
        None => invalid(&place, said),
    }
}
