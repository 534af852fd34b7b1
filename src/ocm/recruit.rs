//! `join --hub-context`: the token, the join and the acceptance of one cluster, with the hub's credentials at hand.

use super::accept::{self, Acceptance, Policy};
use super::hub_access::Address;
use super::join::{Hub, Joining};
use super::join_options::JoinOptions;
use super::token::{self, TokenOptions};
use super::{MANAGED_CLUSTERS, Run, csr, deploy, klusterlet, refusal, unjoin};
use crate::cluster::{Cluster, Resource};
use crate::failure::Result;
use crate::finding::Finding;
use crate::manifest::Json;

pub(crate) struct FleetJoiner<'a> {
    hub: Hub,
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
        let own = Address::of(hub.endpoint());
        let mut address = Address {
            server: options.hub_apiserver.clone().unwrap_or(own.server),
            ca: options.ca().or(own.ca),
        };
        if address.ca.is_none() && hub.endpoint().skips_verification() {
            address.ca = super::hub_access::published_ca(&hub).await?;
        }
        let hub = Hub::new(hub, address, options).await?;
        token.use_bootstrap_token |= token::has_only_bootstrap_token(&hub.cluster).await?;
        Ok(Self {
            hub,
            options,
            token,
            run: Run { wait: true, ..run },
        })
    }

    /// From nothing to available. A cluster that is there already is only read.
    pub async fn join(&self, cluster: &Cluster, name: &str) -> Result<&'static str> {
        let hub = &self.hub.cluster.on_behalf_of(cluster);
        let mut joining = Joining::new(cluster, &self.hub, name, self.options).await?;
        joining.settings.values.set("clusterName", name);
        let identity = unjoin::identity(cluster).await?;
        let registered = hub
            .get(&MANAGED_CLUSTERS, None, name)
            .await?
            .unwrap_or_default();
        let is_alive = accept::is_alive(hub, &registered).await?;
        let is_anothers = is_alive
            && registered
                .annotation(unjoin::IDENTITY)
                .is_some_and(|marked| marked != identity);
        let taken = is_anothers.then(|| {
            Finding::certain(
                "cluster-name-taken",
                format!("Another cluster is available on the hub as {name}."),
            )
        });
        if let Some(finding) = joining
            .belongs_elsewhere()
            .or(taken)
            .filter(|_| !self.run.force)
        {
            return Err(refusal(finding.fix(
                "Check the context and the cluster's name. To join it all the same, add --force.",
            )));
        }
        let is_joined = is_alive
            && registered.is_true("spec.hubAcceptsClient")
            && joining.is_connected_as_asked();
        let is_running = joining
            .existing
            .as_ref()
            .is_some_and(|existing| existing.condition_is("Available", "True"));
        if is_joined && is_running && !deploy::would_change(cluster, &joining.settings).await? {
            return Ok("already available");
        }
        let mut policy = Policy::default();
        if !is_joined {
            let token = if self.run.dry_run {
                String::new()
            } else {
                token::issue(hub, &self.token).await?
            };
            policy.credential_id = token::credential_id(&token);
            joining.use_token(&token)?;
        }
        let earlier = hub
            .list(&Resource::CSRS, None, &csr::of_cluster(name))
            .await?;
        klusterlet::deploy(cluster, &joining.settings, false, &self.run).await?;
        if self.run.dry_run {
            return Ok(if is_joined {
                "would be updated"
            } else {
                "would be joined"
            });
        }
        if !is_joined {
            joining.await_registration(hub, &earlier).await?;
            Acceptance {
                hub,
                step: "accept",
                name,
                policy: &policy,
                wait: true,
                dry_run: false,
            }
            .run()
            .await?;
            unjoin::mark(
                hub,
                &super::require(hub, &MANAGED_CLUSTERS, None, name).await?,
                &identity,
            )
            .await?;
        }
        deploy::await_available(cluster, &joining.settings, self.run.install.apply.waiting).await?;
        Ok("available")
    }
}
