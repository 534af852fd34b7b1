//! The images that a package brings, and the names that it knows them by.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::reference::{Image, relocated};
use super::registry::Platform;

/// By their full names in the registry that they are pushed to.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackagedImages {
    /// Its path or address.
    pub package: String,
    /// None for an image that does not say what it is built for.
    pub platforms: BTreeMap<String, BTreeSet<Platform>>,
    /// Left out on purpose, for the site to supply.
    pub skipped: BTreeSet<String>,
}

impl PackagedImages {
    /// `None` if the package lacks the image.
    pub fn platforms_of(&self, image: &str) -> Option<&BTreeSet<Platform>> {
        self.platforms.get(&full_name(image))
    }

    pub fn lacks(&self, image: &str) -> bool {
        self.platforms_of(image).is_none() && !self.skipped.contains(&full_name(image))
    }
}

/// One spelling for each image: with its registry, and with its digest or else its tag.
pub(crate) fn full_name(written: &str) -> String {
    let Some(image) = Image::parse(written) else {
        return written.to_owned();
    };
    let repository = format!("{}/{}", image.registry(), image.repository());
    match image.digest() {
        Some(digest) => format!("{repository}@{digest}"),
        None => format!("{repository}:{}", image.tag().unwrap_or("latest")),
    }
}

/// The name that `--image-registry` gives an image.
pub(crate) fn in_registry(written: &str, registry: &str) -> String {
    relocated(written, registry)
}
