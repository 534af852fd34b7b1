use super::Session;
use super::source::SourceArgs;
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::install::{self, Summary};
use crate::report::Output;

/// Install or upgrade a stack, and wait until it works
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright install app.yaml -n shop
  hubwright install cert-manager
  hubwright install ./chart --name web -n shop --set replicas=3 --timeout 10m
  hubwright install manifests/ -R --dry-run")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    options: install::Options,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let stack = args.source.load(session, Some(&cluster)).await?;
    let (id, timeout) = (stack.id.clone(), stack.timeout);
    let mut prepared = install::prepare(
        &cluster.until(session.deadline_or(timeout)),
        stack,
        &args.options,
    )
    .await?;
    let described = |output: Output| {
        output
            .with("install", &id)
            .with("dryRun", session.globals.dry_run)
    };
    let summary = Summary::of(&prepared.plan);
    if session.globals.dry_run {
        return Ok(described(preview(
            &cluster,
            &format!("Installing {id}"),
            &summary,
        )));
    }
    if session.can_prompt() && !session.globals.yes && summary.changes_anything() {
        confirm(session, &cluster, &format!("Install {id}"), &summary, true)?;
        prepared.confirmed = Some(summary);
    }
    prepared
        .apply(&cluster.until(session.deadline_or(timeout)))
        .await?;

    let mut text = if args.options.apply.no_wait {
        format!(
            "{} is applied. To see how it is doing:\n  {}",
            id.name,
            session.command(&["status", &id.name, "-n", &id.namespace])
        )
    } else {
        format!("{} is ready in {}.", id.name, id.namespace)
    };
    let notes: Vec<_> = prepared
        .plan
        .installs
        .iter()
        .filter_map(|install| install.notes.as_deref())
        .map(crate::redact::scrub)
        .collect();
    notes
        .iter()
        .for_each(|notes| text = format!("{text}\n\n{}", notes.trim_end()));
    Ok(described(Output::text(text)).with("notes", notes))
}

/// The result of a dry run.
pub(super) fn preview(cluster: &Cluster, doing: &str, summary: &Summary) -> Output {
    summary.announce(cluster);
    Output::text(format!(
        "{doing} would:\n{}Nothing was changed.",
        summary.lines()
    ))
}

pub(super) fn confirm(
    session: &Session,
    cluster: &Cluster,
    action: &str,
    summary: &Summary,
    default: bool,
) -> Result<()> {
    let endpoint = cluster.endpoint();
    session.reporter.say(&format!(
        "\n{action} on {} ({}):\n{}",
        endpoint.context,
        endpoint.server,
        summary.lines()
    ));
    if session.confirm("Go ahead?", default)? {
        Ok(())
    } else {
        Err(Failure::new(Exit::Failed, "Declined. Nothing was changed."))
    }
}
