//! tar archives, unpacked in memory.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::error::invalid;
use super::file::{confined, is_manifest};
use super::folder::{Files, MAX_FILES};
use crate::failure::{Failure, Result};
use crate::manifest::{MAX_BYTES, too_large};
use crate::text;

/// A repository's archive holds much besides the files that are wanted.
const MAX_UNPACKED: u64 = 512 << 20;
const MAX_NAME: usize = 4096;
/// For all that precedes one entry's content. The tar crate holds it in memory, however large it claims to be.
const MAX_HEADERS: u64 = 1 << 20;

/// The name without its extension, if it is an archive's.
pub(crate) fn stem(name: &str) -> Option<&str> {
    let lower = name.to_ascii_lowercase();
    let stem = [".tar.gz", ".tgz", ".tar"]
        .into_iter()
        .find_map(|extension| lower.strip_suffix(extension))?;
    name.get(..stem.len())
}

/// The regular files that `wanted` takes. If all are in one top folder, paths are relative to it.
pub(crate) fn unpack(name: &str, bytes: &[u8], wanted: &dyn Fn(&str) -> bool) -> Result<Files> {
    let stream: Box<dyn Read> = if bytes.starts_with(&[0x1f, 0x8b]) {
        Box::new(MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let allowance = Cell::new(MAX_HEADERS);
    let mut archive = tar::Archive::new(Metered {
        stream: stream.take(MAX_UNPACKED),
        allowance: &allowance,
    });
    let mut unpacking = Unpacking::new(name, wanted);

    for entry in archive.entries().map_err(|_| damaged(name))? {
        let mut entry = match entry {
            Ok(entry) => entry,
            Err(_) if allowance.get() == 0 => return Err(name_too_long(name)),
            Err(_) => return Err(damaged(name)),
        };
        allowance.set(u64::MAX);
        unpacking.take(&mut entry)?;
        io::copy(&mut entry, &mut io::sink()).map_err(|_| damaged(name))?;
        allowance.set(MAX_HEADERS);
    }

    // The checksum of a gzip stream comes at its very end.
    allowance.set(u64::MAX);
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(|_| damaged(name))?;
    Ok(unpacking.finish())
}

fn damaged(name: &str) -> Failure {
    invalid(name, "this is not a whole tar or tar.gz archive")
}

fn name_too_long(name: &str) -> Failure {
    invalid(
        name,
        format!("an entry's name is longer than the limit of {MAX_NAME} bytes"),
    )
}

/// A stream that fails once its allowance is used up.
struct Metered<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.allowance.get();
        if left == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let size = (&mut self.stream).take(left).read(buffer)?;
        self.allowance.set(left - size as u64);
        Ok(size)
    }
}

struct Unpacking<'a> {
    name: &'a str,
    wanted: &'a dyn Fn(&str) -> bool,
    files: Files,
    /// The top folder of every file so far; empty once they differ.
    top: Option<String>,
    entries: usize,
    unpacked_bytes: u64,
    kept_bytes: u64,
}

