//! Downloads, with retries, digests, a cache and mirrors.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures::future::try_join_all;
use reqwest::{Certificate, Client, redirect};
use sha2::{Digest, Sha256};
use url::Url;

use super::folder::{Choice, Files, Folder, confined, read_file, write_file};
use super::mirror::{self, Place};
use super::{RenderEnv, archive, invalid};
use crate::deadline::Backoff;
use crate::event::Event;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::{MAX_BYTES, too_large};

const ATTEMPTS: u32 = 5;

type Bytes = Rc<Vec<u8>>;

#[derive(Default)]
pub(crate) struct Downloads {
    /// An address or a folder to read from instead.
    pub mirror: Option<String>,
    pub ca_file: Option<PathBuf>,
    /// A folder to fill as a mirror.
    pub save_to: Option<PathBuf>,
}

pub(super) struct Downloader<'a> {
    pub options: &'a Downloads,
    host: &'a dyn RenderEnv,
    /// Without and with proxies.
    clients: [OnceCell<Client>; 2],
    /// Several components often draw on one archive.
    seen: RefCell<HashMap<Url, Bytes>>,
    pub read: RefCell<Vec<String>>,
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// What `sha256sum FILES | sha256sum` prints, with the files in byte order.
pub(super) fn contents_digest(files: &Files) -> String {
    sha256(
        files
            .iter()
            .map(|(path, bytes)| format!("{}  {path}\n", sha256(bytes)))
            .collect::<String>()
            .as_bytes(),
    )
}

/// The address without the parts that may hold credentials.
pub(super) fn shown(url: &Url) -> String {
    let port = url
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    format!(
        "{}://{}{port}{}",
        url.scheme(),
        url.host_str().unwrap_or_default(),
        url.path()
    )
}

