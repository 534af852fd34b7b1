//! Files on disk, or in memory for an archive and for what the binary embeds.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use glob::{MatchOptions, Pattern};

use super::invalid;
use crate::failure::{Failure, Result};
use crate::manifest::{MAX_BYTES, too_large};

pub(super) const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 32;

/// By relative path, which never holds `..`.
pub(super) type Files = BTreeMap<String, Cow<'static, [u8]>>;

#[derive(Clone)]
pub(super) enum Folder {
    Disk(PathBuf),
    /// `inside` is empty or ends in a slash.
    Memory {
        label: String,
        files: Rc<Files>,
        inside: String,
    },
}

pub(super) fn cannot(action: &str, path: &Path, error: &std::io::Error) -> Failure {
    let reason = error.to_string();
    let reason = reason
        .split(" (os error")
        .next()
        .unwrap_or_default()
        .to_lowercase();
    Failure::bad_input(format!("Cannot {action} {}: {reason}.", path.display()))
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = std::fs::File::open(path).map_err(|error| cannot("read", path, &error))?;
    if file
        .metadata()
        .is_ok_and(|metadata| metadata.len() > MAX_BYTES as u64)
    {
        return Err(too_large(&path.to_string_lossy()));
    }
    read_all(path, file)
}

/// Reads to the end, or to the limit for a stream that has none.
pub(super) fn read_all(name: &Path, stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| cannot("read", name, &error))?;
    if bytes.len() > MAX_BYTES {
        Err(too_large(&name.to_string_lossy()))
    } else {
        Ok(bytes)
    }
}

pub(super) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    // Through a rename, so that a reader never sees half a file.
    let partial = parent.join(format!(".partial-{}", fastrand::u64(..)));
    let written = std::fs::create_dir_all(parent)
        .and_then(|()| std::fs::write(&partial, bytes))
        .and_then(|()| std::fs::rename(&partial, path));
    written.map_err(|error| {
        let _ = std::fs::remove_file(&partial);
        cannot("write", path, &error)
    })
}

