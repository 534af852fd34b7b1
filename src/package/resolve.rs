//! From an image's name to its manifests and the list of its layers.

use std::collections::{BTreeMap, BTreeSet};

use oci_client::manifest::{OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE};
use serde::Deserialize;
use serde_json::Value;

use super::contents::{MANIFEST_TYPES, MAX_BLOB, MAX_MANIFEST, Manifest, PackagedImage};
use super::digest::Digest;
use super::platform::{Built, PlatformChoice};
use super::registry::{Client, Problem, Repository};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::image::Image;
use crate::text;

/// For one image. They also end an index that lists indexes without end.
const MAX_MANIFESTS: usize = 500;
const MAX_DEPTH: usize = 4;
/// On an attestation, the manifest that it is about.
const SUBJECT: &str = "vnd.docker.reference.digest";

/// An index or an image's manifest, as far as we read it. It is stored as it came.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Document {
    media_type: String,
    pub manifests: Option<Vec<Descriptor>>,
    pub config: Option<Descriptor>,
    pub layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    platform: Option<Built>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let document: Self = serde_json::from_slice(bytes)
            .map_err(|error| Problem::unusable(format!("its manifest is wrong: {error}")))?;
        if document.manifests.is_none() && document.config.is_none() {
            let reason = "its manifest is neither OCI's nor Docker's second version";
            return Err(Problem::unusable(reason));
        }
        Ok(document)
    }

    /// OCI lets a manifest leave it out.
    fn media_type(&self) -> &str {
        if MANIFEST_TYPES.contains(&self.media_type.as_str()) {
            &self.media_type
        } else if self.manifests.is_some() {
            OCI_IMAGE_INDEX_MEDIA_TYPE
        } else {
            OCI_IMAGE_MEDIA_TYPE
        }
    }
}

pub(super) struct Resolved {
    pub image: PackagedImage,
    /// Where its layers are.
    pub repository: Repository,
    pub manifests: BTreeMap<Digest, Vec<u8>>,
    pub sizes: BTreeMap<Digest, u64>,
}

/// The image is called `name` in the package, and is pulled as `from`.
pub(super) async fn resolve(
    client: &Client,
    name: &str,
    from: &Image,
    choices: &[PlatformChoice],
) -> Result<Resolved> {
    let mut walk = Walk {
        client,
        // Leaving out a platform would change the digest.
        choices: match from.digest() {
            Some(_) => &[PlatformChoice::All],
            None => choices,
        },
        offered: BTreeSet::new(),
        visited: 0,
        found: Resolved {
            image: PackagedImage {
                name: name.to_owned(),
                platforms: BTreeSet::new(),
                manifests: Vec::new(),
                layers: BTreeSet::new(),
            },
            repository: Repository::of(from),
            manifests: BTreeMap::new(),
            sizes: BTreeMap::new(),
        },
    };
    let version = from.digest().or(from.tag()).unwrap_or("latest");
    let visited = walk.visit(version, None, 0).await;
    visited.map_err(|problem| problem.pulling(&from.to_string()))?;

    let is_chosen = |built| choices.iter().any(|choice| choice.takes(built));
    if !walk.offered.is_empty() && !walk.offered.iter().any(is_chosen) {
        return Err(no_platform(from, &walk.offered, choices));
    }
    Ok(walk.found)
}

struct Walk<'a> {
    client: &'a Client,
    choices: &'a [PlatformChoice],
    /// All that the image is built for, chosen or not.
    offered: BTreeSet<Built>,
    visited: usize,
    found: Resolved,
}

