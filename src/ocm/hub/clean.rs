//! `clean`: removing a hub, once no cluster depends on it.

use std::time::Duration;

use serde_json::{Value, json};

use super::token;
use crate::cluster::ocm_kinds::{
    APPLIED_WORKS, CLUSTER_CLAIMS, CLUSTER_MANAGERS, MANAGED_CLUSTERS, WORKS,
};
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::ocm as decide;
use crate::deletion::ocm::hub::Hub;
use crate::deletion::ocm::namespace::Contents;
use crate::failure::{Exit, Failure, Result};
use crate::k8s::ocm::{ADDON_GROUP, CLUSTER_GROUP, HUB_NAMESPACE, WORK_GROUP};
use crate::ocm::address;
use crate::ocm::api::{RunMode, all, all_permitted, not_a_hub, require};
use crate::ocm::operator::{Extent, HUB, purge};
use crate::ocm::removal::{self, remove};

/// Deletes the ClusterManager of this name, and unless there is another, the rest of the hub.
pub(crate) async fn clean(
    cluster: &Cluster,
    name: &str,
    extent: Extent,
    mode: RunMode,
) -> Result<()> {
    let managers = all(cluster, &CLUSTER_MANAGERS, None, &Filter::ALL).await?;
    let dependants = dependants(cluster).await?;
    if managers.is_empty() {
        decide::hub::refuse_while_in_use(&dependants)?;
    } else {
        let manager = require(cluster, &CLUSTER_MANAGERS, None, name).await?;
        let data = data(cluster).await?;
        let components = components(cluster).await?;
        let decision = decide::hub::cluster_manager(&manager, &dependants, &data, &components)?;
        // The operator must still be running to take down what it built.
        remove(cluster, "hub", decision, mode).await?;
    }
    if managers.len() > 1 {
        return Ok(());
    }

    let crd = cluster
        .get(&Resource::CRDS, None, &CLUSTER_MANAGERS.full_name())
        .await?;
    // A dry run has named the components' namespace with the ClusterManager.
    if crd.is_some() && (managers.is_empty() || mode == RunMode::Write) {
        remove_components(cluster, mode).await?;
    }
    if remove_rest(cluster, extent, mode).await? || crd.is_some() {
        return Ok(());
    }
    Err(Failure::new(Exit::Failed, not_a_hub(cluster).message))
}

/// The hub's clusters and works.
pub(in crate::ocm) async fn dependants(cluster: &Cluster) -> Result<Hub> {
    Ok(Hub {
        context: cluster.endpoint().context.clone(),
        clusters: all(cluster, &MANAGED_CLUSTERS, None, &Filter::ALL).await?,
        works: all(cluster, &WORKS, None, &Filter::ALL).await?,
    })
}

/// The namespace that the operator deletes with a ClusterManager, if it exists.
pub(in crate::ocm) async fn components(cluster: &Cluster) -> Result<Vec<Contents>> {
    Ok(Vec::from_iter(
        removal::contents(cluster, HUB_NAMESPACE).await?,
    ))
}

/// Every object of the kinds whose CRDs the operator deletes.
async fn data(cluster: &Cluster) -> Result<Vec<Value>> {
    let discovery = cluster.discovery().await?;
    let mut objects = Vec::new();
    for kind in discovery.listable() {
        let is_ocm = [CLUSTER_GROUP, WORK_GROUP, ADDON_GROUP].contains(&&*kind.group);
        let is_klusterlets = kind.kind == APPLIED_WORKS.kind || kind.kind == CLUSTER_CLAIMS.kind;
        if is_ocm && !is_klusterlets {
            // A kind that needs a conversion webhook cannot be listed on a broken hub, which must still be removable.
            let hurried = cluster.within(Duration::from_secs(5));
            objects.extend(
                all_permitted(&hurried, kind, None)
                    .await
                    .unwrap_or_default(),
            );
        }
    }
    Ok(objects)
}

async fn remove_components(cluster: &Cluster, mode: RunMode) -> Result<()> {
    let manager = json!({"metadata": {"name": HUB.operator}});
    for contents in components(cluster).await? {
        let decision = decide::namespace::of_components(&contents, &manager);
        remove(cluster, "components", decision, mode).await?;
    }
    Ok(())
}

/// Removes the tokens, the record and perhaps the operator, and says whether there was any of them.
async fn remove_rest(cluster: &Cluster, extent: Extent, mode: RunMode) -> Result<bool> {
    let mut identities = token::identities(cluster).await?;
    let cluster_info =
        decide::operator::cluster_info(address::cluster_info(cluster).await?.as_ref());
    if extent == Extent::PurgeOperator {
        return purge::purge(cluster, &HUB, vec![identities, cluster_info], mode).await;
    }

    let had_identities = !identities.targets.is_empty();
    identities.targets.extend(cluster_info.targets);
    remove(cluster, "permissions", identities, mode).await?;
    purge::forget(cluster, HUB.bundle, mode).await?;
    Ok(had_identities)
}
