//! Certificates and keys: what Go takes, in the form that rustls takes, or the reason why it cannot be done.

use std::sync::Arc;

use pem::Pem;
use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{Signer, SigningKey};
use rustls::{RootCertStore, SignatureAlgorithm, SignatureScheme};

use super::error::Problem;

#[expect(
    deprecated,
    reason = "ring builds without cmake and links statically everywhere"
)]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Must come before any TLS: kube and reqwest panic without a provider.
pub(crate) fn install_crypto_provider() {
    let provider = CryptoProvider {
        key_provider: &UncomparedKeys,
        ..ring()
    };
    // It fails only if one is installed already.
    let _ = provider.install_default();
}

/// rustls compares a client key with its certificate, and its parser refuses X.509 v1, which `openssl x509 -req`
/// long made. It skips the comparison for a key that does not show its public half. `identity` makes it instead.
#[derive(Debug)]
struct UncomparedKeys;

#[derive(Debug)]
struct UncomparedKey(Arc<dyn SigningKey>);

impl KeyProvider for UncomparedKeys {
    fn load_private_key(
        &self,
        key: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        let key = ring().key_provider.load_private_key(key)?;
        Ok(Arc::new(UncomparedKey(key)))
    }
}

impl SigningKey for UncomparedKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}

fn blocks(pem: &[u8]) -> Vec<Pem> {
    pem::parse_many(pem).unwrap_or_default()
}

fn certificates(pem: &[u8]) -> Vec<Pem> {
    let mut blocks = blocks(pem);
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    blocks
}

/// The certificates of a CA bundle in DER. Like Go, this passes over any that it cannot read.
pub(super) fn roots(pem: &[u8]) -> Result<Vec<Vec<u8>>, Problem> {
    let mut roots: Vec<_> = certificates(pem)
        .into_iter()
        .map(Pem::into_contents)
        .collect();
    roots.retain(|root| {
        let root = CertificateDer::from(root.as_slice());
        RootCertStore::empty().add(root).is_ok()
    });
    if roots.is_empty() {
        return Err(Problem::new(
            "its certificate-authority holds no PEM certificate",
        ));
    }
    Ok(roots)
}

/// A client certificate and its key, each as PEM with nothing else in it.
#[derive(Clone)]
pub(super) struct Identity {
    pub certificate: String,
    pub key: String,
}

pub(super) fn identity(certificate: &[u8], key: &[u8]) -> Result<Identity, Problem> {
    let chain = certificates(certificate);
    let leaf = chain
        .first()
        .and_then(|leaf| x509_parser::parse_x509_certificate(leaf.contents()).ok());
    let Some((_, leaf)) = leaf else {
        return Err(Problem::new(
            "its client certificate is not a PEM certificate",
        ));
    };

    let (key, signer) = private_key(key)?;
    let public = signer.public_key();
    if public.is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
        return Err(Problem::new(
            "its client key does not belong to its client certificate",
        ));
    }
    Ok(Identity {
        certificate: pem::encode_many(&chain),
        key: pem::encode(&key),
    })
}

/// Like Go, this goes by what a block holds and not by its label.
fn private_key(pem: &[u8]) -> Result<(Pem, Arc<dyn SigningKey>), Problem> {
    let block = blocks(pem)
        .into_iter()
        .find(|block| block.tag().ends_with("PRIVATE KEY"))
        .ok_or_else(|| Problem::new("its client key is not a PEM private key"))?;
    if block.tag().starts_with("ENCRYPTED") || block.headers().get("Proc-Type").is_some() {
        return Err(Problem::new("its client key is encrypted")
            .fix("Decrypt it:\n  openssl pkey -in KEY -out PLAIN"));
    }

    let der = block.into_contents();
    let readings = [
        ("PRIVATE KEY", PrivateKeyDer::Pkcs8(der.clone().into())),
        ("RSA PRIVATE KEY", PrivateKeyDer::Pkcs1(der.clone().into())),
        ("EC PRIVATE KEY", PrivateKeyDer::Sec1(der.clone().into())),
    ];
    for (label, reading) in readings {
        if let Ok(signer) = ring().key_provider.load_private_key(reading) {
            return Ok((Pem::new(label, der), signer));
        }
    }
    Err(Problem::new("its client key is of a type or size that hubwright's TLS library lacks")
        .fix("Use a token, or a key that is RSA of 2048, 3072 or 4096 bits, ECDSA on P-256 or P-384, or Ed25519."))
}
