//! One cluster's part in taking a rollout back.

use serde::{Deserialize, Serialize};

use crate::cli::Session;
use crate::cli::options::InstallArgs;
use crate::failure::{Exit, Failure, Result};
use crate::install::{self, Summary, rollback};
use crate::release::{Operation, Rollout, revision, store};
use crate::report::Output;
use crate::rollout::Outcome;

const STANDING: &str = "standing";
const UNDONE: &str = "undone";

/// Where an install stands, as to rollouts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Standing {
    /// The one that made the last revision.
    pub rollout: Option<Rollout>,
    /// The revision that takes that rollout back. `None` if it is taken back already, or was the first.
    pub back_to: Option<u32>,
    pub is_undone: bool,
}

impl Standing {
    pub fn from_survey(outcome: &Outcome) -> Option<Self> {
        serde_json::from_value(outcome.details.get(STANDING)?.clone()).ok()
    }
}

pub(super) async fn survey(name: &str, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let record = store::unique(&cluster, session.namespace(), name).await?;
    let history = record.map(|record| record.history).unwrap_or_default();
    let Some(last) = history.last() else {
        return Ok(Output::default().with(STANDING, Standing::default()));
    };

    let undoes = last.rollout.as_ref().is_some_and(|rollout| rollout.undone);
    let standing = Standing {
        rollout: last.rollout.clone(),
        // After a rollback that failed, the last revision seen working may be the very one to get away from.
        back_to: last
            .restores
            .filter(|_| undoes)
            .or(revision::last_working(&history).map(|it| it.number)),
        is_undone: undoes && last.succeeded(),
    };
    Ok(Output::default().with(STANDING, standing))
}

/// Whether `undo` had anything to take back.
pub(super) fn was_undone(outcome: &Outcome) -> bool {
    outcome.details.contains_key(UNDONE)
}

/// Takes back the last revision if this very run made it. What an earlier run installed is never touched.
pub(super) async fn undo(name: &str, options: InstallArgs, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let record = store::installed(&cluster, session.namespace(), name).await?;
    let author = session.author();
    let Some(last) = record
        .history
        .last()
        .filter(|last| last.rollout == author.rollout)
    else {
        return Ok(Output::text("This run had not changed it."));
    };

    let mut options: install::Options = options.into();
    options.plan.purge = false;
    if last.operation == Operation::Install {
        let words = rollback::remove_what_was_made(&cluster, record, &options).await?;
        return Ok(Output::text(words).with(UNDONE, true));
    }
    let Some(target) = revision::last_working(&record.history).map(|it| it.number) else {
        let message = format!(
            "{} has no earlier revision that was seen working.",
            record.id
        );
        return Err(Failure::new(Exit::Failed, message));
    };

    let mut prepared = rollback::prepare(&cluster, &record, Some(target), &options).await?;
    prepared.author = author.undoing();
    crate::cli::changes::guard_ocm(&cluster, &Summary::of(&prepared.plan)).await?;
    prepared.apply(&cluster).await?;
    let words = format!(
        "{} is back at revision {target}, and was seen working.",
        record.id
    );
    Ok(Output::text(words).with(UNDONE, true))
}
