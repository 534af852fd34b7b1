//! A chart's files, and the release that it is rendered for.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::failure::Result;
use crate::manifest::{self, Json, Object};
use crate::render::values::overlay;
use crate::source::file::is_manifest;
use crate::source::{Folder, archive, invalid};
use crate::stack::{ChartContents, ChartInfo};

pub(crate) const CHART_FILE: &str = "Chart.yaml";

const DEEPEST_SUBCHART: usize = 8;

/// Follows a template's name where it stands for its output, whose lines are others.
pub(crate) const RENDERED: &str = " (rendered)";

pub(crate) struct Chart {
    pub(super) folder: Folder,
    pub info: ChartInfo,
}

/// What a chart's templates see as `.Release` and `.Values`.
pub(crate) struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: &'a Value,
    /// In place of the chart's `values.yaml`.
    pub defaults: Option<&'a Value>,
    pub revision: u64,
    pub is_upgrade: bool,
    pub skip_crds: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    name: String,
    version: String,
    app_version: Option<String>,
}

impl Chart {
    pub fn in_folder(folder: Folder) -> Result<Self> {
        if !folder.has(CHART_FILE) {
            return Err(invalid(
                &folder.label(""),
                format!("there is no {CHART_FILE} here"),
            ));
        }
        let file = folder.label(CHART_FILE);
        let bytes = folder.read(CHART_FILE)?;
        // The manifest reader has the limits and the plain messages; serde_yaml keeps `1.10` as text.
        let mut whole = manifest::parse_lenient(&file, &bytes)?
            .pop()
            .unwrap_or_default();
        let metadata: Metadata = serde_yaml::from_str(&manifest::decode(&file, &bytes)?)
            .map_err(|error| invalid(&file, error))?;

        whole.set("version", metadata.version.as_str());
        if let Some(version) = &metadata.app_version {
            whole.set("appVersion", version.as_str());
        }
        let contents = ChartContents {
            metadata: whole,
            ..ChartContents::default()
        };
        let info = ChartInfo {
            name: metadata.name,
            version: metadata.version,
            app_version: metadata.app_version,
            repository: None,
            contents,
        };
        Ok(Self { folder, info })
    }

    /// From what `helm package` makes.
    pub fn in_package(label: &str, bytes: &[u8]) -> Result<Self> {
        // Helm follows `.helmignore` when it packs a chart, and not again.
        let mut files = archive::unpack(label, bytes, &|_| true)?;
        files.remove(".helmignore");
        Self::in_folder(Folder::in_memory(label, files))
    }

    /// What is known of the chart once it has given these objects.
    pub fn info_with(&self, objects: &[Object]) -> ChartInfo {
        let mut info = self.info.clone();
        let crds = objects.iter().filter(|object| is_in_crds_folder(object));
        info.contents.crds = crds.map(Object::key).collect();
        info
    }

    /// `values.yaml` over those of the subcharts, as Helm stores it.
    pub fn default_values(&self) -> Value {
        self.defaults_down_to(DEEPEST_SUBCHART)
    }

    fn defaults_down_to(&self, depth: usize) -> Value {
        let mut values = json!({});
        let dependencies = self.info.contents.metadata.items("dependencies");
        if depth > 0 && !dependencies.is_empty() {
            for subchart in self.subcharts() {
                let defaults = subchart.defaults_down_to(depth - 1);
                let name = subchart.info.name.as_str();
                for listed in dependencies.iter().filter(|it| it.text("name") == name) {
                    let key = listed.at("alias").as_str().unwrap_or(name);
                    values.map_mut("").insert(key.to_owned(), defaults.clone());
                }
            }
        }
        if let Some(own) = values_file(&self.folder).filter(Value::is_object) {
            overlay(&mut values, own);
        }
        values
    }

    /// What cannot be read is left for helm to report.
    fn subcharts(&self) -> Vec<Self> {
        let Ok(charts) = self.folder.sub("charts") else {
            return Vec::new();
        };
        let files = charts.list(1).unwrap_or_default();
        let subcharts = files.iter().filter_map(|file| match file.split_once('/') {
            Some((folder, CHART_FILE)) => Self::in_folder(charts.sub(folder).ok()?).ok(),
            None if file.ends_with(".tgz") => Self::in_package(file, &charts.read(file).ok()?).ok(),
            _ => None,
        });
        subcharts.collect()
    }

    /// The chart's own `crds/`, without its subcharts'. What cannot be read is reported once it is rendered.
    pub(super) fn own_crds(&self) -> Vec<Object> {
        let Ok(crds) = self.folder.sub("crds") else {
            return Vec::new();
        };
        let files = crds.list(usize::MAX).unwrap_or_default();
        files
            .iter()
            .filter(|file| is_manifest(file))
            .filter_map(|file| manifest::parse(file, &crds.read(file).ok()?).ok())
            .flatten()
            .collect()
    }
}

/// If the file cannot be read, helm says why.
fn values_file(folder: &Folder) -> Option<Value> {
    let bytes = folder.read("values.yaml").ok()?;
    manifest::parse_lenient("values.yaml", &bytes).ok()?.pop()
}

/// Helm installs all of `crds/`, whatever its annotations.
pub(crate) fn is_hook(object: &Object) -> bool {
    object.value.annotation("helm.sh/hook").is_some() && !is_in_crds_folder(object)
}

/// Whether a rendered object comes from the `crds/` of its chart or of a subchart.
pub(crate) fn is_in_crds_folder(object: &Object) -> bool {
    // CHART/crds/..., or CHART/charts/SUBCHART/crds/... at any depth.
    let mut folders = object.origin.file.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}
