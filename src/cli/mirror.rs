use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Session;
use super::source::SourceArgs;
use crate::failure::{Failure, Result};
use crate::render::Purpose;
use crate::report::Output;
use crate::text;

/// Download what sources need into a folder, for --source-mirror in a closed network
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright mirror cert-manager kube-prometheus --to ./mirror
  hubwright install cert-manager --source-mirror ./mirror")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The folder to fill
    #[arg(long, value_name = "DIR", help_heading = None)]
    to: PathBuf,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let save_to = Some(args.to.clone()).filter(|_| !session.globals.dry_run);
    let mut files = BTreeSet::new();
    for source in args.source.one_by_one() {
        for url in source
            .load_for(Purpose::Mirror, save_to.clone(), session, None)
            .await?
            .downloaded
        {
            files.insert(url);
        }
    }
    if files.is_empty() {
        return Err(Failure::bad_input(
            "These sources download nothing, so there is nothing to mirror.",
        ));
    }
    let (folder, count) = (
        text::shell(&args.to.to_string_lossy()),
        text::count(files.len(), "file"),
    );
    let closing = match save_to {
        Some(_) => {
            format!(
                "Saved {count}. Install with --source-mirror {folder}, or serve the folder and give its URL."
            )
        }
        None => format!("Would save {count} in {folder}."),
    };
    Ok(Output::text(
        files
            .iter()
            .map(|url| format!("{url}\n"))
            .chain([closing])
            .collect::<String>(),
    )
    .with("downloads", files))
}
