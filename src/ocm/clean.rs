//! `clean`: removing a hub, once no cluster depends on it.

use super::leftovers::{self, Leftovers};
use super::{
    AVAILABLE, CLUSTER_MANAGERS, HUB, HUB_NAMESPACE, MANAGED_CLUSTERS, all, hub, made_by_us,
    not_a_hub, require, token,
};
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::text;

pub(crate) async fn clean(
    cluster: &Cluster,
    name: &str,
    purge_operator: bool,
    dry_run: bool,
) -> Result<()> {
    let (own, others): (Vec<_>, Vec<_>) = all(cluster, &CLUSTER_MANAGERS, None, &Filter::ALL)
        .await?
        .into_iter()
        .partition(|found| found.name() == name);
    if own.is_empty() && !others.is_empty() {
        require(cluster, &CLUSTER_MANAGERS, None, name).await?;
    }
    if own.iter().all(|manager| !manager.is_terminating()) {
        refuse_while_in_use(cluster).await?;
    }
    let was_hub = cluster
        .get(&Resource::CRDS, None, &CLUSTER_MANAGERS.full_name())
        .await?
        .is_some();
    // The operator must still be running to take down what it built.
    leftovers::remove(
        cluster,
        "hub",
        own.iter()
            .map(|manager| leftovers::doom(&CLUSTER_MANAGERS, manager))
            .collect(),
        dry_run,
    )
    .await?;
    if !others.is_empty() {
        return Ok(());
    }
    let identities = token::identities(cluster).await?;
    let had_identities = !identities.is_empty();
    let mut extras = Leftovers::new(cluster);
    extras.objects = identities;
    extras.add_all(
        &Resource::CONFIG_MAPS,
        hub::cluster_info(cluster).await?.filter(made_by_us),
    );
    let mut components = Leftovers::new(cluster);
    let namespace = cluster
        .get(&Resource::NAMESPACES, None, HUB_NAMESPACE)
        .await?;
    components.add_all(
        &Resource::NAMESPACES,
        namespace.filter(|namespace| was_hub || namespace.is_terminating()),
    );
    leftovers::remove(cluster, "components", components.objects, dry_run).await?;
    let found = if purge_operator {
        leftovers::purge(cluster, &HUB, extras.objects, dry_run).await?
    } else {
        leftovers::remove(cluster, "rights", extras.objects, dry_run).await?;
        leftovers::forget(cluster, HUB.bundle, dry_run).await?;
        was_hub || had_identities
    };
    if found {
        Ok(())
    } else {
        Err(Failure {
            fix: None,
            findings: Vec::new(),
            ..not_a_hub(cluster)
        })
    }
}

async fn refuse_while_in_use(cluster: &Cluster) -> Result<()> {
    let clusters = all(cluster, &MANAGED_CLUSTERS, None, &Filter::ALL).await?;
    let names: Vec<&str> = clusters
        .iter()
        .filter(|cluster| cluster.condition_is(AVAILABLE, "True") && !cluster.is_terminating())
        .map(Json::name)
        .collect();
    let Some(first) = names.first() else {
        return Ok(());
    };
    let unjoin = text::shell_words([
        "--cluster-name",
        first,
        "--hub-context",
        &cluster.endpoint().context,
    ]);
    let finding = Finding::certain("hub-in-use", format!("The hub still manages {}.", text::list(&names, 5))).fix(format!(
        "Unjoin each, from its own context:\n  hubwright unjoin {unjoin}\nOne that has left already stays available for five minutes. Remove it now with:\n  kubectl delete managedcluster {}",
        text::shell(first)
    ));
    Err(Failure::new(
        Exit::Refused,
        "Please detach all managed clusters from the hub control plane. Nothing was deleted.",
    )
    .findings([finding]))
}
