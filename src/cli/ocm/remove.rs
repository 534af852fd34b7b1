use super::join::Targets;
use super::{Session, go_switch, said};
use crate::failure::Result;
use crate::ocm::fleet::FleetOptions;
use crate::ocm::{self, input};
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
    #[command(flatten)]
    purge: Purge,
    #[command(flatten)]
    fleet: FleetOptions,
}

pub(super) async fn unjoin(args: Unjoin, session: &Session) -> Result<Output> {
    let (purge, dry_run) = (args.purge.purge_operator, session.globals.dry_run);
    let outcome = |found| match (found, dry_run) {
        (false, _) => "not joined",
        (true, true) => "would be unjoined",
        (true, false) => "unjoined",
    };
    let Some(hub) = &args.fleet.hub_context else {
        let name = args.cluster_name.unwrap_or_default();
        let found =
            ocm::unjoin::unjoin(&session.connect().await?, None, &name, purge, dry_run).await?;
        return Ok(
            said(session, vec![format!("Cluster {name}: {}", outcome(found))])
                .with("result", outcome(found)),
        );
    };
    let targets = Targets::choose(&args.fleet, args.cluster_name, session)?;
    let hub = session
        .connect_to(session.kubeconfigs()?.endpoint(Some(hub))?)
        .await?;
    ocm::require_hub(&hub).await?;
    let work = async |cluster: &crate::cluster::Cluster, name: &str| {
        ocm::unjoin::unjoin(
            cluster,
            Some(&hub.on_behalf_of(cluster)),
            name,
            purge,
            dry_run,
        )
        .await
        .map(outcome)
    };
    targets.each(&args.fleet, session, work).await
}

/// Remove the hub and all of its data, unless a cluster is still available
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
    let dry_run = session.globals.dry_run;
    ocm::clean::clean(
        &session.connect().await?,
        &args.name,
        args.purge.purge_operator,
        dry_run,
    )
    .await?;
    let line = if dry_run {
        "The hub would be removed"
    } else {
        "The multicluster hub control plane has been clean up successfully!"
    };
    Ok(said(session, vec![line.into()]))
}
