//! A package's table of contents. It names every other byte of the package by digest, so it alone is signed.

use std::collections::{BTreeMap, BTreeSet};

use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::image::{Image, Platform};
use crate::text;

/// Goes up when an older release could misread a package. New keys that it may pass over need no new number.
pub(super) const FORMAT: u64 = 1;

/// For the table of contents, and for `index.json`.
pub(super) const MAX_CONTENTS: u64 = 16 << 20;
/// What registries accept.
pub(super) const MAX_MANIFEST: u64 = 4 << 20;
/// The 64 MiB of files, and their headers.
pub(super) const MAX_SOURCE: u64 = 128 << 20;
pub(super) const MAX_BLOB: u64 = 1 << 40;

pub(super) const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Contents {
    pub format: u64,
    pub name: String,
    pub version: Option<String>,
    /// As `--platform` chose them.
    pub platforms: Vec<String>,
    /// The blob with the stack's files.
    pub source: Digest,
    /// Of `index.json`.
    pub index: Digest,
    pub index_size: u64,
    pub images: Vec<PackagedImage>,
    /// Those that the stack names and `--skip-image` left out.
    #[serde(default)]
    pub skipped_images: Vec<String>,
    /// The size of each blob in the package.
    pub blobs: BTreeMap<Digest, u64>,
    /// The package that `--since` named.
    pub since: Option<Earlier>,
    #[serde(default)]
    pub left_out: BTreeMap<Digest, LeftOut>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PackagedImage {
    /// In full, with its registry and its tag or digest.
    pub name: String,
    /// Such as `linux/arm/v7`. Empty for an image that does not say.
    pub platforms: BTreeSet<String>,
    /// Each comes after those that it lists, so the image's own is the last.
    pub manifests: Vec<Manifest>,
    /// With the configurations.
    pub layers: BTreeSet<Digest>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    pub media_type: String,
    pub digest: Digest,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Earlier {
    pub name: String,
    pub version: Option<String>,
    /// Of its table of contents.
    pub digest: Digest,
}

/// A layer that the earlier package brought.
#[derive(Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub size: u64,
    /// That package's images with this layer.
    pub images: Vec<String>,
}

impl PackagedImage {
    pub fn digest(&self) -> Option<&Digest> {
        self.manifests.last().map(|manifest| &manifest.digest)
    }

    pub fn node_platforms(&self) -> BTreeSet<Platform> {
        let platforms = self.platforms.iter().filter_map(|platform| {
            let mut parts = platform.split('/').map(str::to_owned);
            Some(Platform {
                os: parts.next()?,
                architecture: parts.next()?,
            })
        });
        platforms.collect()
    }
}

impl Contents {
    /// `label` names the package in messages.
    pub(super) fn parse(label: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Numbered {
            format: u64,
        }

        let unreadable = |error: serde_json::Error| {
            let error = text::clip(&error.to_string(), 200);
            damaged(label, format!("its table of contents is wrong: {error}"))
        };
        let Numbered { format } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format > FORMAT {
            return Err(too_new(label, format));
        }
        let contents: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        match contents.fault() {
            Some(fault) => Err(damaged(label, fault)),
            None => Ok(contents),
        }
    }

    /// What all other code relies on.
    fn fault(&self) -> Option<String> {
        let left_out = self.left_out.values().map(|layer| &layer.size);
        let mut sizes = self.blobs.values().chain(left_out);
        if sizes.any(|size| *size > MAX_BLOB) || self.index_size > MAX_CONTENTS {
            return Some("its table of contents gives an impossible size".into());
        }
        if !self.holds(&self.source, MAX_SOURCE) {
            return Some("its table of contents lists no source".into());
        }
        let broken = self.images.iter().find(|image| !self.is_whole(image))?;
        let name = text::clip(&broken.name, 200);
        Some(format!("its table of contents is wrong about {name}"))
    }

    fn is_whole(&self, image: &PackagedImage) -> bool {
        let is_held = |manifest: &Manifest| {
            MANIFEST_TYPES.contains(&manifest.media_type.as_str())
                && self.holds(&manifest.digest, MAX_MANIFEST)
        };
        let is_known = |layer| self.blobs.contains_key(layer) || self.left_out.contains_key(layer);
        Image::parse(&image.name).is_some()
            && !image.manifests.is_empty()
            && image.manifests.iter().all(is_held)
            && image.layers.iter().all(is_known)
    }

    fn holds(&self, digest: &Digest, limit: u64) -> bool {
        self.blobs.get(digest).is_some_and(|size| *size <= limit)
    }

    /// Of a blob that is held or left out.
    pub fn size_of(&self, digest: &Digest) -> u64 {
        let left_out = self.left_out.get(digest).map(|layer| &layer.size);
        *self.blobs.get(digest).or(left_out).unwrap_or(&0)
    }

    pub fn image_size(&self, image: &PackagedImage) -> u64 {
        image.layers.iter().map(|layer| self.size_of(layer)).sum()
    }

    pub fn left_out_size(&self) -> u64 {
        self.left_out.values().map(|layer| layer.size).sum()
    }
}

impl std::fmt::Display for Earlier {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let version = self.version.iter().map(|version| format!(" {version}"));
        let version: String = version.collect();
        write!(out, "{}{version} ({:.19})", self.name, self.digest.as_str())
    }
}

pub(super) fn damaged(label: &str, evidence: impl Into<String>) -> Failure {
    let finding = Finding::certain(FindingId::PackageDamaged, format!("{label} is damaged."))
        .evidence(evidence)
        .fix("Copy it again from where it was made.");
    Failure::from_finding(Exit::BadInput, finding)
}

fn too_new(label: &str, format: u64) -> Failure {
    let cause = format!("{label} has format {format}, and this hubwright reads up to {FORMAT}.");
    let finding = Finding::certain(FindingId::PackageTooNew, cause)
        .fix("Use the release of hubwright that made it, or a later one.");
    Failure::from_finding(Exit::BadInput, finding)
}
