//! Keeps a picture of one kind up to date. Nothing that a server sends, or fails to send, ends it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch::Sender;
use tokio::time::{Instant, sleep, timeout_at};

use super::cache::WatchCache;
use super::error::{ApiError, ApiResult};
use crate::deadline::Backoff;
use crate::manifest::Json;

/// A watch that has gone silent looks like a quiet one, so each is short at first and longer while nothing happens.
const SHORTEST_WATCH: Duration = Duration::from_secs(8);
const LONGEST_WATCH: Duration = Duration::from_secs(60);
const OVERDUE: Duration = Duration::from_secs(2);
const LIST_AGAIN_AFTER: Duration = Duration::from_secs(240);
/// Where watching is forbidden.
const POLL: Duration = Duration::from_secs(1);

/// Where a watch gets its objects. Tests script one.
pub(crate) trait Feed: Send + Sync + 'static {
    type Stream: Stream;

    /// The objects and the list's resource version.
    fn list(&self) -> impl Future<Output = ApiResult<(Vec<Value>, String)>> + Send;

    /// Events after `version`, ending after `span`.
    fn watch(
        &self,
        version: &str,
        span: Duration,
    ) -> impl Future<Output = ApiResult<Self::Stream>> + Send;
}

pub(crate) trait Stream: Send {
    fn next(&mut self) -> impl Future<Output = ApiResult<Option<Value>>> + Send;
}

enum State {
    Listing,
    Watching { version: String },
}

struct Watcher<F> {
    feed: F,
    cache: Sender<WatchCache>,
    backoff: Backoff,
    /// How long the next watch is to last.
    span: Duration,
    listed_at: Instant,
    /// Watching was refused, and is not tried again before this.
    polling_until: Instant,
}

pub(super) async fn follow(feed: impl Feed, cache: Sender<WatchCache>) {
    let mut watcher = Watcher {
        feed,
        cache,
        backoff: Backoff::up_to(POLL),
        span: SHORTEST_WATCH,
        listed_at: Instant::now(),
        polling_until: Instant::now(),
    };
    let mut state = State::Listing;
    loop {
        state = match state {
            State::Watching { version } if watcher.listed_at.elapsed() <= LIST_AGAIN_AFTER => {
                watcher.watch(version).await
            }
            _ => watcher.list().await,
        };
    }
}

impl<F: Feed> Watcher<F> {
    async fn list(&mut self) -> State {
        let (read, version) = match self.feed.list().await {
            Ok((objects, version)) => (Ok(objects), Some(version)),
            Err(error) => (Err(error), None),
        };
        self.cache.send_if_modified(|cache| cache.replace(read));
        self.listed_at = Instant::now();

        let pause = match version {
            Some(_) if Instant::now() < self.polling_until => POLL,
            Some(version) => return State::Watching { version },
            None if self.cache.borrow().is_forbidden() => SHORTEST_WATCH,
            None => self.backoff.next_pause(),
        };
        sleep(pause).await;
        State::Listing
    }

    async fn watch(&mut self, mut version: String) -> State {
        let began = Instant::now();
        let ended = self.read_events(&mut version).await;
        if began.elapsed() > POLL {
            self.backoff = Backoff::up_to(POLL);
        }

        match ended {
            Ok(()) if began.elapsed() >= self.span / 2 => {
                self.span = (self.span * 2).min(LONGEST_WATCH);
                State::Watching { version }
            }
            Err(error) if matches!(error.code, 403 | 405) => {
                self.polling_until = Instant::now() + LONGEST_WATCH;
                State::Listing
            }
            ended => self.recover(version, ended.err()).await,
        }
    }

    /// After a watch that ended early.
    async fn recover(&mut self, version: String, error: Option<ApiError>) -> State {
        // Resuming loses no event, which matters for a Job that deletes itself. After anything but a lost
        // connection or a busy server, the version itself is in doubt.
        let can_resume = error
            .as_ref()
            .is_none_or(|error| matches!(error.code, 0 | 429));
        let retry_after = error.as_ref().and_then(|error| error.retry_after);

        self.span = SHORTEST_WATCH;
        self.cache.send_modify(|cache| cache.lose_sight(error));
        sleep(self.backoff.next_pause() + retry_after.unwrap_or_default()).await;

        if can_resume && self.listed_at.elapsed() < LONGEST_WATCH {
            State::Watching { version }
        } else {
            State::Listing
        }
    }

    async fn read_events(&self, version: &mut String) -> ApiResult<()> {
        let overdue = Instant::now() + self.span + OVERDUE;
        let mut stream = before(overdue, self.feed.watch(version, self.span)).await?;
        self.cache.send_if_modified(|cache| {
            cache.error = None;
            !std::mem::replace(&mut cache.current, true)
        });

        while let Some(mut event) = before(overdue, stream.next()).await? {
            let object = event.remove("object").unwrap_or_default();
            let reached = object.text("metadata.resourceVersion").to_owned();
            match event.text("type") {
                "ADDED" | "MODIFIED" if !object.name().is_empty() => {
                    self.cache.send_modify(|cache| cache.put(object));
                }
                "DELETED" => self
                    .cache
                    .send_modify(|cache| cache.remove(Arc::new(object))),
                "BOOKMARK" => {}
                _ => return Err(ApiError::from_status(&object)),
            }
            if !reached.is_empty() {
                *version = reached;
            }
        }
        Ok(())
    }
}

async fn before<T>(overdue: Instant, work: impl Future<Output = ApiResult<T>>) -> ApiResult<T> {
    timeout_at(overdue, work)
        .await
        .unwrap_or_else(|_| Err(ApiError::unanswered("the watch went silent")))
}
