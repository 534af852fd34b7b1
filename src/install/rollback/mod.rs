//! Going back to a revision: an ordinary run, of a stack that is rebuilt from its snapshot.

mod limits;
mod on_failure;
mod stuck_pods;

use serde_json::Value;

pub(super) use stuck_pods::freeing_stuck_pods;

use super::revisions::{self, Opened};
use super::{Options, Prepared};
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::Object;
use crate::release::{Outcome, Record, revision};
use crate::stack::{Component, Reading, Stack};

/// Plans and checks a rollback to this revision, or to the last that was seen working.
pub(crate) async fn prepare(
    cluster: &Cluster,
    record: &Record,
    number: Option<u32>,
    options: &Options,
) -> Result<Prepared> {
    let number = match number {
        Some(number) => number,
        None => default_target(cluster, record)?,
    };
    let opened = revisions::open(cluster, record, Some(number)).await?;
    let mut stack = stack_of(record, opened);
    let mut notes = limits::keep_what_cannot_go_back(cluster, &mut stack).await?;

    let mut prepared = super::prepare(cluster, stack, options).await?;
    prepared.restores = Some(number);
    notes.extend(limits::jobs_that_ran(record, &prepared.plan));
    for note in notes {
        cluster.events().notice(note);
    }
    Ok(prepared)
}

impl Prepared {
    /// For a rollback, the revision that it brings back.
    pub fn restores(&self) -> Option<u32> {
        self.restores
    }

    /// The number of the asked-for install's revision, once the run has begun.
    pub fn revision(&self) -> Option<u32> {
        Some(self.histories.last()?.revisions.last()?.number)
    }

    /// After a failed upgrade, the revision that a rollback would bring back.
    pub fn way_back(&self) -> Option<u32> {
        if self.history.rollback_on_failure || self.restores.is_some() {
            return None;
        }
        let revisions = &self.histories.last()?.revisions;
        if revisions.last()?.outcome == Outcome::Ready {
            return None;
        }
        Some(revision::last_working(revisions)?.number)
    }
}

fn default_target(cluster: &Cluster, record: &Record) -> Result<u32> {
    let Some(target) = revision::last_working(&record.history) else {
        let message = format!(
            "{} has no earlier revision that was seen working.",
            record.id
        );
        let fix = match record.history.len() {
            0 => "Its history begins with its next change.",
            1 => "It has only the one revision.",
            _ => "To go back to another all the same, give its number. `history` lists them.",
        };
        return Err(Failure::new(Exit::Failed, message).fix(fix));
    };
    if target.outcome != Outcome::Ready {
        let cause = format!(
            "Revision {} was applied, but no run waited to see it work.",
            target.number
        );
        cluster
            .events()
            .notice(Finding::note("not-verified", cause));
    }
    Ok(target.number)
}

fn stack_of(record: &Record, Opened { revision, snapshot }: Opened) -> Stack {
    let file = format!("revision {}", revision.number);
    let components = snapshot.components.into_iter().map(|stored| Component {
        name: stored.name,
        needs: stored.needs,
        objects: stored
            .objects
            .into_iter()
            .map(|object| Object::generated(object.into_owned(), &file))
            .collect(),
        ready: stored.ready,
        accepts: stored.accepts,
        ..Component::default()
    });

    let mut provenance = snapshot
        .provenance
        .or(record.provenance.clone())
        .unwrap_or_default();
    provenance.used = record
        .provenance
        .as_ref()
        .is_some_and(|current| current.used);
    Stack {
        id: record.id.clone(),
        version: revision.version,
        source: revision.source,
        components: components.collect(),
        values: with_generated(snapshot.values, record),
        notes: snapshot.notes,
        reading: Reading {
            provenance,
            narrowed: snapshot.is_partial,
            ..Reading::default()
        },
        ..Stack::default()
    }
}

/// A password that a later revision generated may already guard data that stays.
fn with_generated(
    mut values: std::collections::BTreeMap<String, Value>,
    record: &Record,
) -> std::collections::BTreeMap<String, Value> {
    for name in &record.generated {
        if let Some(value) = record.values.get(name) {
            values.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    values
}
