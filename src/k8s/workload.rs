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

    /// Whether it is a Job that has completed or failed.
    pub fn has_finished(self) -> bool {
        self.kind() == "Job"
            && (self.0.condition_is("Complete", "True") || self.0.condition_is("Failed", "True"))
    }

    /// Whether a StatefulSet would give one of its pods a PVC of this name.
    pub fn makes_pvc(self, name: &str) -> bool {
        self.pvc_templates().any(|template| {
            let ordinal = name.strip_prefix(&format!("{}-{}-", template.name(), self.name()));
            ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
        })
    }

    /// Whether Kubernetes deletes a StatefulSet's PVCs along with it.
    pub fn deletes_pvcs(self) -> bool {
        self.0
            .text("spec.persistentVolumeClaimRetentionPolicy.whenDeleted")
            == "Delete"
    }

    /// Whether its controller has seen the latest change to it.
    pub fn is_observed(self) -> bool {
        self.0.int("status.observedGeneration") >= self.0.int("metadata.generation")
    }

    /// The revision to which a StatefulSet's controller is moving its pods by itself, once it has seen the last change.
    pub fn revision_to_roll_out(self) -> Option<&'a str> {
        let is_rolling =
            self.is_observed() && self.0.text("spec.updateStrategy.type") != "OnDelete";
        self.0
            .at("status.updateRevision")
            .as_str()
            .filter(|_| is_rolling)
    }

    /// Whether a StatefulSet's pod is within the partition that is updated.
    pub fn rolls_out_to(self, pod: &str) -> bool {
        let ordinal = pod
            .rsplit('-')
            .next()
            .and_then(|ordinal| ordinal.parse::<i64>().ok());
        ordinal
            >= self
                .0
                .int("spec.updateStrategy.rollingUpdate.partition")
                .or(Some(0))
    }

    /// A Pod like those that it makes, for a dry run.
    pub fn sample_pod(self) -> Value {
        let mut pod = self.template().0.clone();
        pod.set("apiVersion", "v1");
        pod.set("kind", "Pod");
        pod.set("metadata.name", format!("{}-sample", self.name()));
        pod.set("metadata.namespace", self.0.namespace());
        pod
    }

    /// What its pods are made from.
    pub fn template(self) -> Pod<'a> {
        Pod(pod::template(self.0).unwrap_or(&Value::Null))
    }
}
