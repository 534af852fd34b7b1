//! The properties that must hold after each run.

use anyhow::{Result, ensure};

use super::rules::{Expectation, Model, Must, password};
use super::site::{Key, Site, Snapshot, record};
use crate::support::*;

/// One run of the product, and the cluster on either side of it.
pub struct Run<'a> {
    pub site: &'a Site,
    pub outcome: &'a Outcome,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
}

impl Run<'_> {
    pub fn was_killed(&self) -> bool {
        self.outcome.code == -Signal::KILL.as_raw()
    }

    pub fn was_refused(&self) -> bool {
        matches!(self.outcome.code, 2 | 3)
    }

    pub fn judge(&self, expected: &Expectation) -> Result<()> {
        self.nothing_is_gone_that_must_stay(expected)?;
        self.all_that_is_gone_was_named()?;
        self.nothing_else_is_changed(expected)?;

        if self.was_refused() || expected.refuse == Must::Yes {
            ensure!(expected.refuse != Must::No, "a false refusal");
            ensure!(self.was_refused(), "the run should have been refused");
            self.wrote_nothing_but(None)
        } else if self.was_killed() {
            Ok(())
        } else {
            ensure!(self.outcome.code == 0, "the run failed");
            self.success_matches_the_cluster(expected)
        }
    }

    /// The objects that were deleted, even if a namesake has taken their place.
    pub fn gone(&self) -> impl Iterator<Item = &Key> {
        let existed = self.before.keys().filter(|key| !key.is_storage());
        existed.filter(|key| field(self.before, key, "uid") != field(self.after, key, "uid"))
    }

    fn nothing_is_gone_that_must_stay(&self, expected: &Expectation) -> Result<()> {
        for key in self.gone() {
            let may_go = expected.delete.get(key).is_some_and(|go| *go != Must::No);
            ensure!(may_go, "{key:?} is gone, and the model would keep it");
        }
        for (key, object) in self.after {
            let earlier = self.before.get(key).and_then(password);
            ensure!(
                earlier.is_none() || earlier == password(object),
                "{key:?} has lost its password"
            );
        }
        Ok(())
    }

    /// A run that was killed prints no JSON, so it must have spoken before it acted.
    fn all_that_is_gone_was_named(&self) -> Result<()> {
        let printed = self.outcome.stderr.split_once("deleting");
        let printed = printed.map_or("", |(_, rest)| rest);
        for key in self.gone() {
            let name = self.before[key]["metadata"]["name"].as_str().unwrap();
            ensure!(
                printed.contains(name) && printed.contains(&key.kind),
                "{key:?} is gone, and the output does not name it"
            );
            ensure!(
                self.was_killed() || self.reported("deleted").contains(key),
                "{key:?} is gone, and the JSON does not name it"
            );
        }
        Ok(())
    }

    fn nothing_else_is_changed(&self, expected: &Expectation) -> Result<()> {
        for key in self.written() {
            ensure!(
                expected.wanted.contains_key(key)
                    || expected.may_restore.contains(key)
                    || key.is_storage()
                    || key.kind == "Namespace",
                "{key:?} was written, and is not in the source"
            );
        }
        Ok(())
    }

    fn success_matches_the_cluster(&self, expected: &Expectation) -> Result<()> {
        for (key, wanted) in &expected.wanted {
            let annotations = field(self.after, key, "annotations");
            ensure!(
                annotations["stamp"] == wanted.stamp,
                "{key:?} is not as the source has it"
            );
        }

        let to_go = expected.delete.iter().filter(|(_, go)| **go == Must::Yes);
        let deleted = self.reported("deleted");
        for key in to_go.map(|(key, _)| key).chain(&deleted) {
            ensure!(!self.after.contains_key(key), "{key:?} is still there");
        }
        for key in self.reported("kept") {
            ensure!(self.after.contains_key(&key), "{key:?} was not kept");
        }
        Ok(())
    }

    pub fn wrote_nothing_but(&self, record: Option<&Key>) -> Result<()> {
        let deleted = self.before.keys();
        let deleted = deleted.filter(|key| !self.after.contains_key(key));
        for key in self.written().chain(deleted) {
            ensure!(Some(key) == record, "{key:?} should not have been touched");
        }
        Ok(())
    }

    /// A Deployment's status changes by itself, so only its generation counts.
    fn written(&self) -> impl Iterator<Item = &Key> {
        self.after.keys().filter(|key| {
            let name = match &*key.kind {
                "Deployment" => "generation",
                _ => "resourceVersion",
            };
            field(self.before, key, name) != field(self.after, key, name)
        })
    }

    pub fn reported(&self, change: &str) -> Vec<Key> {
        let document = self.outcome.json();
        let changes = document["changes"].as_array().into_iter().flatten();
        changes
            .filter(|entry| entry["change"] == change)
            .map(|entry| self.site.key_of(entry))
            .collect()
    }
}

/// Whatever an install has made or adopted is in its record. A namespace is found by its annotation instead.
pub fn nothing_is_untracked(model: &Model, site: &Site, now: &Snapshot) -> Result<()> {
    for (key, owned) in &model.owned {
        let record = record(now, owned.by);
        let mut listed = record["objects"].as_array().into_iter().flatten();
        ensure!(
            key.kind == "Namespace" || listed.any(|entry| site.key_of(entry) == *key),
            "{key:?} is not in the record of {:?}",
            owned.by
        );
    }
    Ok(())
}

fn field<'a>(snapshot: &'a Snapshot, key: &Key, name: &str) -> &'a Value {
    snapshot
        .get(key)
        .map_or(&Value::Null, |object| &object["metadata"][name])
}
