//! A cluster as data, which answers the rules' questions as a real one would.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::cluster::{Discovery, Resource, Served};
use crate::diagnose::context::{History, Moment};
use crate::diagnose::diagnoser::Look;
use crate::diagnose::evidence::{Answer, Evidence, EvidenceSource, Listing, Question};
use crate::diagnose::gather::measure;
use crate::diagnose::log::Log;
use crate::diagnose::{Scope, Symptom, cause};
use crate::finding::Finding;
use crate::k8s::scheduling::Loads;
use crate::manifest::{Json, ObjectKey, Origin};
use crate::{k8s::kinds, k8s::readiness, redact};

#[derive(Clone)]
pub struct World {
    pub now: Timestamp,
    /// How long the wait has run.
    pub waited: i64,
    /// There is no wait, as for `why`.
    pub is_single_look: bool,
    pub objects: Vec<Value>,
    /// By `pod/container`, with `/previous` for the run before.
    pub logs: Value,
    /// The kubelet's counters.
    pub metrics: String,
    /// Where a port-forward is answered, as `pod:port`.
    pub open_ports: Vec<String>,
    /// How many seconds ago those were first tried.
    pub measured: i64,
    /// What access reviews answer.
    pub allows: bool,
    /// What an earlier look found.
    pub earlier: Option<cause::Cause>,
    /// When an outage of the API server ended.
    pub recovered_at: Option<Timestamp>,
    /// Kinds that may not be read.
    pub hidden: Vec<&'static str>,
}

impl World {
    /// A scene of `tests/diagnosis/scenes.py`, or `programs/CASE`, as a real cluster showed it after a minute.
    pub fn captured(scene: &str) -> Self {
        let path = format!(
            "{}/tests/diagnosis/captured/{scene}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        let seen: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        Self {
            now: seen.time("now").unwrap(),
            objects: seen.items("objects").to_vec(),
            logs: seen["logs"].clone(),
            metrics: seen.text("metrics").to_owned(),
            open_ports: seen.texts("openPorts").map(str::to_owned).collect(),
            ..Self::empty()
        }
    }

    pub fn empty() -> Self {
        Self {
            now: "2026-01-01T12:00:00Z".parse().unwrap(),
            waited: 90,
            is_single_look: false,
            objects: Vec::new(),
            logs: json!({}),
            metrics: String::new(),
            open_ports: Vec::new(),
            measured: 0,
            allows: false,
            earlier: None,
            recovered_at: None,
            hidden: Vec::new(),
        }
    }

    pub fn without(mut self, kind: &str) -> Self {
        self.objects.retain(|object| object.kind() != kind);
        self
    }

    /// The findings as they are printed, for a snapshot.
    pub fn report(&self) -> String {
        crate::report::describe(&self.diagnose(false))
    }