pub(super) fn parse_url(address: &str) -> Result<Url> {
    let url = Url::parse(address)
        .map_err(|error| Failure::bad_input(format!("An address is not valid: {error}.")))?;
    crate::redact::remember_address(&url);
    match url.scheme() {
        "http" | "https" | "oci" => Ok(url),
        _ => Err(invalid(
            &shown(&url),
            "only https, http and oci addresses are read",
        )),
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// Passes if no digest is expected, or one of `actual` is it.
pub(super) fn verify(what: &str, expected: Option<&str>, actual: &[String]) -> Result<()> {
    let Some(expected) =
        expected.map(|digest| digest.trim_start_matches("sha256:").to_ascii_lowercase())
    else {
        return Ok(());
    };
    if actual.contains(&expected) {
        return Ok(());
    }
    let finding = Finding::certain("digest-mismatch", format!("{what} is not what its sha256 says."))
        .evidence(format!("expected {expected}"))
        .evidence(format!("found    {}", actual.first().map_or("", String::as_str)))
        .fix("It was changed or damaged, at its source or in a mirror. Find out why before you trust the new digest.");
    Err(Failure::from_finding(Exit::BadInput, finding))
}

fn cache_file(url: &Url) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let cache = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    Some(
        cache
            .join("hubwright/downloads")
            .join(sha256(url.as_str().as_bytes())),
    )
}

/// How to get a file that is in no mirror or cache.
pub(super) type Origin<'a> =
    &'a dyn Fn(Url) -> futures::future::LocalBoxFuture<'a, Result<Vec<u8>>>;

impl<'a> Downloader<'a> {
    pub fn new(options: &'a Downloads, host: &'a dyn RenderEnv) -> Self {
        Self {
            options,
            host,
            clients: Default::default(),
            seen: RefCell::default(),
            read: RefCell::default(),
        }
    }

    pub async fn file(
        &self,
        url: &Url,
        digest: Option<&str>,
        origin: Option<Origin<'_>>,
    ) -> Result<Bytes> {
        let check = |fetched: &[Bytes]| {
            let bytes = fetched.first().cloned().unwrap_or_default();
            verify(&shown(url), digest, &[sha256(&bytes)]).map(|()| bytes)
        };
        self.checked(std::slice::from_ref(url), digest.is_some(), origin, &check)
            .await
    }

    /// The chosen files of an archive. The digest may be of them, or of the archive itself.
    pub async fn archive(
        &self,
        url: &Url,
        patterns: &[String],
        digest: Option<&str>,
    ) -> Result<Folder> {
        let (choice, label) = (Choice::new(patterns)?, shown(url));
        let check = |fetched: &[Bytes]| {
            let bytes = fetched.first().cloned().unwrap_or_default();
            let files = archive::unpack(&label, &bytes, &|path| choice.takes(path))?;
            verify(&label, digest, &[contents_digest(&files), sha256(&bytes)])?;
            Ok(Folder::in_memory(&label, files))
        };
        self.checked(std::slice::from_ref(url), digest.is_some(), None, &check)
            .await
    }

    /// The named files under one address.
    pub async fn folder(
        &self,
        base: &Url,
        names: &[String],
        digest: Option<&str>,
    ) -> Result<Folder> {
        let label = shown(base).trim_end_matches('/').to_owned();
        let mut urls = Vec::new();
        for name in names {
            if name.contains(['*', '?', '!']) || confined(name.as_ref()).as_ref() != Some(name) {
                return Err(invalid(
                    name,
                    "files under a url must be named one by one, and lie below it",
                ));
            }
            let mut url = base.clone();
            url.set_path(&format!("{}/{name}", base.path().trim_end_matches('/')));
            urls.push(url);
        }
        let check = |fetched: &[Bytes]| {
            let files = names
                .iter()
                .cloned()
                .zip(fetched.iter().map(|bytes| bytes.to_vec().into()))
                .collect();
            verify(&label, digest, &[contents_digest(&files)])
                .map(|()| Folder::in_memory(&label, files))
        };
        self.checked(&urls, digest.is_some(), None, &check).await
    }

    /// Only what has a digest is cached, since nothing else can show that a copy is still right.
    async fn checked<T>(
        &self,
        urls: &[Url],
        pinned: bool,
        origin: Option<Origin<'_>>,
        check: &dyn Fn(&[Bytes]) -> Result<T>,
    ) -> Result<T> {
        let cached = urls.iter().map(|url| {
            read_file(&cache_file(url).filter(|_| pinned)?)
                .ok()
                .map(Rc::new)
        });
        let cached = cached
            .collect::<Option<Vec<_>>>()
            .and_then(|fetched| Some((check(&fetched).ok()?, fetched)));
        let (checked, fetched) = match cached {
            Some(found) => found,
            None => {
                let fetched =
                    try_join_all(urls.iter().map(|url| self.fetch(url, pinned, origin))).await?;
                let checked = check(&fetched)?;
                for (url, bytes) in urls.iter().zip(&fetched).filter(|_| pinned) {
                    // A home that cannot be written costs only the next download.
                    let _ = cache_file(url).map(|file| write_file(&file, bytes));
                }
                (checked, fetched)
            }
        };
        for (url, bytes) in urls.iter().zip(&fetched) {
            if let Some(file) = self
                .options
                .save_to
                .as_ref()
                .map(|folder| mirror::file(folder, url))
                .transpose()?
            {
                write_file(&file, bytes)?;
            }
            self.read.borrow_mut().push(shown(url));
        }
        Ok(checked)
    }

    async fn fetch(&self, url: &Url, pinned: bool, origin: Option<Origin<'_>>) -> Result<Bytes> {
        if let Some(bytes) = self.seen.borrow().get(url) {
            return Ok(bytes.clone());
        }
        let fill_it = |failure: Failure| {
            failure.fix(
                "Fill the mirror on a connected machine:\n  hubwright mirror SOURCE --to FOLDER",
            )
        };
        let bytes = match (
            self.options
                .mirror
                .as_ref()
                .map(|mirror| mirror::place(mirror, url))
                .transpose()?,
            origin,
        ) {
            (Some(Place::Disk(file)), _) => read_file(&file).map_err(fill_it)?,
            (Some(Place::Web(mirrored)), _) => self.get(&mirrored).await?,
            (None, Some(origin)) => origin(url.clone()).await?,
            (None, None) if url.scheme() == "http" && !pinned && !is_loopback(url) => {
                return Err(invalid(
                    &shown(url),
                    "anyone on the way can change what comes over plain http",
                )
                .fix("Use https, or give its sha256."));
            }
            (None, None) => self.get(url).await?,
        };
        Ok(self
            .seen
            .borrow_mut()
            .entry(url.clone())
            .or_insert(Rc::new(bytes))
            .clone())
    }

    async fn get(&self, url: &Url) -> Result<Vec<u8>> {
        let (client, deadline) = (self.client(!is_loopback(url))?, self.host.deadline());
        self.host.events().emit(Event::Trace {
            level: 1,
            message: format!("downloading {}", shown(url)),
        });
        let mut backoff = Backoff::up_to(Duration::from_secs(4));
        let mut attempts = 0;
        loop {
            attempts += 1;
            let refusal = match deadline.run(attempt(client, url)).await {
                Some(Ok(Some(bytes))) => return Ok(bytes),
                Some(Ok(None)) => return Err(too_large(&shown(url))),
                Some(Err(refusal)) => refusal,
                None => {
                    return Err(Failure::new(
                        Exit::Deadline,
                        format!("The deadline passed while downloading {}.", shown(url)),
                    ));
                }
            };
            let pause = backoff.next_pause() * 4 + refusal.retry_after;
            if !refusal.may_pass() || attempts == ATTEMPTS || !deadline.pause(pause).await {
                return Err(refusal.explain(url));
            }
        }
    }

    fn client(&self, proxied: bool) -> Result<&Client> {
        let [direct, with_proxies] = &self.clients;
        let cell = if proxied { with_proxies } else { direct };
        if let Some(client) = cell.get() {
            return Ok(client);
        }
        let mut extra = Vec::new();
        if let Some(file) = &self.options.ca_file {
            let parsed = Certificate::from_pem_bundle(&read_file(file)?)
                .ok()
                .filter(|found| !found.is_empty());
            extra = parsed
                .ok_or_else(|| invalid(&file.to_string_lossy(), "it holds no PEM certificate"))?;
        }
        let built = http_client(proxied, extra);
        let client = built.map_err(|error| {
            Failure::bad_input(format!("Cannot download: {}.", root_cause(error)))
        })?;
        Ok(cell.get_or_init(|| client))
    }
}

pub(crate) fn http_client(proxied: bool, extra_roots: Vec<Certificate>) -> reqwest::Result<Client> {
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("hubwright/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(30))
            .redirect(redirect::Policy::custom(follow));
        if proxied { builder } else { builder.no_proxy() }
    };
    // A bare container has no system roots at all.
    builder()
        .tls_certs_merge(extra_roots.clone())
        .build()
        .or_else(|_| builder().tls_certs_only(extra_roots).build())
}

fn follow(redirect: redirect::Attempt<'_>) -> redirect::Action {
    if redirect.url().scheme() != "https"
        && redirect
            .previous()
            .iter()
            .any(|url| url.scheme() == "https")
    {
        redirect.error("it redirects from https to plain http")
    } else if redirect.previous().len() > 10 {
        redirect.error("it redirects more than 10 times")
    } else {
        redirect.follow()
    }
}

struct Refusal {
    /// 0 when no answer came.
    status: u16,
    reason: String,
    retry_after: Duration,
}

/// `None` past the limit of size.
async fn attempt(client: &Client, url: &Url) -> Result<Option<Vec<u8>>, Refusal> {
    let unanswered = |error| Refusal {
        status: 0,
        reason: root_cause(error),
        retry_after: Duration::ZERO,
    };
    let mut response = client.get(url.clone()).send().await.map_err(unanswered)?;
    let status = response.status();
    if !status.is_success() {
        let seconds = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0).min(60));
        return Err(Refusal {
            status: status.as_u16(),
            reason: format!("the server answers {status}"),
            retry_after,
        });
    }
    let announced = response.content_length().unwrap_or(0);
    let mut bytes = Vec::new();
    while announced <= MAX_BYTES as u64 && bytes.len() <= MAX_BYTES {
        match response.chunk().await.map_err(unanswered)? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(Some(bytes)),
        }
    }
    Ok(None)
}

fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url())
        .root_cause()
        .to_string()
}

impl Refusal {
    fn may_pass(&self) -> bool {
        match self.status {
            0 => !self.reason.contains("certificate") && !self.reason.contains("redirects"),
            status => matches!(status, 408 | 429 | 500..),
        }
    }

    fn explain(&self, url: &Url) -> Failure {
        let fix = match self.status {
            401 | 403 => "It needs a login. Download it yourself, and name the file.",
            404 | 410 => "Check the address, and the version in it.",
            _ if self.reason.contains("certificate") => {
                "If the server or a proxy has a private CA, add --source-ca-file FILE."
            }
            _ => {
                "Behind a proxy, set HTTPS_PROXY. In a closed network, use --source-mirror (see hubwright mirror --help)."
            }
        };
        let finding = Finding::certain(
            "download-failed",
            format!("Cannot download {}.", shown(url)),
        );
        Failure::from_finding(Exit::BadInput, finding.evidence(&self.reason).fix(fix))
    }
}
