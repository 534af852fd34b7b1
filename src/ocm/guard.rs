//! The guards of `clean` and `unjoin`, for any other command that deletes OCM's objects.

use super::api::{all, all_permitted};
use super::hub::clean;
use super::worker::{agent, klusterlet};
use crate::cluster::ocm_kinds::{CLUSTER_MANAGERS, MANAGED_CLUSTERS, WORKS};
use crate::cluster::{Cluster, Filter};
use crate::deletion::ocm as decide;
use crate::deletion::ocm::agent::IfInUse;
use crate::deletion::ocm::hub::Hub;
use crate::deletion::ocm::uninstall::Going;
use crate::failure::Result;
use crate::identity::ObjectKey;
use crate::k8s::ocm::{Klusterlet, WORK_GROUP};

/// Refuses if deleting `going` would take works, clusters or other people's objects along.
pub(crate) async fn guard_uninstall(cluster: &Cluster, going: &[ObjectKey]) -> Result<()> {
    let going = Going(going);
    if going.ends_hub() {
        guard_hub(cluster, going).await?;
    } else if going.may_take_works() && serves_works(cluster).await? {
        going.check_hub(Hub {
            context: cluster.endpoint().context.clone(),
            clusters: all_permitted(cluster, &MANAGED_CLUSTERS, None).await?,
            works: all_permitted(cluster, &WORKS, None).await?,
        })?;
    }

    if going.may_end_agents() {
        for found in klusterlet::list(cluster).await? {
            if going.ends_agent(Klusterlet(&found)) {
                let agent = agent::read(cluster, found, IfInUse::Refuse).await?;
                decide::agent::klusterlet(&agent, IfInUse::Refuse)?;
            }
        }
    }
    Ok(())
}

async fn guard_hub(cluster: &Cluster, going: Going<'_>) -> Result<()> {
    going.check_hub(clean::dependants(cluster).await?)?;

    for manager in all(cluster, &CLUSTER_MANAGERS, None, &Filter::ALL).await? {
        if going.ends_manager(&manager) {
            let components = clean::components(cluster).await?;
            decide::hub::cluster_manager(&manager, &Hub::default(), &[], &components)?;
        }
    }
    Ok(())
}

async fn serves_works(cluster: &Cluster) -> Result<bool> {
    let discovery = cluster.discovery().await?;
    Ok(discovery.preferred(WORK_GROUP, "ManifestWork").is_some())
}
