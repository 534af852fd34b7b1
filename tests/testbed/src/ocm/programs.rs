//! Pods that really run: a process on this machine, with the pod's arguments, variables and ServiceAccount.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::work_agent::WorkAgent;
use crate::api::{Answer, Api};
use crate::cluster::Cluster;
use crate::process::{scratch, tie_to_this_process};
use crate::tools;
use crate::users::Kubeconfig;
use crate::wait::{is_deleted, items, name_of, namespace_of, text};

const NAMESPACE: &str = "open-cluster-management-agent";

pub(super) struct Programs {
    api: Api,
    ca: String,
    program: PathBuf,
    /// By the UID of their pod.
    running: HashMap<String, Process>,
}

/// Killed when dropped.
struct Process {
    child: Child,
    home: TempDir,
    _kubeconfig: Kubeconfig,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Programs {
    pub(super) fn new(cluster: &Cluster, program: &Path) -> Self {
        Self {
            api: Api::clone(cluster),
            ca: cluster.ca(),
            program: program.to_owned(),
            running: HashMap::new(),
        }
    }

    pub(super) fn round(&mut self) -> Answer<()> {
        let mut pods = self.api.try_list("Pod", NAMESPACE)?;
        pods.retain(|pod| {
            pod["spec"]["containers"][0]["image"] == WorkAgent::IMAGE && !is_deleted(pod)
        });
        self.running
            .retain(|uid, _| pods.iter().any(|pod| pod["metadata"]["uid"] == **uid));

        for pod in pods.iter().filter(|pod| !pod["spec"]["nodeName"].is_null()) {
            let uid = text(&pod["metadata"]["uid"]);
            if !self.running.contains_key(uid) {
                let process = self.spawn(pod)?;
                self.running.insert(uid.to_owned(), process);
            }
            let status = self.running.get_mut(uid).expect("just started").status();
            if pod["status"]["phase"] != status["phase"] {
                self.api
                    .try_patch_status("Pod", NAMESPACE, name_of(pod), &status)?;
            }
        }
        Ok(())
    }

    fn spawn(&self, pod: &Value) -> Answer<Process> {
        let token = self
            .api
            .token(namespace_of(pod), text(&pod["spec"]["serviceAccountName"]))?;
        let kubeconfig = Kubeconfig::write(
            "in-cluster",
            &self.ca,
            &json!({"token": token}),
            self.api.clone(),
        );
        let home = scratch();
        let log = File::create(home.path().join("log")).expect("a writable folder");

        let container = &pod["spec"]["containers"][0];
        let variables = items(&container["env"]).iter();
        let mut command = Command::new(&self.program);
        command
            .args(items(&container["args"]).iter().map(text))
            .env_clear()
            .envs(variables.map(|variable| (name_in(variable), text(&variable["value"]))))
            .env("HOME", home.path())
            .env("PATH", tools::search_path())
            .env("KUBECONFIG", kubeconfig.file())
            .current_dir(home.path())
            .stdout(log.try_clone().expect("an open file"))
            .stderr(log);
        Ok(Process {
            child: tie_to_this_process(&mut command)
                .spawn()
                .expect("a program"),
            home,
            _kubeconfig: kubeconfig,
        })
    }
}

fn name_in(variable: &Value) -> &str {
    text(&variable["name"])
}

impl Process {
    fn status(&mut self) -> Value {
        let Some(exit) = self.child.try_wait().expect("our own child") else {
            return json!({"phase": "Running"});
        };
        let log = std::fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
        let ended = json!({"exitCode": exit.code().unwrap_or(137), "message": if exit.success() { "" } else { &log }});
        json!({
            "phase": if exit.success() { "Succeeded" } else { "Failed" },
            "containerStatuses": [{"name": "runner", "image": WorkAgent::IMAGE, "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": ended}}],
        })
    }
}
