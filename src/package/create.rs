//! Making a package: first all of its table of contents, from manifests alone, and then the file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use oci_client::manifest::OCI_IMAGE_INDEX_MEDIA_TYPE;
use serde_json::json;

use super::contents::{Contents, Earlier, FORMAT, LeftOut, MAX_CONTENTS, PackagedImage};
use super::digest::Digest;
use super::layout::{Entry, Head, Layout};
use super::open::Package;
use super::partial::{self, Partial};
use super::platform::PlatformChoice;
use super::progress::Progress;
use super::registry::{Client, Repository};
use super::resolve::{Resolved, resolve};
use super::signature::SecretKey;
use super::{AT_ONCE, download, source};
use crate::event::StepState;
use crate::failure::{Failure, Result};
use crate::image::{self, Image};
use crate::render::Packing;
use crate::text;

/// What goes into a package.
pub(crate) struct Recipe<'a> {
    pub stack: Packing,
    pub platforms: Vec<PlatformChoice>,
    /// Patterns of images to leave out.
    pub skip_images: &'a [glob::Pattern],
    pub since: Option<&'a Package>,
    pub key: Option<&'a SecretKey>,
}

/// A package of which all is known but the bytes of its layers.
pub(crate) struct Draft {
    pub contents: Contents,
    head: Head,
    layout: Layout,
    /// The source, the manifests and `index.json`.
    in_memory: BTreeMap<Digest, Vec<u8>>,
    /// Where each other blob is.
    origins: BTreeMap<Digest, Repository>,
}

impl Draft {
    pub async fn new(client: &Client, mut recipe: Recipe<'_>) -> Result<Self> {
        recipe.platforms.sort();
        recipe.platforms.dedup();
        let (wanted, skipped_images) = sort_images(&recipe)?;
        let mut blobs = Blobs::default();
        let mut images = Vec::new();
        for resolved in resolve_all(client, &wanted, &recipe.platforms).await? {
            images.push(blobs.add_image(resolved));
        }

        let source = blobs.add(source::to_tar(&recipe.stack.packed)?);
        let index = index_of(&images, &blobs.sizes);
        let mut contents = Contents {
            format: FORMAT,
            name: recipe.stack.name,
            version: recipe.stack.version,
            platforms: recipe.platforms.iter().map(ToString::to_string).collect(),
            source,
            index: Digest::of(&index),
            index_size: index.len() as u64,
            images,
            skipped_images,
            blobs: blobs.sizes,
            since: None,
            left_out: BTreeMap::new(),
        };
        blobs.in_memory.insert(contents.index.clone(), index);
        if let Some(earlier) = recipe.since {
            leave_out(&mut contents, earlier, &blobs.in_memory);
        }

        let head = head_of(&contents, recipe.key)?;
        Ok(Self {
            layout: Layout::of(&head, &contents),
            contents,
            head,
            in_memory: blobs.in_memory,
            origins: blobs.origins,
        })
    }

    /// Refuses a file that `write` would refuse only at its end.
    pub fn check_target(path: &Path) -> Result<()> {
        partial::check_replaceable(path)
    }

    /// Of the file.
    pub fn size(&self) -> u64 {
        self.layout.length
    }

    /// Of the table of contents.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.head.contents)
    }

    /// Returns how many bytes an earlier run had left.
    pub async fn write(&self, client: &Client, path: &Path) -> Result<u64> {
        const STEP: &str = "layers";
        let partial = Partial::begin(path, &self.layout)?;
        let mut layers: Vec<(&Entry, &Repository)> = Vec::new();
        for entry in self.layout.entries() {
            if let Some(bytes) = self.in_memory.get(&entry.digest) {
                let mut writer = partial.writer(entry);
                writer.write(&[bytes])?;
                writer.finish()?;
            } else if let Some(repository) = self.origins.get(&entry.digest) {
                layers.push((entry, repository));
            }
        }
        // The largest first, so that none is left to run alone at the end.
        layers.sort_by_key(|(entry, _)| Reverse(entry.size));

        let total = layers.iter().map(|(entry, _)| entry.size).sum();
        let progress = Progress::default();
        let work = async {
            let each = stream::iter(&layers).map(Ok);
            each.try_for_each_concurrent(AT_ONCE, |(entry, repository)| {
                download::layer(client, repository, entry, &partial, &progress)
            })
            .await?;
            let (partial, path) = (partial.clone(), path.to_owned());
            super::blocking(move || partial.finish(&path)).await?
        };
        progress.during(&client.events, STEP, total, work).await?;

        let kept = progress.kept.get().saturating_sub(progress.lost.get());
        let mut detail = format!("{} pulled", text::bytes(progress.moved.get()));
        if kept > 0 {
            detail += &format!(", {} kept from an earlier run", text::bytes(kept));
        }
        client.events.step(STEP, StepState::Done, detail);
        Ok(kept)
    }
}

#[derive(Default)]
struct Blobs {
    sizes: BTreeMap<Digest, u64>,
    in_memory: BTreeMap<Digest, Vec<u8>>,
    origins: BTreeMap<Digest, Repository>,
}

