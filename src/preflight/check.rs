//! What a check is, and the ways in which all of them word a finding.

use std::fmt::Display;

use crate::finding::{Finding, FindingId, Severity};
use crate::plan::Item;

/// The id of the note that a check could not do all its work.
pub(super) const NOT_RUN: FindingId = FindingId::CheckNotRun;

/// What a check found, or why it could not run.
pub(super) type Outcome = Result<Vec<Finding>, String>;

/// A check's name and the ids of its findings. `--skip-check` takes either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Check {
    pub name: &'static str,
    pub findings: &'static [FindingId],
}

impl Check {
    pub const OWNERS: Self = Self::new("owners", &[FindingId::KeptByAnother]);
    pub const DRY_RUN: Self = Self::new(
        "dry-run",
        &[
            FindingId::InvalidObject,
            FindingId::ImmutableField,
            FindingId::PolicyDenied,
            FindingId::WebhookDown,
        ],
    );
    pub const IMAGES: Self = Self::new(
        "images",
        &[FindingId::ImageMissing, FindingId::ImageArchitecture],
    );

    pub const fn new(name: &'static str, findings: &'static [FindingId]) -> Self {
        Self { name, findings }
    }

    /// The note for a check that could not run. `reason` has no full stop.
    pub fn not_run(self, reason: impl Display) -> Finding {
        let cause = format!("The {} check did not run: {reason}.", self.name);
        Finding::note(NOT_RUN, cause)
    }

    /// The note for a check that could do only part of its work.
    pub fn not_run_for(self, what: impl Display, reason: impl Display) -> Finding {
        let cause = format!("The {} check did not run for {what}: {reason}.", self.name);
        Finding::note(NOT_RUN, cause)
    }
}

/// A refusal, or with a doubt a warning that gives it.
pub(super) fn unless_doubted(finding: Finding, doubt: Option<impl Into<String>>) -> Finding {
    match doubt {
        Some(doubt) => Finding {
            severity: Severity::MayHeal,
            ..finding.evidence(doubt)
        },
        None => finding,
    }
}

/// Points a finding at a field of a planned object, or with an empty path at the object.
pub(super) fn pinned(finding: Finding, item: &Item, path: &str) -> Finding {
    let origin = if path.is_empty() {
        item.object.origin.clone()
    } else {
        item.object.origin_of(path)
    };
    finding.about(item.key.clone()).at(origin)
}
