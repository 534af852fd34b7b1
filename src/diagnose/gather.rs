//! Answers the rules' questions from the cluster, within a budget, and remembers the answers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, pending, select_all};
use tokio::sync::watch::Receiver;
use tokio::time::Instant;

use super::evidence::{Answer, Evidence, Listing, LogSource, Question};
use super::log::Log;
use crate::cluster::{ApiResult, Cluster, Filter, LogOptions, Resource, Watch, WatchCache};
use crate::k8s::scheduling::Loads;
use crate::manifest::Json;
use crate::redact;

const REQUESTS_PER_LOOK: usize = 60;
const REQUESTS_AT_THE_END: usize = 400;
const MOST_WATCHES: usize = 30;
const LOG_BYTES: usize = 1 << 20;
/// One kubelet or aggregated API that is down must not use up the time of the rest.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Gatherer {
    evidence: Evidence,
    /// When each question was first and last answered.
    answered: HashMap<Question, (Instant, Instant)>,
    /// Each with a receiver that stands where the last look began.
    watches: HashMap<Question, (Watch, Receiver<WatchCache>)>,
    this_look: HashSet<Question>,
    budget: usize,
    last: bool,
}

impl Gatherer {
    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// Starts a look. What is watched is brought up to date first, so that no log is asked of a pod that has gone.
    pub async fn begin(&mut self, cluster: &Cluster, last: bool) {
        self.this_look.clear();
        self.last = last;
        self.budget = if last {
            REQUESTS_AT_THE_END
        } else {
            REQUESTS_PER_LOOK
        };
        self.watches
            .values_mut()
            .for_each(|(_, seen)| seen.mark_unchanged());
        let watched: Vec<_> = self.watches.keys().cloned().collect();
        self.answer(cluster, &watched).await;
    }

    /// Fetches what is missing or stale, and says whether there was any.
    pub async fn answer(&mut self, cluster: &Cluster, questions: &[Question]) -> bool {
        let mut due: Vec<&Question> = questions
            .iter()
            .filter(|question| self.is_due(question))
            .collect();
        due.sort_by_key(|question| self.evidence.contains_key(question));
        due.retain(|question| {
            self.is_free(question)
                || self
                    .budget
                    .checked_sub(1)
                    .inspect(|left| self.budget = *left)
                    .is_some()
        });
        if due.is_empty() || cluster.deadline().remaining().is_zero() {
            return false;
        }
        let hurried = cluster.within(PATIENCE.min(cluster.deadline().remaining().mul_f32(0.6)));
        let answers = join_all(
            due.iter()
                .map(|question| fetch(&hurried, question, self.evidence.contains_key(question))),
        )
        .await;
        for (question, answer) in due.into_iter().zip(answers) {
            self.this_look.insert(question.clone());
            self.answered
                .entry(question.clone())
                .or_insert((Instant::now(), Instant::now()))
                .1 = Instant::now();
            match answer {
                Ok(answer) => {
                    self.follow(cluster, question);
                    self.evidence.insert(question.clone(), answer);
                }
                // During an outage the last answer is the best there is.
                Err(error) if error.is_transient() && self.evidence.contains_key(question) => {}
                Err(error) => drop(
                    self.evidence
                        .insert(question.clone(), Answer::Failed(error.message)),
                ),
            }
        }
        true
    }

    fn is_free(&self, question: &Question) -> bool {
        self.watches
            .get(question)
            .is_some_and(|(watch, _)| watch.seen().current)
    }

    /// The longer a question has been open, the less often it is asked again.
    fn is_due(&self, question: &Question) -> bool {
        let Some((first, latest)) = self.answered.get(question) else {
            return true;
        };
        let shortest = match (question, self.evidence.get(question)) {
            _ if self.this_look.contains(question) => return false,
            _ if self.is_free(question) => return true,
            (Question::Log(source), Some(Answer::Log(log))) if source.ended && !log.is_empty() => {
                return false;
            }
            (Question::Loads(_), _) => 30,
            (
                Question::Objects {
                    namespace: None, ..
                }
                | Question::Kinds,
                _,
            ) => 3,
            _ => 1,
        };
        let slowed = if self.last {
            Duration::ZERO
        } else {
            (first.elapsed() / 4).min(Duration::from_secs(30))
        };
        latest.elapsed() >= slowed.max(Duration::from_millis(900) * shortest)
    }

