//! The watches that a set of targets needs, and where each target stands by what they have seen.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch::Receiver;
use tokio::time::Instant;

use super::{Applying, Goal, Target};
use crate::cluster::{ApiError, Filter, Resource, Watch, WatchCache};
use crate::k8s::readiness::{self, Readiness, related};
use crate::manifest::{Json, ObjectKey};

/// How long the events of a Job that vanished unseen may take to arrive.
const LAST_WORD: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct ObjectStatus {
    pub key: ObjectKey,
    pub readiness: Readiness,
    pub live: Option<Arc<Value>>,
    /// False when the cluster could not be asked, which says nothing about the object.
    pub observed: bool,
    pub written: bool,
}

type Place = (Resource, Option<String>);
type Open<'a> = &'a dyn Fn(&Resource, Option<&str>, &Filter) -> Watch;
/// Live objects by the UID of their owner.
type Children = HashMap<String, Vec<Arc<Value>>>;

pub(super) struct StatusTracker {
    targets: Vec<Target>,
    watches: HashMap<Place, Watch>,
    /// Warning events, which only diagnosis reads, and the completions of Jobs.
    events: HashMap<(Option<String>, &'static str), Watch>,
    settle: Duration,
    balancers_get_addresses: bool,
    /// When something was first seen: a container in its present life, or the absence of a Job.
    first_seen: HashMap<String, Instant>,
    /// The UID that each awaited Job last had.
    jobs: HashMap<ObjectKey, String>,
}

const WARNINGS: &str = "type=Warning";
const JOB_EVENTS: &str = "involvedObject.kind=Job";

fn has_pods(key: &ObjectKey) -> bool {
    key.group == "apps"
        || key.is("batch", "Job")
        || key.is("", "Pod")
        || key.is("", "ReplicationController")
}

impl StatusTracker {
    pub fn new(
        targets: Vec<Target>,
        settle: Duration,
        balancers_get_addresses: bool,
        open: Open<'_>,
    ) -> Self {
        let (mut watches, mut events) = (HashMap::new(), HashMap::new());
        for target in &targets {
            let namespace = &target.key.namespace;
            let mut places = vec![(target.resource.clone(), namespace.clone())];
            let mut selectors = Vec::new();
            if !matches!(target.goal, Goal::Gone(_)) {
                if has_pods(&target.key) {
                    places.extend(
                        [Resource::PODS, Resource::REPLICA_SETS]
                            .map(|resource| (resource, namespace.clone())),
                    );
                    selectors.push(WARNINGS);
                }
                selectors.extend((target.resource == Resource::JOBS).then_some(JOB_EVENTS));
                places.extend(
                    (target.resource == Resource::CLAIMS)
                        .then_some((Resource::STORAGE_CLASSES, None)),
                );
                places.extend(
                    target
                        .services
                        .iter()
                        .map(|service| (Resource::ENDPOINT_SLICES, service.namespace.clone())),
                );
            }
            for place in places {
                watches
                    .entry(place)
                    .or_insert_with_key(|(resource, namespace): &Place| {
                        open(resource, namespace.as_deref(), &Filter::ALL)
                    });
            }
            for selector in selectors {
                let watch = || {
                    open(
                        &Resource::EVENTS,
                        namespace.as_deref(),
                        &Filter::fields(selector),
                    )
                };
                events
                    .entry((namespace.clone(), selector))
                    .or_insert_with(watch);
            }
        }
        Self {
            targets,
            watches,
            events,
            settle,
            balancers_get_addresses,
            first_seen: HashMap::new(),
            jobs: HashMap::new(),
        }
    }

    pub async fn first_look(&self) {
        for watch in self.watches.values() {
            let _ = watch
                .subscribe()
                .wait_for(|seen| seen.current || seen.error.is_some())
                .await;
        }
    }

    pub fn subscribe(&self) -> Vec<Receiver<WatchCache>> {
        self.watches
            .values()
            .chain(self.events.values())
            .map(Watch::subscribe)
            .collect()
    }

    /// Whether time alone may change a standing.
    pub fn has_timers(&self) -> bool {
        !self.first_seen.is_empty()
    }

