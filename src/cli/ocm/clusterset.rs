//! `clusterset`.

use super::flags::{Clusters, namespace_or_default, run_mode};
use super::output::{connect_to_hub, said};
use crate::cli::Session;
use crate::cli::session::dns_label;
use crate::failure::Result;
use crate::ocm::resources::clusterset;
use crate::report::Output;

/// Put clusters in a set, or bind a set to a namespace
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright clusterset set shops --clusters edge-1,edge-2\n  hubwright clusterset bind shops -n apps"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: SetAction,
}

#[derive(clap::Subcommand)]
enum SetAction {
    /// Move clusters into a set, or add namespaces that its clusters are to have
    #[command(after_help = "Examples:\n  hubwright clusterset set shops --clusters edge-1,edge-2")]
    Set {
        /// The cluster set
        name: String,
        #[command(flatten)]
        clusters: Clusters,
        /// Namespaces to create on every cluster of the set
        #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = dns_label, required_unless_present = "clusters")]
        namespaces: Vec<String>,
    },
    /// Let the placements of a namespace choose from a set
    #[command(after_help = "Examples:\n  hubwright clusterset bind shops --namespace apps")]
    Bind {
        /// The cluster set
        name: String,
    },
    /// Undo bind
    #[command(after_help = "Examples:\n  hubwright clusterset unbind shops --namespace apps")]
    Unbind {
        /// The cluster set
        name: String,
    },
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let hub = &connect_to_hub(session).await?;
    let mode = run_mode(session);
    let lines = match args.action {
        SetAction::Set {
            name,
            clusters,
            namespaces,
        } => clusterset::set(hub, &name, &clusters.names(), &namespaces, mode).await?,
        SetAction::Bind { name } => {
            clusterset::bind(hub, &name, namespace_or_default(session), mode).await?
        }
        SetAction::Unbind { name } => {
            clusterset::unbind(hub, &name, namespace_or_default(session), mode).await?
        }
    };
    Ok(said(session, lines))
}
