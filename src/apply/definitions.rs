//! Waits for new CRDs and namespaces to be usable.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::refusal;
use crate::cluster::{ApiError, Cluster, Request, Resource};
use crate::deadline::Backoff;
use crate::failure::Result;
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::Json;
use crate::plan::Item;

/// After this the next stage begins anyway, and whatever needs the missing thing is tried again.
const PATIENCE: Duration = Duration::from_secs(5);

/// A bare Pod is refused until its namespace has the default ServiceAccount.
pub(super) async fn await_default_account(cluster: &Cluster, namespace: &str) {
    let cluster = cluster.within(PATIENCE);
    while let Ok(None) = cluster
        .get(&Resource::SERVICE_ACCOUNTS, Some(namespace), "default")
        .await
    {
        sleep(Duration::from_millis(50)).await;
    }
}

/// Asks discovery before the CRD itself, which may be a megabyte of schema.
pub(super) async fn await_established(cluster: &Cluster, crd: &Item) -> Result<()> {
    let Some(resource) = Resource::defined_by(&crd.object.value).next() else {
        return Ok(());
    };
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    let began = Instant::now();

    while !is_served(cluster, &resource).await {
        if began.elapsed() > Duration::from_secs(1)
            && let Ok(Some(live)) = cluster.get(&Resource::CRDS, None, &crd.key.name).await
        {
            match readiness::of(&live) {
                Readiness::Failed(reason) => {
                    return Err(refusal::refused(crd, &ApiError::unanswered(reason)));
                }
                Readiness::Ready => break,
                _ => {}
            }
        }
        sleep(backoff.next_pause()).await;
    }
    Ok(())
}

async fn is_served(cluster: &Cluster, resource: &Resource) -> bool {
    let group = cluster
        .send(&Request::get(resource.group_path()))
        .await
        .unwrap_or_default();
    let mut served = group.items("resources").iter();
    served.any(|served| served.text("name") == resource.plural)
}
