//! A Pod, and where workloads keep the template for theirs.

use serde_json::Value;

use super::{Container, ContainerStatus};
use crate::json::Json;

/// A view of a Pod, or of a workload's pod template.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pod<'a>(pub &'a Value);

impl<'a> Pod<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("metadata.name")
    }

    pub fn labels(self) -> &'a Value {
        self.0.at("metadata.labels")
    }

    pub fn init_containers(self) -> impl Iterator<Item = Container<'a>> {
        self.0.items("spec.initContainers").iter().map(Container)
    }

    pub fn app_containers(self) -> impl Iterator<Item = Container<'a>> {
        self.0.items("spec.containers").iter().map(Container)
    }

    pub fn volumes(self) -> &'a [Value] {
        self.0.items("spec.volumes")
    }

    pub fn node_name(self) -> &'a str {
        self.0.text("spec.nodeName")
    }

    pub fn node_selector(self) -> &'a Value {
        self.0.at("spec.nodeSelector")
    }

    pub fn tolerations(self) -> &'a [Value] {
        self.0.items("spec.tolerations")
    }

    pub fn affinity(self) -> &'a Value {
        self.0.at("spec.affinity")
    }

    pub fn security_context(self) -> &'a Value {
        self.0.at("spec.securityContext")
    }

    pub fn uses_host_network(self) -> bool {
        self.0.is_true("spec.hostNetwork")
    }

    pub fn priority_class(self) -> &'a str {
        self.0.text("spec.priorityClassName")
    }

    pub fn runtime_class(self) -> &'a str {
        self.0.text("spec.runtimeClassName")
    }

    pub fn scheduler_name(self) -> &'a str {
        self.0.text("spec.schedulerName")
    }

    pub fn phase(self) -> &'a str {
        self.0.text("status.phase")
    }

    pub fn reason(self) -> &'a str {
        self.0.text("status.reason")
    }

    pub fn message(self) -> &'a str {
        self.0.text("status.message")
    }

    pub fn init_container_statuses(self) -> impl Iterator<Item = ContainerStatus<'a>> {
        self.0
            .items("status.initContainerStatuses")
            .iter()
            .map(ContainerStatus)
    }

    pub fn app_container_statuses(self) -> impl Iterator<Item = ContainerStatus<'a>> {
        self.0
            .items("status.containerStatuses")
            .iter()
            .map(ContainerStatus)
    }

    /// Init containers, then the others.
    pub fn containers(self) -> impl Iterator<Item = Container<'a>> {
        self.init_containers().chain(self.app_containers())
    }

    pub fn container(self, name: &str) -> Option<Container<'a>> {
        self.containers().find(|container| container.name() == name)
    }

    /// The containers that run for the pod's whole life: native sidecars, then the others.
    pub fn long_running_containers(self) -> impl Iterator<Item = Container<'a>> {
        self.init_containers()
            .filter(|container| container.is_sidecar())
            .chain(self.app_containers())
    }

    /// Those of init containers, then the others.
    pub fn container_statuses(self) -> impl Iterator<Item = ContainerStatus<'a>> {
        self.init_container_statuses()
            .chain(self.app_container_statuses())
    }

    pub fn container_status(self, name: &str) -> Option<ContainerStatus<'a>> {
        self.container_statuses()
            .find(|status| status.name() == name)
    }

    pub fn restart_policy(self) -> &'a str {
        self.0.at("spec.restartPolicy").as_str().unwrap_or("Always")
    }

    pub fn service_account(self) -> &'a str {
        let names = [
            self.0.text("spec.serviceAccountName"),
            self.0.text("spec.serviceAccount"),
        ];
        names
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("default")
    }

    pub fn pull_secrets(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("spec.imagePullSecrets")
            .iter()
            .map(|secret| secret.text("name"))
    }

    pub fn is_ready(self) -> bool {
        self.0.condition_is("Ready", "True")
    }

    /// Whether it has ended for good, well or badly.
    pub fn has_finished(self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }
}

/// The path of the pod template in a built-in workload; empty for a Pod itself.
pub(crate) fn template_path(object: &Value) -> Option<&'static str> {
    match (object.group(), object.kind()) {
        ("", "Pod") => Some(""),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some("spec.template"),
        ("batch", "CronJob") => Some("spec.jobTemplate.spec.template"),
        _ => None,
    }
}

/// The `metadata` and `spec` that a workload's pods get.
pub(crate) fn template(object: &Value) -> Option<&Value> {
    template_path(object).map(|path| object.at(path))
}
