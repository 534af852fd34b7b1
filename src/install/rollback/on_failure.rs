//! `--rollback-on-failure`: undoing a run that has failed.

use serde_json::json;

use crate::cluster::Cluster;
use crate::deletion::{Intent, names};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::install::history::History;
use crate::install::{Hooks, Options, Prepared, Uninstall};
use crate::plan::Install;
use crate::release::{Entry, Record, Revision, marks, revision, store};
use crate::text;

impl Prepared {
    /// Undoes what the run did to each of its installs, and adds the outcome to its failure. The exit code stays.
    pub(in crate::install) async fn go_back(
        &self,
        cluster: &Cluster,
        mut failure: Failure,
    ) -> Failure {
        if !self.has_begun() || cluster.deadline().is_interrupted() {
            return failure;
        }
        // The failure may have used up the run's time, so going back gets as much again.
        let allowed = cluster.deadline().allowed;
        let cluster = cluster.until(cluster.deadline().extended(allowed).within(allowed));

        let mut outcomes = Vec::new();
        for (install, history) in self.plan.installs.iter().zip(&self.histories).rev() {
            match self.undo(&cluster, install, history).await {
                Ok(None) => {}
                Ok(Some(outcome)) => outcomes.push(Finding::note(FindingId::RolledBack, outcome)),
                Err(second) => {
                    outcomes.extend(rollback_failed(install, second));
                    break;
                }
            }
        }

        if outcomes.is_empty() {
            failure = failure.fix("This run changed nothing, so there was nothing to undo.");
        }
        failure.findings(outcomes)
    }

    /// Says what was done, if anything had to be.
    async fn undo(
        &self,
        cluster: &Cluster,
        install: &Install,
        history: &History,
    ) -> Result<Option<String>> {
        let Some(record) = store::read(cluster, &install.id).await? else {
            return Ok(None);
        };
        let is_first = install
            .previous
            .as_ref()
            .is_none_or(|previous| !previous.ever_succeeded);
        let last = history.revisions.last();
        if record.history.last().map(|revision| revision.number)
            != last.map(|revision| revision.number)
        {
            return Err(Failure::new(
                Exit::Failed,
                "Another run has changed it since.",
            ));
        }
        if is_first {
            return remove_what_was_made(cluster, record, &self.options)
                .await
                .map(Some);
        }
        if !history.is_new && last.is_none_or(Revision::succeeded) {
            return Ok(None);
        }

        // By now the record may call this run's revision working, if it is of an install that the failed one uses.
        let Some(target) = revision::last_working(&history.revisions) else {
            return Err(Failure::new(
                Exit::Failed,
                "It has no earlier revision that was seen working.",
            ));
        };
        let mut options = self.options.clone();
        options.plan.purge = false;
        let mut rollback = super::prepare(cluster, &record, Some(target.number), &options).await?;
        rollback.history = self.history;
        rollback.author = self.author.undoing();
        for step in &mut rollback.plan.steps {
            step.name = format!("rollback/{}", step.name);
        }
        rollback.apply_once(cluster).await?;
        Ok(Some(format!(
            "{} is back at revision {}, and was seen working.",
            install.id, target.number
        )))
    }
}

/// Takes back a first install, and says what was done. What it only adopted stays, as does data.
pub(crate) async fn remove_what_was_made(
    cluster: &Cluster,
    record: Record,
    options: &Options,
) -> Result<String> {
    let id = record.id.clone();
    let (adopted, made): (Vec<Entry>, Vec<Entry>) = record
        .objects
        .iter()
        .cloned()
        .partition(|entry| entry.adopted);
    disown(cluster, &record, &adopted).await?;
    let mut uninstall = Uninstall::of_entries(cluster, record, made, Intent::Uninstall).await?;
    if options.plan.no_hooks {
        uninstall.hooks = Hooks::Skip;
    }
    uninstall.run(cluster, options.apply.waiting).await?;
    cluster
        .events()
        .say(&names::of_kept("kept", &uninstall.removal.kept));

    let adopted: Vec<_> = adopted
        .iter()
        .map(|entry| &entry.key)
        .filter(|key| !key.is_namespace())
        .collect();
    let mut outcome = format!("What {id} had made is removed, data aside.");
    if !adopted.is_empty() {
        outcome.push_str(&format!(
            " What was there before stays as this run left it: {}.",
            text::list(adopted, 5)
        ));
    }
    Ok(outcome)
}

/// Takes our mark off, or the next run would take these objects for ones that it had made.
async fn disown(cluster: &Cluster, record: &Record, adopted: &[Entry]) -> Result<()> {
    let entries = Vec::from_iter(adopted);
    let facts =
        crate::plan::removal::gather(cluster, &record.id, &entries, Intent::Uninstall).await?;
    let patch =
        json!({"metadata": {"annotations": {marks::OWNER: null, marks::sharer(&record.id): null}}});
    for candidate in facts
        .candidates
        .iter()
        .filter(|candidate| candidate.belongs_to(&record.id))
    {
        let key = candidate.key();
        cluster
            .merge_patch(
                &candidate.resource,
                key.namespace.as_deref(),
                &key.name,
                &patch,
            )
            .await?;
    }
    Ok(())
}

fn rollback_failed(install: &Install, failure: Failure) -> Vec<Finding> {
    let id = &install.id;
    let mut finding = Finding::certain(
        FindingId::RollbackFailed,
        format!("Going back failed too, so {id} may not be working."),
    )
    .evidence(failure.message)
    .fix(format!(
        "See its revisions with:\n  hubwright {}",
        text::shell_words(["history", &id.name, "-n", &id.namespace])
    ));
    finding.evidence.extend(failure.fix);
    [finding].into_iter().chain(failure.findings).collect()
}