impl Walk<'_> {
    /// `listed_as` is the platform that an index gives for this manifest.
    async fn visit(
        &mut self,
        version: &str,
        listed_as: Option<&Built>,
        depth: usize,
    ) -> Result<(), Problem> {
        self.visited += 1;
        if self.visited > MAX_MANIFESTS || depth > MAX_DEPTH {
            return Err(Problem::unusable(format!(
                "it goes past the limit of {MAX_MANIFESTS} manifests, {MAX_DEPTH} deep"
            )));
        }
        let repository = &self.found.repository;
        let mut bytes = self.client.manifest(repository, version).await?;
        let document = Document::parse(&bytes)?;

        if let Some(entries) = &document.manifests {
            let kept = self.visit_entries(entries, depth).await?;
            if kept.contains(&false) {
                bytes = with_only(&bytes, &kept);
            }
        } else {
            self.add_layers(&document)?;
            let built = match listed_as {
                Some(built) => built.clone(),
                None => self.configured_platform(&document).await?,
            };
            if built.is_known() {
                self.found.image.platforms.insert(built.to_string());
                self.offered.insert(built);
            }
        }

        let digest = Digest::of(&bytes);
        if self.found.manifests.insert(digest.clone(), bytes).is_none() {
            let media_type = document.media_type().to_owned();
            let manifest = Manifest { media_type, digest };
            self.found.image.manifests.push(manifest);
        }
        Ok(())
    }

    /// Says for each entry of an index whether it is kept.
    async fn visit_entries(
        &mut self,
        entries: &[Descriptor],
        depth: usize,
    ) -> Result<Vec<bool>, Problem> {
        // An index below another is named by its digest, so it stays whole.
        let choices = match depth {
            0 => self.choices,
            _ => &[PlatformChoice::All],
        };
        let kept = chosen(entries, choices);
        for (entry, is_kept) in entries.iter().zip(&kept) {
            let platform = entry.platform.as_ref();
            self.offered
                .extend(platform.filter(|built| built.is_known()).cloned());
            if *is_kept {
                Box::pin(self.visit(entry.digest.as_str(), platform, depth + 1)).await?;
            }
        }
        Ok(kept)
    }

    fn add_layers(&mut self, document: &Document) -> Result<(), Problem> {
        for blob in document.layers.iter().flatten().chain(&document.config) {
            if blob.size > MAX_BLOB {
                return Err(Problem::unusable("a layer goes past the limit of 1 TiB"));
            }
            self.found.sizes.insert(blob.digest.clone(), blob.size);
            self.found.image.layers.insert(blob.digest.clone());
        }
        Ok(())
    }

    /// An artifact's configuration names no platform, and need not be JSON.
    async fn configured_platform(&self, document: &Document) -> Result<Built, Problem> {
        let config = document.config.as_ref();
        let Some(config) = config.filter(|config| config.size <= MAX_MANIFEST) else {
            return Ok(Built::default());
        };
        let repository = &self.found.repository;
        let bytes = self.client.blob(repository, &config.digest, config.size);
        Ok(serde_json::from_slice(&bytes.await?).unwrap_or_default())
    }
}

/// An attestation goes where its image goes.
fn chosen(entries: &[Descriptor], choices: &[PlatformChoice]) -> Vec<bool> {
    let is_chosen = |entry: &Descriptor| {
        let built = entry.platform.clone().unwrap_or_default();
        choices.iter().any(|choice| choice.takes(&built))
    };
    let subject_of = |entry: &Descriptor| {
        let subject = entry.annotations.as_ref()?.get(SUBJECT)?;
        let mut others = entries.iter().take(MAX_MANIFESTS);
        others.find(|other| other.digest.as_str() == subject)
    };
    let kept = entries
        .iter()
        .map(|entry| is_chosen(subject_of(entry).unwrap_or(entry)));
    kept.collect()
}

/// A registry refuses an index that lists a manifest which it lacks.
fn with_only(index: &[u8], kept: &[bool]) -> Vec<u8> {
    let mut index: Value = serde_json::from_slice(index).unwrap_or_default();
    if let Some(Value::Array(entries)) = index.get_mut("manifests") {
        let mut kept = kept.iter();
        entries.retain(|_| kept.next() == Some(&true));
    }
    index.to_string().into_bytes()
}

fn no_platform(image: &Image, offered: &BTreeSet<Built>, choices: &[PlatformChoice]) -> Failure {
    let cause = format!("The image {image} is built for none of the chosen platforms.");
    let evidence = format!(
        "It is for {}; chosen are {}.",
        text::list(offered, 6),
        text::list(choices, 6)
    );
    let finding = Finding::certain(FindingId::ImageArchitecture, cause)
        .evidence(evidence)
        .fix("Add one of its platforms with --platform, or leave it out with --skip-image.");
    Failure::from_finding(Exit::BadInput, finding)
}
