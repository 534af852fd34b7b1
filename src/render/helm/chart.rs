//! A chart's files, and the release that it is rendered for.

use serde::Deserialize;
use serde_json::Value;

use crate::failure::Result;
use crate::manifest::{self, Object};
use crate::source::file::is_manifest;
use crate::source::{Folder, archive, invalid};
use crate::stack::ChartInfo;

pub(crate) const CHART_FILE: &str = "Chart.yaml";

pub(crate) struct Chart {
    pub(super) folder: Folder,
    pub info: ChartInfo,
}

/// What a chart's templates see as `.Release` and `.Values`.
pub(crate) struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: &'a Value,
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
        manifest::parse_values(&file, &bytes)?;
        let metadata: Metadata = serde_yaml::from_str(&manifest::decode(&file, &bytes)?)
            .map_err(|error| invalid(&file, error))?;

        let info = ChartInfo {
            name: metadata.name,
            version: metadata.version,
            app_version: metadata.app_version,
            repository: None,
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

/// Whether a rendered object comes from the `crds/` of its chart or of a subchart.
pub(crate) fn is_in_crds_folder(object: &Object) -> bool {
    // CHART/crds/..., or CHART/charts/SUBCHART/crds/... at any depth.
    let mut folders = object.origin.file.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}
