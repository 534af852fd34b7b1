//! A stack and its images in one file, for a network with no way out: writing it, checking it, pushing it.

mod contents;
mod create;
mod digest;
mod download;
mod file;
mod layout;
mod open;
mod partial;
mod platform;
mod progress;
mod push;
mod registry;
mod resolve;
mod signature;
mod source;
mod stored;
mod survey;
#[cfg(test)]
mod tests;

pub(crate) use contents::Contents;
pub(crate) use create::{Draft, Recipe};
pub(crate) use layout::is_package;
pub(crate) use open::{Package, Trust};
pub(crate) use platform::PlatformChoice;
pub(crate) use push::{Destination, Push, Totals};
pub(crate) use registry::{Client, RegistryOptions};
pub(crate) use signature::{KeyFile, PublicKey, SecretKey, generate_keys};
pub(crate) use source::{from_tar, stays_out, to_tar};
pub(crate) use stored::address as stored_address;

use crate::failure::{Exit, Failure, Result};
use crate::finding::FindingId;

/// How many layers move, or requests are open, at once.
const AT_ONCE: usize = 6;

/// Whether a package was found, and could not be used.
pub(crate) fn is_about_contents(failure: &Failure) -> bool {
    let mut ids = failure.findings.iter().map(|finding| finding.id);
    ids.any(|id| matches!(id, FindingId::PackageDamaged | FindingId::PackageTooNew))
}

/// Runs work on a file, or on a hash, where it holds up no connection.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Failure::new(Exit::Failed, format!("A worker failed: {error}.")))
}
