//! Answers the rules' questions from the cluster, within a budget, and remembers the answers.

mod fetch;
pub(super) mod measure;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::future::{join_all, pending, select_all};
use jiff::Timestamp;
use tokio::sync::watch::Receiver;
use tokio::time::Instant;

use super::context::Moment;
use super::evidence::{Answer, Evidence, EvidenceSource, Question};
use crate::cluster::{ApiResult, Cluster, Resource, Watch, WatchCache};

const REQUESTS_PER_LOOK: usize = 60;
const REQUESTS_AT_THE_END: usize = 400;
const MOST_WATCHES: usize = 30;
/// One kubelet or aggregated API that is down must not use up the time of the rest.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long an answer is kept after the rules last wanted it.
const KEPT_FOR: Duration = Duration::from_secs(20);
/// These change often and matter at once.
const WATCHED: [Resource; 4] = [
    Resource::PODS,
    Resource::REPLICA_SETS,
    Resource::EVENTS,
    Resource::DEPLOYMENTS,
];

/// When a question was answered.
struct Answered {
    first: Instant,
    latest: Instant,
}

struct Followed {
    watch: Watch,
    /// Stands where the last look began.
    seen: Receiver<WatchCache>,
}

/// What a wait has read so far.
#[derive(Default)]
pub(super) struct Gatherer {
    evidence: Evidence,
    answered: HashMap<Question, Answered>,
    watches: HashMap<Question, Followed>,
}

impl Gatherer {
    /// Starts a look. What is watched is brought up to date first, so that no log is asked of a pod that has gone.
    pub async fn begin<'a>(&'a mut self, cluster: &'a Cluster, moment: &Moment) -> LiveSource<'a> {
        for followed in self.watches.values_mut() {
            followed.seen.mark_unchanged();
        }
        let watched: Vec<Question> = self.watches.keys().cloned().collect();

        let mut source = LiveSource {
            known: self,
            cluster,
            this_look: HashSet::new(),
            budget: if moment.last {
                REQUESTS_AT_THE_END
            } else {
                REQUESTS_PER_LOOK
            },
            is_last: moment.last,
        };
        source.gather(&watched).await;
        source
    }

    /// Forgets what the rules have stopped asking about.
    pub fn keep_only(&mut self, asked: Vec<Question>) {
        let asked: HashSet<Question> = asked.into_iter().collect();
        self.answered.retain(|question, answered| {
            asked.contains(question) || answered.latest.elapsed() < KEPT_FOR
        });
        self.evidence
            .retain(|question, _| self.answered.contains_key(question));
        self.watches.retain(|question, _| asked.contains(question));
    }

    /// Ends when anything that is watched has changed since the last look began.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut changes = Vec::new();
        for followed in self.watches.values() {
            let mut seen = followed.seen.clone();
            changes.push(Box::pin(async move { drop(seen.changed().await) }));
        }
        async move {
            if changes.is_empty() {
                pending::<()>().await;
            }
            select_all(changes).await;
        }
    }

    /// Whether a watch has the answer, so that it costs no request.
    fn is_free(&self, question: &Question) -> bool {
        let followed = self.watches.get(question);
        followed.is_some_and(|followed| followed.watch.seen().current)
    }
}

/// A cluster, for the length of one look.
pub(super) struct LiveSource<'a> {
    known: &'a mut Gatherer,
    cluster: &'a Cluster,
    this_look: HashSet<Question>,
    budget: usize,
    is_last: bool,
}

impl EvidenceSource for LiveSource<'_> {
    fn now(&self) -> Timestamp {
        self.cluster.now()
    }

    fn evidence(&self) -> &Evidence {
        &self.known.evidence
    }

    async fn gather(&mut self, questions: &[Question]) -> bool {
        let mut due: Vec<&Question> = questions.iter().collect();
        due.retain(|question| self.is_due(question));
        due.sort_by_key(|question| self.known.evidence.contains_key(question));
        due.retain(|question| self.afford(question));

        let remaining = self.cluster.deadline().remaining();
        if due.is_empty() || remaining.is_zero() {
            return false;
        }
        let hurried = self.cluster.within(PATIENCE.min(remaining.mul_f32(0.6)));
        let mut fetches = Vec::new();
        for question in &due {
            let earlier = self.known.evidence.get(question);
            fetches.push(fetch::answer(&hurried, question, earlier));
        }
        let answers = join_all(fetches).await;

        for (question, answer) in due.into_iter().zip(answers) {
            self.record(question, answer);
        }
        true
    }
}

impl LiveSource<'_> {
    fn afford(&mut self, question: &Question) -> bool {
        if self.known.is_free(question) {
            return true;
        }
        let has_budget = self.budget > 0;
        self.budget = self.budget.saturating_sub(1);
        has_budget
    }

    /// The longer a question has been open, the less often it is asked again.
    fn is_due(&self, question: &Question) -> bool {
        let Some(answered) = self.known.answered.get(question) else {
            return true;
        };
        if self.this_look.contains(question) {
            return false;
        }
        if self.known.is_free(question) {
            return true;
        }
        let Some(shortest) = shelf_life(question, self.known.evidence.get(question)) else {
            return false;
        };

        let slowed = if self.is_last {
            Duration::ZERO
        } else {
            (answered.first.elapsed() / 4).min(Duration::from_secs(30))
        };
        answered.latest.elapsed() >= slowed.max(shortest)
    }

    fn record(&mut self, question: &Question, answer: ApiResult<Answer>) {
        self.this_look.insert(question.clone());
        let now = Instant::now();
        let earlier = self.known.answered.get(question);
        let answered = Answered {
            first: earlier.map_or(now, |earlier| earlier.first),
            latest: now,
        };
        self.known.answered.insert(question.clone(), answered);

        let answer = match answer {
            Ok(answer) => {
                self.follow(question);
                answer
            }
            // During an outage the last answer is the best there is.
            Err(error) if error.is_transient() && self.evidence().contains_key(question) => return,
            Err(error) => Answer::Failed(error.message),
        };
        self.known.evidence.insert(question.clone(), answer);
    }

    /// The wait's own watches are shared, not doubled.
    fn follow(&mut self, question: &Question) {
        if let Question::Objects {
            resource,
            namespace: Some(namespace),
            filter,
        } = question
            && WATCHED.contains(resource)
            && !self.is_last
            && self.known.watches.len() < MOST_WATCHES
            && !self.known.watches.contains_key(question)
        {
            let watch = self.cluster.watch(resource, Some(namespace), filter);
            let seen = watch.subscribe();
            let followed = Followed { watch, seen };
            self.known.watches.insert(question.clone(), followed);
        }
    }
}

/// How long an answer is good for, at the least. `None` if it cannot change.
fn shelf_life(question: &Question, answer: Option<&Answer>) -> Option<Duration> {
    let ticks = match (question, answer) {
        (Question::Log(source), Some(Answer::Log(log))) if source.ended && !log.is_empty() => {
            return None;
        }
        (_, Some(Answer::Listens(Some(_)) | Answer::ManifestLine(_))) => return None,
        (Question::Loads(_), _) => 30,
        (Question::MemoryKills(_) | Question::Listens(_), _) => 10,
        (Question::Objects { namespace, .. }, _) if namespace.is_none() => 3,
        (Question::Kinds, _) => 3,
        _ => 1,
    };
    Some(Duration::from_millis(900) * ticks)
}
