//! Sending a request until it is answered.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::error::{ApiError, ApiResult};
use super::handle::Cluster;
use super::link::Reply;
use super::request::Request;
use crate::deadline::Backoff;

/// How long a refused credential is renewed and tried again before the refusal stands.
const LOGIN_PATIENCE: Duration = Duration::from_secs(20);
const MOST_PATIENCE: Duration = Duration::from_secs(60);

impl Cluster {
    /// A reply can be lost after the write, so a retried `POST` may be told that the object exists.
    pub async fn send(&self, request: &Request) -> ApiResult<Value> {
        self.exchange(request, |reply| reply.json()).await
    }

    pub(super) async fn exchange<T>(
        &self,
        request: &Request,
        mut read: impl FnMut(Reply) -> ApiResult<T>,
    ) -> ApiResult<T> {
        match self
            .shared
            .early
            .answer(request)
            .map(|it| it.and_then(&mut read))
        {
            Some(Err(error)) if error.is_transient() => {}
            Some(answer) => return answer,
            None => {}
        }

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
            let error = match attempt.and_then(&mut read) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };

            if error.code == 401 && first_refused.get_or_insert(began).elapsed() < LOGIN_PATIENCE {
                self.deadline.run(link.renew_credentials()).await;
            } else if !error.is_transient() && !link.is_still_starting(&error) {
                return Err(error);
            }
            if began.elapsed() >= patience {
                patience = (patience * 2).min(MOST_PATIENCE);
            }

            let pause = backoff.next_pause() + error.retry_after.unwrap_or_default();
            if !self.deadline.pause(pause).await {
                return Err(error);
            }
            last_error = error;
        }
    }
}
