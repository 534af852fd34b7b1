use super::Session;
use super::session::dns_label;
use crate::failure::Result;
use crate::release::{Operation, Outcome, Revision, store};
use crate::report::{self, Output};
use crate::text;

/// List an install's revisions, and why any of them failed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright history web\n  hubwright history web -n shop -o json"
)]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    name: String,
    /// Show only this many of the newest
    #[arg(long, value_name = "N")]
    max: Option<usize>,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let mut record = store::installed(&cluster, session.namespace(), &args.name).await?;
    let hidden = record
        .history
        .len()
        .saturating_sub(args.max.unwrap_or(usize::MAX));
    let revisions = record.history.split_off(hidden);

    let text = if revisions.is_empty() {
        format!(
            "{} has no revisions yet. Its history begins with its next change.",
            record.id
        )
    } else {
        describe(&revisions)
    };
    Ok(Output::text(text)
        .with("install", &record.id)
        .with("revisions", revisions))
}

fn describe(revisions: &[Revision]) -> String {
    let headings = ["REVISION", "UPDATED", "OUTCOME", "WHAT", "VERSION", "BY"];
    let mut words = report::table(&headings, revisions.iter().map(row));
    for revision in revisions {
        if let Some(why) = revision.why_failed() {
            words.push('\n');
            words.push_str(&text::wrap(
                &format!("Revision {} failed:", revision.number),
                why,
            ));
        }
    }
    words
}

fn row(revision: &Revision) -> Vec<String> {
    let outcome = match revision.outcome {
        Outcome::Unfinished => "unfinished",
        Outcome::Ready => "ready",
        Outcome::Applied => "applied",
        Outcome::Failed => "failed",
    };
    let what = match (revision.operation, revision.restores) {
        (Operation::Rollback, Some(number)) => format!("rollback to {number}"),
        (Operation::Rollback, None) => "rollback".into(),
        (Operation::Install, _) => "install".into(),
        (Operation::Upgrade, _) => "upgrade".into(),
        (Operation::Found, _) => "as found".into(),
    };
    vec![
        revision.number.to_string(),
        revision.time.strftime("%F %R").to_string(),
        outcome.into(),
        what,
        revision.version.clone().unwrap_or_else(|| "-".into()),
        if revision.user.is_empty() {
            "-".into()
        } else {
            revision.user.clone()
        },
    ]
}
