//! tar archives, unpacked in memory.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::folder::{Files, MAX_FILES, confined};
use super::invalid;
use crate::failure::Result;
use crate::manifest::{MAX_BYTES, too_large};

/// A repository's archive holds much besides the files that are wanted.
const MAX_UNPACKED: u64 = 512 << 20;

pub(super) fn stem(name: &str) -> Option<&str> {
    let ends_in = |suffix: &&str| name.to_ascii_lowercase().ends_with(*suffix);
    [".tar.gz", ".tgz", ".tar"]
        .into_iter()
        .find(ends_in)
        .and_then(|suffix| name.get(..name.len() - suffix.len()))
}

/// The regular files that `wanted` takes. If all are in one top folder, paths are relative to it.
pub(super) fn unpack(name: &str, bytes: &[u8], wanted: &dyn Fn(&str) -> bool) -> Result<Files> {
    let damaged = |_| invalid(name, "this is not a whole tar or tar.gz archive");
    let stream: Box<dyn Read> = if bytes.starts_with(&[0x1f, 0x8b]) {
        Box::new(MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let mut archive = tar::Archive::new(stream.take(MAX_UNPACKED));
    let (mut files, mut tops, mut kept) = (Files::new(), std::collections::BTreeSet::new(), 0u64);
    for (count, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        if count > MAX_FILES
            || entry.raw_file_position().saturating_add(entry.size()) > MAX_UNPACKED
        {
            return Err(invalid(
                name,
                format!(
                    "it unpacks past the limit of {} MiB or {MAX_FILES} files",
                    MAX_UNPACKED >> 20
                ),
            ));
        }
        let written = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let escapes = || {
            invalid(
                name,
                format!(
                    "the entry {} leads out of the archive",
                    crate::text::clip(&written, 200)
                ),
            )
        };
        let path = confined(Path::new(&written)).ok_or_else(escapes)?;
        let kind = entry.header().entry_type();
        let is_link = kind.is_symlink() || kind.is_hard_link();
        if !(kind.is_file() || is_link)
            || path
                .rsplit('/')
                .next()
                .is_some_and(|file| file.starts_with("._"))
        {
            continue;
        }
        let (top, rest) = path.split_once('/').unwrap_or(("", &path));
        tops.insert(top.to_owned());
        if !wanted(&path) && !wanted(rest) {
            continue;
        }
        if is_link {
            if super::source::is_manifest(&path) {
                return Err(invalid(
                    name,
                    format!("{path} is a link, and links in archives are not followed"),
                ));
            }
            continue;
        }
        kept = kept.saturating_add(entry.size());
        if kept > MAX_BYTES as u64 {
            return Err(too_large(name));
        }
        let mut content = Vec::new();
        entry.read_to_end(&mut content).map_err(damaged)?;
        files.insert(path, content.into());
    }
    // The checksum of a gzip stream comes at its very end.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).map_err(damaged)?;
    let top = tops
        .first()
        .filter(|top| tops.len() == 1 && !top.is_empty())
        .map_or(String::new(), |top| format!("{top}/"));
    let relative = files
        .into_iter()
        .map(|(path, content)| (path.strip_prefix(&top).unwrap_or(&path).to_owned(), content));
    Ok(relative.filter(|(path, _)| wanted(path)).collect())
}
