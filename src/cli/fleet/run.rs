//! A command on a fleet, from the question to the report.

use super::going_back;
use super::members::{Carrier, Fleet};
use super::rollback::Survey;
use super::summary::{Ending, MOST_ROWS};
use super::tally::{Keep, Tally, Telling};
use super::task::{Subject, Task};
use crate::cli::changes::{self, Answer};
use crate::cli::fleet_flags::FleetArgs;
use crate::cli::{Format, Session, install, uninstall};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::report::Output;
use crate::rollout::hub::Pending;
use crate::rollout::{self, Detail, Member, Outcome, Pass, State};

pub(super) async fn run(task: &Task, flags: &FleetArgs, session: &Session) -> Result<Output> {
    if matches!(task, Task::Uninstall(_)) {
        uninstall::require_way_to_ask(session)?;
    }
    let mut fleet = Fleet::open(task, flags, session).await?;
    let waves = task.waves().filter(|_| !session.globals.dry_run);
    let size = fleet.members.len();
    let wave_ends = rollout::wave_ends(waves.map_or(&[], |flags| &flags.waves), size)?;
    fleet.tidy(Pending::Keep).await?;

    let survey = Survey::for_task(&fleet, task).await;
    if waves.is_some() && session.can_prompt() && !session.globals.yes {
        fleet.brief.agreed = Some(ask(&fleet, task, &survey).await?.into());
    }
    let pushed = push_images(&fleet, task).await?;
    if waves.is_some() {
        fleet.tidy(Pending::Withdraw).await?;
    }

    let detail = if size <= MOST_ROWS {
        Detail::RowForEachCluster
    } else {
        Detail::LineForEachWave
    };
    let pass = Pass {
        wave_ends,
        max_failures: waves.map_or(usize::MAX, |flags| {
            flags.max_failures.map_or(0, |it| it.at_most(size))
        }),
        ..fleet.pass(task.name(), detail)
    };
    let run = Run {
        fleet: &fleet,
        task,
        flags,
    };
    let mut output = run.carry_out(&pass, &survey).await?;
    output
        .json
        .extend(pushed.map(|totals| ("push".to_owned(), totals)));
    Ok(output)
}

/// Shows a dry run of every cluster, and asks once. Returns what the user has agreed to lose.
async fn ask(
    fleet: &Fleet<'_>,
    task: &Task,
    survey: &Survey,
) -> Result<Vec<crate::identity::ObjectKey>> {
    let carrier = fleet.carrier();
    let try_out =
        async |member: &Member, progress| match survey.adjust(fleet.order(member, task.clone())) {
            Ok(mut order) => {
                order.brief.dry_run = true;
                carrier.carry(member, order, progress).await
            }
            Err(outcome) => *outcome,
        };
    let mut tally = Tally::new(&fleet.members, Telling::Preview, Keep::Rows);
    let pass = fleet.pass("preview", Detail::LineForEachWave);
    pass.run(&fleet.everyone(), try_out, |visit| tally.add(visit))
        .await;
    if fleet.session.deadline().is_interrupted() {
        return Err(Failure::new(Exit::Interrupted, ""));
    }

    let destroyed = Vec::from_iter(tally.destroyed.iter().cloned());
    // A cluster that could not be previewed may be there by its turn.
    if tally
        .rows
        .iter()
        .any(|row| row.has_changes || row.state != State::Done)
    {
        let mut ending = Ending {
            tally,
            success: "previewed",
            halted_in: None,
            advice: Vec::new(),
        };
        let (text, _) = ending.in_words(fleet.session);
        fleet.session.reporter.say(&format!("\n{text}"));
        let default = if matches!(task, Task::Uninstall(_)) {
            Answer::No
        } else {
            Answer::Yes
        };
        changes::confirm(fleet.session, default)?;
    }
    Ok(destroyed)
}

/// A package's images go to the registry once, for all clusters.
async fn push_images(fleet: &Fleet<'_>, task: &Task) -> Result<Option<serde_json::Value>> {
    let (Some(package), Subject::Source(source, _)) = (&fleet.package, task.subject()) else {
        return Ok(None);
    };
    match task {
        Task::Install(_) => {
            let totals = package
                .push_images(source.image_registry(), fleet.session)
                .await?;
            return Ok(Some(serde_json::json!(totals)));
        }
        Task::Check(_) => {
            package
                .check_push(source.image_registry(), fleet.session)
                .await?;
        }
        _ => {}
    }
    Ok(None)
}

struct Run<'a> {
    fleet: &'a Fleet<'a>,
    task: &'a Task,
    flags: &'a FleetArgs,
}

impl<'a> Run<'a> {
    async fn carry_out(&self, pass: &Pass<'_>, survey: &Survey) -> Result<Output> {
        let Self { fleet, task, .. } = *self;
        let session = fleet.session;
        let carrier = fleet.carrier();
        let work = async |member: &Member, progress| match survey
            .adjust(fleet.order(member, task.clone()))
        {
            Ok(order) => carrier.carry(member, order, progress).await,
            Err(outcome) => *outcome,
        };
        let mut tally = self.tally();
        let halted_in = pass
            .run(&fleet.everyone(), work, |visit| tally.add(visit))
            .await;

        if let Task::Install(args) = task
            && !session.globals.dry_run
            && !session.deadline().is_interrupted()
        {
            if halted_in.is_none() {
                self.leave_for_offline(&carrier, &mut tally).await;
            } else if args.history.rollback_on_failure {
                self.go_back(args, &mut tally).await;
            }
        }
        self.require_install_somewhere(&tally)?;

        Ok(self.report(tally, halted_in))
    }

