//! Credential plugins: programs that a kubeconfig's `exec` names.

use std::collections::HashMap;
use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::endpoint::Endpoint;
use super::files::{self, is_on, setting};
use crate::cluster::sync::lock;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::Json;

/// Long enough for a login in a browser.
const PATIENCE: Duration = Duration::from_secs(120);
const MOST_OUTPUT_BYTES: u64 = 1 << 20;
const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

type Answer = Arc<tokio::sync::Mutex<Option<Value>>>;

/// What each plugin has answered, by all that it was given. Contexts that share a login share one run.
static ANSWERS: LazyLock<Mutex<HashMap<String, Answer>>> = LazyLock::new(Mutex::default);

/// One way of calling a plugin.
pub(super) struct Plugin<'a> {
    exec: &'a Value,
    /// For `KUBERNETES_EXEC_INFO`.
    info: Value,
}

impl<'a> Plugin<'a> {
    pub fn of(endpoint: &'a Endpoint) -> Option<Self> {
        let exec = endpoint.user.at("exec");
        if !exec.is_object() {
            return None;
        }

        let interactive = exec.text("interactiveMode") != "Never" && std::io::stdin().is_terminal();
        let mut info = json!({
            "apiVersion": exec.text("apiVersion"),
            "kind": "ExecCredential",
            "spec": {"interactive": interactive},
        });
        if is_on(exec, "provideClusterInfo") {
            info.set("spec.cluster", cluster_info(endpoint));
        }
        Some(Self { exec, info })
    }

    fn answer(&self) -> Answer {
        let key = format!("{}{}", self.exec, self.info);
        lock(&ANSWERS).entry(key).or_default().clone()
    }

    /// The `status` of its ExecCredential. It runs only if it has not answered yet.
    pub async fn status(&self) -> Result<Value> {
        let answer = self.answer();
        let mut answer = answer.lock().await;
        if let Some(status) = &*answer {
            return Ok(status.clone());
        }

        let ran = tokio::time::timeout(PATIENCE, self.run()).await;
        let status = ran.unwrap_or_else(|_| Err(self.failed("it did not end in two minutes")))?;
        Ok(answer.insert(status).clone())
    }

    /// For when the server has refused its answer.
    pub async fn forget(&self) {
        *self.answer().lock().await = None;
    }

    async fn run(&self) -> Result<Value> {
        if self.exec.text("interactiveMode") == "Always" && !self.info.is_true("spec.interactive") {
            return Err(self.failed("its interactiveMode is Always, and there is no terminal"));
        }
        let mut child = self.command().spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.failed("there is no such program"),
            _ => self.failed(&format!("it cannot be started: {error}")),
        })?;

        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            let _ = stdout
                .take(MOST_OUTPUT_BYTES)
                .read_to_end(&mut output)
                .await;
        }
        match child.wait().await {
            Ok(exit) if exit.success() => {}
            Ok(exit) => return Err(self.failed(&format!("it ended with {exit}"))),
            Err(error) => return Err(self.failed(&error.to_string())),
        }

        // What it printed may hold a token, so it is never shown.
        let documents = files::parse(&String::from_utf8_lossy(&output)).unwrap_or_default();
        let status = documents.first().map_or(&Value::Null, |it| it.at("status"));
        if setting(status, "token").is_none() && setting(status, "clientKeyData").is_none() {
            return Err(self.failed("it printed no ExecCredential with a token or a key"));
        }
        Ok(status.clone())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.exec.text("command"));
        command.args(self.exec.texts("args"));
        for variable in self.exec.items("env") {
            command.env(variable.text("name"), variable.text("value"));
        }
        command.env("KUBERNETES_EXEC_INFO", self.info.to_string());

        // Without a terminal, stdin may be the manifests.
        if !self.info.is_true("spec.interactive") {
            command.stdin(Stdio::null());
        }
        command.stdout(Stdio::piped()).kill_on_drop(true);
        command
    }

    fn failed(&self, why: &str) -> Failure {
        let command = self.exec.text("command");
        let fix = match setting(self.exec, "installHint") {
            Some(hint) => hint.trim().to_owned(),
            None => format!("Check that {command} is installed and that you are logged in."),
        };
        let cause = format!("The credential plugin {command} gave no credentials.");
        let finding = Finding::certain(FindingId::CredentialPluginFailed, cause);
        Failure::from_finding(Exit::Unreachable, finding.evidence(why).fix(fix))
    }
}

fn cluster_info(endpoint: &Endpoint) -> Value {
    let mut info = json!({"server": endpoint.server});
    for field in ["tls-server-name", "proxy-url"] {
        if let Some(value) = setting(&endpoint.cluster, field) {
            info.set(field, value);
        }
    }
    if let Some(ca) = &endpoint.ca {
        info.set("certificate-authority-data", BASE64_STANDARD.encode(ca));
    }
    if endpoint.skips_verification() {
        info.set("insecure-skip-tls-verify", true);
    }

    let mut extensions = endpoint.cluster.items("extensions").iter();
    if let Some(own) = extensions.find(|it| it.text("name") == CLUSTER_EXTENSION) {
        info.set("config", own.at("extension").clone());
    }
    info
}
