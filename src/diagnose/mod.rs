//! From what is not ready to why: gathers evidence, applies pure rules, and picks the root.
//!
//! The rules never wait. They read what is known through an `RuleContext`, which notes every question they ask. What is
//! missing or stale is then fetched, and the rules run again, until they ask for nothing new.

mod cause;
mod context;
mod evidence;
mod gather;
mod log;
mod rules;
mod survey;
#[cfg(test)]
mod tests;
pub(crate) mod wiring;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::JoinSet;

pub(crate) use survey::{Survey, survey, survey_named};

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::{ObjectKey, Origin};
use cause::Cause;
use context::{Moment, RuleContext};
use gather::Gatherer;

/// Each hop from a symptom to its cause can take a round.
const MOST_ROUNDS: usize = 14;

/// Something that is being waited for.
#[derive(Clone, Debug)]
pub(crate) struct Symptom {
    pub key: ObjectKey,
    /// `None` if it does not exist.
    pub live: Option<Arc<Value>>,
    /// Why it does not count yet, such as `0/1 available`.
    pub reason: String,
    /// What the server answers when it is applied, while that keeps failing.
    pub refusal: Option<String>,
}

/// Every object of the install, and where each is written.
pub(crate) type Scope = BTreeMap<ObjectKey, Option<Origin>>;

/// What earlier looks at a symptom showed.
#[derive(Clone)]
struct History {
    first_seen: Timestamp,
    /// A Job deletes its pods when it gives up, and their logs with them.
    last_cause: Option<Cause>,
}

/// Lives for one wait, and remembers what it has read.
#[derive(Default)]
pub(crate) struct Diagnoser {
    gatherer: Gatherer,
    began: Option<Timestamp>,
    histories: BTreeMap<ObjectKey, History>,
    /// Objects that look well, and are reported only if a cause turns up.
    suspects: HashSet<ObjectKey>,
    look_again_in: Option<Duration>,
    news: Arc<Notify>,
    listener: JoinSet<()>,
}

impl Diagnoser {
    /// Root causes, most telling first; empty while nothing is known to be wrong. `last` says that the wait is
    /// over: every symptom must then be accounted for, if only as `cause-unknown` with what was seen.
    pub async fn diagnose(
        &mut self,
        cluster: &Cluster,
        symptoms: &[Symptom],
        scope: &Scope,
        last: bool,
    ) -> Vec<Finding> {
        if !last {
            self.began.get_or_insert(cluster.now());
        }
        for symptom in symptoms {
            let history = History {
                first_seen: cluster.now(),
                last_cause: None,
            };
            self.histories.entry(symptom.key.clone()).or_insert(history);
        }
        self.gatherer.begin(cluster, last).await;
        let mut rounds = 1;
        let (mut causes, asked) = loop {
            let (causes, asked) = self.apply_rules(cluster, symptoms, scope, last);
            if rounds == MOST_ROUNDS || !self.gatherer.answer(cluster, &asked).await {
                break (causes, asked);
            }
            rounds += 1;
        };
        self.gatherer
            .keep_only(&asked.into_iter().collect::<HashSet<_>>());
        self.listen_for_news();
        causes.retain(|(key, cause)| {
            !(self.suspects.contains(key)
                && matches!(cause.finding.id, "cause-unknown" | "operator-missing"))
        });
        self.remember_jobs(symptoms, &causes);
        cause::findings(causes.into_iter().map(|(_, cause)| cause), scope)
    }

    fn remember_jobs(&mut self, symptoms: &[Symptom], causes: &[(ObjectKey, Cause)]) {
        for Symptom { key, .. } in symptoms
            .iter()
            .filter(|symptom| symptom.key.is("batch", "Job"))
        {
            let Some(history) = self.histories.get_mut(key) else {
                continue;
            };
            let found = causes
                .iter()
                .find(|(of, _)| of == key)
                .map(|(_, cause)| cause);
            // Between two tries a crash is out of sight, not healed.
            let crash = history.last_cause.take().filter(|cause| cause.quotes_a_log);
            history.last_cause = found.cloned().or(crash);
        }
    }

    fn apply_rules(
        &mut self,
        cluster: &Cluster,
        symptoms: &[Symptom],
        scope: &Scope,
        last: bool,
    ) -> (Vec<(ObjectKey, Cause)>, Vec<evidence::Question>) {
        let has_failed = |live: &Arc<Value>| matches!(readiness::of(live), Readiness::Failed(_));
        let is_out_of_time = last
            && self.began.is_some()
            && !symptoms
                .iter()
                .flat_map(|symptom| &symptom.live)
                .any(has_failed);
        let moment = Moment {
            now: cluster.now(),
            began: self.began,
            last,
            is_out_of_time,
            outage: cluster.outage(),
        };
        let inquiry = RuleContext::new(self.gatherer.evidence(), scope, &self.histories, moment);
        let causes = rules::causes(&inquiry, symptoms);
        self.look_again_in = inquiry.look_again_in();
        (causes, inquiry.into_questions())
    }

    /// Told when another look could tell more: something has changed where only diagnosis watches, or trouble that
    /// is normal for a moment has lasted too long.
    pub fn news(&self) -> Arc<Notify> {
        self.news.clone()
    }

    fn listen_for_news(&mut self) {
        let (news, changed) = (self.news(), self.gatherer.changed());
        let pause = self.look_again_in.unwrap_or(Duration::from_secs(86_400));
        // Dropping the old set ends the old listener.
        self.listener = JoinSet::new();
        self.listener.spawn(async move {
            let _ = tokio::time::timeout(pause, changed).await;
            news.notify_one();
        });
    }
}
