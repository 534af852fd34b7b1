//! A package in a registry: an artifact whose configuration is the table of contents, and whose layers are its blobs.

use std::collections::BTreeMap;

use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use serde_json::{Value, json};

use super::contents::{MAX_CONTENTS, Manifest};
use super::digest::Digest;
use super::layout::Head;
use super::open::Package;
use super::registry::{Client, Problem, Repository};
use super::resolve::{Descriptor, Document};
use super::signature::MAX_SIGNATURE;
use super::survey::Target;
use crate::image::{self, Image};

const CONTENTS_TYPE: &str = "application/vnd.hubwright.package.contents+json";
const SIGNATURE_TYPE: &str = "application/vnd.hubwright.package.minisig";
const BLOB_TYPE: &str = "application/octet-stream";

/// Reads `oci://HOST/PATH:TAG`, or the same with a digest.
pub(crate) fn address(word: &str) -> Result<Image, &'static str> {
    word.strip_prefix("oci://")
        .filter(|name| image::named_registry(name).is_some())
        .and_then(Image::parse)
        .filter(|place| place.tag().is_some() || place.digest().is_some())
        .ok_or("A package's address is written as oci://HOST/PATH:TAG.")
}

/// `None` if what is there is no package.
pub(super) async fn read_head(client: &Client, place: &Image) -> Result<Option<Head>, Problem> {
    let repository = Repository::of(place);
    let version = place.digest().or(place.tag()).unwrap_or("latest");
    let manifest = Document::parse(&client.manifest(&repository, version).await?)?;
    let config = manifest.config.as_ref();
    let Some(contents) = config.filter(|config| config.media_type == CONTENTS_TYPE) else {
        return Ok(None);
    };

    let read = async |blob: &Descriptor, limit: u64| {
        if blob.size > limit {
            return Err(Problem::unusable("its manifest gives an impossible size"));
        }
        client.blob(&repository, &blob.digest, blob.size).await
    };
    let mut layers = manifest.layers.iter().flatten();
    let signature = match layers.find(|layer| layer.media_type == SIGNATURE_TYPE) {
        Some(layer) => Some(read(layer, MAX_SIGNATURE).await?),
        None => None,
    };
    Ok(Some(Head {
        contents: read(contents, MAX_CONTENTS).await?,
        signature,
    }))
}

/// The artifact to push. Those of its blobs that the package does not hold as blobs are added to `in_memory`.
pub(super) fn artifact(
    package: &Package,
    place: &Image,
    in_memory: &mut BTreeMap<Digest, Vec<u8>>,
) -> Target {
    let blobs = &package.contents.blobs;
    let mut layers: Vec<Value> = blobs
        .iter()
        .map(|(digest, size)| json!({"mediaType": BLOB_TYPE, "digest": digest, "size": size}))
        .collect();
    let mut own = BTreeMap::new();
    let mut describe = |media_type: &str, bytes: &[u8]| {
        let digest = Digest::of(bytes);
        own.insert(digest.clone(), bytes.to_vec());
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    };
    let signature = package.head.signature.iter();
    layers.extend(signature.map(|signature| describe(SIGNATURE_TYPE, signature)));
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": describe(CONTENTS_TYPE, &package.head.contents),
        "layers": layers,
    });

    let manifest = manifest.to_string().into_bytes();
    let digest = Digest::of(&manifest);
    let target = Target {
        image: place.clone(),
        layers: blobs.keys().chain(own.keys()).cloned().collect(),
        manifests: vec![Manifest {
            media_type: OCI_IMAGE_MEDIA_TYPE.into(),
            digest: digest.clone(),
        }],
    };
    in_memory.append(&mut own);
    in_memory.insert(digest, manifest);
    target
}
