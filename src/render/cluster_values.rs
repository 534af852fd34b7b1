//! `--cluster-values`: the values that differ by cluster.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::bundle::Templates;
use super::env::ClusterInfo;
use super::values::{Given, Origin, parse_values_file, read_values_file};
use crate::failure::{Failure, Result};
use crate::source::{file, invalid};

pub(crate) enum ClusterValues {
    /// It has `NAME.yaml` for each cluster that needs one.
    Folder(PathBuf),
    /// It is rendered for each cluster.
    Template { path: PathBuf, bytes: Vec<u8> },
}

impl ClusterValues {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Folder(path.to_owned()));
        }
        Ok(Self::Template {
            path: path.to_owned(),
            bytes: file::read(path)?,
        })
    }

    /// Whether a folder has no file for this cluster.
    pub fn lacks(&self, cluster: &str) -> bool {
        matches!(self, Self::Folder(folder) if files_for(folder, cluster).is_empty())
    }

    pub fn of(&self, cluster: &ClusterInfo) -> Result<Given> {
        match self {
            Self::Folder(folder) => {
                // One origin whether or not the file is there, so that its values go when it is deleted.
                let origin = origin(&folder.join(format!("{}.yaml", cluster.name)));
                Ok(Given::map(origin, from_folder(folder, &cluster.name)?))
            }
            Self::Template { path, bytes } => {
                let values = rendered(path, bytes, cluster).map_err(|failure| Failure {
                    message: format!("For the cluster {}, {}", cluster.name, failure.message),
                    ..failure
                })?;
                Ok(Given::map(origin(path), values))
            }
        }
    }
}

fn files_for(folder: &Path, cluster: &str) -> Vec<PathBuf> {
    let candidates = ["yaml", "yml", "json"].map(|end| folder.join(format!("{cluster}.{end}")));
    // A broken link counts, so that reading it fails.
    let is_there = |path: &PathBuf| path.symlink_metadata().is_ok();
    candidates.into_iter().filter(is_there).collect()
}

fn from_folder(folder: &Path, cluster: &str) -> Result<Map<String, Value>> {
    match files_for(folder, cluster).as_slice() {
        [] => Ok(Map::new()),
        [path] => parse_values_file(&path.to_string_lossy(), &file::read(path)?),
        [first, second, ..] => {
            let reason = format!("{} is for the same cluster", second.display());
            Err(invalid(&first.to_string_lossy(), reason).fix("Keep one of them."))
        }
    }
}

fn rendered(path: &Path, bytes: &[u8], cluster: &ClusterInfo) -> Result<Map<String, Value>> {
    let name = path.to_string_lossy();
    let variables = Map::from_iter([("cluster".to_owned(), json!(cluster))]);
    read_values_file(
        &name,
        Templates::for_files(&variables).documents(&name, bytes)?,
    )
}

fn origin(path: &Path) -> Origin {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    Origin::File {
        name: path.to_string_lossy().trim_start_matches("./").to_owned(),
        path: absolute.to_string_lossy().into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(of: &ClusterValues, name: &str) -> Result<Value> {
        let cluster = ClusterInfo {
            name: name.into(),
            labels: [("zone".to_owned(), "a: b".to_owned())].into(),
            ..ClusterInfo::default()
        };
        let settings = of.of(&cluster)?.settings.into_iter();
        Ok(settings.map(|it| (it.key, it.value)).collect())
    }

    #[test]
    fn a_template_sees_the_cluster_and_a_label_stays_text() {
        let template = |text: &str| ClusterValues::Template {
            path: "v.yaml.j2".into(),
            bytes: text.into(),
        };
        let good =
            template("host: {{ cluster.name }}.example.org\nzone: {{ cluster.labels.zone }}\n");
        assert_eq!(
            values(&good, "edge").unwrap(),
            json!({"host": "edge.example.org", "zone": "a: b"})
        );

        let failure = values(&template("\nx: {{ cluster.claims.id }}"), "edge").unwrap_err();
        assert!(
            failure
                .message
                .starts_with("For the cluster edge, v.yaml.j2:2"),
            "{failure:?}"
        );
        assert!(failure.fix.unwrap().contains("default("));
    }

    #[test]
    fn a_folder_has_at_most_one_file_for_a_cluster() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.yml", "b.yaml", "b.json"] {
            std::fs::write(folder.path().join(name), "\u{feff}size: 1\r\n").unwrap();
        }
        let files = ClusterValues::open(folder.path()).unwrap();
        assert_eq!(values(&files, "a").unwrap(), json!({"size": 1}));
        assert!(
            values(&files, "b")
                .unwrap_err()
                .message
                .contains("for the same cluster")
        );
        assert!(files.lacks("c") && values(&files, "c").unwrap() == json!({}));
    }
}
