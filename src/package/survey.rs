//! What a registry lacks of a package. Nothing is written here.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::AT_ONCE;
use super::contents::Manifest;
use super::digest::Digest;
use super::registry::{Client, Problem, Repository, Scope};
use super::resolve::Document;
use crate::failure::Result;
use crate::image::Image;

/// An image under the name that it is to have.
pub(super) struct Target {
    pub image: Image,
    /// Each comes after those that it lists.
    pub manifests: Vec<Manifest>,
    pub layers: BTreeSet<Digest>,
}

impl Target {
    pub fn repository(&self) -> Repository {
        Repository::of(&self.image)
    }

    /// As for a container runtime, a tag beside a digest means nothing.
    pub fn version(&self) -> &str {
        let image = &self.image;
        image.digest().or(image.tag()).unwrap_or("latest")
    }

    /// Whether the registry's manifest is ours, or an index with all of our platforms and more.
    fn is_covered_by(&self, found: &[u8]) -> bool {
        let Some((own, listed)) = self.manifests.split_last() else {
            return false;
        };
        let entries = Document::parse(found).ok().and_then(|it| it.manifests);
        let has = |manifest: &Manifest| {
            let mut entries = entries.iter().flatten();
            entries.any(|entry| entry.digest == manifest.digest)
        };
        own.digest == Digest::of(found)
            || has(own)
            || (!listed.is_empty() && listed.iter().all(has))
    }
}

/// An image that must be pushed.
pub(super) struct Absent {
    pub target: Target,
    /// What its tag names now.
    pub replaces: Option<Digest>,
}

/// Where one layer is wanted, and where it is already.
#[derive(Default)]
pub(super) struct Layer {
    pub lacking: BTreeSet<Repository>,
    pub holders: BTreeSet<Repository>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub present: Vec<Target>,
    pub absent: Vec<Absent>,
    /// Those that some repository lacks.
    pub layers: BTreeMap<Digest, Layer>,
}

impl Survey {
    pub async fn of(client: &Client, targets: Vec<Target>) -> Result<Self> {
        let asked = targets.iter().map(|target| manifest_at(client, target));
        let found: Vec<_> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;

        let mut survey = Self::default();
        for (target, found) in targets.into_iter().zip(found) {
            match found {
                Some(found) if target.is_covered_by(&found) => survey.present.push(target),
                found => survey.absent.push(Absent {
                    target,
                    replaces: found.as_deref().map(Digest::of),
                }),
            }
        }
        survey.find_layers(client).await?;
        Ok(survey)
    }

    async fn find_layers(&mut self, client: &Client) -> Result<()> {
        let mut wanted = BTreeSet::new();
        for Absent { target, .. } in &self.absent {
            wanted.extend(target.layers.iter().map(|it| (it, target.repository())));
        }
        let asked = wanted.iter().map(async |(digest, repository)| {
            let found = client.has_blob(&Scope::push(repository), digest).await;
            found.map_err(|problem| problem.pushing(&repository.to_string()))
        });
        let found: Vec<bool> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;

        for ((digest, repository), is_there) in wanted.into_iter().zip(found) {
            let layer = self.layers.entry(digest.clone()).or_default();
            if is_there {
                layer.holders.insert(repository);
            } else {
                layer.lacking.insert(repository);
            }
        }
        self.layers.retain(|_, layer| !layer.lacking.is_empty());
        for target in &self.present {
            for digest in &target.layers {
                if let Some(layer) = self.layers.get_mut(digest) {
                    layer.holders.insert(target.repository());
                }
            }
        }
        Ok(())
    }
}

async fn manifest_at(client: &Client, target: &Target) -> Result<Option<Vec<u8>>> {
    let repository = target.repository();
    // Where all is there, leave to read is enough. But some registries deny a reader what does not exist yet.
    let found = match client.manifest(&repository, target.version()).await {
        Err(problem) if problem.is_denied() => {
            let scope = Scope::push(&repository);
            let asked = client.attempt(&scope, async |it| it.manifest(target.version()).await);
            asked.await
        }
        found => found,
    };
    match found {
        Ok(bytes) => Ok(Some(bytes)),
        Err(problem) if problem.is_missing() => Ok(None),
        Err(problem) => Err(problem.pushing(&target.image.to_string())),
    }
}

/// The first of these repositories that has the layer.
pub(super) async fn find_holder(
    client: &Client,
    digest: &Digest,
    candidates: BTreeSet<Repository>,
) -> Result<Option<Repository>, Problem> {
    for repository in candidates {
        match client.has_blob(&Scope::pull(&repository), digest).await {
            Ok(true) => return Ok(Some(repository)),
            Err(problem) if !problem.is_denied() => return Err(problem),
            _ => {}
        }
    }
    Ok(None)
}