    pub fn judge(&mut self, applying: &Applying, now: Timestamp) -> Vec<ObjectStatus> {
        let mut children = Children::new();
        for (_, watch) in self.watches.iter().filter(|((resource, _), _)| {
            [Resource::PODS, Resource::REPLICA_SETS].contains(resource)
        }) {
            for child in watch.seen().all() {
                for owner in child.items("metadata.ownerReferences") {
                    children
                        .entry(owner.text("uid").to_owned())
                        .or_default()
                        .push(child.clone());
                }
            }
        }
        let targets = std::mem::take(&mut self.targets);
        let standings = targets
            .iter()
            .map(|target| self.judge_one(target, applying, &children, now))
            .collect();
        self.targets = targets;
        standings
    }

    fn watch(&self, resource: &Resource, namespace: &Option<String>) -> Option<&Watch> {
        self.watches.get(&(resource.clone(), namespace.clone()))
    }

    /// What to say instead of a verdict, if this kind cannot be seen just now.
    fn blindness(&self, resource: &Resource, namespace: &Option<String>) -> Option<Readiness> {
        let seen = self.watch(resource, namespace)?.seen();
        if seen.current {
            None
        } else if seen.error.as_ref().is_some_and(ApiError::is_forbidden) {
            Some(Readiness::Unverified(format!(
                "you may not list {}",
                resource.plural
            )))
        } else {
            Some(Readiness::Progressing("cannot be observed just now".into()))
        }
    }

    fn judge_one(
        &mut self,
        target: &Target,
        applying: &Applying,
        children: &Children,
        now: Timestamp,
    ) -> ObjectStatus {
        let key = &target.key;
        let written = applying
            .written
            .get(key)
            .filter(|_| target.goal == Goal::ReadyAfterApply);
        let mut standing = ObjectStatus {
            key: key.clone(),
            readiness: Readiness::Progressing("not applied yet".into()),
            live: None,
            observed: true,
            written: written.is_some() || target.goal != Goal::ReadyAfterApply,
        };
        let Some(watch) = self
            .watch(&target.resource, &key.namespace)
            .filter(|_| standing.written)
            .cloned()
        else {
            return standing;
        };
        let job = written
            .map(|(uid, _)| uid)
            .or(self.jobs.get(key))
            .filter(|_| target.resource == Resource::JOBS)
            .cloned();
        let (live, last_state) = {
            let seen = watch.seen();
            (
                seen.get(key.namespace.as_deref(), &key.name).cloned(),
                job.as_ref().and_then(|uid| seen.gone(uid)).cloned(),
            )
        };
        standing.live = live.clone();
        if let Some(blind) = self.blindness(&target.resource, &key.namespace) {
            // Without having written it, nothing shows that it even exists.
            let unknown = matches!(blind, Readiness::Unverified(_)) && target.goal == Goal::Ready;
            let observed = matches!(blind, Readiness::Unverified(_));
            return ObjectStatus {
                observed,
                readiness: if unknown {
                    Readiness::Failed(blind.reason().into())
                } else {
                    blind
                },
                ..standing
            };
        }
        standing.readiness = match (&target.goal, live) {
            (Goal::Gone(uid), Some(live)) if uid.as_ref().is_none_or(|uid| uid == live.uid()) => {
                Readiness::Progressing("being deleted".into())
            }
            (Goal::Gone(_), _) => Readiness::Ready,
            (_, Some(live)) if written.is_some_and(|written| self.predates(&live, written)) => {
                standing.live = None;
                Readiness::Progressing("just applied".into())
            }
            (_, Some(live)) => {
                if target.resource == Resource::JOBS {
                    self.jobs.insert(key.clone(), live.uid().to_owned());
                }
                self.judge_live(target, &live, children, now)
            }
            (_, None) => match job {
                Some(uid) => {
                    standing.live = last_state.clone();
                    self.judge_vanished_job(key, &uid, last_state.as_deref())
                }
                None => Readiness::Progressing("does not exist yet".into()),
            },
        };
        standing
    }

    /// Whether the watch still shows the object as it was before the write. A namesake that outlasts the lag of
    /// any watch was made by someone else since, and is judged in its place.
    fn predates(&mut self, live: &Value, (uid, generation): &(String, i64)) -> bool {
        if live.uid() == uid {
            return live.int("metadata.generation").unwrap_or(0) < *generation;
        }
        self.seen_for(format!("namesake/{uid}")) < Duration::from_secs(90)
    }

    fn seen_for(&mut self, what: String) -> Duration {
        self.first_seen
            .entry(what)
            .or_insert_with(Instant::now)
            .elapsed()
    }

