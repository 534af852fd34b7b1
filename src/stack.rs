//! What is to be installed, after rendering: the output of `render` and the input of `plan`.

mod hooks;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use hooks::{ChartHook, ChartHooks, Hook, HookEvent, chart_of};

use crate::finding::Finding;
use crate::manifest::{Object, ObjectKey};

/// An install is known by its namespace and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct InstallId {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for InstallId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}

/// One install's objects, in components, and all that is recorded with them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stack {
    pub id: InstallId,
    pub version: Option<String>,
    /// The sources as the user named them, without credentials.
    pub source: String,
    /// The bundle's own default for `--timeout`.
    pub timeout: Option<Duration>,
    /// Each comes after all that it needs.
    pub components: Vec<Component>,
    pub requires: Requires,
    /// Values that the user gave or that were generated, to be recorded and reused.
    pub values: BTreeMap<String, Value>,
    /// Troubleshoot specs found among the files. They are never applied.
    pub vendor_checks: Vec<Object>,
    /// What loading noticed: a duplicate key, a stray file.
    pub findings: Vec<Finding>,
    pub notes: Option<String>,
    pub reading: Reading,
    /// Set if the source is a Helm chart.
    pub chart: Option<ChartInfo>,
    /// For each chart, those that this run has no use for included.
    pub hooks: Vec<ChartHooks>,
    /// Each image as the source names it, and as it is pulled. Those of the stacks that it uses are among them.
    pub images: BTreeMap<String, String>,
}

/// Which chart a stack was rendered from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ChartInfo {
    pub name: String,
    pub version: String,
    pub app_version: Option<String>,
    /// Its address, without credentials. A chart from a path or a plain download has none.
    pub repository: Option<String>,
    #[serde(skip)]
    pub contents: ChartContents,
}

/// What Helm keeps of a chart in a release, besides the objects that are installed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ChartContents {
    /// The whole of `Chart.yaml`.
    pub metadata: Value,
    /// `values.yaml`, with the subcharts' under their names.
    pub default_values: Value,
    /// What came from the `crds/` of the chart and its subcharts.
    pub crds: Vec<ObjectKey>,
}

/// Where a stack was read from. It is recorded, so that the next run can tell a removal from an accident.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Provenance {
    pub form: SourceForm,
    /// The first source, as an absolute path or an address. A pipe has none.
    pub location: Option<String>,
    pub recursive: bool,
    /// How many files of each name had content. Folders are left out, since a checkout may move between runs.
    pub files: BTreeMap<String, usize>,
    /// Installed by another bundle's `use`, and not by the user.
    pub used: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SourceForm {
    #[default]
    Manifests,
    Kustomization,
    Chart,
    Bundle,
}

/// What this run saw and assumed while it read a stack.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    pub provenance: Provenance,
    /// No `--name` was given.
    pub name_was_guessed: bool,
    /// No `-n` was given, and the namespace is only where an install of this name was found.
    pub namespace_was_guessed: bool,
    /// The files that held nothing.
    pub empty_files: Vec<String>,
    /// Folders below the source hold manifests, and `-R` was not given.
    pub skipped_subfolders: bool,
    /// `--only` or `--skip` left a component out.
    pub narrowed: bool,
    /// The names of the values that this run generated.
    pub generated: Vec<String>,
    /// The names of the values that a bundle declares secret.
    pub secret_values: Vec<String>,
}

impl Reading {
    pub fn saw_file(&mut self, path: &str) {
        let name = file_name(path).to_owned();
        *self.provenance.files.entry(name).or_default() += 1;
    }

    /// An empty file that had content when `earlier` was recorded.
    pub fn emptied_since(&self, earlier: &Provenance) -> Option<&String> {
        self.empty_files.iter().find(|path| {
            let name = file_name(path);
            self.provenance.files.get(name) < earlier.files.get(name)
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Stack {
    /// The stacks that this one uses, at any depth and each once, and then itself.
    pub fn with_used(&self) -> Vec<&Stack> {
        let mut stacks: Vec<&Stack> = Vec::new();
        for used in self
            .components
            .iter()
            .filter_map(|component| component.uses.as_deref())
        {
            for stack in used.with_used() {
                if stacks.iter().all(|known| known.id != stack.id) {
                    stacks.push(stack);
                }
            }
        }
        stacks.push(self);
        stacks
    }

    /// Every object, those of used stacks included.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.with_used()
            .into_iter()
            .flat_map(|stack| &stack.components)
            .flat_map(|component| &component.objects)
    }
}

/// Objects that are applied and waited for together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Component {
    pub name: String,
    pub needs: Vec<String>,
    /// For objects that name none; the install's namespace otherwise.
    pub namespace: Option<String>,
    pub objects: Vec<Object>,
    pub ready: Vec<ReadyRule>,
    /// The component is ready only once the server accepts each of these in a dry run.
    pub accepts: Vec<Value>,
    /// Set for Helm hooks, which run anew whenever their chart changes, and are never pruned.
    pub hook: Option<HookEvent>,
    /// Another bundle, which becomes an install of its own. The component then has no objects. Where several use the
    /// same one, all but the first hold only its id.
    pub uses: Option<Box<Stack>>,
    /// Why it is left out of this run. It then has no objects, and what it installed before stays.
    pub skipped: Option<String>,
}

/// When an object counts as ready. It may name one that an operator makes, which must then appear.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ReadyRule {
    /// Needed only where the kind alone is ambiguous.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    pub kind: String,
    /// Without one, the rule is for every object of the kind in the component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Condition types and the status that each must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub conditions: BTreeMap<String, String>,
    /// JSONPaths, such as `$.status.phase`, and the value that each must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Value>,
}

/// What a bundle needs of the cluster and its manifests cannot show.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct Requires {
    /// A version range, such as `>=1.33, <1.37`.
    pub kubernetes: Option<String>,
    /// As `plural.group`.
    pub apis: Vec<String>,
    pub namespaces: Vec<String>,
    /// The fewest nodes that will do.
    pub nodes: Option<usize>,
    /// The least allocatable memory, over all nodes, as a quantity.
    pub memory: Option<String>,
}
