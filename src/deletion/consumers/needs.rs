//! The objects without which another stops working.

use serde_json::Value;

use crate::k8s::objects::{Binding, ClientConfig, Webhook};
use crate::k8s::{Pod, Workload};
use crate::manifest::{Json, ObjectKey};

const RBAC: &str = "rbac.authorization.k8s.io";
const PRIORITY_CLASS: (&str, &str) = ("scheduling.k8s.io", "PriorityClass");
const RUNTIME_CLASS: (&str, &str) = ("node.k8s.io", "RuntimeClass");
const STORAGE_CLASS: (&str, &str) = ("storage.k8s.io", "StorageClass");

/// The kinds that make it worth looking for workloads.
pub(super) const NEEDED_BY_PODS: [(&str, &str); 7] = [
    ("", "ConfigMap"),
    ("", "Secret"),
    ("", "ServiceAccount"),
    ("", "PersistentVolumeClaim"),
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    STORAGE_CLASS,
];

pub(super) fn of_workload(workload: Workload<'_>) -> Vec<ObjectKey> {
    let namespace = workload.0.namespace();
    let mut needs = of_pod(workload.template(), namespace);

    // A StatefulSet's pods get their DNS names from this Service, and new ones their volumes from these classes.
    let service = workload.0.text("spec.serviceName");
    needs.push(ObjectKey::new("", "Service", namespace, service));
    for class in workload
        .pvc_templates()
        .filter_map(|pvc| pvc.storage_class())
    {
        needs.push(cluster_wide(STORAGE_CLASS, class));
    }

    needs.retain(|key| !key.name.is_empty());
    needs
}

fn of_pod(pod: Pod<'_>, namespace: Option<&str>) -> Vec<ObjectKey> {
    let mut needs = vec![
        cluster_wide(PRIORITY_CLASS, pod.priority_class()),
        cluster_wide(RUNTIME_CLASS, pod.runtime_class()),
    ];
    for reference in pod.references() {
        // Kubernetes makes this one again by itself.
        let is_default = reference.kind == "ServiceAccount" && reference.name == "default";
        if !reference.optional && !is_default {
            needs.push(ObjectKey::new(
                "",
                reference.kind,
                namespace,
                reference.name,
            ));
        }
    }
    for name in pod.pull_secrets() {
        needs.push(ObjectKey::new("", "Secret", namespace, name));
    }
    needs
}

/// For the kinds through which pods get their permissions, their images and their admission.
pub(super) fn of_other(object: &Value) -> Vec<ObjectKey> {
    match (object.group(), object.kind()) {
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
            let binding = Binding(object);
            let namespace = match binding.role_kind() {
                "Role" => object.namespace(),
                _ => None,
            };
            vec![ObjectKey::new(
                RBAC,
                binding.role_kind(),
                namespace,
                binding.role_name(),
            )]
        }
        ("", "ServiceAccount") => {
            let secrets = object.items("imagePullSecrets").iter();
            secrets
                .map(|secret| ObjectKey::new("", "Secret", object.namespace(), secret.text("name")))
                .collect()
        }
        ("admissionregistration.k8s.io", _) => Webhook::all(object)
            .filter_map(|webhook| service_of(webhook.client()))
            .collect(),
        ("apiregistration.k8s.io", "APIService") => {
            Vec::from_iter(service_of(ClientConfig::of_api_service(object)))
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            Vec::from_iter(service_of(ClientConfig::of_conversion(object)))
        }
        _ => Vec::new(),
    }
}

fn service_of(client: ClientConfig<'_>) -> Option<ObjectKey> {
    let service = client.service()?;
    let namespace = Some(service.namespace);
    Some(ObjectKey::new("", "Service", namespace, service.name))
}

fn cluster_wide((group, kind): (&str, &str), name: &str) -> ObjectKey {
    ObjectKey::new(group, kind, None, name)
}
