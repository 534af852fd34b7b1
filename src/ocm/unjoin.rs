//! `unjoin`: removing a klusterlet, and with a way to the hub, the cluster's entry there.

use serde_json::{Value, json};

use super::hub_access::Address;
use super::klusterlet::{self, MANAGED_SECRET};
use super::leftovers::{self, Leftovers};
use super::{APPLIED_WORKS, CLUSTER_CLAIMS, KLUSTERLET, KLUSTERLETS, MANAGED_CLUSTERS, NAMESPACE};
use super::{accept, all, csr, made_by_us, refusal, require_hub, secret_text};
use crate::cluster::{Cluster, Filter, Kubeconfigs, Resource};
use crate::deletion::DeleteTarget;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::text;

/// On a ManagedCluster, which cluster runs its agent. Names are chosen by people, and may be used twice.
pub(super) const IDENTITY: &str = "hubwright/cluster-uid";

pub(super) async fn identity(cluster: &Cluster) -> Result<String> {
    Ok(
        super::require(cluster, &Resource::NAMESPACES, None, "kube-system")
            .await?
            .uid()
            .to_owned(),
    )
}

pub(super) async fn mark(hub: &Cluster, registered: &Value, identity: &str) -> Result<()> {
    if registered.annotation(IDENTITY) != Some(identity) {
        hub.merge_patch(
            &MANAGED_CLUSTERS,
            None,
            registered.name(),
            &json!({"metadata": {"annotations": {IDENTITY: identity}}}),
        )
        .await?;
    }
    Ok(())
}

/// Says whether there was anything to remove.
pub(crate) async fn unjoin(
    cluster: &Cluster,
    hub: Option<&Cluster>,
    name: &str,
    purge_operator: bool,
    dry_run: bool,
) -> Result<bool> {
    let (own, others): (Vec<_>, Vec<_>) = klusterlet::list(cluster)
        .await?
        .into_iter()
        .partition(|found| found.text("spec.clusterName") == name);
    if own.is_empty() && !others.is_empty() {
        let names = text::list(others.iter().map(|other| other.text("spec.clusterName")), 5);
        cluster.events().notice(Finding::may_heal(
            "klusterlet-missing",
            format!("No klusterlet here is named {name}. This cluster has {names}."),
        ));
    }
    for klusterlet in own.iter().filter(|klusterlet| !klusterlet.is_terminating()) {
        refuse_while_in_use(cluster, klusterlet).await?;
    }
    if let Some(hub) = hub {
        claim_on_hub(cluster, hub, name, own.first(), dry_run).await?;
    }
    let mut found = !own.is_empty();
    for klusterlet in own {
        remove_agent(cluster, klusterlet, dry_run).await?;
    }
    if purge_operator && others.is_empty() {
        found |= leftovers::purge(cluster, &KLUSTERLET, extras(cluster).await?, dry_run).await?;
    }
    if let Some(hub) = hub {
        // Only now, or the agent would register again.
        let mut entry = Leftovers::new(hub);
        entry.add(&MANAGED_CLUSTERS, None, name).await?;
        entry.add_all(
            &Resource::CSRS,
            hub.list(&Resource::CSRS, None, &csr::of_cluster(name))
                .await?,
        );
        found |= !entry.objects.is_empty();
        leftovers::remove(hub, "hub's entry", entry.objects, dry_run).await?;
    }
    Ok(found)
}

async fn remove_agent(cluster: &Cluster, klusterlet: Value, dry_run: bool) -> Result<()> {
    let namespace = klusterlet::agent_namespace(&klusterlet).to_owned();
    let install = if klusterlet::is_hosted(&klusterlet) {
        klusterlet.name()
    } else {
        KLUSTERLET.bundle
    }
    .to_owned();
    let add_ons =
        (!klusterlet::is_hosted(&klusterlet)).then_some("open-cluster-management-agent-addon");
    leftovers::remove(
        cluster,
        "agent",
        vec![leftovers::doom(&KLUSTERLETS, &klusterlet)],
        dry_run,
    )
    .await?;
    leftovers::forget(cluster, &install, dry_run).await?;
    let mut namespaces = Leftovers::new(cluster);
    if namespace != NAMESPACE {
        namespaces
            .add(&Resource::NAMESPACES, None, &namespace)
            .await?;
    }
    if let Some(add_ons) = add_ons {
        let going = cluster
            .get(&Resource::NAMESPACES, None, add_ons)
            .await?
            .filter(Json::is_terminating);
        namespaces.add_all(&Resource::NAMESPACES, going);
    }
    leftovers::remove(cluster, "agent namespace", namespaces.objects, dry_run).await
}

