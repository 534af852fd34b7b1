//! `join` with a token: from options and a way to the hub to an agent that has asked to be accepted.

use std::time::Duration;

use serde_json::Value;

use super::connect::{HubAccess, blame_token};
use super::joining::Joining;
use super::klusterlet::{self, SharedOperator};
use super::options::JoinOptions;
use super::registration::{Registration, Way};
use crate::cluster::Cluster;
use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::deadline::Backoff;
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::k8s::ocm::{Csr, ManagedCluster};
use crate::ocm::api::RunMode;
use crate::ocm::hub::csr;
use crate::ocm::operator::Run;
use crate::redact;

/// How long a hub that has let the cluster in by itself may take to approve its request too.
const AUTO_APPROVAL_TIME: Duration = Duration::from_secs(2);

/// Whether the cluster still needs `accept`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Accepted,
    Pending,
    /// The join did not wait to see.
    Unknown,
}

/// The result of a join.
pub(crate) struct Joined {
    /// The cluster's name, which a values file may have changed.
    pub name: String,
    pub objects: Vec<Value>,
    pub admission: Admission,
}

/// Installs the klusterlet, and with `run.wait`, waits until the hub has heard from it.
pub(crate) async fn join(
    cluster: &Cluster,
    name: &str,
    token: &str,
    options: &JoinOptions,
    run: &Run,
) -> Result<Joined> {
    redact::remember(token);
    let hub = HubAccess::by_token(cluster, token, options).await?;
    let mut joining = Joining::new(cluster, &hub, name, options).await?;
    if let Some(finding) = joining.belongs_elsewhere() {
        let cause = format!("{} This join moves it.", finding.cause);
        cluster
            .events()
            .notice(Finding::may_heal(finding.id, cause));
    }
    joining.use_token(token)?;

    let registration = Registration::begin(&joining, &hub.cluster, blame_token).await?;
    if registration.way == Way::Asks {
        warn_if_taken(&joining).await?;
    }
    let objects =
        klusterlet::deploy(cluster, &joining.settings, SharedOperator::Leave, run).await?;

    let mut admission = Admission::Unknown;
    if run.mode == RunMode::Write {
        registration.restore_entry().await?;
        if run.wait {
            registration.finish().await?;
            admission = await_admission(&joining, &registration).await?;
        }
    }
    let name = joining.name().to_owned();
    Ok(Joined {
        name,
        objects,
        admission,
    })
}

/// A token cannot read the heartbeat, so only `accept` can be sure.
async fn warn_if_taken(joining: &Joining<'_>) -> Result<()> {
    let name = joining.name();
    let entry = joining
        .hub
        .cluster
        .get(&MANAGED_CLUSTERS, None, name)
        .await
        .map_err(blame_token)?;
    let Some(entry) = entry
        .as_ref()
        .map(ManagedCluster)
        .filter(|entry| entry.is_available())
    else {
        return Ok(());
    };
    if let Some(owner) = entry.owner()
        && klusterlet::identity(joining.cluster)
            .await
            .is_ok_and(|own| own == owner)
    {
        return Ok(());
    }

    let cause = format!("The hub already has an available cluster named {name}.");
    let finding = Finding::may_heal(FindingId::ClusterNameTaken, cause).fix(
        "If that is another cluster, unjoin this one and give it a name of its own: once accepted, it gets the other's works.",
    );
    joining.cluster.events().notice(finding);
    Ok(())
}

/// A hub with auto approval accepts the entry as it appears, which is before the agent asks.
async fn await_admission(
    joining: &Joining<'_>,
    registration: &Registration<'_>,
) -> Result<Admission> {
    let hub = &joining.hub.cluster;
    let patience = hub.deadline().within(AUTO_APPROVAL_TIME);
    let mut backoff = Backoff::up_to(Duration::from_millis(500));
    loop {
        let entry = hub
            .get(&MANAGED_CLUSTERS, None, joining.name())
            .await
            .map_err(blame_token)?;
        let csrs = csr::list(hub, joining.name()).await.map_err(blame_token)?;
        let mut own = csrs.iter().map(Csr).filter(|csr| registration.is_own(*csr));
        let is_approved = registration.way == Way::HasCertificate || own.any(Csr::is_approved);
        let is_accepted = entry.is_some_and(|entry| ManagedCluster(&entry).is_accepted());

        if is_accepted && is_approved {
            return Ok(Admission::Accepted);
        }
        if !is_accepted || !patience.pause(backoff.next_pause()).await {
            return Ok(Admission::Pending);
        }
    }
}
