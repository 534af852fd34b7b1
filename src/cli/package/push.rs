//! `package push`.

use super::inspect::PackageArg;
use crate::cli::Session;
use crate::failure::Result;
use crate::image::Image;
use crate::package::{self, Destination};
use crate::report::Output;
use crate::text;

/// Send a registry the images of a package that it lacks, or the package itself
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright package push monitoring.tar --image-registry registry.example.com/mirror
  hubwright package push monitoring.tar --to oci://registry.example.com/packages/monitoring:1")]
pub(super) struct Args {
    #[command(flatten)]
    package: PackageArg,
    /// Push every image to REGISTRY/HOST/PATH
    #[arg(long, value_name = "REGISTRY", value_parser = text::parse_registry, required_unless_present = "to", help_heading = None)]
    image_registry: Option<String>,
    /// Store the package itself at oci://HOST/PATH:TAG, to install from there
    #[arg(long, value_name = "ADDRESS", value_parser = address, help_heading = None)]
    to: Option<Image>,
}

fn address(word: &str) -> Result<Image, &'static str> {
    let place = package::stored_address(word).ok();
    place
        .filter(|place| place.digest().is_none())
        .ok_or("write it as oci://HOST/PATH:TAG")
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let opened = args.package.open(session).await?;
    opened.package.note_trust(&session.events());
    let to = Destination {
        image_registry: args.image_registry.as_deref(),
        package: args.to.as_ref(),
    };
    let totals = opened.push(to, session).await?;

    let label = &opened.package.label;
    let stored = args.to.map(|place| format!("oci://{place}"));
    let mut lines = Vec::new();
    if session.globals.dry_run {
        lines.push("This was a dry run, and nothing was pushed.".to_owned());
    } else {
        let registry = args.image_registry.iter();
        lines.extend(registry.map(|it| format!("{it} has every image of {label}.")));
        lines.extend(stored.iter().map(|it| format!("The package is at {it}.")));
    }
    Ok(Output::text(lines.join("\n"))
        .with("package", label)
        .with("storedAt", stored)
        .with("push", totals)
        .with("dryRun", session.globals.dry_run))
}
