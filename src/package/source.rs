//! The stack's own files, as one blob of a package: a tar with `about.json` and what `render` has packed.

use super::contents::{MAX_SOURCE, damaged};
use super::layout::{CONTENTS_FILE, blank_header};
use super::signature::is_secret_key;
use crate::failure::{Failure, Result};
use crate::manifest::{MAX_BYTES, too_large};
use crate::render::Packed;
use crate::source::archive;

const ABOUT_FILE: &str = "about.json";
/// Reading an archive takes one top folder away.
const TOP: &str = "stack";

/// Whether a file that lies among a source's own must stay out of the package: a key that signs, or another package.
pub(crate) fn stays_out(start: &[u8]) -> bool {
    is_secret_key(start) || start.starts_with(CONTENTS_FILE.as_bytes())
}

pub(crate) fn to_tar(packed: &Packed) -> Result<Vec<u8>> {
    let about = serde_json::to_vec_pretty(&packed.about).unwrap_or_default();
    let files = packed
        .files
        .iter()
        .map(|(path, bytes)| (path.as_str(), &**bytes));

    let unwritable = |error| Failure::bad_input(format!("Cannot pack the source: {error}."));
    let mut tar = tar::Builder::new(Vec::new());
    let mut size = 0;
    for (path, bytes) in [(ABOUT_FILE, about.as_slice())].into_iter().chain(files) {
        let path = format!("{TOP}/{path}");
        size += path.len() + bytes.len();
        tar.append_data(&mut blank_header(bytes.len() as u64), path, bytes)
            .map_err(unwritable)?;
    }
    let tar = tar.into_inner().map_err(unwritable)?;
    if size > MAX_BYTES || tar.len() as u64 > MAX_SOURCE {
        return Err(too_large("The source, with its downloads,"));
    }
    Ok(tar)
}

pub(crate) fn from_tar(label: &str, tar: &[u8]) -> Result<Packed> {
    let mut files = archive::unpack(label, tar, &|_| true)?;
    let about = files.remove(ABOUT_FILE).unwrap_or_default();
    let about = serde_json::from_slice(&about)
        .map_err(|_| damaged(label, format!("its source has no valid {ABOUT_FILE}")))?;
    Ok(Packed {
        label: label.to_owned(),
        about,
        files,
    })
}
