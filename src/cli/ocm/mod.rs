//! The commands for Open Cluster Management, with clusteradm's flags and the output that scripts expect of it.

mod accept;
mod addon;
mod capi;
pub(super) mod clusteradm;
mod clusterset;
mod create;
mod delete;
mod flags;
mod fleet;
mod get;
mod hub_addon;
mod info;
mod init;
mod join;
mod join_flags;
mod listings;
mod output;
mod package;
mod proxy;
mod remove;
mod singleton;
mod stack;
mod upgrade;
mod view;

pub(super) use upgrade::Part;

use super::{Format, Session};
use crate::failure::{Failure, Result};
use crate::report::Output;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Init(Box<init::Args>),
    Join(Box<join::Args>),
    Accept(accept::Args),
    Unjoin(remove::Unjoin),
    Clean(remove::Clean),
    Get(get::Args),
    Create(create::Args),
    Delete(delete::Args),
    Clusterset(clusterset::Args),
    Addon(addon::Args),
    Proxy(proxy::Args),
    #[command(name = "install hub-addon", hide = true)]
    InstallHubAddon(Box<hub_addon::Install>),
    #[command(name = "uninstall hub-addon", hide = true)]
    UninstallHubAddon(hub_addon::Uninstall),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<Output> {
        let result = match self {
            Self::Init(args) => Box::pin(init::run(*args, session)).await,
            Self::Join(args) => Box::pin(join::run(*args, session)).await,
            Self::Accept(args) => accept::run(args, session).await,
            Self::Unjoin(args) => Box::pin(remove::unjoin(args, session)).await,
            Self::Clean(args) => Box::pin(remove::clean(args, session)).await,
            Self::Get(args) => get::run(args, session).await,
            Self::Create(args) => create::run(args, session).await,
            Self::Delete(args) => delete::run(args, session).await,
            Self::Clusterset(args) => clusterset::run(args, session).await,
            Self::Addon(args) => addon::run(args, session).await,
            Self::Proxy(args) => Box::pin(proxy::run(args, session)).await,
            Self::InstallHubAddon(args) => Box::pin(hub_addon::install(*args, session)).await,
            Self::UninstallHubAddon(args) => Box::pin(hub_addon::uninstall(args, session)).await,
        };
        result.map_err(|failure| with_program_name(failure, &session.program))
    }

    pub fn other_formats(&self) -> &'static [Format] {
        match self {
            Self::Get(args) => args.other_formats(),
            _ => &[],
        }
    }
}

pub(super) async fn upgrade(part: Part, session: &Session) -> Result<Output> {
    let result = Box::pin(upgrade::run(part, session)).await;
    result.map_err(|failure| with_program_name(failure, &session.program))
}

/// Makes the commands in a fix runnable under the name that the program was called by.
fn with_program_name(mut failure: Failure, program: &str) -> Failure {
    let fixes = failure.findings.iter_mut().map(|finding| &mut finding.fix);
    for fix in fixes.chain([&mut failure.fix]).flatten() {
        *fix = fix.replace("\n  hubwright ", &format!("\n  {program} "));
    }
    failure
}
