//! Everything that has happened in a run, as the views and the JSON document need it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::event::{Change, Event, StepState};
use crate::finding::Finding;
use crate::manifest::ObjectKey;

pub(super) struct Step {
    pub name: String,
    pub state: StepState,
    pub detail: String,
    pub causes: Vec<Finding>,
    began: Option<Instant>,
    took: Option<Duration>,
}

impl Step {
    pub fn elapsed(&self) -> Option<Duration> {
        self.took.or(self.began.map(|began| began.elapsed()))
    }
}

pub(super) struct History {
    pub began: Instant,
    pub steps: Vec<Step>,
    pub objects: Vec<(ObjectKey, Change)>,
    /// Why each object was deleted, made anew or kept, and whether it was only adopted.
    pub reasons: HashMap<ObjectKey, (String, bool)>,
    pub notices: Vec<Finding>,
    pub outages: Vec<Duration>,
    /// When the present outage began, and why.
    pub outage: Option<(Instant, String)>,
}

impl History {
    pub fn new() -> Self {
        let began = Instant::now();
        Self {
            began,
            steps: Vec::new(),
            objects: Vec::new(),
            reasons: HashMap::new(),
            notices: Vec::new(),
            outages: Vec::new(),
            outage: None,
        }
    }

    /// Whether the event is news.
    pub fn add(&mut self, event: &Event) -> bool {
        match event {
            Event::Step {
                name,
                state,
                detail,
            } => {
                let Some(step) = self.step_mut(name) else {
                    return false;
                };
                if (step.state, &step.detail) == (*state, detail) {
                    return false;
                }
                if *state == StepState::Running && step.state != StepState::Running {
                    step.began = Some(Instant::now());
                    step.took = None;
                } else if *state != StepState::Running {
                    step.took = step.elapsed();
                    step.causes.clear();
                }
                step.state = *state;
                step.detail.clone_from(detail);
            }
            Event::Causes { step, findings } => match self.step_mut(step) {
                Some(step) if step.causes != *findings => step.causes.clone_from(findings),
                _ => return false,
            },
            Event::Object { key, change } => self.objects.push((key.clone(), *change)),
            Event::Notice(finding) if self.notices.contains(finding) => return false,
            Event::Notice(finding) => self.notices.push(finding.clone()),
            Event::OutageBegan { reason } => self.outage = Some((Instant::now(), reason.clone())),
            Event::OutageEnded { lasted } => {
                self.outage = None;
                self.outages.push(*lasted);
            }
            Event::Reason {
                key,
                reason,
                adopted,
            } => {
                self.reasons.insert(key.clone(), (reason.clone(), *adopted));
            }
            Event::Trace { .. } | Event::Transfer(_) => {}
        }
        true
    }

    /// Ends whatever is still under way, and returns the lines of the steps that it cut short.
    pub fn close(&mut self) -> Vec<String> {
        self.outages
            .extend(self.outage.take().map(|(began, _)| began.elapsed()));
        let mut cut_short = Vec::new();
        for step in self
            .steps
            .iter_mut()
            .filter(|step| step.state == StepState::Running)
        {
            step.state = StepState::Failed;
            step.took = step.elapsed();
            cut_short.push(step.name.clone());
        }
        cut_short
            .iter()
            .filter_map(|name| self.last_line(self.step(name)?))
            .collect()
    }

    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.name == name)
    }

    fn step_mut(&mut self, name: &str) -> Option<&mut Step> {
        if self.step(name).is_none() {
            self.steps.push(Step {
                name: name.to_owned(),
                state: StepState::NotAttempted,
                detail: String::new(),
                causes: Vec::new(),
                began: None,
                took: None,
            });
        }
        self.steps.iter_mut().find(|step| step.name == name)
    }

    pub fn in_state(&self, state: StepState) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.state == state)
    }

    pub fn causes(&self) -> impl Iterator<Item = &Finding> {
        self.steps.iter().flat_map(|step| &step.causes)
    }

    /// `✓ operator      9 applied, ready (4.1s)`, after a mark of the view's choosing.
    pub fn line(&self, mark: impl std::fmt::Display, step: &Step) -> String {
        let width = self
            .steps
            .iter()
            .map(|step| step.name.chars().count())
            .max()
            .unwrap_or(0)
            .clamp(12, 32);
        let time = step
            .elapsed()
            .map(|span| format!(" ({})", crate::text::duration(span)))
            .unwrap_or_default();
        let words = super::streams::safe(
            &format!("{:width$}  {}", step.name, step.detail).replace('\n', " "),
        );
        format!(
            "{mark} {}{}",
            words.trim_end(),
            console::style(time).dim().for_stderr()
        )
    }

    /// The line that a step leaves behind, once it has ended.
    pub fn last_line(&self, step: &Step) -> Option<String> {
        let mark = match step.state {
            StepState::Done => console::style("✓").green(),
            StepState::Failed => console::style("✗").red(),
            StepState::Skipped => console::style("-").dim(),
            StepState::Running | StepState::NotAttempted => return None,
        };
        Some(self.line(mark.for_stderr(), step))
    }
}

/// The word that JSON uses for a value of a plain enum.
pub(super) fn word(value: impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|word| word.as_str().map(str::to_owned))
        .unwrap_or_default()
}
