//! `mirror`: a folder of all that sources download.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Session;
use super::source::{self, SourceArgs};
use crate::failure::{Failure, Result};
use crate::render::Purpose;
use crate::report::Output;
use crate::text;

/// Download what sources need into a folder, for --source-mirror in a closed network
#[derive(clap::Args)]
#[command(
    mut_arg("verify_key", |argument| argument.hide(true).conflicts_with("to")),
    mut_arg("registry_ca_file", |argument| argument.hide(true)),
    after_help = "\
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
    args.source.refuse_package()?;
    let mut request = args.source.request(Purpose::Mirror, session);
    if !session.globals.dry_run {
        request.downloads.save_to = Some(args.to.clone());
    }

    let mut files = BTreeSet::new();
    for word in std::mem::take(&mut request.sources) {
        request.sources = vec![word];
        files.extend(source::load(&request, session, None).await?.downloaded);
    }
    if files.is_empty() {
        return Err(Failure::bad_input(
            "These sources download nothing, so there is nothing to mirror.",
        ));
    }

    let folder = text::shell(&args.to.to_string_lossy());
    let count = text::count(files.len(), "file");
    let closing = if session.globals.dry_run {
        format!("Would save {count} in {folder}.")
    } else {
        format!(
            "Saved {count}. Install with --source-mirror {folder}, or serve the folder and give its URL."
        )
    };
    let listed: String = files.iter().map(|url| format!("{url}\n")).collect();
    Ok(Output::text(listed + &closing).with("downloads", files))
}
