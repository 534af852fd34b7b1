//! Running the `helm` program.

use std::path::Path;

use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::failure::Result;
use crate::render::env::RenderEnv;
use crate::source::tool;

/// Helm's flags for reaching a repository or registry.
#[derive(Clone, Default)]
pub(crate) struct RepositoryAccess {
    pub username: Option<String>,
    pub password: Option<String>,
    pub plain_http: bool,
}

/// One that the user has added with `helm repo add`.
#[derive(Deserialize)]
pub(super) struct Repository {
    pub name: String,
    pub url: String,
}

/// The `helm` on the PATH, with what has been learnt about it.
pub(crate) struct Helm<'a> {
    pub(super) env: &'a dyn RenderEnv,
    pub(super) access: &'a RepositoryAccess,
    pub(super) ca_file: Option<&'a Path>,
    is_version_3: OnceCell<bool>,
    repositories: OnceCell<Vec<Repository>>,
}

/// A command with plugins off, and with no cluster or release storage from the environment.
pub(super) fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new("helm");
    command
        .args(arguments)
        .env("HELM_NO_PLUGINS", "1")
        .env("HELM_PLUGINS", "/nonexistent")
        .env_remove("HELM_DEBUG")
        .env_remove("HELM_DRIVER");
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("HELM_KUBE") {
            command.env_remove(name);
        }
    }
    command
}

impl<'a> Helm<'a> {
    pub fn new(
        env: &'a dyn RenderEnv,
        access: &'a RepositoryAccess,
        ca_file: Option<&'a Path>,
    ) -> Self {
        if let Some(password) = &access.password {
            env.conceal(password);
        }
        Self {
            env,
            access,
            ca_file,
            is_version_3: OnceCell::new(),
            repositories: OnceCell::new(),
        }
    }

    /// Its output. `chart` is what it works on, for messages.
    pub(super) async fn run(
        &self,
        command: &mut Command,
        input: &[u8],
        chart: &str,
    ) -> Result<Vec<u8>> {
        let output = tool::run(command, input, chart, &self.env.deadline()).await?;
        let how_to_get = "Install Helm 3.13 or later: https://helm.sh/docs/intro/install/";
        output.ok_or_else(|| tool::missing("helm", chart, how_to_get))
    }

    pub(super) async fn is_version_3(&self, chart: &str) -> Result<bool> {
        let known = self.is_version_3.get_or_try_init(async || {
            let version = self
                .run(&mut command(&["version", "--short"]), &[], chart)
                .await;
            version.map(|version| version.starts_with(b"v3."))
        });
        known.await.copied()
    }

    /// None where there is no helm, or it has none.
    pub(super) async fn repositories(&self) -> &[Repository] {
        let known = self.repositories.get_or_init(async || {
            let listed = self
                .run(&mut command(&["repo", "list", "--output=json"]), &[], "")
                .await;
            serde_json::from_slice(&listed.unwrap_or_default()).unwrap_or_default()
        });
        known.await
    }

    /// For a word such as `bitnami/nginx`, the repository of that name.
    pub(super) async fn repository_of(&self, word: &str) -> Option<&Repository> {
        let (name, chart) = word.split_once('/')?;
        if matches!(name, "" | "." | "..") || chart.is_empty() || chart.contains('/') {
            return None;
        }
        self.repositories()
            .await
            .iter()
            .find(|repository| repository.name == name)
    }

    pub async fn has_repository_of(&self, word: &str) -> bool {
        self.repository_of(word).await.is_some()
    }
}
