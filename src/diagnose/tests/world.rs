//! A cluster as data, which answers the rules' questions as a real one would.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::cluster::{Discovery, Resource, Served};
use crate::diagnose::context::{Moment, RuleContext};
use crate::diagnose::evidence::{Answer, Evidence, Listing, Question};
use crate::diagnose::log::Log;
use crate::diagnose::{History, MOST_ROUNDS, Scope, Symptom, cause, rules};
use crate::finding::Finding;
use crate::k8s::scheduling::Loads;
use crate::manifest::{Json, ObjectKey, Origin};
use crate::{k8s::kinds, k8s::readiness, redact};

#[derive(Clone)]
pub struct World {
    pub now: Timestamp,
    /// How long the wait has run.
    pub waited: i64,
    pub objects: Vec<Value>,
    /// By `pod/container`, with `/previous` for the run before.
    pub logs: Value,
    /// What access reviews answer.
    pub allows: bool,
    /// What an earlier look found.
    pub earlier: Option<cause::Cause>,
    /// Kinds that may not be read.
    pub hidden: Vec<&'static str>,
}

impl World {
    /// A scene of `tests/diagnosis/scenes.py`, as a real cluster showed it after a minute.
    pub fn captured(scene: &str) -> Self {
        let path = format!(
            "{}/tests/diagnosis/captured/{scene}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        let seen: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let (now, objects) = (seen.time("now").unwrap(), seen.items("objects").to_vec());
        Self {
            now,
            waited: 90,
            objects,
            logs: seen["logs"].clone(),
            allows: false,
            earlier: None,
            hidden: Vec::new(),
        }
    }

    pub fn ago(&self, seconds: i64) -> String {
        (self.now - SignedDuration::from_secs(seconds)).to_string()
    }

    pub fn first(&mut self, kind: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|object| object.kind() == kind)
            .unwrap()
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.first("Pod")["status"]["containerStatuses"][0]
    }

    /// Gives every container this log.
    pub fn logging(mut self, log: &str) -> Self {
        self.logs
            .map_mut("")
            .values_mut()
            .for_each(|old| *old = log.into());
        self
    }

    /// Replaces words wherever they stand.
    pub fn saying(mut self, old: &str, new: &str) -> Self {
        for object in &mut self.objects {
            crate::manifest::each_string(object, &mut |words| *words = words.replace(old, new));
        }
        self
    }

    /// Adds an object to the scene's namespace, unless it names its own or `null`. Its UID is its name.
    pub fn with(mut self, mut object: Value) -> Self {
        let namespace = self
            .objects
            .iter()
            .find_map(Json::namespace)
            .map(str::to_owned);
        let defaults = json!({"uid": object.name(), "namespace": namespace, "creationTimestamp": self.ago(60)});
        for (key, value) in defaults.entries("") {
            object
                .map_mut("metadata")
                .entry(key)
                .or_insert(value.clone());
        }
        self.objects.push(object);
        self
    }

    fn answer(&self, question: &Question) -> Answer {
        let of = |resource: &Resource, namespace: &Option<String>| {
            let is_there =
                |object: &&Value| namespace.is_none() || object.namespace() == namespace.as_deref();
            self.objects
                .iter()
                .filter(|object| object.kind() == resource.kind)
                .filter(is_there)
                .cloned()
                .collect::<Vec<_>>()
        };
        match question {
            Question::Object { resource, .. } | Question::Objects { resource, .. }
                if self.hidden.contains(&&*resource.kind) =>
            {
                Answer::Failed(format!("{} is forbidden", resource.plural))
            }
            Question::Object {
                resource,
                namespace,
                name,
            } => Answer::Object(
                of(resource, namespace)
                    .into_iter()
                    .find(|object| object.name() == name)
                    .inspect(redact::remember_from),
            ),
            Question::Objects {
                resource,
                namespace,
                ..
            } => Answer::Objects(Listing::new(
                of(resource, namespace).into_iter().map(Arc::new).collect(),
            )),
            Question::Log(source) => {
                let name = format!(
                    "{}/{}{}",
                    source.pod,
                    source.container,
                    if source.previous { "/previous" } else { "" }
                );
                Answer::Log(Log::parse(self.logs[name].text("")))
            }
            Question::MayAccount { .. } => Answer::Allowed(self.allows),
            Question::Loads(_) => {
                let mut loads = Loads::default();
                of(&Resource::PODS, &None)
                    .iter()
                    .for_each(|pod| loads.count(pod));
                Answer::Loads(loads)
            }
            Question::Kinds => {
                let served = self.objects.iter().map(|object| {
                    let plural = format!("{}s", object.kind().to_lowercase());
                    let resource = Resource::new(
                        object.group(),
                        "v1",
                        object.kind(),
                        &plural,
                        object.namespace().is_some(),
                    );
                    (
                        resource.clone(),
                        Served {
                            resource,
                            verbs: vec!["list".into()],
                            short_names: Vec::new(),
                        },
                    )
                });
                Answer::Kinds(Arc::new(Discovery {
                    served: served.collect::<BTreeMap<_, _>>().into_values().collect(),
                    stale: Vec::new(),
                }))
            }
        }
    }