/// The path without `.` and `..`, or `None` if it leads out of its folder.
pub(super) fn confined(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::ParentDir => drop(parts.pop()?),
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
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

    pub fn sub(&self, path: &str) -> Result<Self> {
        let outside = || invalid(&self.label(""), format!("{path} is outside the bundle"));
        match self {
            _ if path.starts_with('/') => Err(outside()),
            Self::Disk(folder) => Ok(Self::Disk(folder.join(path))),
            Self::Memory {
                label,
                files,
                inside,
            } => {
                let path = confined(&Path::new(inside).join(path)).ok_or_else(outside)?;
                let inside = if path.is_empty() { path } else { path + "/" };
                Ok(Self::Memory {
                    label: label.clone(),
                    files: files.clone(),
                    inside,
                })
            }
        }
    }

    pub fn has(&self, file: &str) -> bool {
        match self {
            Self::Disk(folder) => folder.join(file).is_file(),
            Self::Memory { files, inside, .. } => files.contains_key(&format!("{inside}{file}")),
        }
    }

    pub fn read(&self, file: &str) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Disk(folder) => read_file(&folder.join(file)).map(Cow::Owned),
            Self::Memory { files, inside, .. } => {
                let bytes =
                    confined(&Path::new(inside).join(file)).and_then(|path| files.get(&path));
                bytes
                    .map(|bytes| Cow::Borrowed(&**bytes))
                    .ok_or_else(|| invalid(&self.label(file), "there is no such file"))
            }
        }
    }

    /// The files down to `depth` folders below, sorted. Hidden ones are an editor's or a tool's, and are left out.
    pub fn list(&self, depth: usize) -> Result<Vec<String>> {
        let mut found = Vec::new();
        match self {
            Self::Disk(folder) => walk(folder, "", depth.min(MAX_DEPTH), &mut found, &mut 0)?,
            Self::Memory { files, inside, .. } => {
                let within = files
                    .keys()
                    .filter_map(|path| path.strip_prefix(inside.as_str()));
                let visible = |path: &&str| {
                    path.matches('/').count() <= depth && !path.split('/').any(is_hidden)
                };
                found.extend(within.filter(visible).map(str::to_owned));
            }
        }
        found.sort();
        Ok(found)
    }

    /// The files that the patterns choose, in the patterns' order.
    pub fn choose(&self, choice: &Choice) -> Result<Vec<String>> {
        let mut chosen: Vec<String> = Vec::new();
        for pattern in &choice.wanted {
            let written = pattern.as_str();
            let fixed = written.split(['*', '?', '[']).next().unwrap_or_default();
            let base = fixed
                .rsplit_once('/')
                .map_or(String::new(), |(base, _)| format!("{base}/"));
            let depth = if written.contains("**") {
                usize::MAX
            } else {
                written.matches('/').count() - base.matches('/').count()
            };
            let paths = self
                .sub(&base)?
                .list(depth)?
                .into_iter()
                .map(|path| format!("{base}{path}"));
            let matching: Vec<_> = paths
                .filter(|path| pattern.matches_with(path, BY_FOLDER))
                .collect();
            if matching.is_empty() {
                return Err(invalid(&self.label(written), "no file matches")
                    .fix("For the files of a folder, write FOLDER/*.yaml."));
            }
            let earlier: std::collections::BTreeSet<_> = chosen.iter().cloned().collect();
            chosen.extend(
                matching
                    .into_iter()
                    .filter(|path| choice.takes(path) && !earlier.contains(path)),
            );
        }
        Ok(chosen)
    }

    /// Its path for another program, after writing it under `scratch` if need be.
    pub fn on_disk(&self, scratch: &Path) -> Result<PathBuf> {
        match self {
            Self::Disk(folder) => {
                std::path::absolute(folder).map_err(|error| cannot("read", folder, &error))
            }
            Self::Memory { files, inside, .. } => {
                let root = scratch.join("files");
                files
                    .iter()
                    .try_for_each(|(path, bytes)| write_file(&root.join(path), bytes))?;
                Ok(root.join(inside))
            }
        }
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name == "__MACOSX"
}

fn walk(
    folder: &Path,
    prefix: &str,
    depth: usize,
    found: &mut Vec<String>,
    visited: &mut usize,
) -> Result<()> {
    for entry in std::fs::read_dir(folder).map_err(|error| cannot("read", folder, &error))? {
        let entry = entry.map_err(|error| cannot("read", folder, &error))?;
        *visited += 1;
        if *visited > MAX_FILES {
            return Err(invalid(
                &folder.to_string_lossy(),
                format!("more than the limit of {MAX_FILES} files"),
            ));
        }
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_hidden(&name) {
            continue;
        }
        // As with kubectl, a link to a folder is not followed. A broken link is listed, so that reading it fails.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && depth > 0 {
            walk(
                &entry.path(),
                &format!("{prefix}{name}/"),
                depth - 1,
                found,
                visited,
            )?;
        } else if entry
            .path()
            .metadata()
            .ok()
            .is_none_or(|metadata| metadata.is_file())
        {
            found.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}

const BY_FOLDER: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// File patterns, where one that starts with `!` takes files away.
pub(super) struct Choice {
    wanted: Vec<Pattern>,
    unwanted: Vec<Pattern>,
}

impl Choice {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut choice = Self {
            wanted: Vec::new(),
            unwanted: Vec::new(),
        };
        for written in patterns {
            let list = if written.starts_with('!') {
                &mut choice.unwanted
            } else {
                &mut choice.wanted
            };
            let pattern = written.trim_start_matches('!').trim_start_matches("./");
            list.push(Pattern::new(pattern).map_err(|error| invalid(written, error.msg))?);
        }
        Ok(choice)
    }

    pub fn takes(&self, path: &str) -> bool {
        let any = |patterns: &[Pattern]| {
            patterns
                .iter()
                .any(|pattern| pattern.matches_with(path, BY_FOLDER))
        };
        any(&self.wanted) && !any(&self.unwanted)
    }
}
