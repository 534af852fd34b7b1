//! Progress for logs: one line for each change, and a heartbeat while nothing changes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::findings::Width;
use super::history::History;
use super::{View, findings, series, streams};
use crate::event::{Event, StepState, Transfer};
use crate::finding::Finding;
use crate::text;

/// A count that ticks up quickly is one change, not hundreds.
const AT_MOST_EVERY: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(20);
const TRANSFER_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Plain {
    /// For each running step, the detail last printed and when.
    printed: HashMap<String, (String, Instant)>,
    causes: HashMap<String, Vec<Finding>>,
}

impl Plain {
    pub fn new() -> Self {
        Self {
            printed: HashMap::new(),
            causes: HashMap::new(),
        }
    }

    fn show_causes(&mut self, step: &str, now: &[Finding]) {
        for text in self.news(step, now) {
            self.print(&text);
        }
    }

    /// A cause that holds up several steps is told once, and withdrawn when the last of them is free of it.
    fn news(&mut self, step: &str, now: &[Finding]) -> Vec<String> {
        let before = self.causes.remove(step).unwrap_or_default();
        let elsewhere: Vec<&Finding> = self.causes.values().flatten().collect();
        let shown: Vec<&Finding> = before.iter().chain(elsewhere.iter().copied()).collect();

        let mut in_full = Vec::new();
        let mut in_short = Vec::new();
        for finding in now {
            match shown.iter().find(|shown| are_same(shown, finding)) {
                Some(earlier) if has_more_to_say(earlier, finding) => in_full.push(finding),
                Some(_) => {}
                None if shown.iter().any(|shown| series::are_alike(shown, finding)) => {
                    in_short.push(findings::interim_in_short(finding, Width::UNLIMITED));
                }
                None => in_full.push(finding),
            }
        }

        let in_full = series::folded(in_full);
        let mut news: Vec<String> = in_full
            .iter()
            .map(|finding| findings::interim(finding, Width::UNLIMITED))
            .collect();
        news.extend(in_short);
        for finding in &before {
            if now.is_empty() && !elsewhere.iter().any(|other| are_same(other, finding)) {
                news.push(streams::safe(&format!(
                    "  No longer seen: {}",
                    finding.cause
                )));
            }
        }
        self.causes.insert(step.to_owned(), now.to_vec());
        news
    }
}

fn are_same(one: &Finding, other: &Finding) -> bool {
    one.id == other.id && one.cause == other.cause
}

/// It has become a cause, or its advice has changed.
fn has_more_to_say(earlier: &Finding, now: &Finding) -> bool {
    (earlier.is_tentative() && !now.is_tentative()) || advice(earlier) != advice(now)
}

/// The fix without its commands, which name whichever pod and run is the latest.
fn advice(finding: &Finding) -> Vec<&str> {
    let lines = finding.fix.iter().flat_map(|fix| fix.lines());
    lines
        .filter(|line| !line.starts_with("  kubectl "))
        .collect()
}

impl View for Plain {
    fn changed(&mut self, history: &History, event: &Event) {
        match event {
            Event::Step {
                name,
                state: StepState::Running,
                ..
            } => {
                self.printed
                    .entry(name.clone())
                    .or_insert_with(|| (String::new(), Instant::now()));
            }
            Event::Step { name, state, .. } => {
                self.printed.remove(name);
                if *state == StepState::Done {
                    self.show_causes(name, &[]);
                }
                if let Some(line) = history.step(name).and_then(|step| history.last_line(step)) {
                    self.print(&line);
                }
            }
            Event::Causes { step, findings } => self.show_causes(step, findings),
            Event::OutageBegan { reason } => {
                self.print(&streams::safe(&format!(
                    "! The API server is not answering ({reason}). Still trying."
                )));
            }
            Event::OutageEnded { lasted } => self.print(&format!(
                "! The API server is back after {}.",
                text::duration(*lasted)
            )),
            _ => {}
        }
    }

    fn tick(&mut self, history: &History) {
        for step in history.in_state(StepState::Running) {
            let Some((detail, at)) = self.printed.get_mut(&step.name) else {
                continue;
            };
            let pause = if *detail == step.detail {
                HEARTBEAT
            } else {
                AT_MOST_EVERY
            };
            if at.elapsed() >= pause {
                detail.clone_from(&step.detail);
                *at = Instant::now();
                streams::to_stderr(&history.line("…", step));
            }
        }
    }

    fn transfer(&mut self, transfer: &Transfer) -> Option<String> {
        let (detail, at) = self.printed.get(&transfer.step)?;
        let is_due = detail.is_empty() || at.elapsed() >= TRANSFER_EVERY;
        is_due.then(|| super::transfer::words(transfer))
    }

    fn print(&mut self, lines: &str) {
        streams::to_stderr(lines);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_is_told_again_when_its_fix_changes_and_when_it_is_confirmed() {
        let mut plain = Plain::new();
        let mut tell = |finding: &Finding| {
            let news = plain.news("app", std::slice::from_ref(finding)).concat();
            console::strip_ansi_codes(&news).into_owned()
        };

        let mut crash = Finding::may_heal(crate::finding::FindingId::CauseUnknown, "It exits.")
            .fix("Wait.\n  kubectl logs a");
        assert!(
            tell(&crash)
                .starts_with("  Waiting on: It exits.  [cause-unknown]\n    If it lasts: Wait.")
        );
        assert_eq!(tell(&crash.clone().fix("Wait.\n  kubectl logs b")), "");
        crash = crash.fix("Correct the password.");
        assert!(tell(&crash).ends_with("If it lasts: Correct the password."));
        crash.is_confirmed = true;
        assert_eq!(
            tell(&crash),
            "  Cause  It exits.  [cause-unknown]\n  Fix    Correct the password."
        );
    }

    #[test]
    fn a_cause_that_two_steps_share_is_told_and_withdrawn_once() {
        let mut plain = Plain::new();
        let cause = [Finding::may_heal(
            crate::finding::FindingId::ImageMissing,
            "No image.",
        )];
        assert_eq!(plain.news("operator", &cause).len(), 1);
        assert_eq!(plain.news("hub", &cause), [""; 0]);
        assert_eq!(plain.news("operator", &[]), [""; 0]);
        assert_eq!(plain.news("hub", &[]), ["  No longer seen: No image."]);
    }
}
