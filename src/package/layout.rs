//! Where each byte of a package file is.
//!
//! The table of contents and its signature decide the whole tar. So layers can be written side by side, the same
//! inputs give the same file, and a reader knows what every header and every byte of padding must be.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::contents::Contents;
use super::digest::Digest;

pub(super) const BLOCK: usize = 512;
pub(super) const CONTENTS_FILE: &str = "hubwright-package.json";
pub(super) const SIGNATURE_FILE: &str = "hubwright-package.json.minisig";
/// The two empty blocks that end a tar.
pub(super) const END: [u8; 2 * BLOCK] = [0; 2 * BLOCK];

pub(super) type Block = [u8; BLOCK];

/// The table of contents as it is stored, and its signature.
pub(super) struct Head {
    pub contents: Vec<u8>,
    pub signature: Option<Vec<u8>>,
}

pub(super) struct Layout {
    /// The entries before `index.json`, whole.
    pub opening: Vec<u8>,
    pub index: Entry,
    pub blobs: BTreeMap<Digest, Entry>,
    pub length: u64,
}

/// One file in the tar.
#[derive(Clone)]
pub(super) struct Entry {
    pub name: String,
    pub digest: Digest,
    /// Of its header.
    pub offset: u64,
    pub size: u64,
}

impl Entry {
    pub fn header(&self) -> Block {
        header(&self.name, self.size)
    }

    pub fn data(&self) -> Range<u64> {
        let start = self.offset + BLOCK as u64;
        start..start + self.size
    }

    /// Where the next entry begins.
    pub fn end(&self) -> u64 {
        self.data().end.next_multiple_of(BLOCK as u64)
    }

    /// The zeros after its data.
    pub fn padding(&self) -> Vec<u8> {
        vec![0; (self.end() - self.data().end) as usize]
    }
}

impl Layout {
    pub fn of(head: &Head, contents: &Contents) -> Self {
        let mut opening = Vec::new();
        append(&mut opening, CONTENTS_FILE, &head.contents);
        if let Some(signature) = &head.signature {
            append(&mut opening, SIGNATURE_FILE, signature);
        }
        append(
            &mut opening,
            "oci-layout",
            br#"{"imageLayoutVersion":"1.0.0"}"#,
        );

        let index = Entry {
            name: "index.json".into(),
            digest: contents.index.clone(),
            offset: opening.len() as u64,
            size: contents.index_size,
        };
        let mut offset = index.end();
        let mut blobs = BTreeMap::new();
        for (digest, size) in &contents.blobs {
            let entry = Entry {
                name: format!("blobs/sha256/{}", digest.hex()),
                digest: digest.clone(),
                offset,
                size: *size,
            };
            offset = entry.end();
            blobs.insert(digest.clone(), entry);
        }
        Self {
            opening,
            index,
            blobs,
            length: offset + END.len() as u64,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        [&self.index].into_iter().chain(self.blobs.values())
    }

    /// Where the empty blocks at the end begin.
    pub fn end(&self) -> u64 {
        self.length - END.len() as u64
    }
}

fn append(tar: &mut Vec<u8>, name: &str, content: &[u8]) {
    tar.extend(header(name, content.len() as u64));
    tar.extend(content);
    tar.resize(tar.len().next_multiple_of(BLOCK), 0);
}

/// With no owner and no time.
pub(super) fn blank_header(size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_size(size);
    header
}

/// Every name is ours, and short enough for one header.
pub(super) fn header(name: &str, size: u64) -> Block {
    let mut header = blank_header(size);
    for (place, letter) in header.as_old_mut().name.iter_mut().zip(name.bytes()) {
        *place = letter;
    }
    header.set_cksum();
    *header.as_bytes()
}

/// The size in a header that is exactly what `header` makes for this name.
pub(super) fn size_in(block: &Block, name: &str) -> Option<u64> {
    let size = tar::Header::from_byte_slice(block).entry_size().ok()?;
    (*block == header(name, size)).then_some(size)
}

/// Whether this is a file that begins as a package does, whatever its name.
pub(crate) fn is_package(path: &Path) -> bool {
    let mut start = [0; CONTENTS_FILE.len()];
    // Opening a pipe would take its writer away from whoever reads it next.
    path.is_file()
        && File::open(path).is_ok_and(|file| file.read_exact_at(&mut start, 0).is_ok())
        && start == CONTENTS_FILE.as_bytes()
}
