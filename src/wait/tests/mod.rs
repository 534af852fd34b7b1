//! The real watch and the real wait over a scripted server, on a paused clock.

mod verdicts;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::follow::{World, follow};
use super::watches::Observer;
use super::*;
use crate::cluster::{ApiError, ApiResult, Feed, Query, Resource, Stream, Watch};
use crate::event::Events;
use crate::failure::Exit;

const THINGS: Resource = Resource::cluster_wide("example.org", "v1", "Thing", "things");
const ALLOWED: Duration = Duration::from_secs(500);

#[derive(Clone, Debug)]
enum Happening {
    /// `None` is absent.
    Becomes(Option<bool>),
    Bookmark,
    ErrorEvent(u16),
    Garbage,
    Closes,
    Breaks(u16),
    Silence,
}

#[derive(Default)]
struct Server {
    script: VecDeque<(u64, Happening)>,
    state: Option<bool>,
    /// The last state that the client was told.
    told: Option<bool>,
}

#[derive(Clone)]
struct Scripted(Arc<Mutex<Server>>);

fn thing(ready: bool) -> Value {
    let conditions = json!([{"type": "Ready", "status": if ready { "True" } else { "False" }}]);
    json!({"apiVersion": "example.org/v1", "kind": "Thing", "metadata": {"name": "a", "resourceVersion": "7"}, "status": {"conditions": conditions}})
}

fn error(code: u16) -> ApiError {
    let mut error = ApiError::unanswered("scripted");
    (error.code, error.reason) = (code, "Scripted".into());
    error
}

impl Scripted {
    async fn next_happening(&self) -> Option<Happening> {
        let millis = self.0.lock().unwrap().script.front()?.0;
        sleep(Duration::from_millis(millis)).await;
        let mut server = self.0.lock().unwrap();
        let (_, happening) = server.script.pop_front()?;
        if let Happening::Becomes(state) = happening {
            server.state = state;
        }
        Some(happening)
    }
}

impl Feed for Scripted {
    type Stream = Self;

    async fn list(&self) -> ApiResult<(Vec<Value>, String)> {
        if let Some(Happening::Breaks(code)) = self.next_happening().await {
            return Err(error(code));
        }
        let mut server = self.0.lock().unwrap();
        server.told = server.state;
        Ok((server.state.map(thing).into_iter().collect(), "1".into()))
    }

    async fn watch(&self, _: &str, _: Duration) -> ApiResult<Self> {
        let mut server = self.0.lock().unwrap();
        match server.script.front().cloned() {
            Some((_, Happening::Breaks(code))) => {
                server.script.pop_front();
                Err(error(code))
            }
            _ => Ok(self.clone()),
        }
    }
}

impl Observer for Scripted {
    fn watch(&self, _: &Query) -> Watch {
        Watch::over(self.clone())
    }

    fn poll(&self, _: &Resource, _: &ObjectKey, _: Duration) -> Watch {
        Watch::over(self.clone())
    }
}

impl Stream for Scripted {
    async fn next(&mut self) -> ApiResult<Option<Value>> {
        let event = |kind: &str, object: Value| Ok(Some(json!({"type": kind, "object": object})));
        match self.next_happening().await {
            Some(Happening::Becomes(state)) => {
                self.0.lock().unwrap().told = state;
                // A deleted object's last state may well be ready.
                event(
                    if state.is_some() {
                        "MODIFIED"
                    } else {
                        "DELETED"
                    },
                    thing(state.unwrap_or(true)),
                )
            }
            Some(Happening::Bookmark) => event("BOOKMARK", thing(true)),
            Some(Happening::ErrorEvent(code)) => {
                event("ERROR", json!({"kind": "Status", "code": code}))
            }
            Some(Happening::Garbage) => Ok(Some(json!([1, {"type": 2}]))),
            Some(Happening::Closes) => Ok(None),
            Some(Happening::Breaks(code)) => Err(error(code)),
            Some(Happening::Silence) | None => std::future::pending().await,
        }
    }
}

/// The wait's exit, how long it took, and the last state that it was told.
fn play(script: Vec<(u64, Happening)>) -> (Exit, Duration, Option<bool>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let server = Scripted(Arc::new(Mutex::new(Server {
            script: script.into(),
            ..Server::default()
        })));
        let targets = vec![Target::new(&THINGS, None, "a")];
        let mut tracker = StatusTracker::new(server.clone(), targets, Duration::ZERO);
        let (began, deadline, events) = (
            Instant::now(),
            Deadline::grace(ALLOWED),
            Events::new(|_| {}),
        );
        let world = World {
            step: "wait",
            deadline: &deadline,
            events: &events,
            keep_waiting: false,
            now: &jiff::Timestamp::now,
            outage: &|| None,
            news: &tokio::sync::Notify::new(),
        };
        let (_sender, applying) = watch::channel(Applying::default());
        let result = follow(&world, &mut tracker, applying, async |_, _| Vec::new()).await;
        let told = server.0.lock().unwrap().told;
        (
            result.map_or_else(|failure| failure.exit, |_| Exit::Done),
            began.elapsed(),
            told,
        )
    })
}

fn scripts() -> impl Strategy<Value = Vec<(u64, Happening)>> {
    let codes = || proptest::sample::select(vec![0, 401, 403, 405, 408, 410, 429, 500, 503, 504]);
    let happening = prop_oneof![
        proptest::option::of(proptest::bool::weighted(0.2)).prop_map(Happening::Becomes),
        proptest::sample::select(vec![
            Happening::Bookmark,
            Happening::Garbage,
            Happening::Closes,
            Happening::Silence
        ]),
        codes().prop_map(Happening::ErrorEvent),
        codes().prop_map(Happening::Breaks),
    ];
    proptest::collection::vec((0..3000u64, happening), 0..30)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_wait_ends_only_when_ready_or_at_its_deadline(script in scripts()) {
        let (exit, took, told) = play(script);
        if exit == Exit::Done {
            prop_assert_eq!(told, Some(true));
        } else {
            prop_assert_eq!(exit, Exit::Deadline);
            prop_assert!(took >= ALLOWED && took < ALLOWED + Duration::from_secs(1), "{took:?}");
        }
    }

    #[test]
    fn readiness_is_seen_after_any_trouble(mut script in scripts()) {
        script.push((10, Happening::Becomes(Some(true))));
        prop_assert_eq!(play(script).0, Exit::Done);
    }
}

#[test]
fn what_is_not_verified_is_named_once_for_each_reason() {
    let statuses = ["a", "b"].map(|name| ObjectStatus {
        key: THINGS.key(None, name),
        readiness: Readiness::Unverified("it does not say whether it is ready".into()),
        live: None,
        observed: true,
        written: true,
    });
    let notes = not_verified(&statuses);
    assert_eq!(notes.len(), 1);
    assert_eq!(notes[0].id, "not-verified");
    assert_eq!(notes[0].also, [THINGS.key(None, "b")]);
}
