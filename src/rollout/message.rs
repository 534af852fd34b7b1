//! What passes between the command on the hub and a runner. Whoever can read a work can read all that is in it, so
//! each side seals what it sends for the other's key.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_box::aead::OsRng;
use crypto_box::{PublicKey, SecretKey};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use crate::finding::Finding;
use crate::k8s::rbac::Access;

/// Both sides must be of one release, so none of this is a stored format.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The keys of the ConfigMaps.
pub(super) const VERSION_KEY: &str = "version";
pub(super) const REPORT_KEY: &str = "report";
pub(super) const PART_KEY: &str = "part";
/// In base64, a part stays under the 500 KB that a ManifestWork may have.
pub(super) const PART_BYTES: usize = 360_000;
/// What sealing adds.
pub(super) const SEAL_BYTES: usize = crypto_box::SEALBYTES;
/// Several times the largest source.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// All that a runner has to say so far. Each replaces the last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Report {
    /// To seal its parcel for.
    pub key: String,
    /// Counts up while it lives.
    pub beat: u64,
    /// The step that is running, and its detail.
    pub step: (String, String),
    pub causes: Vec<Finding>,
    /// All the permissions that it has asked for.
    pub needs: BTreeSet<Access>,
    pub awaits_permissions: bool,
    pub stored_key: Option<StoredKey>,
    pub outcome: Option<Outcome>,
}

/// A key that stays on a cluster, so that a parcel can be sealed for it while it is offline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredKey {
    /// The install's, which has the private half in a Secret.
    pub namespace: String,
    pub public: String,
}

/// The private half of a key for libsodium's sealed boxes: X25519 and XSalsa20-Poly1305.
#[derive(Clone)]
pub(super) struct Key(SecretKey);

impl Key {
    pub fn generate() -> Self {
        Self(SecretKey::generate(&mut OsRng))
    }

    pub fn decode(text: &str) -> Option<Self> {
        SecretKey::from_slice(&BASE64_STANDARD.decode(text).ok()?)
            .ok()
            .map(Self)
    }

    pub fn encode(&self) -> String {
        BASE64_STANDARD.encode(self.0.to_bytes())
    }

    pub fn public(&self) -> String {
        BASE64_STANDARD.encode(self.0.public_key())
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Unpacker> {
        let packed = std::io::Cursor::new(self.0.unseal(sealed).ok()?);
        let limited = MultiGzDecoder::new(packed).take(MAX_UNPACKED_BYTES);
        Some(Unpacker(Box::new(BufReader::new(limited))))
    }
}

/// `None` if `public` is no key.
pub(super) fn seal(public: &str, packed: &[u8]) -> Option<Vec<u8>> {
    let key = PublicKey::from_slice(&BASE64_STANDARD.decode(public).ok()?).ok()?;
    key.seal(&mut OsRng, packed).ok()
}

/// A line of JSON and then some bytes, gzipped. Several of these can be joined, so what all clusters share is
/// compressed only once.
pub(crate) fn pack(value: &impl Serialize, then: &[u8]) -> Vec<u8> {
    // Our own types always serialize, and writing to memory cannot fail.
    let line = serde_json::to_vec(value).unwrap_or_default();
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    for bytes in [&line[..], b"\n", then] {
        let _ = packer.write_all(bytes);
    }
    packer.finish().unwrap_or_default()
}

/// Reads what `pack` has made.
pub(crate) struct Unpacker(Box<dyn BufRead>);

impl Unpacker {
    pub fn value<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).ok()?;
        serde_json::from_slice(&line).ok()
    }

    pub fn rest(mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_key_opens_a_parcel_and_only_whole() {
        let key = Key::decode(&Key::generate().encode()).unwrap();
        let packed = [pack(&"own\n", &[]), pack(&[1, 2], b"tar\n")].concat();
        let mut sealed = seal(&key.public(), &packed).unwrap();
        assert_eq!(sealed.len(), packed.len() + SEAL_BYTES);

        let mut opened = key.open(&sealed).unwrap();
        assert_eq!(opened.value::<String>().unwrap(), "own\n");
        assert_eq!(opened.value::<[u8; 2]>().unwrap(), [1, 2]);
        assert_eq!(opened.rest().unwrap(), b"tar\n");

        assert!(Key::generate().open(&sealed).is_none());
        sealed[60] ^= 1;
        assert!(key.open(&sealed).is_none() && key.open(&[]).is_none());
        assert!(seal("AAAA", &packed).is_none());
    }
}
