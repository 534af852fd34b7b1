//! `join --hub-context`: the token, the join and the acceptance of one cluster.

use crate::cluster::ocm_kinds::{MANAGED_CLUSTERS, WORKS};
use crate::cluster::{Cluster, Filter};
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::{Klusterlet, ManagedCluster};
use crate::ocm::api::{self, RunMode, all, refusal, require};
use crate::ocm::hub::accept::{Acceptance, IfTaken};
use crate::ocm::hub::token::{self, TokenOptions};
use crate::ocm::hub::{Policy, heartbeat};
use crate::ocm::operator::{Run, deploy};
use crate::ocm::worker::joining::Joining;
use crate::ocm::worker::klusterlet::{self, SharedOperator};
use crate::ocm::worker::registration::{self, Registration, Way};
use crate::ocm::worker::{HubAccess, JoinOptions};

/// Joins any number of clusters to one hub.
pub(crate) struct FleetJoiner<'a> {
    hub: HubAccess,
    options: &'a JoinOptions,
    token: TokenOptions,
    run: Run,
}

impl<'a> FleetJoiner<'a> {
    pub async fn new(
        hub: Cluster,
        options: &'a JoinOptions,
        mut token: TokenOptions,
        run: Run,
    ) -> Result<Self> {
        let hub = HubAccess::by_context(hub, options).await?;
        token.use_bootstrap_token |= token::has_only_bootstrap_token(&hub.cluster).await?;
        let run = Run { wait: true, ..run };
        Ok(Self {
            hub,
            options,
            token,
            run,
        })
    }

    /// From nothing to available. A cluster that is there already is only read. Returns the outcome, in words.
    pub async fn join(&self, cluster: &Cluster, name: &str) -> Result<&'static str> {
        let hub = &self.hub.cluster.on_behalf_of(cluster);
        let mut joining = Joining::new(cluster, &self.hub, name, self.options).await?;
        joining.settings.values.set("clusterName", name);
        let identity = klusterlet::identity(cluster).await?;
        let entry = hub
            .get(&MANAGED_CLUSTERS, None, name)
            .await?
            .unwrap_or_default();
        let entry = ManagedCluster(&entry);

        if !self.run.force {
            let taken = taken_by_another(hub, entry, &identity).await?;
            if let Some(finding) = joining.belongs_elsewhere().or(taken) {
                let fix = "Check the context and the cluster's name. To join it all the same, add --force.";
                return Err(refusal(finding.fix(fix)));
            }
        }

        if entry.is_accepted()
            && joining.is_connected_as_asked()
            && heartbeat::is_alive(hub, entry).await?
        {
            return self.update(&joining).await;
        }
        let if_taken = match entry.owner() {
            Some(owner) if owner == identity => IfTaken::Replace,
            _ if self.run.force => IfTaken::Share,
            _ => IfTaken::Refuse,
        };
        self.register(hub, &mut joining, if_taken).await?;
        if self.run.mode == RunMode::DryRun {
            return Ok("would be joined");
        }

        let entry = require(hub, &MANAGED_CLUSTERS, None, name).await?;
        api::annotate_entry(hub, &entry, ManagedCluster::OWNER, &identity).await?;
        registration::await_work_agent(&joining).await?;
        Ok("available")
    }

    /// For a cluster that is joined as asked.
    async fn update(&self, joining: &Joining<'_>) -> Result<&'static str> {
        let is_running = joining.existing().is_some_and(Klusterlet::is_available);
        if is_running && !deploy::would_change(joining.cluster, &joining.settings).await? {
            return Ok("already available");
        }

        self.deploy(joining).await?;
        if self.run.mode == RunMode::DryRun {
            return Ok("would be updated");
        }
        registration::await_work_agent(joining).await?;
        Ok("available")
    }

    async fn deploy(&self, joining: &Joining<'_>) -> Result<()> {
        klusterlet::deploy(
            joining.cluster,
            &joining.settings,
            SharedOperator::Leave,
            &self.run,
        )
        .await?;
        Ok(())
    }

    /// Installs the klusterlet with a token of its own, and accepts its agent.
    async fn register(
        &self,
        hub: &Cluster,
        joining: &mut Joining<'_>,
        if_taken: IfTaken,
    ) -> Result<()> {
        let token = match self.run.mode {
            RunMode::DryRun => String::new(),
            RunMode::Write => token::issue(hub, &self.token).await?,
        };
        joining.use_token(&token)?;
        let registration = Registration::begin(joining, hub, Failure::from).await?;
        self.deploy(joining).await?;
        if self.run.mode == RunMode::DryRun {
            return Ok(());
        }

        registration.restore_entry().await?;
        registration.finish().await?;
        let policy = Policy {
            credential_id: token::credential_id(&token),
            only_own_request: registration.way == Way::HasCertificate,
            ..Policy::default()
        };
        let acceptance = Acceptance {
            hub,
            step: "accept",
            name: joining.name(),
            policy: &policy,
            if_taken,
            wait: true,
            mode: RunMode::Write,
        };
        acceptance.run().await?;
        Ok(())
    }
}

/// An offline cluster keeps its name while it has works: they would go to the newcomer, Secrets and all.
async fn taken_by_another(
    hub: &Cluster,
    entry: ManagedCluster<'_>,
    identity: &str,
) -> Result<Option<Finding>> {
    if entry.owner().is_none_or(|owner| owner == identity) {
        return Ok(None);
    }
    let name = entry.name();
    let cause = if heartbeat::is_alive(hub, entry).await? {
        format!("Another cluster is available on the hub as {name}.")
    } else if !all(hub, &WORKS, Some(name), &Filter::ALL).await?.is_empty() {
        format!("Another cluster, which is offline, has works on the hub as {name}.")
    } else {
        return Ok(None);
    };
    Ok(Some(Finding::certain(FindingId::ClusterNameTaken, cause)))
}
