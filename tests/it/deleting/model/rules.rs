//! The model: who owns what, and what a command must and must not do. Where the manual allows either, so does it.

use std::collections::{BTreeMap, BTreeSet};

use super::history::{Install, MOUNTED, OBJECTS};
use super::site::{InstallId, Key, READER, Snapshot, revisions};
use super::sources::{Reading, Wanted};
use crate::support::*;

#[derive(Default)]
pub struct Model {
    /// An object that is not here is someone else's.
    pub owned: BTreeMap<Key, Owned>,
    installs: BTreeMap<InstallId, Memory>,
}

pub struct Owned {
    pub by: InstallId,
    uid: Value,
    /// The file that it came from, until a run has seen it taken out on purpose.
    file: Option<String>,
}

/// What an install's record may say. After a kill there is more than one possibility.
#[derive(Default)]
struct Memory {
    folders: BTreeSet<String>,
    listed: BTreeSet<Key>,
    /// What its source had, if its last run was an install that ended well.
    current: BTreeSet<Key>,
    revisions: BTreeMap<u64, Revision>,
}

/// What the run that made a revision found, which a rollback is to bring back.
#[derive(Clone)]
pub struct Revision {
    reading: Reading,
    /// The objects that stayed because their files were missed. They are part of the revision.
    missed: BTreeSet<Key>,
    /// Others that may have stayed in the same way.
    maybe_missed: BTreeSet<Key>,
    pub may_have_worked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Must {
    Yes,
    No,
    Either,
}

/// What a command is to do.
pub struct Expectation {
    pub refuse: Must,
    /// Whether each object is to be deleted. One that is not listed must stay.
    pub delete: BTreeMap<Key, Must>,
    pub wanted: BTreeMap<Key, Wanted>,
    /// What it may write besides.
    pub may_restore: BTreeSet<Key>,
}

/// An install or a rollback, with what it found.
pub struct Attempt {
    pub id: InstallId,
    pub name_is_guessed: bool,
    pub flags: Install,
    pub reading: Reading,
    pub restores: Option<Revision>,
}

impl Attempt {
    fn may_restore(&self) -> impl Iterator<Item = &Key> {
        self.restores
            .iter()
            .flat_map(|revision| &revision.maybe_missed)
    }

    /// Whether an object is absent from the source by accident.
    fn has_missed(&self, key: &Key, owned: &Owned) -> bool {
        let mut file = owned.file.iter();
        file.any(|file| self.reading.has_missed(file))
            && self
                .restores
                .as_ref()
                .is_none_or(|revision| revision.missed.contains(key))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Success,
    Killed,
}

impl Model {
    pub fn rollback(&self, id: InstallId, number: u64) -> Attempt {
        let revision = self.installs[&id].revisions[&number].clone();
        Attempt {
            id,
            name_is_guessed: false,
            flags: Install::default(),
            reading: revision.reading.clone(),
            restores: Some(revision),
        }
    }

    pub fn expect_install(&self, attempt: &Attempt, before: &Snapshot) -> Expectation {
        let wanted = &attempt.reading.wanted;
        let mut refusals = vec![self.is_another_stack(attempt)];
        if wanted.is_empty() {
            refusals.push(Must::Yes);
        }
        if !attempt.flags.take_over {
            let taken = wanted.keys();
            refusals.extend(taken.map(|key| self.is_anothers(key, attempt.id, before)));
        }
        let mut maybe_taken = attempt.may_restore();
        if maybe_taken.any(|key| self.is_anothers(key, attempt.id, before) != Must::No) {
            refusals.push(Must::Either);
        }

        let mut delete = BTreeMap::new();
        for (key, owned) in self.owned_by(attempt.id) {
            if !wanted.contains_key(key) {
                delete.insert(key.clone(), is_pruned(key, owned, attempt, before));
            }
        }
        let strongest = [Must::Yes, Must::Either]
            .into_iter()
            .find(|must| refusals.contains(must));
        Expectation {
            refuse: strongest.unwrap_or(Must::No),
            delete,
            wanted: wanted.clone(),
            may_restore: attempt.may_restore().cloned().collect(),
        }
    }

    pub fn expect_uninstall(&self, id: InstallId, purge: bool, before: &Snapshot) -> Expectation {
        let mut delete = BTreeMap::new();
        for (key, _) in self.owned_by(id) {
            // A namespace that takes something along is caught by that object's own rule.
            if key.kind == "Namespace" && purge {
                delete.insert(key.clone(), Must::Either);
            } else if purge || !holds_data(key, before) {
                delete.insert(key.clone(), Must::Yes);
            }
        }
        Expectation {
            refuse: Must::No,
            delete,
            wanted: BTreeMap::new(),
            may_restore: BTreeSet::new(),
        }
    }

    fn is_another_stack(&self, attempt: &Attempt) -> Must {
        let Some(memory) = self.installs.get(&attempt.id) else {
            return Must::No;
        };
        let Reading { wanted, folder, .. } = &attempt.reading;
        let at_stake: Vec<&Key> = self
            .owned_by(attempt.id)
            .map(|(key, _)| key)
            .filter(|key| key.kind != "Namespace")
            .collect();

        if !attempt.name_is_guessed
            || at_stake.is_empty()
            || at_stake.iter().any(|key| wanted.contains_key(key))
            || memory.folders.iter().all(|known| known == folder)
        {
            Must::No
        } else if memory.folders.contains(folder)
            || memory.listed.iter().any(|key| wanted.contains_key(key))
        {
            Must::Either
        } else {
            Must::Yes
        }
    }

