//! What a ClusterManager and a Klusterlet have in common.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::Condition;

/// A ClusterManager or a Klusterlet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OperatorResource<'a>(pub &'a Value);

impl<'a> OperatorResource<'a> {
    pub fn spec(self) -> &'a Value {
        self.0.at("spec")
    }

    pub fn mode(self) -> &'a str {
        self.0.text("spec.deployOption.mode")
    }

    /// Whether a hub acts on ManifestWorkReplicaSets. It stores them in any case.
    pub fn has_work_replica_sets(self) -> bool {
        let mut gates = self.0.items("spec.workConfiguration.featureGates").iter();
        gates.any(|gate| {
            gate.text("feature") == "ManifestWorkReplicaSet" && gate.text("mode") == "Enable"
        })
    }

    /// The namespace and name of each Deployment that the operator has made. Some may be gone: it never prunes the list.
    pub fn deployments(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.related("deployments")
            .map(|related| (related.text("namespace"), related.text("name")))
    }

    pub fn crds(self) -> impl Iterator<Item = &'a str> {
        self.related("customresourcedefinitions")
            .map(|related| related.text("name"))
    }

    /// Whether the operator says that it made an object of this namespace and name.
    pub fn has_made(self, object: &Value) -> bool {
        self.0
            .items("status.relatedResources")
            .iter()
            .any(|related| {
                related.text("name") == object.name()
                    && Some(related.text("namespace")) == object.namespace()
            })
    }

    /// A condition, unless it speaks of an earlier spec.
    pub fn current_condition(self, type_name: &str) -> Option<Condition<'a>> {
        let generation = self.0.int("metadata.generation");
        Condition::of(self.0, type_name).filter(|condition| {
            condition
                .observed_generation()
                .is_none_or(|seen| Some(seen) >= generation)
        })
    }

    fn related(self, plural: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0
            .items("status.relatedResources")
            .iter()
            .filter(move |related| related.text("resource") == plural)
    }
}
