//! `init`: from flags and what is installed to a running hub.

use serde_json::{Value, json};

use super::chart::Chart;
use super::input::{self, InputFile};
use super::settings::{Settings, SharedOptions, one_of};
use super::token::{self, TokenOptions};
use super::{
    CLUSTER_MANAGERS, HUB, NAMESPACE, Run, deploy, gates, hub_access, made_by_us, secret_text,
};
use crate::cluster::{Cluster, Resource};
use crate::failure::{Failure, Result};
use crate::manifest::Json;

pub(super) const DRIVERS: [&str; 3] = ["csr", "awsirsa", "grpc"];
const DRIVER_LIST: &str = "registrationConfiguration.registrationDrivers";

#[derive(Clone, Default, clap::Args)]
pub(crate) struct HubOptions {
    #[command(flatten)]
    pub token: TokenOptions,
    #[command(flatten)]
    shared: SharedOptions,
    /// Values of upstream's cluster-manager chart; they beat the flags
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    cluster_manager_values_file: Option<InputFile>,
    /// The ways in which clusters may register [default: csr]
    #[arg(long, value_name = "DRIVER", value_delimiter = ',', value_parser = DRIVERS)]
    registration_drivers: Vec<String>,
    /// Users whose CSRs are approved without accept; needs the gate ManagedClusterAutoApproval
    #[arg(long, value_name = "USER", value_delimiter = ',')]
    auto_approved_csr_identities: Vec<String>,
    /// The same for the grpc driver
    #[arg(long, value_name = "USER", value_delimiter = ',')]
    auto_approved_grpc_identities: Vec<String>,
    /// The same for the awsirsa driver, as patterns of cluster ARNs
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    auto_approved_arn_patterns: Vec<String>,
    /// awsirsa: the hub's ARN [default: the name of the context's cluster]
    #[arg(long, value_name = "ARN")]
    hub_cluster_arn: Option<String>,
    /// awsirsa: tags for what is created in AWS
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    aws_resource_tags: Vec<String>,
    /// grpc: the address at which agents reach the server
    #[arg(long, value_name = "HOST")]
    grpc_server: Option<String>,
    /// grpc: how the server is exposed [default: hostname]
    #[arg(long, value_name = "TYPE", value_parser = ["hostname", "loadBalancer"])]
    grpc_endpoint_type: Option<String>,
}

/// Returns the objects that make up the hub.
pub(crate) async fn init(cluster: &Cluster, options: &HubOptions, run: &Run) -> Result<Vec<Value>> {
    let mut settings = installed(cluster).await?.0;
    settings.choose(&options.shared)?;
    choose_drivers(&mut settings, options, &cluster.endpoint().cluster_name)?;
    if options.token.use_bootstrap_token {
        add_bootstrap_token(&mut settings)?;
    } else {
        settings.values.set("bootstrapAccount", true);
    }
    merge_file(
        &mut settings,
        options.cluster_manager_values_file.as_ref(),
        cluster,
    )?;
    let lists = [
        &options.auto_approved_csr_identities,
        &options.auto_approved_grpc_identities,
        &options.auto_approved_arn_patterns,
    ];
    if lists.iter().any(|list| !list.is_empty())
        && !gates::is_on(settings.spec(), gates::AUTO_APPROVAL)
    {
        return Err(Failure::bad_input(
            "Identities are approved automatically only with a feature gate.",
        )
        .fix("Add --feature-gates ManagedClusterAutoApproval=true."));
    }
    list_bootstrap_users(&mut settings);
    if cluster_info(cluster).await?.is_none() {
        settings
            .values
            .set("clusterInfo", hub_access::cluster_info(cluster.endpoint()));
    }
    deploy::deploy(cluster, &settings, run).await
}

