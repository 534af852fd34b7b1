//! The status and events that a kubelet reports for a pod, in containerd's words.

use std::time::Duration;

use serde_json::{Value, json};

use super::behaviour::{Behaviour, Scripts, annotation, delay};
use crate::wait::{items, name_of, namespace_of, text};

/// A real kubelet backs off for 10 s and more between attempts.
const BACK_OFF: Duration = Duration::from_millis(500);
const ATTEMPTS: u32 = 3;

/// A Secret or ConfigMap that the pod needs and that does not exist.
pub(super) struct Missing {
    pub(super) kind: &'static str,
    pub(super) name: String,
    pub(super) volume: Option<String>,
}

pub(super) struct Situation<'a> {
    pub(super) pod: &'a Value,
    pub(super) scripts: &'a Scripts,
    pub(super) age: Duration,
    pub(super) address: &'a str,
    /// When the containers last changed.
    pub(super) since: &'a str,
    pub(super) missing: Option<Missing>,
}

#[derive(PartialEq, Clone)]
pub(super) struct Warning {
    pub(super) reason: &'static str,
    pub(super) message: String,
    pub(super) field_path: String,
    pub(super) count: u32,
}

pub(super) struct Report {
    pub(super) status: Value,
    pub(super) warnings: Vec<Warning>,
    /// Whether time alone can still change the report.
    pub(super) unsettled: bool,
}

