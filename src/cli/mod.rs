//! The command line: one file for each command, arguments in and an exit code out.

mod catalog;
mod changes;
mod check;
mod completion;
mod diff;
mod fleet;
mod fleet_flags;
mod history;
mod images;
mod install;
mod list;
mod manual;
mod mirror;
mod ocm;
mod options;
mod package;
mod process;
mod render;
mod revision;
mod rollback;
mod session;
mod source;
mod status;
mod support_bundle;
mod test;
mod uninstall;
mod upgrade;
mod version;
mod wait;
mod why;

pub use process::run;
pub(crate) use session::{Format, Session};

use crate::failure::Result;
use crate::report::Output;
use fleet::Task;

/// Installs software on Kubernetes: it works, or here is why not and what to do
#[derive(clap::Parser)]
#[command(
    name = "hubwright",
    version,
    args_override_self = true,
    max_term_width = 110,
    after_help = "\
Examples:
  hubwright init --wait                 Make this cluster an Open Cluster Management hub
  hubwright install app.yaml -n shop    Install any stack, and wait until it works
  hubwright why -n shop                 Find out why something is not ready"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: session::Globals,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Ocm(ocm::Command),
    Install(install::Args),
    /// Upgrade a chart with its values treated as Helm does, or move a hub or a klusterlet to another version of OCM
    #[command(after_help = upgrade::EXAMPLES)]
    Upgrade(Box<upgrade::Args>),
    Uninstall(uninstall::Args),
    List(list::Args),
    Status(status::Args),
    History(history::Args),
    Rollback(rollback::Args),
    Test(test::Args),
    Catalog(catalog::Args),
    Check(check::Args),
    Diff(diff::Args),
    Render(render::Args),
    Images(images::Args),
    Mirror(mirror::Args),
    Package(package::Args),
    Wait(wait::Args),
    Why(why::Args),
    SupportBundle(support_bundle::Args),
    Completion(completion::Args),
    Manual(manual::Args),
    Version(version::Args),
    #[command(hide = true)]
    Runner(fleet::runner::Args),
}

impl Command {
    async fn run(self, session: &Session) -> Result<Output> {
        match self {
            Self::Ocm(command) => Box::pin(command.run(session)).await,
            Self::Catalog(args) => catalog::run(&args, session),
            Self::Check(args) => fleet::run(Task::Check(args), session).await,
            Self::Render(args) => render::run(args, session).await,
            Self::Images(args) => images::run(args, session).await,
            Self::Mirror(args) => mirror::run(args, session).await,
            Self::Package(args) => Box::pin(package::run(args, session)).await,
            Self::Install(args) => fleet::run(Task::Install(args), session).await,
            Self::Uninstall(args) => fleet::run(Task::Uninstall(args), session).await,
            Self::History(args) => history::run(args, session).await,
            Self::Rollback(args) => fleet::run(Task::Rollback(args), session).await,
            Self::Test(args) => Box::pin(test::run(args, session)).await,
            Self::Upgrade(mut args) => match args.take_part()? {
                Some(part) => ocm::upgrade(part, session).await,
                None => fleet::run(Task::Install(args.into_install()), session).await,
            },
            Self::List(args) => list::run(args, session).await,
            Self::Status(args) => fleet::run(Task::Status(args), session).await,
            Self::Diff(args) => fleet::run(Task::Diff(args), session).await,
            Self::Wait(args) => wait::run(args, session).await,
            Self::Why(args) => why::run(args, session).await,
            Self::SupportBundle(args) => support_bundle::run(args, session).await,
            Self::Completion(args) => completion::run(&args),
            Self::Manual(args) => manual::run(&args, session),
            Self::Runner(args) => Box::pin(fleet::runner::run(args, session)).await,
            Self::Version(_) => version::run(session),
        }
    }

    /// What `-o` may be, besides `text` and `json`.
    fn other_formats(&self) -> &'static [Format] {
        match self {
            Self::Ocm(command) => command.other_formats(),
            _ => &[],
        }
    }
}
