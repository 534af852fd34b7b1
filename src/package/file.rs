//! Reading a package from its file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};

use super::blocking;
use super::contents::{MAX_CONTENTS, damaged};
use super::digest::{CHUNK, Digest, Hasher};
use super::layout::{self, BLOCK, CONTENTS_FILE, END, Entry, Head, Layout, SIGNATURE_FILE};
use super::progress::Counter;
use super::signature::MAX_SIGNATURE;
use crate::failure::{Failure, Result};
use crate::source::cannot;

#[derive(Clone)]
pub(super) struct PackageFile {
    label: String,
    file: Arc<File>,
    pub length: u64,
}

impl PackageFile {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| cannot("read", path, &error);
        let length = path.metadata().map_err(unreadable)?.len();
        if path.is_file() {
            let file = File::open(path).map_err(unreadable)?;
            if layout::is_package(path) {
                return Ok(Self {
                    label: path.to_string_lossy().into_owned(),
                    file: Arc::new(file),
                    length,
                });
            }
        }
        let message = format!("{} is not a package.", path.display());
        Err(Failure::bad_input(message)
            .fix("Name a file from hubwright package create, neither compressed nor packed anew."))
    }

    pub fn head(&self) -> Result<Head> {
        let Some(contents) = self.entry_at(0, CONTENTS_FILE, MAX_CONTENTS)? else {
            return Err(damaged(&self.label, "its first header is wrong"));
        };
        let next = BLOCK + contents.len().next_multiple_of(BLOCK);
        let signature = self.entry_at(next as u64, SIGNATURE_FILE, MAX_SIGNATURE)?;
        Ok(Head {
            contents,
            signature,
        })
    }

    /// `None` if no such entry is there.
    fn entry_at(&self, offset: u64, name: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let mut block = [0; BLOCK];
        self.file
            .read_exact_at(&mut block, offset)
            .map_err(|error| self.failure(&error))?;
        let size = layout::size_in(&block, name).filter(|size| *size <= limit);
        size.map(|size| self.bytes_at(offset + BLOCK as u64, size))
            .transpose()
    }

    fn bytes_at(&self, offset: u64, size: u64) -> Result<Vec<u8>> {
        read_at(&self.file, offset, size).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Failure {
        if error.kind() == io::ErrorKind::UnexpectedEof {
            let evidence = format!("it is cut short, at {} bytes", self.length);
            return damaged(&self.label, evidence);
        }
        cannot("read", Path::new(&self.label), error)
    }

    /// Checks every byte that is not a blob's.
    pub fn check_frame(&self, layout: &Layout) -> Result<()> {
        if self.length != layout.length {
            let state = if self.length < layout.length {
                "cut short"
            } else {
                "too long"
            };
            let sizes = format!("{} bytes instead of {}", self.length, layout.length);
            return Err(damaged(&self.label, format!("it is {state}: {sizes}")));
        }

        self.expect_at(0, &layout.opening)?;
        for entry in layout.entries() {
            self.expect_at(entry.offset, &entry.header())?;
            self.expect_at(entry.data().end, &entry.padding())?;
        }
        self.expect_at(layout.end(), &END)?;
        self.read(&layout.index).map(drop)
    }

    fn expect_at(&self, offset: u64, expected: &[u8]) -> Result<()> {
        let found = self.bytes_at(offset, expected.len() as u64)?;
        match found.iter().zip(expected).position(|(a, b)| a != b) {
            Some(place) => {
                let evidence = format!("byte {} has changed", offset + place as u64);
                Err(damaged(&self.label, evidence))
            }
            None => Ok(()),
        }
    }

    /// A small entry, whole and checked.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        let bytes = self.bytes_at(entry.data().start, entry.size)?;
        self.compare(entry, &Digest::of(&bytes))?;
        Ok(bytes)
    }

    pub async fn verify(&self, entry: &Entry, counter: Counter) -> Result<()> {
        let found = self.digest_of(entry.data(), counter).await?;
        self.compare(entry, &found)
    }

    pub async fn digest_of(&self, range: std::ops::Range<u64>, counter: Counter) -> Result<Digest> {
        let file = self.file.clone();
        let hashed = blocking(move || {
            let mut hasher = Hasher::new();
            hasher.update_from(&file, range, |size| counter.add(size))?;
            Ok(hasher.digest())
        });
        hashed.await?.map_err(|error| self.failure(&error))
    }

    fn compare(&self, entry: &Entry, found: &Digest) -> Result<()> {
        if *found == entry.digest {
            return Ok(());
        }
        Err(damaged(&self.label, format!("{} has changed", entry.name)))
    }

    /// An entry in pieces, unchecked.
    pub fn stream(&self, entry: &Entry) -> BoxStream<'static, io::Result<Bytes>> {
        let (file, data) = (self.file.clone(), entry.data());
        let offsets = stream::iter(data.clone().step_by(CHUNK as usize));
        let pieces = offsets.then(move |offset| {
            let (file, size) = (file.clone(), CHUNK.min(data.end - offset));
            let reading = tokio::task::spawn_blocking(move || read_at(&file, offset, size));
            async { Ok(reading.await??.into()) }
        });
        pieces.boxed()
    }
}

fn read_at(file: &File, offset: u64, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}
