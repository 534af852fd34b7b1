//! Feature gates, and the section of the operator's resource that each belongs in.

use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::ocm::input;
use crate::text;

/// A feature gate of OCM's programs.
#[derive(Clone, Copy)]
pub(in crate::ocm) struct Gate {
    /// The section of the spec that lists it.
    section: &'static str,
    name: &'static str,
    /// Whether the operator has it on when it is not listed.
    is_on_by_default: bool,
}

impl Gate {
    const fn off(section: &'static str, name: &'static str) -> Self {
        Self {
            section,
            name,
            is_on_by_default: false,
        }
    }

    const fn on(section: &'static str, name: &'static str) -> Self {
        Self {
            section,
            name,
            is_on_by_default: true,
        }
    }

    pub fn is_on(self, spec: &Value) -> bool {
        let listed = spec.at(self.section).items("featureGates");
        listed
            .iter()
            .find(|gate| gate.text("feature") == self.name)
            .map_or(self.is_on_by_default, |gate| gate.text("mode") == "Enable")
    }
}

/// One entry of `--feature-gates`.
#[derive(Clone, Debug)]
pub(crate) struct GateChoice {
    pub name: String,
    pub is_on: bool,
}

const REGISTRATION: &str = "registrationConfiguration";
const WORK: &str = "workConfiguration";
pub(in crate::ocm) const AUTO_APPROVAL: Gate =
    Gate::off(REGISTRATION, "ManagedClusterAutoApproval");
pub(in crate::ocm) const MULTIPLE_HUBS: Gate = Gate::off(REGISTRATION, "MultipleHubs");

pub(super) const OF_HUB: &[Gate] = &[
    Gate::on(REGISTRATION, "DefaultClusterSet"),
    Gate::on(REGISTRATION, "ResourceCleanup"),
    AUTO_APPROVAL,
    Gate::off(REGISTRATION, "ClusterProfile"),
    Gate::off(REGISTRATION, "ClusterImporter"),
    Gate::off(REGISTRATION, "V1beta1CSRAPICompatibility"),
    Gate::off(WORK, "ManifestWorkReplicaSet"),
    Gate::off(WORK, "CleanUpCompletedManifestWork"),
    Gate::off(WORK, "NilExecutorValidating"),
    Gate::off(WORK, "CloudEventsDrivers"),
    Gate::on("addOnManagerConfiguration", "AddonManagement"),
    Gate::off("placementConfiguration", "PlacementDebugServer"),
];

pub(super) const OF_KLUSTERLET: &[Gate] = &[
    Gate::on(REGISTRATION, "ClusterClaim"),
    Gate::on(REGISTRATION, "AddonManagement"),
    Gate::off(REGISTRATION, "ClusterProperty"),
    MULTIPLE_HUBS,
    Gate::off(REGISTRATION, "V1beta1CSRAPICompatibility"),
    Gate::off(WORK, "ExecutorValidatingCaches"),
    Gate::off(WORK, "RawFeedbackJsonString"),
];

/// `GATE=BOOL`, as Go spells a boolean.
pub(crate) fn parse(text: &str) -> Result<GateChoice, String> {
    const WRONG: &str = "write it as GATE=true or GATE=false";
    let (name, value) = input::pair(text).map_err(|_| WRONG)?;
    let is_on = match value.to_lowercase().as_str() {
        "true" | "t" | "1" => true,
        "false" | "f" | "0" => false,
        _ => return Err(WRONG.into()),
    };
    Ok(GateChoice { name, is_on })
}

/// Turns one gate on or off, and leaves the others as they are.
pub(super) fn set(spec: &mut Value, known: &[Gate], choice: &GateChoice) -> Result<()> {
    let name = choice.name.as_str();
    let Some(gate) = known.iter().find(|gate| gate.name == name) else {
        return Err(unknown(name, known));
    };

    let path = format!("{}.featureGates", gate.section);
    let mut listed = spec.items(&path).to_vec();
    let entry = json!({"feature": name, "mode": if choice.is_on { "Enable" } else { "Disable" }});
    match listed.iter_mut().find(|old| old.text("feature") == name) {
        Some(old) => *old = entry,
        None => listed.push(entry),
    }
    if !choice.is_on && !gate.is_on_by_default {
        listed.retain(|old| old.text("feature") != name);
    }

    // An empty list is written, not left out: if another tool also owns the field, leaving it out changes nothing.
    if !listed.is_empty() || !spec.at(&path).is_null() {
        spec.set(&path, listed);
    }
    Ok(())
}

fn unknown(name: &str, known: &[Gate]) -> Failure {
    let names = known.iter().map(|gate| gate.name);
    let fix = match text::closest(name, names.clone()) {
        Some(likely) => format!("Did you mean {likely}?"),
        None => format!(
            "This command's gates are {}.",
            text::list(names, known.len())
        ),
    };
    Failure::bad_input(format!("There is no feature gate {name}.")).fix(fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gate_that_is_on_by_default_is_written_as_disabled() {
        let mut spec = json!({WORK: {"featureGates": [{"feature": "NilExecutorValidating", "mode": "Enable"}]}});
        for choice in [
            "NilExecutorValidating=false",
            "ResourceCleanup=f",
            "ClusterProfile=true",
        ] {
            set(&mut spec, OF_HUB, &parse(choice).unwrap()).unwrap();
        }
        let expected = json!([{"feature": "ResourceCleanup", "mode": "Disable"}, {"feature": "ClusterProfile", "mode": "Enable"}]);
        assert_eq!(
            spec,
            json!({WORK: {"featureGates": []}, REGISTRATION: {"featureGates": expected}})
        );
    }

    #[test]
    fn a_gate_of_the_other_side_is_unknown() {
        assert!(
            set(
                &mut json!({}),
                OF_KLUSTERLET,
                &parse("ClusterProfile=true").unwrap()
            )
            .is_err()
        );
    }
}
