//! The wire to one API server: single attempts, credentials, and keeping track of outages.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_TYPE, DATE, RETRY_AFTER, USER_AGENT, WARNING};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::confinement::Confinement;
use super::error::{ApiError, ApiResult};
use super::kubeconfig::Endpoint;
use super::outage::Health;
use super::page;
use super::request::Request;
use super::sync::lock;
use super::throttle::{Reception, Throttle};
use crate::event::{Event, Events};

/// No list page or object comes near this; a server that sends more is cut off.
pub(super) const MAX_REPLY_BYTES: usize = 256 << 20;
/// The client panics if the server's own path and this one together pass 64 KiB.
const LONGEST_PATH: usize = 60_000;

#[derive(Clone)]
pub(super) struct Reply {
    pub body: Vec<u8>,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json(&self) -> ApiResult<Value> {
        serde_json::from_slice(&self.body).map_err(|error| unreadable(&error))
    }

    /// For a page of a list: hands each item to `take`, and returns the list's `metadata`.
    pub fn items(&self, take: &mut dyn FnMut(Value)) -> ApiResult<Value> {
        page::read(&self.body, take).map_err(|error| unreadable(&error))
    }
}

fn unreadable(error: &serde_json::Error) -> ApiError {
    ApiError::unanswered(format!("unreadable reply: {error}"))
}

pub(super) struct Link {
    pub endpoint: Endpoint,
    pub events: Events,
    client: Mutex<kube::Client>,
    renewed_at: tokio::sync::Mutex<Instant>,
    health: Mutex<Health>,
    pub throttle: Throttle,
    pub confinement: OnceLock<Arc<Confinement>>,
    /// Seconds by which the server's clock is ahead of ours.
    clock_offset: AtomicI64,
}

impl Link {
    pub fn new(endpoint: Endpoint, client: kube::Client, events: Events) -> Self {
        Self {
            endpoint,
            events,
            client: Mutex::new(client),
            renewed_at: tokio::sync::Mutex::new(Instant::now()),
            health: Mutex::default(),
            throttle: Throttle::new(),
            confinement: OnceLock::new(),
            clock_offset: AtomicI64::new(0),
        }
    }

    pub fn client(&self) -> kube::Client {
        lock(&self.client).clone()
    }

    /// One attempt. `patience` bounds each silence, not the whole, so a large reply on a slow line still arrives.
    pub async fn fetch(&self, request: &Request, patience: Duration) -> ApiResult<Reply> {
        let patience = self.endpoint.request_timeout().unwrap_or(patience);
        let turn = self.throttle.enter(request.body_size()).await;
        let reply = self.read_whole(request, patience).await;
        match &reply {
            Err(error) if error.code == 429 => turn.leave(Reception::PushedBack),
            _ => turn.leave(Reception::Served),
        }
        match (reply, self.confinement.get()) {
            (Err(error), Some(confinement)) => confinement.answer(request, error),
            (reply, _) => reply,
        }
    }

    async fn read_whole(&self, request: &Request, patience: Duration) -> ApiResult<Reply> {
        let (head, body) = self.open(request, patience).await?.into_parts();
        let warnings = head.headers.get_all(WARNING).iter();
        Ok(Reply {
            warnings: warnings.map(|it| warning_text(it.as_bytes())).collect(),
            body: read_body(body, patience).await?,
        })
    }

    /// Sends the request and returns a successful response with its body unread.
    pub async fn open(
        &self,
        request: &Request,
        patience: Duration,
    ) -> ApiResult<http::Response<Body>> {
        let began = Instant::now();
        let patience = self.endpoint.request_timeout().unwrap_or(patience);
        let response = self.send(request, patience).await;

        let code = match &response {
            Ok(response) => response.status().as_u16(),
            Err(error) => error.code,
        };
        let millis = began.elapsed().as_millis();
        let message = format!("{} {} {code} {millis}ms", request.method, request.path);
        self.events.emit(Event::Trace { level: 6, message });

        let mut health = lock(&self.health);
        if let Some(event) = health.record(&request.path, began, response.as_ref().err()) {
            self.events.emit(event);
        }
        response
    }

