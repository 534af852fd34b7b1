//! Asks registries about images.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use futures::TryStreamExt;
use http::HeaderValue;
use http::header::WWW_AUTHENTICATE;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};
use serde_json::Value;
use url::Url;

use super::login::Login;
use super::reference::Image;
use crate::json::Json;
use crate::loopback::is_loopback;
use crate::text;

const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];
const LARGEST_CONFIG: usize = 4 << 20;
const USER_AGENT: &str = concat!("hubwright/", env!("CARGO_PKG_VERSION"));

/// What a registry says about an image.
pub(crate) enum Answer {
    /// What it is built for; nothing if it does not say.
    Platforms(BTreeSet<Platform>),
    Missing,
    /// Why there is no definite answer.
    Unknown(String),
}

/// In the words of a node's labels, such as `linux` and `arm64`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) struct Platform {
    /// Empty if the image does not say.
    pub os: String,
    pub architecture: String,
}

impl Platform {
    /// `None` for an attestation, and for WebAssembly, which runs anywhere.
    fn of(platform: &Value) -> Option<Self> {
        let architecture = match platform.text("architecture") {
            "" | "unknown" | "wasm" => return None,
            "x86_64" | "x86-64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Some(Self {
            os: text::clip(platform.text("os"), 20),
            architecture: text::clip(architecture, 20),
        })
    }
}

enum Problem {
    Missing,
    Denied,
    Unreachable,
    Unreadable,
    UnsafeLogin,
    Status(u16),
}

impl From<OciDistributionError> for Problem {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Error;
        use OciErrorCode as Code;

        match error {
            // Any web server says 404. A registry says which thing it does not know.
            Error::RegistryError { envelope, .. } => {
                match envelope.errors.first().map(|first| &first.code) {
                    Some(Code::ManifestUnknown | Code::NameUnknown | Code::NotFound) => {
                        Self::Missing
                    }
                    Some(Code::Denied | Code::Unauthorized) => Self::Denied,
                    Some(Code::Toomanyrequests) => Self::Status(429),
                    _ => Self::Unreadable,
                }
            }
            Error::UnauthorizedError { .. }
            | Error::AuthenticationFailure(_)
            | Error::ServerError { code: 403, .. } => Self::Denied,
            Error::ServerError { code, .. } if code != 404 => Self::Status(code),
            Error::RequestError(_) => Self::Unreachable,
            _ => Self::Unreadable,
        }
    }
}

impl From<Problem> for Answer {
    fn from(problem: Problem) -> Self {
        Self::Unknown(match problem {
            Problem::Missing => return Self::Missing,
            Problem::Denied => "access is denied with the pull secrets at hand".into(),
            Problem::Unreachable => "not reachable from here".into(),
            Problem::Unreadable => "the answer was not a registry's".into(),
            Problem::UnsafeLogin => "it asks for a login at an address that is not safe".into(),
            Problem::Status(code) => format!("the answer was HTTP {code}"),
        })
    }
}

/// As for a container runtime, only a registry on loopback may do without TLS. No proxy stands before one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Remote,
    Loopback,
    PlainLoopback,
}

/// Clients are made when first needed, since each reads the system's certificates.
#[derive(Default)]
pub(crate) struct Registries {
    remote_probe: OnceLock<Option<reqwest::Client>>,
    loopback_probe: OnceLock<Option<reqwest::Client>>,
    /// A client holds one login for each registry.
    clients: Mutex<BTreeMap<(Route, Option<Login>), Client>>,
}

impl Registries {
    /// Tries each login in turn, and then none.
    pub async fn ask(&self, image: &Image, logins: &[Login]) -> Answer {
        let route = match self.probe(image).await {
            Ok(route) => route,
            Err(problem) => return problem.into(),
        };
        for login in logins.iter().map(Some).chain([None]) {
            match self.platforms(image, route, login).await {
                Ok(platforms) => return Answer::Platforms(platforms),
                Err(Problem::Denied) => {}
                Err(problem) => return problem.into(),
            }
        }
        Problem::Denied.into()
    }

    /// Finds how the registry is reached, and checks where it sends logins, which oci-client takes on trust.
    async fn probe(&self, image: &Image) -> Result<Route, Problem> {
        let host = image.reference().resolve_registry();
        let url = Url::parse(&format!("https://{host}/v2/")).map_err(|_| Problem::Unreachable)?;
        let client = self.probe_client(&url).ok_or(Problem::Unreachable)?;

        let mut route = if is_loopback(&url) {
            Route::Loopback
        } else {
            Route::Remote
        };
        let mut reply = client.get(url).send().await;
        if reply.is_err() && route == Route::Loopback {
            route = Route::PlainLoopback;
            reply = client.get(format!("http://{host}/v2/")).send().await;
        }

        let reply = reply.map_err(|_| Problem::Unreachable)?;
        let challenge = reply.headers().get(WWW_AUTHENTICATE);
        match challenge.and_then(realm_of) {
            Some(realm) if !is_safe_realm(&realm, route) => Err(Problem::UnsafeLogin),
            _ => Ok(route),
        }
    }

