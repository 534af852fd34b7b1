//! All files of a folder at once, hidden ones too, for a package.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::{cannot, invalid};
use super::file;
use super::folder::{Files, Folder, MAX_FILES};
use crate::failure::Result;
use crate::manifest::{MAX_BYTES, too_large};

/// Tells by a file's first bytes that it is to be left out.
pub(crate) type Filter = fn(&[u8]) -> bool;

const FIRST_BYTES: u64 = 4096;
/// It also ends a circle of links.
const MAX_DEPTH: usize = 32;

pub(crate) fn files_of(folder: &Folder, stays_out: Filter) -> Result<Files> {
    match folder {
        Folder::Disk(path) => read(path, stays_out),
        Folder::Memory { files, inside, .. } => Ok(files
            .iter()
            .filter(|(_, bytes)| !stays_out(bytes))
            .filter_map(|(path, bytes)| Some((path.strip_prefix(inside)?.into(), bytes.clone())))
            .collect()),
    }
}

/// Links are followed, and `.git` is passed over.
pub(crate) fn read(root: &Path, stays_out: Filter) -> Result<Files> {
    let mut files = Files::new();
    let (mut visited, mut size) = (0, 0);
    let mut folders = vec![(root.to_owned(), String::new())];
    while let Some((folder, prefix)) = folders.pop() {
        let unreadable = |error| cannot("read", &folder, &error);
        for entry in std::fs::read_dir(&folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            visited += 1;
            if visited > MAX_FILES || prefix.matches('/').count() > MAX_DEPTH {
                let reason = format!("past the limit of {MAX_FILES} files, {MAX_DEPTH} deep");
                return Err(invalid(&root.to_string_lossy(), reason));
            }

            if entry.file_name() == ".git" {
                continue;
            }
            if entry.path().is_dir() {
                folders.push((entry.path(), name + "/"));
            } else if let Some(bytes) = read_file(&entry.path(), stays_out)? {
                size += bytes.len();
                files.insert(name, bytes.into());
            }
            if size > MAX_BYTES {
                return Err(too_large(&root.to_string_lossy()));
            }
        }
    }
    Ok(files)
}

/// `None` for what stays out, and for what is no regular file.
pub(crate) fn read_file(path: &Path, stays_out: Filter) -> Result<Option<Vec<u8>>> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FIRST_BYTES).read_to_end(&mut start))
        .map_err(|error| cannot("read", path, &error))?;
    if stays_out(&start) {
        return Ok(None);
    }
    file::read(path).map(Some)
}
