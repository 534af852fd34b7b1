//! Progress for logs: one line for each change, and a heartbeat while nothing changes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::history::History;
use super::{View, findings, series, streams};
use crate::event::{Event, StepState};
use crate::finding::Finding;
use crate::text;

/// A count that ticks up quickly is one change, not hundreds.
const AT_MOST_EVERY: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(20);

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
        let before = self
            .causes
            .insert(step.to_owned(), now.to_vec())
            .unwrap_or_default();
        let elsewhere = || {
            self.causes
                .iter()
                .filter(|(name, _)| *name != step)
                .flat_map(|(_, causes)| causes)
        };
        let shown = || before.iter().chain(elsewhere());
        let same =
            |one: &Finding, other: &Finding| (one.id, &one.cause) == (other.id, &other.cause);
        let (alike, novel): (Vec<_>, Vec<_>) = now
            .iter()
            .filter(|finding| !shown().any(|shown| same(shown, finding)))
            .partition(|finding| shown().any(|shown| series::are_alike(shown, finding)));
        let mut news: Vec<_> = series::folded(novel)
            .iter()
            .map(findings::interim)
            .collect();
        news.extend(alike.into_iter().map(findings::interim_in_short));
        if now.is_empty() {
            let healed = before
                .iter()
                .filter(|finding| !elsewhere().any(|other| same(other, finding)));
            news.extend(
                healed
                    .map(|finding| streams::safe(&format!("  No longer seen: {}", finding.cause))),
            );
        }
        news
    }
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
            if at.elapsed()
                >= if *detail == step.detail {
                    HEARTBEAT
                } else {
                    AT_MOST_EVERY
                }
            {
                (*detail, *at) = (step.detail.clone(), Instant::now());
                streams::to_stderr(&history.line("…", step));
            }
        }
    }

    fn print(&mut self, lines: &str) {
        streams::to_stderr(lines);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_that_two_steps_share_is_told_and_withdrawn_once() {
        let (mut plain, cause) = (
            Plain::new(),
            [Finding::may_heal("image-missing", "No image.")],
        );
        assert_eq!(plain.news("operator", &cause).len(), 1);
        assert_eq!(plain.news("hub", &cause), [""; 0]);
        assert_eq!(plain.news("operator", &[]), [""; 0]);
        assert_eq!(plain.news("hub", &[]), ["  No longer seen: No image."]);
    }
}