    /// Data that an install has left behind is free to be adopted.
    fn is_anothers(&self, key: &Key, id: InstallId, before: &Snapshot) -> Must {
        match self.owned.get(key) {
            Some(owned) if owned.by != id => {
                if holds_data(key, before) && !self.installs[&owned.by].current.contains(key) {
                    Must::Either
                } else {
                    Must::Yes
                }
            }
            _ => Must::No,
        }
    }

    pub fn after_install(
        &mut self,
        attempt: &Attempt,
        ending: Ending,
        before: &Snapshot,
        after: &Snapshot,
    ) {
        let Attempt { id, reading, .. } = attempt;
        self.note_revision(attempt, ending, after);
        self.forget_what_is_gone(after);
        for (key, owned) in &mut self.owned {
            if owned.by == *id && !attempt.has_missed(key, owned) {
                owned.file = None;
            }
        }
        for key in attempt.may_restore() {
            let is_ours = self.owned.get(key).is_some_and(|owned| owned.by == *id);
            if !is_ours && after.contains_key(key) && before.get(key) != after.get(key) {
                self.own(key.clone(), *id, None, after);
            }
        }

        let home = Key::of_namespace(id.0);
        if !before.contains_key(&home) && after.contains_key(&home) {
            self.own(home, *id, None, after);
        }
        for (key, wanted) in &reading.wanted {
            if ending == Ending::Success || before.get(key) != after.get(key) {
                self.own(key.clone(), *id, Some(wanted.file.clone()), after);
            } else if let Some(owned) = self.owned.get_mut(key).filter(|owned| owned.by == *id) {
                owned.file = None;
            }
        }

        self.remember(attempt, ending);
    }

    fn remember(&mut self, attempt: &Attempt, ending: Ending) {
        let Attempt { id, reading, .. } = attempt;
        let still_owned: Vec<Key> = self.owned_by(*id).map(|(key, _)| key.clone()).collect();
        let memory = self.installs.entry(*id).or_default();
        memory.current.clear();
        if ending == Ending::Success {
            memory.current.extend(reading.wanted.keys().cloned());
            memory.listed.retain(|key| key.kind != "ConfigMap");
            if reading.is_surely_whole() {
                memory.folders.clear();
            }
        }
        memory.folders.insert(reading.folder.clone());
        memory.listed.extend(reading.wanted.keys().cloned());
        memory.listed.extend(attempt.may_restore().cloned());
        memory.listed.extend(still_owned);
    }

    /// A number that is new in the record stands for what this run found.
    fn note_revision(&mut self, attempt: &Attempt, ending: Ending, after: &Snapshot) {
        let missed = self
            .owned_by(attempt.id)
            .filter(|(key, owned)| !attempt.flags.prune && attempt.has_missed(key, owned))
            .map(|(key, _)| key.clone())
            .collect();
        let memory = self.installs.entry(attempt.id).or_default();
        let mut maybe_missed: BTreeSet<Key> = attempt.may_restore().cloned().collect();
        if !attempt.reading.is_surely_whole() {
            maybe_missed.extend(memory.listed.iter().cloned());
        }

        let numbers = revisions(after, attempt.id);
        memory
            .revisions
            .retain(|number, _| numbers.contains(number));
        if let Some(last) = numbers.last() {
            let revision = memory.revisions.entry(*last).or_insert(Revision {
                reading: attempt.reading.clone(),
                missed,
                maybe_missed,
                may_have_worked: false,
            });
            // Old revisions are dropped after the outcome is stored, so such a kill may come late.
            revision.may_have_worked |= ending == Ending::Success || attempt.flags.trims_history;
        }
    }

    pub fn after_uninstall(&mut self, id: InstallId, after: &Snapshot) {
        self.forget_what_is_gone(after);
        let numbers = revisions(after, id);
        let memory = self.installs.entry(id).or_default();
        memory.current.clear();
        memory
            .revisions
            .retain(|number, _| numbers.contains(number));
    }

    /// A namesake that someone else has made is not the object that was owned.
    pub fn forget_what_is_gone(&mut self, now: &Snapshot) {
        self.owned.retain(|key, owned| {
            now.get(key)
                .is_some_and(|object| object["metadata"]["uid"] == owned.uid)
        });
    }

    fn own(&mut self, key: Key, by: InstallId, file: Option<String>, now: &Snapshot) {
        let uid = now[&key]["metadata"]["uid"].clone();
        self.owned.insert(key, Owned { by, uid, file });
    }

    fn owned_by(&self, id: InstallId) -> impl Iterator<Item = (&Key, &Owned)> {
        self.owned.iter().filter(move |(_, owned)| owned.by == id)
    }
}

/// For an object of the install that the source lacks.
fn is_pruned(key: &Key, owned: &Owned, attempt: &Attempt, before: &Snapshot) -> Must {
    let reading = &attempt.reading;
    let is_needed =
        key.name == OBJECTS[MOUNTED].1 && before.contains_key(&Key::new(key.namespace, READER));

    if holds_data(key, before) || is_needed {
        Must::No
    } else if attempt.flags.prune || reading.is_surely_whole() {
        Must::Yes
    } else if attempt.has_missed(key, owned) {
        Must::No
    } else {
        Must::Either
    }
}

fn holds_data(key: &Key, now: &Snapshot) -> bool {
    matches!(&*key.kind, "PersistentVolumeClaim" | "Namespace") || password(&now[key]).is_some()
}

/// The value that someone has filled in behind the stub.
pub fn password(object: &Value) -> Option<&str> {
    let password = object["data"]["password"].as_str()?;
    (!password.is_empty()).then_some(password)
}
