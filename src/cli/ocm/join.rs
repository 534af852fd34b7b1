//! `join`.

use std::path::PathBuf;
use std::time::Duration;

use super::capi::CapiArgs;
use super::clusteradm;
use super::flags::{EngineArgs, go_switch};
use super::fleet::{FleetArgs, connect_to_hub_context};
use super::join_flags::KlusterletArgs;
use super::output::{preview, save_manifests, writable};
use super::package::PackageArgs;
use crate::cli::Session;
use crate::failure::{Failure, Result};
use crate::ocm::fleet::FleetJoiner;
use crate::ocm::hub::token::{self, TokenOptions};
use crate::ocm::input::{self, InputFile};
use crate::ocm::worker::{self, Admission, JoinOptions, Joined};
use crate::report::Output;

const TOKEN_VARIABLE: &str = "HUBWRIGHT_HUB_TOKEN";

/// Join this cluster, or a whole fleet, to a hub
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "\
Examples:
  hubwright join --hub-token TOKEN --hub-apiserver https://hub:6443 --ca-file hub.crt --cluster-name edge --wait
  hubwright join --hub-context hub --context edge
  hubwright join --hub-context hub --contexts 'edge-*'")]
pub(crate) struct Args {
    /// The cluster's name on the hub [default with --hub-context: the context's name]
    #[arg(long, value_name = "NAME", value_parser = input::cluster_name, required_unless_present = "hub_context")]
    cluster_name: Option<String>,
    /// The token from init or get token [env: HUBWRIGHT_HUB_TOKEN]
    #[arg(long, value_name = "TOKEN", conflicts_with = "hub_context")]
    hub_token: Option<String>,
    /// A file that holds the token, which keeps it out of the process list
    #[arg(long, value_name = "FILE", value_parser = input::file, conflicts_with_all = ["hub_context", "hub_token"])]
    hub_token_file: Option<InputFile>,
    /// Return only when the agent runs and the hub has heard from it; --hub-context always waits
    #[arg(long)]
    wait: bool,
    /// Allow a downgrade, and with --hub-context, take a cluster from another hub or name
    #[arg(long)]
    force: bool,
    /// Also write the manifests to a file, Secrets included
    #[arg(long, value_name = "FILE", value_parser = writable, conflicts_with = "hub_context")]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    klusterlet: KlusterletArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    /// How long each cluster's token is valid [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = token::lifetime, requires = "hub_context", help_heading = "Fleets")]
    token_lifetime: Option<Duration>,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    package: PackageArgs,
    #[command(flatten)]
    capi: CapiArgs,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let mut options = JoinOptions::from(args.klusterlet);
    let mut run = args.engine.into_run(session);
    run.wait = args.wait;
    run.force = args.force;
    let images = &mut options.shared.images;
    args.package.supply(images, &mut run, session).await?;

    if let Some(hub_context) = &args.fleet.hub_context {
        let targets = args.fleet.targets(args.cluster_name, session)?;
        let hub = connect_to_hub_context(session, hub_context).await?;
        let token = TokenOptions {
            token_lifetime: args.token_lifetime,
            ..TokenOptions::default()
        };
        let joiner = FleetJoiner::new(hub, &options, token, run).await?;
        return targets
            .each(session, async |cluster, name| {
                joiner.join(cluster, name).await
            })
            .await;
    }

    let token = given_token(args.hub_token.or(args.hub_token_file.map(|file| file.text)))?;
    if options.route.hub_apiserver.is_none() {
        return Err(Failure::bad_input("The hub's address is missing.")
            .fix("Pass --hub-apiserver https://HOST:PORT."));
    }
    let cluster = args.capi.connect(session).await?;
    let name = args.cluster_name.unwrap_or_default();
    let joined = worker::join(&cluster, &name, &token, &options, &run).await?;

    save_manifests(args.output_file.as_deref(), &joined.objects)?;
    Ok(next_step(session, &joined))
}

fn given_token(by_flag: Option<String>) -> Result<String> {
    let given = by_flag
        .or_else(|| std::env::var(TOKEN_VARIABLE).ok())
        .unwrap_or_default();
    let token = given.trim();
    if token.is_empty() {
        return Err(
            Failure::bad_input("The hub's token is missing.").fix(format!(
                "Pass --hub-token, --hub-token-file or --hub-context, or set {TOKEN_VARIABLE}."
            )),
        );
    }
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::bad_input(
            "The hub's token must be one word, with nothing else around it.",
        ));
    }
    Ok(token.to_owned())
}

fn next_step(session: &Session, joined: &Joined) -> Output {
    let name = &joined.name;
    let accept = format!(
        "{} accept --clusters {name}",
        clusteradm::as_invoked(&session.program)
    );
    let advice = match joined.admission {
        Admission::Accepted => format!("The hub has accepted {name}."),
        Admission::Pending => format!("Now run this against the hub:\n\n    {accept}"),
        Admission::Unknown => {
            format!(
                "Unless the hub approves clusters by itself, now run this against it:\n\n    {accept}"
            )
        }
    };

    Output::text(preview(session, &joined.objects) + &advice)
        .with("clusterName", name)
        .with("acceptCommand", accept)
        .with("dryRun", session.globals.dry_run)
}
