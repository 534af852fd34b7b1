//! One revision of an install: what was applied, by whom, and how it ended.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};
use crate::manifest::ObjectKey;
use crate::stack::{ChartHooks, ChartInfo, InstallId, Provenance, ReadyRule};
use crate::{redact, text};

const MOST_FINDINGS: usize = 5;
const LONGEST_TEXT: usize = 600;

/// What the record says of a revision. The objects are in its [`Snapshot`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Revision {
    pub number: u32,
    pub operation: Operation,
    /// For a rollback, the revision that it brought back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<u32>,
    pub outcome: Outcome,
    pub source: String,
    pub version: Option<String>,
    /// Of its objects, hooks aside.
    pub digest: String,
    pub user: String,
    pub time: Timestamp,
    /// Why it failed, in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<StoredFinding>,
    /// For a chart, the UID of Helm's Secret, which holds the snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
}

/// The run on a fleet that made a revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Rollout {
    /// A digest of the source and the values, so that a run which resumes another has the same.
    pub id: String,
    pub began: Timestamp,
    /// The revision takes that rollout back.
    pub undone: bool,
}

impl Rollout {
    pub fn undoing(&self) -> Self {
        Self {
            undone: true,
            ..self.clone()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Operation {
    #[default]
    Install,
    Upgrade,
    Rollback,
    /// Taken from the live objects of an install that had no history yet.
    Found,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    /// Under way, or killed.
    #[default]
    Unfinished,
    /// Seen working.
    Ready,
    /// Applied, and not waited for.
    Applied,
    Failed,
}

/// A finding in short, with its secrets removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredFinding {
    pub id: String,
    pub subject: Option<ObjectKey>,
    pub cause: String,
    pub evidence: Vec<String>,
    pub fix: Option<String>,
}

/// All that is needed to apply a revision again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Snapshot<'a> {
    pub components: Vec<StoredComponent<'a>>,
    pub values: BTreeMap<String, Value>,
    /// The names of the values that the bundle declares secret.
    pub secret_values: Vec<String>,
    pub notes: Option<String>,
    pub provenance: Option<Provenance>,
    pub chart: Option<ChartInfo>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<ChartHooks>,
    /// The install had objects whose manifests were not known, so one that is absent here may still be wanted.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct StoredComponent<'a> {
    pub name: String,
    pub needs: Vec<String>,
    pub objects: Vec<Cow<'a, Value>>,
    pub ready: Vec<ReadyRule>,
    pub accepts: Vec<Value>,
}

impl Revision {
    /// The user of a revision that Helm made, since Helm records none.
    pub const BY_HELM: &str = "(helm)";

    /// Whether Helm is at work on it, or was killed while it was.
    pub fn is_pending_in_helm(&self) -> bool {
        self.user == Self::BY_HELM && self.outcome == Outcome::Unfinished
    }

    pub fn fail(&mut self, failure: &Failure) {
        self.outcome = Outcome::Failed;
        self.error = Some(short(&failure.message));
        self.findings = failure
            .findings
            .iter()
            .take(MOST_FINDINGS)
            .map(StoredFinding::of)
            .collect();
    }

    pub fn succeed(&mut self, outcome: Outcome) {
        self.outcome = outcome;
        self.error = None;
        self.findings.clear();
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Ready | Outcome::Applied)
    }

    /// The first cause that was found, or else the error.
    pub fn why_failed(&self) -> Option<&str> {
        let cause = self.findings.first().map(|finding| finding.cause.as_str());
        cause.or(self.error.as_deref())
    }
}

impl StoredFinding {
    fn of(finding: &Finding) -> Self {
        Self {
            id: finding.id.to_string(),
            subject: finding.subject.clone(),
            cause: short(&finding.cause),
            evidence: finding
                .evidence
                .iter()
                .take(MOST_FINDINGS)
                .map(|line| short(line))
                .collect(),
            fix: finding.fix.as_deref().map(short),
        }
    }
}

