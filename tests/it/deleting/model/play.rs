//! Plays one history, step by step.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, anyhow, ensure};

use super::history::{Command, History, Install, Step};
use super::judge::{Run, nothing_is_untracked};
use super::rules::{Attempt, Ending, Expectation, Model};
use super::site::{InstallId, Key, Site, Snapshot, revisions};
use super::sources::Source;

/// How often each thing happened, which shows that the histories are not all idle.
pub type Tally = BTreeMap<String, usize>;

struct Player<'a> {
    site: Site,
    sources: [Source; 2],
    model: Model,
    now: Snapshot,
    last_stamp: usize,
    transcript: String,
    tally: &'a Mutex<Tally>,
}

/// The error has the property that failed, and all that was run.
pub fn play(history: &History, tally: &Mutex<Tally>) -> Result<(), String> {
    let site = Site::new(2 - usize::from(history.lacks_namespace));
    let mut player = Player {
        sources: [0, 1].map(|number| Source::new(number, &history.sources[number])),
        model: Model::default(),
        now: site.snapshot(),
        last_stamp: 1,
        transcript: String::new(),
        tally,
        site,
    };
    for step in &history.steps {
        if let Err(error) = player.step(step) {
            return Err(format!("{error}\n{}", player.transcript));
        }
    }
    Ok(())
}

