//! Keys and signatures in minisign's formats.
//!
//! The minisign crate makes and unlocks keys. It adds random noise to each signature, so that no package could be
//! made twice; ring signs as the minisign program does, without any.

use std::fmt;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use blake2::{Blake2b512, Digest};
use ring::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};

use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::source::{cannot, file, invalid};

pub(super) const MAX_SIGNATURE: u64 = 4096;

/// Ed25519, in a key.
const KEY_ALGORITHM: &[u8] = b"Ed";
/// Ed25519 over a BLAKE2b hash, in a signature.
const SIGNATURE_ALGORITHM: &[u8] = b"ED";
/// In place of the time, which minisign would put here.
const TRUSTED_COMMENT: &str = "hubwright package";

const SECRET_KEY_BYTES: usize = 158;
/// What precedes the key's id: the names of three algorithms, and scrypt's salt and limits.
const SECRET_KEY_PREAMBLE: usize = 54;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyId([u8; 8]);

impl fmt::Display for KeyId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016X}", u64::from_le_bytes(self.0))
    }
}

pub(crate) struct PublicKey {
    file: String,
    pub(super) id: KeyId,
    key: [u8; 32],
}

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.to_string_lossy().into_owned();
        let bytes = key_bytes(&file::read(path)?);
        let parts = bytes.strip_prefix(KEY_ALGORITHM);
        if let Some((id, key)) = parts.and_then(<[u8]>::split_first_chunk)
            && let Ok(key) = key.try_into()
        {
            let id = KeyId(*id);
            return Ok(Self { file, id, key });
        }
        Err(invalid(&file, "this is not a minisign public key")
            .fix("Name the file of the pair that ends in .pub."))
    }

    /// `label` names the package whose table of contents this is.
    pub(super) fn verify(&self, label: &str, contents: &[u8], text: Option<&[u8]>) -> Result<()> {
        let Some(text) = text else {
            return Err(refusal(format!("{label} is not signed."), None));
        };
        let changed = format!("{label} has changed since it was signed.");
        let Some(signature) = Signature::parse(text) else {
            return Err(refusal(changed, Some("its signature is damaged".into())));
        };
        if signature.key != self.id {
            let cause = format!("{label} is signed with another key.");
            let keys = format!(
                "signed with {}; {} is {}",
                signature.key, self.file, self.id
            );
            return Err(refusal(cause, Some(keys)));
        }

        let key = UnparsedPublicKey::new(&ED25519, self.key);
        key.verify(&Blake2b512::digest(contents), &signature.of_file)
            .and_then(|()| key.verify(&with_comment(&signature.of_file), &signature.of_comment))
            .map_err(|_| {
                let evidence = "the signature does not fit its table of contents";
                refusal(changed, Some(evidence.into()))
            })
    }
}

fn refusal(cause: String, evidence: Option<String>) -> Failure {
    let mut finding = Finding::certain(FindingId::SignatureInvalid, cause)
        .fix("Do not use it. Get the package, and the public key, again from whoever made them.");
    finding.evidence.extend(evidence);
    Failure::from_finding(Exit::BadInput, finding)
}

/// What the last line of a key's file decodes to, or nothing.
fn key_bytes(file: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(file);
    let last = text.trim().lines().last().unwrap_or_default();
    BASE64_STANDARD.decode(last).unwrap_or_default()
}

/// Whether a file holds a secret key, whatever its name.
pub(super) fn is_secret_key(file: &[u8]) -> bool {
    file.len() < 2048 && is_secret_key_bytes(&key_bytes(file))
}

fn is_secret_key_bytes(bytes: &[u8]) -> bool {
    bytes.len() == SECRET_KEY_BYTES && bytes.starts_with(KEY_ALGORITHM)
}

/// A secret key as it is stored, perhaps under a password.
pub(crate) struct KeyFile {
    name: String,
    bytes: Vec<u8>,
}

