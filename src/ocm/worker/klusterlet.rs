//! Finding a cluster's klusterlet, and installing one.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cluster::ocm_kinds::KLUSTERLETS;
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::k8s::ocm::{
    BOOTSTRAP_SECRET, CREDENTIALS_SECRET, Klusterlet, MANAGED_SECRET, NAMESPACE,
};
use crate::ocm::api::{RunMode, all, config_text, require, secret_text};
use crate::ocm::input;
use crate::ocm::operator::options::one_of;
use crate::ocm::operator::settings::Settings;
use crate::ocm::operator::{KLUSTERLET, Run, deploy, gates};

pub(in crate::ocm) async fn list(cluster: &Cluster) -> Result<Vec<Value>> {
    Ok(all(cluster, &KLUSTERLETS, None, &Filter::ALL).await?)
}

/// What tells this cluster from every other: the UID of its `kube-system`.
pub(in crate::ocm) async fn identity(cluster: &Cluster) -> Result<String> {
    let namespace = require(cluster, &Resource::NAMESPACES, None, "kube-system").await?;
    Ok(namespace.uid().to_owned())
}

/// The same for the same cluster, so that a second join finds the first.
pub(super) fn hosted_name(cluster_name: &str) -> String {
    let digest = Sha256::digest(cluster_name);
    let suffix: String = digest
        .iter()
        .take(3)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("klusterlet-hosted-{suffix}")
}

/// A Secret in the agent's namespace; null if there is none.
pub(super) async fn secret(
    cluster: &Cluster,
    klusterlet: Klusterlet<'_>,
    name: &str,
) -> Result<Value> {
    let namespace = Some(klusterlet.agent_namespace());
    Ok(cluster
        .get(&Resource::SECRETS, namespace, name)
        .await?
        .unwrap_or_default())
}

/// What the agent got from a hub that accepted it.
pub(super) struct Credentials {
    pub kubeconfig: String,
    /// The awsirsa driver has none.
    pub has_certificate: bool,
}

/// The agent's credentials, if it has some for the name that it has now.
pub(super) async fn credentials(
    cluster: &Cluster,
    klusterlet: Klusterlet<'_>,
) -> Result<Option<Credentials>> {
    let issued = secret(cluster, klusterlet, CREDENTIALS_SECRET).await?;
    if secret_text(&issued, "cluster-name").is_some_and(|name| name != klusterlet.cluster_name()) {
        return Ok(None);
    }
    Ok(
        secret_text(&issued, "kubeconfig").map(|kubeconfig| Credentials {
            kubeconfig,
            has_certificate: config_text(&issued, "tls.crt").is_some(),
        }),
    )
}

/// The settings that would change nothing.
pub(super) async fn installed(cluster: &Cluster, klusterlet: Option<&Value>) -> Result<Settings> {
    let operator = KLUSTERLET.deployment(cluster).await?;
    let mut settings = Settings::new(&KLUSTERLET, operator.as_ref(), klusterlet)?;
    let Some(klusterlet) = klusterlet.map(Klusterlet) else {
        return Ok(settings);
    };

    settings.values.set("name", klusterlet.name());
    for name in [BOOTSTRAP_SECRET, MANAGED_SECRET]
        .into_iter()
        .chain(klusterlet.hub_secrets())
    {
        let secret = secret(cluster, klusterlet, name).await?;
        for (key, _) in secret.entries("data") {
            if let Some(text) = secret_text(&secret, key) {
                settings.set_secret(name, key, &text);
            }
        }
    }
    Ok(settings)
}

fn validate(settings: &Settings) -> Result<()> {
    let klusterlet = settings.as_klusterlet();
    let modes = ["Default", "Singleton", "Hosted", "SingletonHosted"];
    one_of("The klusterlet's mode", klusterlet.mode(), &modes)?;

    // An agent can be left to choose its own name, and an upgrade must not stumble over that.
    if !settings.cluster_name().is_empty() {
        input::cluster_name(settings.cluster_name())
            .map_err(|rule| Failure::bad_input(format!("In the values file, {rule}.")))?;
    }

    if gates::MULTIPLE_HUBS.is_on(settings.spec()) && klusterlet.hub_secrets().next().is_none() {
        let message = "The gate MultipleHubs crashes the operator unless the hubs are listed.";
        return Err(Failure::bad_input(message).fix(
            "List them in --klusterlet-values-file, under \
             klusterlet.registrationConfiguration.bootstrapKubeConfigs.localSecretsConfig.kubeConfigSecrets.",
        ));
    }
    Ok(())
}

/// What becomes of the running operator that hosted klusterlets share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::ocm) enum SharedOperator {
    Leave,
    Update,
}

/// Installs or updates a klusterlet, and returns the objects of the install.
pub(in crate::ocm) async fn deploy(
    cluster: &Cluster,
    settings: &Settings,
    shared: SharedOperator,
    run: &Run,
) -> Result<Vec<Value>> {
    validate(settings)?;
    if !settings.as_klusterlet().is_hosted() {
        return deploy::deploy(cluster, settings, run).await;
    }

    // Hosted klusterlets share one operator, so each is an install of its own.
    let mut agent = settings.clone();
    agent.values.set("operator", false);
    if !settings.values.is_true("operator") || !needs_operator(cluster, shared).await? {
        return deploy::deploy(cluster, &agent, run).await;
    }

    let mut operator = settings.clone();
    operator.values.set("agent", false);
    let mut objects = deploy::deploy(cluster, &operator, run).await?;
    objects.extend(match run.mode {
        RunMode::DryRun => deploy::objects(&agent)?,
        RunMode::Write => deploy::deploy(cluster, &agent, run).await?,
    });
    Ok(objects)
}

async fn needs_operator(cluster: &Cluster, shared: SharedOperator) -> Result<bool> {
    let by_name = Filter::fields("metadata.name=klusterlet");
    let running = cluster.list(&Resource::DEPLOYMENTS, None, &by_name).await?;
    let is_ours = running
        .iter()
        .any(|found| found.namespace() == Some(NAMESPACE));
    if !running.is_empty() && (shared == SharedOperator::Leave || !is_ours) {
        return Ok(false);
    }

    // With a klusterlet of this cluster's own, the operator belongs to that install.
    let klusterlets = list(cluster).await?;
    Ok(klusterlets
        .iter()
        .map(Klusterlet)
        .all(Klusterlet::is_hosted))
}
