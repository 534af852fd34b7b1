//! `unjoin` and `clean`.

use super::flags::{go_switch, run_mode};
use super::fleet::{FleetArgs, connect_to_hub_context};
use super::output::said;
use crate::cli::Session;
use crate::cluster::Cluster;
use crate::deletion::ocm::agent::IfInUse;
use crate::failure::Result;
use crate::ocm::operator::Extent;
use crate::ocm::worker::{self, UnjoinOptions};
use crate::ocm::{self, RunMode, hub, input};
use crate::report::Output;

#[derive(clap::Args)]
struct Purge {
    /// Also remove the operator and its CRD [default: true]
    #[arg(long, action = clap::ArgAction::SetTrue, default_value = "true")]
    purge_operator: bool,
    /// clusteradm takes this and writes nothing
    #[arg(long = "output-file", hide = true)]
    _output_file: Option<String>,
}

impl Purge {
    fn extent(&self) -> Extent {
        if self.purge_operator {
            Extent::PurgeOperator
        } else {
            Extent::KeepOperator
        }
    }
}

/// Remove a cluster's klusterlet, unless it still runs work from the hub
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "\
Examples:
  hubwright unjoin --cluster-name edge
  hubwright unjoin --context edge --hub-context hub
  hubwright unjoin --contexts 'edge-*' --hub-context hub --dry-run")]
pub(crate) struct Unjoin {
    /// The cluster's name on the hub [default with --hub-context: the context's name]
    #[arg(long, value_name = "NAME", value_parser = input::cluster_name, required_unless_present = "hub_context")]
    cluster_name: Option<String>,
    /// Remove the agent although works remain, and leave what they deployed running
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    purge: Purge,
    #[command(flatten)]
    fleet: FleetArgs,
}

pub(super) async fn unjoin(args: Unjoin, session: &Session) -> Result<Output> {
    let options = UnjoinOptions {
        extent: args.purge.extent(),
        if_in_use: if args.force {
            IfInUse::Abandon
        } else {
            IfInUse::Refuse
        },
        mode: run_mode(session),
    };
    let Some(hub_context) = &args.fleet.hub_context else {
        let name = args.cluster_name.unwrap_or_default();
        let outcome = unjoin_one(&session.connect().await?, None, &name, options).await?;
        return Ok(
            said(session, vec![format!("Cluster {name}: {outcome}")]).with("result", outcome)
        );
    };

    let targets = args.fleet.targets(args.cluster_name, session)?;
    let hub = connect_to_hub_context(session, hub_context)
        .await
        .map_err(|failure| {
            failure.fix(
                "If the hub is gone, leave out --hub-context: the agent can be removed without it.",
            )
        })?;
    ocm::require_hub(&hub).await?;
    targets
        .each(session, async |cluster, name| {
            unjoin_one(cluster, Some(&hub.on_behalf_of(cluster)), name, options).await
        })
        .await
}

async fn unjoin_one(
    cluster: &Cluster,
    hub: Option<&Cluster>,
    name: &str,
    options: UnjoinOptions,
) -> Result<&'static str> {
    let was_joined = worker::Unjoin {
        cluster,
        hub,
        name,
        options,
    }
    .run()
    .await?;
    Ok(match options.mode {
        _ if !was_joined => "not joined",
        RunMode::DryRun => "would be unjoined",
        RunMode::Write => "unjoined",
    })
}

/// Remove the hub and all of its data, unless a cluster is still available or has works
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "Examples:\n  hubwright clean --dry-run\n  hubwright clean")]
pub(crate) struct Clean {
    /// The ClusterManager to delete
    #[arg(long, default_value = "cluster-manager")]
    name: String,
    #[command(flatten)]
    purge: Purge,
}

pub(super) async fn clean(args: Clean, session: &Session) -> Result<Output> {
    let mode = run_mode(session);
    hub::clean::clean(
        &session.connect().await?,
        &args.name,
        args.purge.extent(),
        mode,
    )
    .await?;

    let line = match mode {
        RunMode::DryRun => "The hub would be removed",
        RunMode::Write => "The multicluster hub control plane has been clean up successfully!",
    };
    Ok(said(session, vec![line.into()]))
}
