//! `unjoin`: removing a klusterlet, and with a way to the hub, the cluster's entry there.

use serde_json::{Value, json};

use super::{agent, klusterlet};
use crate::cluster::ocm_kinds::{
    APPLIED_WORKS, CLUSTER_ADDONS, CLUSTER_CLAIMS, KLUSTERLETS, MANAGED_CLUSTERS, WORKS,
};
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::ocm::agent::IfInUse;
use crate::deletion::ocm::entry::{Claimant, Entry, Ownership, Tie};
use crate::deletion::ocm::{self as decide, Decision};
use crate::failure::Result;
use crate::k8s::ocm::{AGENT_NAMESPACE, Klusterlet, ManagedCluster};
use crate::ocm::address::{Address, certificates};
use crate::ocm::api::{self, RunMode, all};
use crate::ocm::hub::{csr, heartbeat};
use crate::ocm::operator::{Extent, KLUSTERLET, purge};
use crate::ocm::poller::{self, Poller};
use crate::ocm::removal::{self, remove};

/// The options of `unjoin`.
#[derive(Clone, Copy)]
pub(crate) struct UnjoinOptions {
    pub extent: Extent,
    pub if_in_use: IfInUse,
    pub mode: RunMode,
}

/// One cluster's leaving.
pub(crate) struct Unjoin<'a> {
    pub cluster: &'a Cluster,
    /// With it, the cluster's entry goes too.
    pub hub: Option<&'a Cluster>,
    pub name: &'a str,
    pub options: UnjoinOptions,
}

/// The hub's entry of the name, and whose it is.
struct Claim {
    entry: Entry,
    ownership: Ownership,
    identity: String,
}

impl Claim {
    /// The works that the hub has for this very cluster.
    fn own_works(&self) -> Vec<Value> {
        let is_shared = ManagedCluster(&self.entry.cluster).is_shared();
        match self.ownership {
            Ownership::Foreign(_) => Vec::new(),
            Ownership::OursIfSilent if is_shared => Vec::new(),
            _ => self.entry.works.clone(),
        }
    }
}

