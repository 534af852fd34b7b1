//! Cluster sets: making them, filling them, and binding them to namespaces.

use serde_json::{Value, json};

use super::placement;
use crate::cluster::ocm_kinds::{BINDINGS, MANAGED_CLUSTERS, PLACEMENTS, SETS};
use crate::cluster::{Cluster, Filter};
use crate::deletion::ocm::sets as decide;
use crate::failure::Result;
use crate::json::Json;
use crate::k8s::ocm::{ClusterSet, ManagedCluster, Placement};
use crate::ocm::api::{self, RunMode, all, all_permitted, require, require_clusters};
use crate::ocm::removal::remove;
use crate::text;

/// Creates an empty set.
pub(crate) async fn create(hub: &Cluster, name: &str, mode: RunMode) -> Result<Vec<String>> {
    if hub.get(&SETS, None, name).await?.is_some() {
        return Ok(vec![format!("Clusterset {name} is already created")]);
    }
    api::create(
        hub,
        &SETS,
        &api::new_object(&SETS, None, name, json!({})),
        mode,
    )
    .await?;
    Ok(vec![format!("Clusterset {name} is created")])
}

/// Deletes a set that no namespace is bound to.
pub(crate) async fn delete(hub: &Cluster, name: &str, mode: RunMode) -> Result<Vec<String>> {
    decide::refuse_built_in(name)?;
    let Some(set) = hub.get(&SETS, None, name).await? else {
        return Ok(vec![format!(
            "Clusterset {name} not found or is already deleted"
        )]);
    };

    let bindings = all(hub, &BINDINGS, None, &Filter::ALL).await?;
    remove(
        hub,
        "clusterset",
        decide::cluster_set(&set, &bindings)?,
        mode,
    )
    .await?;
    Ok(vec![format!("Clusterset {name} is deleted")])
}

/// Moves clusters into a set, and adds namespaces that its clusters are to have.
pub(crate) async fn set(
    hub: &Cluster,
    name: &str,
    clusters: &[String],
    namespaces: &[String],
    mode: RunMode,
) -> Result<Vec<String>> {
    require(hub, &SETS, None, name).await?;
    let clusters = require_clusters(hub, clusters).await?;
    warn_of_leaving(hub, name, &clusters, mode).await?;

    let mut lines = Vec::new();
    for cluster in clusters.iter().map(ManagedCluster) {
        let member = cluster.name();
        lines.push(match cluster.set() {
            Some(old) if old == name => format!("Cluster {member} is already in Clusterset {name}"),
            Some(old) => {
                format!("Cluster {member} is set, from ClusterSet {old} to Clusterset {name}")
            }
            None => format!("Cluster {member} is set to Clusterset {name}"),
        });
        if cluster.set() != Some(name) {
            let label = json!({"metadata": {"labels": {ManagedCluster::SET_LABEL: name}}});
            api::patch(hub, &MANAGED_CLUSTERS, cluster.0, &label, mode).await?;
        }
    }

    if !namespaces.is_empty() {
        add_namespaces(hub, name, namespaces, mode).await?;
        lines.push(format!(
            "Clusterset {name} manages {}",
            text::list(namespaces, 20)
        ));
    }
    Ok(lines)
}

/// A cluster that leaves a set leaves the placements that chose it from there.
async fn warn_of_leaving(
    hub: &Cluster,
    new_set: &str,
    clusters: &[Value],
    mode: RunMode,
) -> Result<()> {
    let mut losing = Vec::new();
    for found in all_permitted(hub, &PLACEMENTS, None).await? {
        let placement = Placement(&found);
        let mut leaving = clusters.iter().map(ManagedCluster).filter(|cluster| {
            cluster
                .set()
                .is_some_and(|old| old != new_set && placement.may_choose_from(old))
        });
        if leaving.next().is_some() {
            losing.push(found);
        }
    }
    placement::warn_of_followers(hub, &losing, mode).await
}

async fn add_namespaces(
    hub: &Cluster,
    name: &str,
    namespaces: &[String],
    mode: RunMode,
) -> Result<()> {
    loop {
        let set = require(hub, &SETS, None, name).await?;
        let mut missing: Vec<&str> = Vec::new();
        for namespace in namespaces {
            let is_managed = ClusterSet(&set)
                .managed_namespaces()
                .any(|old| old == namespace);
            if !is_managed && !missing.contains(&namespace.as_str()) {
                missing.push(namespace);
            }
        }
        if missing.is_empty() {
            return Ok(());
        }

        // The list is replaced whole, so the version guards against losing another's entry.
        let mut managed = set.items("spec.managedNamespaces").to_vec();
        managed.extend(missing.iter().map(|name| json!({"name": name})));
        let patch = json!({
            "metadata": {"resourceVersion": set.text("metadata.resourceVersion")},
            "spec": {"managedNamespaces": managed},
        });
        match api::patch(hub, &SETS, &set, &patch, mode).await {
            Err(error) if error.is_conflict() => {}
            patched => return Ok(patched?),
        }
    }
}

/// Lets the placements of a namespace choose from a set.
pub(crate) async fn bind(
    hub: &Cluster,
    name: &str,
    namespace: &str,
    mode: RunMode,
) -> Result<Vec<String>> {
    require(hub, &SETS, None, name).await?;
    if hub.get(&BINDINGS, Some(namespace), name).await?.is_some() {
        return Ok(vec![format!(
            "Clusterset {name} is already bound to Namespace {namespace}"
        )]);
    }

    let binding = api::new_object(
        &BINDINGS,
        Some(namespace),
        name,
        json!({"clusterSet": name}),
    );
    api::create(hub, &BINDINGS, &binding, mode).await?;
    Ok(vec![format!(
        "Clusterset {name} is bound to Namespace {namespace}"
    )])
}

/// Undoes `bind`, unless the hub would then take works off clusters.
pub(crate) async fn unbind(
    hub: &Cluster,
    name: &str,
    namespace: &str,
    mode: RunMode,
) -> Result<Vec<String>> {
    let Some(binding) = hub.get(&BINDINGS, Some(namespace), name).await? else {
        require(hub, &SETS, None, name).await?;
        return Ok(vec![format!(
            "Clusterset {name} is not bound to namespace {namespace}"
        )]);
    };

    let placements = all_permitted(hub, &PLACEMENTS, Some(namespace)).await?;
    let followers = placement::followers(hub).await?;
    remove(
        hub,
        "binding",
        decide::binding(&binding, &placements, &followers)?,
        mode,
    )
    .await?;
    Ok(vec![format!(
        "Clusterset {name} is unbind from namespace {namespace}"
    )])
}
