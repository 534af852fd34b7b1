//! What is asked of rendering, and what comes back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::helm::RepositoryAccess;
use super::packed::Packed;
use super::values::{Reuse, ValueFlags};
use crate::source::DownloadOptions;
use crate::stack::Stack;

/// Why a source is read, which decides how much of it must be right.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Purpose {
    #[default]
    Install,
    /// Values that nobody gave are made up, since images seldom depend on them.
    ListImages,
    /// Everything that any cluster could need is downloaded, and nothing is rendered.
    Mirror,
}

/// The sources and their flags, as the user gave them.
#[derive(Default)]
pub(crate) struct Request {
    pub sources: Vec<String>,
    pub recursive: bool,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub values: ValueFlags,
    pub reuse: Reuse,
    /// A chart's earlier values count as they do for `helm upgrade`.
    pub values_as_helm: bool,
    /// A map that is given takes the default's place, instead of being merged over it.
    pub whole_maps: bool,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub sha256: Option<String>,
    pub chart_repo: Option<String>,
    pub chart_version: Option<String>,
    pub chart_access: RepositoryAccess,
    /// Leave out a chart's `crds/`.
    pub skip_crds: bool,
    pub image_registry: Option<String>,
    pub pull_credentials: Option<PathBuf>,
    /// In place of that file, a pull Secret's data.
    pub pull_secret_data: Option<String>,
    pub downloads: DownloadOptions,
    pub purpose: Purpose,
    /// The contents of the package that is among the sources.
    pub packed: Option<Packed>,
}

impl Request {
    /// Why `--only` or `--skip` leaves this component out.
    pub(super) fn left_out(&self, component: &str) -> Option<&'static str> {
        if self.skip.iter().any(|name| name == component) {
            Some("left out by --skip")
        } else if !self.only.is_empty() && !self.only.iter().any(|name| name == component) {
            Some("left out by --only")
        } else {
            None
        }
    }
}

/// A stack, and what was learnt on the way to it.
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
