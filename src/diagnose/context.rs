//! The rules' view of the evidence. It never waits: what is not known yet reads as unknown, and is noted as a question.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::cause::Cause;
use super::evidence::{Answer, Evidence, Listing, LogSource, Question};
use super::log::Log;
use super::{History, Scope};
use crate::cluster::{Access, Discovery, Filter, Resource};
use crate::k8s::scheduling::Loads;
use crate::manifest::{Json, ObjectKey};

const DEEPEST_CHAIN: usize = 16;
/// The first look comes a moment after the apply.
const LEAD_SECONDS: i64 = 5;

pub(super) struct Moment {
    pub now: Timestamp,
    /// When the wait began. `None` for a single look, such as `why` takes.
    pub began: Option<Timestamp>,
    /// There will be no later look.
    pub last: bool,
    /// The deadline has passed, so nothing is too young to mention.
    pub is_out_of_time: bool,
    pub outage: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Lookup<'a> {
    Found(&'a Value),
    Absent,
    Unknown,
}

impl<'a> Lookup<'a> {
    pub fn found(self) -> Option<&'a Value> {
        if let Self::Found(object) = self {
            Some(object)
        } else {
            None
        }
    }

    pub fn is_absent(self) -> bool {
        matches!(self, Self::Absent)
    }
}

pub(super) struct RuleContext<'a> {
    pub scope: &'a Scope,
    pub moment: Moment,
    evidence: &'a Evidence,
    histories: &'a BTreeMap<ObjectKey, History>,
    asked: RefCell<(Vec<Question>, HashSet<Question>)>,
    look_again_in: Cell<Option<i64>>,
    explained: RefCell<HashMap<ObjectKey, Vec<Cause>>>,
    depth: Cell<usize>,
    unanswered: Cell<usize>,
}

impl<'a> RuleContext<'a> {
    pub fn new(
        evidence: &'a Evidence,
        scope: &'a Scope,
        histories: &'a BTreeMap<ObjectKey, History>,
        moment: Moment,
    ) -> Self {
        let (asked, look_again_in, explained, depth, unanswered) = Default::default();
        Self {
            scope,
            moment,
            evidence,
            histories,
            asked,
            look_again_in,
            explained,
            depth,
            unanswered,
        }
    }

    pub fn into_questions(self) -> Vec<Question> {
        self.asked.into_inner().0
    }

    pub fn look_again_in(&self) -> Option<Duration> {
        self.look_again_in
            .get()
            .map(|seconds| Duration::from_secs(seconds.unsigned_abs()))
    }

