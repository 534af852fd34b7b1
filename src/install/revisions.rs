//! Reading an install's revisions, with their secrets masked.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Difference, history, snapshot};
use crate::cluster::Cluster;
use crate::event::Change;
use crate::failure::{Exit, Failure, Result};
use crate::manifest::{self, ObjectKey};
use crate::release::{Record, Revision, Snapshot, marks, snapshots};
use crate::{redact, text};

/// A revision and its snapshot. Its secrets are kept out of all that is printed from now on.
pub(crate) struct Opened {
    pub revision: Revision,
    pub snapshot: Snapshot<'static>,
}

/// The revision of this number, or the last. An install with no history yet is shown as it is in the cluster.
pub(crate) async fn open(
    cluster: &Cluster,
    record: &Record,
    number: Option<u32>,
) -> Result<Opened> {
    let listed = match number {
        Some(number) => Some(find(record, number)?),
        None => record.history.last(),
    };
    let mut opened = match listed {
        Some(revision) => Opened {
            revision: revision.clone(),
            snapshot: snapshots::load(cluster, &record.id, revision).await?,
        },
        None => {
            let snapshot = snapshot::of_live(cluster, record).await?;
            Opened {
                revision: history::found_revision(record, &snapshot),
                snapshot,
            }
        }
    };

    for object in opened
        .snapshot
        .components
        .iter_mut()
        .flat_map(|component| &mut component.objects)
    {
        marks::remove(object.to_mut());
        redact::remember_from(object);
    }
    redact::remember_values(&Value::from_iter(opened.snapshot.values.clone()));
    for name in &opened.snapshot.secret_values {
        let mut value = opened
            .snapshot
            .values
            .get(name)
            .cloned()
            .unwrap_or_default();
        manifest::each_string(&mut value, &mut |secret| redact::remember(secret));
    }
    Ok(opened)
}

fn find(record: &Record, number: u32) -> Result<&Revision> {
    record
        .history
        .iter()
        .find(|revision| revision.number == number)
        .ok_or_else(|| {
            let failure = Failure::new(
                Exit::Failed,
                format!("{} has no revision {number}.", record.id),
            );
            match text::list(record.history.iter().map(|revision| revision.number), 12).as_str() {
                "" => failure.fix("Its history begins with its next change."),
                numbers => failure.fix(format!("It has {numbers}.")),
            }
        })
}

/// What changed from one revision to another.
pub(crate) fn differences(from: &Opened, to: &Opened) -> Vec<Difference> {
    let mut earlier: BTreeMap<ObjectKey, &Value> = from
        .snapshot
        .objects()
        .map(|object| (ObjectKey::of(object), object))
        .collect();

    let mut differences = Vec::new();
    for after in to.snapshot.objects() {
        let key = ObjectKey::of(after);
        let before = earlier.remove(&key);
        if before != Some(after) {
            let change = if before.is_some() {
                Change::Updated
            } else {
                Change::Created
            };
            differences.push(Difference::between(
                key,
                change,
                before.cloned(),
                after.clone(),
            ));
        }
    }
    differences.extend(earlier.into_keys().map(Difference::deleted));
    differences
}
