//! Going over a fleet in waves.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::member::Member;
use super::outcome::{Outcome, State};
use super::progress::{self, SharedLine};
use crate::deadline::Deadline;
use crate::event::{Events, StepState};
use crate::failure::Exit;

/// How progress is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    RowForEachCluster,
    LineForEachWave,
}

/// One pass over some clusters.
pub(crate) struct Pass<'a> {
    /// Names its line of progress, if it has only one wave.
    pub name: &'a str,
    /// For each wave, how many clusters must have succeeded in all. The last takes every cluster that is left.
    pub wave_ends: Vec<usize>,
    /// Past this many, no further cluster is begun.
    pub max_failures: usize,
    pub parallel: usize,
    pub detail: Detail,
    pub events: Events,
    /// Only for its signal. Each cluster has a deadline of its own.
    pub deadline: Deadline,
}

/// A cluster that was attempted.
pub(crate) struct Visit<'a> {
    pub member: &'a Member,
    /// From 1.
    pub wave: usize,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    succeeded: usize,
    bad: usize,
    not_reached: usize,
}

impl Counts {
    fn add(&mut self, outcome: &Outcome) {
        if outcome.has_succeeded() {
            self.succeeded += 1;
        } else if outcome.is_bad() {
            self.bad += 1;
        } else if outcome.state == State::NotReached {
            self.not_reached += 1;
        }
    }

    fn in_words(self, fleet: usize) -> String {
        let mut words = format!("{} of {fleet} done", self.succeeded);
        for (count, state) in [(self.bad, "failed"), (self.not_reached, "not reached")] {
            if count > 0 {
                words.push_str(&format!(", {count} {state}"));
            }
        }
        words
    }
}

impl Pass<'_> {
    /// Hands each outcome to `take` as it arrives. Returns the wave in which there were too many failures, if any.
    ///
    /// A cluster that does not succeed gives its place in the wave to the next, so a wave never ends unproven.
    pub async fn run<'m>(
        &self,
        members: &[&'m Member],
        work: impl AsyncFn(&Member, Events) -> Outcome,
        mut take: impl FnMut(Visit<'m>),
    ) -> Option<usize> {
        let mut waiting = members.iter().copied().peekable();
        let mut counts = Counts::default();
        for (wave, end) in (1..).zip(self.wave_ends.iter().copied()) {
            if waiting.peek().is_none() || self.deadline.is_interrupted() {
                break;
            }
            let line = self.line_for(wave);
            let succeeded_before = counts.succeeded;
            let mut under_way = FuturesUnordered::new();
            loop {
                while under_way.len() < self.parallel.min(end.saturating_sub(counts.succeeded))
                    && counts.bad <= self.max_failures
                    && !self.deadline.is_interrupted()
                    && let Some(member) = waiting.next()
                {
                    under_way.push(Box::pin(self.visit(member, wave, &line, &work)));
                }
                self.show(&line, StepState::Running, counts, members.len());
                let Some(visit) = under_way.next().await else {
                    break;
                };
                counts.add(&visit.outcome);
                take(visit);
            }

            if counts.bad > self.max_failures {
                self.show(&line, StepState::Failed, counts, members.len());
                return Some(wave);
            }
            let state = if counts.succeeded > succeeded_before {
                StepState::Done
            } else {
                StepState::Skipped
            };
            self.show(&line, state, counts, members.len());
        }
        None
    }

    fn line_for(&self, wave: usize) -> SharedLine {
        let name = match self.wave_ends.len() {
            1 => self.name.to_owned(),
            waves => format!("wave {wave} of {waves}"),
        };
        SharedLine::new(&self.events, name)
    }

    fn show(&self, line: &SharedLine, state: StepState, counts: Counts, fleet: usize) {
        let ends_a_wave = self.wave_ends.len() > 1 && state != StepState::Running;
        if self.detail == Detail::LineForEachWave || ends_a_wave {
            line.show(state, counts.in_words(fleet));
        }
    }

    async fn visit<'m>(
        &self,
        member: &'m Member,
        wave: usize,
        line: &SharedLine,
        work: &impl AsyncFn(&Member, Events) -> Outcome,
    ) -> Visit<'m> {
        let name = member.name();
        let events = match self.detail {
            Detail::RowForEachCluster => progress::row(&self.events, name),
            Detail::LineForEachWave => line.events_of(name),
        };
        let mut outcome = work(member, events).await;
        if self.deadline.is_interrupted() && !outcome.has_succeeded() {
            // It only looks like a failure because its time was cut short.
            outcome = Outcome {
                state: State::Stopped,
                exit: Exit::Interrupted,
                changes: outcome.changes,
                ..Outcome::default()
            };
        }

        match self.detail {
            Detail::RowForEachCluster => progress::end_row(&self.events, name, &outcome),
            Detail::LineForEachWave => line.end(name, &outcome),
        }
        Visit {
            member,
            wave,
            outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::failure::Failure;
    use crate::finding::{Finding, FindingId};

    /// Each letter is a cluster that works, fails, is offline or is lost. Gives the wave of each, and where it halted.
    async fn play(
        fleet: &str,
        wave_ends: &[usize],
        max_failures: usize,
    ) -> (String, Option<usize>) {
        let mut members = vec![Member::default(); fleet.len()];
        for (member, letter) in members.iter_mut().zip(fleet.chars()) {
            member.cluster.name = letter.into();
        }
        let pass = Pass {
            name: "install",
            wave_ends: wave_ends.to_vec(),
            max_failures,
            parallel: 1,
            detail: Detail::LineForEachWave,
            events: Events::unheard(),
            deadline: Deadline::grace(Duration::from_secs(60)),
        };
        let work = async |member: &Member, _| {
            let silent = |id| Failure::from_finding(Exit::Unreachable, Finding::certain(id, ""));
            match member.name() {
                "w" => Outcome::ended(Exit::Done, ""),
                "f" => Failure::new(Exit::Deadline, "").into(),
                "o" => silent(FindingId::ClusterUnreachable).into(),
                _ => silent(FindingId::ControlPlaneDown).into(),
            }
        };

        let mut waves = String::new();
        let members = Vec::from_iter(&members);
        let halted = pass
            .run(&members, work, |visit| waves += &visit.wave.to_string())
            .await;
        (waves, halted)
    }

    #[tokio::test]
    async fn a_wave_ends_when_enough_clusters_work() {
        assert_eq!(play("wwwww", &[1, 3, 5], 0).await, ("12233".into(), None));
        assert_eq!(play("oowww", &[1, 5], 0).await, ("11122".into(), None));
        assert_eq!(play("fwww", &[1, 4], 1).await, ("1122".into(), None));
    }

    #[tokio::test]
    async fn nothing_is_begun_past_the_limit_of_failures() {
        assert_eq!(play("fwww", &[1, 4], 0).await, ("1".into(), Some(1)));
        assert_eq!(play("wfwfw", &[1, 5], 1).await, ("1222".into(), Some(2)));
        assert_eq!(play("lwww", &[1, 4], 0).await, ("1".into(), Some(1)));
    }
}
