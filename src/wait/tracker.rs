//! Where each target stands, by what the watches have seen and what this run has written.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::task::JoinSet;

use super::judge::{Judge, Timers};
use super::surroundings::{LateKind, LoadBalancers};
use super::target::{Goal, Target};
use super::watches::{Observer, UNOBSERVED, Watches};
use crate::cluster::{Resource, WatchCache};
use crate::k8s::readiness::Readiness;
use crate::manifest::{Json, ObjectKey};

/// No watch lags this long, so a namesake that outlasts it was made by someone else since the write.
const LONGEST_WATCH_LAG: Duration = Duration::from_secs(90);

/// How far the applying has got, for a wait that runs beside it.
#[derive(Default)]
pub(crate) struct Applying {
    /// Objects still to be written.
    pub remaining: usize,
    /// The UID and generation that each write produced. Nothing older counts.
    pub written: HashMap<ObjectKey, (String, i64)>,
    /// What the server answers to the objects that it will not take yet.
    pub refused: BTreeMap<ObjectKey, String>,
}

/// Where one target stands.
#[derive(Clone, Debug)]
pub(crate) struct ObjectStatus {
    pub key: ObjectKey,
    pub readiness: Readiness,
    pub live: Option<Arc<Value>>,
    /// False when the cluster could not be asked, which says nothing about the object.
    pub observed: bool,
    /// False while this run has yet to write it.
    pub written: bool,
}

impl ObjectStatus {
    fn new(target: &Target, readiness: Readiness, live: Option<Arc<Value>>) -> Self {
        Self {
            key: target.live_key(),
            readiness,
            live,
            observed: true,
            written: true,
        }
    }

    fn waiting(target: &Target, reason: &str) -> Self {
        Self::new(target, Readiness::Progressing(reason.into()), None)
    }
}

pub(super) struct StatusTracker {
    targets: Vec<Target>,
    watches: Watches,
    /// Each ends when a kind that is not served yet appears.
    pub late_kinds: JoinSet<LateKind>,
    pub load_balancers: LoadBalancers,
    settle: Duration,
    timers: Timers,
    /// The UID that each awaited Job last had.
    jobs: HashMap<ObjectKey, String>,
    is_settling: bool,
}

impl StatusTracker {
    pub fn new(
        observer: impl Observer + Send + Sync + 'static,
        targets: Vec<Target>,
        settle: Duration,
    ) -> Self {
        Self {
            watches: Watches::new(observer, &targets),
            targets,
            late_kinds: JoinSet::new(),
            load_balancers: LoadBalancers::NoSign,
            settle,
            timers: Timers::default(),
            jobs: HashMap::new(),
            is_settling: false,
        }
    }

    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub async fn first_look(&mut self) {
        self.watches.first_look().await;
        // Asking for them starts the polls that stand in for forbidden lists.
        for target in &self.targets {
            self.watches.of(target);
        }
        self.watches.first_look().await;
    }

    /// Returns when a verdict may have changed since the last `judge`.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.watches.changed() => {}
            Some(Ok(kind)) = self.late_kinds.join_next() => self.learn(&kind),
        }
    }

    fn learn(&mut self, kind: &LateKind) {
        for target in &mut self.targets {
            if target.resource == kind.placeholder {
                target.resource = kind.resource.clone();
                target.expectation = kind.expectation.clone();
                self.watches.open_for(target);
            }
        }
    }

    /// Whether time alone may change a verdict.
    pub fn has_timers(&self) -> bool {
        !self.timers.is_empty()
    }

    /// Whether, at the last `judge`, some workload lacked nothing but time to settle.
    pub fn is_settling(&self) -> bool {
        self.is_settling
    }

    pub fn judge(&mut self, applying: &Applying, now: Timestamp) -> Vec<ObjectStatus> {
        self.watches.mark_seen();
        let mut judge = Judge {
            children: self.watches.children(),
            watches: &mut self.watches,
            timers: &mut self.timers,
            settle: self.settle,
            load_balancers: self.load_balancers,
            now,
            is_settling: false,
        };
        let statuses = self
            .targets
            .iter()
            .map(|target| status_of(target, applying, &mut judge, &mut self.jobs))
            .collect();
        self.is_settling = judge.is_settling;
        statuses
    }
}

fn status_of(
    target: &Target,
    applying: &Applying,
    judge: &mut Judge<'_>,
    jobs: &mut HashMap<ObjectKey, String>,
) -> ObjectStatus {
    let mut written = None;
    if target.goal == Goal::ReadyAfterApply {
        let by_plan = applying.written.get(&target.key);
        written = by_plan.or_else(|| applying.written.get(&target.live_key()));
        if written.is_none() {
            let mut status = ObjectStatus::waiting(target, "not applied yet");
            status.written = false;
            return status;
        }
    }

    let Some(watch) = judge.watches.of(target) else {
        return ObjectStatus::waiting(target, "does not exist yet");
    };
    let job = written.map(|(uid, _)| uid).or(jobs.get(&target.key));
    let (live, vanished) = {
        let seen = watch.seen();
        if !seen.current {
            return unseen(target, &seen);
        }
        let live = seen.get(target.namespace(), &target.key.name).cloned();
        (live, job.and_then(|uid| seen.gone(uid)).cloned())
    };

    match (&target.goal, live, job) {
        (Goal::Gone(uid), live, _) => being_deleted(target, uid.as_deref(), live),
        (_, Some(live), _) if written.is_some_and(|it| predates(&live, it, judge.timers)) => {
            ObjectStatus::waiting(target, "just applied")
        }
        (_, Some(live), _) => {
            if target.resource == Resource::JOBS {
                jobs.insert(target.key.clone(), live.uid().to_owned());
            }
            ObjectStatus::new(target, judge.live(target, &live), Some(live))
        }
        (_, None, Some(uid)) if target.resource == Resource::JOBS => {
            let readiness = judge.vanished_job(target, uid, vanished.as_deref());
            ObjectStatus::new(target, readiness, vanished)
        }
        (_, None, _) => ObjectStatus::waiting(target, "does not exist yet"),
    }
}

fn unseen(target: &Target, seen: &WatchCache) -> ObjectStatus {
    if !seen.is_forbidden() {
        let mut status = ObjectStatus::waiting(target, UNOBSERVED);
        status.observed = false;
        return status;
    }

    let reason = format!("you may not get or list {}", target.resource.plural);
    let readiness = match target.goal {
        // Without having written it, nothing shows that it even exists.
        Goal::Ready => Readiness::Failed(reason),
        _ => Readiness::Unverified(reason),
    };
    ObjectStatus::new(target, readiness, None)
}

fn being_deleted(target: &Target, uid: Option<&str>, live: Option<Arc<Value>>) -> ObjectStatus {
    let readiness = match &live {
        Some(live) if uid.is_none_or(|uid| uid == live.uid()) => {
            Readiness::Progressing("being deleted".into())
        }
        _ => Readiness::Ready,
    };
    ObjectStatus::new(target, readiness, live)
}

/// Whether the watch still shows the object as it was before the write.
fn predates(live: &Value, (uid, generation): &(String, i64), timers: &mut Timers) -> bool {
    if live.uid() == uid {
        return live.int("metadata.generation").unwrap_or(0) < *generation;
    }
    timers.seen_for(format!("namesake/{uid}")) < LONGEST_WATCH_LAG
}
