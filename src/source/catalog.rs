//! The bundles under `manifests/`, which the binary embeds.

use std::borrow::Cow;

use include_dir::{Dir, include_dir};

use super::error::unknown;
use super::folder::{Files, Folder};
use crate::failure::Result;

static MANIFESTS: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/manifests");

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let entries = MANIFESTS.get_dir("catalog").into_iter().flat_map(Dir::dirs);
    entries.filter_map(|folder| folder.path().file_name()?.to_str())
}

pub(crate) fn has(name: &str) -> bool {
    names().any(|known| known == name)
}

/// The files of one entry.
pub(crate) fn folder(name: &str) -> Result<Folder> {
    if !has(name) {
        let message = format!("The catalog has no entry named {name}.");
        return Err(unknown(message, name, names()));
    }
    Ok(embedded(&format!("catalog/{name}")))
}

/// Any folder under `manifests/`, such as `hub`.
pub(crate) fn embedded(path: &str) -> Folder {
    let mut files = Files::new();
    let mut folders: Vec<_> = MANIFESTS.get_dir(path).into_iter().collect();
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            let inside = file.path().strip_prefix(path).unwrap_or(file.path());
            let name = inside.to_string_lossy().into_owned();
            files.insert(name, Cow::Borrowed(file.contents()));
        }
    }
    Folder::in_memory(&format!("manifests/{path}"), files)
}
