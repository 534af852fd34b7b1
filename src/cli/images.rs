//! `images`: what a source pulls.

use serde_json::json;

use super::Session;
use super::source::SourceArgs;
use crate::failure::Result;
use crate::render::Purpose;
use crate::report::Output;

/// List the images that a source needs
///
/// With --image-registry, each line has the image and then its place in that registry.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright images kube-prometheus
  hubwright images app.yaml --image-registry registry.example.com/mirror | xargs -n2 crane copy")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Ask the cluster, and leave out what install would skip there
    #[arg(long, help_heading = None)]
    online: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = if args.online {
        Some(session.connect().await?)
    } else {
        None
    };
    let opening = args
        .source
        .open(Purpose::ListImages, session, cluster.as_ref());
    let (loaded, _) = opening.await?;
    let images = loaded.images;

    let any_moved = images.iter().any(|(image, target)| image != target);
    let lines = images.iter().map(|(image, target)| {
        if any_moved {
            format!("{image} {target}\n")
        } else {
            format!("{image}\n")
        }
    });
    let entries: Vec<_> = images
        .iter()
        .map(|(image, target)| json!({"image": image, "target": target}))
        .collect();
    Ok(Output::text(lines.collect::<String>()).with("images", entries))
}
