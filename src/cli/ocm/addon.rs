//! `addon`.

use std::path::PathBuf;

use super::flags::{Clusters, ManifestArgs, go_switch, placement_name, run_mode};
use super::output::{connect_to_hub, said, save_manifests, writable};
use crate::cli::Session;
use crate::failure::Result;
use crate::ocm::input::{self, InputFile};
use crate::ocm::resources::addon::{self, AddonOptions};
use crate::ocm::resources::template::NewAddon;
use crate::report::Output;

/// Turn the hub's add-ons on or off for clusters, or make one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright addon enable --names config-policy-controller --clusters edge"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: AddonAction,
}

#[derive(clap::Args)]
struct Addons {
    /// The add-ons
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true)]
    names: Vec<String>,
    #[command(flatten)]
    clusters: Clusters,
}

#[derive(clap::Args)]
struct EnableArgs {
    /// Annotations for each ManagedClusterAddOn
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = input::pair)]
    annotate: Vec<(String, String)>,
    /// Labels for each ManagedClusterAddOn
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = input::pair)]
    labels: Vec<(String, String)>,
    /// Configuration objects to apply to the hub, and for the add-on to refer to
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    config_file: Option<InputFile>,
}

#[derive(clap::Subcommand)]
enum AddonAction {
    /// Deploy add-ons to clusters; -n names their namespace there
    #[command(
        after_help = "Examples:\n  hubwright addon enable --names config-policy-controller --clusters edge-1,edge-2"
    )]
    Enable {
        #[command(flatten)]
        which: Addons,
        #[command(flatten)]
        options: EnableArgs,
        /// Also write the manifests to a file
        #[arg(long, value_name = "FILE", value_parser = writable)]
        output_file: Option<PathBuf>,
    },
    /// Remove add-ons from clusters; from every cluster if none is named
    #[command(
        after_help = "Examples:\n  hubwright addon disable --names config-policy-controller --clusters edge-1"
    )]
    Disable(Addons),
    /// Make an add-on of manifests, for clusters to enable
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright addon create logs -f agent.yaml --placement-ref apps/edge")]
    Create(CreateArgs),
}

#[derive(clap::Args)]
struct CreateArgs {
    /// The add-on
    name: String,
    #[command(flatten)]
    files: ManifestArgs,
    /// Its version, which ends the name of its AddOnTemplate
    #[arg(long, default_value = "0.0.1")]
    version: String,
    /// Replace an add-on of the same name
    #[arg(long)]
    overwrite: bool,
    /// Give its agent a certificate for the hub
    #[arg(long)]
    hub_registration: bool,
    /// With that, a ClusterRole for it to have in its cluster's namespace on the hub
    #[arg(long, value_name = "NAME")]
    cluster_role_bind: Option<String>,
    /// Labels for the add-on and its template
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = input::pair)]
    labels: Vec<(String, String)>,
    /// Enable it on the clusters that this placement chooses
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = placement_name)]
    placement_ref: Option<(String, String)>,
}

async fn create(args: CreateArgs, session: &Session) -> Result<Vec<String>> {
    let addon = NewAddon {
        manifests: args.files.read(session).await?,
        name: args.name,
        version: args.version,
        labels: args.labels,
        registers: args.hub_registration,
        cluster_role: args.cluster_role_bind,
        placement: args.placement_ref,
        overwrite: args.overwrite,
    };
    addon
        .create(&connect_to_hub(session).await?, run_mode(session))
        .await
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let mode = run_mode(session);
    let lines = match args.action {
        AddonAction::Enable {
            which,
            options,
            output_file,
        } => {
            let clusters = which.clusters.required()?;
            let options = AddonOptions {
                namespace: session.namespace().map(str::to_owned),
                annotations: options.annotate,
                labels: options.labels,
                config_file: options.config_file,
            };

            let hub = connect_to_hub(session).await?;
            let (lines, objects) =
                addon::enable(&hub, &which.names, &clusters, &options, mode).await?;
            save_manifests(output_file.as_deref(), &objects)?;
            lines
        }
        AddonAction::Create(args) => create(args, session).await?,
        AddonAction::Disable(which) => {
            addon::disable(
                &connect_to_hub(session).await?,
                &which.names,
                &which.clusters.names(),
                mode,
            )
            .await?
        }
    };
    Ok(said(session, lines))
}