    fn probe_client(&self, url: &Url) -> Option<&reqwest::Client> {
        let builder = reqwest::Client::builder().user_agent(USER_AGENT);
        let client = if is_loopback(url) {
            self.loopback_probe
                .get_or_init(|| builder.no_proxy().build().ok())
        } else {
            self.remote_probe.get_or_init(|| builder.build().ok())
        };
        client.as_ref()
    }

    fn client(&self, route: Route, login: Option<&Login>) -> Result<Client, Problem> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (route, login.cloned());
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }

        let mut config = ClientConfig {
            user_agent: USER_AGENT,
            ..ClientConfig::default()
        };
        if route == Route::PlainLoopback {
            config.protocol = ClientProtocol::Http;
        }
        if route != Route::Remote {
            // Naming a proxy that applies to nothing is the only way to turn the environment's off.
            config.http_proxy = Some("http://unused.invalid".into());
            config.no_proxy = Some("*,0.0.0.0/0,::/0".into());
        }
        let client = Client::try_from(config)?;
        clients.insert(key, client.clone());
        Ok(client)
    }

    async fn platforms(
        &self,
        image: &Image,
        route: Route,
        login: Option<&Login>,
    ) -> Result<BTreeSet<Platform>, Problem> {
        let client = self.client(route, login)?;
        let manifest = pull_manifest(&client, image, login).await?;

        let entries = manifest.items("manifests");
        if entries.is_empty() {
            let config = pull_config(&client, image, manifest.text("config.digest")).await;
            return Ok(config.iter().filter_map(Platform::of).collect());
        }
        let platforms = entries.iter().map(|entry| entry.at("platform"));
        // An entry that names no platform is for all of them.
        if platforms
            .clone()
            .any(|platform| platform.text("architecture").is_empty())
        {
            return Ok(BTreeSet::new());
        }
        Ok(platforms.filter_map(Platform::of).collect())
    }
}

async fn pull_manifest(
    client: &Client,
    image: &Image,
    login: Option<&Login>,
) -> Result<Value, Problem> {
    let auth = match login {
        Some(login) => RegistryAuth::Basic(login.user.clone(), login.password.clone()),
        None => RegistryAuth::Anonymous,
    };
    let token = client
        .auth(image.reference(), &auth, RegistryOperation::Pull)
        .await?;
    // oci-client panics on a token that cannot be a header's value.
    if token.is_some_and(|token| HeaderValue::from_str(&token).is_err()) {
        return Err(Problem::Unreadable);
    }

    let (bytes, _) = client
        .pull_manifest_raw(image.reference(), &auth, &MANIFEST_TYPES)
        .await?;
    serde_json::from_slice(&bytes).map_err(|_| Problem::Unreadable)
}

async fn pull_config(client: &Client, image: &Image, digest: &str) -> Option<Value> {
    // It becomes part of an address.
    digest.parse::<oci_spec::image::Digest>().ok()?;
    let mut blob = client
        .pull_blob_stream(image.reference(), digest)
        .await
        .ok()?;
    let mut bytes = Vec::new();
    while let Some(chunk) = blob.stream.try_next().await.ok()? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LARGEST_CONFIG {
            return None;
        }
    }
    serde_json::from_slice(&bytes).ok()
}

/// Where a challenge says to get a token.
fn realm_of(challenge: &HeaderValue) -> Option<Url> {
    let challenge = challenge.to_str().ok()?.to_lowercase();
    let (_, rest) = challenge.split_once("bearer ")?.1.split_once("realm=")?;
    Url::parse(rest.split(',').next()?.trim_matches(['"', ' '])).ok()
}

/// A password never travels in the clear, and a remote registry cannot point us at this machine.
fn is_safe_realm(realm: &Url, route: Route) -> bool {
    if is_loopback(realm) {
        route != Route::Remote
    } else {
        realm.scheme() == "https"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_sent_neither_in_the_clear_nor_from_afar_to_this_machine() {
        for (realm, route, expected) in [
            ("https://auth.example.org/token", Route::Remote, true),
            ("http://auth.example.org/token", Route::Remote, false),
            ("https://localhost/token", Route::Remote, false),
            ("http://localhost/token", Route::PlainLoopback, true),
        ] {
            let challenge = format!(r#"Bearer service="a", Realm="{realm}",scope="b""#);
            let realm = realm_of(&challenge.parse().unwrap()).unwrap();
            assert_eq!(is_safe_realm(&realm, route), expected, "{realm}");
        }
    }
}
