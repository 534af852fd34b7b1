//! From what the user named to a [`Stack`]: sources, `bundle.yaml`, values, Helm, kustomize and images.

mod archive;
mod assemble;
pub(crate) mod catalog;
mod download;
mod duplicates;
mod edit;
mod env;
mod folder;
mod helm;
mod hooks;
mod load;
mod mirror;
pub(crate) mod registry;
mod setting;
mod source;
mod spec;
mod template;
#[cfg(test)]
mod tests;
mod tool;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::FutureExt;
use serde_json::Value;

pub(crate) use download::{Downloads, http_client, is_loopback};
pub(crate) use env::{Fact, Recorded, RenderEnv};
pub(crate) use setting::Setting;
pub(crate) use spec::Unless;

use crate::failure::{Failure, Result};
use crate::stack::{InstallId, Stack};
use load::{Call, Loader};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Purpose {
    #[default]
    Install,
    /// Values that nobody gave are made up, since images seldom depend on them.
    ListImages,
    /// Everything that any cluster could need is downloaded, and nothing is rendered.
    Mirror,
}

#[derive(Default)]
pub(crate) struct Request {
    pub sources: Vec<String>,
    pub recursive: bool,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub settings: Vec<Setting>,
    pub reset_values: bool,
    /// A map that is given takes the default's place, instead of being merged over it.
    pub whole_maps: bool,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub sha256: Option<String>,
    pub chart_repo: Option<String>,
    pub chart_version: Option<String>,
    pub image_registry: Option<String>,
    pub pull_credentials: Option<PathBuf>,
    pub downloads: Downloads,
    pub purpose: Purpose,
}

pub(crate) struct Loaded {
    pub stack: Stack,
    pub is_bundle: bool,
    /// Each image as the source names it, and as it will be pulled.
    pub images: BTreeMap<String, String>,
    /// The text of the values declared secret.
    pub secrets: Vec<String>,
    /// The addresses that were read, without credentials.
    pub downloaded: Vec<String>,
}

pub(crate) async fn load(request: &Request, host: &dyn RenderEnv) -> Result<Loaded> {
    Loader::new(request, host).sources().await
}

/// Renders a bundle under `manifests/` from the given values, with no cluster and no prompt.
pub(crate) fn embedded(
    name: &str,
    id: InstallId,
    values: BTreeMap<String, Value>,
) -> Result<Stack> {
    let settings = values
        .into_iter()
        .map(|(key, value)| Setting::typed(key, value))
        .collect();
    let call = Call {
        name: Some(id.name),
        namespace: Some(id.namespace),
        settings,
        user: None,
    };
    let request = Request {
        whole_maps: true,
        ..Request::default()
    };
    let mut loader = Loader::new(&request, &env::OfflineEnv);
    let rendered = loader
        .bundle(catalog::embedded_folder(name), call)
        .now_or_never();
    rendered.unwrap_or_else(|| {
        Err(Failure::bad_input(format!(
            "The bundle {name} cannot be rendered without downloads."
        )))
    })
}

/// The defaults that a bundle under `manifests/` declares, as they are written.
pub(crate) fn embedded_defaults(name: &str) -> Result<BTreeMap<String, Value>> {
    let (_, bundle) = assemble::read_bundle(&catalog::embedded_folder(name))?;
    Ok(bundle
        .values
        .into_iter()
        .filter_map(|(name, spec)| Some((name, spec.default?)))
        .collect())
}

/// One sentence about what is wrong with a file, or a place in it.
fn invalid(place: &str, reason: impl std::fmt::Display) -> Failure {
    Failure::bad_input(format!("{place}: {reason}."))
}

/// Says that `word` is none of `known`, and which one may have been meant.
fn unknown<'a>(
    message: String,
    word: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Failure {
    let failure = Failure::bad_input(message);
    match crate::text::closest(word, known.clone()) {
        Some(likely) => failure.fix(format!("Did you mean {likely}?")),
        None if known.clone().next().is_some() => {
            failure.fix(format!("There are {}.", crate::text::list(known, 20)))
        }
        None => failure,
    }
}
