//! A ResourceQuota, and what objects use of one.

use serde_json::{Value, json};

use super::resources::{Amounts, ONE, PodResources, amounts};
use crate::json::Json;
use crate::k8s::{Pod, Service, selector};

/// A view of a ResourceQuota.
#[derive(Clone, Copy)]
pub(crate) struct ResourceQuota<'a>(pub &'a Value);

impl<'a> ResourceQuota<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn hard(self) -> Amounts {
        amounts(self.0.at("spec.hard"))
    }

    /// `None` until its controller has counted.
    pub fn used(self) -> Option<Amounts> {
        let used = self.0.at("status.used");
        used.is_object().then(|| amounts(used))
    }

    pub fn has_scopes(self) -> bool {
        !self.0.items("spec.scopes").is_empty() || !self.scope_terms().is_empty()
    }

    /// Whether the pod counts against it. A scope that is not understood covers nothing.
    pub fn covers(self, pod: Pod<'_>, priority_class: &str) -> bool {
        let plain = self
            .0
            .texts("spec.scopes")
            .map(|scope| json!({"scopeName": scope, "operator": "Exists"}));
        plain
            .chain(self.scope_terms().iter().cloned())
            .all(|scope| is_in_scope(pod, priority_class, &scope))
    }

    /// Its limits on CPU and memory that some container leaves unstated, which keeps the pod out.
    /// A pod with pod-level resources need state nothing more.
    pub fn unstated_by(self, pod: Pod<'_>) -> Vec<String> {
        if PodResources(pod).has_pod_level() {
            return Vec::new();
        }
        let names = self.hard().into_keys();
        names.filter(|name| leaves_unstated(pod, name)).collect()
    }

    fn scope_terms(self) -> &'a [Value] {
        self.0.items("spec.scopeSelector.matchExpressions")
    }
}

fn is_in_scope(pod: Pod<'_>, priority_class: &str, scope: &Value) -> bool {
    let has_deadline = pod.0.int("spec.activeDeadlineSeconds").is_some();
    match scope.text("scopeName") {
        "BestEffort" => PodResources(pod).is_best_effort(),
        "NotBestEffort" => !PodResources(pod).is_best_effort(),
        "Terminating" => has_deadline,
        "NotTerminating" => !has_deadline,
        "PriorityClass" if !priority_class.is_empty() => {
            let mut term = scope.clone();
            term.set("key", "class");
            selector::term_holds(&term, &json!({"class": priority_class}))
        }
        _ => false,
    }
}

fn leaves_unstated(pod: Pod<'_>, name: &str) -> bool {
    let (field, resource) = name.split_once('.').unwrap_or(("requests", name));
    matches!((field, resource), ("requests" | "limits", "cpu" | "memory"))
        && pod.containers().any(|container| {
            container
                .0
                .at("resources")
                .at(field)
                .get(resource)
                .is_none()
        })
}

/// What one pod uses, under each name that a quota may have for it.
pub(crate) fn pod_usage(pod: Pod<'_>) -> Amounts {
    let mut usage = Amounts::from([("pods".into(), ONE), ("count/pods".into(), ONE)]);
    for (resource, amount) in PodResources(pod).requests() {
        usage.insert(format!("requests.{resource}"), amount);
        usage.insert(resource, amount);
    }
    for (resource, amount) in PodResources(pod).limits() {
        usage.insert(format!("limits.{resource}"), amount);
    }
    usage
}

/// What one PVC of this class and size uses.
pub(crate) fn pvc_usage(class: Option<&str>, size: i128) -> Amounts {
    let mut usage = Amounts::from([("count/persistentvolumeclaims".into(), ONE)]);
    let class_prefix = class.map(|class| format!("{class}.storageclass.storage.k8s.io/"));
    for prefix in [String::new()].into_iter().chain(class_prefix) {
        usage.insert(format!("{prefix}persistentvolumeclaims"), ONE);
        usage.insert(format!("{prefix}requests.storage"), size);
    }
    usage
}

/// What any other object uses. `resource` is its plural and group, such as `deployments.apps`.
pub(crate) fn object_usage(object: &Value, resource: &str) -> Amounts {
    let mut usage = Amounts::from([(format!("count/{resource}"), ONE), (resource.into(), ONE)]);
    if resource == "services" {
        let service = Service(object);
        if service.is_load_balancer() {
            usage.insert("services.loadbalancers".into(), ONE);
        } else if service.service_type() == "NodePort" {
            let ports = service.ports().count() as i128;
            usage.insert("services.nodeports".into(), ONE * ports);
        }
    }
    usage
}
