//! Turning a hub's add-ons on and off for its clusters.

use serde_json::{Value, json};

use crate::cluster::ocm_kinds::{ADDONS, CLUSTER_ADDONS, MANAGED_CLUSTERS, WORKS};
use crate::cluster::{ApplyOptions, Cluster, Filter};
use crate::deletion::ocm::works as decide;
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::k8s::ocm::{ADDON_NAMESPACE, AddOn};
use crate::manifest;
use crate::ocm::api::{self, RunMode, all_permitted, require, require_clusters};
use crate::ocm::input::{self, InputFile};
use crate::ocm::removal;

/// The options of `addon enable`. What is not given stays as it is.
#[derive(Clone)]
pub(crate) struct AddonOptions {
    /// Where the add-on runs on each cluster.
    pub namespace: Option<String>,
    pub annotations: Vec<(String, String)>,
    pub labels: Vec<(String, String)>,
    /// Objects to apply to the hub, and for the add-on to refer to.
    pub config_file: Option<InputFile>,
}

/// Returns what it did, and the ManagedClusterAddOns.
pub(crate) async fn enable(
    hub: &Cluster,
    names: &[String],
    clusters: &[String],
    options: &AddonOptions,
    mode: RunMode,
) -> Result<(Vec<String>, Vec<Value>)> {
    require_clusters(hub, clusters).await?;
    for name in names {
        require(hub, &ADDONS, None, name).await?;
    }
    let configs = match &options.config_file {
        Some(file) => apply_configs(hub, file, mode).await?,
        None => Vec::new(),
    };

    let mut lines = Vec::new();
    let mut objects = Vec::new();
    for name in names {
        for cluster in clusters {
            let existing = hub.get(&CLUSTER_ADDONS, Some(cluster), name).await?;
            let addon = options.addon(name, cluster, existing.as_ref(), &configs);
            match &existing {
                None => api::create(hub, &CLUSTER_ADDONS, &addon, mode).await?,
                Some(existing) => api::patch(hub, &CLUSTER_ADDONS, existing, &addon, mode).await?,
            }

            let namespace = AddOn::install_namespace(&addon).unwrap_or_default();
            lines.push(format!(
                "Deploying {name} add-on to namespaces {namespace} of managed cluster: {cluster}."
            ));
            objects.push(addon);
        }
    }
    Ok((lines, objects))
}

impl AddonOptions {
    fn addon(
        &self,
        name: &str,
        cluster: &str,
        existing: Option<&Value>,
        configs: &[Value],
    ) -> Value {
        let namespace = self
            .namespace
            .as_deref()
            .or(existing.and_then(AddOn::install_namespace))
            .unwrap_or(ADDON_NAMESPACE);
        let mut spec = json!({"installNamespace": namespace});
        if !configs.is_empty() {
            spec.set("configs", configs);
        }

        let mut addon = api::new_object(&CLUSTER_ADDONS, Some(cluster), name, spec);
        addon.set(
            "metadata.annotations",
            input::pairs_to_map(&self.annotations),
        );
        addon.set("metadata.labels", input::pairs_to_map(&self.labels));
        addon
    }
}

/// Applies the objects of a file to the hub, and returns a reference to each.
async fn apply_configs(hub: &Cluster, file: &InputFile, mode: RunMode) -> Result<Vec<Value>> {
    let discovery = hub.discovery().await?;
    let mut known = Vec::new();
    for object in manifest::parse(&file.name, file.text.as_bytes())? {
        let mut config = object.value;
        let Some(resource) = discovery.exact(config.api_version(), config.kind()) else {
            return Err(Failure::bad_input(format!(
                "{}: the hub serves no {} in {}.",
                object.origin,
                config.kind(),
                config.api_version()
            )));
        };
        if resource.namespaced && config.namespace().is_none() {
            config.set("metadata.namespace", hub.endpoint().namespace.as_str());
        }
        known.push((resource, config));
    }

    let mut references = Vec::new();
    for (resource, config) in known {
        let options = ApplyOptions {
            dry_run: mode.is_dry_run(),
            force: true,
            ..ApplyOptions::default()
        };
        hub.apply(resource, &config, options).await?;

        let mut reference =
            json!({"group": resource.group, "resource": resource.plural, "name": config.name()});
        if let Some(namespace) = config.namespace() {
            reference.set("namespace", namespace);
        }
        references.push(reference);
    }
    Ok(references)
}

/// Removes add-ons from clusters, or with none named, from all.
pub(crate) async fn disable(
    hub: &Cluster,
    names: &[String],
    clusters: &[String],
    mode: RunMode,
) -> Result<Vec<String>> {
    let clusters = if clusters.is_empty() {
        hub.list(&MANAGED_CLUSTERS, None, &Filter::ALL).await?
    } else {
        require_clusters(hub, clusters).await?
    };

    let mut lines = Vec::new();
    let mut enabled = Vec::new();
    let mut works = Vec::new();
    for name in names {
        for cluster in clusters.iter().map(Json::name) {
            let Some(addon) = hub.get(&CLUSTER_ADDONS, Some(cluster), name).await? else {
                lines.push(format!("{name} add-on not found in cluster: {cluster}."));
                continue;
            };
            lines.push(format!(
                "Undeploying {name} add-on in managed cluster: {cluster}."
            ));
            enabled.push(addon);
        }
    }
    for cluster in clusters.iter().map(Json::name) {
        if enabled
            .iter()
            .any(|addon| addon.namespace() == Some(cluster))
        {
            works.extend(all_permitted(hub, &WORKS, Some(cluster)).await?);
        }
    }

    let definitions = all_permitted(hub, &ADDONS, None).await?;
    removal::request(hub, &decide::addons(&enabled, &definitions, &works), mode).await?;
    Ok(lines)
}
