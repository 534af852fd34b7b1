use super::Session;
use super::install::{confirm, preview};
use super::session::dns_label;
use crate::failure::{Failure, Result};
use crate::install::{Summary, Uninstall};
use crate::manifest::ObjectKey;
use crate::release::store;
use crate::report::Output;
use crate::{text, wait};

/// Remove an install
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright uninstall web
  hubwright uninstall web -n shop --purge --yes")]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    name: String,
    /// Also delete its CRDs, claims and namespaces, and the data in them
    #[arg(long)]
    purge: bool,
    /// Succeed if there is no such install
    #[arg(long)]
    ignore_not_found: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let globals = &session.globals;
    if !globals.yes && !globals.dry_run && !session.can_prompt() {
        return Err(Failure::bad_input(
            "Uninstalling deletes objects, and there is no terminal to ask on.",
        )
        .fix("Pass --yes."));
    }
    let cluster = session.connect().await?;
    let record = match store::unique(&cluster, session.namespace(), &args.name).await? {
        Some(record) => record,
        None if args.ignore_not_found => {
            return Ok(Output::text(format!("{} is not installed.", args.name)));
        }
        None => {
            return Err(store::no_such_install(&cluster, session.namespace(), &args.name).await);
        }
    };
    let id = record.id.clone();
    let described = |output: Output| output.with("install", &id).with("dryRun", globals.dry_run);
    let mut uninstall = Uninstall::plan(&cluster, record, args.purge).await?;
    let summary = Summary::of_removal(&uninstall.removal);
    if globals.dry_run {
        return Ok(described(preview(
            session,
            &format!("Uninstalling {id}"),
            summary,
        )));
    }
    if !globals.yes {
        confirm(
            session,
            &cluster,
            &format!("Uninstall {id}"),
            &summary,
            false,
        )?;
    }
    uninstall
        .run(&cluster.until(session.deadline()), wait::Options::default())
        .await?;

    let (mut words, kept) = (
        format!("{} is uninstalled.", id.name),
        &uninstall.removal.kept,
    );
    if !kept.is_empty() {
        let command = if kept.iter().all(ObjectKey::is_namespace) {
            format!(
                "kubectl delete namespace {}",
                text::shell_words(kept.iter().map(|key| key.name.as_str()))
            )
        } else {
            session.command(&["uninstall", &id.name, "-n", &id.namespace, "--purge"])
        };
        words = format!(
            "{words} Kept {}. To delete that too:\n  {command}",
            text::list(kept, 3)
        );
    }
    Ok(described(Output::text(words)))
}
