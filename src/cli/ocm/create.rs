//! `create`: cluster sets, placements and works.

use serde_json::Value;

use super::flags::{
    Clusters, ManifestArgs, go_switch, namespace_or_default, placement_name, run_mode,
};
use super::output::{connect_to_hub, said, save_manifests, writable};
use crate::cli::Session;
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::ocm::resources::placement::{self, PlacementOptions};
use crate::ocm::resources::work::NewWork;
use crate::ocm::resources::{clusterset, sample_app, selectors};
use crate::report::Output;

/// Create a cluster set, a placement or a work on the hub
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright create clusterset shops\n  hubwright create work web -f web.yaml --clusters edge"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: Creatable,
}

#[derive(clap::Subcommand)]
enum Creatable {
    /// Create an empty cluster set
    #[command(after_help = "Examples:\n  hubwright create clusterset shops")]
    Clusterset {
        /// The cluster set
        name: String,
    },
    /// Create a placement, which chooses clusters
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright create placement two --clustersets shops --count 2 -n apps")]
    Placement {
        /// The placement
        name: String,
        #[command(flatten)]
        options: PlacementArgs,
    },
    /// Send manifests to clusters
    #[command(mut_args = go_switch, after_help = "\
Examples:
  hubwright create work web -f web.yaml --clusters edge-1,edge-2
  hubwright create work web -f manifests/ --placement apps/two --overwrite")]
    Work(WorkArgs),
    /// Create a sample application, for a hub with the argocd add-on
    #[command(after_help = "Examples:\n  hubwright create sampleapp")]
    Sampleapp {
        /// Begins the name of its ApplicationSet
        #[arg(default_value = "sampleapp")]
        name: String,
        /// Also write the manifest to a file
        #[arg(long, value_name = "FILE", value_parser = writable)]
        output_file: Option<std::path::PathBuf>,
    },
}

#[derive(clap::Args)]
struct PlacementArgs {
    /// How many clusters to choose [default: all that match]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true, value_parser = clap::value_parser!(i32).range(0..))]
    count: i32,
    /// Choose among these sets, which must be bound to the namespace
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    clustersets: Vec<String>,
    /// A cluster must match one of these, such as env=prod,'zone in (a,b)'; put terms that must all hold in double quotes
    #[arg(long, value_name = "SELECTORS", value_parser = selectors::selectors)]
    label_selectors: Vec<Value>,
    /// Such as BuiltIn:Steady:3 or AddOn:RESOURCE:SCORE:2
    #[arg(long, value_name = "PRIORITIZER", value_delimiter = ',', value_parser = selectors::prioritizer)]
    prioritizers: Vec<Value>,
    /// Replace a placement of the same name
    #[arg(long)]
    overwrite: bool,
}

impl From<PlacementArgs> for PlacementOptions {
    fn from(args: PlacementArgs) -> Self {
        Self {
            count: args.count,
            clustersets: args.clustersets,
            label_selectors: args
                .label_selectors
                .iter()
                .flat_map(|list| list.items(""))
                .cloned()
                .collect(),
            prioritizers: args.prioritizers,
            overwrite: args.overwrite,
        }
    }
}

#[derive(clap::Args)]
struct WorkArgs {
    /// The work
    name: String,
    #[command(flatten)]
    files: ManifestArgs,
    #[command(flatten)]
    clusters: Clusters,
    /// Send it to the clusters that this placement has chosen
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = placement_name, conflicts_with = "clusters", required_unless_present = "clusters")]
    placement: Option<(String, String)>,
    /// Have the hub follow the placement, with a ManifestWorkReplicaSet
    #[arg(short, long)]
    replicaset: bool,
    /// Replace a work of the same name, and take it from clusters that the placement no longer chooses
    #[arg(long)]
    overwrite: bool,
    /// Return only when each cluster has the objects. To see them work too, use install
    #[arg(long)]
    wait: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let mode = run_mode(session);
    let lines = match args.what {
        Creatable::Clusterset { name } => {
            clusterset::create(&connect_to_hub(session).await?, &name, mode).await?
        }
        Creatable::Placement { name, options } => {
            placement::create(
                &connect_to_hub(session).await?,
                namespace_or_default(session),
                &name,
                &options.into(),
                mode,
            )
            .await?
        }
        Creatable::Sampleapp { name, output_file } => {
            let (line, set) =
                sample_app::create(&connect_to_hub(session).await?, &name, mode).await?;
            save_manifests(output_file.as_deref(), &[set])?;
            vec![line]
        }
        Creatable::Work(args) => create_work(args, session).await?,
    };
    Ok(said(session, lines))
}

async fn create_work(args: WorkArgs, session: &Session) -> Result<Vec<String>> {
    if args.replicaset && args.placement.is_none() {
        return Err(Failure::bad_input("--replicaset needs --placement."));
    }
    let manifests = args.files.read(session).await?;

    let hub = &connect_to_hub(session).await?;
    let work = NewWork {
        hub,
        name: &args.name,
        manifests,
        overwrite: args.overwrite,
        wait: args.wait,
        mode: run_mode(session),
    };
    match args.placement {
        None => work.send_to(&args.clusters.required()?).await,
        Some((namespace, name)) if args.replicaset => {
            work.send_as_replica_set(&namespace, &name).await
        }
        Some((namespace, name)) => work.send_by_placement(&namespace, &name).await,
    }
}
