//! Getting one file over HTTP, with retries.

use std::cell::OnceCell;
use std::path::Path;
use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder, Response, redirect};
use url::Url;

use super::address::shown;
use super::error::invalid;
use super::file;
use super::run::RunContext;
use crate::deadline::Backoff;
use crate::event::Event;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::loopback::is_loopback;
use crate::manifest::{self, MAX_BYTES, too_large};

const ATTEMPTS: u32 = 5;

/// Clients are made when first needed, since each reads the system's certificates.
pub(super) struct Http<'a> {
    ca_file: Option<&'a Path>,
    run: &'a dyn RunContext,
    for_loopback: OnceCell<Client>,
    for_others: OnceCell<Client>,
}

impl<'a> Http<'a> {
    pub fn new(ca_file: Option<&'a Path>, run: &'a dyn RunContext) -> Self {
        Self {
            ca_file,
            run,
            for_loopback: OnceCell::new(),
            for_others: OnceCell::new(),
        }
    }

    pub async fn get(&self, url: &Url) -> Result<Vec<u8>> {
        let client = self.client_for(url)?;
        let deadline = self.run.deadline();
        self.run.events().emit(Event::Trace {
            level: 1,
            message: format!("downloading {}", shown(url)),
        });

        let mut backoff = Backoff::up_to(Duration::from_secs(4));
        let mut attempts = 0;
        loop {
            attempts += 1;
            let problem = match deadline.run(attempt(client, url)).await {
                Some(Ok(Some(bytes))) => return Ok(bytes),
                Some(Ok(None)) => return Err(too_large(&shown(url))),
                Some(Err(problem)) => problem,
                None => {
                    let message = format!("The deadline passed while downloading {}.", shown(url));
                    return Err(Failure::new(Exit::Deadline, message));
                }
            };
            let pause = backoff.next_pause() * 4 + problem.retry_after;
            if !problem.is_transient() || attempts == ATTEMPTS || !deadline.pause(pause).await {
                return Err(problem.explain(url));
            }
        }
    }

    fn client_for(&self, url: &Url) -> Result<&Client> {
        let cell = if is_loopback(url) {
            &self.for_loopback
        } else {
            &self.for_others
        };
        if let Some(client) = cell.get() {
            return Ok(client);
        }

        let roots = self
            .ca_file
            .map(certificates)
            .transpose()?
            .unwrap_or_default();
        let client = builder(url)
            .tls_certs_merge(roots.clone())
            .build()
            // A bare container has no system roots at all.
            .or_else(|_| builder(url).tls_certs_only(roots).build())
            .map_err(|error| {
                Failure::bad_input(format!("Cannot download: {}.", root_cause(error)))
            })?;
        Ok(cell.get_or_init(|| client))
    }
}

fn certificates(path: &Path) -> Result<Vec<Certificate>> {
    let name = path.to_string_lossy();
    let bytes = file::read(path)?;
    match Certificate::from_pem_bundle(manifest::decode(&name, &bytes)?.as_bytes()) {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(invalid(&name, "it holds no PEM certificate")),
    }
}

fn builder(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("hubwright/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(30))
        .redirect(redirect::Policy::custom(follow_redirect));
    if is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    }
}

pub(crate) fn follow_redirect(redirect: redirect::Attempt<'_>) -> redirect::Action {
    let was_secure = redirect
        .previous()
        .iter()
        .any(|url| url.scheme() == "https");
    if was_secure && redirect.url().scheme() != "https" {
        redirect.error("it redirects from https to plain http")
    } else if redirect.previous().len() > 10 {
        redirect.error("it redirects more than 10 times")
    } else {
        redirect.follow()
    }
}

/// `None` past the limit of size.
async fn attempt(client: &Client, url: &Url) -> Result<Option<Vec<u8>>, Problem> {
    let mut response = client.get(url.clone()).send().await?;
    if !response.status().is_success() {
        return Err(Problem::of_response(&response));
    }

    let announced = response.content_length().unwrap_or(0);
    let mut bytes = Vec::new();
    while announced <= MAX_BYTES as u64 && bytes.len() <= MAX_BYTES {
        match response.chunk().await? {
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

/// Why one attempt failed.
struct Problem {
    cause: Cause,
    reason: String,
    retry_after: Duration,
}

enum Cause {
    Status(u16),
    Certificate,
    Redirect,
    NoAnswer,
}

impl From<reqwest::Error> for Problem {
    fn from(error: reqwest::Error) -> Self {
        let is_redirect = error.is_redirect();
        let reason = root_cause(error);
        let cause = if is_redirect {
            Cause::Redirect
        } else if reason.contains("certificate") {
            Cause::Certificate
        } else {
            Cause::NoAnswer
        };
        Self {
            cause,
            reason,
            retry_after: Duration::ZERO,
        }
    }
}

impl Problem {
    fn of_response(response: &Response) -> Self {
        let header = response.headers().get("retry-after");
        let seconds = header.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        Self {
            cause: Cause::Status(response.status().as_u16()),
            reason: format!("the server answers {}", response.status()),
            retry_after: Duration::from_secs(seconds.unwrap_or(0).min(60)),
        }
    }

    fn is_transient(&self) -> bool {
        matches!(
            self.cause,
            Cause::NoAnswer | Cause::Status(408 | 429 | 500..)
        )
    }

    fn explain(&self, url: &Url) -> Failure {
        let fix = match self.cause {
            Cause::Status(401 | 403) => {
                "It needs a login. Download it yourself, and name the file."
            }
            Cause::Status(404 | 410) => "Check the address, and the version in it.",
            Cause::Certificate => {
                "If the server or a proxy has a private CA, add --source-ca-file FILE."
            }
            _ => {
                "Behind a proxy, set HTTPS_PROXY. \
                In a closed network, use --source-mirror (see hubwright mirror --help)."
            }
        };
        let cause = format!("Cannot download {}.", shown(url));
        let finding = Finding::certain(FindingId::DownloadFailed, cause)
            .evidence(&self.reason)
            .fix(fix);
        Failure::from_finding(Exit::BadInput, finding)
    }
}
