//! The source on its way to a runner: its files, or past the limit of size the address of its package.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cli::Session;
use crate::cli::package::Opened;
use crate::failure::{Exit, Failure, Result};
use crate::package::{self, Client, Package, RegistryOptions};
use crate::render::{Captured, Packed};
use crate::rollout::hub::MAX_PARCEL_BYTES;
use crate::rollout::message::{self, Unpacker};
use crate::rollout::runner::Mailbox;
use crate::source::file;
use crate::text;

/// A package in a registry, and what it takes to read it there.
#[derive(Serialize, Deserialize)]
struct StoredPackage {
    address: String,
    /// Of the package that was checked here. Its tag may move during a rollout.
    digest: String,
    certificates: Vec<Vec<u8>>,
    login: Option<Vec<u8>>,
    plain_http: bool,
}

/// `package` is the one that the source came from, with the options that opened it.
pub(super) fn pack(
    source: &Captured,
    package: Option<(&Opened, RegistryOptions)>,
) -> Result<Vec<u8>> {
    let whole = message::pack(
        &(source, None::<StoredPackage>),
        &package::to_tar(&source.packed)?,
    );
    if whole.len() <= MAX_PARCEL_BYTES {
        return Ok(whole);
    }

    let stored =
        package.filter(|(opened, _)| package::stored_address(&opened.package.label).is_ok());
    let Some((opened, options)) = stored else {
        return Err(too_large(whole.len()));
    };
    let certificates = options.ca_files.iter().map(|path| file::read(path));
    let stored = StoredPackage {
        address: opened.package.label.clone(),
        digest: opened.package.digest().to_string(),
        certificates: certificates.collect::<Result<_>>()?,
        login: options
            .credential_file
            .as_deref()
            .map(file::read)
            .transpose()?,
        plain_http: options.plain_http,
    };
    Ok(message::pack(&(source, Some(stored)), &[]))
}

fn too_large(size: usize) -> Failure {
    let message = format!(
        "Compressed, the source has {}, and a hub carries at most {} MiB.",
        text::bytes(size as u64),
        MAX_PARCEL_BYTES >> 20
    );
    Failure::bad_input(message).fix(
        "Make a package of it, store that in a registry that the clusters can reach with hubwright package push, \
        and install its oci:// address.",
    )
}

/// In the runner.
pub(super) async fn unpack(mut parcel: Unpacker, session: &Session) -> Result<Captured> {
    let (mut source, stored): (Captured, Option<StoredPackage>) =
        parcel.value().ok_or_else(Mailbox::unreadable)?;
    source.packed = match stored {
        Some(stored) => stored.fetch(session).await?,
        None => package::from_tar("The order", &parcel.rest().ok_or_else(Mailbox::unreadable)?)?,
    };
    Ok(source)
}

impl StoredPackage {
    async fn fetch(&self, session: &Session) -> Result<Packed> {
        let scratch = file::scratch()?;
        let certificates = (1..)
            .zip(&self.certificates)
            .map(|(number, pem)| save(scratch.path(), &format!("ca-{number}"), pem));
        let options = RegistryOptions {
            ca_files: certificates.collect::<Result<_>>()?,
            plain_http: self.plain_http,
            credential_file: self
                .login
                .as_ref()
                .map(|login| save(scratch.path(), "config.json", login))
                .transpose()?,
        };

        let client = Client::new(options, session.events());
        let found = session
            .transfer(Package::in_registry(&client, &self.address, None))
            .await?;
        match found.filter(|package| package.digest().to_string() == self.digest) {
            Some(package) => session.transfer(package.source(&client)).await,
            None => {
                let message = format!(
                    "{} is no longer the package that this rollout began with.",
                    self.address
                );
                Err(Failure::new(Exit::Failed, message).fix("Run the same command again."))
            }
        }
    }
}

fn save(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let path = folder.join(name);
    file::write(&path, bytes)?;
    Ok(path)
}
