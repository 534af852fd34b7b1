//! The checks and findings that the user has switched off.

use std::collections::HashSet;

use super::check::Check;
use crate::finding::{Finding, FindingId};

/// The name that stands for every check.
pub(super) const ALL: &str = "all";

pub(super) struct Skips {
    /// Checks' names and findings' ids, as given.
    names: HashSet<String>,
    /// The findings of the checks that were named. Another check may come upon them too.
    implied: HashSet<FindingId>,
}

impl Skips {
    pub fn new(names: Vec<String>, checks: impl Iterator<Item = Check>) -> Self {
        let names: HashSet<_> = names.into_iter().collect();
        let named = checks.filter(|check| names.contains(check.name));
        let implied = named.flat_map(|check| check.findings).copied().collect();
        Self { names, implied }
    }

    pub fn everything(&self) -> bool {
        self.names.contains(ALL)
    }

    pub fn check(&self, check: Check) -> bool {
        self.names.contains(check.name)
            || check
                .findings
                .iter()
                .all(|id| self.names.contains(id.as_str()))
    }

    pub fn finding(&self, finding: &Finding) -> bool {
        self.names.contains(finding.id.as_str()) || self.implied.contains(&finding.id)
    }
}
