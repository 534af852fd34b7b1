//! The rules about everything around a container, each provoked by a small cluster written in YAML.

mod admission;
mod control_plane;
mod deletion;
mod images;
mod operators;
mod scheduling;
mod services;
mod storage;
mod webhooks;
mod workloads;

use std::sync::Arc;

use regex::{Captures, Regex};
use serde_json::Value;

use super::World;
use crate::diagnose::{Scope, Symptom};
use crate::finding::Finding;
use crate::k8s::kinds;
use crate::manifest::{Json, ObjectKey};

const NODE: &str = "
kind: Node
metadata: {name: one, labels: {kubernetes.io/arch: arm64, zone: a}}
status:
  allocatable: {cpu: '2', memory: 4Gi, pods: '110'}
  conditions: [{type: Ready, status: 'True'}]";

/// A cluster that holds just these documents.
fn cluster(documents: &[&str]) -> World {
    let mut world = World::captured("healthy");
    world.objects.clear();
    plus(world, documents)
}

/// Adds documents. They default to `v1` and the namespace `shop`, and `$30s` is the time 30 seconds ago.
fn plus(mut world: World, documents: &[&str]) -> World {
    let times = Regex::new(r"\$(-?\d+)s").unwrap();
    for document in documents {
        let text = times.replace_all(document, |found: &Captures<'_>| {
            format!("'{}'", world.ago(found[1].parse().unwrap()))
        });
        let mut object: Value = serde_yaml::from_str(&text).unwrap();
        if object.api_version().is_empty() {
            object.set("apiVersion", "v1");
        }
        if kinds::is_cluster_wide(object.group(), object.kind()) {
            object.set("metadata.namespace", Value::Null);
        } else if object.namespace().is_none() {
            object.set("metadata.namespace", "shop");
        }
        world = world.with(object);
    }
    world
}

/// What a wait shows for the first object of this kind, whether or not it looks ready.
fn awaiting(mut world: World, kind: &str) -> Vec<Finding> {
    let live = world.first(kind).clone();
    let symptom = Symptom {
        key: ObjectKey::of(&live),
        live: Some(Arc::new(live)),
        reason: "not ready".into(),
        refusal: None,
    };
    world.explain(&[symptom], &Scope::new(), false)
}

/// What a wait shows while the API server answers an apply with this message.
fn refusing(world: &World, message: &str) -> Vec<Finding> {
    let symptom = Symptom {
        key: ObjectKey::new("example.org", "Widget", Some("shop"), "main"),
        live: None,
        reason: "refused".into(),
        refusal: Some(message.into()),
    };
    world.explain(&[symptom], &Scope::new(), false)
}

/// Findings as printed, collected for one snapshot.
#[derive(Default)]
struct Printed(String);

impl Printed {
    /// Asserts that the first finding has this id.
    #[track_caller]
    fn add(&mut self, id: &str, findings: &[Finding]) {
        let text = crate::report::describe(findings);
        assert_eq!(
            findings.first().map(|first| first.id.as_str()),
            Some(id),
            "{text}"
        );

        let certain = if findings[0].is_certain() {
            "(certain)\n"
        } else {
            ""
        };
        self.0 += &format!("{certain}{text}\n\n");
    }

    /// The same, for what a wait on the whole cluster shows.
    #[track_caller]
    fn of(&mut self, id: &str, world: &World) {
        self.add(id, &world.diagnose(false));
    }
}
