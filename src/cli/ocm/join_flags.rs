//! The flags of `join` that set up the klusterlet.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::flags::SharedArgs;
use crate::ocm;
use crate::ocm::input::{self, InputFile};
use crate::ocm::operator::options::DRIVERS;
use crate::ocm::worker::{JoinOptions, RegistrationOptions, RouteOptions};

// The klusterlet's settings.
#[derive(clap::Args)]
pub(super) struct KlusterletArgs {
    #[command(flatten)]
    route: RouteArgs,
    #[command(flatten)]
    shared: SharedArgs,
    /// Values of upstream's klusterlet chart; they beat the flags
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    klusterlet_values_file: Option<InputFile>,
    /// Run one combined agent pod
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    singleton: Option<bool>,
    /// With hosted, the agents run on this cluster and manage another
    #[arg(short, long, value_parser = ["default", "hosted"], ignore_case = true)]
    mode: Option<String>,
    /// hosted: the kubeconfig of the cluster to manage
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    managed_cluster_kubeconfig: Option<InputFile>,
    /// hosted: use the address in that cluster's cluster-info
    #[arg(long)]
    force_internal_endpoint_lookup_managed: bool,
    #[command(flatten)]
    registration: RegistrationArgs,
}

impl From<KlusterletArgs> for JoinOptions {
    fn from(args: KlusterletArgs) -> Self {
        Self {
            route: args.route.into(),
            shared: args.shared.into(),
            values_file: args.klusterlet_values_file,
            singleton: args.singleton,
            mode: args.mode,
            managed_cluster_kubeconfig: args.managed_cluster_kubeconfig,
            force_internal_endpoint_lookup_managed: args.force_internal_endpoint_lookup_managed,
            registration: args.registration.into(),
        }
    }
}

// How the agents reach the hub.
#[derive(clap::Args)]
struct RouteArgs {
    /// The hub's address; with --hub-context, the one that the agents are to use
    #[arg(long, value_name = "URL", value_parser = server)]
    hub_apiserver: Option<String>,
    /// The hub's CA in base64, as the printed join command has it
    #[arg(long, value_name = "BASE64", value_parser = ca_data)]
    ca_data: Option<InputFile>,
    /// The hub's CA as a PEM file; it beats --ca-data
    #[arg(long, value_name = "FILE", value_parser = ca_file)]
    ca_file: Option<InputFile>,
    /// Have the agents use the address in the hub's cluster-info, as kind needs
    #[arg(long)]
    force_internal_endpoint_lookup: bool,
    /// A proxy through which the agents reach the hub
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
    /// That proxy's CA
    #[arg(long, value_name = "FILE", value_parser = ca_file)]
    proxy_ca_file: Option<InputFile>,
}

impl From<RouteArgs> for RouteOptions {
    fn from(args: RouteArgs) -> Self {
        Self {
            hub_apiserver: args.hub_apiserver,
            ca: args
                .ca_file
                .or(args.ca_data)
                .map(|file| file.text.into_bytes()),
            force_internal_endpoint_lookup: args.force_internal_endpoint_lookup,
            proxy_url: args.proxy_url,
            proxy_ca_file: args.proxy_ca_file,
        }
    }
}

// How the cluster registers.
#[derive(clap::Args)]
struct RegistrationArgs {
    /// The lifetime that the agent asks for its certificate [default: 31536000]
    #[arg(long, value_name = "SECONDS", value_parser = certificate_lifetime)]
    client_cert_expiration_seconds: Option<i32>,
    /// An annotation for the ManagedCluster; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::pair)]
    klusterlet_annotation: Vec<(String, String)>,
    /// How the cluster registers [default: csr]
    #[arg(long, value_name = "DRIVER", value_parser = DRIVERS)]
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
    grpc_server: Option<String>,
    /// grpc: the server's CA [default: read from the hub]
    #[arg(long, value_name = "FILE", value_parser = ca_file)]
    grpc_ca_file: Option<InputFile>,
    /// How add-ons log in to the hub [default: csr]
    #[arg(long, value_name = "WAY", value_parser = ["csr", "token"])]
    addon_kubeclient_registration_auth: Option<String>,
    /// The lifetime of add-ons' tokens [default: the hub's]
    #[arg(long, value_name = "SECONDS")]
    addon_token_expiration_seconds: Option<u32>,
}

impl From<RegistrationArgs> for RegistrationOptions {
    fn from(args: RegistrationArgs) -> Self {
        Self {
            client_cert_expiration_seconds: args.client_cert_expiration_seconds,
            klusterlet_annotation: args.klusterlet_annotation,
            registration_auth: args.registration_auth,
            hub_cluster_arn: args.hub_cluster_arn,
            managed_cluster_arn: args.managed_cluster_arn,
            grpc_server: args.grpc_server,
            grpc_ca_file: args.grpc_ca_file,
            addon_kubeclient_registration_auth: args.addon_kubeclient_registration_auth,
            addon_token_expiration_seconds: args.addon_token_expiration_seconds,
        }
    }
}

fn server(text: &str) -> Result<String, String> {
    match url::Url::parse(text) {
        Ok(url)
            if matches!(url.scheme(), "https" | "http")
                && url.password().is_none()
                && text.contains("://") =>
        {
            Ok(text.to_owned())
        }
        _ => Err("write it as https://HOST:PORT".into()),
    }
}

fn with_certificate(file: InputFile) -> Result<InputFile, String> {
    if ocm::certificates(file.text.as_bytes()).is_empty() {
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
