//! `join`: from flags and a way to the hub to an agent that has asked to be accepted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::chart::Chart;
use super::hub_access::{self, Address};
use super::join_options::{JoinOptions, choose_registration};
use super::klusterlet::{self, BOOTSTRAP_SECRET, MANAGED_SECRET};
use super::poller::{self, Poller};
use super::settings::Settings;
use super::{
    HUB_NAMESPACE, KLUSTERLETS, MANAGED_CLUSTERS, Run, accept, csr, refusal, require_hub,
    secret_text,
};
use crate::cluster::{Cluster, Kubeconfigs, Resource};
use crate::event::StepState;
use crate::failure::{Failure, Result};
use crate::finding::Finding;
use crate::manifest::{self, Json};
use crate::redact;

const DRIVER: &str = "registrationConfiguration.registrationDriver";

/// A connection to the hub, and what agents need in order to make their own.
pub(super) struct Hub {
    pub cluster: Cluster,
    pub address: Address,
    grpc_ca: Option<String>,
}

impl Hub {
    pub async fn new(
        cluster: Cluster,
        mut address: Address,
        options: &JoinOptions,
    ) -> Result<Self> {
        require_hub(&cluster).await?;
        if options.force_internal_endpoint_lookup {
            address.server = internal_address(&cluster, "--force-internal-endpoint-lookup").await?;
        }
        if let Some(proxy) = &options.proxy_url {
            let parsed = url::Url::parse(proxy)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https" | "socks5"));
            let parsed = parsed.ok_or_else(|| {
                Failure::bad_input("--proxy-url must start with http://, https:// or socks5://.")
            })?;
            parsed.password().into_iter().for_each(redact::remember);
            options
                .proxy_ca_file
                .iter()
                .for_each(|file| address.trust_also(file.text.as_bytes()));
        }
        let mut grpc_ca = options.grpc_ca_file.as_ref().map(|file| file.text.clone());
        if grpc_ca.is_none() && options.grpc_server.is_some() {
            let bundle = super::require(
                &cluster,
                &Resource::CONFIG_MAPS,
                Some(HUB_NAMESPACE),
                "ca-bundle-configmap",
            )
            .await?;
            grpc_ca = bundle
                .at("data")
                .get("ca-bundle.crt")
                .and_then(Value::as_str)
                .map(str::to_owned);
        }
        Ok(Self {
            cluster,
            address,
            grpc_ca,
        })
    }
}

async fn internal_address(cluster: &Cluster, flag: &str) -> Result<String> {
    let published = Address::published_by(cluster)
        .await?
        .map(|address| address.server)
        .filter(|server| !server.is_empty());
    published.ok_or_else(|| {
        let cause = format!(
            "{} has no address in kube-public/cluster-info.",
            cluster.endpoint().context
        );
        refusal(Finding::certain("cluster-info-missing", cause).fix(format!(
            "Leave out {flag}, and give an address that pods can reach."
        )))
    })
}

/// One cluster's part of a join.
pub(super) struct Joining<'a> {
    pub cluster: &'a Cluster,
    pub hub: &'a Hub,
    options: &'a JoinOptions,
    /// As it was before this run.
    pub existing: Option<Value>,
    pub settings: Settings,
}

/// Returns the cluster's name, which a values file may have changed, and the objects installed.
pub(crate) async fn join(
    cluster: &Cluster,
    name: &str,
    token: &str,
    options: &JoinOptions,
    run: &Run,
) -> Result<(String, Vec<Value>)> {
    redact::remember(token);
    let given = Address {
        server: options.hub_apiserver.clone().unwrap_or_default(),
        ca: options.ca(),
    };
    let (connection, address) = hub_access::connect(cluster, given, token).await?;
    let hub = Hub::new(connection, address, options).await?;
    let mut joining = Joining::new(cluster, &hub, name, options).await?;
    if let Some(finding) = joining.belongs_elsewhere() {
        let cause = format!("{} This join moves it.", finding.cause);
        cluster
            .events()
            .notice(Finding::may_heal(finding.id, cause));
    }
    joining.use_token(token)?;
    let waits = run.wait && !run.dry_run;
    let earlier = if waits {
        hub.cluster
            .list(&Resource::CSRS, None, &csr::of_cluster(joining.name()))
            .await?
    } else {
        Vec::new()
    };
    let objects = klusterlet::deploy(cluster, &joining.settings, false, run).await?;
    if waits {
        joining.await_registration(&hub.cluster, &earlier).await?;
    }
    Ok((joining.name().to_owned(), objects))
}

