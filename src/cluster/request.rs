//! One request to the API server, and sending it until it is answered.

use std::time::Duration;

use http::Method;
use serde_json::Value;
use tokio::time::Instant;

use super::link::Reply;
use super::{ApiError, ApiResult, Cluster};
use crate::deadline::Backoff;

/// How long a refused credential is renewed and tried again before the refusal stands.
const LOGIN_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Request {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) accept: &'static str,
    pub(super) body: Option<(&'static str, Vec<u8>)>,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            accept: "application/json, */*",
            body: None,
        }
    }

    pub fn post(path: String, body: &Value) -> Self {
        Self::with_body(Method::POST, path, "application/json", body)
    }

    pub fn put(path: String, body: &Value) -> Self {
        Self::with_body(Method::PUT, path, "application/json", body)
    }

    pub(super) fn with_body(
        method: Method,
        path: String,
        content_type: &'static str,
        body: &Value,
    ) -> Self {
        Self {
            method,
            body: Some((content_type, body.to_string().into_bytes())),
            ..Self::get(path)
        }
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.path
            .push(if self.path.contains('?') { '&' } else { '?' });
        self.path.push_str(
            &url::form_urlencoded::Serializer::new(String::new())
                .append_pair(key, value)
                .finish(),
        );
        self
    }

    pub(super) fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn dry_run(self, dry_run: bool) -> Self {
        if dry_run {
            self.query("dryRun", "All")
        } else {
            self
        }
    }

    /// How long the server may stay silent at first. A write may sit behind a webhook, which gets ten seconds,
    /// and a large one, such as a CRD, keeps a small server busy for long. Sending it again would only add to that.
    fn patience(&self) -> Duration {
        Duration::from_secs(
            self.body
                .as_ref()
                .map_or(5, |(_, body)| (12 + body.len() as u64 / 10_000).min(60)),
        )
    }
}

impl Cluster {
    /// A reply can be lost after the write, so a retried `POST` may be told that the object exists.
    pub async fn send(&self, request: &Request) -> ApiResult<Value> {
        self.exchange(request, |reply| reply.json()).await
    }

    pub(super) async fn exchange<T>(
        &self,
        request: &Request,
        read: impl Fn(Reply) -> ApiResult<T>,
    ) -> ApiResult<T> {
        let link = &self.shared.link;
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        let mut patience = request.patience();
        let mut first_refused = None;
        let mut last_error = ApiError::unanswered("no answer before the deadline");
        loop {
            let began = Instant::now();
            let Some(attempt) = self.deadline.run(link.fetch(request, patience)).await else {
                return Err(last_error);
            };
            let error = match attempt.and_then(&read) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            if error.code == 401 && first_refused.get_or_insert(began).elapsed() < LOGIN_PATIENCE {
                self.deadline.run(link.renew_credentials()).await;
            } else if !error.is_transient() && !link.is_still_starting(&error) {
                return Err(error);
            }
            if began.elapsed() >= patience {
                patience = (patience * 2).min(Duration::from_secs(60));
            }
            if !self
                .deadline
                .pause(backoff.next_pause() + error.retry_after.unwrap_or_default())
                .await
            {
                return Err(error);
            }
            last_error = error;
        }
    }
}