impl Player<'_> {
    fn step(&mut self, step: &Step) -> Result<()> {
        self.transcript += &format!("\n\n{step:?}");
        for (source, edit) in &step.edits {
            self.last_stamp += 1;
            self.sources[*source].edit(*edit, self.last_stamp);
        }
        if let Some((namespace, meddling)) = step.meddling
            && self.now.contains_key(&Key::of_namespace(namespace))
        {
            self.site.meddle(namespace, meddling);
            self.now = self.site.snapshot();
            self.model.forget_what_is_gone(&self.now);
        }

        let id = (step.namespace, step.name.unwrap_or("app"));
        match step.command {
            Command::Install(flags) => self.install(step, id, flags)?,
            Command::Uninstall { purge } => self.uninstall(step, id, purge)?,
            Command::Rollback(choice) => self.rollback(step, id, choice)?,
        }
        nothing_is_untracked(&self.model, &self.site, &self.now)
    }

    fn install(&mut self, step: &Step, id: InstallId, flags: Install) -> Result<()> {
        let source = &self.sources[flags.source];
        source.save(&self.site);
        let attempt = Attempt {
            id,
            name_is_guessed: step.name.is_none(),
            flags,
            reading: source.read(flags, id.0),
            restores: None,
        };

        let mut command = format!("install {}", source.folder);
        let options = [
            (flags.recursive, " -R".to_owned()),
            (flags.prune, " --prune".to_owned()),
            (flags.take_over, " --take-over".to_owned()),
            (flags.trims_history, " --history-max 2".to_owned()),
            (step.name.is_some(), format!(" --name {}", id.1)),
        ];
        for (is_given, option) in options {
            if is_given {
                command += &option;
            }
        }

        if self.apply(&command, &attempt, step.kill_after)? == Some(Ending::Success) {
            self.run_again(&command, id)?;
        }
        Ok(())
    }

    fn rollback(&mut self, step: &Step, id: InstallId, choice: Option<usize>) -> Result<()> {
        let numbers = revisions(&self.now, id);
        if numbers.is_empty() {
            return Ok(());
        }
        let default = choice.map_or_else(|| self.default_revision(id), |_| None);
        let number = default.unwrap_or(numbers[choice.unwrap_or(0) % numbers.len()]);
        let attempt = self.model.rollback(id, number);

        let by_number = format!("rollback {} {number}", id.1);
        let mut command = by_number.clone();
        if default.is_some() {
            let has_worked = attempt.restores.iter().all(|it| it.may_have_worked);
            ensure!(has_worked, "revision {number} was never seen working");
            command = format!("rollback {}", id.1);
        }
        if self.apply(&command, &attempt, step.kill_after)? == Some(Ending::Success) {
            self.run_again(&by_number, id)?;
        }
        Ok(())
    }

    /// Where a rollback says that it would go, if anywhere.
    fn default_revision(&self, id: InstallId) -> Option<u64> {
        let command = format!("rollback {} --dry-run", id.1);
        self.site.run(&self.arguments(&command, id)).json()["restores"].as_u64()
    }

    fn apply(
        &mut self,
        command: &str,
        attempt: &Attempt,
        kill_after: Option<usize>,
    ) -> Result<Option<Ending>> {
        let before = self.now.clone();
        let expected = self.model.expect_install(attempt, &before);
        let ending = self.run(command, attempt.id, kill_after, &expected)?;
        if let Some(ending) = ending {
            self.model
                .after_install(attempt, ending, &before, &self.now);
        }
        Ok(ending)
    }

    fn uninstall(&mut self, step: &Step, id: InstallId, purge: bool) -> Result<()> {
        let mut command = format!("uninstall {} --ignore-not-found", id.1);
        if purge {
            command += " --purge";
        }

        let had_record = self.now.contains_key(&Key::of_record(id));
        let expected = self.model.expect_uninstall(id, purge, &self.now);
        let ending = self.run(&command, id, step.kill_after, &expected)?;
        self.model.after_uninstall(id, &self.now);
        if had_record && ending == Some(Ending::Success) {
            self.run_again(&command, id)?;
        }
        Ok(())
    }

    /// Runs a command and judges it. `None` if it was refused.
    fn run(
        &mut self,
        command: &str,
        id: InstallId,
        kill_after: Option<usize>,
        expected: &Expectation,
    ) -> Result<Option<Ending>> {
        let arguments = self.arguments(command, id);
        let outcome = match kill_after {
            Some(writes) => self.site.run_and_kill(&arguments, writes),
            None => self.site.run(&arguments),
        };
        self.transcript += &format!("\n{outcome}");
        let before = std::mem::replace(&mut self.now, self.site.snapshot());

        let run = Run {
            site: &self.site,
            outcome: &outcome,
            before: &before,
            after: &self.now,
        };
        run.judge(expected)?;
        self.count(command, &run);
        if run.was_killed() {
            self.history_is_readable(id)?;
        }
        Ok(if run.was_refused() {
            None
        } else if run.was_killed() {
            Some(Ending::Killed)
        } else {
            Some(Ending::Success)
        })
    }

    /// A dry run of a rollback reads the whole of a revision.
    fn history_is_readable(&self, id: InstallId) -> Result<()> {
        let numbers = revisions(&self.now, id);
        let mut commands = Vec::from_iter(numbers.first().map(|_| format!("history {}", id.1)));
        for number in numbers {
            commands.push(format!("rollback {} {number} --dry-run --take-over", id.1));
        }
        for command in commands {
            let outcome = self.site.run(&self.arguments(&command, id));
            ensure!(outcome.code == 0, "the history is damaged\n{outcome}");
        }
        Ok(())
    }

    fn run_again(&mut self, command: &str, id: InstallId) -> Result<()> {
        let outcome = self.site.run(&self.arguments(command, id));
        let before = std::mem::replace(&mut self.now, self.site.snapshot());
        let run = Run {
            site: &self.site,
            outcome: &outcome,
            before: &before,
            after: &self.now,
        };
        ensure!(outcome.code == 0, "the re-run failed\n{outcome}");
        run.wrote_nothing_but(Some(&Key::of_record(id)))
            .map_err(|error| anyhow!("in the re-run, {error}\n{outcome}"))
    }

    fn arguments(&self, command: &str, id: InstallId) -> String {
        let namespace = &self.site.namespaces[id.0];
        format!("{command} -n {namespace} --yes -o json")
    }

    fn count(&self, command: &str, run: &Run<'_>) {
        let verb = command.split(' ').next().unwrap();
        let mut tally = self.tally.lock().unwrap();
        let mut add = |what: String, count| *tally.entry(what).or_default() += count;
        add(format!("{verb}: exit {}", run.outcome.code), 1);
        add(format!("{verb}: objects deleted"), run.gone().count());
        if !run.was_killed() {
            let document = run.outcome.json();
            for finding in document["findings"].as_array().into_iter().flatten() {
                add(format!("finding {}", finding["id"].as_str().unwrap()), 1);
            }
        }
    }
}
