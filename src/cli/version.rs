use super::Session;
use crate::failure::Result;
use crate::report::Output;

/// Print the version
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright version\n  hubwright version -o json")]
pub(super) struct Args {}

pub(super) fn run(session: &Session) -> Result<Output> {
    let version = env!("CARGO_PKG_VERSION");
    Ok(Output::text(format!("{} {version}", session.program)).with("version", version))
}
