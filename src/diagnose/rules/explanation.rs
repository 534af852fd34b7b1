//! What the pod's spec and the cluster add to an error in a log.

use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::log::Record;
use crate::finding::FindingId;

/// How well an explanation is founded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Support {
    /// It rests on the error's wording alone.
    Wording,
    /// The spec agrees with it, but it may still heal.
    Spec,
    /// It will not heal until the user changes something.
    Confirmed,
}

enum Headline {
    /// The symptom, then the program's own words.
    Quotation,
    /// The symptom, then this.
    Reason(String),
    /// A finding of another kind.
    Own(Box<Cause>),
}

pub(super) struct Explanation {
    pub support: Support,
    headline: Headline,
    remarks: Vec<String>,
    fix: String,
}

/// Where an error leads.
pub(super) enum Lead {
    Here(Explanation),
    /// To other objects, which hold this container up.
    Elsewhere(Vec<Cause>),
}

impl Lead {
    pub fn support(&self) -> Support {
        match self {
            Self::Here(explanation) => explanation.support,
            Self::Elsewhere(_) => Support::Confirmed,
        }
    }
}

impl Explanation {
    pub fn new(support: Support, fix: impl Into<String>) -> Self {
        Self {
            support,
            headline: Headline::Quotation,
            remarks: Vec::new(),
            fix: fix.into(),
        }
    }

    /// Says why in our own words, where the program's would mislead.
    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.headline = Headline::Reason(reason.into());
        self
    }

    /// Replaces the symptom's id and sentence with those of this cause.
    pub fn instead(mut self, cause: Cause) -> Self {
        self.headline = Headline::Own(Box::new(cause));
        self
    }

    pub fn remarks(mut self, remarks: impl IntoIterator<Item = String>) -> Self {
        self.remarks.extend(remarks);
        self
    }

    pub fn remark(self, remark: impl Into<String>) -> Self {
        self.remarks([remark.into()])
    }

    /// For an error of a program that is still running, and so may get over it.
    pub fn unconfirmed(mut self) -> Self {
        self.support = self.support.min(Support::Spec);
        self
    }

    /// `symptom` starts the sentence, as in `Container web exits with code 1`.
    pub fn into_cause(self, id: FindingId, symptom: &str, record: &Record) -> Cause {
        let quoted = format!("{symptom}: {}", summary(&record.text));
        self.onto(Cause::new(id, quoted), symptom)
    }

    pub fn onto(self, mut cause: Cause, symptom: &str) -> Cause {
        match self.headline {
            Headline::Quotation => {}
            Headline::Reason(reason) => cause.finding.cause = format!("{symptom}: {reason}."),
            Headline::Own(own) => {
                cause.finding.id = own.finding.id;
                cause.finding.cause = own.finding.cause;
            }
        }
        if self.support == Support::Confirmed {
            cause = cause.confirmed();
        }
        cause.remarks(self.remarks).fix(self.fix)
    }
}
