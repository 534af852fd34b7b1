//! What one cluster of a fleet is to do: an ordinary command, or one of the two steps of going back.

use serde::{Deserialize, Serialize};

use super::going_back;
use crate::cli::fleet_flags::{FleetArgs, WaveArgs};
use crate::cli::options::InstallArgs;
use crate::cli::session::{Brief, Membership};
use crate::cli::source::SourceArgs;
use crate::cli::{Session, check, diff, install, rollback, status, uninstall};
use crate::event::Events;
use crate::failure::Result;
use crate::report::Output;
use crate::rollout::{Listener, Outcome};

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::cli) enum Task {
    Install(install::Args),
    Check(check::Args),
    Diff(diff::Args),
    Status(status::Args),
    Rollback(rollback::Args),
    Uninstall(uninstall::Args),
    /// Says which rollout last changed the install of this name.
    Survey(String),
    /// Takes back what this run did to the install of this name.
    Undo(String, InstallArgs),
}

/// All that differs from one cluster to the next.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub task: Task,
    pub brief: Brief,
}

impl Task {
    pub(super) async fn run(self, session: &Session) -> Result<Output> {
        match self {
            Self::Install(args) => Box::pin(install::run(args, session)).await,
            Self::Check(args) => Box::pin(check::run(args, session)).await,
            Self::Diff(args) => Box::pin(diff::run(args, session)).await,
            Self::Status(args) => Box::pin(status::run(args, session)).await,
            Self::Rollback(args) => Box::pin(rollback::run(args, session)).await,
            Self::Uninstall(args) => Box::pin(uninstall::run(args, session)).await,
            Self::Survey(name) => Box::pin(going_back::survey(&name, session)).await,
            Self::Undo(name, options) => Box::pin(going_back::undo(&name, options, session)).await,
        }
    }

    /// Runs it on one cluster of a fleet.
    pub(super) async fn outcome(
        self,
        session: &Session,
        member: Membership,
        progress: Events,
    ) -> Outcome {
        let listener = Listener::default();
        let session = session.for_member(member, listener.events(progress));
        let mut outcome = match self.run(&session).await {
            Ok(output) => Outcome {
                findings: output.findings,
                details: output.json,
                ..Outcome::ended(output.exit, output.text)
            },
            Err(failure) => failure.into(),
        };
        listener.add_to(&mut outcome);
        outcome
    }

    pub(super) fn fleet(&self) -> Option<&FleetArgs> {
        let flags = match self {
            Self::Install(args) => &args.fleet,
            Self::Check(args) => &args.fleet,
            Self::Diff(args) => &args.fleet,
            Self::Status(args) => &args.fleet,
            Self::Rollback(args) => &args.fleet,
            Self::Uninstall(args) => &args.fleet,
            Self::Survey(_) | Self::Undo(..) => return None,
        };
        flags.is_given().then_some(flags)
    }

    /// Only the commands that change a cluster have waves.
    pub(super) fn waves(&self) -> Option<&WaveArgs> {
        match self {
            Self::Install(args) => Some(&args.waves),
            Self::Rollback(args) => Some(&args.waves),
            Self::Uninstall(args) => Some(&args.waves),
            _ => None,
        }
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        match self {
            Self::Install(args) => {
                Subject::Source(&args.source, args.cluster_values.path.as_deref())
            }
            Self::Check(args) => Subject::Source(&args.source, args.cluster_values.path.as_deref()),
            Self::Diff(args) => Subject::Source(&args.source, args.cluster_values.path.as_deref()),
            Self::Status(args) => Subject::Install(&args.name),
            Self::Rollback(args) => Subject::Install(&args.name),
            Self::Uninstall(args) => Subject::Install(&args.name),
            Self::Survey(name) | Self::Undo(name, _) => Subject::Install(name),
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Install(_) => "install",
            Self::Check(_) => "check",
            Self::Diff(_) => "diff",
            Self::Status(_) => "status",
            Self::Rollback(_) | Self::Undo(..) => "rollback",
            Self::Uninstall(_) => "uninstall",
            Self::Survey(_) => "history",
        }
    }

    /// The word for a cluster on which it has succeeded.
    pub(super) fn success(&self) -> &'static str {
        match self {
            Self::Install(args) if args.options.apply.no_wait => "applied",
            Self::Rollback(args) if args.options.apply.no_wait => "applied",
            Self::Install(_) | Self::Status(_) => "working",
            Self::Check(_) => "passed",
            Self::Diff(_) => "same",
            Self::Uninstall(_) => "uninstalled",
            Self::Rollback(_) | Self::Survey(_) | Self::Undo(..) => "done",
        }
    }
}

/// What a task is about.
pub(super) enum Subject<'a> {
    /// With the path of `--cluster-values`.
    Source(&'a SourceArgs, Option<&'a std::path::Path>),
    Install(&'a str),
}
