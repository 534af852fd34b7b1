use super::Session;
use super::changes::{self, Answer};
use super::source::SourceArgs;
use crate::cli::options::{HistoryArgs, InstallArgs};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::install::{self, Prepared};
use crate::redact;
use crate::report::Output;
use crate::stack::{InstallId, Stack};

/// Install or upgrade a stack, and wait until it works
#[derive(clap::Args)]
#[command(mut_arg("rollback_on_failure", |argument| argument.conflicts_with("no_wait")), after_help = "\
Examples:
  hubwright install app.yaml -n shop
  hubwright install cert-manager
  hubwright install ./chart --name web -n shop --set replicas=3 --timeout 10m
  hubwright install manifests/ -R --dry-run")]
pub(super) struct Args {
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    options: InstallArgs,
    #[command(flatten)]
    history: HistoryArgs,
    /// The default. As for Helm, it also holds a chart's post hooks until its workloads are ready
    #[arg(long, hide = true, conflicts_with = "no_wait")]
    wait: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let stack = args.source.load(session, Some(&cluster)).await?;
    install_stack(&args, session, cluster, stack).await
}

pub(super) async fn install_stack(
    args: &Args,
    session: &Session,
    cluster: Cluster,
    stack: Stack,
) -> Result<Output> {
    let history: install::HistoryOptions = args.history.into();
    let mut options: install::Options = args.options.clone().into();
    options.apply.ready_before_hooks = args.wait || history.rollback_on_failure;
    let id = stack.id.clone();
    let timeout = stack.timeout;
    let mut prepared = install::prepare(
        &cluster.until(session.deadline_or(timeout)),
        stack,
        &options,
    )
    .await?;

    prepared.history = history;
    changes::guard_ocm(&cluster, &install::Summary::of(&prepared.plan)).await?;

    let output = if session.globals.dry_run {
        changes::preview(
            &cluster,
            &format!("Installing {id}"),
            &install::Summary::of(&prepared.plan),
        )
    } else {
        changes::confirm_plan(
            session,
            &cluster,
            &format!("Install {id}"),
            &mut prepared,
            Answer::Yes,
        )?;
        // Time at the prompt does not count, so the deadline is asked for again.
        if let Err(failure) = prepared
            .apply(&cluster.until(session.deadline_or(timeout)))
            .await
        {
            return Err(with_way_back(failure, session, &id, &prepared));
        }
        applied(session, &id, &prepared, &options)
    };
    Ok(output
        .with("install", &id)
        .with("dryRun", session.globals.dry_run))
}

/// The last words of an install or a rollback that has succeeded.
pub(super) fn applied(
    session: &Session,
    id: &InstallId,
    prepared: &Prepared,
    options: &install::Options,
) -> Output {
    let mut text = if options.apply.no_wait {
        let status = session.command(&["status", &id.name, "-n", &id.namespace]);
        format!(
            "{} is applied. To see how it is doing:\n  {status}",
            id.name
        )
    } else {
        format!("{} is ready in {}.", id.name, id.namespace)
    };

    let notes = prepared
        .plan
        .installs
        .iter()
        .filter_map(|install| install.notes.as_deref());
    let notes: Vec<String> = notes.map(redact::scrub).collect();
    for note in &notes {
        text = format!("{text}\n\n{}", note.trim_end());
    }
    Output::text(text)
        .with("notes", notes)
        .with("revision", prepared.revision())
}

fn with_way_back(
    failure: Failure,
    session: &Session,
    id: &InstallId,
    prepared: &Prepared,
) -> Failure {
    let Some(number) = prepared.way_back() else {
        return failure;
    };
    let command = session.command(&[
        "rollback",
        &id.name,
        &number.to_string(),
        "-n",
        &id.namespace,
    ]);
    let way_back = format!("To go back to the last revision that worked:\n  {command}");
    let fix = failure
        .fix
        .iter()
        .cloned()
        .chain([way_back])
        .collect::<Vec<_>>()
        .join("\n");
    failure.fix(fix)
}