impl Unjoin<'_> {
    /// Says whether there was anything to remove. Every refusal comes before the first write.
    pub async fn run(&self) -> Result<bool> {
        let (own, others): (Vec<_>, Vec<_>) = klusterlet::list(self.cluster)
            .await?
            .into_iter()
            .partition(|found| Klusterlet(found).cluster_name() == self.name);
        let claim = match self.hub {
            Some(hub) => self.claim(hub, own.first().map(Klusterlet)).await?,
            None => None,
        };
        if own.is_empty() && claim.is_none() {
            self.check_name(&others)?;
        }
        let decisions = self.decide_agents(&own, claim.as_ref()).await?;

        if let Some(claim) = &claim {
            self.mark(claim).await?;
        }
        for (found, decision) in own.iter().zip(decisions) {
            self.remove_agent(Klusterlet(found), decision).await?;
        }
        if own.is_empty() {
            // A run that ended before a hosted klusterlet was gone has left its record.
            let install = klusterlet::hosted_name(self.name);
            purge::forget(self.cluster, &install, self.options.mode).await?;
        }

        let mut was_joined = !own.is_empty();
        if self.options.extent == Extent::PurgeOperator && others.is_empty() {
            let extras = self.leftovers(&own).await?;
            was_joined |=
                purge::purge(self.cluster, &KLUSTERLET, extras, self.options.mode).await?;
        }

        // Only now, or the agent would register again.
        if let Some(hub) = self.hub {
            was_joined |= self.remove_entry(hub, claim).await?;
        }
        Ok(was_joined)
    }

    fn check_name(&self, others: &[Value]) -> Result<()> {
        let hub_context = self.hub.map(|hub| hub.endpoint().context.as_str());
        let context = &self.cluster.endpoint().context;
        if let Some(warning) = decide::agent::none_named(self.name, others, context, hub_context)? {
            self.cluster.events().notice(warning);
        }
        Ok(())
    }

    /// Finds out whose the hub's entry is, and refuses a mix-up of clusters or hubs.
    async fn claim(&self, hub: &Cluster, own: Option<Klusterlet<'_>>) -> Result<Option<Claim>> {
        let tie = match own {
            Some(own) => agent::tie(self.cluster, own, hub).await?,
            None => Tie::None,
        };
        let Some(entry) = self.read_entry(hub).await? else {
            decide::entry::refuse_other_hub(own, &tie)?;
            return Ok(None);
        };

        let cluster = ManagedCluster(&entry.cluster);
        let claimant = Claimant {
            identity: klusterlet::identity(self.cluster).await?,
            has_the_ca: self.has_ca_of(cluster),
            may_have_rival: csr::approved_agents(&entry.csrs, self.name) > 1,
            tie,
        };
        let ownership = decide::entry::ownership(cluster, &claimant);
        decide::entry::refuse_mix_up(&entry, &ownership, &claimant.tie)?;
        // A hub has addresses that its context does not show. Our mark on a live entry says more than they do.
        if ownership != Ownership::Ours || !heartbeat::is_alive(hub, cluster).await? {
            decide::entry::refuse_other_hub(own, &claimant.tie)?;
        }
        let identity = claimant.identity;
        Ok(Some(Claim {
            entry,
            ownership,
            identity,
        }))
    }

    async fn read_entry(&self, hub: &Cluster) -> Result<Option<Entry>> {
        let Some(cluster) = hub.get(&MANAGED_CLUSTERS, None, self.name).await? else {
            return Ok(None);
        };
        Ok(Some(Entry {
            context: hub.endpoint().context.clone(),
            cluster,
            csrs: csr::list(hub, self.name).await?,
            works: all(hub, &WORKS, Some(self.name), &Filter::ALL).await?,
            addons: all(hub, &CLUSTER_ADDONS, Some(self.name), &Filter::ALL).await?,
        }))
    }

    fn has_ca_of(&self, entry: ManagedCluster<'_>) -> bool {
        let Some(own) = Address::of(self.cluster.endpoint()).first_certificate() else {
            return false;
        };
        let mut bundles = entry
            .ca_bundles()
            .filter(|bundle| !bundle.is_empty())
            .peekable();
        bundles.peek().is_some() && bundles.all(|bundle| certificates(&bundle).contains(&own))
    }

    async fn decide_agents(&self, own: &[Value], claim: Option<&Claim>) -> Result<Vec<Decision>> {
        let if_in_use = self.options.if_in_use;
        let own_works = claim.map(Claim::own_works).unwrap_or_default();
        let mut decisions = Vec::new();
        for found in own {
            let mut agent = agent::read(self.cluster, found.clone(), if_in_use).await?;
            agent.on_hub = self.hub.is_some().then(|| own_works.clone());
            decisions.push(decide::agent::klusterlet(&agent, if_in_use)?);
        }

        if let Some(claim) = claim
            && if_in_use == IfInUse::Refuse
            && !own.is_empty()
            && !own_works.is_empty()
        {
            decide::entry::refuse_while_it_has_works(&claim.entry)?;
        }
        Ok(decisions)
    }

    /// Once the klusterlet is gone, only the mark tells the next run whose the entry is.
    async fn mark(&self, claim: &Claim) -> Result<()> {
        if let Some(hub) = self.hub
            && claim.ownership == Ownership::Ours
            && self.options.mode == RunMode::Write
        {
            api::annotate_entry(
                hub,
                &claim.entry.cluster,
                ManagedCluster::OWNER,
                &claim.identity,
            )
            .await?;
        }
        Ok(())
    }

    async fn remove_agent(&self, found: Klusterlet<'_>, decision: Decision) -> Result<()> {
        let mode = self.options.mode;
        let namespaces: Vec<String> = decision.along.iter().map(|key| key.name.clone()).collect();
        remove(self.cluster, "agent", decision, mode).await?;
        let install = if found.is_hosted() {
            found.name()
        } else {
            KLUSTERLET.bundle
        };
        purge::forget(self.cluster, install, mode).await?;

        // A dry run has named the namespaces with the Klusterlet.
        if mode == RunMode::DryRun {
            return Ok(());
        }
        let mut going = Decision::default();
        for name in namespaces {
            if let Some(contents) = removal::contents(self.cluster, &name).await? {
                let decision = decide::namespace::of_components(&contents, found.0);
                going.targets.extend(decision.targets);
                going.notices.extend(decision.notices);
            }
        }
        remove(self.cluster, "agent namespace", going, mode).await
    }

    /// What the operator leaves behind, as far as it holds nothing of the user's.
    async fn leftovers(&self, removed: &[Value]) -> Result<Vec<Decision>> {
        let cluster = self.cluster;
        let mut decisions = Vec::new();
        if cluster
            .get(&Resource::CRDS, None, &KLUSTERLETS.full_name())
            .await?
            .is_none()
        {
            return Ok(decisions);
        }

        let is_dealt_with = removed
            .iter()
            .any(|found| Klusterlet(found).agent_namespace() == AGENT_NAMESPACE);
        if !is_dealt_with
            && let Some(contents) = removal::contents(cluster, AGENT_NAMESPACE).await?
        {
            let usual = json!({"metadata": {"name": KLUSTERLET.operator}});
            decisions.push(decide::namespace::of_components(&contents, &usual));
        }
        for resource in [APPLIED_WORKS, CLUSTER_CLAIMS] {
            if let Some(crd) = cluster
                .get(&Resource::CRDS, None, &resource.full_name())
                .await?
            {
                let objects = all(cluster, &resource, None, &Filter::ALL).await?;
                decisions.push(decide::operator::unused_crd(&crd, &objects));
            }
        }

        let own = Filter::labels("app=klusterlet");
        let classes = all(cluster, &Resource::PRIORITY_CLASSES, None, &own).await?;
        decisions.push(decide::operator::priority_classes(&classes));
        Ok(decisions)
    }

    /// Says whether the hub had anything of this cluster's.
    async fn remove_entry(&self, hub: &Cluster, claim: Option<Claim>) -> Result<bool> {
        // Time has passed, in which a work may have come.
        let decision = match (claim, self.read_entry(hub).await?) {
            (Some(mut claim), Some(entry)) => {
                claim.entry = entry;
                if claim.ownership == Ownership::OursIfSilent && self.options.mode == RunMode::Write
                {
                    claim.ownership =
                        await_silence(hub, ManagedCluster(&claim.entry.cluster)).await?;
                    self.mark(&claim).await?;
                }
                decide::entry::managed_cluster(&claim.entry, &claim.ownership)
            }
            (_, None) => decide::entry::stray_requests(&csr::list(hub, self.name).await?),
            (None, Some(_)) => return Ok(false),
        };

        let had_any = !decision.targets.is_empty() || !decision.notices.is_empty();
        remove(hub, "hub's entry", decision, self.options.mode).await?;
        Ok(had_any)
    }
}

/// With this cluster's agent gone, any further heartbeat is another cluster's.
async fn await_silence(hub: &Cluster, entry: ManagedCluster<'_>) -> Result<Ownership> {
    let mut poller = Poller::new(hub, "heartbeat");
    let hub = &poller::lenient(hub);
    let Some(last) = heartbeat::last(hub, entry.name()).await? else {
        return Ok(Ownership::Ours);
    };

    while !entry.has_missed_heartbeat(last, hub.now()) {
        let reason = format!("making sure that no other cluster is {}", entry.name());
        poller.pause_because(None, &reason).await?;
        if heartbeat::last(hub, entry.name())
            .await?
            .is_some_and(|beat| beat != last)
        {
            poller.done("it goes on");
            return Ok(Ownership::Foreign(
                "another cluster's agent works under that name".to_owned(),
            ));
        }
    }
    poller.done("it has stopped");
    Ok(Ownership::Ours)
}
