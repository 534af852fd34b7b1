//! A source and its values, read once for a whole fleet. Each cluster renders them for itself.
//!
//! So a pipe serves every cluster, and a file that changes during a rollout reaches none.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::env::RenderEnv;
use super::load::{self, Named, Naming};
use super::loader::Loader;
use super::open::{Content, Source};
use super::packed::{About, Packed, SOURCE};
use super::request::{Loaded, Request};
use super::values::{Given, Origin};
use super::{bundle, finish, pack};
use crate::failure::Result;
use crate::finding::Finding;
use crate::manifest::Object;
use crate::source::{address, tree};
use crate::stack::SourceForm;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Captured {
    /// The install's.
    pub name: String,
    /// A bundle's own default for `--timeout`, as it is written.
    pub timeout: Option<String>,
    /// The files. They travel beside the rest, as a tar.
    #[serde(skip)]
    pub packed: Packed,
    label: String,
    is_package: bool,
    naming: Naming,
    manifests: Option<Manifests>,
    given: Vec<Given>,
    pull_secret_data: Option<String>,
}

/// Plain manifests, which keep their files and lines.
#[derive(Clone, Serialize, Deserialize)]
struct Manifests {
    objects: Vec<Object>,
    findings: Vec<Finding>,
}

impl Captured {
    /// `stays_out` tells by a file's first bytes that it must not be taken.
    pub async fn read(
        mut request: Request,
        env: &dyn RenderEnv,
        stays_out: tree::Filter,
    ) -> Result<Self> {
        let mut captured = Self::read_sources(&request, env, stays_out).await?;
        if captured.packed.about.form == SourceForm::Bundle && !captured.is_package {
            request.packed = Some(captured.packed.clone());
            let gathering =
                pack::gather_downloads(&mut request, env, &captured.packed, &captured.given);
            let mut downloads = gathering.await?;
            captured.packed.files.append(&mut downloads);
        }
        Ok(captured)
    }

    async fn read_sources(
        request: &Request,
        env: &dyn RenderEnv,
        stays_out: tree::Filter,
    ) -> Result<Self> {
        let mut loader = Loader::new(request, env);
        let Named {
            name,
            words,
            source,
        } = load::open_all(&mut loader).await?;
        let mut captured = Self {
            name: source.name.clone(),
            timeout: None,
            packed: Packed::default(),
            label: label_of(&source.content, words),
            is_package: request.packed.is_some(),
            given: load::read_values(&loader, &source).await?,
            naming: Naming::of(request, name, words),
            manifests: None,
            pull_secret_data: finish::pull_secret_data(request)?,
        };
        if let Content::Bundle(folder) = &source.content {
            let spec = bundle::read(folder)?.spec;
            (captured.name, captured.timeout) = (spec.name, spec.timeout);
        }
        captured.name = captured.naming.name.clone().unwrap_or(captured.name);

        match &request.packed {
            Some(package) => {
                captured.label.clone_from(&package.label);
                captured.packed = package.clone();
            }
            None => captured.take(&mut loader, source, stays_out).await?,
        }
        Ok(captured)
    }

    async fn take(
        &mut self,
        loader: &mut Loader<'_>,
        source: Source,
        stays_out: tree::Filter,
    ) -> Result<()> {
        let mut about = About {
            name: source.name,
            install_name: self.naming.name.clone(),
            ..About::default()
        };
        let files = pack::files_of(loader, &source.content, &mut about, stays_out).await?;
        if let Content::Objects(objects) = source.content {
            let findings = std::mem::take(&mut loader.reader.findings);
            pack::note_manifests(loader, &mut about);
            self.manifests = Some(Manifests { objects, findings });
        }
        self.packed = Packed {
            label: self.label.clone(),
            about,
            files: pack::under(SOURCE, files).collect(),
        };
        Ok(())
    }

    /// The stack for one cluster. Its `own` values go over the values files, and under `--set` and its kin.
    pub async fn load(
        &self,
        mut request: Request,
        own: Option<Given>,
        env: &dyn RenderEnv,
    ) -> Result<Loaded> {
        let packed = Packed {
            label: self.label.clone(),
            ..self.packed.clone()
        };
        request.packed = Some(packed.clone());
        request.downloads.beyond_packed = !self.is_package;
        request.pull_credentials = None;
        request.pull_secret_data = self.pull_secret_data.clone();

        let mut loader = Loader::new(&request, env);
        let source = match self.manifests.clone() {
            Some(Manifests { objects, findings }) => {
                loader.reader.findings = findings;
                packed.about.restore(&mut loader.reading);
                Source {
                    name: packed.about.name,
                    content: Content::Objects(objects),
                }
            }
            None => packed.open(&mut loader)?,
        };

        let mut given = self.given.clone();
        let files = given
            .iter()
            .take_while(|it| matches!(it.origin, Origin::File { .. }));
        let place = files.count();
        given.splice(place..place, own);
        load::load_opened(loader, source, &self.naming, given).await
    }

    /// The same for the same contents and values, wherever they were read from.
    pub fn digest<'a>(&'a self, more_values: impl IntoIterator<Item = &'a Given>) -> String {
        let mut hasher = Sha256::new();
        for (path, bytes) in &self.packed.files {
            hasher.update(path);
            hasher.update(bytes);
        }
        // Writing to a hasher cannot fail.
        for object in self.manifests.iter().flat_map(|it| &it.objects) {
            let _ = serde_json::to_writer(&mut hasher, &object.value);
        }
        for given in self.given.iter().chain(more_values) {
            let _ = serde_json::to_writer(&mut hasher, &given.settings);
        }
        format!("{:.16x}", hasher.finalize())
    }
}

/// What messages call the source's folder, so that a file in it has the name that the user knows.
fn label_of(content: &Content, words: &[String]) -> String {
    let label = match content {
        Content::Bundle(folder) => folder.label(""),
        _ => words
            .first()
            .map(|word| address::describe(word))
            .unwrap_or_default(),
    };
    match label.trim_end_matches('/') {
        "" => ".".to_owned(),
        label => label.to_owned(),
    }
}