    /// Pods and their events change often and matter at once. The wait's own watches are shared, not doubled.
    fn follow(&mut self, cluster: &Cluster, question: &Question) {
        if let Question::Objects {
            resource,
            namespace: Some(namespace),
            filter,
        } = question
            && [
                Resource::PODS,
                Resource::REPLICA_SETS,
                Resource::EVENTS,
                Resource::DEPLOYMENTS,
            ]
            .contains(resource)
            && !self.last
            && self.watches.len() < MOST_WATCHES
        {
            self.watches.entry(question.clone()).or_insert_with(|| {
                let watch = cluster.watch(resource, Some(namespace), filter);
                (watch.clone(), watch.subscribe())
            });
        }
    }

    pub fn keep_only(&mut self, asked: &HashSet<Question>) {
        let keep = |question: &Question, latest: Instant| {
            asked.contains(question) || latest.elapsed().as_secs() < 20
        };
        self.answered
            .retain(|question, (_, latest)| keep(question, *latest));
        self.evidence
            .retain(|question, _| self.answered.contains_key(question));
        self.watches.retain(|question, _| asked.contains(question));
    }

    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let next_change = |(_, seen): &(Watch, Receiver<WatchCache>)| {
            let mut seen = seen.clone();
            Box::pin(async move { drop(seen.changed().await) })
        };
        let changes: Vec<_> = self.watches.values().map(next_change).collect();
        async move {
            if changes.is_empty() {
                pending().await
            } else {
                drop(select_all(changes).await)
            }
        }
    }
}

async fn fetch(cluster: &Cluster, question: &Question, again: bool) -> ApiResult<Answer> {
    Ok(match question {
        Question::Kinds if again => Answer::Kinds(cluster.rediscover().await?),
        Question::Kinds => Answer::Kinds(cluster.discovery().await?),
        Question::Object {
            resource,
            namespace,
            name,
        } => {
            let mut object = cluster.get(resource, namespace.as_deref(), name).await?;
            if let Some(object) = &mut object {
                object.remove("metadata.managedFields");
                redact::remember_from(object);
            }
            Answer::Object(object)
        }
        Question::Objects {
            resource,
            namespace,
            filter,
        } if *resource == Resource::SECRETS => {
            let mut names = Vec::new();
            let keep_name = |mut secret: serde_json::Value| {
                secret.remove("data");
                names.push(Arc::new(secret));
            };
            cluster
                .visit(resource, namespace.as_deref(), filter, keep_name)
                .await?;
            Answer::Objects(Listing::new(names))
        }
        Question::Objects {
            resource,
            namespace,
            filter,
        } => Answer::Objects(Listing::new(
            cluster
                .observed(resource, namespace.as_deref(), filter)
                .await?,
        )),
        Question::Log(source) => Answer::Log(read_log(cluster, source).await?),
        Question::MayAccount {
            namespace,
            account,
            access,
        } => Answer::Allowed(cluster.may_account(namespace, account, access).await?),
        Question::Loads(nodes) => {
            let mut loads = Loads::default();
            for node in nodes {
                let filter = Filter::fields(format!("spec.nodeName={node}"));
                cluster
                    .visit(&Resource::PODS, None, &filter, |pod| loads.count(&pod))
                    .await?;
            }
            Answer::Loads(loads)
        }
    })
}

async fn read_log(cluster: &Cluster, source: &LogSource) -> ApiResult<Log> {
    let read = |previous, tail_lines| {
        let options = LogOptions {
            container: &source.container,
            previous,
            tail_lines,
            limit_bytes: LOG_BYTES,
        };
        cluster.log(&source.namespace, &source.pod, options)
    };
    let is_gone = |text: &ApiResult<String>| match text {
        Ok(text) => {
            text.starts_with("unable to retrieve container logs")
                || text.starts_with("failed to try resolving symlinks")
        }
        Err(error) => error.code == 400,
    };
    let mut previous = source.previous;
    let mut text = read(previous, source.lines).await;
    // The container has been started again since its status was written, and the kubelet keeps only one dead run.
    if source.ended && is_gone(&text) {
        previous = !previous;
        text = read(previous, source.lines).await;
    }
    // The byte limit cuts off the end, which is the part that matters.
    if text.as_ref().is_ok_and(|text| text.len() >= LOG_BYTES) {
        text = read(previous, source.lines / 10).await;
    }
    Ok(Log::parse(&if is_gone(&text) {
        String::new()
    } else {
        text?
    }))
}
