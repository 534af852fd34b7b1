//! A container as a pod's spec describes it.

use serde_json::Value;

use crate::json::Json;

/// An entry of `containers` or `initContainers`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Container<'a>(pub &'a Value);

impl<'a> Container<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("name")
    }

    pub fn image(self) -> &'a str {
        self.0.text("image")
    }

    pub fn image_pull_policy(self) -> &'a str {
        self.0.text("imagePullPolicy")
    }

    pub fn command(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("command")
    }

    pub fn args(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("args")
    }

    pub fn env(self) -> impl Iterator<Item = EnvVar<'a>> {
        self.0.items("env").iter().map(EnvVar)
    }

    pub fn env_from(self) -> &'a [Value] {
        self.0.items("envFrom")
    }

    pub fn ports(self) -> impl Iterator<Item = ContainerPort<'a>> {
        self.0.items("ports").iter().map(ContainerPort)
    }

    pub fn volume_mounts(self) -> impl Iterator<Item = VolumeMount<'a>> {
        self.0.items("volumeMounts").iter().map(VolumeMount)
    }

    pub fn requests(self) -> &'a Value {
        self.0.at("resources.requests")
    }

    pub fn limits(self) -> &'a Value {
        self.0.at("resources.limits")
    }

    pub fn security_context(self) -> &'a Value {
        self.0.at("securityContext")
    }

    /// Null if it has none.
    pub fn readiness_probe(self) -> &'a Value {
        self.0.at("readinessProbe")
    }

    /// For an init container: whether it keeps running beside the others.
    pub fn is_sidecar(self) -> bool {
        self.0.text("restartPolicy") == "Always"
    }
}

/// An entry of a container's `env`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EnvVar<'a>(pub &'a Value);

impl<'a> EnvVar<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("name")
    }

    pub fn value(self) -> Option<&'a str> {
        self.0.at("value").as_str()
    }

    pub fn value_from(self) -> &'a Value {
        self.0.at("valueFrom")
    }
}

/// An entry of a container's `ports`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ContainerPort<'a>(pub &'a Value);

impl<'a> ContainerPort<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("name")
    }

    pub fn number(self) -> Option<i64> {
        self.0.int("containerPort")
    }

    pub fn host_port(self) -> Option<i64> {
        self.0.int("hostPort")
    }

    pub fn host_ip(self) -> &'a str {
        self.0.text("hostIP")
    }

    pub fn protocol(self) -> &'a str {
        self.0.at("protocol").as_str().unwrap_or("TCP")
    }
}

/// An entry of a container's `volumeMounts`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VolumeMount<'a>(pub &'a Value);

impl<'a> VolumeMount<'a> {
    pub fn volume(self) -> &'a str {
        self.0.text("name")
    }

    pub fn path(self) -> &'a str {
        self.0.text("mountPath")
    }

    pub fn sub_path(self) -> &'a str {
        self.0.text("subPath")
    }

    pub fn is_read_only(self) -> bool {
        self.0.is_true("readOnly")
    }
}
