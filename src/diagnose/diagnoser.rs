//! One look after another at the same wait.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::cause::{self, Cause};
use super::context::{History, Moment, RuleContext};
use super::evidence::{EvidenceSource, Question};
use super::gather::Gatherer;
use super::{Scope, Symptom, rules};
use crate::cluster::Cluster;
use crate::finding::{Finding, FindingId};
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::ObjectKey;

/// Each hop from a symptom to its cause can take a round.
const MOST_ROUNDS: usize = 24;

/// What the rules are asked to explain, at one moment.
pub(super) struct Look<'a> {
    pub symptoms: &'a [Symptom],
    pub scope: &'a Scope,
    pub histories: &'a BTreeMap<ObjectKey, History>,
    pub moment: Moment,
}

/// What the rules made of a look.
pub(super) struct Outcome {
    /// Each with the symptom that led to it.
    pub causes: Vec<(ObjectKey, Cause)>,
    pub asked: Vec<Question>,
    look_again_in: Option<Duration>,
}

impl Look<'_> {
    /// Runs the rules and answers their questions in turn, until they have no more.
    pub async fn run(&self, source: &mut impl EvidenceSource) -> Outcome {
        let mut outcome = self.apply_rules(source);
        for _ in 1..MOST_ROUNDS {
            if !source.gather(&outcome.asked).await {
                break;
            }
            outcome = self.apply_rules(source);
        }
        outcome
    }

    fn apply_rules(&self, source: &impl EvidenceSource) -> Outcome {
        let moment = Moment {
            now: source.now(),
            ..self.moment.clone()
        };
        let context = RuleContext::new(source.evidence(), self.scope, self.histories, moment);
        Outcome {
            causes: rules::causes(&context, self.symptoms),
            look_again_in: context.look_again_in(),
            asked: context.into_questions(),
        }
    }
}

/// Lives for one wait, and remembers what it has read.
#[derive(Default)]
pub(crate) struct Diagnoser {
    gatherer: Gatherer,
    began: Option<Timestamp>,
    histories: BTreeMap<ObjectKey, History>,
    /// Objects that look well, and are reported only if a cause turns up.
    suspects: HashSet<ObjectKey>,
    news: Arc<Notify>,
    listener: JoinSet<()>,
}

/// Whether the wait goes on after a diagnosis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Round {
    Interim,
    Last,
}

impl Diagnoser {
    pub(super) fn suspecting(suspects: HashSet<ObjectKey>) -> Self {
        Self {
            suspects,
            ..Self::default()
        }
    }

    /// Root causes, most telling first; empty while nothing is known to be wrong. In the last round,
    /// every symptom must be accounted for, if only as `cause-unknown` with what was seen.
    pub async fn diagnose(
        &mut self,
        cluster: &Cluster,
        symptoms: &[Symptom],
        scope: &Scope,
        round: Round,
    ) -> Vec<Finding> {
        let last = round == Round::Last;
        let now = cluster.now();
        if !last {
            self.began.get_or_insert(now);
        }
        for symptom in symptoms {
            let history = self.histories.entry(symptom.key.clone());
            history.or_insert(History::since(now));
        }

        let moment = Moment {
            now,
            began: self.began,
            last,
            is_out_of_time: last && self.began.is_some() && !symptoms.iter().any(has_failed),
            outage: cluster.outage(),
            recovered_at: cluster.recovered_at(),
        };
        let mut source = self.gatherer.begin(cluster, &moment).await;
        let look = Look {
            symptoms,
            scope,
            histories: &self.histories,
            moment,
        };
        let outcome = look.run(&mut source).await;
        self.gatherer.keep_only(outcome.asked);
        self.listen_for_news(outcome.look_again_in);

        let mut causes = outcome.causes;
        causes.retain(|(key, cause)| !self.is_mere_suspicion(key, cause));
        self.remember_jobs(symptoms, &causes);
        cause::findings(causes.into_iter().map(|(_, cause)| cause), scope)
    }

    fn is_mere_suspicion(&self, key: &ObjectKey, cause: &Cause) -> bool {
        self.suspects.contains(key)
            && matches!(
                cause.finding.id,
                FindingId::CauseUnknown | FindingId::OperatorMissing
            )
    }

    fn remember_jobs(&mut self, symptoms: &[Symptom], causes: &[(ObjectKey, Cause)]) {
        let keys = symptoms.iter().map(|symptom| &symptom.key);
        for key in keys.filter(|key| key.is("batch", "Job")) {
            let Some(history) = self.histories.get_mut(key) else {
                continue;
            };
            let found = causes.iter().find(|(of, _)| of == key);

            // Between two tries a crash is out of sight, not healed.
            let crash = history.last_cause.take().filter(|cause| cause.quotes_a_log);
            history.last_cause = found.map(|(_, cause)| cause.clone()).or(crash);
        }
    }

    /// Told when another look could tell more: something has changed where only diagnosis watches, or trouble that
    /// is normal for a moment has lasted too long.
    pub fn news(&self) -> Arc<Notify> {
        self.news.clone()
    }

    fn listen_for_news(&mut self, at_the_latest: Option<Duration>) {
        let news = self.news();
        let changed = self.gatherer.changed();
        let pause = at_the_latest.unwrap_or(Duration::from_secs(86_400));

        // Dropping the old set ends the old listener.
        self.listener = JoinSet::new();
        self.listener.spawn(async move {
            let _ = tokio::time::timeout(pause, changed).await;
            news.notify_one();
        });
    }
}

fn has_failed(symptom: &Symptom) -> bool {
    let readiness = symptom.live.as_ref().map(|live| readiness::of(live));
    matches!(readiness, Some(Readiness::Failed(_)))
}
