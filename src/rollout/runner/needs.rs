//! The permissions of a runner: what every run reads, and what one stack needs beyond that.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::address::Address;
use super::stored_key;
use crate::cluster::{Cluster, Discovery, Resource};
use crate::failure::Result;
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::objects::Binding;
use crate::k8s::rbac::Access;
use crate::plan::Plan;
use crate::release::{self, Record, revision, snapshots};
use crate::stack::{ChartHooks, InstallId, ReadyRule};

const RBAC: &str = "rbac.authorization.k8s.io";
const READ: [&str; 3] = ["get", "list", "watch"];
/// Kubernetes has no verb for a dry run, so `check` and `diff` need these too.
const WRITE: [&str; 3] = ["create", "patch", "delete"];

/// What preflight and diagnosis read anywhere on the cluster, by group. No Secret, ConfigMap or log is among it.
const READ_EVERYWHERE: [(&str, &str); 13] = [
    (
        "",
        "namespaces nodes pods events services endpoints persistentvolumes persistentvolumeclaims resourcequotas limitranges",
    ),
    ("apps", "deployments replicasets statefulsets daemonsets"),
    ("batch", "jobs cronjobs"),
    ("discovery.k8s.io", "endpointslices"),
    ("storage.k8s.io", "storageclasses csidrivers"),
    ("scheduling.k8s.io", "priorityclasses"),
    ("node.k8s.io", "runtimeclasses"),
    ("apiextensions.k8s.io", "customresourcedefinitions"),
    ("apiregistration.k8s.io", "apiservices"),
    (
        "admissionregistration.k8s.io",
        "mutatingwebhookconfigurations validatingwebhookconfigurations",
    ),
    (RBAC, "clusterroles clusterrolebindings"),
    ("operator.open-cluster-management.io", "klusterlets"),
    ("work.open-cluster-management.io", "appliedmanifestworks"),
];

/// What they read in the stack's own namespaces.
const READ_BESIDE_STACK: [(&str, &str); 5] = [
    ("", "secrets configmaps serviceaccounts pods/log"),
    (RBAC, "roles rolebindings"),
    ("autoscaling", "horizontalpodautoscalers"),
    ("coordination.k8s.io", "leases"),
    ("networking.k8s.io", "networkpolicies"),
];

fn reads(table: &[(&str, &str)]) -> Vec<Access> {
    let mut all = Vec::new();
    for (group, resources) in table {
        for resource in resources.split(' ') {
            all.extend(READ.map(|verb| Access::new(verb, group, resource)));
        }
    }
    all
}

fn on_object(
    verb: &str,
    resource: &Resource,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Access {
    Access {
        namespace: namespace.map(str::to_owned),
        name: name.map(str::to_owned),
        ..Access::new(verb, &resource.group, &resource.plural)
    }
}

/// What a runner starts with: to look around, to find the install's record, and to exchange its messages.
pub(in crate::rollout) fn first_permissions(address: &Address) -> BTreeSet<Access> {
    let mut all = BTreeSet::from_iter(reads(&READ_EVERYWHERE));
    all.insert(Access::new(
        "create",
        "authorization.k8s.io",
        "subjectaccessreviews",
    ));
    let record = release::secret_name(&address.install);
    all.extend(
        ["get", "list"].map(|verb| on_object(verb, &Resource::SECRETS, None, Some(&record))),
    );

    all.insert(on_object(
        "get",
        &Resource::CONFIG_MAPS,
        Some("kube-system"),
        Some("cluster-autoscaler-status"),
    ));

    let home = Some(address.namespace.as_str());
    let mailbox = |verb, name: &str| on_object(verb, &Resource::CONFIG_MAPS, home, Some(name));
    all.extend(["get", "patch"].map(|verb| mailbox(verb, &address.name)));
    all.extend(address.part_names().map(|name| mailbox("get", &name)));
    if let Some(namespace) = &address.key_namespace {
        let key = stored_key::secret_name(&address.install);
        all.insert(on_object(
            "get",
            &Resource::SECRETS,
            Some(namespace),
            Some(&key),
        ));
    }
    all
}

/// What a command does with the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Write,
    /// It must see all that a namespace holds before it deletes it.
    Purge,
}

