//! `package`: a stack and its images in one file.

mod access;
mod create;
mod inspect;
mod keygen;
mod push;

pub(super) use access::{AccessArgs, Opened};

use super::Session;
use crate::failure::Result;
use crate::report::Output;

/// Carry a stack and its images into a closed network, as one file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright package create kube-prometheus --to monitoring.tar --sign-key key
  hubwright package inspect monitoring.tar
  hubwright install monitoring.tar --image-registry registry.example.com/mirror --verify-key key.pub")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Create(Box<create::Args>),
    Inspect(inspect::Args),
    Push(push::Args),
    Keygen(keygen::Args),
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    match args.action {
        Action::Create(args) => create::run(*args, session).await,
        Action::Inspect(args) => inspect::run(args, session).await,
        Action::Push(args) => push::run(args, session).await,
        Action::Keygen(args) => keygen::run(args, session),
    }
}
