//! Keeps a picture of one kind up to date. Nothing that a server sends, or fails to send, ends it.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch::Sender;
use tokio::time::{Instant, sleep, timeout_at};

use super::{ApiError, ApiResult, WatchCache};
use crate::deadline::Backoff;
use crate::manifest::Json;

/// A watch that has gone silent looks like a quiet one, so each is short at first and longer while nothing happens.
const SHORTEST_WATCH: Duration = Duration::from_secs(8);
const LONGEST_WATCH: Duration = Duration::from_secs(60);
const OVERDUE: Duration = Duration::from_secs(2);
const LIST_AGAIN_AFTER: Duration = Duration::from_secs(240);
/// Where watching is forbidden.
const POLL: Duration = Duration::from_secs(1);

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
    Watching { version: String, listed_at: Instant },
}

pub(super) async fn follow(feed: impl Feed, seen: Sender<WatchCache>) {
    let new_backoff = || Backoff::up_to(Duration::from_secs(1));
    let (mut state, mut backoff, mut span) = (State::Listing, new_backoff(), SHORTEST_WATCH);
    let mut polling_until = Instant::now();
    loop {
        state = match state {
            State::Listing => match list(&feed, &seen).await {
                Some(_) if Instant::now() < polling_until => {
                    sleep(POLL).await;
                    State::Listing
                }
                Some(version) => State::Watching {
                    version,
                    listed_at: Instant::now(),
                },
                None => {
                    let forbidden = seen
                        .borrow()
                        .error
                        .as_ref()
                        .is_some_and(ApiError::is_forbidden);
                    sleep(if forbidden {
                        SHORTEST_WATCH
                    } else {
                        backoff.next_pause()
                    })
                    .await;
                    State::Listing
                }
            },
            State::Watching { listed_at, .. } if listed_at.elapsed() > LIST_AGAIN_AFTER => {
                State::Listing
            }
            State::Watching {
                mut version,
                listed_at,
            } => {
                let began = Instant::now();
                let ended = watch(&feed, &seen, &mut version, span).await;
                if began.elapsed() > POLL {
                    backoff = new_backoff();
                }
                match ended {
                    Ok(()) if began.elapsed() >= span / 2 => {
                        span = (span * 2).min(LONGEST_WATCH);
                        State::Watching { version, listed_at }
                    }
                    Err(error) if matches!(error.code, 403 | 405) => {
                        polling_until = Instant::now() + LONGEST_WATCH;
                        State::Listing
                    }
                    ended => {
                        span = SHORTEST_WATCH;
                        // Resuming loses no event, which matters for a Job that deletes itself. After anything but
                        // a lost connection or a busy server, the version itself is in doubt.
                        let resume = ended
                            .as_ref()
                            .err()
                            .is_none_or(|error| matches!(error.code, 0 | 429));
                        let wait = ended
                            .as_ref()
                            .err()
                            .and_then(|error| error.retry_after)
                            .unwrap_or_default();
                        seen.send_modify(|seen| (seen.current, seen.error) = (false, ended.err()));
                        sleep(backoff.next_pause() + wait).await;
                        if resume && listed_at.elapsed() < LONGEST_WATCH {
                            State::Watching { version, listed_at }
                        } else {
                            State::Listing
                        }
                    }
                }
            }
        };
    }
}

/// Replaces the picture, and returns the version to watch from.
async fn list(feed: &impl Feed, seen: &Sender<WatchCache>) -> Option<String> {
    let (objects, version, error) = match feed.list().await {
        Ok((objects, version)) => (objects, Some(version), None),
        // The kind is not served, so it has no objects.
        Err(error) if error.is_not_found() => (Vec::new(), None, Some(error)),
        Err(error) => {
            seen.send_modify(|seen| (seen.current, seen.error) = (false, Some(error)));
            return None;
        }
    };
    seen.send_if_modified(|seen| {
        let before = std::mem::take(&mut seen.objects);
        objects.into_iter().for_each(|object| seen.put(object));
        let changed = !seen.current || before != seen.objects;
        for (place, last) in before {
            if !seen.objects.contains_key(&place) {
                seen.bury(Value::clone(&last));
            }
        }
        (seen.current, seen.error) = (true, error);
        changed
    });
    version
}

async fn watch(
    feed: &impl Feed,
    seen: &Sender<WatchCache>,
    version: &mut String,
    span: Duration,
) -> ApiResult<()> {
    let overdue = Instant::now() + span + OVERDUE;
    let silent = |_| ApiError::unanswered("the watch went silent");
    let mut stream = timeout_at(overdue, feed.watch(version, span))
        .await
        .map_err(silent)??;
    seen.send_if_modified(|seen| {
        seen.error = None;
        !std::mem::replace(&mut seen.current, true)
    });
    while let Some(mut event) = timeout_at(overdue, stream.next()).await.map_err(silent)?? {
        let object = event.remove("object").unwrap_or_default();
        let reached = object.text("metadata.resourceVersion").to_owned();
        match event.text("type") {
            "ADDED" | "MODIFIED" if !object.name().is_empty() => {
                seen.send_modify(|seen| seen.put(object))
            }
            "DELETED" => seen.send_modify(|seen| seen.bury(object)),
            "BOOKMARK" => {}
            _ => return Err(ApiError::from_status(&object)),
        }
        if !reached.is_empty() {
            *version = reached;
        }
    }
    Ok(())
}
