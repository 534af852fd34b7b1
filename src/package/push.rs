//! Sending a registry what it lacks of a package: all layers first, so that no name ever points at half an image.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::digest::Digest;
use super::open::{Package, Store};
use super::progress::{Counter, Progress};
use super::registry::{Client, Problem, Repository, Scope, Session};
use super::survey::{Absent, Layer, Survey, Target, find_holder};
use super::{AT_ONCE, stored};
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::image::{self, Image};
use crate::text;

const STEP: &str = "push";

#[derive(Clone, Copy, Default)]
pub(crate) struct Destination<'a> {
    /// The images go to `REGISTRY/HOST/PATH`.
    pub image_registry: Option<&'a str>,
    /// Where the package itself is stored.
    pub package: Option<&'a Image>,
}

/// What a push does, or would do. The package itself counts as an image.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Totals {
    pub images_pushed: usize,
    pub images_present: usize,
    /// Those that the registry has nowhere.
    pub layers_sent: usize,
    pub bytes_sent: u64,
}

/// A push that has been planned.
pub(crate) struct Push<'a> {
    client: &'a Client,
    package: &'a Package,
    survey: Survey,
    /// The blobs that only a stored package has.
    in_memory: BTreeMap<Digest, Vec<u8>>,
    progress: Progress,
}

impl<'a> Push<'a> {
    /// Asks the registry what it has, and refuses if the package cannot bring the rest.
    pub async fn plan(
        client: &'a Client,
        package: &'a Package,
        to: Destination<'_>,
    ) -> Result<Self> {
        let mut in_memory = BTreeMap::new();
        let mut targets = match to.image_registry {
            Some(registry) => targets_in(package, registry)?,
            None => Vec::new(),
        };
        let artifact = |place| stored::artifact(package, place, &mut in_memory);
        targets.extend(to.package.map(artifact));

        client.events.step(STEP, StepState::Running, "");
        let mut push = Self {
            client,
            package,
            survey: Survey::of(client, targets).await?,
            in_memory,
            progress: Progress::default(),
        };
        if let Some(registry) = to.image_registry {
            push.find_left_out(registry).await?;
        }
        if let Store::Registry(own) = &package.store {
            for (digest, layer) in &mut push.survey.layers {
                if package.contents.blobs.contains_key(digest) {
                    layer.holders.insert(own.clone());
                }
            }
        }
        push.note_moved_tags();
        Ok(push)
    }

