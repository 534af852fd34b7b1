//! The flags of `join`, and what those about registration set in the Klusterlet.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::input::{self, InputFile};
use super::settings::{Settings, SharedOptions};
use super::{hub, hub_access};
use crate::manifest::Json;

const ANNOTATION_PREFIX: &str = "agent.open-cluster-management.io/";

#[derive(Clone, Default, clap::Args)]
pub(crate) struct JoinOptions {
    /// The hub's address; with --hub-context, the one that the agents are to use
    #[arg(long, value_name = "URL", value_parser = server)]
    pub hub_apiserver: Option<String>,
    /// The hub's CA in base64, as the printed join command has it
    #[arg(long, value_name = "BASE64", value_parser = ca_data)]
    ca_data: Option<InputFile>,
    /// The hub's CA as a PEM file; it beats --ca-data
    #[arg(long, value_name = "FILE", value_parser = ca_file)]
    ca_file: Option<InputFile>,
    /// Have the agents use the address in the hub's cluster-info, as kind needs
    #[arg(long)]
    pub(super) force_internal_endpoint_lookup: bool,
    /// A proxy through which the agents reach the hub
    #[arg(long, value_name = "URL")]
    pub(super) proxy_url: Option<String>,
    /// That proxy's CA
    #[arg(long, value_name = "FILE", value_parser = ca_file)]
    pub(super) proxy_ca_file: Option<InputFile>,
    #[command(flatten)]
    pub(super) shared: SharedOptions,
    /// Values of upstream's klusterlet chart; they beat the flags
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    pub(super) klusterlet_values_file: Option<InputFile>,
    /// Run one combined agent pod
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub(super) singleton: Option<bool>,
    /// With hosted, the agents run on this cluster and manage another
    #[arg(short, long, value_parser = ["default", "hosted"], ignore_case = true)]
    pub(super) mode: Option<String>,
    /// hosted: the kubeconfig of the cluster to manage
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    pub(super) managed_cluster_kubeconfig: Option<InputFile>,
    /// hosted: use the address in that cluster's cluster-info
    #[arg(long)]
    pub(super) force_internal_endpoint_lookup_managed: bool,
    /// The lifetime that the agent asks for its certificate [default: 31536000]
    #[arg(long, value_name = "SECONDS", value_parser = certificate_lifetime)]
    client_cert_expiration_seconds: Option<i32>,
    /// An annotation for the ManagedCluster; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::pair)]
    klusterlet_annotation: Vec<(String, String)>,
    /// How the cluster registers [default: csr]
    #[arg(long, value_name = "DRIVER", value_parser = hub::DRIVERS)]
    registration_auth: Option<String>,
    /// awsirsa: the hub's ARN
    #[arg(
        long,
        value_name = "ARN",
        required_if_eq("registration_auth", "awsirsa")
    )]
    hub_cluster_arn: Option<String>,
    /// awsirsa: this cluster's ARN [default: the name of the context's cluster]
    #[arg(long, value_name = "ARN")]
    managed_cluster_arn: Option<String>,
    /// grpc: the server's address
    #[arg(
        long,
        value_name = "HOST:PORT",
        required_if_eq("registration_auth", "grpc")
    )]
    pub(super) grpc_server: Option<String>,
    /// grpc: the server's CA [default: read from the hub]
    #[arg(long, value_name = "FILE", value_parser = ca_file)]
    pub(super) grpc_ca_file: Option<InputFile>,
    /// How add-ons log in to the hub [default: csr]
    #[arg(long, value_name = "WAY", value_parser = ["csr", "token"])]
    addon_kubeclient_registration_auth: Option<String>,
    /// The lifetime of add-ons' tokens [default: the hub's]
    #[arg(long, value_name = "SECONDS")]
    addon_token_expiration_seconds: Option<u32>,
}

fn server(text: &str) -> Result<String, String> {
    let fits = |url: url::Url| {
        matches!(url.scheme(), "https" | "http") && url.password().is_none() && text.contains("://")
    };
    if text.parse().is_ok_and(fits) {
        Ok(text.to_owned())
    } else {
        Err("write it as https://HOST:PORT".into())
    }
}

fn with_certificate(file: InputFile) -> Result<InputFile, String> {
    if hub_access::certificates(file.text.as_bytes()).is_empty() {
        Err("it holds no PEM certificate".into())
    } else {
        Ok(file)
    }
}

fn ca_file(name: &str) -> Result<InputFile, String> {
    with_certificate(input::file(name)?)
}

fn ca_data(data: &str) -> Result<InputFile, String> {
    let text = BASE64
        .decode(data.trim())
        .ok()
        .and_then(|pem| String::from_utf8(pem).ok());
    with_certificate(InputFile {
        name: "--ca-data".into(),
        text: text.ok_or("it is not base64, or was cut short")?,
    })
}

fn certificate_lifetime(text: &str) -> Result<i32, String> {
    text.parse()
        .ok()
        .filter(|seconds| *seconds == 0 || *seconds >= 3600)
        .ok_or_else(|| "it must be 0 or from 3600 to 2147483647".into())
}

impl JoinOptions {
    pub(super) fn ca(&self) -> Option<Vec<u8>> {
        self.ca_file
            .as_ref()
            .or(self.ca_data.as_ref())
            .map(|file| file.text.clone().into_bytes())
    }
}

pub(super) fn choose_registration(
    settings: &mut Settings,
    options: &JoinOptions,
    context_cluster: &str,
) {
    let section = settings.values.map_mut("spec.registrationConfiguration");
    // A default is written only over another value, where leaving the field out might not remove it.
    let mut set = |key: &str, value: Value, is_default: bool| {
        if !is_default || section.contains_key(key) {
            section.insert(key.to_owned(), value);
        }
    };
    if let Some(seconds) = options.client_cert_expiration_seconds {
        set("clientCertExpirationSeconds", seconds.into(), seconds == 0);
    }
    if let Some(driver) = options.registration_auth.as_deref() {
        let mut chosen = json!({"authType": driver});
        if driver == "awsirsa" {
            let own = options
                .managed_cluster_arn
                .as_deref()
                .unwrap_or(context_cluster);
            chosen.set(
                "awsIrsa",
                json!({"hubClusterArn": options.hub_cluster_arn, "managedClusterArn": own}),
            );
        }
        set("registrationDriver", chosen, driver == "csr");
    }
    if let Some(way) = options.addon_kubeclient_registration_auth.as_deref() {
        let mut chosen = json!({"authType": way});
        if let Some(seconds) = options
            .addon_token_expiration_seconds
            .filter(|seconds| *seconds > 0)
        {
            chosen.set("token.expirationSeconds", seconds);
        }
        set("addOnKubeClientRegistrationDriver", chosen, way == "csr");
    }
    for (key, value) in &options.klusterlet_annotation {
        let key = format!(
            "{ANNOTATION_PREFIX}{}",
            key.strip_prefix(ANNOTATION_PREFIX).unwrap_or(key)
        );
        settings
            .values
            .map_mut("spec.registrationConfiguration.clusterAnnotations")
            .insert(key, value.as_str().into());
    }
}