/// The settings that would change nothing, and whether there is a ClusterManager.
pub(super) async fn installed(cluster: &Cluster) -> Result<(Settings, bool)> {
    let resource = cluster.get(&CLUSTER_MANAGERS, None, HUB.operator).await?;
    let mut settings = Settings::new(
        &HUB,
        HUB.deployment(cluster).await?.as_ref(),
        resource.as_ref(),
    )?;
    let account = cluster
        .get(&Resource::SERVICE_ACCOUNTS, Some(NAMESPACE), token::ACCOUNT)
        .await?;
    settings.values.set("bootstrapAccount", account.is_some());
    let secret = match cluster
        .get(&Resource::SECRETS, Some("kube-system"), token::TOKEN_SECRET)
        .await
    {
        // Only a hub that uses a bootstrap token needs the right, and preflight then asks for it.
        Err(error) if error.is_forbidden() => None,
        secret => secret?,
    };
    settings.values.set(
        "bootstrapToken",
        secret
            .and_then(|secret| secret_text(&secret, "token-secret"))
            .unwrap_or_default(),
    );
    if let Some(ours) = cluster_info(cluster).await?.filter(made_by_us) {
        settings
            .values
            .set("clusterInfo", ours.text("data.kubeconfig"));
    }
    Ok((settings, resource.is_some()))
}

pub(super) async fn cluster_info(cluster: &Cluster) -> Result<Option<Value>> {
    Ok(cluster
        .get(&Resource::CONFIG_MAPS, Some("kube-public"), "cluster-info")
        .await?)
}

fn add_bootstrap_token(settings: &mut Settings) -> Result<()> {
    if settings.values.text("bootstrapToken").is_empty() {
        settings.values.set("bootstrapToken", token::new_secret()?);
    }
    Ok(())
}

pub(super) fn merge_file(
    settings: &mut Settings,
    file: Option<&InputFile>,
    cluster: &Cluster,
) -> Result<()> {
    let mut chart = Chart::read(file)?;
    if chart.take_switch("createBootstrapSA")? == Some(true) {
        settings.values.set("bootstrapAccount", true);
    }
    if chart.take_switch("createBootstrapToken")? == Some(true) {
        add_bootstrap_token(settings)?;
    }
    chart.merge_into(settings, cluster.events())?;
    one_of(
        "The hub's mode",
        settings.spec().text("deployOption.mode"),
        &["Default", "Hosted"],
    )?;
    let drivers = settings.spec().items(DRIVER_LIST).iter();
    drivers
        .filter_map(|driver| driver.at("authType").as_str())
        .try_for_each(|name| one_of("A registration driver", name, &DRIVERS))
}

/// The list has no effect until the gate ManagedClusterAutoApproval is on.
fn list_bootstrap_users(settings: &mut Settings) {
    let path = "registrationConfiguration.autoApproveUsers";
    let mut users = settings.spec().items(path).to_vec();
    let has_token = !settings.values.text("bootstrapToken").is_empty();
    for (user, exists) in [
        (token::TOKEN_USER, has_token),
        (
            token::ACCOUNT_USER,
            settings.values.is_true("bootstrapAccount"),
        ),
    ] {
        if exists && users.iter().all(|listed| listed != user) {
            users.push(user.into());
        }
    }
    settings.set_spec(path, users);
}

fn choose_drivers(
    settings: &mut Settings,
    options: &HubOptions,
    context_cluster: &str,
) -> Result<()> {
    let mut drivers = settings.spec().items(DRIVER_LIST).to_vec();
    let position = |drivers: &[Value], name: &str| {
        drivers
            .iter()
            .position(|driver| driver.text("authType") == name)
    };
    if !options.registration_drivers.is_empty() {
        let before = std::mem::take(&mut drivers);
        for name in &options.registration_drivers {
            if position(&drivers, name).is_none() {
                let kept = position(&before, name).and_then(|index| before.get(index));
                drivers.push(kept.cloned().unwrap_or_else(|| json!({"authType": name})));
            }
        }
    }
    let list = |items: &Vec<String>| (!items.is_empty()).then(|| json!(items));
    let given = [
        (
            "csr",
            "autoApprovedIdentities",
            "--auto-approved-csr-identities",
            list(&options.auto_approved_csr_identities),
        ),
        (
            "grpc",
            "autoApprovedIdentities",
            "--auto-approved-grpc-identities",
            list(&options.auto_approved_grpc_identities),
        ),
        (
            "awsirsa",
            "autoApprovedIdentities",
            "--auto-approved-arn-patterns",
            list(&options.auto_approved_arn_patterns),
        ),
        (
            "awsirsa",
            "tags",
            "--aws-resource-tags",
            list(&options.aws_resource_tags),
        ),
        (
            "awsirsa",
            "hubClusterArn",
            "--hub-cluster-arn",
            options.hub_cluster_arn.clone().map(Value::from),
        ),
    ];
    let needs_driver = |flag: &str, name: &str| {
        Failure::bad_input(format!("{flag} needs {name} among --registration-drivers."))
    };
    for (name, field, flag, value) in given {
        let Some(value) = value else { continue };
        let driver = drivers
            .iter_mut()
            .find(|driver| driver.text("authType") == name);
        driver
            .ok_or_else(|| needs_driver(flag, name))?
            .set(&format!("{name}.{field}"), value);
    }
    for driver in drivers
        .iter_mut()
        .filter(|driver| driver.text("authType") == "awsirsa")
    {
        if driver.text("awsirsa.hubClusterArn").is_empty() {
            driver.set("awsirsa.hubClusterArn", context_cluster);
        }
    }
    if position(&drivers, "grpc").is_some() {
        expose_grpc(settings, options)?;
    } else if options.grpc_server.is_some() {
        return Err(needs_driver("--grpc-server", "grpc"));
    }
    if !drivers.is_empty() {
        settings.set_spec(DRIVER_LIST, drivers);
    }
    Ok(())
}

