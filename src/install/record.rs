//! What an install's record says at each point of a run.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::apply::ApplyResults;
use crate::deletion::{KeepReason, Kept, Removal};
use crate::manifest::ObjectKey;
use crate::plan::{Install, Plan};
use crate::release::{Entry, Record, State};
use crate::stack::{Provenance, ReadyRule};

/// One install of a plan.
#[derive(Clone, Copy)]
pub(super) struct Recorder<'a> {
    pub plan: &'a Plan,
    pub index: usize,
    pub install: &'a Install,
}

impl<'a> Recorder<'a> {
    pub fn all(plan: &'a Plan) -> impl Iterator<Item = Self> {
        plan.installs
            .iter()
            .enumerate()
            .map(move |(index, install)| Self {
                plan,
                index,
                install,
            })
    }

    /// The record of a run that is under way. It lists all that the run may make, and all that is yet to be pruned.
    pub fn unfinished(self, results: &ApplyResults, now: Timestamp) -> Record {
        let install = self.install;
        let items = self.plan.steps_of(self.index).flat_map(|step| &step.items);
        let leftovers = self
            .plan
            .leftovers(self.index)
            .into_iter()
            .map(|(entry, _)| entry.clone());
        let mut objects: Vec<Entry> = items
            .map(|item| results.entry(item))
            .chain(leftovers)
            .collect();
        // The PVCs that a StatefulSet made can be found only while it exists.
        objects.extend(
            install
                .removal
                .kept
                .iter()
                .filter(|kept| kept.reason == KeepReason::Data)
                .map(orphan),
        );
        let mut listed = HashSet::new();
        objects.retain(|entry| listed.insert(entry.key.clone()));

        Record {
            id: install.id.clone(),
            version: install.version.clone(),
            source: install.source.clone(),
            state: State::Installing,
            ever_succeeded: install
                .previous
                .as_ref()
                .is_some_and(|record| record.ever_succeeded),
            updated: now,
            values: install.values.clone(),
            objects,
            ready: self.ready_rules(),
            provenance: self.provenance(),
        }
    }

    /// Takes what has been pruned out of the record, and marks what was kept.
    pub fn after_pruning(self, record: &mut Record, pruned: &Removal) {
        let departed: HashSet<&ObjectKey> = self
            .plan
            .departed(self.index)
            .map(|entry| &entry.key)
            .collect();
        let kept: HashMap<&ObjectKey, &KeepReason> = pruned
            .kept
            .iter()
            .map(|kept| (&kept.key, &kept.reason))
            .collect();

        record.objects.retain_mut(|entry| {
            if !departed.contains(&entry.key) {
                return true;
            }
            let reason = kept
                .get(&entry.key)
                .or_else(|| kept.get(&entry.key.without_namespace()));
            let Some(reason) = reason.filter(|reason| !reason.releases()) else {
                return false;
            };
            entry.orphaned = !reason.is_for_now();
            true
        });
        if pruned
            .kept
            .iter()
            .all(|kept| !matches!(kept.reason, KeepReason::PartlyRead(_)))
            && !self.install.reading.narrowed
        {
            record.provenance = Some(self.install.reading.provenance.clone());
        }
    }

    /// Until what is missing from this run has been pruned, the earlier provenance stays to explain it.
    fn provenance(self) -> Option<Provenance> {
        let current = &self.install.reading.provenance;
        match &self.install.previous {
            Some(previous) => previous.provenance.clone().map(|earlier| Provenance {
                used: current.used,
                ..earlier
            }),
            None => Some(current.clone()),
        }
    }

    /// A skipped component's rules are known only from the record.
    fn ready_rules(self) -> Vec<ReadyRule> {
        let own: Vec<ReadyRule> = self
            .plan
            .steps_of(self.index)
            .flat_map(|step| step.ready.clone())
            .collect();
        let mut rules = Vec::new();
        if self
            .plan
            .steps_of(self.index)
            .any(|step| step.skipped.is_some())
        {
            let recorded = self
                .install
                .previous
                .iter()
                .flat_map(|record| &record.ready);
            rules.extend(recorded.filter(|rule| !own.contains(rule)).cloned());
        }
        rules.extend(own);
        rules
    }
}

/// The entry for an object that is kept, although no manifest names it.
pub(super) fn orphan(kept: &Kept) -> Entry {
    Entry {
        uid: Some(kept.uid.clone()),
        orphaned: true,
        ..Entry::new(kept.key.clone(), "")
    }
}
