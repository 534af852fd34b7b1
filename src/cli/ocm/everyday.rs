//! The commands that change a running hub: cluster sets, placements, works, add-ons and the token.

use std::path::PathBuf;

use super::{Clusters, Session, connect_to_hub, go_switch, manifests, said, save, writable};
use crate::cli::session::dns_label;
use crate::cli::source::SourceArgs;
use crate::failure::{Failure, Result};
use crate::ocm::addon::{self, AddonOptions};
use crate::ocm::placement::{self, PlacementOptions};
use crate::ocm::work::{self, Work};
use crate::ocm::{clusterset, token};
use crate::report::Output;

/// As in clusteradm, the context's namespace plays no part.
fn namespace(session: &Session) -> &str {
    session.namespace().unwrap_or("default")
}

/// Create a cluster set, a placement or a work on the hub
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright create clusterset shops\n  hubwright create work web -f web.yaml --clusters edge"
)]
pub(crate) struct Create {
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
        options: PlacementOptions,
    },
    /// Send manifests to clusters
    #[command(mut_args = go_switch, after_help = "\
Examples:
  hubwright create work web -f web.yaml --clusters edge-1,edge-2
  hubwright create work web -f manifests/ --placement apps/two --overwrite")]
    Work(NewWork),
}

#[derive(clap::Args)]
struct NewWork {
    /// The work
    name: String,
    /// Files, folders or URLs with the manifests, or - for standard input
    #[arg(
        short,
        long,
        value_name = "FILE",
        value_delimiter = ',',
        required = true
    )]
    filename: Vec<String>,
    /// Read the folders below a folder too [default: true]
    #[arg(short = 'R', long, action = clap::ArgAction::SetTrue, default_value = "true")]
    recursive: bool,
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
}

fn placement_name(text: &str) -> Result<(String, String), String> {
    let (namespace, name) = text.split_once('/').ok_or("write it as NAMESPACE/NAME")?;
    Ok((dns_label(namespace)?, name.to_owned()))
}

pub(super) async fn create(args: Create, session: &Session) -> Result<Output> {
    let dry_run = session.globals.dry_run;
    let lines = match args.what {
        Creatable::Clusterset { name } => {
            clusterset::create(&connect_to_hub(session).await?, &name, dry_run).await?
        }
        Creatable::Placement { name, options } => {
            placement::create(
                &connect_to_hub(session).await?,
                namespace(session),
                &name,
                &options,
                dry_run,
            )
            .await?
        }
        Creatable::Work(args) => create_work(args, session).await?,
    };
    Ok(said(session, lines))
}

async fn create_work(args: NewWork, session: &Session) -> Result<Vec<String>> {
    if args.replicaset && args.placement.is_none() {
        return Err(Failure::bad_input("--replicaset needs --placement."));
    }
    let stack = SourceArgs::of(args.filename, args.recursive)
        .load(session, None)
        .await?;
    let manifests = stack.objects().map(|object| object.value.clone()).collect();
    let hub = &connect_to_hub(session).await?;
    let work = Work {
        hub,
        name: &args.name,
        manifests,
        overwrite: args.overwrite,
        dry_run: session.globals.dry_run,
    };
    match args.placement {
        None => work.send_to(&args.clusters.required()?).await,
        Some((namespace, name)) if args.replicaset => {
            work.send_as_replica_set(&namespace, &name).await
        }
        Some((namespace, name)) => work.send_by_placement(&namespace, &name).await,
    }
}

/// Delete a cluster set, a work or the join token from the hub
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright delete token\n  hubwright delete work web --cluster edge"
)]
pub(crate) struct Delete {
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
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright delete work web --clusters edge-1,edge-2")]
    Work {
        /// The work
        name: String,
        #[command(flatten)]
        clusters: Clusters,
        /// Remove its finalizers too; what it deployed may then stay on the cluster
        #[arg(long)]
        force: bool,
    },
}

pub(super) async fn delete(args: Delete, session: &Session) -> Result<Output> {
    let dry_run = session.globals.dry_run;
    let lines = match args.what {
        Deletable::Token => match token::revoke(&session.connect().await?, dry_run).await? {
            true => vec!["The token is deleted. Run init again for a new one.".into()],
            false => vec!["The token is already deleted.".into()],
        },
        Deletable::Clusterset { name } => {
            clusterset::delete(&connect_to_hub(session).await?, &name, dry_run).await?
        }
        Deletable::Work {
            name,
            clusters,
            force,
        } => {
            let clusters = clusters.required()?;
            work::delete(
                &connect_to_hub(session).await?,
                &name,
                &clusters,
                force,
                dry_run,
            )
            .await?
        }
    };
    Ok(said(session, lines))
}

/// Put clusters in a set, or bind a set to a namespace
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright clusterset set shops --clusters edge-1,edge-2\n  hubwright clusterset bind shops -n apps"
)]
pub(crate) struct Clusterset {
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

pub(super) async fn clusterset(args: Clusterset, session: &Session) -> Result<Output> {
    let (hub, dry_run) = (&connect_to_hub(session).await?, session.globals.dry_run);
    let lines = match args.action {
        SetAction::Set {
            name,
            clusters,
            namespaces,
        } => clusterset::set(hub, &name, &clusters.names(), &namespaces, dry_run).await?,
        SetAction::Bind { name } => {
            clusterset::bind(hub, &name, namespace(session), dry_run).await?
        }
        SetAction::Unbind { name } => {
            clusterset::unbind(hub, &name, namespace(session), dry_run).await?
        }
    };
    Ok(said(session, lines))
}

/// Turn the hub's add-ons on or off for clusters
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright addon enable --names config-policy-controller --clusters edge"
)]
pub(crate) struct Addon {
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
        options: AddonOptions,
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

pub(super) async fn addon(args: Addon, session: &Session) -> Result<Output> {
    let dry_run = session.globals.dry_run;
    let lines = match args.action {
        AddonAction::Enable {
            which,
            options,
            output_file,
        } => {
            let clusters = which.clusters.required()?;
            let hub = connect_to_hub(session).await?;
            let (lines, objects) = addon::enable(
                &hub,
                &which.names,
                &clusters,
                session.namespace(),
                &options,
                dry_run,
            )
            .await?;
            save(output_file.as_deref(), || manifests(&objects, false), 0o600)?;
            lines
        }
        AddonAction::Disable(which) => {
            addon::disable(
                &connect_to_hub(session).await?,
                &which.names,
                &which.clusters.names(),
                dry_run,
            )
            .await?
        }
    };
    Ok(said(session, lines))
}
