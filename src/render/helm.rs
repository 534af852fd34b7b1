//! Helm charts, rendered by `helm template`.

use std::path::{Path, PathBuf};

use futures::FutureExt;
use serde_json::Value;
use tokio::process::Command;
use url::Url;

use super::download::{Downloader, parse_url, shown};
use super::folder::{Folder, read_file, write_file};
use super::{RenderEnv, invalid, tool};
use crate::failure::Result;
use crate::manifest::{Json, Object, Reader};

pub(super) enum Chart {
    Folder(Folder),
    Package {
        label: String,
        bytes: Vec<u8>,
    },
    /// An `oci://` address, or a chart's name and its repository.
    Remote {
        name: String,
        repo: Option<Url>,
        version: Option<String>,
        sha256: Option<String>,
    },
}

pub(super) struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: &'a Value,
    pub is_upgrade: bool,
}

impl Chart {
    pub fn remote(
        name: &str,
        repo: Option<&str>,
        version: Option<&str>,
        sha256: Option<&str>,
    ) -> Result<Self> {
        let (version, sha256) = (version.map(Into::into), sha256.map(Into::into));
        Ok(Self::Remote {
            name: name.to_owned(),
            repo: repo.map(parse_url).transpose()?,
            version,
            sha256,
        })
    }

    /// A remote chart as a package, so that digests, the cache and mirrors work as for any download.
    pub async fn fetched(self, downloader: &Downloader<'_>, host: &dyn RenderEnv) -> Result<Self> {
        let Self::Remote {
            name,
            repo,
            version,
            sha256,
        } = &self
        else {
            return Ok(self);
        };
        let mut url = repo.clone().map_or_else(|| parse_url(name), Ok)?;
        if repo.is_some() {
            url.set_path(&format!("{}/{name}", url.path().trim_end_matches('/')));
        }
        let label = shown(&url);
        let reference = if url.scheme() == "oci" {
            url.to_string()
        } else {
            name.clone()
        };
        url.set_path(&format!(
            "{}-{}.tgz",
            url.path(),
            version.as_deref().unwrap_or("latest")
        ));
        let pull = |url: Url| {
            let (label, reference) = (&label, &reference);
            async move {
                let scratch = tool::scratch()?;
                let (mut command, destination) =
                    (helm("pull", scratch.path()), scratch.path().to_owned());
                command
                    .arg("--destination")
                    .arg(&destination)
                    .args(version.iter().map(|version| format!("--version={version}")));
                command.args(
                    repo.iter()
                        .filter(|_| url.scheme() != "oci")
                        .map(|repo| format!("--repo={repo}")),
                );
                command.args(
                    downloader
                        .options
                        .ca_file
                        .iter()
                        .map(|file| format!("--ca-file={}", file.display())),
                );
                run(command.args(["--", reference]), &[], label, host).await?;
                let pulled = Folder::Disk(destination.clone())
                    .list(0)?
                    .into_iter()
                    .find(|file| file.ends_with(".tgz"));
                read_file(
                    &destination
                        .join(pulled.ok_or_else(|| invalid(label, "helm found no chart there"))?),
                )
            }
            .boxed_local()
        };
        let bytes = downloader
            .file(&url, sha256.as_deref(), Some(&pull))
            .await?
            .to_vec();
        Ok(Self::Package { label, bytes })
    }

    /// Every object, hooks and `crds/` included. The chart must have been fetched.
    pub async fn render(
        &self,
        release: &Release<'_>,
        reader: &mut Reader,
        host: &dyn RenderEnv,
    ) -> Result<Vec<Object>> {
        let scratch = tool::scratch()?;
        let (label, path) = self.on_disk(scratch.path())?;
        // With an output folder, helm does not hold the objects against the cluster, which lacks the chart's own
        // CRDs the first time and shows no sign of Helm the second. It also keeps each template's name.
        let output = scratch.path().join("rendered");
        let mut command = helm("template", scratch.path());
        command
            .args([
                "--include-crds",
                "--values=-",
                "--namespace",
                release.namespace,
                "--output-dir",
            ])
            .arg(&output);
        command.args(large_integers(release.values, ""));
        command
            .args(release.is_upgrade.then_some("--is-upgrade"))
            .args(host.helm_arguments().await?);
        run(
            command.args(["--", release.name]).arg(path),
            release.values.to_string().as_bytes(),
            &label,
            host,
        )
        .await?;
        let mut objects = Vec::new();
        if output.exists() {
            let output = Folder::Disk(output);
            for file in output.list(usize::MAX)? {
                objects.extend(reader.read(&format!("{file} (rendered)"), &output.read(&file)?)?);
            }
        }
        Ok(objects)
    }

    fn on_disk(&self, scratch: &Path) -> Result<(String, PathBuf)> {
        match self {
            Self::Folder(folder) => Ok((folder.label(""), folder.on_disk(scratch)?)),
            Self::Package { label, bytes } => {
                let path = scratch.join("chart.tgz");
                write_file(&path, bytes).map(|()| (label.clone(), path))
            }
            Self::Remote { .. } => Err(invalid("helm", "the chart has not been downloaded")),
        }
    }
}

/// Helm reads every number of a values file as a float, and would print a million as `1e+06`.
fn large_integers(values: &Value, prefix: &str) -> Vec<String> {
    let set = |(key, value): (&String, &Value)| {
        let escaped = key.chars().flat_map(|letter| {
            (!letter.is_alphanumeric())
                .then_some('\\')
                .into_iter()
                .chain([letter])
        });
        let path = format!("{prefix}{}", escaped.collect::<String>());
        match value.as_i64() {
            Some(number) if number.unsigned_abs() >= 1_000_000 => {
                vec![format!("--set={path}={number}")]
            }
            _ => large_integers(value, &format!("{path}.")),
        }
    };
    values.entries("").flat_map(set).collect()
}

fn helm(verb: &str, scratch: &Path) -> Command {
    let mut command = Command::new("helm");
    command
        .arg(verb)
        .env("HELM_NO_PLUGINS", "1")
        .env("HELM_PLUGINS", scratch.join("no-plugins"));
    command
        .env("HELM_CACHE_HOME", scratch.join("cache"))
        .env_remove("HELM_DEBUG");
    // These would send `lookup` to another cluster than ours.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE"))
    {
        command.env_remove(name);
    }
    command
}

async fn run(
    command: &mut Command,
    input: &[u8],
    source: &str,
    host: &dyn RenderEnv,
) -> Result<()> {
    let ran = tool::run(command, input, source, host).await?;
    ran.map(drop).ok_or_else(|| {
        tool::missing(
            "helm",
            source,
            "Install Helm 3.13 or later: https://helm.sh/docs/intro/install/",
        )
    })
}
