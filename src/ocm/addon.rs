//! Turning a hub's add-ons on and off for its clusters.

use serde_json::{Value, json};

use super::input::{self, InputFile};
use super::{ADDONS, CLUSTER_ADDONS, MANAGED_CLUSTERS, new_object, require, require_clusters};
use crate::cluster::{ApplyOptions, Cluster, Filter};
use crate::failure::{Failure, Result};
use crate::manifest::{self, Json};

const DEFAULT_NAMESPACE: &str = "open-cluster-management-agent-addon";

#[derive(Clone, clap::Args)]
pub(crate) struct AddonOptions {
    /// Annotations for each ManagedClusterAddOn
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = input::pair)]
    annotate: Vec<(String, String)>,
    /// Labels for each ManagedClusterAddOn
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = input::pair)]
    labels: Vec<(String, String)>,
    /// Configuration objects to apply to the hub, and for the add-on to refer to
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    config_file: Option<InputFile>,
}

/// Returns what it did, and the objects.
pub(crate) async fn enable(
    hub: &Cluster,
    names: &[String],
    clusters: &[String],
    namespace: Option<&str>,
    options: &AddonOptions,
    dry_run: bool,
) -> Result<(Vec<String>, Vec<Value>)> {
    require_clusters(hub, clusters).await?;
    for name in names {
        require(hub, &ADDONS, None, name).await?;
    }
    let configs = apply_configs(hub, options.config_file.as_ref(), dry_run).await?;
    let (mut lines, mut objects) = (Vec::new(), Vec::new());
    for (name, cluster) in names
        .iter()
        .flat_map(|name| clusters.iter().map(move |cluster| (name, cluster)))
    {
        let existing = hub.get(&CLUSTER_ADDONS, Some(cluster), name).await?;
        let namespace = namespace
            .or(existing
                .as_ref()
                .and_then(|addon| addon.at("spec.installNamespace").as_str()))
            .unwrap_or(DEFAULT_NAMESPACE);
        let mut addon = new_object(
            &CLUSTER_ADDONS,
            Some(cluster),
            name,
            json!({"installNamespace": namespace}),
        );
        addon.set(
            "metadata.annotations",
            input::pairs_to_map(&options.annotate),
        );
        addon.set("metadata.labels", input::pairs_to_map(&options.labels));
        if !configs.is_empty() {
            addon.set("spec.configs", configs.clone());
        }
        if existing.is_none() {
            super::create(hub, &CLUSTER_ADDONS, &addon, dry_run).await?;
        } else if !dry_run {
            hub.merge_patch(&CLUSTER_ADDONS, Some(cluster), name, &addon)
                .await?;
        }
        lines.push(format!(
            "Deploying {name} add-on to namespaces {namespace} of managed cluster: {cluster}."
        ));
        objects.push(addon);
    }
    Ok((lines, objects))
}

/// Returns a reference to each.
async fn apply_configs(
    hub: &Cluster,
    file: Option<&InputFile>,
    dry_run: bool,
) -> Result<Vec<Value>> {
    let Some(file) = file else {
        return Ok(Vec::new());
    };
    let discovery = hub.discovery().await?;
    let mut known = Vec::new();
    for object in manifest::parse(&file.name, file.text.as_bytes())? {
        let mut config = object.value;
        let resource = discovery.exact(config.api_version(), config.kind());
        let resource = resource.ok_or_else(|| {
            Failure::bad_input(format!(
                "{}: the hub serves no {} in {}.",
                object.origin,
                config.kind(),
                config.api_version()
            ))
        })?;
        if resource.namespaced && config.namespace().is_none() {
            config.set("metadata.namespace", hub.endpoint().namespace.as_str());
        }
        known.push((resource, config));
    }
    let mut references = Vec::new();
    for (resource, config) in known {
        hub.apply(
            resource,
            &config,
            ApplyOptions {
                dry_run,
                force: true,
                manager: None,
            },
        )
        .await?;
        let mut reference =
            json!({"group": resource.group, "resource": resource.plural, "name": config.name()});
        config
            .namespace()
            .into_iter()
            .for_each(|namespace| reference.set("namespace", namespace));
        references.push(reference);
    }
    Ok(references)
}

/// With no clusters named, for all of them.
pub(crate) async fn disable(
    hub: &Cluster,
    names: &[String],
    clusters: &[String],
    dry_run: bool,
) -> Result<Vec<String>> {
    let clusters = if clusters.is_empty() {
        hub.list(&MANAGED_CLUSTERS, None, &Filter::ALL).await?
    } else {
        require_clusters(hub, clusters).await?
    };
    let mut lines = Vec::new();
    for (name, cluster) in names
        .iter()
        .flat_map(|name| clusters.iter().map(move |cluster| (name, cluster.name())))
    {
        let Some(addon) = hub.get(&CLUSTER_ADDONS, Some(cluster), name).await? else {
            lines.push(format!("{name} add-on not found in cluster: {cluster}."));
            continue;
        };
        if !dry_run {
            hub.delete(&CLUSTER_ADDONS, Some(cluster), name, Some(addon.uid()))
                .await?;
        }
        lines.push(format!(
            "Undeploying {name} add-on in managed cluster: {cluster}."
        ));
    }
    Ok(lines)
}