    /// Looks for what `--since` left out, where the earlier package put it.
    async fn find_left_out(&mut self, registry: &str) -> Result<()> {
        let mut missing = BTreeSet::new();
        for (digest, layer) in &mut self.survey.layers {
            let left_out = self.package.contents.left_out.get(digest);
            let Some(left_out) = left_out.filter(|_| layer.holders.is_empty()) else {
                continue;
            };
            let earlier = left_out.images.iter();
            let moved = earlier.filter_map(|it| Image::parse(&image::in_registry(it, registry)));
            let candidates = moved.map(|image| Repository::of(&image)).collect();
            let holder = find_holder(self.client, digest, candidates).await;
            match holder.map_err(|problem| problem.pushing(registry))? {
                Some(holder) => drop(layer.holders.insert(holder)),
                None => drop(missing.insert(digest)),
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(layers_missing(self.package, registry, &missing))
    }

    fn note_moved_tags(&self) {
        for Absent { target, replaces } in &self.survey.absent {
            if let Some(old) = replaces {
                let cause = format!("The push moves {} to another image.", target.image);
                let old = format!("The one before is {}@{old}.", target.repository());
                let finding = Finding::note(FindingId::TagMoved, cause).evidence(old);
                self.client.events.notice(finding);
            }
        }
    }

    pub fn totals(&self) -> Totals {
        let sent: Vec<u64> = self
            .survey
            .layers
            .iter()
            .filter(|(_, layer)| layer.needs_sending())
            .map(|(digest, _)| self.size_of(digest))
            .collect();
        Totals {
            images_pushed: self.survey.absent.len(),
            images_present: self.survey.present.len(),
            layers_sent: sent.len(),
            bytes_sent: sent.iter().sum(),
        }
    }

    /// Ends the step of a dry run.
    pub fn preview(self) -> Totals {
        let totals = self.totals();
        let detail = totals.describe("to push");
        self.client.events.step(STEP, StepState::Done, detail);
        totals
    }

    pub async fn run(self) -> Result<Totals> {
        let mut layers: Vec<_> = self.survey.layers.iter().collect();
        // The largest first, so that none is left to run alone at the end.
        layers.sort_by_key(|(digest, _)| Reverse(self.size_of(digest)));
        let sent = std::cell::RefCell::new(Vec::new());
        let work = async {
            let each = stream::iter(layers).map(Ok::<_, Failure>);
            each.try_for_each_concurrent(AT_ONCE, async |(digest, layer)| {
                let uploads = self.place_layer(digest, layer).await?;
                let size = self.size_of(digest);
                sent.borrow_mut().extend(std::iter::repeat_n(size, uploads));
                Ok(())
            })
            .await?;
            let each = stream::iter(&self.survey.absent).map(Ok);
            each.try_for_each_concurrent(AT_ONCE, |it| self.place_manifests(&it.target))
                .await
        };

        let mut totals = self.totals();
        let events = &self.client.events;
        self.progress
            .during(events, STEP, totals.bytes_sent, work)
            .await?;
        totals.layers_sent = sent.borrow().len();
        totals.bytes_sent = sent.borrow().iter().sum();
        events.step(STEP, StepState::Done, totals.describe("pushed"));
        Ok(totals)
    }

    fn size_of(&self, digest: &Digest) -> u64 {
        match self.in_memory.get(digest) {
            Some(bytes) => bytes.len() as u64,
            None => self.package.contents.size_of(digest),
        }
    }

    /// Sends a layer once, and has the registry link it into the other repositories. Returns how often it was sent.
    async fn place_layer(&self, digest: &Digest, layer: &Layer) -> Result<usize> {
        let mut holders: Vec<&Repository> = layer.holders.iter().collect();
        let mut uploads = 0;
        for repository in &layer.lacking {
            let neighbour = holders.iter().find(|it| it.host == repository.host);
            let is_linked = match neighbour {
                Some(from) => self.client.mount(repository, from, digest).await,
                None => false,
            };
            if !is_linked {
                let origin = holders.first().copied();
                let sending = async |session: &Session| self.send(session, digest, origin).await;
                if let Err(problem) = self.client.attempt(&Scope::push(repository), sending).await {
                    self.check_in_file(digest).await?;
                    return Err(problem.pushing(&repository.to_string()));
                }
                uploads += 1;
            }
            holders.push(repository);
        }
        Ok(uploads)
    }

    /// `holder` serves the layer if no file does.
    async fn send(
        &self,
        session: &Session,
        digest: &Digest,
        holder: Option<&Repository>,
    ) -> Result<(), Problem> {
        let (all, own) = (self.progress.moved.clone(), Counter::default());
        let counting = own.clone();
        let pieces = self.pieces(digest, holder).await?.inspect_ok(move |piece| {
            all.add(piece.len() as u64);
            counting.add(piece.len() as u64);
        });
        let sent = session.upload(digest, self.size_of(digest), pieces.boxed());
        sent.await
            .inspect_err(|_| self.progress.lost.add(own.get()))
    }

    async fn pieces(
        &self,
        digest: &Digest,
        holder: Option<&Repository>,
    ) -> Result<BoxStream<'static, std::io::Result<bytes::Bytes>>, Problem> {
        if let Some(bytes) = self.in_memory.get(digest) {
            return Ok(stream::iter([Ok(bytes.clone().into())]).boxed());
        }
        if let Store::File(file, layout) = &self.package.store
            && let Some(entry) = layout.blobs.get(digest)
        {
            return Ok(file.stream(entry));
        }
        let holder = holder.ok_or_else(|| Problem::unusable("a layer is nowhere to be had"))?;
        let size = self.size_of(digest);
        let pull = async |session: &Session| session.pull(digest, 0..size).await;
        let pieces = self.client.attempt(&Scope::pull(holder), pull).await?;
        Ok(pieces.map_err(Problem::into_io).boxed())
    }

    /// A registry checks each layer against its digest, so its refusal may be the file's fault.
    async fn check_in_file(&self, digest: &Digest) -> Result<()> {
        if let Store::File(file, layout) = &self.package.store
            && let Some(entry) = layout.blobs.get(digest)
        {
            file.verify(entry, Counter::default()).await?;
        }
        Ok(())
    }

    async fn place_manifests(&self, target: &Target) -> Result<()> {
        let scope = Scope::push(&target.repository());
        for manifest in &target.manifests {
            let bytes = match self.in_memory.get(&manifest.digest) {
                Some(bytes) => bytes.clone(),
                None => self.package.read(self.client, &manifest.digest).await?,
            };
            let version = if Some(manifest) == target.manifests.last() {
                target.version()
            } else {
                manifest.digest.as_str()
            };
            let put = async |session: &Session| {
                session
                    .put_manifest(version, &manifest.media_type, &bytes)
                    .await
            };
            let placed = self.client.attempt(&scope, put).await;
            placed.map_err(|problem| problem.pushing(&target.image.to_string()))?;
        }
        Ok(())
    }
}

impl Layer {
    fn needs_sending(&self) -> bool {
        let has_neighbour = |it: &Repository| self.holders.iter().any(|own| own.host == it.host);
        !self.lacking.iter().all(has_neighbour)
    }
}

impl Totals {
    fn describe(&self, verb: &str) -> String {
        let present = format!(
            "{} there already",
            text::count(self.images_present, "image")
        );
        if self.images_pushed == 0 {
            return present;
        }
        let pushed = format!(
            "{} {verb}, with {} of {}",
            text::count(self.images_pushed, "image"),
            text::count(self.layers_sent, "layer"),
            text::bytes(self.bytes_sent)
        );
        match self.images_present {
            0 => pushed,
            _ => format!("{pushed}; {present}"),
        }
    }
}

fn targets_in(package: &Package, registry: &str) -> Result<Vec<Target>> {
    // It would be taken for an account at Docker Hub.
    if image::named_registry(&format!("{registry}/")).is_none() {
        let message = format!("--image-registry {registry} does not begin with a host.");
        return Err(Failure::bad_input(message).fix(
            "Write the host with its domain or its port, as in registry.example.com/mirror.",
        ));
    }
    let targets = package.contents.images.iter().map(|packaged| {
        let name = image::in_registry(&packaged.name, registry);
        let image = Image::parse(&name)
            .ok_or_else(|| Failure::bad_input(format!("{name} cannot be an image's name.")))?;
        Ok(Target {
            image,
            manifests: packaged.manifests.clone(),
            layers: packaged.layers.clone(),
        })
    });
    targets.collect()
}

fn layers_missing(package: &Package, registry: &str, missing: &BTreeSet<&Digest>) -> Failure {
    let contents = &package.contents;
    let cause = format!(
        "{} leaves out {} that {registry} does not have.",
        package.label,
        text::count(missing.len(), "layer")
    );
    let affected = contents
        .images
        .iter()
        .filter(|image| image.layers.iter().any(|layer| missing.contains(layer)));
    let earlier = contents.since.iter();
    let mut finding = Finding::certain(FindingId::LayersMissing, cause)
        .evidence(format!(
            "Needed by {}.",
            text::list(affected.map(|image| &image.name), 5)
        ))
        .fix("Push that package to this registry first, or make this one again without --since.");
    finding
        .evidence
        .extend(earlier.map(|it| format!("It was made with --since the package {it}.")));
    Failure::from_finding(Exit::Refused, finding)
}
