//! What an operator's log says about why it does not act on an object.

use std::cmp::Reverse;

use serde_json::Value;

use super::Activity;
use super::kind::Kind;
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Level, Log, LogSignature, Record};
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::{crash, dependency, names_in, verify};
use crate::finding::FindingId;
use crate::manifest::Json;

/// An error that is not among this many last lines is over.
const RECENT_LINES: usize = 12;

/// The log of one of an operator's containers, read with one object in mind.
pub(super) struct Complaints<'r, 'a> {
    pub context: &'r RuleContext<'a>,
    pub object: &'r Value,
    pub kind: &'r Kind,
    pub container: &'r Container<'a>,
    pub log: &'r Log,
}

impl Complaints<'_, '_> {
    /// A complaint that the cluster confirms, such as a permission or a namespace that is missing.
    pub fn confirmed(&self, activity: Activity) -> Option<Vec<Cause>> {
        let mut lines: Vec<&Record> = self
            .log
            .complaints()
            .filter(|line| self.counts(line, activity))
            .collect();
        lines.sort_by_key(|line| (!self.is_about_the_object(line), Reverse(line.level)));

        verify::first_confirmed(
            self.context,
            lines.iter().copied(),
            Some(self.container.pod),
        )
        .or_else(|| {
            Some(vec![
                lines.iter().find_map(|line| self.missing_variable(line))?,
            ])
        })
    }

    /// An error that nothing can confirm, if it is about the object or keeps coming.
    pub fn unconfirmed(&self) -> Option<Vec<Cause>> {
        // A line with a signature was checked against the cluster, and is no longer true.
        let line = self
            .log
            .complaints()
            .filter(|line| {
                line.level >= Level::Suspect && !line.is_tolerated() && line.signature().is_none()
            })
            .filter(|line| !is_lost_election(line))
            .filter(|line| {
                self.is_recent(line) && (self.is_about_the_object(line) || line.times > 1)
            })
            .min_by_key(|line| (!self.is_about_the_object(line), line.times < 2))?;
        if !self.has_had_seconds(if self.is_repeated_about_the_object(line) {
            5
        } else {
            20
        }) {
            return None;
        }

        let sentence = format!("The operator logs an error: {}", summary(&line.text));
        let whole_log = self.container.running_log_command();
        let cause = Cause::new(FindingId::OperatorError, sentence)
            .quoting(&line.with_times(), &line.text)
            .fix(format!(
                "Correct what that line names. The whole log:{whole_log}"
            ));
        Some(dependency::behind(
            self.context,
            self.container,
            &line.text,
            cause,
        ))
    }

    /// An operator's first tries fail all the time, for things that it is about to make.
    fn counts(&self, line: &Record, activity: Activity) -> bool {
        let is_denial = matches!(line.signature(), Some(LogSignature::Denied(_)));
        if is_denial && self.kind.is_named_in(line) {
            return true;
        }
        if activity == Activity::Busy || line.is_tolerated() {
            return false;
        }
        if !is_denial {
            return self.has_had_seconds(if self.is_repeated_about_the_object(line) {
                3
            } else {
                8
            });
        }

        let is_aside = !self.is_about_the_object(line)
            && (line.level == Level::Info
                || (line.times == 1 && self.has_error_about_the_object()));
        !is_aside && self.has_had_seconds(2)
    }

    fn missing_variable(&self, line: &Record) -> Option<Cause> {
        match line.signature() {
            Some(LogSignature::MissingVariable(name)) if line.level >= Level::Suspect => {
                let cause = crash::missing_variable(self.container, name);
                Some(cause.quoting(&line.with_times(), &line.text))
            }
            _ => None,
        }
    }

    /// Whether the operator has had this long to act on the object.
    fn has_had_seconds(&self, seconds: i64) -> bool {
        let since = self
            .context
            .awaited_since(self.object)
            .max(self.container.running_since());
        self.context.is_overdue(since, seconds)
    }

    fn is_about_the_object(&self, line: &Record) -> bool {
        self.kind.is_named_in(line) || names_in(&line.raw).any(|word| word == self.object.name())
    }

    fn is_repeated_about_the_object(&self, line: &Record) -> bool {
        line.times > 1 && self.is_about_the_object(line)
    }

    fn has_error_about_the_object(&self) -> bool {
        let mut complaints = self.log.complaints();
        complaints.any(|line| line.level >= Level::Error && self.is_repeated_about_the_object(line))
    }

    fn is_recent(&self, line: &Record) -> bool {
        let mut recent = self.log.lines.iter().rev().take(RECENT_LINES);
        recent.any(|recent| recent.text == line.text)
    }
}

/// Replicas that start together all try to create the leader's lease, and all but one log an error.
fn is_lost_election(line: &Record) -> bool {
    line.text.contains("leases.coordination.k8s.io") && line.text.contains("already exists")
}
