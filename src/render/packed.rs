//! A source as a package holds it: its own files, the catalog entries that it uses, and all that they download.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::finish::REGISTRY_KEY;
use super::helm::Chart;
use super::kustomize;
use super::loader::Loader;
use super::open::{Content, Source};
use crate::failure::{Failure, Result};
use crate::manifest::{self, Json};
use crate::source::{Files, Folder, address, catalog, invalid};
use crate::stack::{Reading, SourceForm, Stack};

/// The folders of `Packed::files`.
pub(super) const SOURCE: &str = "source/";
pub(super) const CATALOG: &str = "catalog/";
pub(super) const DOWNLOADS: &str = "downloads/";
/// Plain manifests and kustomizations take no values, so they are held as their objects.
pub(super) const OBJECTS_FILE: &str = "objects.yaml";

#[derive(Clone, Default)]
pub(crate) struct Packed {
    /// The word on the command line that stands for it.
    pub label: String,
    pub about: About,
    pub files: Files,
}

/// What the files alone do not say. It is stored in the package.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct About {
    /// What the source would have named the install.
    pub name: String,
    /// From `--name`.
    pub install_name: Option<String>,
    pub form: SourceForm,
    /// The folder of `bundle.yaml` under `source/`, where the bundle reaches above itself.
    pub root: String,
    /// A chart's.
    pub repository: Option<String>,
    /// How manifests were read, so that a file which was emptied by accident still prunes nothing.
    pub recursive: bool,
    pub files: BTreeMap<String, usize>,
    pub empty_files: Vec<String>,
    pub skipped_subfolders: bool,
}

impl About {
    /// Tells a run how the manifests were read.
    pub(super) fn restore(&self, reading: &mut Reading) {
        reading.provenance.form = self.form;
        reading.provenance.recursive = self.recursive;
        reading.provenance.files.clone_from(&self.files);
        reading.empty_files.clone_from(&self.empty_files);
        reading.skipped_subfolders = self.skipped_subfolders;
    }
}

impl Packed {
    /// The files below `prefix`, as a folder of their own.
    pub(super) fn folder(&self, prefix: &str, label: &str) -> Folder {
        let below = self.files.iter().filter_map(|(path, bytes)| {
            Some((path.strip_prefix(prefix)?.to_owned(), bytes.clone()))
        });
        Folder::in_memory(label, below.collect())
    }

    pub(super) fn open(&self, loader: &mut Loader<'_>) -> Result<Source> {
        let about = &self.about;
        let folder = self.folder(SOURCE, &self.label).sub(&about.root)?;
        let content = match about.form {
            SourceForm::Bundle => Content::Bundle(folder),
            SourceForm::Chart => {
                loader.note_blank_files(&folder);
                let mut chart = Chart::in_folder(folder)?;
                chart.info.repository.clone_from(&about.repository);
                Content::Chart(Box::new(chart))
            }
            SourceForm::Manifests | SourceForm::Kustomization => {
                let (label, bytes) = (folder.label(OBJECTS_FILE), folder.read(OBJECTS_FILE)?);
                let objects = loader.reader.read(&label, &bytes)?;
                loader.reader.reading.clear();
                about.restore(&mut loader.reading);
                Content::Objects(objects)
            }
        };
        let name = about.name.clone();
        Ok(Source { name, content })
    }
}

impl Loader<'_> {
    /// A package's own copy comes first, since this release's may be another version.
    pub fn catalog_entry(&self, name: &str) -> Result<Folder> {
        let packed = self.request.packed.as_ref().map(|packed| {
            let label = format!("manifests/catalog/{name}");
            packed.folder(&format!("{CATALOG}{name}/"), &label)
        });
        match packed.filter(|folder| folder.has(super::bundle::FILE)) {
            Some(folder) => Ok(folder),
            None => catalog::folder(name),
        }
    }

    /// From here on, a package's downloads come from it alone.
    pub fn download_from_package(&mut self) {
        if let Some(packed) = &self.request.packed
            && !self.is_mirroring()
        {
            let downloads = packed.folder(DOWNLOADS, &packed.label);
            self.downloader.read_only_from(downloads);
        }
    }
}

/// The files and folders that the kustomization in this folder builds on, and the name of its own file.
pub(super) fn bases_of(folder: &Folder) -> Result<Option<(&'static str, Vec<String>)>> {
    let Some(name) = kustomize::FILES.into_iter().find(|name| folder.has(name)) else {
        return Ok(None);
    };
    let mut documents = manifest::parse_lenient(&folder.label(name), &folder.read(name)?)?;
    let kustomization = documents.pop().unwrap_or_default();
    let lists = ["resources", "bases", "components"].into_iter();
    let entries = lists.flat_map(|list| kustomization.texts(list));
    Ok(Some((name, entries.map(str::to_owned).collect())))
}

/// kustomize would fetch what is not in the folder: at the site, and under no signature.
pub(super) fn refuse_remote_bases(root: &Folder) -> Result<()> {
    let mut seen = BTreeSet::new();
    let mut folders = vec![root.clone()];
    while let Some(folder) = folders.pop() {
        let Some((name, entries)) = bases_of(&folder)? else {
            continue;
        };
        for entry in entries.iter().filter(|entry| folder.read(entry).is_err()) {
            let is_base = |base: &Folder| kustomize::FILES.iter().any(|name| base.has(name));
            let Some(base) = folder.sub(entry).ok().filter(is_base) else {
                return Err(remote_base(&folder.label(name), entry));
            };
            if seen.insert(base.label("")) {
                folders.push(base);
            }
        }
    }
    Ok(())
}

pub(super) fn remote_base(kustomization: &str, entry: &str) -> Failure {
    let reason = format!("{} is not among the files", address::describe(entry));
    invalid(kustomization, reason)
        .fix("What a kustomization fetches cannot be packaged. Copy it into the bundle.")
}

/// Where the stack's images are pulled from, by this run's flag or an earlier run's.
pub(crate) fn image_registry(stack: &Stack) -> Option<&str> {
    stack.values.get(REGISTRY_KEY)?.as_str()
}