    fn judge_vanished_job(
        &mut self,
        key: &ObjectKey,
        uid: &str,
        last_state: Option<&Value>,
    ) -> Readiness {
        if let Some(ended @ (Readiness::Ready | Readiness::Failed(_))) =
            last_state.map(readiness::of)
        {
            return ended;
        }
        let Some(events) = self
            .events
            .get(&(key.namespace.clone(), JOB_EVENTS))
            .cloned()
        else {
            return Readiness::Progressing("gone".into());
        };
        let seen = events.seen();
        let reasons: Vec<_> = seen
            .all()
            .filter(|event| event.text("involvedObject.uid") == uid)
            .map(|event| event.text("reason"))
            .collect();
        if reasons.contains(&"Completed") {
            Readiness::Ready
        } else if let Some(reason) = reasons.iter().find(|reason| {
            matches!(
                **reason,
                "BackoffLimitExceeded" | "DeadlineExceeded" | "PodFailurePolicy"
            )
        }) {
            Readiness::Failed(format!("failed ({reason})"))
        } else if last_state.is_some()
            && seen.current
            && self.seen_for(format!("gone/{uid}")) > LAST_WORD
        {
            Readiness::Progressing("deleted before it was seen to finish".into())
        } else {
            Readiness::Progressing("not finished".into())
        }
    }

    fn judge_live(
        &mut self,
        target: &Target,
        live: &Arc<Value>,
        children: &Children,
        now: Timestamp,
    ) -> Readiness {
        let namespace = &target.key.namespace;
        match readiness::judge(live, target.rule.as_ref(), &target.expectation) {
            Readiness::Ready if !self.settle.is_zero() && related::must_settle(live) => {
                match self
                    .blindness(&Resource::PODS, namespace)
                    .or_else(|| self.blindness(&Resource::REPLICA_SETS, namespace))
                {
                    Some(blind) => blind,
                    None => {
                        let of = |owner: &Value| children.get(owner.uid()).into_iter().flatten();
                        let family = of(live)
                            .flat_map(|child| of(child).chain([child]))
                            .chain([live]);
                        let pods = family
                            .map(|member| &**member)
                            .filter(|member| member.kind() == "Pod");
                        related::settled(live, pods, (self.settle, now), |pod, status| {
                            self.seen_for(format!(
                                "{}/{}/{}",
                                pod.uid(),
                                status.text("name"),
                                status.at("restartCount")
                            ))
                        })
                    }
                }
            }
            Readiness::Ready => self.judge_webhooks(target, live),
            pending if target.rule.is_some() || live.is_terminating() => pending,
            Readiness::Progressing(_)
                if target.resource == Resource::SERVICES
                    && !self.balancers_get_addresses
                    && !related::has_provider(live) =>
            {
                Readiness::Unverified(
                    "nothing in this cluster seems to give load balancers an address".into(),
                )
            }
            pending @ Readiness::Progressing(_) if target.resource == Resource::CLAIMS => {
                let class = self
                    .watch(&Resource::STORAGE_CLASSES, &None)
                    .and_then(|classes| {
                        classes
                            .seen()
                            .get(None, live.text("spec.storageClassName"))
                            .cloned()
                    });
                if class.is_some_and(|class| related::awaits_consumer(live, &class)) {
                    return Readiness::Unverified(
                        "it gets its volume when a pod first uses it".into(),
                    );
                }
                self.blindness(&Resource::STORAGE_CLASSES, &None)
                    .unwrap_or(pending)
            }
            other => other,
        }
    }

    fn judge_webhooks(&self, target: &Target, live: &Value) -> Readiness {
        let shipped = related::webhook_services(live)
            .filter(|(service, _)| target.services.contains(service));
        let mut verdicts = shipped.filter_map(|(service, webhook)| {
            self.blindness(&Resource::ENDPOINT_SLICES, &service.namespace)
                .or_else(|| {
                    let slices = self
                        .watch(&Resource::ENDPOINT_SLICES, &service.namespace)?
                        .seen();
                    Some(related::webhook(
                        webhook,
                        &service,
                        slices.all().map(|slice| &**slice),
                    ))
                })
        });
        verdicts
            .find(|verdict| *verdict != Readiness::Ready)
            .unwrap_or(Readiness::Ready)
    }
}