impl Situation<'_> {
    pub(super) fn report(&self) -> Report {
        let mut warnings = Vec::new();
        let (mut initialized, mut inits, mut mains) = (true, Vec::new(), Vec::new());
        for container in items(&self.pod["spec"]["initContainers"]) {
            let status = self.container(container, true, initialized, &mut warnings);
            initialized &= status["ready"] == true;
            inits.push(status);
        }
        for container in items(&self.pod["spec"]["containers"]) {
            mains.push(self.container(container, false, initialized, &mut warnings));
        }
        let exit_code = |status: &Value| status["state"]["terminated"]["exitCode"].as_i64();
        let has_started =
            |status: &Value| status["state"]["waiting"].is_null() || status["restartCount"] != 0;
        let phase = if inits
            .iter()
            .chain(&mains)
            .any(|status| exit_code(status).is_some_and(|code| code != 0))
        {
            "Failed"
        } else if mains.iter().all(|status| exit_code(status).is_some()) {
            "Succeeded"
        } else if mains.iter().all(has_started) {
            "Running"
        } else {
            "Pending"
        };
        let ready = mains.iter().all(|status| status["ready"] == true);
        let why_unready = if phase == "Succeeded" {
            "PodCompleted"
        } else {
            "ContainersNotReady"
        };
        let status = json!({
            "phase": phase,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self.pod["metadata"]["creationTimestamp"],
            "initContainerStatuses": inits,
            "containerStatuses": mains,
            "conditions": [
                self.condition("PodScheduled", true, ""),
                self.condition("Initialized", initialized, "ContainersNotInitialized"),
                self.condition("ContainersReady", ready, why_unready),
                self.condition("Ready", ready, why_unready),
            ],
        });
        let retrying = !warnings.is_empty() && self.attempt() < ATTEMPTS;
        Report {
            status,
            warnings,
            unsettled: retrying || self.missing.is_some() || self.age < delay(self.pod),
        }
    }

    fn attempt(&self) -> u32 {
        let trying = self.age.saturating_sub(delay(self.pod));
        (trying.div_duration_f32(BACK_OFF) as u32 + 1).min(ATTEMPTS)
    }

    fn condition(&self, kind: &str, holds: bool, why_not: &str) -> Value {
        let (status, reason) = if holds {
            ("True", None)
        } else {
            ("False", Some(why_not))
        };
        json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": self.since})
    }

    fn container(
        &self,
        container: &Value,
        is_init: bool,
        may_start: bool,
        warnings: &mut Vec<Warning>,
    ) -> Value {
        let (name, image) = (text(&container["name"]), text(&container["image"]));
        let mut warn = |reason, message: &str| {
            let field_path = format!(
                "spec.{}{{{name}}}",
                if is_init {
                    "initContainers"
                } else {
                    "containers"
                }
            );
            warnings.push(Warning {
                reason,
                message: message.into(),
                field_path,
                count: self.attempt(),
            });
        };
        let mut status =
            json!({"name": name, "image": image, "imageID": "", "ready": false, "restartCount": 0});
        let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
        let ended = |code: i32, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": self.since, "finishedAt": self.since}});
        let restart_policy = container
            .get("restartPolicy")
            .unwrap_or(&self.pod["spec"]["restartPolicy"]);
        let runs_for_ever = if is_init {
            container["restartPolicy"] == "Always"
        } else {
            restart_policy == "Always"
        };

        status["state"] = match (self.scripts.behaviour(self.pod, container), &self.missing) {
            _ if !may_start => waiting("PodInitializing", ""),
            _ if self.age < delay(self.pod) => waiting("ContainerCreating", ""),
            (Behaviour::NeverStarts, _) => waiting("ContainerCreating", ""),
            (
                _,
                Some(Missing {
                    kind,
                    name,
                    volume: Some(volume),
                }),
            ) => {
                warn(
                    "FailedMount",
                    &format!(
                        "MountVolume.SetUp failed for volume {volume:?} : {kind} {name:?} not found"
                    ),
                );
                waiting("ContainerCreating", "")
            }
            (behaviour @ (Behaviour::NotFound | Behaviour::Unreachable), _) => {
                let error = pull_error(image, behaviour);
                warn(
                    "Failed",
                    &format!("Failed to pull image {image:?}: {error}"),
                );
                match self.attempt() {
                    2 => waiting(
                        "ImagePullBackOff",
                        &format!("Back-off pulling image {image:?}: ErrImagePull: {error}"),
                    ),
                    _ => waiting("ErrImagePull", &error),
                }
            }
            (_, Some(Missing { kind, name, .. })) => {
                warn("Failed", &format!("Error: {kind} {name:?} not found"));
                waiting(
                    "CreateContainerConfigError",
                    &format!("{kind} {name:?} not found"),
                )
            }
            (behaviour @ (Behaviour::Crash | Behaviour::OutOfMemory), _) => {
                let code = annotation(self.pod, "exit-code")
                    .and_then(|code| code.parse().ok())
                    .unwrap_or(1);
                let exit = if behaviour == Behaviour::Crash {
                    ended(code, "Error")
                } else {
                    ended(137, "OOMKilled")
                };
                if restart_policy == "Never" {
                    exit
                } else {
                    let pod = self.pod;
                    let pod = format!(
                        "{}_{}({})",
                        name_of(pod),
                        namespace_of(pod),
                        text(&pod["metadata"]["uid"])
                    );
                    warn(
                        "BackOff",
                        &format!("Back-off restarting failed container {name} in pod {pod}"),
                    );
                    status["restartCount"] = json!(self.attempt());
                    status["lastState"] = exit;
                    waiting(
                        "CrashLoopBackOff",
                        &format!("back-off 10s restarting failed container={name} pod={pod}"),
                    )
                }
            }
            (Behaviour::NeverReady, _) => {
                warn(
                    "Unhealthy",
                    "Readiness probe failed: HTTP probe failed with statuscode: 503",
                );
                json!({"running": {"startedAt": self.since}})
            }
            (Behaviour::Healthy, _) => {
                status["ready"] = json!(runs_for_ever || is_init);
                if runs_for_ever {
                    json!({"running": {"startedAt": self.since}})
                } else {
                    ended(0, "Completed")
                }
            }
        };
        status["started"] = json!(!status["state"]["running"].is_null());
        status
    }
}

fn pull_error(image: &str, behaviour: Behaviour) -> String {
    let failure =
        format!("failed to pull and unpack image {image:?}: failed to resolve reference {image:?}");
    if behaviour == Behaviour::NotFound {
        return format!("rpc error: code = NotFound desc = {failure}: {image}: not found");
    }
    let host = image.split('/').next().unwrap_or_default();
    format!(
        "{failure}: failed to do request: Head \"https://{host}/v2/\": dial tcp: lookup {host}: no such host"
    )
}