    pub fn report_at_deadline(&self) -> String {
        crate::report::describe(&self.diagnose(true))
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

    fn of_kind(&self, resource: &Resource, namespace: Option<&str>) -> Vec<Value> {
        let mut objects = self.objects.clone();
        objects.retain(|object| {
            object.kind() == resource.kind
                && (namespace.is_none() || object.namespace() == namespace)
        });
        objects
    }

    fn answer(&self, question: &Question) -> Answer {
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
            } => {
                let mut objects = self.of_kind(resource, namespace.as_deref()).into_iter();
                let found = objects.find(|object| object.name() == name);
                Answer::Object(found.inspect(redact::remember_from))
            }
            Question::Objects {
                resource,
                namespace,
                ..
            } => {
                let objects = self.of_kind(resource, namespace.as_deref()).into_iter();
                Answer::Objects(Listing::new(objects.map(Arc::new).collect()))
            }
            Question::Log(source) => {
                let run = if source.previous { "/previous" } else { "" };
                let name = format!("{}/{}{run}", source.pod, source.container);
                Answer::Log(Log::parse(self.logs[name].text("")))
            }
            Question::MayAccount { .. } => Answer::Allowed(self.allows),
            Question::Loads(_) => Answer::Loads(self.loads()),
            Question::Kinds => Answer::Kinds(Arc::new(self.discovery())),
            Question::MemoryKills(_) => {
                Answer::MemoryKills(measure::parse_memory_kills(&self.metrics))
            }
            Question::Listens(target) => {
                let is_open = self
                    .open_ports
                    .contains(&format!("{}:{}", target.pod, target.port));
                Answer::Listens(
                    is_open.then(|| self.now - SignedDuration::from_secs(self.measured)),
                )
            }
            Question::ManifestLine(_) => Answer::ManifestLine(None),
        }
    }

    fn loads(&self) -> Loads {
        let mut loads = Loads::default();
        for pod in self.of_kind(&Resource::PODS, None) {
            loads.count(&pod);
        }
        loads
    }

    /// It serves the kinds that it has objects of.
    fn discovery(&self) -> Discovery {
        let mut served = BTreeMap::new();
        for object in &self.objects {
            let plural = format!("{}s", object.kind().to_lowercase());
            let resource = Resource {
                namespaced: object.namespace().is_some(),
                ..Resource::new(object.group(), "v1", object.kind(), &plural)
            };
            let entry = Served {
                resource: resource.clone(),
                verbs: vec!["list".into()],
                short_names: Vec::new(),
            };
            served.insert(resource, entry);
        }
        Discovery {
            served: served.into_values().collect(),
            stale: Vec::new(),
        }
    }

    /// What a wait on everything that has no owner would show now, or at its deadline if `last`.
    pub fn diagnose(&self, last: bool) -> Vec<Finding> {
        let mut scope = Scope::new();
        let mut symptoms = Vec::new();
        for object in &self.objects {
            if !object.items("metadata.ownerReferences").is_empty()
                || matches!(object.kind(), "Event" | "Node")
            {
                continue;
            }
            let origin = Origin {
                file: "stack.yaml".into(),
                line: 1,
            };
            scope.insert(ObjectKey::of(object), Some(origin));

            let readiness = readiness::of(object);
            if !kinds::is_built_in(object.group()) || !readiness.is_settled() {
                symptoms.push(Symptom {
                    key: ObjectKey::of(object),
                    live: Some(Arc::new(object.clone())),
                    reason: readiness.reason().to_owned(),
                    refusal: None,
                });
            }
        }
        self.explain(&symptoms, &scope, last)
    }

    pub fn explain(&self, symptoms: &[Symptom], scope: &Scope, last: bool) -> Vec<Finding> {
        let began = self.now - SignedDuration::from_secs(self.waited);
        let history = History {
            first_seen: began,
            last_cause: self.earlier.clone(),
        };
        let histories = symptoms
            .iter()
            .map(|symptom| (symptom.key.clone(), history.clone()));
        let look = Look {
            symptoms,
            scope,
            histories: &histories.collect(),
            moment: Moment {
                now: self.now,
                began: (!self.is_single_look).then_some(began),
                last,
                is_out_of_time: last && !self.is_single_look,
                outage: None,
                recovered_at: self.recovered_at,
            },
        };

        let mut source = Replay {
            world: self,
            evidence: Evidence::new(),
        };
        let outcome = futures::executor::block_on(look.run(&mut source));
        let is_settled = outcome
            .asked
            .iter()
            .all(|question| source.evidence.contains_key(question));
        assert!(
            is_settled,
            "the rules still had questions in the last round"
        );
        cause::findings(outcome.causes.into_iter().map(|(_, cause)| cause), scope)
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

/// A world, for the length of one look.
struct Replay<'a> {
    world: &'a World,
    evidence: Evidence,
}

impl EvidenceSource for Replay<'_> {
    fn now(&self) -> Timestamp {
        self.world.now
    }

    fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    async fn gather(&mut self, questions: &[Question]) -> bool {
        let known = self.evidence.len();
        for question in questions {
            let entry = self.evidence.entry(question.clone());
            entry.or_insert_with(|| self.world.answer(question));
        }
        self.evidence.len() > known
    }
}
