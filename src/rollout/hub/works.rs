//! The ManifestWorks of one pass: one for the runner and its permissions, and one for each part of its parcel.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::status;
use crate::cluster::Resource;
use crate::cluster::ocm_kinds::WORKS;
use crate::json::Json;
use crate::k8s::ocm::{PULL_SECRET, Work};
use crate::k8s::rbac::{Access, role_rules};
use crate::preflight::SKIP_VARIABLE;
use crate::rollout::message::{PART_KEY, REPORT_KEY, VERSION_KEY};
use crate::rollout::runner::{self, Address};

/// On the runner's work, with the pass's name as its value. One watch follows all that have it.
pub(super) const RUN: &str = "hubwright/run";
/// On a runner's work, when nobody waits for it any more. A work that an offline cluster is to catch up by has none.
pub(super) const EXPIRES: &str = "hubwright/expires";
/// On a runner's work, the install's namespace if the user named it.
pub(super) const NAMESPACE: &str = "hubwright/namespace";

/// A hub with the gate CleanUpCompletedManifestWork deletes a finished work by itself after this long.
const KEPT_FOR_SECONDS: u32 = 3600;

#[derive(Clone)]
pub(crate) struct RunnerOptions {
    pub image: String,
    /// On each cluster. It must exist: a work that made it would delete it too.
    pub namespace: String,
    /// A ClusterRole for it to have, besides what the stack needs.
    pub role: Option<String>,
}

pub(super) struct Works<'a> {
    /// Of the runner's work, and of each object in it.
    pub name: &'a str,
    pub install: &'a str,
    pub options: &'a RunnerOptions,
}

