//! The pods that a controller makes from its template.

use serde_json::{Value, json};

use crate::json::Json;
use crate::k8s::{Container, Pod, Workload, pod};

/// The states of a node that every DaemonSet's pods tolerate.
const DAEMON_TOLERATIONS: &[&str] = &[
    "not-ready",
    "unreachable",
    "disk-pressure",
    "memory-pressure",
    "pid-pressure",
    "unschedulable",
];

/// A workload, as its controller reads it.
#[derive(Clone, Copy)]
pub(crate) struct Controller<'a>(pub Workload<'a>);

impl<'a> Controller<'a> {
    /// How many pods must run at once. A DaemonSet counts as one.
    pub fn wanted_pods(self) -> i128 {
        let is_job = matches!(self.0.kind(), "Job" | "CronJob");
        if is_job && (self.0.is_suspended() || self.0.0.int("spec.parallelism") == Some(0)) {
            return 0;
        }
        self.0.replicas().unwrap_or(1).max(0).into()
    }

    pub fn ready_replicas(self) -> i64 {
        self.0.0.int("status.readyReplicas").unwrap_or_default()
    }

    /// Whether a change of the template leaves the running pods alone.
    pub fn holds_rollout(self) -> bool {
        self.0.is_paused() || self.0.0.text("spec.updateStrategy.type") == "OnDelete"
    }

    /// The path in the object of a field of the pod's spec, or with an empty field of the spec.
    pub fn spec_path(self, field: &str) -> String {
        let template = pod::template_path(self.0.0).unwrap_or_default();
        let path = format!("{template}.spec.{field}");
        path.trim_matches('.').to_owned()
    }

    /// Each container, with its path in the object.
    pub fn containers_with_paths(self) -> Vec<(String, Container<'a>)> {
        let mut containers = Vec::new();
        for list in ["initContainers", "containers"] {
            let path = self.spec_path(list);
            for (index, container) in self.0.0.items(&path).iter().enumerate() {
                containers.push((format!("{path}[{index}]"), Container(container)));
            }
        }
        containers
    }

    /// The volumes that its pods have, those from a StatefulSet's PVC templates included.
    pub fn volume_names(self) -> impl Iterator<Item = &'a str> {
        let declared = self.0.template().volumes().iter();
        declared
            .map(|volume| volume.text("name"))
            .chain(self.0.pvc_templates().map(|pvc| pvc.name()))
    }

    /// A pod as the controller would send it, under the workload's own name.
    pub fn make_pod(self, namespace: &str) -> Value {
        let template = self.0.template().0;
        let metadata = json!({
            "name": self.0.name(),
            "namespace": namespace,
            "labels": template.at("metadata.labels"),
            "annotations": template.at("metadata.annotations"),
        });
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        pod.set("spec", template.at("spec").clone());

        if self.0.kind() == "DaemonSet" {
            let tolerations = DAEMON_TOLERATIONS.iter().map(|state| toleration(state));
            append(&mut pod, "spec.tolerations", tolerations);
        } else if self.0.kind() == "StatefulSet" {
            let volumes = self.0.pvc_templates().map(|pvc| pvc_volume(pvc.name()));
            append(&mut pod, "spec.volumes", volumes);
        }
        pod
    }
}

fn toleration(state: &str) -> Value {
    json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists"})
}

fn pvc_volume(name: &str) -> Value {
    json!({"name": name, "persistentVolumeClaim": {"claimName": name}})
}

fn append(object: &mut Value, list: &str, more: impl Iterator<Item = Value>) {
    let all: Vec<_> = object.items(list).iter().cloned().chain(more).collect();
    object.set(list, all);
}

/// The kind and name of each workload that a live pod belongs to, the pod itself included.
pub(crate) fn owners_of(pod: Pod<'_>) -> Vec<(&str, &str)> {
    let mut owners = vec![("Pod", pod.name())];
    for owner in pod.0.items("metadata.ownerReferences") {
        let name = owner.text("name");
        owners.push((owner.kind(), name));

        // A Deployment names its ReplicaSets after itself and the template's hash.
        if let Some((deployment, hash)) = name.rsplit_once('-')
            && pod.0.label("pod-template-hash") == Some(hash)
        {
            owners.push(("Deployment", deployment));
        }
    }
    owners
}

/// The volume that each mount and device names, with the entry's path in the container.
pub(crate) fn volume_uses(container: Container<'_>) -> Vec<(String, &str)> {
    let mut uses = Vec::new();
    for list in ["volumeMounts", "volumeDevices"] {
        for (index, entry) in container.0.items(list).iter().enumerate() {
            uses.push((format!("{list}[{index}]"), entry.text("name")));
        }
    }
    uses
}
