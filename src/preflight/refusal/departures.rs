//! Refusals that end during the run, because what causes them leaves first or changes.

use serde_json::Value;

use super::invalid;
use crate::cluster::{ApiError, Resource};
use crate::finding::Finding;
use crate::k8s::{Service, webhook_names};
use crate::manifest::ObjectKey;
use crate::plan::Item;
use crate::preflight::CheckContext;

/// The webhooks that are deleted before anything is applied.
pub(super) struct Departures {
    webhooks: Vec<String>,
}

impl Departures {
    pub async fn read(context: &CheckContext<'_>) -> Self {
        let installs = context.plan.installs.iter();
        let mut webhooks = Vec::new();
        for target in installs.flat_map(|install| &install.removal.early) {
            if target.key().group == Resource::VALIDATING_WEBHOOKS.group
                && let Ok(Some(live)) = context
                    .facts
                    .get(target.resource(), None, &target.key().name)
                    .await
            {
                webhooks.extend(webhook_names(&live).map(str::to_owned));
            }
        }
        Self { webhooks }
    }

    /// Whether the refusal comes from one of them.
    pub fn lift(&self, error: &ApiError) -> bool {
        let mut webhooks = self.webhooks.iter();
        webhooks.any(|name| error.message.contains(&format!("webhook \"{name}\"")))
    }
}

/// Whether another Service has the node port or the cluster IP.
pub(super) fn is_address_taken(error: &ApiError) -> bool {
    error.message.contains("already allocated")
}

/// `None` if each address will be free by then.
pub(super) async fn address_taken(
    context: &CheckContext<'_>,
    item: &Item,
    error: &ApiError,
) -> Option<Finding> {
    let wanted = addresses(&item.object.value);
    let mut holders = context.facts.list(&Resource::SERVICES, None).await;
    if holders.is_err() {
        holders = context
            .facts
            .list(&Resource::SERVICES, item.key.namespace.as_deref())
            .await;
    }

    let mut is_freed = false;
    for holder in holders.iter().flat_map(|services| services.iter()) {
        let key = ObjectKey::of(holder);
        for address in addresses(holder)
            .iter()
            .filter(|address| wanted.contains(address))
        {
            if !gives_up(context, &key, address) && key != item.key {
                let fix = format!("Choose another, or take the {address} from that Service.");
                let finding = invalid::finding(item, error);
                return Some(
                    finding
                        .evidence(format!("{} has the {address}.", key.located()))
                        .fix(fix),
                );
            }
            is_freed = true;
        }
    }
    (!is_freed).then(|| invalid::finding(item, error))
}

fn gives_up(context: &CheckContext<'_>, service: &ObjectKey, address: &String) -> bool {
    let planned = context.shipped.get(
        &Resource::SERVICES,
        service.namespace.as_deref(),
        &service.name,
    );
    let lets_go = planned.is_some_and(|item| {
        let after = item.merged.as_ref().unwrap_or(&item.object.value);
        item.live.is_some() && !addresses(after).contains(address)
    });
    lets_go || context.plan.goes_early(service)
}

fn addresses(service: &Value) -> Vec<String> {
    let service = Service(service);
    let node_ports = service.ports().filter_map(|port| port.node_port());
    let mut addresses: Vec<String> = node_ports
        .map(|number| format!("node port {number}"))
        .collect();
    if !service.is_headless() && !service.cluster_ip().is_empty() {
        addresses.push(format!("cluster IP {}", service.cluster_ip()));
    }
    addresses
}