impl KeyFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy().into_owned();
        let bytes = key_bytes(&file::read(path)?);
        if !is_secret_key_bytes(&bytes) {
            return Err(invalid(&name, "this is not a minisign secret key")
                .fix("To make a pair:\n  hubwright package keygen --to FILE"));
        }
        Ok(Self { name, bytes })
    }

    pub fn has_password(&self) -> bool {
        !self.bytes.starts_with(b"Ed\0\0")
    }

    /// The password counts only if the key has one.
    pub fn unlock(&self, password: String) -> Result<SecretKey> {
        let bytes = if self.has_password() {
            let text = format!("\n{}", BASE64_STANDARD.encode(&self.bytes));
            let key = minisign::SecretKey::from_box(text.into(), Some(password));
            key.map_err(|error| invalid(&self.name, error.to_string().to_lowercase()))?
                .to_bytes()
        } else {
            self.bytes.clone()
        };
        SecretKey::of(&bytes).ok_or_else(|| invalid(&self.name, "the key is damaged"))
    }
}

pub(crate) struct SecretKey {
    id: KeyId,
    pair: Ed25519KeyPair,
}

impl SecretKey {
    fn of(bytes: &[u8]) -> Option<Self> {
        let (id, rest) = bytes.get(SECRET_KEY_PREAMBLE..)?.split_first_chunk()?;
        let (seed, rest) = rest.split_first_chunk::<32>()?;
        let pair = Ed25519KeyPair::from_seed_and_public_key(seed, rest.get(..32)?).ok()?;
        let id = KeyId(*id);
        Some(Self { id, pair })
    }

    /// The text of a `.minisig` file.
    pub(super) fn sign(&self, contents: &[u8]) -> Vec<u8> {
        let of_file = self.pair.sign(&Blake2b512::digest(contents));
        let of_comment = self.pair.sign(&with_comment(of_file.as_ref()));
        let signature = Signature {
            key: self.id,
            of_file: of_file.as_ref().to_vec(),
            of_comment: of_comment.as_ref().to_vec(),
        };
        signature.text().into_bytes()
    }
}

fn with_comment(signature: &[u8]) -> Vec<u8> {
    [signature, TRUSTED_COMMENT.as_bytes()].concat()
}

pub(super) struct Signature {
    pub key: KeyId,
    of_file: Vec<u8>,
    of_comment: Vec<u8>,
}

impl Signature {
    /// Only in the very form that we write, since minisign leaves the first line unprotected.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let lines: Vec<&str> = str::from_utf8(text).ok()?.lines().collect();
        let [_, first, _, second] = lines.as_slice() else {
            return None;
        };
        let first = BASE64_STANDARD.decode(first).ok()?;
        let (key, of_file) = first
            .strip_prefix(SIGNATURE_ALGORITHM)?
            .split_first_chunk()?;
        let signature = Self {
            key: KeyId(*key),
            of_file: of_file.to_vec(),
            of_comment: BASE64_STANDARD.decode(second).ok()?,
        };
        (signature.text().as_bytes() == text).then_some(signature)
    }

    fn text(&self) -> String {
        let first = [SIGNATURE_ALGORITHM, &self.key.0, &self.of_file].concat();
        format!(
            "untrusted comment: signature of a hubwright package\n{}\ntrusted comment: {TRUSTED_COMMENT}\n{}\n",
            BASE64_STANDARD.encode(first),
            BASE64_STANDARD.encode(&self.of_comment)
        )
    }
}

/// Writes a new pair, and replaces no file.
pub(crate) fn generate_keys(
    secret: &Path,
    public: &Path,
    password: Option<String>,
) -> Result<KeyId> {
    let failed = |error| Failure::new(Exit::Failed, format!("Cannot make a key: {error}."));
    let pair = match password {
        Some(password) => minisign::KeyPair::generate_encrypted_keypair(Some(password)),
        None => minisign::KeyPair::generate_unencrypted_keypair(),
    };
    let pair = pair.map_err(failed)?;
    let secret_text = pair.sk.to_box(Some("minisign secret key"));
    let public_text = pair.pk.to_box().map_err(failed)?.to_bytes();

    write_new(secret, &secret_text.map_err(failed)?.to_bytes(), 0o600)?;
    if let Err(failure) = write_new(public, &public_text, 0o644) {
        let _ = std::fs::remove_file(secret);
        return Err(failure);
    }
    Ok(PublicKey::read(public)?.id)
}

fn write_new(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
        .map_err(|error| cannot("write", path, &error))?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written.map_err(|error| {
        let _ = std::fs::remove_file(path);
        cannot("write", path, &error)
    })
}
