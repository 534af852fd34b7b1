//! What chooses clusters: sets, placements, and the add-ons that follow placements.

use serde_json::Value;

use super::ManagedCluster;
use crate::json::Json;
use crate::k8s::{Condition, selector};

/// A ManagedClusterSet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClusterSet<'a>(pub &'a Value);

impl<'a> ClusterSet<'a> {
    pub fn contains(self, cluster: ManagedCluster<'_>) -> bool {
        let chooser = self.0.at("spec.clusterSelector");
        match chooser.text("selectorType") {
            "LabelSelector" => {
                selector::selects(chooser.at("labelSelector"), cluster.0.at("metadata.labels"))
            }
            _ => cluster.set() == Some(self.0.name()),
        }
    }

    /// The namespaces that its clusters are to have.
    pub fn managed_namespaces(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("spec.managedNamespaces")
            .iter()
            .map(|namespace| namespace.text("name"))
    }
}

/// A Placement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement<'a>(pub &'a Value);

impl<'a> Placement<'a> {
    /// On its PlacementDecisions.
    pub const LABEL: &'static str = "cluster.open-cluster-management.io/placement";

    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn namespace(self) -> &'a str {
        self.0.namespace().unwrap_or_default()
    }

    /// `namespace/name`, as `--placement` takes it.
    pub fn path(self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    /// The sets that it chooses from. None means every set that is bound to its namespace.
    pub fn cluster_sets(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("spec.clusterSets")
    }

    pub fn may_choose_from(self, set: &str) -> bool {
        self.cluster_sets().next().is_none() || self.cluster_sets().any(|own| own == set)
    }

    pub fn wanted_count(self) -> Option<i64> {
        self.0.int("spec.numberOfClusters")
    }

    pub fn chosen_count(self) -> Option<i64> {
        self.0.int("status.numberOfSelectedClusters")
    }

    pub fn satisfaction(self) -> Option<Condition<'a>> {
        Condition::of(self.0, "PlacementSatisfied")
    }

    pub fn misconfiguration(self) -> Option<Condition<'a>> {
        Condition::of(self.0, "PlacementMisconfigured").filter(|condition| condition.is_true())
    }

    /// The clusters that one of its PlacementDecisions lists.
    pub fn clusters_in(decision: &Value) -> impl Iterator<Item = &str> {
        decision
            .items("status.decisions")
            .iter()
            .map(|entry| entry.text("clusterName"))
    }
}

/// A ClusterManagementAddOn: the hub's description of an add-on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddOn<'a>(pub &'a Value);

impl<'a> AddOn<'a> {
    /// The namespace and name of each placement on whose clusters the hub installs it by itself.
    pub fn placements(self) -> Vec<(&'a str, &'a str)> {
        let strategy = self.0.at("spec.installStrategy");
        if strategy.text("type") != "Placements" {
            return Vec::new();
        }
        strategy
            .items("placements")
            .iter()
            .map(|placement| (placement.text("namespace"), placement.text("name")))
            .collect()
    }

    /// Where one cluster's ManagedClusterAddOn has its agent run.
    pub fn install_namespace(enabled: &Value) -> Option<&str> {
        enabled.at("spec.installNamespace").as_str()
    }
}
