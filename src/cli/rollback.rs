use super::Session;
use super::changes::{self, Answer};
use super::fleet_flags::{FleetArgs, WaveArgs};
use super::session::dns_label;
use crate::cli::options::{HistoryArgs, InstallArgs};
use crate::failure::Result;
use crate::install::{Summary, rollback};
use crate::release::store;
use crate::report::Output;

/// Go back to the last revision seen working, or to the one that is named
#[derive(Clone, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(
    mut_arg("rollback_on_failure", |argument| argument.hide(true)),
    mut_arg("waves", |argument| argument.conflicts_with("no_wait")),
    after_help = "\
Examples:
  hubwright rollback web
  hubwright rollback web 3 -n shop --dry-run"
)]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    pub name: String,
    /// A number from `hubwright history` [default: the last revision seen working]
    pub revision: Option<u32>,
    #[command(flatten)]
    pub options: InstallArgs,
    #[command(flatten)]
    history: HistoryArgs,
    /// The default. As for Helm, it also holds a chart's post hooks until its workloads are ready
    #[arg(long, hide = true, conflicts_with = "no_wait")]
    wait: bool,
    #[command(flatten)]
    #[serde(skip)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    #[serde(skip)]
    pub waves: WaveArgs,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let record = store::installed(&cluster, session.namespace(), &args.name).await?;
    let id = &record.id;
    if session.namespace().is_none() {
        store::check_unambiguous(&cluster, id)?;
    }

    let mut options: crate::install::Options = args.options.into();
    options.apply.ready_before_hooks = args.wait;
    // As for Helm, revision 0 stands for none.
    let number = args.revision.filter(|number| *number > 0);
    let mut prepared = rollback::prepare(&cluster, &record, number, &options).await?;
    prepared.history = args.history.into();
    prepared.author = session.author();
    changes::guard_ocm(&cluster, &Summary::of(&prepared.plan)).await?;
    let target = prepared.restores().unwrap_or_default();
    let output = if session.globals.dry_run {
        changes::preview(
            &cluster,
            &format!("Rolling {id} back to revision {target}"),
            &Summary::of(&prepared.plan),
        )
    } else {
        let action = format!("Roll {id} back to revision {target}");
        changes::confirm_plan(session, &cluster, &action, &mut prepared, Answer::Yes)?;
        prepared.apply(&cluster.until(session.deadline())).await?;

        let mut output = super::install::applied(session, id, &prepared, &options);
        output.text = format!("Rolled back to revision {target}. {}", output.text);
        output
    };
    Ok(output
        .with("install", id)
        .with("restores", target)
        .with("dryRun", session.globals.dry_run))
}
