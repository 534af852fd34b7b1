//! Addresses, and showing them without their credentials.

use url::Url;

use super::error::invalid;
use crate::failure::{Failure, Result};
use crate::redact;

/// Whether the word begins with a scheme, such as `https://`.
pub(crate) fn is_url(word: &str) -> bool {
    word.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(char::is_alphanumeric))
}

/// Its password is kept out of all output from now on.
pub(crate) fn parse(address: &str) -> Result<Url> {
    let url = Url::parse(address)
        .map_err(|error| Failure::bad_input(format!("An address is not valid: {error}.")))?;
    redact::remember_address(&url);
    match url.scheme() {
        "http" | "https" | "oci" => Ok(url),
        _ => Err(invalid(
            &shown(&url),
            "only https, http and oci addresses are read",
        )),
    }
}

/// The address without the parts that may hold credentials.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}://{}{}", url.scheme(), host_and_port(url), url.path())
}

pub(super) fn host_and_port(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    match url.port() {
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    }
}

/// Any word that a user gave as a source, without credentials.
pub(crate) fn describe(word: &str) -> String {
    if is_url(word)
        && let Ok(url) = parse(word)
    {
        return shown(&url);
    }
    match word.rsplit_once('@') {
        // An address that lacks its scheme, or is not valid.
        Some((login, rest)) if login.contains(':') => rest.to_owned(),
        _ => word.to_owned(),
    }
}
