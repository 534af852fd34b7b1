//! How far a workload's controller has come.

use serde_json::Value;

use crate::json::Json;

/// A view of the fields of a workload that steer and report its rollout.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rollout<'a>(pub &'a Value);

impl<'a> Rollout<'a> {
    /// Whether its controller has seen the current spec. A Job does not say.
    pub fn is_observed(self) -> bool {
        self.0.kind() == "Job"
            || self.0.int("status.observedGeneration") >= self.0.int("metadata.generation")
    }

    /// Of a Deployment, or of one of its ReplicaSets.
    pub fn revision(self) -> Option<&'a str> {
        self.0.annotation("deployment.kubernetes.io/revision")
    }

    /// The label and value that mark the up-to-date pods of a StatefulSet or a DaemonSet.
    pub fn current_pod_label(self) -> Option<(&'static str, &'a str)> {
        match self.0.kind() {
            "StatefulSet" => {
                let revision = self.0.at("status.updateRevision").as_str()?;
                Some(("controller-revision-hash", revision))
            }
            "DaemonSet" => {
                let generation = self
                    .0
                    .annotation("deprecated.daemonset.template.generation")?;
                Some(("pod-template-generation", generation))
            }
            _ => None,
        }
    }

    pub fn wanted_pods(self) -> i64 {
        let of_daemon_set = self.0.int("status.desiredNumberScheduled");
        self.0.int("spec.replicas").or(of_daemon_set).unwrap_or(1)
    }

    pub fn updates_on_delete(self) -> bool {
        self.0.text("spec.updateStrategy.type") == "OnDelete"
    }

    /// A Job's `activeDeadlineSeconds`.
    pub fn deadline_seconds(self) -> Option<i64> {
        self.0.int("spec.activeDeadlineSeconds")
    }
}