pub(crate) struct Needs {
    pub permissions: BTreeSet<Access>,
    usage: Use,
    discovery: Arc<Discovery>,
    /// The kinds that the stack's own CRDs define.
    defined: Vec<Resource>,
    namespaces: BTreeSet<String>,
}

impl Needs {
    pub async fn new(cluster: &Cluster, usage: Use) -> Result<Self> {
        Ok(Self {
            permissions: BTreeSet::new(),
            usage,
            discovery: cluster.discovery().await?,
            defined: Vec::new(),
            namespaces: BTreeSet::new(),
        })
    }

    /// For the objects that are to be installed.
    pub fn add_plan(&mut self, plan: &Plan) {
        for item in plan.items().filter(|item| item.key.is_crd()) {
            self.add_definition(&item.object.value);
        }
        for install in &plan.installs {
            self.add_install(&install.id);
            self.add_hooks(&install.hooks, &install.id);
        }
        for step in &plan.steps {
            let objects = step.items.iter().map(|item| &item.object.value);
            for object in objects.chain(&step.accepts) {
                self.add_manifest(object, "");
            }
            self.add_rules(&step.ready);
        }
    }

    /// For the objects that are installed.
    pub async fn add_record(&mut self, cluster: &Cluster, record: &Record) -> Result<()> {
        self.add_install(&record.id);
        self.add_rules(&record.ready);
        for entry in &record.objects {
            if entry.key.is_crd() && self.usage == Use::Purge {
                let crd = cluster.get(&Resource::CRDS, None, &entry.key.name).await?;
                self.add_definition(&crd.unwrap_or_default());
            }
            self.add_key(&entry.key);
        }
        Ok(())
    }

    /// For the hooks of the last revision, and for going back to it, to the last that worked, or to `target`.
    pub async fn add_history(&mut self, cluster: &Cluster, record: &Record, target: Option<u32>) {
        let history = &record.history;
        let named = history.iter().find(|it| Some(it.number) == target);
        for revision in [history.last(), revision::last_working(history), named]
            .into_iter()
            .flatten()
        {
            // The command itself says so if it needs one that cannot be read.
            let Ok(snapshot) = snapshots::load(cluster, &record.id, revision).await else {
                continue;
            };
            for object in snapshot.objects() {
                self.add_manifest(object, &record.id.namespace);
            }
            self.add_hooks(&snapshot.hooks, &record.id);
        }
    }

    /// Its record, its history and the namespace that holds them.
    pub fn add_install(&mut self, id: &InstallId) {
        self.add_key(&Resource::NAMESPACES.key(None, &id.namespace));
        self.write(
            &["create", "update", "patch", "delete"],
            &Resource::SECRETS,
            Some(&id.namespace),
            None,
        );
    }

    fn add_hooks(&mut self, charts: &[ChartHooks], id: &InstallId) {
        for chart in charts {
            for hook in &chart.hooks {
                self.add_manifest(
                    &hook.object,
                    chart.namespace.as_deref().unwrap_or(&id.namespace),
                );
            }
        }
    }

    /// Its operator may make objects of the kind anywhere, and diagnosis and purging must see them.
    fn add_definition(&mut self, crd: &Value) {
        for resource in Resource::defined_by(crd) {
            self.read(&resource, None);
            self.defined.push(resource);
        }
    }

