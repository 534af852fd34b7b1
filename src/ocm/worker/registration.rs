//! After the klusterlet is installed: seeing that the hub has heard from its agent.

use serde_json::{Value, json};

use super::joining::Joining;
use super::klusterlet;
use crate::cluster::ocm_kinds::{KLUSTERLETS, MANAGED_CLUSTERS};
use crate::cluster::{ApiError, ApiResult, Cluster};
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::k8s::ocm::{Csr, Klusterlet, ManagedCluster};
use crate::ocm::api::{self, RunMode};
use crate::ocm::hub::csr;
use crate::ocm::poller::{self, Poller};

/// How an agent comes to be registered by a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ocm) enum Way {
    /// It makes its ManagedCluster, and asks for a certificate.
    Asks,
    /// It has a certificate that the join leaves valid, and then does neither.
    HasCertificate,
}

/// One agent's registration. Begin it before the klusterlet is written.
pub(in crate::ocm) struct Registration<'a> {
    joining: &'a Joining<'a>,
    hub: &'a Cluster,
    /// Words an error of the hub's, which depends on whose credentials are used.
    blame: fn(ApiError) -> Failure,
    pub way: Way,
    earlier_csrs: Vec<Value>,
}

impl<'a> Registration<'a> {
    pub async fn begin(
        joining: &'a Joining<'a>,
        hub: &'a Cluster,
        blame: fn(ApiError) -> Failure,
    ) -> Result<Self> {
        Ok(Self {
            joining,
            hub,
            blame,
            way: way(joining).await?,
            earlier_csrs: csr::list(hub, joining.name()).await.map_err(blame)?,
        })
    }

    /// Makes the ManagedCluster, not accepted, for an agent that never would.
    pub async fn restore_entry(&self) -> Result<()> {
        let name = self.joining.name();
        let entry = self
            .hub
            .get(&MANAGED_CLUSTERS, None, name)
            .await
            .map_err(self.blame)?;
        if self.way == Way::Asks || entry.is_some() {
            return Ok(());
        }

        let klusterlet = self.joining.settings.as_klusterlet();
        let mut spec = json!({"hubAcceptsClient": false});
        let configs: Vec<Value> = klusterlet
            .server_urls()
            .map(|url| json!({"url": url}))
            .collect();
        if !configs.is_empty() {
            spec.set("managedClusterClientConfigs", configs);
        }
        let mut entry = api::new_object(&MANAGED_CLUSTERS, None, name, spec);
        entry.set(
            "metadata.annotations",
            klusterlet.cluster_annotations().clone(),
        );
        entry
            .map_mut("metadata.annotations")
            .insert(ManagedCluster::REJOINED.into(), "true".into());

        api::create(self.hub, &MANAGED_CLUSTERS, &entry, RunMode::Write)
            .await
            .map_err(self.blame)
    }

    /// Waits until the hub has heard from this agent. A ManagedCluster alone may be left from an earlier one.
    pub async fn finish(&self) -> Result<()> {
        let name = self.joining.name();
        let own_name = self.joining.settings.resource_name();
        let local = poller::lenient(self.joining.cluster);
        let hub = poller::lenient(self.hub);
        let mut poller = Poller::new(self.joining.cluster, "registration");

        loop {
            let klusterlet = local.get(&KLUSTERLETS, None, own_name).await?;
            let entry = hub
                .get(&MANAGED_CLUSTERS, None, name)
                .await
                .map_err(self.blame)?;
            let reason = match &entry {
                Some(entry) if entry.is_terminating() => {
                    "waiting for the hub to delete its old entry"
                }
                Some(entry)
                    if self
                        .is_heard(&hub, entry, klusterlet.as_ref())
                        .await
                        .map_err(self.blame)? =>
                {
                    poller.done(format!("the hub has heard from {name}"));
                    return Ok(());
                }
                _ => "waiting for the agent to reach the hub",
            };

            poller
                .pause_for(KLUSTERLETS.key(None, own_name), klusterlet.as_ref(), reason)
                .await?;
            if entry.is_none() {
                self.restore_entry().await?;
            }
        }
    }

    async fn is_heard(
        &self,
        hub: &Cluster,
        entry: &Value,
        klusterlet: Option<&Value>,
    ) -> ApiResult<bool> {
        let has_working_certificate = self.way == Way::HasCertificate
            && klusterlet.is_some_and(|found| !is_certificate_refused(Klusterlet(found)));
        if has_working_certificate || !ManagedCluster(entry).uses_csr() {
            return Ok(true);
        }
        let csrs = csr::list(hub, entry.name()).await?;
        Ok(csrs.iter().map(Csr).any(|csr| self.is_own(csr)))
    }

    /// A request that was waiting already is this agent's if the agent was there too.
    pub fn is_own(&self, csr: Csr<'_>) -> bool {
        let is_new = self
            .earlier_csrs
            .iter()
            .all(|earlier| earlier.uid() != csr.0.uid());
        is_new || (self.joining.existing().is_some() && csr.is_pending())
    }
}

async fn way(joining: &Joining<'_>) -> Result<Way> {
    let Some(existing) = joining.existing() else {
        return Ok(Way::Asks);
    };
    let credentials = klusterlet::credentials(joining.cluster, existing).await?;
    let stays_valid = credentials
        .is_some_and(|issued| issued.has_certificate && joining.leads_as_asked(&issued.kubeconfig));
    if stays_valid && joining.name() == existing.cluster_name() {
        Ok(Way::HasCertificate)
    } else {
        Ok(Way::Asks)
    }
}

/// A certificate without permissions is not refused: accepting the cluster cures that.
fn is_certificate_refused(klusterlet: Klusterlet<'_>) -> bool {
    klusterlet
        .degraded_connection()
        .is_some_and(|connection| connection.credentials_reason == "HubKubeConfigError")
}

/// Waits for the agents that run only once the hub has accepted the cluster.
pub(in crate::ocm) async fn await_work_agent(joining: &Joining<'_>) -> Result<()> {
    let name = joining.settings.resource_name();
    let local = poller::lenient(joining.cluster);
    let mut poller = Poller::new(joining.cluster, "work agent");
    loop {
        let found = local.get(&KLUSTERLETS, None, name).await?;
        if found.as_ref().map(Klusterlet).is_some_and(|klusterlet| {
            klusterlet.is_available() && klusterlet.degraded_connection().is_none()
        }) {
            poller.done("ready");
            return Ok(());
        }
        let reason = "waiting for the work agent to start";
        poller
            .pause_for(KLUSTERLETS.key(None, name), found.as_ref(), reason)
            .await?;
    }
}
