//! What became of a command on one cluster. A runner sends it to the hub as it is.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::event::{Change, Event, Events};
use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::redact;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    Done,
    /// For a diff.
    Differs,
    /// It was done, and was taken back when the rollout halted.
    RolledBack,
    Failed,
    NotReached,
    /// By a signal, while it was under way.
    Stopped,
    #[default]
    NotAttempted,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub state: State,
    pub exit: Exit,
    /// It fell silent after the work had begun, perhaps because of that work.
    pub was_lost: bool,
    /// The command's result, or the message of its failure.
    pub text: String,
    pub findings: Vec<Finding>,
    pub notices: Vec<Finding>,
    /// Objects that stayed as they were are left out.
    pub changes: Vec<ChangedObject>,
    /// The keys that the command adds to its JSON document.
    pub details: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChangedObject {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub change: Change,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
}

impl Outcome {
    /// Of a command that came to an end, with this exit code.
    pub fn ended(exit: Exit, text: impl Into<String>) -> Self {
        let state = match exit {
            Exit::Done => State::Done,
            Exit::Differences => State::Differs,
            _ => State::Failed,
        };
        Self {
            state,
            exit,
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn not_reached(finding: Finding) -> Self {
        Self::from(Failure::from_finding(Exit::Unreachable, finding))
    }

    /// Whether it counts towards `--max-failures`.
    pub fn is_bad(&self) -> bool {
        self.state == State::Failed || self.was_lost
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.state, State::Done | State::Differs)
    }

    /// In one line: its first cause, or else the start of its text.
    pub fn headline(&self) -> &str {
        match self.findings.first() {
            Some(finding) if !self.has_succeeded() => &finding.cause,
            _ => self.text.lines().next().unwrap_or_default(),
        }
    }

    /// Takes out the secrets that this process knows. Another could not tell them.
    pub fn scrub(&mut self) {
        self.findings
            .iter_mut()
            .chain(&mut self.notices)
            .for_each(scrub_finding);
        if !self.has_succeeded() {
            self.text = redact::scrub(&self.text);
        }
    }
}

pub(super) fn scrub_finding(finding: &mut Finding) {
    let lines = std::iter::once(&mut finding.cause)
        .chain(&mut finding.evidence)
        .chain(&mut finding.consequences)
        .chain(&mut finding.fix);
    for line in lines {
        *line = redact::scrub(line);
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let mut outcome = Self::ended(failure.exit, &failure.message);
        outcome.findings = failure.findings;
        if outcome.findings.is_empty() {
            outcome.findings.push(Finding {
                fix: failure.fix,
                ..Finding::certain(FindingId::ClusterFailed, failure.message)
            });
        }

        let mut ids = outcome.findings.iter().map(|finding| finding.id);
        outcome.was_lost = ids.all(|id| id == FindingId::ControlPlaneDown);
        if outcome.was_lost || failure.exit == Exit::Unreachable {
            outcome.state = State::NotReached;
            outcome.exit = Exit::Unreachable;
        }
        outcome
    }
}

/// Keeps the notices and the changes of one cluster's run.
#[derive(Clone, Default)]
pub(crate) struct Listener(Arc<Mutex<Heard>>);

#[derive(Default)]
struct Heard {
    notices: Vec<Finding>,
    changes: Vec<(ObjectKey, Change)>,
    reasons: HashMap<ObjectKey, (String, bool)>,
}

impl Listener {
    /// Events for the run. What is not kept goes on to `others`.
    pub fn events(&self, others: Events) -> Events {
        let heard = self.0.clone();
        Events::new(move |event| {
            let mut heard = heard.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                Event::Notice(finding) if heard.notices.contains(&finding) => {}
                Event::Notice(finding) => heard.notices.push(finding),
                Event::Object {
                    change: Change::Unchanged,
                    ..
                } => {}
                Event::Object { key, change } => heard.changes.push((key, change)),
                Event::Reason {
                    key,
                    reason,
                    adopted,
                } => {
                    heard.reasons.insert(key, (reason, adopted));
                }
                other => others.emit(other),
            }
        })
    }

    pub fn add_to(&self, outcome: &mut Outcome) {
        let heard = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        outcome.notices.extend(heard.notices);
        for (key, change) in heard.changes {
            let reason = heard.reasons.get(&key);
            outcome.changes.push(ChangedObject {
                reason: reason.map(|(words, _)| redact::scrub(words)),
                adopted: reason.is_some_and(|(_, adopted)| *adopted),
                key,
                change,
            });
        }
        outcome
            .changes
            .sort_by(|one, other| one.key.cmp(&other.key));
    }
}
