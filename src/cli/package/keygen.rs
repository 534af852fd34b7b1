//! `package keygen`.

use std::path::PathBuf;

use crate::cli::Session;
use crate::failure::{Failure, Result};
use crate::report::Output;
use crate::{package, redact};

pub(super) const VARIABLE: &str = "HUBWRIGHT_KEY_PASSWORD";

/// Make a pair of minisign keys, to sign packages and to verify them
///
/// The secret key's password is asked for, or read from $HUBWRIGHT_KEY_PASSWORD.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright package keygen --to key
  hubwright package keygen --to ci.key --no-password")]
pub(super) struct Args {
    /// The file for the secret key; the public one goes to FILE.pub
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Store the secret key as it is
    #[arg(long)]
    no_password: bool,
}

pub(super) fn given_password() -> Option<String> {
    let password = std::env::var(VARIABLE).ok()?;
    redact::remember(&password);
    Some(password)
}

pub(super) fn run(args: Args, session: &Session) -> Result<Output> {
    let mut public = args.to.clone().into_os_string();
    public.push(".pub");
    let public = PathBuf::from(public);
    if let Some(taken) = [&args.to, &public].into_iter().find(|path| path.exists()) {
        let message = format!("{} exists, and a key is never replaced.", taken.display());
        return Err(Failure::bad_input(message).fix("Name another file with --to."));
    }

    let (secret_name, public_name) = (args.to.to_string_lossy(), public.to_string_lossy());
    let output = if session.globals.dry_run {
        Output::text(format!("Would write {secret_name} and {public_name}."))
    } else {
        let id = package::generate_keys(&args.to, &public, new_password(&args, session)?)?;
        let text = format!(
            "Made the pair {id}. Keep {secret_name} for --sign-key, and give {public_name} to the sites for --verify-key."
        );
        Output::text(text).with("key", id.to_string())
    };
    Ok(output
        .with("files", [secret_name, public_name])
        .with("dryRun", session.globals.dry_run))
}

fn new_password(args: &Args, session: &Session) -> Result<Option<String>> {
    match given_password().filter(|password| !password.is_empty()) {
        _ if args.no_password => Ok(None),
        Some(password) => Ok(Some(password)),
        None if session.can_prompt() => session.ask_secret("Password for the key").map(Some),
        None => Err(Failure::bad_input("The key needs a password.")
            .fix(format!("Set {VARIABLE}, or add --no-password."))),
    }
}
