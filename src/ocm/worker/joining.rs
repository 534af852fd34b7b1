//! One cluster's part of a join: from the options and what is installed to the klusterlet's settings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::connect::{HubAccess, internal_address};
use super::klusterlet;
use super::options::JoinOptions;
use crate::cluster::{Cluster, Kubeconfigs};
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::{BOOTSTRAP_SECRET, Klusterlet, MANAGED_SECRET};
use crate::manifest;
use crate::ocm::address::{self, Address};
use crate::ocm::input::InputFile;
use crate::ocm::operator::chart::Chart;
use crate::ocm::operator::settings::Settings;

/// A join that has been worked out, and has not written anything.
pub(in crate::ocm) struct Joining<'a> {
    pub cluster: &'a Cluster,
    pub hub: &'a HubAccess,
    options: &'a JoinOptions,
    /// The Klusterlet as it was before this run.
    existing: Option<Value>,
    pub settings: Settings,
}

impl<'a> Joining<'a> {
    pub async fn new(
        cluster: &'a Cluster,
        hub: &'a HubAccess,
        name: &str,
        options: &'a JoinOptions,
    ) -> Result<Self> {
        let chart = Chart::read(options.values_file.as_ref())?;
        let mode = chart.text("klusterlet.mode").or(options.mode.as_deref());
        let is_hosted = mode.is_some_and(|mode| mode.to_lowercase().ends_with("hosted"));
        let existing = klusterlet::list(cluster).await?.into_iter().find(|found| {
            let found = Klusterlet(found);
            match chart.text("klusterlet.name") {
                Some(wanted) => found.name() == wanted,
                None if is_hosted => found.is_hosted() && found.cluster_name() == name,
                None => !found.is_hosted(),
            }
        });

        let mut settings = klusterlet::installed(cluster, existing.as_ref()).await?;
        settings.values.set("clusterName", name);
        if is_hosted && existing.is_none() {
            let own = klusterlet::hosted_name(name);
            settings.set_spec("namespace", format!("open-cluster-management-{own}"));
            settings.values.set("name", own);
        }
        let is_singleton = options
            .singleton
            .unwrap_or(settings.as_klusterlet().is_singleton());
        let mode = match (is_singleton, is_hosted) {
            (false, false) => "Default",
            (true, false) => "Singleton",
            (false, true) => "Hosted",
            (true, true) => "SingletonHosted",
        };
        settings.set_spec("deployOption.mode", mode);

        apply_options(cluster, &mut settings, options).await?;
        chart.merge_into(&mut settings, cluster.events())?;
        if is_hosted && settings.secret(MANAGED_SECRET, "kubeconfig").is_none() {
            return Err(Failure::bad_input(
                "Hosted mode needs --managed-cluster-kubeconfig.",
            ));
        }
        Ok(Self {
            cluster,
            hub,
            options,
            existing,
            settings,
        })
    }

    /// The cluster's name on the hub, which a values file may have changed.
    pub fn name(&self) -> &str {
        self.settings.cluster_name()
    }

