//! The report of a run on a fleet: a row for each cluster, then one finding for each cause.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::tally::{Row, Tally};
use crate::cli::Session;
use crate::failure::Exit;
use crate::finding::Finding;
use crate::report::{self, Output};
use crate::rollout::State;
use crate::text;

/// A larger fleet gets a row for each result, so that the report fits a screen.
pub(super) const MOST_ROWS: usize = 20;
const MOST_CAUSES: usize = 10;
const MOST_NAMED: usize = 4;
const LONGEST_DETAIL: usize = 100;

/// A pass that has ended.
pub(super) struct Ending<'a> {
    pub tally: Tally<'a>,
    /// The word for a cluster on which the command has succeeded.
    pub success: &'static str,
    pub halted_in: Option<usize>,
    /// What the user can do next.
    pub advice: Vec<String>,
}

impl Ending<'_> {
    fn word(&self, state: State) -> &'static str {
        match state {
            State::Done => self.success,
            State::Differs => "differs",
            State::RolledBack => "rolled back",
            State::Failed => "failed",
            State::NotReached => "not reached",
            State::Stopped => "stopped",
            State::NotAttempted => "not attempted",
        }
    }

    fn by_state(&self) -> BTreeMap<State, Vec<&str>> {
        let mut by_state: BTreeMap<State, Vec<&str>> = BTreeMap::new();
        for row in &self.tally.rows {
            by_state
                .entry(row.state)
                .or_default()
                .push(row.member.name());
        }
        by_state
    }

    /// The failures' own code if they agree and nothing was changed, since some codes promise that.
    pub fn exit(&self) -> Exit {
        let mut failures = self.tally.in_state(State::Failed).map(|row| row.exit);
        let has_written = self
            .tally
            .rows
            .iter()
            .any(|row| row.has_changes && row.state != State::Failed);
        let has = |state| self.tally.in_state(state).next().is_some();
        match failures.next() {
            Some(first) if !has_written && failures.all(|exit| exit == first) => first,
            Some(_) => Exit::Failed,
            None if self.halted_in.is_some() => Exit::Failed,
            None if has(State::Stopped) || has(State::NotAttempted) => Exit::Interrupted,
            None if has(State::NotReached) => Exit::Unreachable,
            None if has(State::Differs) => Exit::Differences,
            None => Exit::Done,
        }
    }

    fn table(&self) -> String {
        let rows = &self.tally.rows;
        if rows.len() > MOST_ROWS {
            let rows = self.by_state().into_iter().map(|(state, names)| {
                vec![
                    self.word(state).to_owned(),
                    names.len().to_string(),
                    text::list(names, MOST_NAMED),
                ]
            });
            return report::table(&["RESULT", "COUNT", "CLUSTERS"], rows);
        }
        let cells = |row: &Row<'_>| {
            let detail = text::clip(&row.headline, LONGEST_DETAIL);
            vec![
                row.member.name().to_owned(),
                self.word(row.state).to_owned(),
                detail,
            ]
        };
        report::table(&["CLUSTER", "RESULT", "DETAIL"], rows.iter().map(cells))
    }

    /// `3 clusters: 2 working and 1 failed.`
    fn verdict(&self) -> String {
        let counts = self.by_state().into_iter();
        let counts = counts.map(|(state, names)| format!("{} {}", names.len(), self.word(state)));
        let fleet = text::count(self.tally.rows.len(), "cluster");
        let halted = self
            .halted_in
            .map(|wave| format!(" Halted in wave {wave}."));
        format!(
            "{fleet}: {}.{}",
            text::list(counts, usize::MAX),
            halted.unwrap_or_default()
        )
    }

    /// It also tells the warnings, each once.
    pub fn in_words(&mut self, session: &Session) -> (String, Vec<Finding>) {
        for notice in std::mem::take(&mut self.tally.notices).into_findings() {
            session.events().notice(notice);
        }
        let findings = std::mem::take(&mut self.tally.causes).into_findings();

        let mut parts = Vec::new();
        for (text, clusters) in &self.tally.texts {
            parts.push(format!("On {}:\n{text}", text::list(clusters, MOST_NAMED)));
        }
        parts.push(self.table());
        parts.push(Output::describe_for_stdout(
            findings.get(..MOST_CAUSES).unwrap_or(&findings),
        ));
        if findings.len() > MOST_CAUSES {
            parts.push(format!(
                "And {} more, which -o json has.",
                findings.len() - MOST_CAUSES
            ));
        }
        parts.extend(self.tally.notes.iter().cloned());
        parts.push(
            [self.verdict()]
                .into_iter()
                .chain(self.advice.clone())
                .collect::<Vec<_>>()
                .join("\n"),
        );

        let parts: Vec<&str> = parts
            .iter()
            .map(|part| part.trim_end())
            .filter(|part| !part.is_empty())
            .collect();
        (parts.join("\n\n"), findings)
    }

    pub fn into_output(mut self, exit: Exit, session: &Session) -> Output {
        let (text, findings) = self.in_words(session);
        let counts = self
            .by_state()
            .into_iter()
            .map(|(state, names)| (state, names.len()));
        let mut output = Output {
            findings,
            exit,
            ..Output::text(text)
        }
        .with("counts", counts.collect::<BTreeMap<_, _>>())
        .with("haltedInWave", self.halted_in)
        .with("dryRun", session.globals.dry_run);
        if !matches!(exit, Exit::Done | Exit::Differences) {
            let fix = (!self.advice.is_empty()).then(|| self.advice.join("\n"));
            output = output.with("error", json!({"message": self.verdict(), "fix": fix}));
        }

        let clusters: Value = self.tally.rows.into_iter().map(Row::into_json).collect();
        output.json.insert("clusters".into(), clusters);
        output
    }
}
