//! `init` and `upgrade clustermanager`: from options and what is installed to a running hub.

use serde_json::Value;

use super::drivers::{self, DriverOptions};
use super::token::{self, TokenOptions};
use crate::cluster::ocm_kinds::CLUSTER_MANAGERS;
use crate::cluster::{Cluster, Resource};
use crate::deletion::ocm::operator::was_made_by_us;
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::k8s::ocm::{NAMESPACE, OperatorResource};
use crate::ocm::address;
use crate::ocm::api::{config_text, not_a_hub, secret_text};
use crate::ocm::input::InputFile;
use crate::ocm::operator::chart::Chart;
use crate::ocm::operator::options::{SharedOptions, one_of};
use crate::ocm::operator::settings::Settings;
use crate::ocm::operator::{HUB, ImageOptions, Run, deploy, gates};

/// The options of `init`.
#[derive(Clone, Default)]
pub(crate) struct HubOptions {
    pub token: TokenOptions,
    pub shared: SharedOptions,
    /// Values of upstream's cluster-manager chart.
    pub values_file: Option<InputFile>,
    pub drivers: DriverOptions,
}

/// Installs or updates a hub, and returns the objects that make it up.
pub(crate) async fn init(cluster: &Cluster, options: &HubOptions, run: &Run) -> Result<Vec<Value>> {
    let manager = cluster.get(&CLUSTER_MANAGERS, None, HUB.operator).await?;
    let mut settings = installed(cluster, manager.as_ref()).await?;

    options.shared.apply_to(&mut settings)?;
    options
        .drivers
        .apply_to(&mut settings, &cluster.endpoint().cluster_name)?;
    if options.token.use_bootstrap_token {
        add_bootstrap_token(&mut settings)?;
    } else {
        settings.values.set("bootstrapAccount", true);
    }
    merge_file(&mut settings, options.values_file.as_ref(), cluster)?;

    if options.drivers.approves_automatically() && !gates::AUTO_APPROVAL.is_on(settings.spec()) {
        let message = "Identities are approved automatically only with a feature gate.";
        return Err(
            Failure::bad_input(message).fix("Add --feature-gates ManagedClusterAutoApproval=true.")
        );
    }
    list_bootstrap_users(&mut settings);
    if address::cluster_info(cluster).await?.is_none() {
        let kubeconfig = address::cluster_info_kubeconfig(cluster.endpoint());
        settings.values.set("clusterInfo", kubeconfig);
    }

    deploy::deploy(cluster, &settings, run).await
}

/// Moves a hub to new images, with every other setting as it is.
pub(crate) async fn upgrade(
    cluster: &Cluster,
    images: &ImageOptions,
    values_file: Option<&InputFile>,
    run: &Run,
) -> Result<Vec<Value>> {
    let Some(manager) = cluster.get(&CLUSTER_MANAGERS, None, HUB.operator).await? else {
        return Err(not_a_hub(cluster));
    };
    deploy::require_operator(cluster, &HUB).await?;

    let mut settings = installed(cluster, Some(&manager)).await?;
    settings.choose_upgrade(images)?;
    merge_file(&mut settings, values_file, cluster)?;
    deploy::deploy(cluster, &settings, run).await
}

/// The settings that would change nothing.
async fn installed(cluster: &Cluster, manager: Option<&Value>) -> Result<Settings> {
    let operator = HUB.deployment(cluster).await?;
    let mut settings = Settings::new(&HUB, operator.as_ref(), manager)?;

    let service_account = cluster
        .get(
            &Resource::SERVICE_ACCOUNTS,
            Some(NAMESPACE),
            token::SERVICE_ACCOUNT,
        )
        .await?;
    settings
        .values
        .set("bootstrapAccount", service_account.is_some());

    let secret = match cluster
        .get(&Resource::SECRETS, Some("kube-system"), token::TOKEN_SECRET)
        .await
    {
        // Only a hub that uses a bootstrap token needs the permission, and preflight then asks for it.
        Err(error) if error.is_forbidden() => None,
        secret => secret?,
    };
    let token = secret.and_then(|secret| secret_text(&secret, "token-secret"));
    settings
        .values
        .set("bootstrapToken", token.unwrap_or_default());

    if let Some(ours) = address::cluster_info(cluster).await?.filter(was_made_by_us) {
        let kubeconfig = config_text(&ours, "kubeconfig").unwrap_or_default();
        settings.values.set("clusterInfo", kubeconfig);
    }
    Ok(settings)
}

fn add_bootstrap_token(settings: &mut Settings) -> Result<()> {
    if settings.values.text("bootstrapToken").is_empty() {
        settings.values.set("bootstrapToken", token::new_secret()?);
    }
    Ok(())
}

fn merge_file(settings: &mut Settings, file: Option<&InputFile>, cluster: &Cluster) -> Result<()> {
    let mut chart = Chart::read(file)?;
    if chart.take_switch("createBootstrapSA")? == Some(true) {
        settings.values.set("bootstrapAccount", true);
    }
    if chart.take_switch("createBootstrapToken")? == Some(true) {
        add_bootstrap_token(settings)?;
    }
    chart.merge_into(settings, cluster.events())?;

    let mode = OperatorResource(&settings.values).mode();
    one_of("The hub's mode", mode, &["Default", "Hosted"])?;
    drivers::validate(settings)
}

/// The list has no effect until the gate ManagedClusterAutoApproval is on.
fn list_bootstrap_users(settings: &mut Settings) {
    let path = "registrationConfiguration.autoApproveUsers";
    let mut users = settings.spec().items(path).to_vec();
    let has_token = !settings.values.text("bootstrapToken").is_empty();
    for (user, exists) in [
        (token::TOKEN_USER, has_token),
        (
            token::SERVICE_ACCOUNT_USER,
            settings.values.is_true("bootstrapAccount"),
        ),
    ] {
        if exists && users.iter().all(|listed| listed != user) {
            users.push(user.into());
        }
    }
    settings.set_spec(path, users);
}
