//! How a command ends when it does not succeed.

use serde::{Deserialize, Serialize};

use crate::finding::Finding;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    #[default]
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Refused = 3,
    Unreachable = 4,
    Deadline = 5,
    Differences = 6,
    Interrupted = 130,
    Terminated = 143,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub exit: Exit,
    /// One sentence. With findings, it is the closing line under them.
    pub message: String,
    pub fix: Option<String>,
    pub findings: Vec<Finding>,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            fix: None,
            findings: Vec::new(),
        }
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(Exit::BadInput, message)
    }

    /// A failure that one finding says all about.
    pub fn from_finding(exit: Exit, finding: Finding) -> Self {
        Self::new(exit, finding.cause.clone()).findings([finding])
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    pub fn findings(mut self, findings: impl IntoIterator<Item = Finding>) -> Self {
        self.findings.extend(findings);
        self
    }

    /// Adds the findings of a failure that happened beside this one. One cause stays one finding.
    pub fn absorb(&mut self, other: Self) {
        for finding in other.findings {
            match self
                .findings
                .iter_mut()
                .find(|known| (known.id, &known.cause) == (finding.id, &finding.cause))
            {
                Some(known) => known.also.extend(
                    finding
                        .subject
                        .into_iter()
                        .chain(finding.also)
                        .filter(|key| Some(key) != known.subject.as_ref()),
                ),
                None => self.findings.push(finding),
            }
        }
    }
}

/// `anyhow` carries errors about the user's own files and arguments.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::bad_input(format!("{error:#}"))
    }
}
