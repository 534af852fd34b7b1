//! Cluster sets: making them, filling them, and binding them to namespaces. Each function returns what it did.

use serde_json::json;

use super::{
    BINDINGS, MANAGED_CLUSTERS, SET_LABEL, SETS, all, leftovers, new_object, refusal, require,
};
use crate::cluster::{Cluster, Filter};
use crate::failure::{Failure, Result};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::text;

pub(crate) async fn create(hub: &Cluster, name: &str, dry_run: bool) -> Result<Vec<String>> {
    if hub.get(&SETS, None, name).await?.is_some() {
        return Ok(vec![format!("Clusterset {name} is already created")]);
    }
    super::create(
        hub,
        &SETS,
        &new_object(&SETS, None, name, json!({})),
        dry_run,
    )
    .await?;
    Ok(vec![format!("Clusterset {name} is created")])
}

pub(crate) async fn delete(hub: &Cluster, name: &str, dry_run: bool) -> Result<Vec<String>> {
    if matches!(name, "default" | "global") {
        return Err(Failure::bad_input(format!(
            "Clusterset {name} can not be deleted: the hub keeps it."
        )));
    }
    let Some(set) = hub.get(&SETS, None, name).await? else {
        return Ok(vec![format!(
            "Clusterset {name} not found or is already deleted"
        )]);
    };
    let bindings = all(hub, &BINDINGS, None, &Filter::ALL).await?;
    let namespaces: Vec<&str> = bindings
        .iter()
        .filter(|binding| binding.name() == name)
        .filter_map(Json::namespace)
        .collect();
    if let Some(first) = namespaces.first() {
        let command = text::shell_words([
            "hubwright",
            "clusterset",
            "unbind",
            name,
            "--namespace",
            first,
        ]);
        let finding = Finding::certain(
            "clusterset-bound",
            format!(
                "Clusterset {name} is still bound to {}.",
                text::list(&namespaces, 5)
            ),
        );
        return Err(refusal(
            finding.fix(format!("Unbind it first:\n  {command}")),
        ));
    }
    leftovers::remove(
        hub,
        "clusterset",
        vec![leftovers::doom(&SETS, &set)],
        dry_run,
    )
    .await?;
    Ok(vec![format!("Clusterset {name} is deleted")])
}

pub(crate) async fn set(
    hub: &Cluster,
    name: &str,
    clusters: &[String],
    namespaces: &[String],
    dry_run: bool,
) -> Result<Vec<String>> {
    require(hub, &SETS, None, name).await?;
    let mut lines = Vec::new();
    for cluster in super::require_clusters(hub, clusters).await? {
        let member = cluster.name();
        lines.push(match cluster.label(SET_LABEL) {
            Some(current) if current == name => {
                format!("Cluster {member} is already in Clusterset {name}")
            }
            Some(current) => {
                format!("Cluster {member} is set, from ClusterSet {current} to Clusterset {name}")
            }
            None => format!("Cluster {member} is set to Clusterset {name}"),
        });
        if !dry_run && cluster.label(SET_LABEL) != Some(name) {
            hub.merge_patch(
                &MANAGED_CLUSTERS,
                None,
                member,
                &json!({"metadata": {"labels": {SET_LABEL: name}}}),
            )
            .await?;
        }
    }
    if !namespaces.is_empty() {
        add_namespaces(hub, name, namespaces, dry_run).await?;
        lines.push(format!(
            "Clusterset {name} manages {}",
            text::list(namespaces, 20)
        ));
    }
    Ok(lines)
}

async fn add_namespaces(
    hub: &Cluster,
    name: &str,
    namespaces: &[String],
    dry_run: bool,
) -> Result<()> {
    loop {
        let set = require(hub, &SETS, None, name).await?;
        let mut managed = set.items("spec.managedNamespaces").to_vec();
        for namespace in namespaces {
            if managed.iter().all(|entry| entry.text("name") != namespace) {
                managed.push(json!({"name": namespace}));
            }
        }
        if dry_run || managed == set.items("spec.managedNamespaces") {
            return Ok(());
        }
        // The list is replaced whole, so the version guards against losing another's entry.
        let patch = json!({"metadata": {"resourceVersion": set.text("metadata.resourceVersion")}, "spec": {"managedNamespaces": managed}});
        match hub.merge_patch(&SETS, None, name, &patch).await {
            Err(error) if error.is_conflict() => {}
            patched => return Ok(patched.map(drop)?),
        }
    }
}

pub(crate) async fn bind(
    hub: &Cluster,
    name: &str,
    namespace: &str,
    dry_run: bool,
) -> Result<Vec<String>> {
    require(hub, &SETS, None, name).await?;
    if hub.get(&BINDINGS, Some(namespace), name).await?.is_some() {
        return Ok(vec![format!(
            "Clusterset {name} is already bound to Namespace {namespace}"
        )]);
    }
    super::create(
        hub,
        &BINDINGS,
        &new_object(
            &BINDINGS,
            Some(namespace),
            name,
            json!({"clusterSet": name}),
        ),
        dry_run,
    )
    .await?;
    Ok(vec![format!(
        "Clusterset {name} is bound to Namespace {namespace}"
    )])
}

pub(crate) async fn unbind(
    hub: &Cluster,
    name: &str,
    namespace: &str,
    dry_run: bool,
) -> Result<Vec<String>> {
    let Some(binding) = hub.get(&BINDINGS, Some(namespace), name).await? else {
        require(hub, &SETS, None, name).await?;
        return Ok(vec![format!(
            "Clusterset {name} is not bound to namespace {namespace}"
        )]);
    };
    leftovers::remove(
        hub,
        "binding",
        vec![leftovers::doom(&BINDINGS, &binding)],
        dry_run,
    )
    .await?;
    Ok(vec![format!(
        "Clusterset {name} is unbind from namespace {namespace}"
    )])
}