impl Blobs {
    fn add(&mut self, bytes: Vec<u8>) -> Digest {
        let digest = Digest::of(&bytes);
        self.sizes.insert(digest.clone(), bytes.len() as u64);
        self.in_memory.insert(digest.clone(), bytes);
        digest
    }

    fn add_image(&mut self, resolved: Resolved) -> PackagedImage {
        for (digest, size) in resolved.sizes {
            self.sizes.entry(digest.clone()).or_insert(size);
            let origin = self.origins.entry(digest);
            origin.or_insert_with(|| resolved.repository.clone());
        }
        for manifest in resolved.manifests.into_values() {
            self.add(manifest);
        }
        resolved.image
    }
}

/// The images to pull, by their full names, and the names of those that are skipped.
fn sort_images(recipe: &Recipe<'_>) -> Result<(BTreeMap<String, Image>, Vec<String>)> {
    let mut wanted = BTreeMap::new();
    let mut skipped = BTreeSet::new();
    let mut idle: Vec<_> = recipe.skip_images.iter().collect();
    for (written, from) in &recipe.stack.images {
        let name = image::full_name(written);
        let takes = |pattern: &glob::Pattern| pattern.matches(written) || pattern.matches(&name);
        if recipe.skip_images.iter().any(takes) {
            idle.retain(|pattern| !takes(pattern));
            skipped.insert(name);
        } else if let (Some(_), Some(from)) = (Image::parse(written), Image::parse(from)) {
            wanted.insert(name, from);
        } else {
            let message = format!("{} is not an image's name.", text::clip(written, 200));
            return Err(Failure::bad_input(message)
                .fix("Set the value that it stands for, or leave it out with --skip-image."));
        }
    }

    if let Some(pattern) = idle.first() {
        let message = format!("--skip-image {pattern} matches no image.");
        return Err(Failure::bad_input(message).fix("hubwright images SOURCE lists them."));
    }
    Ok((wanted, skipped.into_iter().collect()))
}

/// Fails with all that cannot be pulled, so that one run names them.
async fn resolve_all(
    client: &Client,
    wanted: &BTreeMap<String, Image>,
    platforms: &[PlatformChoice],
) -> Result<Vec<Resolved>> {
    const STEP: &str = "images";
    client.events.step(STEP, StepState::Running, "");
    let each = wanted
        .iter()
        .map(|(name, from)| resolve(client, name, from, platforms));
    let outcomes: Vec<_> = stream::iter(each).buffered(AT_ONCE).collect().await;

    let mut all = Vec::new();
    let mut failure: Option<Failure> = None;
    for outcome in outcomes {
        match (outcome, &mut failure) {
            (Ok(resolved), _) => all.push(resolved),
            (Err(first), None) => failure = Some(first),
            (Err(other), Some(first)) => {
                first.message = "Some images cannot be packaged. Nothing was written.".into();
                first.absorb(other);
            }
        }
    }
    if let Some(failure) = failure {
        return Err(failure);
    }
    let found = format!("{} found", all.len());
    client.events.step(STEP, StepState::Done, found);
    Ok(all)
}

/// The layout's `index.json`, by which other tools find the images.
fn index_of(images: &[PackagedImage], sizes: &BTreeMap<Digest, u64>) -> Vec<u8> {
    let entries = images.iter().filter_map(|image| {
        let manifest = image.manifests.last()?;
        Some(json!({
            "mediaType": manifest.media_type,
            "digest": manifest.digest,
            "size": sizes.get(&manifest.digest),
            "annotations": {
                "io.containerd.image.name": image.name,
                "org.opencontainers.image.ref.name": image.name,
            },
        }))
    });
    let index = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE,
        "manifests": entries.collect::<Vec<_>>(),
    });
    index.to_string().into_bytes()
}

/// A site that has pushed the earlier package has all layers of its images, even those that it left out in turn.
fn leave_out(contents: &mut Contents, earlier: &Package, in_memory: &BTreeMap<Digest, Vec<u8>>) {
    for image in &earlier.contents.images {
        for layer in &image.layers {
            if !in_memory.contains_key(layer)
                && let Some(size) = contents.blobs.remove(layer)
            {
                let images = Vec::new();
                let left_out = LeftOut { size, images };
                contents.left_out.insert(layer.clone(), left_out);
            }
            if let Some(left_out) = contents.left_out.get_mut(layer) {
                left_out.images.push(image.name.clone());
            }
        }
    }
    contents.since = Some(Earlier {
        name: earlier.contents.name.clone(),
        version: earlier.contents.version.clone(),
        digest: earlier.digest(),
    });
}

fn head_of(contents: &Contents, key: Option<&SecretKey>) -> Result<Head> {
    let bytes = serde_json::to_vec_pretty(contents).unwrap_or_default();
    if bytes.len() as u64 > MAX_CONTENTS {
        return Err(Failure::bad_input(
            "These images have more layers than fit a table of contents of 16 MiB.",
        ));
    }
    Ok(Head {
        signature: key.map(|key| key.sign(&bytes)),
        contents: bytes,
    })
}
