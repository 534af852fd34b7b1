//! What the clusters have answered, gathered as it arrives. What many say alike is kept once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Map, Value, json};

use crate::deletion::names;
use crate::event::Change;
use crate::failure::Exit;
use crate::identity::ObjectKey;
use crate::install::summary;
use crate::json::Json;
use crate::redact;
use crate::rollout::{Causes, ChangedObject, Member, Outcome, State, Visit};

pub(super) struct Row<'a> {
    pub member: &'a Member,
    pub wave: Option<usize>,
    pub state: State,
    pub exit: Exit,
    pub headline: String,
    /// Where the install is, if the cluster has said.
    pub namespace: Option<String>,
    pub has_changes: bool,
    pub was_lost: bool,
    /// Kept only for JSON.
    details: Map<String, Value>,
}

/// What is told of each cluster besides its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Telling {
    /// What was deleted or kept.
    Removals,
    /// All that would change.
    Preview,
    Diff,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    Details,
    Rows,
}

pub(super) struct Tally<'a> {
    pub rows: Vec<Row<'a>>,
    pub causes: Causes,
    pub notices: Causes,
    /// Each text, with the clusters that it is true of.
    pub texts: BTreeMap<String, BTreeSet<String>>,
    /// What is destroyed on any cluster.
    pub destroyed: BTreeSet<ObjectKey>,
    /// Those of the first cluster that has any.
    pub notes: Vec<String>,
    places: HashMap<&'a str, usize>,
    telling: Telling,
    keep: Keep,
}

impl<'a> Tally<'a> {
    pub fn new(members: &'a [Member], telling: Telling, keep: Keep) -> Self {
        let rows = members.iter().map(|member| Row {
            member,
            wave: None,
            state: State::NotAttempted,
            exit: Exit::Done,
            headline: String::new(),
            namespace: None,
            has_changes: false,
            was_lost: false,
            details: Map::new(),
        });
        Self {
            rows: rows.collect(),
            causes: Causes::default(),
            notices: Causes::default(),
            texts: BTreeMap::new(),
            destroyed: BTreeSet::new(),
            notes: Vec::new(),
            places: members.iter().map(Member::name).zip(0..).collect(),
            telling,
            keep,
        }
    }

    pub fn row(&mut self, member: &Member) -> Option<&mut Row<'a>> {
        self.rows.get_mut(*self.places.get(member.name())?)
    }

    pub fn in_state(&self, state: State) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(move |row| row.state == state)
    }

    pub fn add(
        &mut self,
        Visit {
            member,
            wave,
            outcome,
        }: Visit<'_>,
    ) {
        let details = match self.keep {
            Keep::Details => details_of(&outcome),
            Keep::Rows => Map::new(),
        };
        let install = outcome.details.get("install");
        let headline = self.headline(&outcome);
        if let Some(row) = self.row(member) {
            row.wave = Some(wave);
            row.state = outcome.state;
            row.exit = outcome.exit;
            row.headline = headline;
            row.namespace = install
                .and_then(|id| id.at("namespace").as_str())
                .map(str::to_owned);
            row.has_changes = !outcome.changes.is_empty();
            row.was_lost = outcome.was_lost;
            row.details = details;
        }
        self.tell(member, outcome);
    }

    /// Adds how going back has ended on a cluster that this run had changed.
    pub fn add_undoing(&mut self, member: &Member, state: State, outcome: Outcome) {
        let details = (self.keep == Keep::Details).then(|| details_of(&outcome));
        if let Some(row) = self.row(member) {
            row.state = state;
            row.exit = outcome.exit;
            row.headline = redact::scrub(outcome.headline());
            row.details
                .extend(details.map(|details| ("rollback".to_owned(), details.into())));
        }
        self.tell(member, outcome);
    }

    fn headline(&self, outcome: &Outcome) -> String {
        match self.telling {
            Telling::Diff | Telling::Preview if outcome.has_succeeded() => String::new(),
            _ => redact::scrub(outcome.headline()),
        }
    }

    fn tell(&mut self, member: &Member, outcome: Outcome) {
        let name = member.name();
        let text = match self.telling {
            Telling::Diff if outcome.has_succeeded() => outcome.text,
            telling => changes_in_words(&outcome.changes, telling),
        };
        if !text.is_empty() {
            self.texts.entry(text).or_default().insert(name.to_owned());
        }
        if self.notes.is_empty() {
            let notes = outcome
                .details
                .get("notes")
                .into_iter()
                .flat_map(|notes| notes.texts(""));
            self.notes.extend(notes.map(str::to_owned));
        }

        let gone = outcome
            .changes
            .into_iter()
            .filter(|it| matches!(it.change, Change::Deleted | Change::Recreated));
        self.destroyed.extend(gone.map(|it| it.key));
        self.causes.add(name, outcome.findings);
        self.notices.add(name, outcome.notices);
    }
}

impl Row<'_> {
    pub fn into_json(self) -> Value {
        let mut entry = json!({
            "name": self.member.name(),
            "context": self.member.context,
            "wave": self.wave,
            "state": self.state,
            "ok": matches!(self.state, State::Done | State::Differs),
            "exitCode": self.wave.map(|_| self.exit as u8),
            "message": self.headline,
        });
        entry.map_mut("").extend(self.details);
        entry
    }
}

fn details_of(outcome: &Outcome) -> Map<String, Value> {
    let mut outcome = outcome.clone();
    outcome.scrub();
    outcome.findings.append(&mut outcome.notices);
    Map::from_iter([
        ("findings".to_owned(), json!(outcome.findings)),
        ("changes".to_owned(), json!(outcome.changes)),
        ("result".to_owned(), outcome.details.into()),
    ])
}

/// What is deleted or kept is always named. A preview also counts the rest.
fn changes_in_words(changes: &[ChangedObject], telling: Telling) -> String {
    let mut groups: BTreeMap<(Change, String), Vec<&ObjectKey>> = BTreeMap::new();
    for object in changes {
        let mut reason = object.reason.clone().unwrap_or_default();
        if object.adopted {
            reason.push_str("; only adopted, not made by hubwright");
        }
        groups
            .entry((object.change, reason))
            .or_default()
            .push(&object.key);
    }

    let mut lines = String::new();
    for ((change, reason), keys) in groups {
        lines += &match (change, telling) {
            (Change::Created | Change::Updated, Telling::Preview) => summary::line(change, &keys),
            (_, Telling::Preview) => names::group(summary::verb(change), &reason, &keys),
            (Change::Deleted, _) => names::group("deleted", &reason, &keys),
            (Change::Recreated, _) => names::group("recreated", &reason, &keys),
            (Change::Kept, _) => names::group("kept", &reason, &keys),
            _ => String::new(),
        };
    }
    lines
}
