use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::{
    EngineArgs, Session, clusteradm, go_switch, manifests, preview, save, with_failures, writable,
};
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::failure::{Failure, Result};
use crate::ocm::fleet::{self, FleetOptions, Member};
use crate::ocm::input::{self, InputFile};
use crate::ocm::join;
use crate::ocm::join_options::JoinOptions;
use crate::ocm::recruit::FleetJoiner;
use crate::ocm::token::{self, TokenOptions};
use crate::report::{self, Output};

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
    join: JoinOptions,
    #[command(flatten)]
    fleet: FleetOptions,
    /// How long each cluster's token is valid [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = token::lifetime, requires = "hub_context", help_heading = "Fleets")]
    token_lifetime: Option<Duration>,
    #[command(flatten)]
    engine: EngineArgs,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let run = args.engine.run(session, args.wait, args.force);
    if let Some(hub) = &args.fleet.hub_context {
        let targets = Targets::choose(&args.fleet, args.cluster_name, session)?;
        let hub = session
            .connect_to(session.kubeconfigs()?.endpoint(Some(hub))?)
            .await?;
        let token = TokenOptions {
            token_lifetime: args.token_lifetime,
            ..Default::default()
        };
        let recruiter = FleetJoiner::new(hub, &args.join, token, run).await?;
        return targets
            .each(&args.fleet, session, async |cluster, name| {
                recruiter.join(cluster, name).await
            })
            .await;
    }
    let token = args
        .hub_token
        .or(args.hub_token_file.map(|file| file.text))
        .or_else(|| std::env::var(TOKEN_VARIABLE).ok());
    let token = token
        .as_deref()
        .map(str::trim)
        .filter(|token| !token.is_empty())
        .ok_or_else(|| {
            Failure::bad_input("The hub's token is missing.").fix(format!(
                "Pass --hub-token, --hub-token-file or --hub-context, or set {TOKEN_VARIABLE}."
            ))
        })?;
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::bad_input(
            "The hub's token must be one word, with nothing else around it.",
        ));
    }
    if args.join.hub_apiserver.is_none() {
        return Err(Failure::bad_input("The hub's address is missing.")
            .fix("Pass --hub-apiserver https://HOST:PORT."));
    }
    let cluster = session.connect().await?;
    let (name, objects) = join::join(
        &cluster,
        &args.cluster_name.unwrap_or_default(),
        token,
        &args.join,
        &run,
    )
    .await?;
    save(
        args.output_file.as_deref(),
        || manifests(&objects, false),
        0o600,
    )?;
    let accept = format!(
        "{} accept --clusters {name}",
        clusteradm::as_invoked(&session.program)
    );
    let text = format!(
        "{}Now run this against the hub:\n\n    {accept}\n\nA hub with the gate ManagedClusterAutoApproval needs no such step.",
        preview(session, &objects)
    );
    Ok(Output::text(text)
        .with("clusterName", name)
        .with("acceptCommand", accept)
        .with("dryRun", run.dry_run))
}

/// The clusters of a command that was given the hub's context.
pub(super) enum Targets {
    /// The current context, with every step shown.
    One(Member),
    Many(Vec<Member>),
}

impl Targets {
    pub fn choose(options: &FleetOptions, name: Option<String>, session: &Session) -> Result<Self> {
        let kubeconfigs = session.kubeconfigs()?;
        if options.is_many() {
            if session.globals.context.is_some() {
                return Err(Failure::bad_input(
                    "--context names one cluster and --contexts several. Use one of them.",
                ));
            }
            return Ok(Self::Many(
                options.members(&kubeconfigs.contexts().collect::<Vec<_>>())?,
            ));
        }
        let context = kubeconfigs
            .endpoint(session.globals.context.as_deref())?
            .context;
        Ok(Self::One(Member {
            name: name.map_or_else(|| fleet::name_for(&context), Ok)?,
            context,
        }))
    }

    pub async fn each(
        self,
        options: &FleetOptions,
        session: &Session,
        work: impl AsyncFn(&Cluster, &str) -> Result<&'static str>,
    ) -> Result<Output> {
        let (members, results) = match self {
            Self::One(member) => {
                let outcome = work(&session.connect().await?, &member.name).await?;
                (vec![member], vec![Ok(outcome)])
            }
            Self::Many(members) => {
                let deadline = || Deadline::after(session.deadline().allowed, &session.interrupt);
                let results = options
                    .each(
                        &members,
                        &session.kubeconfigs()?,
                        &session.events(),
                        deadline,
                        work,
                    )
                    .await;
                (members, results)
            }
        };
        let (mut rows, mut entries, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (Member { context, name }, result) in members.into_iter().zip(results) {
            let outcome = result.as_ref().map_or("failed", |outcome| outcome);
            let error = result
                .as_ref()
                .err()
                .map(|failure| crate::redact::scrub(&failure.message));
            entries.push(
                json!({"context": context, "name": name, "ok": result.is_ok(), "result": outcome, "error": error}),
            );
            rows.push(vec![context.clone(), name, outcome.to_owned()]);
            failures.extend(
                result
                    .err()
                    .map(|failure| (format!("context {context}"), failure)),
            );
        }
        Ok(with_failures(
            session,
            report::table(&["CONTEXT", "CLUSTER", "RESULT"], rows),
            failures,
        )?
        .with("clusters", entries))
    }
}
