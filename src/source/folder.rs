//! Files on disk, or in memory for an archive and for what the binary embeds.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::error::{cannot, invalid};
use super::file::{self, confined};
use crate::failure::Result;

pub(super) const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 32;

/// By relative path, which never holds `..`.
pub(crate) type Files = BTreeMap<String, Cow<'static, [u8]>>;

/// A tree of files that is read in the same way wherever it is.
#[derive(Clone)]
pub(crate) enum Folder {
    Disk(PathBuf),
    Memory {
        label: String,
        files: Rc<Files>,
        /// Empty, or ends in a slash.
        inside: String,
    },
}

impl Folder {
    pub fn in_memory(label: &str, files: Files) -> Self {
        Self::Memory {
            label: label.to_owned(),
            files: Rc::new(files),
            inside: String::new(),
        }
    }

    /// How messages name a file in it.
    pub fn label(&self, file: &str) -> String {
        let whole = match self {
            Self::Disk(path) => path.join(file).to_string_lossy().into_owned(),
            Self::Memory { label, inside, .. } => format!("{label}/{inside}{file}"),
        };
        whole
            .trim_start_matches("./")
            .trim_end_matches('/')
            .to_owned()
    }

    /// A folder below this one.
    pub fn sub(&self, path: &str) -> Result<Self> {
        match self {
            _ if path.starts_with('/') => None,
            Self::Disk(folder) => Some(Self::Disk(folder.join(path))),
            Self::Memory {
                label,
                files,
                inside,
            } => confined(&Path::new(inside).join(path)).map(|path| Self::Memory {
                label: label.clone(),
                files: files.clone(),
                inside: if path.is_empty() { path } else { path + "/" },
            }),
        }
        .ok_or_else(|| invalid(&self.label(""), format!("{path} is outside the bundle")))
    }

    pub fn has(&self, file: &str) -> bool {
        match self {
            Self::Disk(folder) => folder.join(file).is_file(),
            Self::Memory { files, inside, .. } => files.contains_key(&format!("{inside}{file}")),
        }
    }

    pub fn read(&self, name: &str) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Disk(folder) => file::read(&folder.join(name)).map(Cow::Owned),
            Self::Memory { files, inside, .. } => confined(&Path::new(inside).join(name))
                .and_then(|path| files.get(&path))
                .map(|bytes| Cow::Borrowed(&**bytes))
                .ok_or_else(|| invalid(&self.label(name), "there is no such file")),
        }
    }

    /// The files down to `depth` folders below, sorted. Hidden ones are an editor's or a tool's, and are left out.
    pub fn list(&self, depth: usize) -> Result<Vec<String>> {
        let mut found: Vec<String> = match self {
            Self::Disk(folder) => {
                let mut walk = Walk::default();
                walk.visit(folder, "", depth.min(MAX_DEPTH))?;
                walk.found
            }
            Self::Memory { files, inside, .. } => files
                .keys()
                .filter_map(|path| path.strip_prefix(inside.as_str()))
                .filter(|path| path.matches('/').count() <= depth)
                .filter(|path| !path.split('/').any(is_hidden))
                .map(str::to_owned)
                .collect(),
        };
        found.sort();
        Ok(found)
    }

    /// Its path for another program, after writing it under `scratch` if need be.
    pub fn on_disk(&self, scratch: &Path) -> Result<PathBuf> {
        match self {
            Self::Disk(folder) => {
                std::path::absolute(folder).map_err(|error| cannot("read", folder, &error))
            }
            Self::Memory { files, inside, .. } => {
                let root = scratch.join("files");
                for (path, bytes) in files.iter() {
                    file::write(&root.join(path), bytes)?;
                }
                Ok(root.join(inside))
            }
        }
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name == "__MACOSX"
}

#[derive(Default)]
struct Walk {
    found: Vec<String>,
    visited: usize,
}

impl Walk {
    fn visit(&mut self, folder: &Path, prefix: &str, depth: usize) -> Result<()> {
        for entry in std::fs::read_dir(folder).map_err(|error| cannot("read", folder, &error))? {
            let entry = entry.map_err(|error| cannot("read", folder, &error))?;
            self.visited += 1;
            if self.visited > MAX_FILES {
                let reason = format!("more than the limit of {MAX_FILES} files");
                return Err(invalid(&folder.to_string_lossy(), reason));
            }
            let name = entry.file_name().to_string_lossy().into_owned();
            if is_hidden(&name) {
                continue;
            }

            // As with kubectl, a link to a folder is not followed. A broken link is listed, so that reading it fails.
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && depth > 0 {
                self.visit(&path, &format!("{prefix}{name}/"), depth - 1)?;
            } else if path.metadata().ok().is_none_or(|target| target.is_file()) {
                self.found.push(format!("{prefix}{name}"));
            }
        }
        Ok(())
    }
}
