//! What a wait asks of the cluster apart from watching: when a kind appears, and whether load balancers work.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::operators::Operators;
use super::target::Target;
use crate::cluster::{Cluster, Filter, Request, Resource};
use crate::deadline::{Backoff, Deadline};
use crate::k8s::readiness::Expectation;
use crate::k8s::{Node, Service};
use crate::manifest::Json;

/// A kind that was not served when the wait began, and is now.
pub(super) struct LateKind {
    /// What stood for it until now.
    pub placeholder: Resource,
    pub resource: Resource,
    pub expectation: Expectation,
}

/// Asks discovery until it lists the kind. The wait drops this when it ends.
pub(super) async fn await_kind(
    cluster: Cluster,
    placeholder: Resource,
    operators: Arc<Operators>,
) -> LateKind {
    let name = format!("{}.{}", placeholder.kind, placeholder.group);
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    loop {
        let cluster = cluster.until(Deadline::grace(Duration::from_secs(120)));
        if let Ok(discovery) = cluster.rediscover().await
            && let Some(resource) = discovery.named(name.trim_end_matches('.'))
        {
            return LateKind {
                placeholder,
                resource: resource.clone(),
                expectation: operators.expectation(&cluster, resource, None).await,
            };
        }
        tokio::time::sleep(backoff.next_pause()).await;
    }
}

/// Whether the cluster shows signs of something that gives LoadBalancer Services an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoadBalancers {
    GetAddresses,
    NoSign,
}

pub(super) async fn load_balancers(cluster: &Cluster, targets: &[Target]) -> LoadBalancers {
    if !targets.iter().any(|target| target.is_load_balancer) {
        return LoadBalancers::NoSign;
    }

    let cluster = cluster.within(Duration::from_secs(5));
    let balancers = Filter::fields("spec.type=LoadBalancer");
    let one_node = Request::get(Resource::NODES.path(None)).query("limit", "1");
    let resource = Resource::SERVICES;
    let (services, nodes) = tokio::join!(
        cluster.list(&resource, None, &balancers),
        cluster.send(&one_node)
    );

    let any_has_address = services
        .unwrap_or_default()
        .iter()
        .any(|service| Service(service).has_load_balancer_address());
    if any_has_address || nodes.is_ok_and(|nodes| nodes.items("items").iter().any(is_in_cloud)) {
        LoadBalancers::GetAddresses
    } else {
        LoadBalancers::NoSign
    }
}

fn is_in_cloud(node: &Value) -> bool {
    let provider = Node(node).provider_id().split_once("://");
    provider.is_some_and(|(cloud, _)| !matches!(cloud, "kind" | "k3s"))
}
