//! The annotations by which an object says which install it belongs to, and the digests that notice changes.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::manifest::Json;
use crate::stack::InstallId;

pub(crate) const OWNER: &str = "hubwright/install";
/// On a namespace that an install made. No other namespace is ever deleted.
pub(crate) const MADE_BY_US: &str = "hubwright/created";
/// The label of an install's record, with the install's name as its value.
pub(super) const RECORD: &str = "hubwright/record";
/// The same for each Secret of its history.
pub(super) const HISTORY: &str = "hubwright/history";
/// On each of those Secrets, the version of the form in which it is stored.
pub(super) const FORMAT: &str = "hubwright/format";
/// The release that Helm takes an object to be of.
pub(crate) const HELM_RELEASE: &str = "meta.helm.sh/release-name";
const SHARER: &str = "shared.hubwright/";

/// A shared object has one of these for each install that uses it.
pub(crate) fn sharer(id: &InstallId) -> String {
    format!("{SHARER}{}", digest(&id.to_string().into()))
}

pub(crate) fn sharers(live: &Value) -> impl Iterator<Item = &str> {
    live.entries("metadata.annotations")
        .filter(|(key, _)| key.starts_with(SHARER))
        .filter_map(|(_, id)| id.as_str())
}

/// Takes every mark of ours off a manifest.
pub(crate) fn remove(manifest: &mut Value) {
    if manifest.at("metadata.annotations").is_null() {
        return;
    }
    let annotations = manifest.map_mut("metadata.annotations");
    annotations.retain(|key, _| {
        key != OWNER
            && key != MADE_BY_US
            && !key.starts_with(SHARER)
            && !key.starts_with("meta.helm.sh/")
    });
    if annotations.is_empty() {
        manifest.remove("metadata.annotations");
    }
}

/// Whether this is a Secret that holds the install's record or history.
pub(crate) fn is_stored_for(object: &Value, install: &InstallId) -> bool {
    let name = match object.label("owner") {
        Some("helm") => object.label("name"),
        _ => object.label(RECORD).or(object.label(HISTORY)),
    };
    object.kind() == "Secret"
        && object.namespace() == Some(&install.namespace)
        && name == Some(&install.name)
}

/// Whether Helm's annotations say that the object is of the release with this install's name.
pub(crate) fn is_of_helm_release(live: &Value, install: &InstallId) -> bool {
    live.annotation(HELM_RELEASE) == Some(&install.name)
        && live.annotation("meta.helm.sh/release-namespace") == Some(&install.namespace)
}

/// The name of Helm's Secret for one revision of a release.
pub(super) fn helm_secret_name(install: &InstallId, number: u32) -> String {
    format!("sh.helm.release.v1.{}.v{number}", install.name)
}

pub(crate) fn digest(value: &Value) -> String {
    let mut hasher = Sha256::new();
    // Writing to a hasher cannot fail.
    let _ = serde_json::to_writer(&mut hasher, value);
    format!("{:.16x}", hasher.finalize())
}

/// What is left of a live object without the parts that change by themselves.
pub(crate) fn content(live: &Value) -> Value {
    let mut content = live.clone();
    content.remove("status");
    for field in [
        "managedFields",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "selfLink",
    ] {
        content.map_mut("metadata").remove(field);
    }
    content
        .map_mut("metadata.annotations")
        .remove("deployment.kubernetes.io/revision");
    content
}
