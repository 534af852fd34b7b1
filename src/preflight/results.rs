//! Gathers what the checks found, and ends the step.

use std::collections::{HashMap, HashSet};

use super::STEP;
use super::checks::{Check, Skips};
use crate::event::{Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, Severity};
use crate::manifest::Origin;
use crate::text;

/// More than anyone reads in one go. The rest are counted.
const MOST_SHOWN: usize = 100;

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

    /// `Err` says why the check could not run at all.
    pub fn add(&mut self, check: Check, outcome: Result<Vec<Finding>, String>) {
        if self.skips.check(check) {
            return;
        }
        match outcome {
            Ok(findings) => {
                if !self.ran.contains(&check) {
                    self.ran.push(check);
                }
                self.keep(findings);
            }
            Err(reason) => self.keep(vec![check.not_run(reason)]),
        }
    }

    fn keep(&mut self, findings: Vec<Finding>) {
        self.findings.extend(
            findings
                .into_iter()
                .filter(|finding| !self.skips.finding(finding)),
        );
    }

    /// Keeps the server's own words for whatever no check has put better.
    pub fn add_unexplained(&mut self, mut findings: Vec<Finding>) {
        let explained: HashSet<_> = self.findings.iter().map(|known| known.id).collect();
        findings.retain(|finding| !explained.contains(finding.id));
        self.keep(findings);
    }

    pub fn conclude(self, events: &Events) -> Result<()> {
        let (mut refusals, notices): (Vec<_>, Vec<_>) = merge_alike(self.findings)
            .into_iter()
            .partition(Finding::is_certain);
        let warnings = notices
            .iter()
            .filter(|notice| notice.severity == Severity::MayHeal)
            .count();
        notices
            .into_iter()
            .take(MOST_SHOWN)
            .for_each(|notice| events.notice(notice));
        let checks = text::count(self.ran.len(), "check");
        if refusals.is_empty() {
            let warned = if warnings == 0 {
                String::new()
            } else {
                format!(", {}", text::count(warnings, "warning"))
            };
            events.step(STEP, StepState::Done, checks + &warned);
            return Ok(());
        }
        let problems = text::count(refusals.len(), "problem");
        events.step(STEP, StepState::Failed, format!("{checks}, {problems}"));
        let shown = if refusals.len() > MOST_SHOWN {
            format!(", the first {MOST_SHOWN} shown")
        } else {
            String::new()
        };
        refusals.truncate(MOST_SHOWN);
        let failure = Failure::new(
            Exit::Refused,
            format!("Preflight found {problems}{shown}. Nothing was written."),
        );
        Err(failure
            .fix("To override one, add --skip-check with the id in brackets.")
            .findings(refusals))
    }
}

/// Findings that differ only in their object become one.
fn merge_alike(findings: Vec<Finding>) -> Vec<Finding> {
    let mut merged: Vec<(Finding, Vec<Origin>)> = Vec::new();
    let mut places = HashMap::new();
    for finding in findings {
        let likeness = (
            finding.id,
            finding.severity as u8,
            finding.cause.clone(),
            finding.evidence.clone(),
        );
        let place = *places.entry(likeness).or_insert(merged.len());
        match merged.get_mut(place) {
            Some((first, origins)) => {
                let latest = first.also.last().or(first.subject.as_ref());
                let other = finding.subject.filter(|subject| Some(subject) != latest);
                first.also.extend(other);
                origins.extend(
                    finding
                        .origin
                        .filter(|origin| Some(origin) != origins.last().or(first.origin.as_ref())),
                );
            }
            None => merged.push((finding, Vec::new())),
        }
    }
    let with_lines = |(mut finding, origins): (Finding, Vec<Origin>)| {
        if let Some(first) = finding
            .origin
            .as_ref()
            .filter(|_| finding.is_certain() && !origins.is_empty())
        {
            let mut all: Vec<_> = std::iter::once(first).chain(&origins).collect();
            all.sort_by_key(|origin| (&origin.file, origin.line));
            let places = all
                .chunk_by(|one, next| one.file == next.file)
                .map(|same| match same {
                    [only] => only.to_string(),
                    _ => format!(
                        "{} (lines {})",
                        same.first().map_or("", |origin| &origin.file),
                        text::list(same.iter().map(|origin| origin.line), 8)
                    ),
                });
            let places = format!("Written at {}.", text::list(places, 3));
            finding.evidence.push(places);
        }
        finding
    };
    merged.into_iter().map(with_lines).collect()
}
