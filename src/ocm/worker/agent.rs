//! What depends on a klusterlet, and which hub it belongs to.

use serde_json::Value;

use super::klusterlet;
use crate::cluster::ocm_kinds::APPLIED_WORKS;
use crate::cluster::{Cluster, Filter, Kubeconfigs};
use crate::deletion::ocm::agent::{Agent, IfInUse};
use crate::deletion::ocm::entry::Tie;
use crate::failure::{Exit, Failure, Result};
use crate::json::Json;
use crate::k8s::ocm::{ADDON_NAMESPACE, BOOTSTRAP_SECRET, Klusterlet, MANAGED_SECRET};
use crate::ocm::address::Address;
use crate::ocm::api::{all, secret_text};
use crate::ocm::removal;

/// Reads what the decision to delete a Klusterlet rests on.
pub(in crate::ocm) async fn read(
    cluster: &Cluster,
    found: Value,
    if_in_use: IfInUse,
) -> Result<Agent> {
    let klusterlet = Klusterlet(&found);
    let applied = match applied_works(cluster, klusterlet).await {
        Ok(applied) => applied,
        Err(_) if if_in_use == IfInUse::Abandon || found.is_terminating() => Vec::new(),
        Err(failure) => return Err(unchecked(failure, klusterlet)),
    };

    let mut namespaces = Vec::new();
    namespaces.extend(removal::contents(cluster, klusterlet.agent_namespace()).await?);
    if !klusterlet.is_hosted() {
        namespaces.extend(removal::contents(cluster, ADDON_NAMESPACE).await?);
    }
    Ok(Agent {
        context: cluster.endpoint().context.clone(),
        klusterlet: found,
        applied,
        on_hub: None,
        namespaces,
    })
}

fn unchecked(failure: Failure, klusterlet: Klusterlet<'_>) -> Failure {
    failure.fix(format!(
        "Whether {} still runs the hub's work cannot be checked. To remove its agent anyway, unjoin it with --force.",
        klusterlet.cluster_name()
    ))
}

/// A hosted agent's works are on the cluster that it manages.
async fn applied_works(cluster: &Cluster, klusterlet: Klusterlet<'_>) -> Result<Vec<Value>> {
    if !klusterlet.is_hosted() {
        return Ok(all(cluster, &APPLIED_WORKS, None, &Filter::ALL).await?);
    }
    let secret = klusterlet::secret(cluster, klusterlet, MANAGED_SECRET).await?;
    let Some(kubeconfig) = secret_text(&secret, "kubeconfig") else {
        return Ok(Vec::new());
    };

    let config = Kubeconfigs::parse(MANAGED_SECRET, &kubeconfig)?;
    if !config.is_self_contained() {
        let message =
            format!("Secret/{MANAGED_SECRET} names a program or a file, so it is not used.");
        return Err(Failure::new(Exit::Refused, message));
    }
    let deadline = cluster.deadline().clone();
    let managed =
        Cluster::connect(config.endpoint(None)?, deadline, cluster.events().clone()).await?;
    Ok(all(&managed, &APPLIED_WORKS, None, &Filter::ALL).await?)
}

/// What a klusterlet has to do with this hub.
pub(super) async fn tie(
    cluster: &Cluster,
    klusterlet: Klusterlet<'_>,
    hub: &Cluster,
) -> Result<Tie> {
    let mut addresses = vec![Address::of(hub.endpoint())];
    addresses.extend(Address::published_by(hub).await.ok().flatten());

    let issued = klusterlet::credentials(cluster, klusterlet).await?;
    let issued = issued.and_then(|issued| Address::in_kubeconfig(&issued.kubeconfig));
    if issued
        .as_ref()
        .is_some_and(|issuer| is_among(&addresses, issuer))
    {
        return Ok(Tie::Registered);
    }

    let bootstrap = klusterlet::secret(cluster, klusterlet, BOOTSTRAP_SECRET).await?;
    let told = secret_text(&bootstrap, "kubeconfig").and_then(|text| Address::in_kubeconfig(&text));
    Ok(match told.or(issued) {
        Some(address) if is_among(&addresses, &address) => Tie::Asking,
        Some(address) => Tie::OtherHub(address.server),
        None => Tie::OtherHub("no known hub".to_owned()),
    })
}

fn is_among(addresses: &[Address], wanted: &Address) -> bool {
    addresses
        .iter()
        .any(|address| address.is_same_cluster(wanted))
}
