//! What to wait for, and the facts that decide how it is judged.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Cluster, Filter, Request, Resource};
use crate::k8s::kinds;
use crate::k8s::readiness::{Expectation, related};
use crate::manifest::{Json, ObjectKey};
use crate::stack::ReadyRule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    /// It must exist, or appear, and be ready.
    Ready,
    /// Ready, once this run has written it.
    ReadyAfterApply,
    /// The object with this UID must go; with none, any of that name.
    Gone(Option<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub key: ObjectKey,
    pub resource: Resource,
    pub goal: Goal,
    pub rule: Option<ReadyRule>,
    pub expectation: Expectation,
    /// For a webhook configuration, the Services that must answer.
    pub services: Vec<ObjectKey>,
    pub is_load_balancer: bool,
}

impl Target {
    pub fn new(resource: &Resource, namespace: Option<&str>, name: &str) -> Self {
        Self {
            key: resource.key(namespace, name),
            resource: resource.clone(),
            goal: Goal::Ready,
            rule: None,
            expectation: Expectation::default(),
            services: Vec::new(),
            is_load_balancer: false,
        }
    }

    /// For an object whose manifest or live state is at hand. `ships` says whether a Service belongs with it.
    pub fn of(resource: &Resource, object: &Value, ships: impl Fn(&ObjectKey) -> bool) -> Self {
        Self {
            services: related::webhook_services(object)
                .map(|(service, _)| service)
                .filter(ships)
                .collect(),
            is_load_balancer: *resource == Resource::SERVICES
                && object.text("spec.type") == "LoadBalancer",
            ..Self::new(resource, object.namespace(), object.name())
        }
    }

    pub fn by_rule(self, rule: ReadyRule) -> Self {
        Self {
            rule: Some(rule),
            ..self
        }
    }

    pub fn with_goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }
}

/// Learns from their CRDs whether custom resources will get a status. `shipped` are the objects installed with
/// them; a CRD that is not among those is read from the cluster, if the user may.
pub(crate) async fn expect_status(cluster: &Cluster, targets: &mut [Target], shipped: &[&Value]) {
    let unruled = targets
        .iter()
        .filter(|target| target.rule.is_none() && !kinds::is_built_in(&target.key.group));
    let resources: BTreeSet<Resource> = unruled.map(|target| target.resource.clone()).collect();
    for resource in resources
        .iter()
        .filter(|resource| kinds::ready_rule(&resource.group, &resource.kind).is_none())
    {
        let name = resource.full_name();
        let own = shipped
            .iter()
            .find(|object| object.kind() == Resource::CRDS.kind && object.name() == name);
        let read = if own.is_none() {
            cluster
                .get(&Resource::CRDS, None, &name)
                .await
                .ok()
                .flatten()
        } else {
            None
        };
        let Some(crd) = own.copied().or(read.as_ref()) else {
            continue;
        };
        let expectation =
            Expectation::from_crd(crd, &resource.version, ships_operator(resource, shipped));
        for target in targets
            .iter_mut()
            .filter(|target| target.resource == *resource)
        {
            target.expectation = expectation.clone();
        }
    }
}

/// Whether the objects hold a long-running workload, and a role that may write this kind's status.
fn ships_operator(resource: &Resource, shipped: &[&Value]) -> bool {
    let status = format!("{}/status", resource.plural);
    let writes_status = |rule: &Value| {
        rule.texts("apiGroups").any(|group| group == resource.group)
            && rule.texts("resources").any(|name| {
                name == status || name == resource.plural || matches!(name, "*" | "*/status")
            })
            && rule
                .texts("verbs")
                .any(|verb| matches!(verb, "update" | "patch" | "*"))
    };
    let ships_crd = shipped
        .iter()
        .any(|object| object.name() == resource.full_name());
    let has_role = shipped.iter().any(|object| {
        object.kind().ends_with("Role") && object.items("rules").iter().any(writes_status)
    });
    let has_no_roles = !shipped.iter().any(|object| object.kind().ends_with("Role"));
    shipped.iter().any(|object| object.group() == "apps")
        && (has_role || (ships_crd && has_no_roles))
}

/// Whether the cluster shows signs of something that gives LoadBalancer Services an address.
pub(super) async fn load_balancers_get_addresses(cluster: &Cluster, targets: &[Target]) -> bool {
    if !targets.iter().any(|target| target.is_load_balancer) {
        return false;
    }
    let cluster = cluster.within(Duration::from_secs(5));
    let balancers = Filter::fields("spec.type=LoadBalancer");
    let one_node = Request::get(Resource::NODES.path(None)).query("limit", "1");
    let resource = Resource::SERVICES;
    let (services, nodes) = tokio::join!(
        cluster.list(&resource, None, &balancers),
        cluster.send(&one_node)
    );
    let in_cloud = |node: &Value| {
        node.text("spec.providerID")
            .split_once("://")
            .is_some_and(|(cloud, _)| !matches!(cloud, "kind" | "k3s"))
    };
    services
        .unwrap_or_default()
        .iter()
        .any(|service| !service.items("status.loadBalancer.ingress").is_empty())
        || nodes.is_ok_and(|nodes| nodes.items("items").iter().any(in_cloud))
}