fn expose_grpc(settings: &mut Settings, options: &HubOptions) -> Result<()> {
    let path = "serverConfiguration.endpointsExposure";
    let installed = settings
        .spec()
        .items(path)
        .first()
        .map(|endpoint| endpoint.at("grpc"));
    let is_asked = options.grpc_server.is_some() || options.grpc_endpoint_type.is_some();
    if !is_asked && (installed.is_some() || options.registration_drivers.is_empty()) {
        return Ok(());
    }
    let exposure = options
        .grpc_endpoint_type
        .as_deref()
        .or(installed.and_then(|grpc| grpc.at("type").as_str()))
        .unwrap_or("hostname");
    let host = options
        .grpc_server
        .as_deref()
        .or(installed.and_then(|grpc| grpc.at(exposure).at("host").as_str()));
    if exposure == "hostname" && host.is_none() {
        return Err(Failure::bad_input(
            "The grpc driver needs --grpc-server, or --grpc-endpoint-type loadBalancer.",
        ));
    }
    let address = host.map_or_else(|| json!({}), |host| json!({"host": host}));
    let endpoints = json!([{"protocol": "grpc", "grpc": {"type": exposure, exposure: address}}]);
    settings.set_spec(path, endpoints);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(list: &str) -> Vec<String> {
        list.split(',').map(str::to_owned).collect()
    }

    fn spec(options: &HubOptions) -> Result<Value> {
        let mut settings = Settings::new(&HUB, None, None)?;
        choose_drivers(&mut settings, options, "arn:hub")?;
        Ok(settings.spec().clone())
    }

    #[test]
    fn each_driver_gets_its_own_settings() {
        let options = HubOptions {
            registration_drivers: words("awsirsa,grpc,grpc"),
            aws_resource_tags: words("a=b"),
            auto_approved_grpc_identities: words("me"),
            grpc_server: Some("hub.example:443".into()),
            ..Default::default()
        };
        let spec = spec(&options).unwrap();
        let drivers = json!([
            {"authType": "awsirsa", "awsirsa": {"hubClusterArn": "arn:hub", "tags": ["a=b"]}},
            {"authType": "grpc", "grpc": {"autoApprovedIdentities": ["me"]}},
        ]);
        assert_eq!(*spec.at(DRIVER_LIST), drivers);
        let endpoint = json!({"protocol": "grpc", "grpc": {"type": "hostname", "hostname": {"host": "hub.example:443"}}});
        assert_eq!(
            spec.items("serverConfiguration.endpointsExposure"),
            [endpoint]
        );
    }

    #[test]
    fn a_flag_without_its_driver_is_refused() {
        assert!(
            spec(&HubOptions {
                auto_approved_arn_patterns: words(".*"),
                ..Default::default()
            })
            .is_err()
        );
        assert!(
            spec(&HubOptions {
                registration_drivers: words("grpc"),
                ..Default::default()
            })
            .is_err()
        );
    }
}
