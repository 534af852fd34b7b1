//! Downloading a chart from a repository or a registry.

use std::path::Path;

use percent_encoding::percent_decode_str;
use tokio::process::Command;
use url::Url;

use super::chart::Chart;
use super::program::{Helm, command};
use crate::failure::{Failure, Result};
use crate::loopback::is_loopback;
use crate::source::{Downloader, Folder, address, file, invalid};

/// A chart as the user or a bundle names it.
pub(crate) struct RemoteChart<'a> {
    /// An `oci://` address, `REPOSITORY/CHART` with a name from `helm repo add`, or a name in `repository`.
    pub name: &'a str,
    pub repository: Option<&'a str>,
    pub version: Option<&'a str>,
    pub sha256: Option<&'a str>,
}

/// Where a chart is.
struct Place<'a> {
    repository: Url,
    /// In a registry, it may end in a tag or digest.
    chart: String,
    /// Set if the user named the repository as Helm knows it.
    known_as: Option<&'a str>,
}

impl Place<'_> {
    fn url(&self, suffix: &str) -> Url {
        let mut url = self.repository.clone();
        let base = self.repository.path().trim_end_matches('/');
        url.set_path(&format!("{base}/{}{suffix}", self.chart));
        url
    }

    fn label(&self) -> String {
        address::shown(&self.url(""))
    }
}

impl RemoteChart<'_> {
    /// As a package, so that digests, the cache and mirrors work as for any download.
    pub async fn fetch(&self, helm: &Helm<'_>, downloader: &Downloader<'_>) -> Result<Chart> {
        let place = self.place(helm).await?;
        let package = place.url(&format!("-{}.tgz", self.version.unwrap_or("latest")));
        let pull = Pull {
            helm,
            place: &place,
            version: self.version,
        };
        let bytes = downloader
            .file_from(&package, self.sha256, async |_| pull.run().await)
            .await?;

        let mut chart = Chart::in_package(&place.label(), &bytes)?;
        let repository = address::shown(&place.repository);
        chart.info.repository = Some(repository.trim_end_matches('/').to_owned());
        Ok(chart)
    }

    async fn place<'a>(&self, helm: &'a Helm<'_>) -> Result<Place<'a>> {
        let mut known_as = None;
        let (repository, chart) = if let Some(repository) = self.repository {
            (repository, self.name)
        } else if let Some(added) = helm.repository_of(self.name).await {
            known_as = Some(added.name.as_str());
            (
                added.url.as_str(),
                self.name.rsplit('/').next().unwrap_or_default(),
            )
        } else {
            let whole = self.name.trim_end_matches('/');
            whole
                .rsplit_once('/')
                .filter(|(base, _)| address::is_url(base))
                .ok_or_else(|| {
                    invalid(
                        &address::describe(whole),
                        "write it as oci://HOST/PATH/CHART",
                    )
                })?
        };
        Ok(Place {
            repository: address::parse(repository)?,
            chart: chart.to_owned(),
            known_as,
        })
    }
}

struct Pull<'a> {
    helm: &'a Helm<'a>,
    place: &'a Place<'a>,
    version: Option<&'a str>,
}

impl Pull<'_> {
    async fn run(&self) -> Result<Vec<u8>> {
        let scratch = file::scratch()?;
        let scratch = scratch.path();
        if let Some(name) = self.place.known_as {
            // From the user's own copy of the index, as under Helm.
            let mut command = self.command(scratch);
            self.finish(&mut command, &format!("{name}/{}", self.place.chart))
                .await?;
        } else if self.place.repository.scheme() == "oci" {
            self.pull_from_registry(scratch).await?;
        } else {
            self.pull_from_repository(scratch).await?;
        }

        let files = Folder::Disk(scratch.to_owned()).list(0)?;
        match files.iter().find(|name| name.ends_with(".tgz")) {
            Some(package) => file::read(&scratch.join(package)),
            None => Err(invalid(&self.place.label(), "helm found no chart there")),
        }
    }

    async fn pull_from_registry(&self, scratch: &Path) -> Result<()> {
        let reference = self.place.label();
        let mut command = self.command(scratch);
        match self
            .finish(with_cache(&mut command, scratch), &reference)
            .await
        {
            // As for a container runtime, a registry on loopback may do without TLS.
            Err(failure) if is_loopback(&self.place.repository) && lacks_tls(&failure) => {
                let mut command = self.command(scratch);
                self.finish(
                    with_cache(&mut command, scratch).arg("--plain-http"),
                    &reference,
                )
                .await
            }
            result => result,
        }
    }

    async fn pull_from_repository(&self, scratch: &Path) -> Result<()> {
        let mut pull = self.command(scratch);
        with_cache(&mut pull, scratch);

        // Under the name that it was added by, Helm uses the login and certificates that it has for it.
        if let Some(name) = self.added_name().await {
            let mut update = command(&["repo", "update", "--", name]);
            self.helm
                .run(with_cache(&mut update, scratch), &[], &self.place.label())
                .await?;
            return self
                .finish(&mut pull, &format!("{name}/{}", self.place.chart))
                .await;
        }

        // Helm would otherwise want the index of every repository that the user has.
        pull.env("HELM_REPOSITORY_CONFIG", scratch.join("repositories.yaml"));
        pull.arg(format!("--repo={}", self.place.repository));
        self.finish(&mut pull, &self.place.chart).await
    }

    async fn added_name(&self) -> Option<&str> {
        if self.login().is_some() || self.helm.ca_file.is_some() {
            return None;
        }
        let wanted = self.place.repository.as_str().trim_end_matches('/');
        let repositories = self.helm.repositories().await;
        let added = repositories
            .iter()
            .find(|added| added.url.trim_end_matches('/') == wanted)?;
        Some(&added.name)
    }

    /// The user and password from the flags, or else from the address.
    fn login(&self) -> Option<(String, String)> {
        let (access, url) = (self.helm.access, &self.place.repository);
        let user = access
            .username
            .clone()
            .unwrap_or_else(|| decoded(url.username()));
        let password = access.password.clone().or(url.password().map(decoded));
        (!user.is_empty() || password.is_some()).then(|| (user, password.unwrap_or_default()))
    }

    fn command(&self, destination: &Path) -> Command {
        let mut command = command(&["pull"]);
        command.arg("--destination").arg(destination);
        if let Some(version) = self.version {
            command.arg(format!("--version={version}"));
        }
        if let Some(file) = self.helm.ca_file {
            command.arg("--ca-file").arg(file);
        }
        if let Some((user, password)) = self.login() {
            command.args([
                format!("--username={user}"),
                format!("--password={password}"),
            ]);
        }
        if self.helm.access.plain_http {
            command.arg("--plain-http");
        }
        command
    }

    async fn finish(&self, command: &mut Command, reference: &str) -> Result<()> {
        self.helm
            .run(command.args(["--", reference]), &[], &self.place.label())
            .await?;
        Ok(())
    }
}

/// A cache of its own, so that the home need not be writable.
fn with_cache<'a>(command: &'a mut Command, scratch: &Path) -> &'a mut Command {
    command
        .env("HELM_CACHE_HOME", scratch.join("cache"))
        .env_remove("HELM_REPOSITORY_CACHE")
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// By the words of Go's HTTP client.
fn lacks_tls(failure: &Failure) -> bool {
    let mut said = failure
        .findings
        .iter()
        .flat_map(|finding| &finding.evidence);
    said.any(|line| line.contains("HTTP response to HTTPS client"))
}