impl<'a> Unpacking<'a> {
    fn new(name: &'a str, wanted: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            name,
            wanted,
            files: Files::new(),
            top: None,
            entries: 0,
            unpacked_bytes: 0,
            kept_bytes: 0,
        }
    }

    fn take(&mut self, entry: &mut tar::Entry<'_, impl Read>) -> Result<()> {
        self.count(entry)?;
        let path = self.path_of(entry)?;
        let kind = entry.header().entry_type();
        let is_link = kind.is_symlink() || kind.is_hard_link();
        let is_macos_metadata = path.starts_with("._") || path.contains("/._");
        if !(kind.is_file() || is_link) || is_macos_metadata {
            return Ok(());
        }

        let (top, below_top) = path.split_once('/').unwrap_or(("", &path));
        let shared = self.top.get_or_insert_with(|| top.to_owned());
        if shared != top {
            shared.clear();
        }
        if !(self.wanted)(&path) && !(self.wanted)(below_top) {
            return Ok(());
        }

        if !is_link {
            self.keep(path, entry)
        } else if is_manifest(&path) {
            let reason = format!("{path} is a link, and links in archives are not followed");
            Err(invalid(self.name, reason))
        } else {
            Ok(())
        }
    }

    fn count(&mut self, entry: &tar::Entry<'_, impl Read>) -> Result<()> {
        self.entries += 1;
        // A sparse file unpacks to more than it takes in the stream.
        let start = self.unpacked_bytes.max(entry.raw_file_position());
        self.unpacked_bytes = start.saturating_add(entry.size());
        if self.entries > MAX_FILES || self.unpacked_bytes > MAX_UNPACKED {
            let mebibytes = MAX_UNPACKED >> 20;
            let reason =
                format!("it unpacks past the limit of {mebibytes} MiB or {MAX_FILES} files");
            return Err(invalid(self.name, reason));
        }
        Ok(())
    }

    fn path_of(&self, entry: &tar::Entry<'_, impl Read>) -> Result<String> {
        let bytes = entry.path_bytes();
        if bytes.len() > MAX_NAME {
            return Err(name_too_long(self.name));
        }
        let written = String::from_utf8_lossy(&bytes);
        confined(Path::new(&*written)).ok_or_else(|| {
            let written = text::clip(&written, 200);
            invalid(
                self.name,
                format!("the entry {written} leads out of the archive"),
            )
        })
    }

    fn keep(&mut self, path: String, entry: &mut tar::Entry<'_, impl Read>) -> Result<()> {
        self.kept_bytes += entry.size() + path.len() as u64;
        if self.kept_bytes > MAX_BYTES as u64 {
            return Err(too_large(self.name));
        }
        let mut content = Vec::new();
        entry
            .read_to_end(&mut content)
            .map_err(|_| damaged(self.name))?;
        self.files.insert(path, content.into());
        Ok(())
    }

    fn finish(self) -> Files {
        // No path begins with a slash, so nothing is stripped where there is no top folder.
        let top = format!("{}/", self.top.unwrap_or_default());
        self.files
            .into_iter()
            .map(|(path, content)| (path.strip_prefix(&top).unwrap_or(&path).to_owned(), content))
            .filter(|(path, _)| (self.wanted)(path))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use tar::EntryType;

    use super::*;

    /// An archive of one entry, which the builder would refuse to write.
    fn one_entry(name: &str, kind: EntryType, claimed_size: u64, content: &[u8]) -> Result<Files> {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(claimed_size);
        header.set_cksum();
        let bytes = [header.as_bytes(), content, &[0; 1024]].concat();
        unpack("a.tar", &bytes, &|_| true)
    }

    #[test]
    fn an_archive_cannot_reach_outside_its_folder() {
        for name in ["../a.yaml", "/tmp/a.yaml", "top/../../a.yaml"] {
            let refusal = one_entry(name, EntryType::Regular, 0, &[]).unwrap_err();
            assert!(refusal.message.contains("leads out"), "{name}");
        }
        let refusal = one_entry("top/a.yaml", EntryType::Symlink, 0, &[]).unwrap_err();
        assert!(refusal.message.contains("is a link"));
        let files = one_entry("./top/a.yaml", EntryType::Regular, 0, &[]).unwrap();
        assert!(files.contains_key("a.yaml"));
    }

    #[test]
    fn a_huge_name_is_refused_before_it_is_read() {
        // Were the name read to its end, the archive would be found cut short instead.
        for kind in [
            EntryType::GNULongName,
            EntryType::GNULongLink,
            EntryType::XHeader,
        ] {
            let refusal = one_entry("long", kind, 400 << 20, &vec![b'a'; 2 << 20]).unwrap_err();
            assert!(refusal.message.contains("name is longer"), "{kind:?}");
        }
    }

    #[test]
    fn long_names_and_large_files_within_the_limits_are_read() {
        let archive = |name: &str| {
            let mut builder = tar::Builder::new(Vec::new());
            for (name, size) in [("unwanted", 3 << 20), (name, 1)] {
                let mut header = tar::Header::new_gnu();
                header.set_size(size as u64);
                builder
                    .append_data(&mut header, name, &*vec![0; size])
                    .unwrap();
            }
            unpack("a.tar", &builder.into_inner().unwrap(), &|name| {
                name != "unwanted"
            })
        };
        assert_eq!(archive(&"a".repeat(MAX_NAME)).unwrap().len(), 1);
        assert!(archive(&"a".repeat(MAX_NAME + 1)).is_err());
    }
}