impl Snapshot<'_> {
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.components
            .iter()
            .flat_map(|component| &component.objects)
            .map(Cow::as_ref)
    }

    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        for object in self.objects() {
            // Writing to a hasher cannot fail.
            let _ = serde_json::to_writer(&mut hasher, object);
        }
        format!("sha256:{:x}", hasher.finalize())
    }
}

/// The revision to go back to: the last that was seen working, apart from the one in place.
/// An install that is never waited for has only revisions that were applied.
pub(crate) fn last_working(history: &[Revision]) -> Option<&Revision> {
    let (current, earlier) = history.split_last()?;
    let mut others = earlier
        .iter()
        .rev()
        .filter(|revision| !current.succeeded() || revision.digest != current.digest);
    // Helm does not say whether it waited, so its word that a revision is deployed has to do.
    let seen_working = others.clone().find(|revision| {
        revision.outcome == Outcome::Ready
            || (revision.succeeded() && revision.user == Revision::BY_HELM)
    });
    seen_working.or_else(|| others.find(|revision| revision.succeeded()))
}

/// Drops all but the last `limit` revisions and the one to go back to. Zero means no limit.
pub(crate) fn trim(history: &mut Vec<Revision>, limit: usize) {
    if limit == 0 {
        return;
    }
    let last = |outcome| history.iter().rfind(|revision| revision.outcome == outcome);
    let spared = last(Outcome::Ready)
        .or(last(Outcome::Applied))
        .map(|revision| revision.number);

    let mut surplus = history.len().saturating_sub(limit);
    history.retain(|revision| {
        let is_old = surplus > 0;
        surplus = surplus.saturating_sub(1);
        !is_old || Some(revision.number) == spared
    });
}

pub(super) fn unreadable(install: &InstallId, number: u32, why: &str) -> Failure {
    let finding = Finding::certain(
        FindingId::RevisionUnreadable,
        format!("Revision {number} of {install} cannot be read."),
    )
    .evidence(why)
    .fix("Choose another revision, or install from the source again.");
    Failure::from_finding(Exit::Failed, finding)
}

fn short(words: &str) -> String {
    text::clip(&redact::scrub(words), LONGEST_TEXT)
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Applied, Failed, Ready, Unfinished};
    use super::*;

    fn history(revisions: &[(Outcome, &str)]) -> Vec<Revision> {
        let revision = |(number, (outcome, digest)): (u32, &(Outcome, &str))| Revision {
            number,
            outcome: *outcome,
            digest: (*digest).into(),
            ..Revision::default()
        };
        (1..).zip(revisions).map(revision).collect()
    }

    #[test]
    fn the_way_back_is_to_the_last_revision_seen_working() {
        for (revisions, expected) in [
            (&[(Ready, "a")][..], None),
            (&[(Failed, "a"), (Failed, "b")], None),
            (&[(Ready, "a"), (Failed, "b"), (Failed, "c")], Some(1)),
            (&[(Ready, "a"), (Applied, "b"), (Unfinished, "c")], Some(1)),
            (&[(Applied, "a"), (Applied, "b")], Some(1)),
            (
                &[(Ready, "a"), (Ready, "b"), (Failed, "c"), (Ready, "b")],
                Some(1),
            ),
            (&[(Ready, "a"), (Failed, "b"), (Unfinished, "a")], Some(1)),
        ] {
            assert_eq!(
                last_working(&history(revisions)).map(|found| found.number),
                expected,
                "{revisions:?}"
            );
        }
    }

    #[test]
    fn trimming_spares_the_last_revision_seen_working() {
        let all = history(&[
            (Ready, "a"),
            (Ready, "b"),
            (Failed, "c"),
            (Applied, "d"),
            (Failed, "e"),
        ]);
        for (limit, expected) in [
            (0, &[1, 2, 3, 4, 5][..]),
            (1, &[2, 5]),
            (2, &[2, 4, 5]),
            (4, &[2, 3, 4, 5]),
        ] {
            let mut trimmed = all.clone();
            trim(&mut trimmed, limit);
            assert_eq!(
                Vec::from_iter(trimmed.iter().map(|revision| revision.number)),
                expected
            );
        }
    }
}
