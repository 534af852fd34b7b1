//! What a user should know about a plan, although nothing stands in its way.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use super::update::Ceded;
use super::{Action, Item, Plan};
use crate::event::Events;
use crate::finding::{Finding, FindingId, Severity};
use crate::{redact, text};

/// The most fields that one finding names.
const MOST_FIELDS: usize = 10;

impl Plan {
    pub(super) fn notices(&self) -> Vec<Finding> {
        let mut notices = Vec::new();
        for item in self
            .items()
            .filter(|item| item.action != Action::Recreate && item.owner.is_none())
        {
            if !self.options.remove_additions {
                notices.extend(added_by_hand(item));
            }
            notices.extend(left_to_controller(item));
        }
        notices.extend(self.stale_workloads.iter().map(|stale| stale.finding()));
        notices
    }

    /// Passes on the server's warnings about an item, each only once in a run.
    pub fn warn(&self, events: &Events, item: &Item, warnings: &[String]) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in warnings {
            if warned.insert((item.key.clone(), warning.clone())) {
                let cause = format!("The server warns: {}", redact::scrub_quotation(warning));
                let finding =
                    Finding::note(FindingId::ServerWarning, cause).about(item.key.clone());
                events.notice(finding.at(item.object.origin.clone()));
            }
        }
    }
}

fn added_by_hand(item: &Item) -> Option<Finding> {
    let additions = &item.update.additions;
    if additions.is_empty() {
        return None;
    }
    let cause = format!(
        "{} has {} that the source lacks, added by hand.",
        item.key.located(),
        text::count(additions.len(), "field")
    );
    let lines = additions
        .iter()
        .map(|addition| format!("{} (by {})", addition.path, addition.manager));
    let finding = Finding::may_heal(FindingId::AddedByHand, cause)
        .fix("Such fields stay. Put them in the source, or run with --remove-additions.");
    Some(with_fields(finding, item, lines.collect()))
}

fn left_to_controller(item: &Item) -> Option<Finding> {
    let ceded = &item.update.ceded;
    if ceded.is_empty() {
        return None;
    }
    let managers: BTreeSet<&str> = ceded.iter().map(|field| field.manager.as_str()).collect();
    let cause = format!(
        "{} differs from the source where {} changed it, and is left so.",
        item.key.located(),
        text::list(managers, 3)
    );
    let severity = if ceded.iter().all(|field| field.is_usual) {
        Severity::Note
    } else {
        Severity::MayHeal
    };
    let lines = ceded.iter().map(|Ceded { path, .. }| path.to_string());
    let finding = Finding::new(FindingId::LeftToController, severity, cause)
        .fix("To set the source's values all the same, add --take-over.");
    Some(with_fields(finding, item, lines.collect()))
}

fn with_fields(finding: Finding, item: &Item, mut lines: Vec<String>) -> Finding {
    if lines.len() > MOST_FIELDS {
        let more = lines.split_off(MOST_FIELDS).len();
        lines.push(format!("and {more} more"));
    }
    Finding {
        evidence: lines,
        ..finding
            .about(item.key.clone())
            .at(item.object.origin.clone())
    }
}
