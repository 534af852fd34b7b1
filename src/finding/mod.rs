//! What is wrong, how we know, and what to do: the one shape of every check and diagnosis.

mod id;

use serde::{Deserialize, Serialize};

pub(crate) use id::FindingId;

use crate::identity::{ObjectKey, Origin};

/// In preflight, `Certain` refuses the install and `MayHeal` is a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Severity {
    Certain,
    MayHeal,
    Note,
}

/// One thing that is wrong or worth knowing, with its evidence and its fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub id: FindingId,
    #[serde(rename = "outlook")]
    pub severity: Severity,
    pub subject: Option<ObjectKey>,
    pub origin: Option<Origin>,
    /// One sentence.
    pub cause: String,
    /// Printed line by line as given, so a chain can draw itself with `└`.
    pub evidence: Vec<String>,
    /// May span lines. A command to paste goes on a line of its own, indented by two spaces.
    pub fix: Option<String>,
    /// Other objects with the same cause.
    pub also: Vec<ObjectKey>,
    /// What is held up by this cause, one sentence each.
    pub consequences: Vec<String>,
    /// In a run on a fleet, the clusters that share it. The evidence is from the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    /// The objects that a diagnosis passed on its way to the cause. The evidence tells them in words.
    #[serde(skip)]
    pub trail: Box<[ObjectKey]>,
    /// For what may heal: the spec or a measurement shows that it will not do so by itself. Only for words.
    #[serde(skip)]
    pub is_confirmed: bool,
    /// Only for words: JSON and annotations keep each finding, with its own line of the manifests.
    #[serde(skip)]
    pub series: Option<Box<Series>>,
}

/// How to say a finding together with others that differ from it only in one name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Series {
    /// Follows their number, as in `7 images do not exist.`
    pub sentence: &'static str,
    pub name: String,
    /// The evidence that stands for all of them.
    pub answer: String,
    /// Where one member's fix would not suit the others.
    pub fix: Option<&'static str>,
}

impl Finding {
    pub fn new(id: FindingId, severity: Severity, cause: impl Into<String>) -> Self {
        Self {
            id,
            severity,
            subject: None,
            origin: None,
            cause: cause.into(),
            evidence: Vec::new(),
            fix: None,
            also: Vec::new(),
            consequences: Vec::new(),
            clusters: Vec::new(),
            trail: Box::default(),
            is_confirmed: false,
            series: None,
        }
    }

    pub fn certain(id: FindingId, cause: impl Into<String>) -> Self {
        Self::new(id, Severity::Certain, cause)
    }

    pub fn may_heal(id: FindingId, cause: impl Into<String>) -> Self {
        Self::new(id, Severity::MayHeal, cause)
    }

    pub fn note(id: FindingId, cause: impl Into<String>) -> Self {
        Self::new(id, Severity::Note, cause)
    }

    pub fn about(mut self, subject: ObjectKey) -> Self {
        self.subject = Some(subject);
        self
    }

    pub fn at(mut self, origin: impl Into<Option<Origin>>) -> Self {
        self.origin = origin.into();
        self
    }

    pub fn evidence(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Whether it may be no more than a stage of a healthy start.
    pub fn is_tentative(&self) -> bool {
        self.severity == Severity::MayHeal && !self.is_confirmed
    }

    pub fn is_certain(&self) -> bool {
        self.severity == Severity::Certain
    }
}
