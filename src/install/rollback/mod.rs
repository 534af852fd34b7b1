//! Going back to a revision: an ordinary run, of a stack that is rebuilt from its snapshot.

mod limits;
mod on_failure;
mod stuck_pods;

pub(crate) use on_failure::remove_what_was_made;
pub(super) use stuck_pods::freeing_stuck_pods;

use super::revisions::{self, Opened};
use super::{Options, Prepared, snapshot};
use crate::cluster::{Cluster, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::{Object, ObjectKey};
use crate::release::{Outcome, Record, marks, revision};
use crate::stack::{Component, HookEvent, Reading, Stack};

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
    add_chart_crds(cluster, record, &mut stack).await?;
    add_hooks(&mut stack);
    let mut notes = limits::keep_what_cannot_go_back(cluster, &mut stack).await?;

    let prepared = super::prepare_run(cluster, stack, options, Some(number)).await?;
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
    if target.outcome != Outcome::Ready && target.user != crate::release::Revision::BY_HELM {
        let cause = format!(
            "Revision {} was applied, but no run waited to see it work.",
            target.number
        );
        cluster
            .events()
            .notice(Finding::note(FindingId::NotVerified, cause));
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

    // A password that a later revision generated may already guard data that stays.
    let mut values = snapshot.values;
    crate::render::keep_generated(&mut values, &record.values);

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
        values,
        notes: snapshot.notes,
        chart: snapshot.chart,
        hooks: snapshot.hooks,
        reading: Reading {
            provenance,
            narrowed: snapshot.is_partial,
            secret_values: snapshot.secret_values,
            ..Reading::default()
        },
        ..Stack::default()
    }
}

/// Adds the CRDs of `crds/`, which a Helm release does not list, and which stay as they are.
async fn add_chart_crds(cluster: &Cluster, record: &Record, stack: &mut Stack) -> Result<()> {
    let listed: Vec<ObjectKey> = stack.objects().map(Object::key).collect();
    let (Some(chart), Some(release)) = (&mut stack.chart, stack.components.last_mut()) else {
        return Ok(());
    };
    let unlisted = record
        .objects
        .iter()
        .filter(|entry| entry.key.is_crd() && !entry.orphaned && !listed.contains(&entry.key));
    for entry in unlisted {
        let live = cluster.get(&Resource::CRDS, None, &entry.key.name).await?;
        if let Some(live) = live.filter(|live| !marks::is_of_helm_release(live, &record.id)) {
            release
                .objects
                .push(Object::generated(snapshot::manifest_of(&live), "crds/"));
            chart.contents.crds.push(entry.key.clone());
        }
    }
    Ok(())
}

/// Puts each chart's rollback hooks around it.
fn add_hooks(stack: &mut Stack) {
    for chart in &stack.hooks {
        let mut components = stack.components.iter();
        let Some(place) = components.position(|it| it.name == chart.component) else {
            continue;
        };
        let mut parts = crate::render::hook_components(chart, HookEvent::PreRollback);
        let mut release = stack.components.remove(place);
        let mut needs = std::mem::take(&mut release.needs);
        parts.push(release);
        parts.extend(crate::render::hook_components(
            chart,
            HookEvent::PostRollback,
        ));
        for part in &mut parts {
            part.needs = std::mem::replace(&mut needs, vec![part.name.clone()]);
        }

        for other in &mut stack.components {
            if other.needs.contains(&chart.component) {
                other.needs.extend(needs.clone());
            }
        }
        stack.components.splice(place..place, parts);
    }
}
