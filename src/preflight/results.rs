//! Gathers what the checks found, and ends the step.

use std::collections::{HashMap, HashSet};

use super::check::{Check, Outcome};
use super::skips::Skips;
use crate::event::{Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, Severity};
use crate::manifest::Origin;
use crate::text;

/// The step's name in the output.
pub(super) const STEP: &str = "preflight";
/// More than anyone reads in one go. The rest are counted.
const MOST_SHOWN: usize = 100;

/// The checks that have run, and their findings less those that the user skips.
pub(super) struct CheckResults<'a> {
    skips: &'a Skips,
    ran: Vec<Check>,
    findings: Vec<Finding>,
}

impl<'a> CheckResults<'a> {
    pub fn new(skips: &'a Skips) -> Self {
        Self {
            skips,
            ran: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn add(&mut self, check: Check, outcome: Outcome) {
        if self.skips.check(check) {
            return;
        }
        if outcome.is_ok() && !self.ran.contains(&check) {
            self.ran.push(check);
        }
        self.keep(outcome.unwrap_or_else(|reason| vec![check.not_run(reason)]));
    }

    /// Keeps the server's own words for whatever no check has put better.
    pub fn add_unexplained(&mut self, mut findings: Vec<Finding>) {
        let explained: HashSet<_> = self.findings.iter().map(|known| known.id).collect();
        findings.retain(|finding| !explained.contains(&finding.id));
        self.keep(findings);
    }

    fn keep(&mut self, mut findings: Vec<Finding>) {
        findings.retain(|finding| !self.skips.finding(finding));
        self.findings.append(&mut findings);
    }

    /// Announces warnings and notes, and fails with the refusals if there are any.
    pub fn conclude(self, events: &Events) -> Result<()> {
        let (refusals, notices): (Vec<_>, Vec<_>) = merge_alike(self.findings)
            .into_iter()
            .partition(Finding::is_certain);
        let warnings = notices
            .iter()
            .filter(|notice| notice.severity == Severity::MayHeal)
            .count();
        for notice in notices.into_iter().take(MOST_SHOWN) {
            events.notice(notice);
        }

        let mut summary = text::count(self.ran.len(), "check");
        if !refusals.is_empty() {
            summary += &format!(", {}", text::count(refusals.len(), "problem"));
            events.step(STEP, StepState::Failed, summary);
            return Err(refuse(refusals));
        }

        if warnings > 0 {
            summary += &format!(", {}", text::count(warnings, "warning"));
        }
        events.step(STEP, StepState::Done, summary);
        Ok(())
    }
}

fn refuse(mut refusals: Vec<Finding>) -> Failure {
    let mut problems = text::count(refusals.len(), "problem");
    if refusals.len() > MOST_SHOWN {
        problems += &format!(", the first {MOST_SHOWN} shown");
        refusals.truncate(MOST_SHOWN);
    }

    Failure::new(
        Exit::Refused,
        format!("Preflight found {problems}. Nothing was written."),
    )
    .fix("To override one, add --skip-check with the id in brackets.")
    .findings(refusals)
}

/// Findings that differ only in their object become one.
fn merge_alike(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups: Vec<Alike> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        let likeness = (
            finding.id,
            finding.severity as u8,
            finding.cause.clone(),
            finding.evidence.clone(),
        );
        let position = *positions.entry(likeness).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.add(finding),
            None => groups.push(Alike::new(finding)),
        }
    }
    groups.into_iter().map(Alike::into_finding).collect()
}

/// One finding, and everywhere that it and those like it are written.
struct Alike {
    first: Finding,
    origins: Vec<Origin>,
}

impl Alike {
    fn new(first: Finding) -> Self {
        let origins = first.origin.iter().cloned().collect();
        Self { first, origins }
    }

    fn add(&mut self, other: Finding) {
        let latest = self.first.also.last().or(self.first.subject.as_ref());
        if other.subject.as_ref() != latest {
            self.first.also.extend(other.subject);
        }
        if other.origin.as_ref() != self.origins.last() {
            self.origins.extend(other.origin);
        }
    }

    fn into_finding(mut self) -> Finding {
        if !self.first.is_certain() || self.origins.len() < 2 {
            return self.first;
        }

        self.origins
            .sort_by_key(|origin| (origin.file.clone(), origin.line));
        let files = self.origins.chunk_by(|one, next| one.file == next.file);
        let places = text::list(files.map(lines_of_file), 3);
        self.first.evidence(format!("Written at {places}."))
    }
}

fn lines_of_file(origins: &[Origin]) -> String {
    match origins {
        [] => String::new(),
        [only] => only.to_string(),
        [first, ..] => {
            let lines = text::list(origins.iter().map(|origin| origin.line), 8);
            format!("{} (lines {lines})", first.file)
        }
    }
}
