//! The rules' view of the evidence. It never waits: what is not known yet reads as unknown, and is noted as a question.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Scope;
use super::cause::Cause;
use super::evidence::{Answer, Evidence, FileLine, Listing, LogSource, PodPort, Question};
use super::log::Log;
use crate::cluster::{Access, Discovery, Filter, Resource};
use crate::k8s::Pod;
use crate::k8s::scheduling::Loads;
use crate::manifest::{Json, ObjectKey};

const DEEPEST_CHAIN: usize = 16;
/// The first look comes a moment after the apply.
const LEAD_SECONDS: i64 = 5;

/// What earlier looks at a symptom showed.
#[derive(Clone)]
pub(super) struct History {
    pub first_seen: Timestamp,
    /// A Job deletes its pods when it gives up, and their logs with them.
    pub last_cause: Option<Cause>,
}

impl History {
    pub fn since(first_seen: Timestamp) -> Self {
        Self {
            first_seen,
            last_cause: None,
        }
    }
}

/// Where in a wait a look is taken.
#[derive(Clone)]
pub(super) struct Moment {
    pub now: Timestamp,
    /// When the wait began. `None` for a single look, such as `why` takes.
    pub began: Option<Timestamp>,
    /// There will be no later look.
    pub last: bool,
    /// The deadline has passed, so nothing is too young to mention.
    pub is_out_of_time: bool,
    pub outage: Option<String>,
    /// When the last outage of this run ended.
    pub recovered_at: Option<Timestamp>,
}

/// An object by name. Absence is never concluded from ignorance.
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

/// All that a rule may know: the install, the time, and the cluster as far as it has been read.
pub(super) struct RuleContext<'a> {
    pub scope: &'a Scope,
    pub moment: Moment,
    evidence: &'a Evidence,
    histories: &'a BTreeMap<ObjectKey, History>,
    /// In the order of asking, which is the order of importance.
    asked: RefCell<Vec<Question>>,
    asked_before: RefCell<HashSet<Question>>,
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
        Self {
            scope,
            moment,
            evidence,
            histories,
            asked: RefCell::default(),
            asked_before: RefCell::default(),
            look_again_in: Cell::default(),
            explained: RefCell::default(),
            depth: Cell::default(),
            unanswered: Cell::default(),
        }
    }

    pub fn into_questions(self) -> Vec<Question> {
        self.asked.into_inner()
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
        if !self.asked_before.borrow().contains(&question) {
            self.asked_before.borrow_mut().insert(question.clone());
            self.asked.borrow_mut().push(question);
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
        let mut failures = Vec::new();
        for question in self.asked.borrow().iter() {
            // A measurement is an extra, which few users have the permissions for.
            let is_extra = matches!(question, Question::MemoryKills(_) | Question::Listens(_));
            if !is_extra && let Some(Answer::Failed(why)) = self.evidence.get(question) {
                failures.push(why.as_str());
            }
        }
        failures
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

    /// Whether this run has seen the API server down at some time since then.
    pub fn saw_outage_since(&self, since: Option<Timestamp>) -> bool {
        self.moment.outage.is_some() || (since.is_some() && self.moment.recovered_at >= since)
    }

    /// Since when the object has been awaited; for a single look, since it was made.
    pub fn awaited_since(&self, object: &Value) -> Option<Timestamp> {
        let first_seen = self
            .moment
            .began
            .map(|began| self.first_seen(&ObjectKey::of(object)).unwrap_or(began));
        first_seen.max(object.time("metadata.creationTimestamp"))
    }

    /// Whether this install defines a kind of a well-known product.
    pub fn ships_crds_of(&self, product: &str) -> bool {
        let crds = self.scope.keys().filter(|key| key.is_crd());
        crds.filter_map(|key| crate::k8s::kinds::supplier(key.name.split_once('.')?.1))
            .any(|supplier| supplier.product == product)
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
        let namespace = namespace_for(resource, namespace);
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
        let namespace = namespace_for(resource, namespace);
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
        match self.ask(Question::Objects {
            resource: Resource::EVENTS,
            namespace: object.namespace().map(Into::into),
            filter: Filter::fields(format!("involvedObject.uid={}", object.uid())),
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

    /// How many of a container's processes the kernel has killed for memory. Zero if that cannot be read.
    pub fn memory_kills(&self, pod: Pod<'_>, container: &str) -> u64 {
        let question = Question::MemoryKills(pod.node_name().to_owned());
        let Some(Answer::MemoryKills(kills)) = self.ask(question) else {
            return 0;
        };
        let namespace = pod.0.namespace().unwrap_or_default();
        let key = [namespace, pod.name(), container].map(str::to_owned);
        kills.get(&key).copied().unwrap_or(0)
    }

    /// When a port-forward, which connects from inside the pod, was first answered.
    pub fn listens_since(&self, port: PodPort) -> Option<Timestamp> {
        match self.ask(Question::Listens(port))? {
            Answer::Listens(since) => *since,
            _ => None,
        }
    }

    /// Where the user wrote a line of a file in a ConfigMap: `stack.yaml:12`, or else where the ConfigMap starts.
    pub fn line_origin(
        &self,
        holder: &ObjectKey,
        key: &str,
        number: usize,
        text: &str,
    ) -> Option<String> {
        let origin = self.scope.get(holder)?.as_ref()?;
        let question = Question::ManifestLine(FileLine {
            manifest: origin.file.clone(),
            start: origin.line,
            key: key.to_owned(),
            number,
            text: text.to_owned(),
        });
        Some(match self.ask(question) {
            Some(Answer::ManifestLine(Some(line))) => format!("{}:{line}", origin.file),
            _ => origin.to_string(),
        })
    }
}

fn namespace_for(resource: &Resource, namespace: Option<&str>) -> Option<String> {
    if resource.namespaced {
        namespace.map(str::to_owned)
    } else {
        None
    }
}

/// What an access review says.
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
