use super::Session;
use super::session::dns_label;
use crate::failure::{Failure, Result};
use crate::release::store;
use crate::report::Output;
use crate::{install, text, wait};

/// Run a chart's tests
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright test web -n shop")]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    name: String,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    if session.globals.dry_run {
        return Err(
            Failure::bad_input("Tests cannot be run without writing.").fix("Leave out --dry-run.")
        );
    }
    let cluster = session.connect().await?;
    let record = store::installed(&cluster, session.namespace(), &args.name).await?;
    if session.namespace().is_none() {
        store::check_unambiguous(&cluster, &record.id)?;
    }

    let tests = install::test(&cluster, &record, wait::Options::default()).await?;
    let text = if tests.is_empty() {
        format!("{} has no tests.", args.name)
    } else {
        format!(
            "The tests of {} pass: {}.",
            args.name,
            text::list(&tests, 8)
        )
    };
    Ok(Output::text(text)
        .with("install", &record.id)
        .with("tests", tests))
}
