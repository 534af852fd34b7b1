//! The user's logins, found as Docker finds them: by a helper for the host, the store for all hosts, or the file itself.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::Repository;
use crate::image::{self, Image, Login};
use crate::json::Json;
use crate::source::file;
use crate::{redact, text};

/// A helper may ask a keychain, or a cloud.
const HELPER_TIME: Duration = Duration::from_secs(60);
/// The key that `docker login` gives Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub(super) enum Credentials {
    Password(Login),
    /// Exchanged for a token at the registry's login server.
    IdentityToken(String),
}

#[derive(Clone)]
pub(super) struct Found {
    pub credentials: Option<Credentials>,
    /// Which login this is, or why there is none. A broken helper does not stop a pull that needs no login.
    pub account: String,
}

impl Found {
    fn none(reason: String) -> Self {
        Self {
            credentials: None,
            account: format!("no login was sent: {reason}"),
        }
    }

    fn some(credentials: Credentials, origin: &str) -> Self {
        redact::remember(match &credentials {
            Credentials::Password(login) => &login.password,
            Credentials::IdentityToken(token) => token,
        });
        Self {
            credentials: Some(credentials),
            account: format!("the login came from {origin}"),
        }
    }
}

/// For one host.
pub(super) struct Logins {
    /// Each file, with its helper's answer once that has been asked.
    files: Vec<(PathBuf, OnceCell<Found>)>,
}

impl Logins {
    pub fn new(fallback: Option<PathBuf>) -> Self {
        let named = |variable| std::env::var_os(variable).filter(|value| !value.is_empty());
        let docker = match named("DOCKER_CONFIG") {
            Some(folder) => Some(PathBuf::from(folder)),
            None => std::env::home_dir().map(|home| home.join(".docker")),
        };
        let files = [
            named("REGISTRY_AUTH_FILE").map(PathBuf::from),
            docker.map(|folder| folder.join("config.json")),
            fallback,
        ];
        let files = files.into_iter().flatten().filter(|path| path.exists());
        Self {
            files: files.map(|path| (path, OnceCell::new())).collect(),
        }
    }

    pub async fn find(&self, repository: &Repository) -> Found {
        let mut first = None;
        for (path, answer) in &self.files {
            let found = in_file(path, answer, repository).await;
            if found.credentials.is_some() {
                return found;
            }
            first.get_or_insert(found);
        }
        first.unwrap_or_else(|| Found::none("Docker has no config.json here".into()))
    }
}

async fn in_file(path: &Path, answer: &OnceCell<Found>, repository: &Repository) -> Found {
    let name = path.display().to_string();
    let bytes = file::read(path).unwrap_or_default();
    let Ok(config) = serde_json::from_slice::<Value>(&bytes) else {
        return Found::none(format!("{name} cannot be read as JSON"));
    };

    let server = match repository.host.as_str() {
        "docker.io" => DOCKER_HUB,
        host => host,
    };
    let helpers = config.at("credHelpers");
    let own_helper = helpers.get(server).or(helpers.get(&repository.host));
    let helper = own_helper.unwrap_or(config.at("credsStore")).as_str();
    let mut from_helper = None;
    if let Some(helper) = helper.filter(|helper| !helper.is_empty()) {
        let found = answer.get_or_init(|| ask_helper(helper, server)).await;
        if found.credentials.is_some() {
            return found.clone();
        }
        from_helper = Some(found.clone());
    }

    match written_in(&config, repository) {
        Some(credentials) => Found::some(credentials, &name),
        None => from_helper
            .unwrap_or_else(|| Found::none(format!("{name} has none for {}", repository.host))),
    }
}

fn written_in(config: &Value, repository: &Repository) -> Option<Credentials> {
    let entry = image::login_entry(config, &Image::parse(&repository.to_string())?)?;
    match entry.text("identitytoken") {
        "" => Login::of_entry(entry).map(Credentials::Password),
        token => Some(Credentials::IdentityToken(token.to_owned())),
    }
}

async fn ask_helper(helper: &str, server: &str) -> Found {
    let program = format!("docker-credential-{}", text::clip(helper, 100));
    if helper.contains('/') {
        return Found::none(format!("{program} is not the name of a program"));
    }
    let output = match tokio::time::timeout(HELPER_TIME, run(&program, server)).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => return Found::none(format!("{program} cannot be run: {}", error.kind())),
        Err(_) => return Found::none(format!("{program} gave no answer")),
    };

    // What it prints is never shown, since it may hold the secret.
    let answer: Value = serde_json::from_slice(&output).unwrap_or_default();
    let credentials = match (answer.text("Username"), answer.text("Secret")) {
        (_, "") => return Found::none(format!("{program} has none for {server}")),
        ("<token>", token) => Credentials::IdentityToken(token.into()),
        (user, password) => Credentials::Password(Login {
            user: user.into(),
            password: password.into(),
        }),
    };
    Found::some(credentials, &program)
}

async fn run(program: &str, server: &str) -> std::io::Result<Vec<u8>> {
    let mut child = Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A helper that has one login for all hosts need not read it.
        let _ = stdin.write_all(server.as_bytes()).await;
    }
    Ok(child.wait_with_output().await?.stdout)
}
