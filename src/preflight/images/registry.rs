//! Asks a registry about one image, by the OCI distribution protocol.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::manifest::Json;
use crate::render::registry::host_and_path;
use crate::render::{http_client, is_loopback};

const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/json";
/// The protocol's own limit for a manifest.
const LARGEST_REPLY: usize = 4 << 20;
const UNREACHABLE: &str = "not reachable from here";
const UNREADABLE: &str = "the answer was not a registry's";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Image {
    pub written: String,
    pub host: String,
    pub repository: String,
    /// A digest, or else a tag.
    reference: String,
}

impl Image {
    /// `None` for what is not an image's name, so that every part is safe in a URL.
    pub fn parse(written: &str) -> Option<Self> {
        let (host, path) = host_and_path(written);
        let (path, digest) = path
            .split_once('@')
            .map_or((&*path, None), |(path, digest)| (path, Some(digest)));
        let (repository, tag) = path.split_once(':').unwrap_or((path, "latest"));
        let reference = digest.unwrap_or(tag);
        let is_plain = |part: &str, signs: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '[')
                && part
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
        };
        let is_valid = is_plain(host, ".-:[]")
            && is_plain(reference, "._-:")
            && repository.split('/').all(|part| is_plain(part, "._-"))
            && !repository.contains(char::is_uppercase);
        is_valid.then(|| Self {
            written: written.into(),
            host: host.into(),
            repository: repository.into(),
            reference: reference.into(),
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Login {
    pub user: String,
    pub password: String,
}

pub(super) enum Answer {
    /// The architectures that it is built for; none if it does not say.
    Platforms(BTreeSet<String>),
    Missing,
    Unknown(String),
}

enum Pass<'a> {
    None,
    Basic(&'a Login),
    Bearer(String),
}

/// Clients are made when first needed, since each reads the system's certificates.
#[derive(Default)]
pub(super) struct Registries {
    direct: OnceLock<Option<Client>>,
    proxied: OnceLock<Option<Client>>,
}

impl Registries {
    pub async fn ask(&self, image: &Image, logins: &[Login]) -> Answer {
        self.look_up(image, logins)
            .await
            .unwrap_or_else(Answer::Unknown)
    }

    async fn look_up(&self, image: &Image, logins: &[Login]) -> Result<Answer, String> {
        let host = if image.host == "docker.io" {
            "registry-1.docker.io"
        } else {
            &image.host
        };
        let address = format!(
            "https://{host}/v2/{}/manifests/{}",
            image.repository, image.reference
        );
        let mut url = Url::parse(&address).map_err(|_| UNREACHABLE)?;
        let mut pass = Pass::None;
        let mut reply = match self.get(&url, &pass).await {
            // As for a container runtime, only a registry on loopback may do without TLS.
            Err(_) if is_loopback(&url) && url.set_scheme("http").is_ok() => {
                self.get(&url, &pass).await?
            }
            reply => reply?,
        };
        let challenge = reply
            .headers()
            .get(WWW_AUTHENTICATE)
            .and_then(|header| header.to_str().ok())
            .unwrap_or_default()
            .to_owned();
        for login in logins.iter().map(Some).chain([None]) {
            if !is_denied(&reply) {
                break;
            }
            if let Some(granted) = self.authorize(&url, &challenge, image, login).await {
                reply = self.get(&url, &granted).await?;
                pass = granted;
            }
        }
        match reply.status() {
            StatusCode::OK => Ok(Answer::Platforms(
                self.platforms(&url, &pass, &read_json(reply).await?).await,
            )),
            // Any web server says 404. A registry says which thing it does not know.
            StatusCode::NOT_FOUND => {
                let is_unknown = |error: &Value| {
                    matches!(
                        error.text("code"),
                        "MANIFEST_UNKNOWN" | "NAME_UNKNOWN" | "NOT_FOUND"
                    )
                };
                read_json(reply)
                    .await?
                    .items("errors")
                    .iter()
                    .any(is_unknown)
                    .then_some(Answer::Missing)
                    .ok_or(UNREADABLE.into())
            }
            _ if is_denied(&reply) => Err("access is denied with the pull secrets at hand".into()),
            status => Err(format!("the answer was HTTP {}", status.as_u16())),
        }
    }

    async fn get(&self, url: &Url, pass: &Pass<'_>) -> Result<Response, String> {
        let (client, proxied) = if is_loopback(url) {
            (&self.direct, false)
        } else {
            (&self.proxied, true)
        };
        let client = client
            .get_or_init(|| http_client(proxied, Vec::new()).ok())
            .as_ref()
            .ok_or(UNREACHABLE)?;
        let request = client.get(url.clone()).header(ACCEPT, MANIFESTS);
        let request = match pass {
            Pass::None => request,
            Pass::Basic(login) => request.basic_auth(&login.user, Some(&login.password)),
            Pass::Bearer(token) => request.bearer_auth(token),
        };
        request.send().await.map_err(|_| UNREACHABLE.into())
    }

    async fn authorize<'a>(
        &self,
        registry: &Url,
        challenge: &str,
        image: &Image,
        login: Option<&'a Login>,
    ) -> Option<Pass<'a>> {
        let (scheme, parameters) = challenge.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("basic") {
            return login.map(Pass::Basic);
        }
        let pairs = parameters
            .split(',')
            .filter_map(|pair| pair.trim().split_once('='));
        let parameters: HashMap<_, _> = pairs
            .map(|(name, value)| (name, value.trim_matches('"')))
            .collect();
        // A password never travels in the clear, and a remote registry cannot point us at this machine.
        let is_safe = |realm: &Url| {
            if is_loopback(realm) {
                is_loopback(registry)
            } else {
                realm.scheme() == "https"
            }
        };
        let mut realm = Url::parse(parameters.get("realm")?).ok().filter(is_safe)?;
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:pull", image.repository));
        realm.query_pairs_mut().extend_pairs(
            parameters
                .get("service")
                .map(|service| ("service", service)),
        );
        let reply = self
            .get(&realm, &login.map_or(Pass::None, Pass::Basic))
            .await
            .ok()?;
        let grant = read_json(reply).await.ok()?;
        Some(Pass::Bearer(
            grant
                .at("token")
                .as_str()
                .or(grant.at("access_token").as_str())?
                .to_owned(),
        ))
    }

    async fn platforms(
        &self,
        manifest_url: &Url,
        pass: &Pass<'_>,
        manifest: &Value,
    ) -> BTreeSet<String> {
        let entries = manifest.items("manifests");
        // An entry that names no platform is for all of them.
        if entries
            .iter()
            .any(|entry| entry.text("platform.architecture").is_empty())
        {
            return BTreeSet::new();
        }
        let mut named: Vec<_> = entries
            .iter()
            .map(|entry| entry.text("platform.architecture").to_owned())
            .collect();
        let digest = manifest.text("config.digest");
        if digest.contains(':')
            && digest
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == ':')
            && let Ok(url) = manifest_url.join(&format!("../blobs/{digest}"))
            && let Ok(reply) = self.get(&url, pass).await
            && let Ok(config) = read_json(reply).await
        {
            named.push(config.text("architecture").to_owned());
        }
        let usual = |name: String| match name.as_str() {
            "" | "unknown" | "wasm" => None,
            "x86_64" | "x86-64" => Some("amd64".into()),
            "aarch64" => Some("arm64".into()),
            _ => Some(crate::text::clip(&name, 20)),
        };
        named.into_iter().filter_map(usual).collect()
    }
}

fn is_denied(reply: &Response) -> bool {
    matches!(
        reply.status(),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
    )
}

async fn read_json(mut reply: Response) -> Result<Value, String> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(|_| UNREACHABLE)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_REPLY {
            return Err(UNREADABLE.into());
        }
    }
    serde_json::from_slice(&body).map_err(|_| UNREADABLE.into())
}
