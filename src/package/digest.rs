//! SHA-256 digests as registries write them. They come from ring, whose assembly is fast at any level of optimisation.

use std::fmt;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// Small enough to stay in the processor's cache between reading and hashing.
pub(super) const CHUNK: u64 = 256 << 10;

/// `sha256:` and 64 digits, so it is safe in a path and in an address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hasher = Hasher::new();
        hasher.update(bytes);
        hasher.digest()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn hex(&self) -> &str {
        self.0.trim_start_matches("sha256:")
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with("sha256:") && text.parse::<oci_spec::image::Digest>().is_ok() {
            Ok(Self(text))
        } else {
            Err("a digest is not a valid SHA-256")
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub(super) struct Hasher(Context);

impl Hasher {
    pub fn new() -> Self {
        Self(Context::new(&SHA256))
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Adds a stretch of a file, and tells `advance` the size of each piece.
    pub fn update_from(
        &mut self,
        file: &File,
        range: std::ops::Range<u64>,
        advance: impl Fn(u64),
    ) -> io::Result<()> {
        let mut buffer = Vec::new();
        for offset in range.clone().step_by(CHUNK as usize) {
            let size = CHUNK.min(range.end - offset);
            buffer.resize(size as usize, 0);
            file.read_exact_at(&mut buffer, offset)?;
            self.update(&buffer);
            advance(size);
        }
        Ok(())
    }

    /// Of all that has been added so far.
    pub fn digest(&self) -> Digest {
        let sum = self.0.clone().finish();
        let digits = sum.as_ref().iter().map(|byte| format!("{byte:02x}"));
        Digest(format!("sha256:{}", digits.collect::<String>()))
    }
}