impl<'a> Joining<'a> {
    pub async fn new(
        cluster: &'a Cluster,
        hub: &'a Hub,
        name: &str,
        options: &'a JoinOptions,
    ) -> Result<Self> {
        let chart = Chart::read(options.klusterlet_values_file.as_ref())?;
        let mode = chart
            .text("klusterlet.mode")
            .or(options.mode.as_deref())
            .unwrap_or_default();
        let hosted = mode.to_lowercase().ends_with("hosted");
        let is_this = |klusterlet: &Value| match chart.text("klusterlet.name") {
            Some(wanted) => klusterlet.name() == wanted,
            None => {
                klusterlet::is_hosted(klusterlet) == hosted
                    && (!hosted || klusterlet.text("spec.clusterName") == name)
            }
        };
        let existing = klusterlet::list(cluster).await?.into_iter().find(is_this);
        let mut settings = klusterlet::installed(cluster, existing.as_ref()).await?;
        settings.values.set("clusterName", name);
        if hosted && existing.is_none() {
            let own = klusterlet::hosted_name(name);
            settings.set_spec("namespace", format!("open-cluster-management-{own}"));
            settings.values.set("name", own);
        }
        let singleton = options.singleton.unwrap_or(
            settings
                .spec()
                .text("deployOption.mode")
                .starts_with("Singleton"),
        );
        let mode = match (singleton, hosted) {
            (false, false) => "Default",
            (true, false) => "Singleton",
            (false, true) => "Hosted",
            (true, true) => "SingletonHosted",
        };
        settings.set_spec("deployOption.mode", mode);
        settings.choose(&options.shared)?;
        choose_registration(&mut settings, options, &cluster.endpoint().cluster_name);
        let managed = managed_cluster(cluster, &mut settings, options).await?;
        if settings
            .spec()
            .items("externalServerURLs")
            .iter()
            .all(|server| server.text("url").is_empty())
            && let Some(managed) = managed
            && let Ok(Some(Address { server, .. })) = Address::published_by(&managed).await
            && server.starts_with("https://")
        {
            settings.set_spec("externalServerURLs", json!([{"url": server}]));
        }
        chart.merge_into(&mut settings, cluster.events())?;
        if hosted && settings.secret(MANAGED_SECRET, "kubeconfig").is_none() {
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

    pub fn name(&self) -> &str {
        self.settings.values.text("clusterName")
    }

    fn bootstrap_address(&self) -> Option<Address> {
        Address::in_kubeconfig(self.settings.secret(BOOTSTRAP_SECRET, "kubeconfig")?)
    }

    /// Says so if the cluster works now, under another name or for another hub. Ask before `use_token`.
    pub fn belongs_elsewhere(&self) -> Option<Finding> {
        let name = self
            .existing
            .as_ref()
            .filter(|existing| klusterlet::is_connected(existing))?
            .text("spec.clusterName");
        let other = self
            .bootstrap_address()
            .filter(|address| name != self.name() || !address.is_same_cluster(&self.hub.address))?;
        Some(Finding::certain(
            "joined-elsewhere",
            format!(
                "The cluster is already joined to {} as {name}.",
                other.server
            ),
        ))
    }

    /// Whether a kubeconfig reaches the hub as was asked for. An agent whose own does not registers anew.
    fn leads_as_asked(&self, kubeconfig: &str) -> bool {
        let config =
            manifest::parse_values("kubeconfig", kubeconfig.as_bytes()).unwrap_or_default();
        let proxy = config.first().and_then(|config| {
            config
                .items("clusters")
                .first()?
                .at("cluster.proxy-url")
                .as_str()
        });
        Address::in_kubeconfig(kubeconfig).as_ref() == Some(&self.hub.address)
            && proxy == self.options.proxy_url.as_deref()
    }

    /// Whether the agent is connected in the way that was asked for. It then needs no new token.
    pub fn is_connected_as_asked(&self) -> bool {
        let is_same = |existing: &Value| {
            klusterlet::is_connected(existing)
                && existing.text("spec.clusterName") == self.name()
                && existing.at("spec").at(DRIVER) == self.settings.spec().at(DRIVER)
        };
        self.existing.as_ref().is_some_and(is_same)
            && self.leads_as_asked(
                self.settings
                    .secret(BOOTSTRAP_SECRET, "kubeconfig")
                    .unwrap_or_default(),
            )
    }

    /// Whether the agent has working credentials that this join leaves valid, and so will send no request.
    async fn stays_registered(&self, local: &Cluster, klusterlet: Option<&Value>) -> Result<bool> {
        let Some(klusterlet) = klusterlet.filter(|klusterlet| klusterlet::is_connected(klusterlet))
        else {
            return Ok(false);
        };
        let issued = local
            .get(
                &Resource::SECRETS,
                Some(klusterlet::agent_namespace(klusterlet)),
                "hub-kubeconfig-secret",
            )
            .await?
            .unwrap_or_default();
        Ok(
            secret_text(&issued, "cluster-name").is_none_or(|name| name == self.name())
                && secret_text(&issued, "kubeconfig")
                    .is_none_or(|config| self.leads_as_asked(&config)),
        )
    }

    pub fn use_token(&mut self, token: &str) -> Result<()> {
        let kubeconfig = self
            .hub
            .address
            .bootstrap_kubeconfig(token, self.options.proxy_url.as_deref());
        self.settings
            .set_secret(BOOTSTRAP_SECRET, "kubeconfig", &kubeconfig);
        if self.settings.spec().at(DRIVER).text("authType") != "grpc" {
            return Ok(());
        }
        let config = match &self.options.grpc_server {
            Some(server) => {
                json!({"url": server, "token": token, "caData": self.hub.grpc_ca.as_ref().map(|ca| BASE64.encode(ca))})
            }
            None if self.options.klusterlet_values_file.is_some()
                && self
                    .settings
                    .secret(BOOTSTRAP_SECRET, "config.yaml")
                    .is_some() =>
            {
                return Ok(());
            }
            None => {
                return Err(Failure::bad_input(
                    "This klusterlet registers by grpc, which needs --grpc-server.",
                ));
            }
        };
        self.settings
            .set_secret(BOOTSTRAP_SECRET, "config.yaml", &manifest::to_yaml(&config));
        Ok(())
    }

    /// Until the hub has heard from this agent. A ManagedCluster alone may be left from an earlier one.
    pub async fn await_registration(&self, hub: &Cluster, earlier_csrs: &[Value]) -> Result<()> {
        const STEP: &str = "registration";
        let (local, hub, name) = (
            poller::lenient(self.cluster),
            poller::lenient(hub),
            self.name(),
        );
        let own_name = self.settings.values.text("name");
        let is_this_agents = |csr: &Value| {
            earlier_csrs
                .iter()
                .all(|earlier| earlier.uid() != csr.uid())
                || (self.existing.is_some() && csr::is_pending(csr))
        };
        let mut vigil = Poller::new(self.cluster, STEP);
        loop {
            let klusterlet = local.get(&KLUSTERLETS, None, own_name).await?;
            if let Some(registered) = hub.get(&MANAGED_CLUSTERS, None, name).await?
                && (!accept::uses_csr(&registered)
                    || self.stays_registered(&local, klusterlet.as_ref()).await?
                    || hub
                        .list(&Resource::CSRS, None, &csr::of_cluster(name))
                        .await?
                        .iter()
                        .any(is_this_agents))
            {
                self.cluster.events().step(
                    STEP,
                    StepState::Done,
                    format!("the hub has heard from {name}"),
                );
                return Ok(());
            }
            vigil
                .pause(
                    poller::symptom(
                        KLUSTERLETS.key(None, own_name),
                        klusterlet,
                        "waiting for the agent to reach the hub",
                    ),
                    None,
                )
                .await?;
        }
    }
}

/// The cluster that is to be managed, if it can be reached from here. In hosted mode, also stores its kubeconfig.
async fn managed_cluster(
    cluster: &Cluster,
    settings: &mut Settings,
    options: &JoinOptions,
) -> Result<Option<Cluster>> {
    let file = match &options.managed_cluster_kubeconfig {
        None => return Ok((!settings.is_hosted()).then(|| cluster.clone())),
        Some(_) if !settings.is_hosted() => {
            return Err(Failure::bad_input(
                "--managed-cluster-kubeconfig needs --mode hosted.",
            ));
        }
        Some(file) => file,
    };
    let endpoint = Kubeconfigs::parse(&file.name, &file.text)?.endpoint(None)?;
    let entry = endpoint.cluster_name.clone();
    let managed = Cluster::connect(
        endpoint,
        cluster.deadline().clone(),
        cluster.events().clone(),
    )
    .await;
    let mut text = file.text.clone();
    if options.force_internal_endpoint_lookup_managed {
        let server = internal_address(
            &managed.clone()?,
            "--force-internal-endpoint-lookup-managed",
        )
        .await?;
        let mut config = manifest::parse_values(&file.name, text.as_bytes())?
            .pop()
            .unwrap_or_default();
        let clusters = config
            .get_mut("clusters")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        clusters
            .filter(|named| named.text("name") == entry)
            .for_each(|named| named.set("cluster.server", server.as_str()));
        text = manifest::to_yaml(&config);
    }
    settings.set_secret(MANAGED_SECRET, "kubeconfig", &text);
    Ok(managed.ok())
}
