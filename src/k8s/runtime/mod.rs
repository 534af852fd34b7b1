//! Views of what a running pod is given and does: probes, mounts and variables.

mod env;
mod probe;
mod security;
mod uses;
mod volume;

pub(crate) use env::{KeyRef, service_variables};
pub(crate) use probe::{Probe, ProbeKind};
pub(crate) use security::Security;
pub(crate) use uses::ConfigUse;
pub(crate) use volume::{ConfigData, Volume, VolumeKind, is_under};

use super::objects::Event;
use super::{Container, ContainerStatus, Pod, Termination};
use crate::json::Json;

impl<'a> Pod<'a> {
    /// The condition types that must be true, besides the containers being ready.
    pub fn readiness_gates(self) -> impl Iterator<Item = &'a str> {
        let gates = self.0.items("spec.readinessGates").iter();
        gates.map(|gate| gate.text("conditionType"))
    }

    /// The kind and UID of its first owner.
    pub fn first_owner(self) -> Option<(&'a str, &'a str)> {
        let owner = self.0.items("metadata.ownerReferences").first()?;
        Some((owner.kind(), owner.text("uid")))
    }
}

impl<'a> Container<'a> {
    pub fn working_dir(self) -> Option<&'a str> {
        self.0.at("workingDir").as_str()
    }

    /// As written, such as `96Mi`.
    pub fn written_memory_limit(self) -> Option<&'a str> {
        self.limits().at("memory").as_str()
    }

    /// The postStart hook's command, or the whole hook if it has none.
    pub fn post_start_hook(self) -> Option<String> {
        let hook = self.0.get("lifecycle")?.get("postStart")?;
        let command: Vec<&str> = hook.texts("exec.command").collect();
        if command.is_empty() {
            return Some(hook.to_string());
        }
        Some(command.join(" "))
    }
}

impl<'a> ContainerStatus<'a> {
    /// Tells the present run from the next.
    pub fn run_id(self) -> &'a str {
        self.0.text("containerID")
    }
}

impl<'a> Termination<'a> {
    pub fn run_id(self) -> &'a str {
        self.0.text("containerID")
    }

    pub fn seconds_run(self) -> i64 {
        match (self.started_at(), self.finished_at()) {
            (Some(started), Some(finished)) => finished.as_second() - started.as_second(),
            _ => 0,
        }
    }
}

impl Event<'_> {
    /// Whether a pod's event is about this container, or about the pod as a whole.
    pub fn concerns_container(self, name: &str) -> bool {
        let field = self.0.text("involvedObject.fieldPath");
        field.is_empty() || field.ends_with(&format!("{{{name}}}"))
    }
}

/// A view of a NetworkPolicy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NetworkPolicy<'a>(pub &'a serde_json::Value);

impl NetworkPolicy<'_> {
    /// Whether it governs this pod's `Ingress` or `Egress`.
    pub fn limits(self, pod: Pod<'_>, direction: &str) -> bool {
        let mut directions = self.0.texts("spec.policyTypes");
        directions.any(|governed| governed == direction)
            && super::selector::selects(self.0.at("spec.podSelector"), pod.labels())
    }
}
