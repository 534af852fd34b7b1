//! Logins to registries, as pull secrets and Docker's `config.json` hold them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::reference::Image;
use crate::failure::{Failure, Result};
use crate::manifest::{self, Json};

/// A user's name and password at a registry.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn of_entry(entry: &Value) -> Option<Self> {
        let joined = BASE64_STANDARD
            .decode(entry.text("auth"))
            .unwrap_or_default();
        let (user, password) = str::from_utf8(&joined)
            .ok()
            .and_then(|joined| joined.split_once(':'))
            .unwrap_or((entry.text("username"), entry.text("password")));
        (!password.is_empty()).then(|| Self {
            user: user.into(),
            password: password.into(),
        })
    }
}

/// The logins in a pull secret that are for this image, and for no other host.
pub(crate) fn logins_for(secret: &Value, image: &Image) -> Vec<Login> {
    let auths = json_in(secret, ".dockerconfigjson")
        .and_then(|mut config| config.remove("auths"))
        .or_else(|| json_in(secret, ".dockercfg"))
        .unwrap_or_default();
    auths
        .entries("")
        .filter(|(place, _)| covers(place, image))
        .filter_map(|(_, entry)| Login::of_entry(entry))
        .collect()
}

/// The entry of a `config.json` that is for this image. Of several, the one for the longest path.
pub(crate) fn login_entry<'a>(config: &'a Value, image: &Image) -> Option<&'a Value> {
    config
        .entries("auths")
        .filter(|(place, entry)| covers(place, image) && has_credentials(entry))
        .max_by_key(|(place, _)| place.rsplit("://").next().map(str::len))
        .map(|(_, entry)| entry)
}

fn json_in(secret: &Value, key: &str) -> Option<Value> {
    if let Some(plain) = secret.at("stringData").get(key) {
        return serde_json::from_str(plain.as_str()?).ok();
    }
    let encoded = secret.at("data").get(key)?.as_str()?;
    serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()
}

/// `place` is a key of `auths`: a host, which may begin with `*.`, and perhaps a path.
fn covers(place: &str, image: &Image) -> bool {
    let place = place
        .trim_start_matches("https://")
        .trim_start_matches("http://");
    let (host, path) = place.split_once('/').unwrap_or((place, ""));

    let is_host = match host.strip_prefix("*.") {
        Some(domain) => image
            .registry()
            .split_once('.')
            .is_some_and(|(_, own)| own == domain),
        None if matches!(host, "index.docker.io" | "registry-1.docker.io") => {
            image.registry() == "docker.io"
        }
        None => image.registry() == host,
    };
    let is_api_version = matches!(path.trim_end_matches('/'), "v1" | "v2");
    is_host && (is_api_version || image.repository().starts_with(path))
}

/// A Docker `config.json`, in base64 for a Secret's `.dockerconfigjson`.
pub(crate) fn pull_secret_data(file: &str, bytes: &[u8]) -> Result<String> {
    let text = manifest::decode(file, bytes)?;
    let config: Value = serde_json::from_str(&text).unwrap_or_default();
    if config
        .entries("auths")
        .any(|(_, entry)| has_credentials(entry))
    {
        return Ok(BASE64_STANDARD.encode(text.as_bytes()));
    }

    let message = format!("{file}: this is not a Docker config.json with credentials in it.");
    let example = r#"{"auths": {"REGISTRY": {"auth": "BASE64 OF USER:PASSWORD"}}}"#;
    Err(Failure::bad_input(message).fix(format!(
        "It must be like {example}. A credential helper is of no use in a cluster."
    )))
}

fn has_credentials(entry: &Value) -> bool {
    ["auth", "password", "identitytoken"]
        .iter()
        .any(|key| !entry.text(key).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        for (place, image, expected) in [
            ("https://index.docker.io/v1/", "nginx", true),
            ("*.example.org", "eu.example.org/app:1", true),
            ("example.org/team", "example.org/team/app", true),
            ("example.org/team", "example.org/other/app", false),
            ("example.org", "example.org.example.net/app", false),
            ("example.org", "example.org:5000/app", false),
        ] {
            assert_eq!(
                covers(place, &Image::parse(image).unwrap()),
                expected,
                "{image}"
            );
        }
    }
}
