//! A package that is open for reading, in a file or in a registry.

use std::collections::BTreeMap;
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};

use super::contents::{Contents, damaged};
use super::digest::Digest;
use super::file::PackageFile;
use super::layout::{Entry, Head, Layout};
use super::progress::{Counter, Progress};
use super::registry::{Client, Repository};
use super::signature::{KeyId, PublicKey, Signature};
use super::{AT_ONCE, source, stored};
use crate::event::{Events, StepState};
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::image::{self, PackagedImages};
use crate::render::Packed;
use crate::source::digest::verify_any;
use crate::text;

pub(crate) struct Package {
    /// Its path or address.
    pub label: String,
    pub contents: Contents,
    pub trust: Trust,
    pub(super) head: Head,
    pub(super) store: Store,
}

#[derive(Clone, Copy)]
pub(crate) enum Trust {
    Unsigned,
    /// It claims to be signed with this key.
    Unchecked(KeyId),
    Verified(KeyId),
}

pub(super) enum Store {
    File(PackageFile, Box<Layout>),
    Registry(Repository),
}

impl Package {
    /// Checks the signature if there is a key, and every byte but those of the blobs.
    pub fn in_file(path: &Path, key: Option<&PublicKey>) -> Result<Self> {
        let file = PackageFile::open(path)?;
        let label = path.to_string_lossy().into_owned();
        let head = file.head()?;
        let (contents, trust) = read_head(&label, &head, key)?;
        let layout = Layout::of(&head, &contents);
        file.check_frame(&layout)?;
        Ok(Self {
            label,
            contents,
            trust,
            head,
            store: Store::File(file, Box::new(layout)),
        })
    }

    /// `None` if something else is stored at this `oci://` address, such as a chart.
    pub async fn in_registry(
        client: &Client,
        address: &str,
        key: Option<&PublicKey>,
    ) -> Result<Option<Self>> {
        let place = stored::address(address).map_err(Failure::bad_input)?;
        let found = stored::read_head(client, &place).await;
        let Some(head) = found.map_err(|problem| problem.reading(address))? else {
            return Ok(None);
        };
        let (contents, trust) = read_head(address, &head, key)?;
        Ok(Some(Self {
            label: address.to_owned(),
            contents,
            trust,
            head,
            store: Store::Registry(Repository::of(&place)),
        }))
    }

    /// Of the table of contents. It tells this package from every other.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.head.contents)
    }

    /// As a file.
    pub fn size(&self) -> u64 {
        Layout::of(&self.head, &self.contents).length
    }

    /// Hashes every blob of a file. In a registry, blobs are kept and served by their digests.
    pub async fn verify(&self, events: &Events) -> Result<()> {
        const STEP: &str = "verify";
        let mut found = Vec::new();
        if let Store::File(file, layout) = &self.store {
            let progress = Progress::default();
            let each = stream::iter(layout.blobs.values()).map(Ok);
            let work = each.try_for_each_concurrent(AT_ONCE, |entry| {
                file.verify(entry, progress.moved.clone())
            });
            progress.during(events, STEP, file.length, work).await?;
            found.push(format!("{} intact", text::bytes(file.length)));
        }
        if let Trust::Verified(key) = self.trust {
            found.push(format!("signed with {key}"));
        }
        if !found.is_empty() {
            events.step(STEP, StepState::Done, found.join(", "));
        }
        Ok(())
    }

    /// For `--sha256`.
    pub async fn verify_file(&self, expected: &str) -> Result<()> {
        let Store::File(file, _) = &self.store else {
            return Err(Failure::bad_input("--sha256 is for a package in a file.")
                .fix("In a registry, pin it as oci://HOST/PATH@DIGEST."));
        };
        let found = file.digest_of(0..file.length, Counter::default()).await?;
        verify_any(&self.label, Some(expected), &[found.hex().to_owned()])
    }

    /// Says so if there is a signature that nobody has checked.
    pub fn note_trust(&self, events: &Events) {
        if let Trust::Unchecked(key) = self.trust {
            let cause = format!("The signature of {} was not checked.", self.label);
            let fix = format!("To check it, add --verify-key with the public key {key}.");
            events.notice(Finding::note(FindingId::SignatureUnchecked, cause).fix(fix));
        }
    }

    pub async fn source(&self, client: &Client) -> Result<Packed> {
        let tar = self.read(client, &self.contents.source).await?;
        source::from_tar(&self.label, &tar)
    }

    /// A small blob, whole and checked.
    pub(super) async fn read(&self, client: &Client, digest: &Digest) -> Result<Vec<u8>> {
        match &self.store {
            Store::File(file, layout) => file.read(self.entry(layout, digest)?),
            Store::Registry(repository) => client
                .blob(repository, digest, self.contents.size_of(digest))
                .await
                .map_err(|problem| problem.reading(&self.label)),
        }
    }

    pub(super) fn entry<'a>(&self, layout: &'a Layout, digest: &Digest) -> Result<&'a Entry> {
        let entry = layout.blobs.get(digest);
        entry.ok_or_else(|| damaged(&self.label, format!("it lacks {digest}")))
    }

    /// For preflight: the images under the names that they have in this registry.
    pub fn images_in(&self, registry: Option<&str>) -> PackagedImages {
        let moved = |name: &str| match registry {
            Some(registry) => image::full_name(&image::in_registry(name, registry)),
            None => name.to_owned(),
        };
        let images = self.contents.images.iter();
        let platforms: BTreeMap<_, _> = images
            .map(|image| (moved(&image.name), image.node_platforms()))
            .collect();
        let skipped = self.contents.skipped_images.iter();
        PackagedImages {
            package: self.label.clone(),
            platforms,
            skipped: skipped.map(|name| moved(name)).collect(),
        }
    }
}

/// Nothing is parsed before the signature has been checked.
fn read_head(label: &str, head: &Head, key: Option<&PublicKey>) -> Result<(Contents, Trust)> {
    let trust = match (key, head.signature.as_deref()) {
        (Some(key), signature) => {
            key.verify(label, &head.contents, signature)?;
            Trust::Verified(key.id)
        }
        (None, Some(text)) => match Signature::parse(text) {
            Some(signature) => Trust::Unchecked(signature.key),
            None => return Err(damaged(label, "its signature cannot be read")),
        },
        (None, None) => Trust::Unsigned,
    };
    Ok((Contents::parse(label, &head.contents)?, trust))
}
