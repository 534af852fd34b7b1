//! `delete`: the join token, cluster sets and works.

use super::flags::{Clusters, go_switch, namespace_or_default, run_mode};
use super::output::{connect_to_hub, said};
use crate::cli::Session;
use crate::deletion::ocm::works::Finalizers;
use crate::failure::{Failure, Result};
use crate::ocm::hub::token;
use crate::ocm::resources::clusterset;
use crate::ocm::resources::withdraw::Withdrawal;
use crate::report::Output;

/// Delete a cluster set, a work or the join token from the hub
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright delete token\n  hubwright delete work web --cluster edge"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: Deletable,
}

#[derive(clap::Subcommand)]
enum Deletable {
    /// Make every join token worthless; clusters that have joined are not affected
    #[command(after_help = "Examples:\n  hubwright delete token")]
    Token,
    /// Delete a cluster set that no namespace is bound to
    #[command(after_help = "Examples:\n  hubwright delete clusterset shops")]
    Clusterset {
        /// The cluster set
        name: String,
    },
    /// Delete a work, and with it what it deployed
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright delete work web --clusters edge-1,edge-2\n  hubwright delete work web --replicaset -n apps")]
    Work(WorkArgs),
}

#[derive(clap::Args)]
struct WorkArgs {
    /// The work
    name: String,
    #[command(flatten)]
    clusters: Clusters,
    /// Delete the ManifestWorkReplicaSet of this name, in the namespace of -n
    #[arg(short, long)]
    replicaset: bool,
    /// Remove its finalizers too; what it deployed may then stay on the cluster
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let lines = match args.what {
        Deletable::Token => vec![delete_token(session).await?.to_owned()],
        Deletable::Clusterset { name } => {
            clusterset::delete(&connect_to_hub(session).await?, &name, run_mode(session)).await?
        }
        Deletable::Work(args) => delete_work(&args, session).await?,
    };
    Ok(said(session, lines))
}

async fn delete_token(session: &Session) -> Result<&'static str> {
    if token::revoke(&session.connect().await?, run_mode(session)).await? {
        Ok("The token is deleted. Run init again for a new one.")
    } else {
        Ok("The token is already deleted.")
    }
}

async fn delete_work(args: &WorkArgs, session: &Session) -> Result<Vec<String>> {
    let clusters = args.clusters.names();
    if clusters.is_empty() != args.replicaset {
        return Err(Failure::bad_input(
            "Name a cluster with --clusters, or else add --replicaset.",
        ));
    }

    let withdrawal = Withdrawal {
        hub: &connect_to_hub(session).await?,
        name: &args.name,
        finalizers: if args.force {
            Finalizers::Remove
        } else {
            Finalizers::Await
        },
        mode: run_mode(session),
    };
    if args.replicaset {
        withdrawal
            .of_replica_set(namespace_or_default(session))
            .await
    } else {
        withdrawal.of_clusters(&clusters).await
    }
}