    fn ask(&self, question: Question) -> Option<&'a Answer> {
        let answer = self.evidence.get(&question);
        if answer.is_none_or(|answer| matches!(answer, Answer::Failed(_))) {
            self.unanswered.update(|count| count + 1);
        }
        let (in_order, all) = &mut *self.asked.borrow_mut();
        if !all.contains(&question) {
            all.insert(question.clone());
            in_order.push(question);
        }
        answer
    }

    /// The search's result, and whether it could read all that it asked for. If not, finding nothing proves nothing.
    pub fn search<T>(&self, search: impl FnOnce() -> T) -> (T, bool) {
        let before = self.unanswered.get();
        let found = search();
        (found, self.unanswered.get() == before)
    }

    /// Why questions asked so far got no answer.
    pub fn failures(&self) -> Vec<&'a str> {
        let failure = |question| match self.evidence.get(question)? {
            Answer::Failed(why) => Some(why.as_str()),
            _ => None,
        };
        self.asked.borrow().0.iter().filter_map(failure).collect()
    }

    /// Explains each object once, which also ends a circle of objects that wait for each other.
    pub fn once(&self, key: ObjectKey, explain: impl FnOnce() -> Vec<Cause>) -> Vec<Cause> {
        if let Some(causes) = self.explained.borrow().get(&key) {
            return causes.clone();
        }
        if self.depth.get() >= DEEPEST_CHAIN {
            return Vec::new();
        }
        self.explained.borrow_mut().insert(key.clone(), Vec::new());
        self.depth.update(|depth| depth + 1);
        let causes = explain();
        self.depth.update(|depth| depth - 1);
        self.explained.borrow_mut().insert(key, causes.clone());
        causes
    }

    pub fn age(&self, since: Option<Timestamp>) -> i64 {
        since.map_or(0, |since| self.moment.now.as_second() - since.as_second())
    }

    /// Whether this much time has passed. If not, another look is planned for when it has.
    pub fn has_lasted(&self, since: Option<Timestamp>, seconds: i64) -> bool {
        let left = seconds.saturating_sub(self.age(since));
        if left > 0 && since.is_some() {
            self.look_again_in
                .update(|planned| Some(planned.map_or(left, |planned| planned.min(left))));
        }
        left <= 0
    }

    /// For trouble that is normal for a moment: whether it has outlasted that, or there is no more time to see.
    pub fn is_overdue(&self, since: Option<Timestamp>, seconds: i64) -> bool {
        self.moment.is_out_of_time || self.has_lasted(since, seconds)
    }

    /// Whether this happened during the wait. What went wrong before it may be what the user has just put right.
    pub fn is_fresh(&self, at: Option<Timestamp>) -> bool {
        self.moment.began.is_none_or(|began| {
            at.is_some_and(|at| at.as_second() >= began.as_second() - LEAD_SECONDS)
        })
    }

    /// Since when the object has been awaited; for a single look, since it was made.
    pub fn awaited_since(&self, object: &Value) -> Option<Timestamp> {
        let first_seen = self
            .moment
            .began
            .map(|began| self.first_seen(&ObjectKey::of(object)).unwrap_or(began));
        first_seen.max(object.time("metadata.creationTimestamp"))
    }

    pub fn first_seen(&self, key: &ObjectKey) -> Option<Timestamp> {
        self.histories.get(key).map(|history| history.first_seen)
    }

    pub fn earlier_cause(&self, key: &ObjectKey) -> Option<Cause> {
        self.histories.get(key)?.last_cause.clone()
    }

    /// `Role/web (rbac.yaml:8)`, or without the place if it is not part of the install.
    pub fn placed(&self, key: &ObjectKey) -> String {
        self.scope
            .get(key)
            .and_then(Option::as_ref)
            .map_or_else(|| key.to_string(), |origin| format!("{key} ({origin})"))
    }

    pub fn kinds(&self) -> Option<&'a Discovery> {
        if let Answer::Kinds(kinds) = self.ask(Question::Kinds)? {
            Some(kinds)
        } else {
            None
        }
    }

    fn object_question(resource: &Resource, namespace: Option<&str>, name: &str) -> Question {
        let namespace = namespace.filter(|_| resource.namespaced).map(str::to_owned);
        Question::Object {
            resource: resource.clone(),
            namespace,
            name: name.to_owned(),
        }
    }

    pub fn object(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Lookup<'a> {
        match self.ask(Self::object_question(resource, namespace, name)) {
            Some(Answer::Object(Some(object))) => Lookup::Found(object),
            Some(Answer::Object(None)) => Lookup::Absent,
            _ => Lookup::Unknown,
        }
    }

    /// Whether reading the object has been tried, with whatever result.
    pub fn has_tried(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> bool {
        self.ask(Self::object_question(resource, namespace, name))
            .is_some()
    }

    pub fn by_key(&self, key: &ObjectKey) -> Lookup<'a> {
        match self
            .kinds()
            .map(|kinds| kinds.preferred(&key.group, &key.kind))
        {
            Some(Some(resource)) => self.object(resource, key.namespace.as_deref(), &key.name),
            _ => Lookup::Unknown,
        }
    }

    fn listing(&self, resource: &Resource, namespace: Option<&str>) -> Option<&'a Listing> {
        let filter = match &*resource.kind {
            "Event" if resource.group.is_empty() => Filter::fields("type=Warning"),
            "Secret" if resource.group.is_empty() => Filter::fields("type!=helm.sh/release.v1"),
            _ => Filter::ALL,
        };
        let namespace = namespace.filter(|_| resource.namespaced).map(str::to_owned);
        match self.ask(Question::Objects {
            resource: resource.clone(),
            namespace,
            filter,
        })? {
            Answer::Objects(listing) => Some(listing),
            _ => None,
        }
    }

    /// `None` if the list could not be read, so that absence is never concluded from ignorance.
    pub fn list(&self, resource: &Resource, namespace: Option<&str>) -> Option<Vec<&'a Value>> {
        Some(
            self.listing(resource, namespace)?
                .objects
                .iter()
                .map(|object| &**object)
                .collect(),
        )
    }

    pub fn all(&self, resource: &Resource, namespace: Option<&str>) -> Vec<&'a Value> {
        self.list(resource, namespace).unwrap_or_default()
    }

    pub fn owned(&self, resource: &Resource, owner: &Value) -> Option<Vec<&'a Value>> {
        Some(
            self.listing(resource, owner.namespace())?
                .under(owner.uid())
                .iter()
                .map(|object| &**object)
                .collect(),
        )
    }

    /// The object's Warning events, newest first.
    pub fn warnings(&self, object: &Value) -> Vec<&'a Value> {
        let listing = self.listing(&Resource::EVENTS, object.namespace().or(Some("default")));
        let mut events: Vec<&Value> = listing
            .map_or(&[][..], |all| all.under(object.uid()))
            .iter()
            .map(|event| &**event)
            .collect();
        events.sort_by_cached_key(|event| std::cmp::Reverse((last_seen(event), event.name())));
        events
    }

    /// Normal events too, which are not watched.
    pub fn all_events_of(&self, object: &Value) -> Vec<&'a Value> {
        let (namespace, filter) = (
            object.namespace().map(Into::into),
            Filter::fields(format!("involvedObject.uid={}", object.uid())),
        );
        match self.ask(Question::Objects {
            resource: Resource::EVENTS,
            namespace,
            filter,
        }) {
            Some(Answer::Objects(listing)) => {
                listing.objects.iter().map(|event| &**event).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn warning(&self, object: &Value, reasons: &[&str]) -> Option<&'a Value> {
        self.warnings(object)
            .into_iter()
            .find(|event| reasons.contains(&event.text("reason")))
    }

    pub fn log(&self, source: LogSource) -> Option<&'a Log> {
        if let Answer::Log(log) = self.ask(Question::Log(source))? {
            Some(log)
        } else {
            None
        }
    }

    pub fn may_account(&self, namespace: &str, account: &str, access: &Access) -> Review {
        match self.ask(Question::MayAccount {
            namespace: namespace.into(),
            account: account.into(),
            access: access.clone(),
        }) {
            Some(Answer::Allowed(true)) => Review::Allowed,
            Some(Answer::Allowed(false)) => Review::Denied,
            Some(_) => Review::Impossible,
            None => Review::Pending,
        }
    }

    pub fn loads(&self, nodes: Vec<String>) -> Option<&'a Loads> {
        if let Answer::Loads(loads) = self.ask(Question::Loads(nodes))? {
            Some(loads)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Review {
    Allowed,
    Denied,
    Impossible,
    Pending,
}

pub(super) fn last_seen(event: &Value) -> Option<Timestamp> {
    ["lastTimestamp", "series.lastObservedTime", "eventTime"]
        .into_iter()
        .filter_map(|path| event.time(path))
        .max()
}

pub(super) fn times(event: &Value) -> i64 {
    event
        .int("count")
        .or(event.int("series.count"))
        .unwrap_or(1)
        .clamp(1, 1 << 32)
}