impl Works<'_> {
    pub fn address(&self, parts: usize, patience: Duration) -> Address {
        Address {
            namespace: self.options.namespace.clone(),
            name: self.name.to_owned(),
            install: self.install.to_owned(),
            parts,
            patience,
            reply_key: None,
            key_namespace: None,
        }
    }

    pub fn runner(&self, cluster: &str, address: &Address, granted: &BTreeSet<Access>) -> Value {
        let namespace = Some(self.options.namespace.as_str());
        let mut manifests = vec![self.object(&Resource::SERVICE_ACCOUNTS, namespace, self.name)];
        manifests.extend(self.roles(self.name, &runner::first_permissions(address)));
        if let Some(role) = &self.options.role {
            manifests.push(self.binding(None, &format!("{}.given", self.name), role));
        }
        manifests.push(self.object(&Resource::CONFIG_MAPS, namespace, self.name));
        manifests.extend(self.roles(&format!("{}.stack", self.name), granted));
        manifests.push(self.pod(address));

        let mut work = self.work(cluster, self.name, manifests);
        work.map_mut("metadata.labels")
            .insert(RUN.into(), json!(self.name));
        work.set(
            "spec.deleteOption",
            json!({"propagationPolicy": "Foreground", "ttlSecondsAfterFinished": KEPT_FOR_SECONDS}),
        );

        let mut of_pod = self.feedback(&Resource::PODS, &status::POD_FIELDS);
        // The agent applies a complete work no more, so a pod that was cleared away does not run again.
        of_pod.set(
            "conditionRules",
            json!([{"condition": "Complete", "type": "WellKnownConditions"}]),
        );
        let report = [(VERSION_KEY, ".data.version"), (REPORT_KEY, ".data.report")];
        work.set(
            "spec.manifestConfigs",
            json!([self.feedback(&Resource::CONFIG_MAPS, &report), of_pod]),
        );
        work
    }

    /// It goes with `runner`, the runner's work as the hub has stored it.
    pub fn part(&self, runner: &Value, name: &str, bytes: &[u8]) -> Value {
        let mut part = self.object(&Resource::CONFIG_MAPS, Some(&self.options.namespace), name);
        part.set(
            "binaryData",
            json!({PART_KEY: BASE64_STANDARD.encode(bytes)}),
        );

        let mut work = self.work(Work(runner).cluster(), name, vec![part]);
        let owner = json!({"apiVersion": WORKS.api_version(), "kind": WORKS.kind, "name": runner.name(), "uid": runner.uid()});
        work.set("metadata.ownerReferences", json!([owner]));
        work
    }

    fn work(&self, cluster: &str, name: &str, manifests: Vec<Value>) -> Value {
        let mut work = self.object(&WORKS, Some(cluster), name);
        work.set("spec.workload.manifests", manifests);
        work
    }

    fn object(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Value {
        let mut object = json!({
            "apiVersion": resource.api_version(),
            "kind": resource.kind,
            "metadata": {"name": name, "labels": {Work::FLEET: self.install}},
        });
        if let Some(namespace) = namespace {
            object.set("metadata.namespace", namespace);
        }
        object
    }

    /// A role and its binding for each namespace that the permissions are for, and for the cluster.
    fn roles(&self, name: &str, permissions: &BTreeSet<Access>) -> Vec<Value> {
        let mut by_namespace: BTreeMap<Option<&str>, Vec<&Access>> = BTreeMap::new();
        for access in permissions {
            by_namespace
                .entry(access.namespace.as_deref())
                .or_default()
                .push(access);
        }

        let mut objects = Vec::new();
        for (namespace, permissions) in by_namespace {
            let (resource, _) = role_kinds(namespace);
            let mut role = self.object(&resource, namespace, name);
            role.set("rules", role_rules(permissions));
            objects.extend([role, self.binding(namespace, name, name)]);
        }
        objects
    }

    fn binding(&self, namespace: Option<&str>, name: &str, role: &str) -> Value {
        let (roles, bindings) = role_kinds(namespace);
        let mut binding = self.object(&bindings, namespace, name);
        binding.set(
            "roleRef",
            json!({"apiGroup": roles.group, "kind": roles.kind, "name": role}),
        );
        let account = json!({"kind": "ServiceAccount", "namespace": self.options.namespace, "name": self.name});
        binding.set("subjects", json!([account]));
        binding
    }

    /// A bare pod, since the agent reports only on the objects of a work, and a Job would hide why its pod is stuck.
    fn pod(&self, address: &Address) -> Value {
        let skipped_checks = std::env::var(SKIP_VARIABLE).unwrap_or_default();
        let container = json!({
            "name": "runner",
            "image": self.options.image,
            "args": ["runner", json!(address).to_string()],
            "env": [{"name": "HOME", "value": "/tmp"}, {"name": SKIP_VARIABLE, "value": skipped_checks}],
            "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        });
        // A node on which the agent runs is known to work, whatever its taints.
        let agents = ["klusterlet-agent", "klusterlet-manifestwork-agent"];
        let beside_agent = json!({"weight": 100, "podAffinityTerm": {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": agents}]},
        }});

        let mut pod = self.object(&Resource::PODS, Some(&self.options.namespace), self.name);
        let spec = json!({
            "serviceAccountName": self.name,
            "restartPolicy": "Never",
            "containers": [container],
            "volumes": [{"name": "tmp", "emptyDir": {}}],
            "imagePullSecrets": [{"name": PULL_SECRET}],
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"operator": "Exists"}],
            "affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [beside_agent]}},
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        pod.set("spec", spec);
        pod
    }

    /// The agent makes the object once, and reports these fields of it as they change.
    fn feedback(&self, resource: &Resource, fields: &[(&str, &str)]) -> Value {
        let paths = fields
            .iter()
            .map(|(name, path)| json!({"name": name, "path": path}));
        json!({
            "resourceIdentifier": {"resource": resource.plural, "namespace": self.options.namespace, "name": self.name},
            "updateStrategy": {"type": "CreateOnly"},
            "feedbackScrapeType": "Watch",
            "feedbackRules": [{"type": "JSONPaths", "jsonPaths": Value::from_iter(paths)}],
        })
    }
}

fn role_kinds(namespace: Option<&str>) -> (Resource, Resource) {
    match namespace {
        Some(_) => (Resource::ROLES, Resource::ROLE_BINDINGS),
        None => (Resource::CLUSTER_ROLES, Resource::CLUSTER_ROLE_BINDINGS),
    }
}
