use super::Session;
use super::changes::{agreed_for_fleet, confirm_deletion, guard_ocm, preview};
use super::fleet_flags::{FleetArgs, WaveArgs};
use super::session::dns_label;
use crate::deletion::{Intent, KeepReason, Kept, names};
use crate::failure::{Failure, Result};
use crate::install::{Hooks, Summary, Uninstall};
use crate::release::store;
use crate::report::Output;
use crate::stack::InstallId;
use crate::{text, wait};

/// Remove an install
#[derive(Clone, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(after_help = "\
Examples:
  hubwright uninstall web
  hubwright uninstall web -n shop --purge --yes")]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    pub name: String,
    /// Also delete its CRDs, PVCs and namespaces, and the data in them
    #[arg(long)]
    pub purge: bool,
    /// Succeed if there is no such install
    #[arg(long)]
    pub ignore_not_found: bool,
    /// Do not run a chart's delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// The default; accepted as a habit from Helm
    #[arg(long, hide = true)]
    wait: bool,
    #[command(flatten)]
    #[serde(skip)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    #[serde(skip)]
    pub waves: WaveArgs,
}

pub(super) fn require_way_to_ask(session: &Session) -> Result<()> {
    let globals = &session.globals;
    if !globals.yes && !globals.dry_run && !session.can_prompt() {
        return Err(Failure::bad_input(
            "Uninstalling deletes objects, and there is no terminal to ask on.",
        )
        .fix("Pass --yes."));
    }
    Ok(())
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let globals = &session.globals;
    require_way_to_ask(session)?;
    let cluster = session.connect().await?;
    let record = match store::unique(&cluster, session.namespace(), &args.name).await? {
        Some(record) => record,
        // On a fleet, an earlier run may have got this far.
        None if args.ignore_not_found || session.member.is_some() => {
            return Ok(Output::text(format!("{} is not installed.", args.name)));
        }
        None => {
            return Err(store::no_such_install(&cluster, session.namespace(), &args.name).await);
        }
    };
    let id = record.id.clone();
    if session.namespace().is_none() {
        store::check_unambiguous(&cluster, &id)?;
    }

    let intent = if args.purge {
        Intent::Purge
    } else {
        Intent::Uninstall
    };
    let mut uninstall = Uninstall::plan(&cluster, record, intent).await?;
    if args.no_hooks {
        uninstall.hooks = Hooks::Skip;
    }
    let summary = Summary::of_removal(&uninstall.removal);
    guard_ocm(&cluster, &summary).await?;
    let output = if globals.dry_run {
        preview(&cluster, &format!("Uninstalling {id}"), &summary)
    } else {
        if !globals.yes {
            confirm_deletion(session, &cluster, &format!("Uninstall {id}"), &summary)?;
            uninstall.confirmed = Some(summary);
        } else {
            uninstall.confirmed = agreed_for_fleet(session, summary)?;
        }
        uninstall
            .run(&cluster.until(session.deadline()), wait::Options::default())
            .await?;
        Output::text(closing_words(session, &id, &uninstall.removal.kept))
    };
    Ok(output.with("install", &id).with("dryRun", globals.dry_run))
}

/// Names what was kept, and the command that deletes it where there is a safe one.
fn closing_words(session: &Session, id: &InstallId, kept: &[Kept]) -> String {
    let kept: Vec<&Kept> = kept.iter().filter(|kept| !kept.reason.releases()).collect();
    let mut words = format!(
        "{} is uninstalled.\n{}",
        id.name,
        names::of_kept("kept", kept.iter().copied())
    );
    if kept.iter().all(|kept| kept.reason != KeepReason::Data) {
        return words;
    }

    if kept.iter().all(|kept| kept.key.is_namespace()) {
        let namespaces = text::shell_words(kept.iter().map(|kept| kept.key.name.as_str()));
        words.push_str(&format!(
            "To delete that too, with all that it holds:\n  kubectl delete namespace {namespaces}"
        ));
    } else {
        let command = session.command(&["uninstall", &id.name, "-n", &id.namespace, "--purge"]);
        words.push_str(&format!("To delete that too:\n  {command}"));
    }
    words
}
