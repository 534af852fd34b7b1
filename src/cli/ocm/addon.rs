//! `addon`.

use std::path::PathBuf;

use super::flags::{Clusters, run_mode};
use super::output::{connect_to_hub, said, save_manifests, writable};
use crate::cli::Session;
use crate::failure::Result;
use crate::ocm::input::{self, InputFile};
use crate::ocm::resources::addon::{self, AddonOptions};
use crate::report::Output;

/// Turn the hub's add-ons on or off for clusters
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
