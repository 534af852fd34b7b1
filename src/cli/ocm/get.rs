//! `get`.

use super::flags::{Clusters, TokenArgs, go_switch};
use super::init::JoinCommand;
use super::output::connect_to_hub;
use super::{info, listings};
use crate::cli::{Format, Session, revision};
use crate::failure::Result;
use crate::ocm::hub::token::{self, TokenOptions};
use crate::ocm::operator::{HUB, KLUSTERLET};
use crate::report::Output;

/// Show a hub's join token, clusters, sets, placements, works or add-ons, or what an install holds
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright get token\n  hubwright get clusters -o table")]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Print a new token, and the join command
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright get token --token-lifetime 24h\n  hubwright get token -o json")]
    Token {
        #[command(flatten)]
        options: TokenArgs,
        /// clusteradm takes this and writes nothing
        #[arg(long = "output-file", hide = true)]
        _output_file: Option<String>,
    },
    /// List the managed clusters; -o is tree, table, yaml or json
    #[command(after_help = "Examples:\n  hubwright get clusters --clusterset shops -o table")]
    Clusters {
        /// Only those in this set
        #[arg(long, value_name = "NAME")]
        clusterset: Option<String>,
    },
    /// List the cluster sets
    #[command(after_help = "Examples:\n  hubwright get clustersets -o table")]
    Clustersets,
    /// List placements, in all namespaces unless -n names one
    #[command(after_help = "Examples:\n  hubwright get placements -n apps")]
    Placements {
        /// Only this placement
        name: Option<String>,
    },
    /// List the works of clusters; of all if none is named
    #[command(after_help = "Examples:\n  hubwright get works --cluster edge")]
    Works {
        /// Only this work
        name: Option<String>,
        #[command(flatten)]
        clusters: Clusters,
    },
    /// List add-ons, and the clusters that have them
    #[command(after_help = "Examples:\n  hubwright get addon --clusters edge")]
    Addon {
        /// Only these add-ons
        names: Vec<String>,
        #[command(flatten)]
        clusters: Clusters,
    },
    /// Show the hub's operator, components and CRDs
    #[command(after_help = "Examples:\n  hubwright get hub-info")]
    HubInfo,
    /// Show a managed cluster's operator, agents and conditions
    #[command(after_help = "Examples:\n  hubwright get klusterlet-info --context edge")]
    KlusterletInfo,
    #[command(flatten)]
    Install(revision::Get),
}

impl Args {
    pub(super) fn other_formats(&self) -> &'static [Format] {
        match self.what {
            What::Token { .. } | What::HubInfo | What::KlusterletInfo | What::Install(_) => &[],
            _ => &[Format::Tree, Format::Table, Format::Yaml],
        }
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let listing = match args.what {
        What::Token { options, .. } => return get_token(&options.into(), session).await,
        What::Install(what) => return revision::get(&what, session).await,
        What::HubInfo => return info::show(&session.connect().await?, &HUB).await,
        What::KlusterletInfo => {
            return info::show(&session.connect().await?, &KLUSTERLET).await;
        }
        What::Clusters { clusterset } => {
            listings::clusters(&connect_to_hub(session).await?, clusterset.as_deref()).await?
        }
        What::Clustersets => listings::clustersets(&connect_to_hub(session).await?).await?,
        What::Placements { name } => {
            listings::placements(
                &connect_to_hub(session).await?,
                session.namespace(),
                name.as_deref(),
            )
            .await?
        }
        What::Works { name, clusters } => {
            listings::works(
                &clusters.names(),
                name.as_deref(),
                &connect_to_hub(session).await?,
            )
            .await?
        }
        What::Addon { names, clusters } => {
            listings::addons(&connect_to_hub(session).await?, &names, &clusters.names()).await?
        }
    };
    Ok(listing.show(session))
}

async fn get_token(options: &TokenOptions, session: &Session) -> Result<Output> {
    let hub = session.connect().await?;
    let token = if session.globals.dry_run {
        String::new()
    } else {
        token::issue(&hub, options).await?
    };
    let join = JoinCommand {
        session,
        hub: hub.endpoint(),
        token: &token,
        wait: false,
    };
    Ok(join.output(format!(
        "token={token}\nplease log on spoke and run:\n{}",
        join.for_cluster("<cluster_name>")
    )))
}