    async fn send(&self, request: &Request, patience: Duration) -> ApiResult<http::Response<Body>> {
        let client = self.client();
        let response = match timeout(patience, client.send(to_http(request)?)).await {
            Ok(Ok(response)) => response,
            Ok(Err(kube::Error::Auth(_))) => {
                return Err(ApiError::from_reply(
                    401,
                    b"the credentials could not be renewed",
                ));
            }
            Ok(Err(error)) => return Err(transport(&error)),
            Err(_) => return Err(silence(patience)),
        };
        self.note_server_time(response.headers());
        if response.status().is_success() {
            return Ok(response);
        }

        let (head, body) = response.into_parts();
        let mut error =
            ApiError::from_reply(head.status.as_u16(), &read_body(body, patience).await?);
        error.retry_after = retry_after(&head.headers);
        Err(error)
    }

    fn note_server_time(&self, headers: &HeaderMap) {
        let Some(date) = headers.get(DATE) else {
            return;
        };
        if let Ok(date) = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date) {
            // The header has whole seconds and is late by the reply's travel, so a small difference is no skew.
            let offset = date.as_second() - Timestamp::now().as_second();
            let skew = if offset.abs() > 2 { offset } else { 0 };
            self.clock_offset.store(skew, Ordering::Relaxed);
        }
    }

    pub fn outage(&self) -> Option<String> {
        lock(&self.health).outage.clone()
    }

    pub fn since_recovery(&self) -> Option<Duration> {
        lock(&self.health).since_recovery()
    }

    pub fn is_still_starting(&self, error: &ApiError) -> bool {
        let doubtful = error.is_forbidden() || (error.is_not_found() && error.reason.is_empty());
        doubtful && lock(&self.health).has_just_recovered()
    }

    pub fn server_time(&self) -> Timestamp {
        let offset = SignedDuration::from_secs(self.clock_offset.load(Ordering::Relaxed));
        Timestamp::now()
            .checked_add(offset)
            .unwrap_or_else(|_| Timestamp::now())
    }

    /// Reads the kubeconfig again and reruns its plugin, once for all the requests that were refused together.
    pub async fn renew_credentials(&self) {
        let mut renewed_at = self.renewed_at.lock().await;
        if renewed_at.elapsed() < Duration::from_millis(500) {
            return;
        }
        if let Ok(client) = self.endpoint.renewed_client().await {
            *lock(&self.client) = client;
        }
        *renewed_at = Instant::now();
    }
}

fn to_http(request: &Request) -> ApiResult<http::Request<Body>> {
    if request.path.len() > LONGEST_PATH {
        return Err(ApiError::from_reply(400, b"the request's URL is too long"));
    }
    let mut builder = http::Request::builder()
        .method(request.method.clone())
        .uri(&request.path)
        .header(ACCEPT, request.accept)
        .header(USER_AGENT, concat!("hubwright/", env!("CARGO_PKG_VERSION")));
    let mut body = Vec::new();
    if let Some((content_type, bytes)) = &request.body {
        builder = builder.header(CONTENT_TYPE, *content_type);
        body.clone_from(bytes);
    }
    builder
        .body(Body::from(body))
        .map_err(|error| ApiError::from_reply(400, error.to_string().as_bytes()))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds: u16 = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

/// The next piece of a body, or `None` at its end.
pub(super) async fn read_chunk(
    body: &mut Body,
    patience: Duration,
    into: &mut Vec<u8>,
) -> ApiResult<Option<()>> {
    let Some(frame) = timeout(patience, body.frame())
        .await
        .map_err(|_| silence(patience))?
    else {
        return Ok(None);
    };
    if let Some(data) = frame.map_err(|error| transport(&error))?.data_ref() {
        into.extend_from_slice(data);
    }
    if into.len() > MAX_REPLY_BYTES {
        return Err(ApiError::from_reply(
            413,
            b"the reply is larger than 256 MiB",
        ));
    }
    Ok(Some(()))
}

async fn read_body(mut body: Body, patience: Duration) -> ApiResult<Vec<u8>> {
    let mut bytes = Vec::new();
    while read_chunk(&mut body, patience, &mut bytes).await?.is_some() {}
    Ok(bytes)
}

fn silence(patience: Duration) -> ApiError {
    ApiError::unanswered(format!("no answer within {patience:?}"))
}

/// The outer errors only name layers of the client; the innermost says what happened.
pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> ApiError {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let innermost = chain.clone().last().unwrap_or(error);
    let names_lookup = chain.into_iter().any(|it| it.to_string() == "dns error");
    ApiError::unanswered(if names_lookup {
        format!("dns error: {innermost}")
    } else {
        innermost.to_string()
    })
}

/// The text of a header such as `299 - "spec.x is deprecated"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let quoted = header.splitn(3, ' ').nth(2).unwrap_or(&header);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
}
