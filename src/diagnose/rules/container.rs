//! One container of a live pod: its spec beside its status, and its logs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::cause::kubectl;
use crate::diagnose::context::RuleContext;
use crate::diagnose::evidence::LogSource;
use crate::diagnose::log::{Level, Log};
use crate::k8s::pod;
use crate::manifest::Json;
use crate::redact;

const LINES: usize = 400;
/// Where the usual tail holds nothing but noise.
const MORE_LINES: usize = 6000;

#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    pub pod: &'a Value,
    pub spec: &'a Value,
    pub status: &'a Value,
    /// It must finish before the others start. A sidecar among the init containers does not count.
    pub is_init: bool,
}

impl<'a> Container<'a> {
    /// In the order that they start.
    pub fn all_of(pod: &'a Value) -> Vec<Self> {
        let lists = [
            ("spec.initContainers", "status.initContainerStatuses"),
            ("spec.containers", "status.containerStatuses"),
        ];
        let of_list = |(specs, statuses): (&'static str, &'static str)| {
            pod.items(specs).iter().map(move |spec| {
                let status = pod
                    .items(statuses)
                    .iter()
                    .find(|status| status.text("name") == spec.text("name"));
                let is_init =
                    specs == "spec.initContainers" && spec.text("restartPolicy") != "Always";
                Self {
                    pod,
                    spec,
                    status: status.unwrap_or(&Value::Null),
                    is_init,
                }
            })
        };
        lists.into_iter().flat_map(of_list).collect()
    }

    pub fn name(&self) -> &'a str {
        self.spec.text("name")
    }

    /// `Container web` or `Init container migrate`, to start a sentence.
    pub fn title(&self) -> String {
        format!(
            "{} {}",
            if self.is_init {
                "Init container"
            } else {
                "Container"
            },
            self.name()
        )
    }

    pub fn waiting_reason(&self) -> &'a str {
        self.status.text("state.waiting.reason")
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        self.status.time("state.running.startedAt")
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.int("state.terminated.exitCode") == Some(0)
    }

    /// The latest run that has ended.
    pub fn last_run(&self) -> Option<&'a Value> {
        ["state.terminated", "lastState.terminated"]
            .into_iter()
            .map(|path| self.status.at(path))
            .find(|run| run.is_object())
    }

    /// Its Warning events, newest first.
    pub fn warnings<'e>(&self, inquiry: &RuleContext<'e>) -> Vec<&'e Value> {
        let own = format!("{{{}}}", self.name());
        let is_own = |event: &&Value| {
            Some(event.text("involvedObject.fieldPath"))
                .is_some_and(|path| path.is_empty() || path.ends_with(&own))
        };
        inquiry
            .warnings(self.pod)
            .into_iter()
            .filter(is_own)
            .collect()
    }

    /// Its command, arguments and variables, which name what it needs and where it listens.
    pub fn settings(&self) -> String {
        let variables = self
            .spec
            .items("env")
            .iter()
            .map(|variable| variable.text("value"));
        self.spec
            .texts("command")
            .chain(self.spec.texts("args"))
            .chain(variables)
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn log_command(&self, of_last_run: bool) -> String {
        let previous =
            (of_last_run && self.status.at("state.terminated").is_null()).then_some("--previous");
        kubectl(
            self.pod.namespace(),
            &["logs", self.pod.name(), "-c", self.name()]
                .into_iter()
                .chain(previous)
                .collect::<Vec<_>>(),
        )
    }

    pub fn running_log<'e>(&self, inquiry: &RuleContext<'e>) -> Option<&'e Log> {
        self.running_since()?;
        self.log(inquiry, self.status, LINES)
    }

    /// The log of a running container from further back, for a complaint that was made once.
    pub fn long_running_log<'e>(&self, inquiry: &RuleContext<'e>) -> Option<&'e Log> {
        let log = self.running_log(inquiry)?;
        Some(if log.length < LINES {
            log
        } else {
            self.log(inquiry, self.status, MORE_LINES).unwrap_or(log)
        })
    }

    pub fn last_run_log<'e>(&self, inquiry: &RuleContext<'e>) -> Option<&'e Log> {
        let run = self.last_run()?;
        let log = self.log(inquiry, run, LINES)?;
        let is_enough = log.length < LINES
            || log
                .decisive()
                .first()
                .is_some_and(|line| line.level >= Level::Suspect);
        Some(if is_enough {
            log
        } else {
            self.log(inquiry, run, MORE_LINES).unwrap_or(log)
        })
    }

    fn log<'e>(&self, inquiry: &RuleContext<'e>, run: &Value, lines: usize) -> Option<&'e Log> {
        let ended = run.get("exitCode").is_some();
        let log = inquiry.log(LogSource {
            namespace: self.pod.namespace()?.to_owned(),
            pod: self.pod.name().to_owned(),
            container: self.name().to_owned(),
            run: format!(
                "{} {} {}",
                self.pod.uid(),
                run.text("containerID"),
                run.text("finishedAt")
            ),
            previous: ended && self.status.at("state.terminated").is_null(),
            ended,
            lines,
        });
        // No line may be quoted before the secrets that it could hold are known.
        redact::remember_from(self.pod);
        let is_unread =
            |name: &&str| !inquiry.has_tried(&Resource::SECRETS, self.pod.namespace(), name);
        let unread = secrets_of(self.pod).into_iter().filter(is_unread).count();
        log.filter(|_| unread == 0)
    }
}

/// A Secret or ConfigMap that a pod uses.
pub(super) struct Reference<'a> {
    pub resource: Resource,
    pub name: &'a str,
    pub keys: Vec<&'a str>,
    pub is_optional: bool,
    /// `volume tls` or `variable PASSWORD`.
    pub user: String,
}

pub(super) fn references(pod: &Value) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    let holders = pod.items("spec.volumes").iter().flat_map(|volume| {
        let sources = std::iter::once(volume).chain(volume.items("projected.sources"));
        sources.map(move |source| {
            (
                source,
                ["secret", "configMap"],
                format!("volume {}", volume.text("name")),
            )
        })
    });
    let variables = pod::containers(pod).flat_map(|container| {
        let single = container.items("env").iter().map(|variable| {
            (
                variable.at("valueFrom"),
                ["secretKeyRef", "configMapKeyRef"],
                format!("variable {}", variable.text("name")),
            )
        });
        let user = format!("envFrom of container {}", container.text("name"));
        single.chain(
            container
                .items("envFrom")
                .iter()
                .map(move |source| (source, ["secretRef", "configMapRef"], user.clone())),
        )
    });
    for (holder, fields, user) in holders.chain(variables) {
        for (field, resource) in fields
            .into_iter()
            .zip([Resource::SECRETS, Resource::CONFIG_MAPS])
        {
            let Some(source) = holder.get(field) else {
                continue;
            };
            let name = source
                .get("secretName")
                .or(source.get("name"))
                .and_then(Value::as_str)
                .unwrap_or_default();
            let keyed = std::iter::once(source).chain(source.items("items"));
            let keys = keyed
                .map(|item| item.text("key"))
                .filter(|key| !key.is_empty())
                .collect();
            found.push(Reference {
                resource,
                name,
                keys,
                is_optional: source.is_true("optional"),
                user: user.clone(),
            });
        }
    }
    found
}

fn secrets_of(pod: &Value) -> BTreeSet<&str> {
    let secrets = references(pod)
        .into_iter()
        .filter(|reference| reference.resource == Resource::SECRETS);
    secrets.map(|reference| reference.name).collect()
}