    fn report(&self, tally: Tally<'a>, halted_in: Option<usize>) -> Output {
        let Self { fleet, task, .. } = *self;
        let session = fleet.session;
        let success = if session.globals.dry_run && task.waves().is_some() {
            "previewed"
        } else {
            task.success()
        };
        let mut ending = Ending {
            tally,
            success,
            halted_in,
            advice: Vec::new(),
        };
        let exit = match ending.exit() {
            _ if session.deadline().is_interrupted() && ending.exit() != Exit::Done => {
                Exit::Interrupted
            }
            Exit::Differences if matches!(task, Task::Diff(args) if !args.exit_code) => Exit::Done,
            exit => exit,
        };
        if exit != Exit::Done {
            ending.tally.notes.clear();
            ending.advice = self.advice(&ending);
        }
        let mut output = ending.into_output(exit, session);
        output.is_diff = matches!(task, Task::Diff(_));
        output.with("name", &fleet.name)
    }

    fn tally(&self) -> Tally<'a> {
        let globals = &self.fleet.session.globals;
        let telling = match self.task {
            Task::Diff(_) => Telling::Diff,
            _ if globals.dry_run => Telling::Preview,
            _ => Telling::Removals,
        };
        let keep = if globals.output == Some(Format::Json) {
            Keep::Details
        } else {
            Keep::Rows
        };
        Tally::new(&self.fleet.members, telling, keep)
    }

    /// Only a rollout that has been seen working, and has failed nowhere, may arrive with nobody watching.
    async fn leave_for_offline(&self, carrier: &Carrier<'_>, tally: &mut Tally<'_>) {
        let has = |state| tally.in_state(state).next().is_some();
        if self.task.success() != "working" || !has(State::Done) || has(State::Failed) {
            return;
        }
        let offline = tally
            .in_state(State::NotReached)
            .filter(|row| !row.was_lost);
        for member in offline.map(|row| row.member).collect::<Vec<_>>() {
            let notices = match carrier
                .leave(member, &self.fleet.order(member, self.task.clone()))
                .await
            {
                Ok(false) => Vec::new(),
                Ok(true) => {
                    let cause = "The rollout waits on the hub, and runs when the cluster is back.";
                    let fix = format!(
                        "To see whether it has caught up:\n  {}",
                        self.command("status")
                    );
                    vec![Finding::note(FindingId::CatchUpLeft, cause).fix(fix)]
                }
                Err(failure) => Outcome::from(failure).findings,
            };
            tally.causes.add(member.name(), notices);
        }
    }

    /// Each cluster that failed has gone back by itself. This takes the rollout from those where it worked.
    async fn go_back(&self, args: &install::Args, tally: &mut Tally<'_>) {
        let fleet = self.fleet;
        let changed: Vec<_> = tally
            .in_state(State::Done)
            .map(|row| (row.member, row.namespace.clone()))
            .collect();
        let carrier = fleet.carrier();
        let undo = async |member: &Member, progress| {
            let mut order =
                fleet.order(member, Task::Undo(fleet.name.clone(), args.options.clone()));
            let row = changed
                .iter()
                .find(|(other, _)| other.name() == member.name());
            order.brief.namespace = row.and_then(|(_, namespace)| namespace.clone());
            carrier.carry(member, order, progress).await
        };

        let members: Vec<&Member> = changed.iter().map(|(member, _)| *member).collect();
        let pass = fleet.pass("rollback", Detail::LineForEachWave);
        pass.run(&members, undo, |visit| {
            let mut outcome = visit.outcome;
            if going_back::was_undone(&outcome) {
                tally.add_undoing(visit.member, State::RolledBack, outcome);
            } else if !outcome.has_succeeded() {
                let cause = "Going back failed, so the cluster may still have this rollout.";
                outcome
                    .findings
                    .insert(0, Finding::certain(FindingId::RollbackFailed, cause));
                tally.add_undoing(visit.member, State::Failed, outcome);
            }
        })
        .await;
    }

    /// An uninstall passes over a cluster that lacks the install. If all do, the name is more likely a slip.
    fn require_install_somewhere(&self, tally: &Tally<'_>) -> Result<()> {
        let is_absent =
            |row: &super::tally::Row<'_>| row.state == State::Done && row.namespace.is_none();
        if matches!(self.task, Task::Uninstall(args) if !args.ignore_not_found)
            && tally.rows.iter().all(is_absent)
        {
            let message = format!(
                "None of these clusters has an install named {}.",
                self.fleet.name
            );
            return Err(Failure::new(Exit::Failed, message));
        }
        Ok(())
    }

    fn advice(&self, ending: &Ending<'_>) -> Vec<String> {
        if self.task.waves().is_none() || self.fleet.session.globals.dry_run {
            return Vec::new();
        }
        let mut advice = vec!["The same command resumes it.".to_owned()];
        let has_changes = ending.tally.rows.iter().any(|row| row.has_changes);
        if matches!(self.task, Task::Install(args) if !args.history.rollback_on_failure)
            && has_changes
            && ending.halted_in.is_some()
        {
            advice.push(format!(
                "To take it back where it was an upgrade:\n  {}",
                self.command("rollback")
            ));
        }
        advice
    }

    /// Another command for the same install on the same fleet.
    fn command(&self, command: &str) -> String {
        let session = self.fleet.session;
        let flags = self.flags.words();
        let mut words = vec![command, &self.fleet.name];
        words.extend(
            session
                .namespace()
                .into_iter()
                .flat_map(|namespace| ["-n", namespace]),
        );
        words.extend(flags.iter().map(String::as_str));
        session.command(&words)
    }
}
