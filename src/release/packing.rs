//! Gzipped JSON, the form in which records and revisions are stored.

use std::io::{BufWriter, Read};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Several times what the largest source that we read can come to.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// Quickly, since a run waits for it.
pub(super) fn pack(value: &impl Serialize) -> Vec<u8> {
    pack_at(value, Compression::new(2))
}

/// For a Helm release, which must fit in one Secret.
pub(super) fn pack_tightly(value: &impl Serialize) -> Vec<u8> {
    pack_at(value, Compression::best())
}

fn pack_at(value: &impl Serialize, level: Compression) -> Vec<u8> {
    let mut packed = Vec::new();
    let packer = BufWriter::new(GzEncoder::new(&mut packed, level));
    // Our own types always serialize, and writing to memory cannot fail. Dropping the writer ends the stream.
    let _ = serde_json::to_writer(packer, value);
    packed
}

pub(super) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Option<T> {
    let mut text = Vec::new();
    GzDecoder::new(packed)
        .take(MAX_UNPACKED_BYTES)
        .read_to_end(&mut text)
        .ok()?;
    serde_json::from_slice(&text).ok()
}
