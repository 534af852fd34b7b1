//! What a pod says about where and when it may start.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A view of the fields of a Pod that the scheduler reads and writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement<'a>(pub &'a Value);

impl<'a> Placement<'a> {
    pub fn gates(self) -> Vec<&'a str> {
        let gates = self.0.items("spec.schedulingGates").iter();
        gates.map(|gate| gate.text("name")).collect()
    }

    /// Whether the scheduler is evicting other pods to make room for it.
    pub fn is_nominated(self) -> bool {
        !self.0.text("status.nominatedNodeName").is_empty()
    }

    /// When its node's kubelet took it on.
    pub fn started_at(self) -> Option<Timestamp> {
        self.0.time("status.startTime")
    }

    /// The first required term.
    pub fn affinity(self) -> Option<AffinityTerm<'a>> {
        let terms = self.0.at("spec.affinity.podAffinity").items(REQUIRED);
        terms.first().map(AffinityTerm)
    }

    /// The first required term.
    pub fn anti_affinity(self) -> Option<AffinityTerm<'a>> {
        let terms = self.0.at("spec.affinity.podAntiAffinity").items(REQUIRED);
        terms.first().map(AffinityTerm)
    }

    /// The topology key of the first spread constraint that must be met.
    pub fn spread_key(self) -> Option<&'a str> {
        self.0
            .items("spec.topologySpreadConstraints")
            .iter()
            .find(|rule| rule.text("whenUnsatisfiable") == "DoNotSchedule")
            .map(|rule| rule.text("topologyKey"))
    }

    /// The PVCs that it mounts, with those that are made for its ephemeral volumes.
    pub fn pvc_names(self) -> Vec<String> {
        let mut names = Vec::new();
        for volume in self.0.items("spec.volumes") {
            if volume.get("ephemeral").is_some() {
                names.push(format!("{}-{}", self.0.name(), volume.text("name")));
            } else if let Some(name) = volume.at("persistentVolumeClaim.claimName").as_str() {
                names.push(name.to_owned());
            }
        }
        names
    }

    pub fn pull_secrets(self) -> Vec<&'a str> {
        let secrets = self.0.items("spec.imagePullSecrets").iter();
        secrets.map(|secret| secret.text("name")).collect()
    }
}

/// A term of a pod's affinity or anti-affinity to other pods.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AffinityTerm<'a>(pub &'a Value);

impl<'a> AffinityTerm<'a> {
    pub fn topology_key(self) -> &'a str {
        self.0.text("topologyKey")
    }

    pub fn selector(self) -> &'a Value {
        self.0.at("labelSelector")
    }

    /// `app=db,tier In a|b`.
    pub fn describe_selector(self) -> String {
        let mut parts = Vec::new();
        for (key, value) in self.selector().entries("matchLabels") {
            parts.push(format!("{key}={}", value.text("")));
        }
        for term in self.selector().items("matchExpressions") {
            let values = term.texts("values").collect::<Vec<_>>().join("|");
            parts.push(format!(
                "{} {} {values}",
                term.text("key"),
                term.text("operator")
            ));
        }
        parts.join(",")
    }
}
