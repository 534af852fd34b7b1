//! `init`.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::clusteradm;
use super::flags::{EngineArgs, SharedArgs, TokenArgs, go_switch};
use super::output::{preview, save, save_manifests, writable};
use super::package::PackageArgs;
use super::singleton::SingletonArgs;
use crate::cli::Session;
use crate::cluster::Endpoint;
use crate::failure::Result;
use crate::ocm::RunMode;
use crate::ocm::hub::{self, DriverOptions, HubOptions, token};
use crate::ocm::input::{self, InputFile};
use crate::ocm::operator::options::DRIVERS;
use crate::report::Output;
use crate::text;

/// Make this cluster an Open Cluster Management hub, and print the command that joins it
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "\
Examples:
  hubwright init --wait
  hubwright init --wait --feature-gates ManagedClusterAutoApproval=true --output-join-command-file join.sh
  hubwright init --image-registry mirror.example/ocm --image-pull-credential-file config.json
  hubwright init --wait --package ocm.tar --image-registry registry.example.com/mirror")]
pub(crate) struct Args {
    /// Return only when the hub is usable
    #[arg(long)]
    wait: bool,
    /// Skip preflight, and allow a downgrade
    #[arg(long)]
    force: bool,
    /// Also write the join command to a file, to run as: sh FILE CLUSTER
    #[arg(long, value_name = "FILE", value_parser = writable)]
    output_join_command_file: Option<PathBuf>,
    /// Also write the manifests to a file, Secrets included
    #[arg(long, value_name = "FILE", value_parser = writable)]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    hub: HubArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    package: PackageArgs,
    #[command(flatten)]
    singleton: SingletonArgs,
}

// The hub's settings.
#[derive(clap::Args)]
struct HubArgs {
    #[command(flatten)]
    token: TokenArgs,
    #[command(flatten)]
    shared: SharedArgs,
    /// Values of upstream's cluster-manager chart; they beat the flags
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    cluster_manager_values_file: Option<InputFile>,
    #[command(flatten)]
    drivers: DriverArgs,
}

impl From<HubArgs> for HubOptions {
    fn from(args: HubArgs) -> Self {
        Self {
            token: args.token.into(),
            shared: args.shared.into(),
            values_file: args.cluster_manager_values_file,
            drivers: args.drivers.into(),
        }
    }
}

// How clusters may register.
#[derive(clap::Args)]
struct DriverArgs {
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

impl From<DriverArgs> for DriverOptions {
    fn from(args: DriverArgs) -> Self {
        Self {
            registration_drivers: args.registration_drivers,
            auto_approved_csr_identities: args.auto_approved_csr_identities,
            auto_approved_grpc_identities: args.auto_approved_grpc_identities,
            auto_approved_arn_patterns: args.auto_approved_arn_patterns,
            hub_cluster_arn: args.hub_cluster_arn,
            aws_resource_tags: args.aws_resource_tags,
            grpc_server: args.grpc_server,
            grpc_endpoint_type: args.grpc_endpoint_type,
        }
    }
}

/// The join command, up to the cluster's name. Scripts cut it by position, so the order of words is fixed.
pub(super) struct JoinCommand<'a> {
    pub session: &'a Session,
    pub hub: &'a Endpoint,
    pub token: &'a str,
    pub wait: bool,
}

impl JoinCommand<'_> {
    fn ca_data(&self) -> Option<String> {
        self.hub.ca.as_ref().map(|ca| BASE64.encode(ca))
    }

    pub fn for_cluster(&self, name: &str) -> String {
        // Upstream's binary has no such flag, and may be the one that runs this.
        let ca = if clusteradm::is_the_name(&self.session.program) {
            None
        } else {
            self.ca_data()
        };
        let mut words = vec![
            "join",
            "--hub-token",
            self.token,
            "--hub-apiserver",
            &self.hub.server,
        ];
        words.extend(ca.iter().flat_map(|ca| ["--ca-data", ca]));
        words.extend(self.wait.then_some("--wait"));
        format!(
            "{} {} --cluster-name {name}",
            clusteradm::as_invoked(&self.session.program),
            text::shell_words(words)
        )
    }

    pub fn output(&self, text: String) -> Output {
        Output::text(text)
            .with("hub-token", self.token)
            .with("hub-apiserver", &self.hub.server)
            .with("caData", self.ca_data())
            .with("joinCommand", self.for_cluster("<cluster_name>"))
            .with("dryRun", self.session.globals.dry_run)
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let mut options = HubOptions::from(args.hub);
    let mut run = args.engine.into_run(session);
    run.wait = args.wait;
    run.force = args.force;
    if args.force {
        run.install.preflight.skip.push("all".to_owned());
    }
    if args.singleton.singleton {
        return args.singleton.install(&run, session).await;
    }
    if args.singleton.has_values() {
        session
            .reporter
            .say("! --values, --set and their kin are for --singleton, and are ignored.");
    }
    let images = &mut options.shared.images;
    args.package.supply(images, &mut run, session).await?;

    let cluster = session.connect().await?;
    let objects = hub::init(&cluster, &options, &run).await?;
    let token = match run.mode {
        RunMode::DryRun => String::new(),
        RunMode::Write => token::issue(&cluster, &options.token).await?,
    };
    let join = JoinCommand {
        session,
        hub: cluster.endpoint(),
        token: &token,
        wait: args.wait,
    };

    save_manifests(args.output_file.as_deref(), &objects)?;
    // A dry run has no token, and must not replace a file that has one.
    if let Some(path) = &args.output_join_command_file
        && run.mode == RunMode::Write
    {
        save(path, &join.for_cluster("$1"), 0o700)?;
    }

    Ok(join.output(preview(session, &objects) + &closing_words(&join, run.mode)))
}

/// Scripts pick out the one line that has the program's name, so the others must not have it.
fn closing_words(join: &JoinCommand<'_>, mode: RunMode) -> String {
    let opening = match mode {
        RunMode::DryRun => "This was a dry run, and nothing was changed.",
        RunMode::Write => "The multicluster hub control plane has been initialized successfully!",
    };
    format!(
        "{opening}\n\nTo join a cluster to this hub, run this against that cluster:\n\n    {}\n\nReplace <cluster_name> with a name of your choice, such as cluster1.",
        join.for_cluster("<cluster_name>"),
    )
}
