//! Showing what a command would change, and asking whether it may.

use super::Session;
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::install::{Difference, Prepared, Summary};
use crate::report::Output;

/// What was typed at a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Yes,
    No,
    Diff,
}

impl Answer {
    /// Anything that is not plainly a yes is a no.
    fn read(typed: &str, default: Self) -> Self {
        match typed.trim().to_lowercase().as_str() {
            "" => default,
            "y" | "yes" => Self::Yes,
            "d" | "diff" => Self::Diff,
            _ => Self::No,
        }
    }
}

/// Refuses a run that would take a hub's or a klusterlet's works along, whichever command it is.
pub(super) async fn guard_ocm(cluster: &Cluster, summary: &Summary) -> Result<()> {
    let going: Vec<_> = summary.destroyed().cloned().collect();
    crate::ocm::guard_uninstall(cluster, &going).await
}

/// The result of a dry run.
pub(super) fn preview(cluster: &Cluster, doing: &str, summary: &Summary) -> Output {
    summary.announce(cluster);
    Output::text(format!(
        "{doing} would:\n{}Nothing was changed.",
        summary.lines()
    ))
}

/// On a terminal, shows what the plan changes and asks. The user may see the diff first.
pub(super) fn confirm_plan(
    session: &Session,
    cluster: &Cluster,
    action: &str,
    prepared: &mut Prepared,
    default: Answer,
) -> Result<()> {
    if session.member.is_some() {
        prepared.confirmed = agreed_for_fleet(session, Summary::of(&prepared.plan))?;
    }
    if !session.can_prompt() || session.globals.yes {
        return Ok(());
    }
    let summary = Summary::of(&prepared.plan);
    if !summary.changes_anything() {
        return Ok(());
    }

    show(session, cluster, action, &summary);
    let choices = if default == Answer::Yes { "Y/n" } else { "y/N" };
    loop {
        match ask(session, &format!("{choices}, or d for the diff"), default)? {
            Answer::Yes => break,
            Answer::No => return Err(declined()),
            Answer::Diff => session.reporter.say_diff(&String::from_iter(
                Difference::all(&prepared.plan).iter().map(Difference::text),
            )),
        }
    }
    prepared.confirmed = Some(summary);
    Ok(())
}

/// For one cluster of a fleet: gives the summary back if the user was asked, and fails if it destroys more than they saw.
pub(super) fn agreed_for_fleet(session: &Session, summary: Summary) -> Result<Option<Summary>> {
    let Some(agreed) = session.brief().and_then(|brief| brief.agreed.as_deref()) else {
        return Ok(None);
    };
    summary.check_agreed(agreed)?;
    Ok(Some(summary))
}

/// Asks about what has been shown.
pub(super) fn confirm(session: &Session, default: Answer) -> Result<()> {
    let choices = if default == Answer::Yes { "Y/n" } else { "y/N" };
    if ask(session, choices, default)? == Answer::Yes {
        Ok(())
    } else {
        Err(declined())
    }
}

/// Shows what would be deleted, and asks. Enter alone declines.
pub(super) fn confirm_deletion(
    session: &Session,
    cluster: &Cluster,
    action: &str,
    summary: &Summary,
) -> Result<()> {
    show(session, cluster, action, summary);
    confirm(session, Answer::No)
}

fn show(session: &Session, cluster: &Cluster, action: &str, summary: &Summary) {
    let endpoint = cluster.endpoint();
    session.reporter.say(&format!(
        "\n{action} on {} ({}):\n{}",
        endpoint.context,
        endpoint.server,
        summary.lines()
    ));
}

fn ask(session: &Session, choices: &str, default: Answer) -> Result<Answer> {
    let typed = session.ask(&format!("Go ahead? [{choices}]"), Some(""))?;
    Ok(Answer::read(&typed, default))
}

fn declined() -> Failure {
    Failure::new(Exit::Failed, "Declined. Nothing was changed.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_is_a_yes() {
        for typed in ["y", "Y", "yes", " YES "] {
            assert_eq!(Answer::read(typed, Answer::No), Answer::Yes);
        }
        for typed in ["n", "quit", "why", "yes?", "yy", "no, thank you"] {
            assert_eq!(Answer::read(typed, Answer::Yes), Answer::No);
        }
        assert_eq!(Answer::read("", Answer::No), Answer::No);
        assert_eq!(Answer::read("", Answer::Yes), Answer::Yes);
    }
}