    /// The Klusterlet as it was before this run.
    pub fn existing(&self) -> Option<Klusterlet<'_>> {
        self.existing.as_ref().map(Klusterlet)
    }

    fn bootstrap_kubeconfig(&self) -> &str {
        self.settings
            .secret(BOOTSTRAP_SECRET, "kubeconfig")
            .unwrap_or_default()
    }

    /// Says so if the cluster works now, under another name or for another hub. Ask before `use_token`.
    pub fn belongs_elsewhere(&self) -> Option<Finding> {
        let name = self
            .existing()
            .filter(|existing| existing.is_connected())?
            .cluster_name();
        let hub = Address::in_kubeconfig(self.bootstrap_kubeconfig())?;
        if name == self.name() && hub.is_same_cluster(&self.hub.address) {
            return None;
        }
        let cause = format!("The cluster is already joined to {} as {name}.", hub.server);
        Some(Finding::certain(FindingId::JoinedElsewhere, cause))
    }

    /// Whether a kubeconfig reaches the hub as was asked for. An agent whose own does not registers anew.
    pub(super) fn leads_as_asked(&self, kubeconfig: &str) -> bool {
        Address::in_kubeconfig(kubeconfig).as_ref() == Some(&self.hub.address)
            && address::proxy_in(kubeconfig) == self.options.route.proxy_url
    }

    /// Whether the agent keeps its name, and its way to register.
    pub(super) fn keeps_identity(&self) -> bool {
        let driver = self.settings.as_klusterlet().registration_driver();
        self.existing().is_some_and(|existing| {
            existing.cluster_name() == self.name() && existing.registration_driver() == driver
        })
    }

    /// Whether the agent is connected in the way that was asked for. It then needs no new token.
    pub fn is_connected_as_asked(&self) -> bool {
        self.existing().is_some_and(Klusterlet::is_connected)
            && self.keeps_identity()
            && self.leads_as_asked(self.bootstrap_kubeconfig())
    }

    /// Puts the token in the bootstrap Secret.
    pub fn use_token(&mut self, token: &str) -> Result<()> {
        let proxy = self.options.route.proxy_url.as_deref();
        let kubeconfig = self.hub.address.bootstrap_kubeconfig(token, proxy);
        self.settings
            .set_secret(BOOTSTRAP_SECRET, "kubeconfig", &kubeconfig);
        if !self.settings.as_klusterlet().registers_by_grpc() {
            return Ok(());
        }

        if let Some(server) = &self.options.registration.grpc_server {
            let ca = self.hub.grpc_ca.as_ref().map(|ca| BASE64.encode(ca));
            let config = manifest::to_yaml(&json!({"url": server, "token": token, "caData": ca}));
            self.settings
                .set_secret(BOOTSTRAP_SECRET, "config.yaml", &config);
            return Ok(());
        }
        let has_config = self
            .settings
            .secret(BOOTSTRAP_SECRET, "config.yaml")
            .is_some();
        if has_config && self.options.values_file.is_some() {
            return Ok(());
        }
        Err(Failure::bad_input(
            "This klusterlet registers by grpc, which needs --grpc-server.",
        ))
    }
}

async fn apply_options(
    cluster: &Cluster,
    settings: &mut Settings,
    options: &JoinOptions,
) -> Result<()> {
    options.shared.apply_to(settings)?;
    options
        .registration
        .apply_to(settings, &cluster.endpoint().cluster_name);

    let is_hosted = settings.as_klusterlet().is_hosted();
    let managed = match &options.managed_cluster_kubeconfig {
        Some(file) if is_hosted => use_managed_kubeconfig(cluster, settings, file, options).await?,
        Some(_) => {
            return Err(Failure::bad_input(
                "--managed-cluster-kubeconfig needs --mode hosted.",
            ));
        }
        None if is_hosted => None,
        None => Some(cluster.clone()),
    };

    if settings.as_klusterlet().server_urls().next().is_none()
        && let Some(managed) = managed
        && let Ok(Some(Address { server, .. })) = Address::published_by(&managed).await
        && server.starts_with("https://")
    {
        settings.set_spec("externalServerURLs", json!([{"url": server}]));
    }
    Ok(())
}

/// Stores the kubeconfig of the cluster that is to be managed, and returns that cluster if it can be reached from here.
async fn use_managed_kubeconfig(
    cluster: &Cluster,
    settings: &mut Settings,
    file: &InputFile,
    options: &JoinOptions,
) -> Result<Option<Cluster>> {
    let endpoint = Kubeconfigs::parse(&file.name, &file.text)?.endpoint(None)?;
    let entry = endpoint.cluster_name.clone();
    let managed = Cluster::connect(
        endpoint,
        cluster.deadline().clone(),
        cluster.events().clone(),
    )
    .await;

    let kubeconfig = if options.force_internal_endpoint_lookup_managed {
        let flag = "--force-internal-endpoint-lookup-managed";
        with_server(
            file,
            &entry,
            &internal_address(&managed.clone()?, flag).await?,
        )?
    } else {
        file.text.clone()
    };
    settings.set_secret(MANAGED_SECRET, "kubeconfig", &kubeconfig);
    Ok(managed.ok())
}

/// The kubeconfig, with another address for one of its clusters.
fn with_server(file: &InputFile, entry: &str, server: &str) -> Result<String> {
    let mut documents = manifest::parse_values(&file.name, file.text.as_bytes())?;
    let mut config = documents.pop().unwrap_or_default();
    let clusters = config.get_mut("clusters").and_then(Value::as_array_mut);
    for named in clusters.into_iter().flatten() {
        if named.text("name") == entry {
            named.set("cluster.server", server);
        }
    }
    Ok(manifest::to_yaml(&config))
}