    /// A rule may name an object that an operator makes.
    fn add_rules(&mut self, rules: &[ReadyRule]) {
        for rule in rules.iter().filter(|rule| rule.name.is_some()) {
            let kinds = self.defined.iter().chain(self.discovery.listable());
            let is_meant = |kind: &&Resource| {
                kind.kind == rule.kind
                    && rule.group.as_ref().is_none_or(|group| *group == kind.group)
            };
            for resource in kinds.filter(is_meant).cloned().collect::<Vec<_>>() {
                // Its namespace may not exist yet, and so can have no Role. That is no reason to read all Secrets.
                let namespace = rule.namespace.as_deref().filter(|_| resource.is_bulky());
                self.read(&resource, namespace);
            }
        }
    }

    fn add_manifest(&mut self, object: &Value, default_namespace: &str) {
        let namespace = object.namespace().unwrap_or(default_namespace);
        let Some(resource) = self.resource_of(object.group(), object.kind()) else {
            return;
        };
        let key = resource.key(Some(namespace), object.name());
        self.add_key(&key);

        // Nobody may grant what they do not hold, unless they may escalate or bind that very role.
        let namespace = key.namespace.as_deref();
        match (key.group.as_str(), key.kind.as_str()) {
            (RBAC, "Role" | "ClusterRole") => {
                self.write(&["escalate"], &resource, namespace, Some(&key.name));
            }
            (RBAC, _) => {
                let binding = Binding(object);
                let roles = match binding.role_kind() {
                    "Role" => Resource::ROLES,
                    _ => Resource::CLUSTER_ROLES,
                };
                self.write(&["bind"], &roles, namespace, Some(binding.role_name()));
            }
            _ => {}
        }
    }

    fn add_key(&mut self, key: &ObjectKey) {
        let Some(resource) = self.resource_of(&key.group, &key.kind) else {
            return;
        };
        let namespace = resource.scoped(key.namespace.as_deref());
        self.read(&resource, namespace);
        match namespace {
            // Its pods could read and use all that the namespace has, so names would guard nothing.
            Some(namespace) => {
                self.add_namespace(namespace);
                self.write(&WRITE, &resource, Some(namespace), None);
            }
            None if resource.namespaced => {}
            None => self.write(&WRITE, &resource, None, Some(&key.name)),
        }

        if key.is_namespace() {
            self.add_namespace(&key.name);
        } else if matches!(key.group.as_str(), "apps" | "batch") && namespace.is_some() {
            // To try a pod in a dry run, and to replace one that is stuck on a bad revision.
            self.write(&["create", "delete"], &Resource::PODS, namespace, None);
        }
        if key.is("apps", "StatefulSet") && namespace.is_some() {
            self.write(&["delete"], &Resource::PVCS, namespace, None);
        }
    }

    fn add_namespace(&mut self, namespace: &str) {
        if !self.namespaces.insert(namespace.to_owned()) {
            return;
        }
        let mut all = reads(&READ_BESIDE_STACK);
        if self.usage == Use::Purge {
            all.push(Access::new("list", "*", "*"));
            self.write(&["delete"], &Resource::PVCS, Some(namespace), None);
        }
        for access in all {
            self.permissions.insert(Access {
                namespace: Some(namespace.to_owned()),
                ..access
            });
        }
        // To keep a PVC whose owner goes.
        self.write(&["patch"], &Resource::PVCS, Some(namespace), None);
    }

    fn resource_of(&self, group: &str, kind: &str) -> Option<Resource> {
        let defined = self
            .defined
            .iter()
            .find(|it| it.group == group && it.kind == kind);
        defined.or(self.discovery.preferred(group, kind)).cloned()
    }

    fn read(&mut self, resource: &Resource, namespace: Option<&str>) {
        let namespace = resource.scoped(namespace);
        self.permissions
            .extend(READ.map(|verb| on_object(verb, resource, namespace, None)));
    }

    fn write(
        &mut self,
        verbs: &[&str],
        resource: &Resource,
        namespace: Option<&str>,
        name: Option<&str>,
    ) {
        if self.usage != Use::Read {
            self.permissions.extend(
                verbs
                    .iter()
                    .map(|verb| on_object(verb, resource, namespace, name)),
            );
        }
    }
}
