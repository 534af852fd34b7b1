//! One bundle, once its install and its values are known.

use std::path::Path;

use super::parse::Bundle;
use super::template::Templates;
use super::values::Values;
use crate::failure::Result;
use crate::render::loader::Target;
use crate::source::Folder;
use crate::source::file::confined;

pub(super) struct Scope<'a> {
    pub bundle: &'a Bundle,
    pub folder: &'a Folder,
    pub target: &'a Target,
    pub values: &'a Values,
    pub templates: Templates<'a>,
    /// The user asked for it, and not another bundle.
    pub is_outermost: bool,
}

impl Scope<'_> {
    /// A folder of the bundle's, or one that the user lent to it.
    pub fn locate(&self, path: &str) -> Result<Folder> {
        let is_lent = self.values.lent_folders.iter().any(|lent| {
            Path::new(path)
                .strip_prefix(lent)
                .is_ok_and(|rest| confined(rest).is_some())
        });
        if is_lent {
            Ok(Folder::Disk(path.into()))
        } else {
            self.folder.sub(path)
        }
    }

    /// The bytes of a file in such a folder.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let (folder, file) = path.rsplit_once('/').unwrap_or((".", path));
        Ok(self.locate(folder)?.read(file)?.into_owned())
    }

    /// The parts of a component that are on record: itself, and a chart's `NAME/crds`.
    pub fn recorded_parts<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> {
        let recorded = self
            .target
            .record
            .iter()
            .flat_map(|record| &record.components);
        recorded.filter(move |part| part.split('/').next() == Some(name))
    }

    /// Whether an earlier run installed this component.
    pub fn has_installed(&self, name: &str) -> bool {
        self.recorded_parts(name).next().is_some()
    }

    /// How messages name a component.
    pub fn place(&self, component: &str) -> String {
        format!("{}, component {component}", self.bundle.file)
    }
}
