use super::Session;
use crate::failure::Result;
use crate::ocm::DEFAULT_BUNDLE;
use crate::report::Output;

/// Print the version
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright version\n  hubwright version -o json")]
pub(super) struct Args {}

pub(super) fn run(session: &Session) -> Result<Output> {
    let version = env!("CARGO_PKG_VERSION");
    let text = if super::ocm::clusteradm::is_the_name(&session.program) {
        format!(
            "clusteradm\tversion\t:v{DEFAULT_BUNDLE}+hubwright.{version}\ndefault bundle\tversion\t:{DEFAULT_BUNDLE}"
        )
    } else {
        format!("{} {version}", session.program)
    };
    Ok(Output::text(text)
        .with("version", version)
        .with("ocmVersion", DEFAULT_BUNDLE))
}
