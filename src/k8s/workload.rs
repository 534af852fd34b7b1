//! The built-in kinds that make pods.

use serde_json::Value;

use super::Pvc;
use super::pod::{self, Pod};
use crate::json::Json;

/// A view of a Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob or bare Pod.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Workload<'a>(pub &'a Value);

impl<'a> Workload<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("metadata.name")
    }

    pub fn kind(self) -> &'a str {
        self.0.text("kind")
    }

    pub fn selector(self) -> &'a Value {
        self.0.at("spec.selector")
    }

    pub fn replicas(self) -> Option<i64> {
        self.0.int("spec.replicas")
    }

    pub fn is_paused(self) -> bool {
        self.0.is_true("spec.paused")
    }

    pub fn is_suspended(self) -> bool {
        self.0.is_true("spec.suspend")
    }

    pub fn pvc_templates(self) -> impl Iterator<Item = Pvc<'a>> {
        self.0.items("spec.volumeClaimTemplates").iter().map(Pvc)
    }

    /// `None` for any other kind.
    pub fn of(object: &'a Value) -> Option<Self> {
        pod::template_path(object).map(|_| Self(object))
    }

    /// What its pods are made from.
    pub fn template(self) -> Pod<'a> {
        Pod(pod::template(self.0).unwrap_or(&Value::Null))
    }
}
