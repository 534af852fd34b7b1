//! The wire to one API server: single attempts, credentials, and keeping track of outages.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, DATE, RETRY_AFTER, USER_AGENT, WARNING};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::error::{ApiError, ApiResult};
use super::kubeconfig::Endpoint;
use super::request::Request;
use super::sync::lock;
use super::throttle::Throttle;
use crate::event::{Event, Events};

/// No list page or object comes near this; a server that sends more is cut off.
pub(super) const MAX_REPLY_BYTES: usize = 256 << 20;
/// A lone failed request is not an outage; failing for this long without a success is.
const OUTAGE_AFTER: Duration = Duration::from_secs(1);
/// A restarted server may deny or miss things for a moment, until its caches fill.
const START_UP: Duration = Duration::from_secs(5);

pub(super) struct Reply {
    pub body: Vec<u8>,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json(&self) -> ApiResult<Value> {
        serde_json::from_slice(&self.body)
            .map_err(|error| ApiError::unanswered(format!("unreadable reply: {error}")))
    }
}

#[derive(Default)]
struct Health {
    failing_since: Option<Instant>,
    answered_at: Option<Instant>,
    outage: Option<String>,
    recovered_at: Option<Instant>,
}

pub(super) struct Link {
    pub endpoint: Endpoint,
    pub events: Events,
    client: Mutex<kube::Client>,
    renewed_at: tokio::sync::Mutex<Instant>,
    health: Mutex<Health>,
    pub throttle: Throttle,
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
            clock_offset: AtomicI64::new(0),
        }
    }

    pub fn client(&self) -> kube::Client {
        lock(&self.client).clone()
    }

    /// One attempt. `patience` bounds each silence, not the whole, so a large reply on a slow line still arrives.
    pub async fn fetch(&self, request: &Request, patience: Duration) -> ApiResult<Reply> {
        let turn = self
            .throttle
            .enter(request.body.as_ref().map_or(0, |(_, body)| body.len()))
            .await;
        let reply = async {
            let (head, body) = self.open(request, patience).await?.into_parts();
            let warnings = head
                .headers
                .get_all(WARNING)
                .iter()
                .map(|header| warning_text(header.as_bytes()))
                .collect();
            Ok(Reply {
                body: read_body(body, patience).await?,
                warnings,
            })
        }
        .await;
        turn.leave(
            reply
                .as_ref()
                .is_err_and(|error: &ApiError| error.code == 429),
        );
        reply
    }

    /// Sends the request and returns a successful response with its body unread.
    pub async fn open(
        &self,
        request: &Request,
        patience: Duration,
    ) -> ApiResult<http::Response<Body>> {
        let began = Instant::now();
        let response = self.open_unrecorded(request, patience).await;
        let outcome = response
            .as_ref()
            .map_or_else(|error| error.code, |response| response.status().as_u16());
        let message = format!(
            "{} {} {outcome} {}ms",
            request.method,
            request.path,
            began.elapsed().as_millis()
        );
        self.events.emit(Event::Trace { level: 6, message });
        self.record(request, began, response.as_ref().err());
        response
    }

    async fn open_unrecorded(
        &self,
        request: &Request,
        patience: Duration,
    ) -> ApiResult<http::Response<Body>> {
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
        let built = builder
            .body(Body::from(body))
            .map_err(|error| ApiError::from_reply(400, error.to_string().as_bytes()))?;
        let client = self.client();
        let response = match timeout(patience, client.send(built))
            .await
            .map_err(|_| silence(patience))?
        {
            Ok(response) => response,
            Err(kube::Error::Auth(_)) => {
                return Err(ApiError::from_reply(
                    401,
                    b"the credentials could not be renewed",
                ));
            }
            Err(error) => return Err(transport(&error)),
        };
        let headers = response.headers();
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if let Some(date) = header(DATE).and_then(|date| {
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(date)
                .ok()
        }) {
            // The header has whole seconds and is late by the reply's travel, so a small difference is no skew.
            let offset = date.as_second() - Timestamp::now().as_second();
            self.clock_offset
                .store(if offset.abs() > 2 { offset } else { 0 }, Ordering::Relaxed);
        }
        if response.status().is_success() {
            return Ok(response);
        }
        let retry_after = header(RETRY_AFTER).and_then(|seconds| seconds.parse::<u16>().ok());
        let code = response.status().as_u16();
        let error = ApiError::from_reply(code, &read_body(response.into_body(), patience).await?);
        Err(ApiError {
            retry_after: retry_after.map(|seconds| Duration::from_secs(seconds.into())),
            ..error
        })
    }

    fn record(&self, request: &Request, began: Instant, error: Option<&ApiError>) {
        // Other paths may be passed on to an aggregated API or a kubelet, which can fail by itself.
        let is_own = (request.path.starts_with("/api/") || request.path.starts_with("/apis/apps/"))
            && !request.path.contains("/log?")
            && !request.path.contains("/proxy/");
        let mut health = lock(&self.health);
        match error {
            Some(error)
                if error.is_transient() && error.code != 0 && (error.code == 429 || !is_own) => {}
            // A request that hung while others were answered is no sign of an outage.
            Some(error)
                if error.is_transient() && health.answered_at.is_some_and(|at| at > began) => {}
            Some(error) if error.is_transient() => {
                if health
                    .failing_since
                    .get_or_insert_with(Instant::now)
                    .elapsed()
                    >= OUTAGE_AFTER
                    && health.outage.is_none()
                {
                    health.outage = Some(error.message.clone());
                    self.events.emit(Event::OutageBegan {
                        reason: error.message.clone(),
                    });
                }
            }
            _ => {
                health.answered_at = Some(Instant::now());
                if let (Some(since), Some(_)) = (health.failing_since.take(), health.outage.take())
                {
                    health.recovered_at = Some(Instant::now());
                    self.events.emit(Event::OutageEnded {
                        lasted: since.elapsed(),
                    });
                }
            }
        }
    }

    pub fn outage(&self) -> Option<String> {
        lock(&self.health).outage.clone()
    }

    pub fn is_still_starting(&self, error: &ApiError) -> bool {
        let doubtful = error.is_forbidden() || (error.is_not_found() && error.reason.is_empty());
        doubtful
            && lock(&self.health)
                .recovered_at
                .is_some_and(|at| at.elapsed() < START_UP)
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
        if let Ok(client) = self.endpoint.reread().client().await {
            *lock(&self.client) = client;
        }
        *renewed_at = Instant::now();
    }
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
    ApiError::unanswered(format!("no answer within {}s", patience.as_secs()))
}

/// The outer errors only name layers of the client; the innermost says what happened.
pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> ApiError {
    let innermost = std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error);
    let names_lookup = std::iter::successors(Some(error), |error| error.source())
        .any(|error| error.to_string() == "dns error");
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