/// What the operator leaves behind, as far as it holds nothing of the user's.
async fn extras(cluster: &Cluster) -> Result<Vec<DeleteTarget>> {
    let mut found = Leftovers::new(cluster);
    if cluster
        .get(&Resource::CRDS, None, &KLUSTERLETS.full_name())
        .await?
        .is_none()
    {
        return Ok(found.objects);
    }
    found
        .add(&Resource::NAMESPACES, None, "open-cluster-management-agent")
        .await?;
    for resource in [APPLIED_WORKS, CLUSTER_CLAIMS] {
        if all(cluster, &resource, None, &Filter::ALL)
            .await?
            .is_empty()
        {
            found
                .add(&Resource::CRDS, None, &resource.full_name())
                .await?;
        }
    }
    let classes = all(
        cluster,
        &Resource::PRIORITY_CLASSES,
        None,
        &Filter::labels("app=klusterlet"),
    )
    .await?;
    found.add_all(
        &Resource::PRIORITY_CLASSES,
        classes.into_iter().filter(made_by_us),
    );
    Ok(found.objects)
}

/// Without its agent, what the hub has deployed could never be updated or taken back.
async fn refuse_while_in_use(cluster: &Cluster, klusterlet: &Value) -> Result<()> {
    let name = klusterlet.text("spec.clusterName");
    let mut managed = cluster.clone();
    if klusterlet::is_hosted(klusterlet) {
        let secret = cluster
            .get(&Resource::SECRETS, Some(klusterlet.name()), MANAGED_SECRET)
            .await?;
        let Some(config) = secret.and_then(|secret| secret_text(&secret, "kubeconfig")) else {
            return Ok(());
        };
        let unchecked = |failure: Failure| {
            failure.fix(format!("Whether {name} still runs the hub's work cannot be checked. To remove its agent anyway:\n  kubectl delete klusterlet {}", text::shell(klusterlet.name())))
        };
        let config = Kubeconfigs::parse(MANAGED_SECRET, &config).map_err(unchecked)?;
        if !config.is_self_contained() {
            return Err(unchecked(Failure::new(
                Exit::Refused,
                format!("Secret/{MANAGED_SECRET} names a program or a file, so it is not used."),
            )));
        }
        let endpoint = config.endpoint(None).map_err(unchecked)?;
        managed = Cluster::connect(
            endpoint,
            cluster.deadline().clone(),
            cluster.events().clone(),
        )
        .await
        .map_err(unchecked)?;
    }
    let applied = all(&managed, &APPLIED_WORKS, None, &Filter::ALL).await?;
    let works: Vec<&str> = applied
        .iter()
        .map(|work| {
            work.at("spec.manifestWorkName")
                .as_str()
                .unwrap_or(work.name())
        })
        .collect();
    let Some(first) = works.first() else {
        return Ok(());
    };
    let command = text::shell_words(["hubwright", "delete", "work", first, "--cluster", name]);
    let finding = Finding::certain(
        "cluster-in-use",
        format!("{name} still runs work from the hub: {}.", text::list(&works, 5)),
    )
    .fix(format!(
        "On the hub, disable its add-ons and delete each work. That also deletes what the work deployed.\n  {command}"
    ));
    Err(refusal(finding))
}

/// Makes sure that the hub's entry is this cluster's, and marks it so that an interrupted run still knows.
async fn claim_on_hub(
    cluster: &Cluster,
    hub: &Cluster,
    name: &str,
    klusterlet: Option<&Value>,
    dry_run: bool,
) -> Result<()> {
    require_hub(hub).await?;
    let Some(registered) = hub.get(&MANAGED_CLUSTERS, None, name).await? else {
        return Ok(());
    };
    let identity = identity(cluster).await?;
    let joined_to = match klusterlet {
        Some(klusterlet) => klusterlet::hub_of(cluster, klusterlet).await?,
        None => None,
    };
    let own_addresses = [
        Some(Address::of(hub.endpoint())),
        Address::published_by(hub).await.ok().flatten(),
    ];
    let points_here = joined_to.as_ref().is_some_and(|address| {
        own_addresses
            .iter()
            .flatten()
            .any(|own| own.is_same_cluster(address))
    });
    let is_ours = registered
        .annotation(IDENTITY)
        .map_or(points_here, |marked| {
            marked == identity || (points_here && klusterlet.is_some_and(klusterlet::is_connected))
        });
    if !is_ours && accept::is_alive(hub, &registered).await? {
        let evidence = joined_to.map_or_else(
            || format!("this cluster has no klusterlet named {name}"),
            |address| format!("this cluster is joined to {}", address.server),
        );
        let finding = Finding::certain("cluster-name-taken", format!("The {name} on {} is available, and may be another cluster.", hub.endpoint().context))
            .evidence(evidence)
            .fix(format!("Check --context and --hub-context. If it is the right one, remove it on the hub:\n  kubectl delete managedcluster {name}"));
        return Err(refusal(finding));
    }
    if dry_run {
        Ok(())
    } else {
        mark(hub, &registered, &identity).await
    }
}
