//! Finding a cluster's klusterlet, and what is particular to its settings.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::hub_access::Address;
use super::settings::{Settings, one_of};
use super::{KLUSTERLET, KLUSTERLETS, NAMESPACE, Run, all, deploy, gates, input, secret_text};
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::{Failure, Result};
use crate::manifest::Json;
use crate::redact;

pub(super) const BOOTSTRAP_SECRET: &str = "bootstrap-hub-kubeconfig";
pub(super) const MANAGED_SECRET: &str = "external-managed-kubeconfig";
const MORE_HUBS: &str =
    "registrationConfiguration.bootstrapKubeConfigs.localSecretsConfig.kubeConfigSecrets";

pub(super) async fn list(cluster: &Cluster) -> Result<Vec<Value>> {
    Ok(all(cluster, &KLUSTERLETS, None, &Filter::ALL).await?)
}

/// Whether its agents run here on behalf of another cluster.
pub(super) fn is_hosted(klusterlet: &Value) -> bool {
    klusterlet
        .text("spec.deployOption.mode")
        .ends_with("Hosted")
}

pub(super) fn is_connected(klusterlet: &Value) -> bool {
    klusterlet.condition_is("HubConnectionDegraded", "False")
}

pub(super) fn agent_namespace(klusterlet: &Value) -> &str {
    match klusterlet.text("spec.namespace") {
        _ if is_hosted(klusterlet) => klusterlet.name(),
        "" => "open-cluster-management-agent",
        namespace => namespace,
    }
}

/// The same for the same cluster, so that a second join finds the first.
pub(super) fn hosted_name(cluster_name: &str) -> String {
    let suffix: String = Sha256::digest(cluster_name)
        .iter()
        .take(3)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("klusterlet-hosted-{suffix}")
}

/// The hub that it was told to join.
pub(super) async fn hub_of(cluster: &Cluster, klusterlet: &Value) -> Result<Option<Address>> {
    let secret = cluster
        .get(
            &Resource::SECRETS,
            Some(agent_namespace(klusterlet)),
            BOOTSTRAP_SECRET,
        )
        .await?;
    Ok(secret.and_then(|secret| Address::in_kubeconfig(&secret_text(&secret, "kubeconfig")?)))
}

/// The settings that would change nothing.
pub(super) async fn installed(cluster: &Cluster, klusterlet: Option<&Value>) -> Result<Settings> {
    let mut settings = Settings::new(
        &KLUSTERLET,
        KLUSTERLET.deployment(cluster).await?.as_ref(),
        klusterlet,
    )?;
    let Some(klusterlet) = klusterlet else {
        return Ok(settings);
    };
    settings.values.set("name", klusterlet.name());
    let more_hubs = klusterlet
        .at("spec")
        .items(MORE_HUBS)
        .iter()
        .map(|secret| secret.text("name"));
    for name in [BOOTSTRAP_SECRET, MANAGED_SECRET]
        .into_iter()
        .chain(more_hubs)
    {
        let secret = cluster
            .get(&Resource::SECRETS, Some(agent_namespace(klusterlet)), name)
            .await?
            .unwrap_or_default();
        for (key, _) in secret.entries("data") {
            secret_text(&secret, key)
                .into_iter()
                .for_each(|text| settings.set_secret(name, key, &text));
        }
    }
    Ok(settings)
}

impl Settings {
    pub fn is_hosted(&self) -> bool {
        is_hosted(&self.values)
    }

    pub fn secret(&self, name: &str, key: &str) -> Option<&str> {
        self.values.at("secrets").get(name)?.get(key)?.as_str()
    }

    pub fn set_secret(&mut self, name: &str, key: &str, text: &str) {
        if key == "kubeconfig" {
            redact::remember(text);
        }
        let secret = self
            .values
            .map_mut("secrets")
            .entry(name)
            .or_insert(Value::Null);
        secret.map_mut("").insert(key.to_owned(), text.into());
    }
}

fn check(settings: &Settings) -> Result<()> {
    let spec = settings.spec();
    one_of(
        "The klusterlet's mode",
        spec.text("deployOption.mode"),
        &["Default", "Singleton", "Hosted", "SingletonHosted"],
    )?;
    // An agent can be left to choose its own name, and an upgrade must not stumble over that.
    if let name @ [_, ..] = settings.values.text("clusterName").as_bytes() {
        input::cluster_name(&String::from_utf8_lossy(name))
            .map_err(|rule| Failure::bad_input(format!("In the values file, {rule}.")))?;
    }
    if gates::is_on(spec, gates::MULTIPLE_HUBS) && spec.items(MORE_HUBS).is_empty() {
        return Err(Failure::bad_input(
            "The gate MultipleHubs crashes the operator unless the hubs are listed.",
        )
        .fix(format!(
            "List them in --klusterlet-values-file, under klusterlet.{MORE_HUBS}."
        )));
    }
    Ok(())
}

/// Hosted klusterlets share one operator, so each is an install of its own. `renew_operator` also updates a running one.
pub(super) async fn deploy(
    cluster: &Cluster,
    settings: &Settings,
    renew_operator: bool,
    run: &Run,
) -> Result<Vec<Value>> {
    check(settings)?;
    if !settings.is_hosted() {
        return deploy::deploy(cluster, settings, run).await;
    }
    settings.check(run.force)?;
    let (mut operator, mut agent) = (settings.clone(), settings.clone());
    operator.values.set("agent", false);
    agent.values.set("operator", false);
    let running = cluster
        .list(
            &Resource::DEPLOYMENTS,
            None,
            &Filter::fields("metadata.name=klusterlet"),
        )
        .await?;
    let may_renew = renew_operator
        && running
            .iter()
            .any(|running| running.namespace() == Some(NAMESPACE));
    // With a klusterlet of this cluster's own, the operator belongs to that install.
    let needs_operator =
        (running.is_empty() || may_renew) && list(cluster).await?.iter().all(is_hosted);
    if !needs_operator || !settings.values.is_true("operator") {
        return deploy::deploy(cluster, &agent, run).await;
    }
    let mut objects = deploy::deploy(cluster, &operator, run).await?;
    objects.extend(if run.dry_run {
        deploy::objects(&agent)?
    } else {
        deploy::deploy(cluster, &agent, run).await?
    });
    Ok(objects)
}