    /// What a wait on everything that has no owner would show now, or at its deadline if `last`.
    pub fn diagnose(&self, last: bool) -> Vec<Finding> {
        let is_own = |object: &&Value| {
            object.items("metadata.ownerReferences").is_empty()
                && !matches!(object.kind(), "Event" | "Node")
        };
        let own: Vec<&Value> = self.objects.iter().filter(is_own).collect();
        let scope: Scope = own
            .iter()
            .map(|object| {
                (
                    ObjectKey::of(object),
                    Some(Origin {
                        file: "stack.yaml".into(),
                        line: 1,
                    }),
                )
            })
            .collect();
        let is_awaited = |object: &&&Value| {
            !kinds::is_built_in(object.group()) || !readiness::of(object).is_settled()
        };
        let symptom = |object: &&Value| {
            let reason = readiness::of(object).reason().to_owned();
            Symptom {
                key: ObjectKey::of(object),
                live: Some(Arc::new(Value::clone(object))),
                reason,
                refusal: None,
            }
        };
        self.explain(
            &own.iter()
                .filter(is_awaited)
                .map(symptom)
                .collect::<Vec<_>>(),
            &scope,
            last,
        )
    }

    pub fn explain(&self, symptoms: &[Symptom], scope: &Scope, last: bool) -> Vec<Finding> {
        let began = self.now - SignedDuration::from_secs(self.waited);
        let histories = symptoms
            .iter()
            .map(|symptom| {
                (
                    symptom.key.clone(),
                    History {
                        first_seen: began,
                        last_cause: self.earlier.clone(),
                    },
                )
            })
            .collect();
        let mut evidence = Evidence::new();
        for _ in 0..MOST_ROUNDS {
            let moment = Moment {
                now: self.now,
                began: Some(began),
                last,
                is_out_of_time: last,
                outage: None,
            };
            let inquiry = RuleContext::new(&evidence, scope, &histories, moment);
            let causes = rules::causes(&inquiry, symptoms);
            let mut new = inquiry.into_questions();
            new.retain(|question| !evidence.contains_key(question));
            if new.is_empty() {
                return cause::findings(causes.into_iter().map(|(_, cause)| cause), scope);
            }
            evidence.extend(
                new.into_iter()
                    .map(|question| (question.clone(), self.answer(&question))),
            );
        }
        panic!("the rules still had questions after {MOST_ROUNDS} rounds");
    }

    /// The one finding that a wait shows now.
    #[track_caller]
    pub fn finding(&self) -> Finding {
        let mut findings = self.diagnose(false);
        assert_eq!(findings.len(), 1, "{findings:#?}");
        findings.remove(0)
    }

    /// Asserts the one finding's id, and that its report holds all these words.
    #[track_caller]
    pub fn shows(&self, id: &str, words: &[&str]) -> Finding {
        let finding = self.finding();
        let report = crate::report::describe(std::slice::from_ref(&finding));
        assert!(
            finding.id == id && words.iter().all(|word| report.contains(word)),
            "wanted {id} with {words:?}:\n{report}"
        );
        finding
    }

    #[track_caller]
    pub fn shows_nothing(&self) {
        assert_eq!(self.diagnose(false), []);
    }
}
