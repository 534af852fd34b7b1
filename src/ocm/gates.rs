//! Feature gates, and the section of the operator's resource that each belongs in.

use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::manifest::Json;
use crate::text;

/// A section of the spec, a gate's name, and whether the operator has it on when it is not listed.
pub(super) type Gate = (&'static str, &'static str, bool);

const REGISTRATION: &str = "registrationConfiguration";
const WORK: &str = "workConfiguration";
pub(super) const AUTO_APPROVAL: Gate = (REGISTRATION, "ManagedClusterAutoApproval", false);
pub(super) const MULTIPLE_HUBS: Gate = (REGISTRATION, "MultipleHubs", false);

pub(super) const OF_HUB: &[Gate] = &[
    (REGISTRATION, "DefaultClusterSet", true),
    (REGISTRATION, "ResourceCleanup", true),
    AUTO_APPROVAL,
    (REGISTRATION, "ClusterProfile", false),
    (REGISTRATION, "ClusterImporter", false),
    (REGISTRATION, "V1beta1CSRAPICompatibility", false),
    (WORK, "ManifestWorkReplicaSet", false),
    (WORK, "CleanUpCompletedManifestWork", false),
    (WORK, "NilExecutorValidating", false),
    (WORK, "CloudEventsDrivers", false),
    ("addOnManagerConfiguration", "AddonManagement", true),
    ("placementConfiguration", "PlacementDebugServer", false),
];

pub(super) const OF_KLUSTERLET: &[Gate] = &[
    (REGISTRATION, "ClusterClaim", true),
    (REGISTRATION, "AddonManagement", true),
    (REGISTRATION, "ClusterProperty", false),
    MULTIPLE_HUBS,
    (REGISTRATION, "V1beta1CSRAPICompatibility", false),
    (WORK, "ExecutorValidatingCaches", false),
    (WORK, "RawFeedbackJsonString", false),
];

pub(super) fn parse(text: &str) -> Result<(String, bool), String> {
    let wrong = || "write it as GATE=true or GATE=false".to_owned();
    let (name, value) = super::input::pair(text).map_err(|_| wrong())?;
    match value.to_lowercase().as_str() {
        "true" | "t" | "1" => Ok((name, true)),
        "false" | "f" | "0" => Ok((name, false)),
        _ => Err(wrong()),
    }
}

/// Turns one gate on or off, and leaves the others as they are.
pub(super) fn set(spec: &mut Value, known: &[Gate], name: &str, on: bool) -> Result<()> {
    let Some((section, _, on_by_default)) = known.iter().find(|gate| gate.1 == name) else {
        let names = || known.iter().map(|gate| gate.1);
        let fix = match text::closest(name, names()) {
            Some(likely) => format!("Did you mean {likely}?"),
            None => format!(
                "This command's gates are {}.",
                text::list(names(), known.len())
            ),
        };
        return Err(Failure::bad_input(format!("There is no feature gate {name}.")).fix(fix));
    };
    let path = format!("{section}.featureGates");
    let mut gates = spec.items(&path).to_vec();
    let entry = json!({"feature": name, "mode": if on { "Enable" } else { "Disable" }});
    match gates.iter_mut().find(|gate| gate.text("feature") == name) {
        Some(gate) => *gate = entry,
        None => gates.push(entry),
    }
    gates.retain(|gate| gate.text("feature") != name || on || *on_by_default);
    // An empty list is written, not left out: if another tool also owns the field, leaving it out changes nothing.
    if !gates.is_empty() || !spec.at(&path).is_null() {
        spec.set(&path, gates);
    }
    Ok(())
}

pub(super) fn is_on(spec: &Value, (section, name, on_by_default): Gate) -> bool {
    let listed = spec
        .at(section)
        .items("featureGates")
        .iter()
        .find(|gate| gate.text("feature") == name);
    listed.map_or(on_by_default, |gate| gate.text("mode") == "Enable")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gate_that_is_on_by_default_is_written_as_disabled() {
        let mut spec = json!({WORK: {"featureGates": [{"feature": "NilExecutorValidating", "mode": "Enable"}]}});
        for (name, on) in [
            ("NilExecutorValidating", false),
            ("ResourceCleanup", false),
            ("ClusterProfile", true),
        ] {
            set(&mut spec, OF_HUB, name, on).unwrap();
        }
        let expected = json!([{"feature": "ResourceCleanup", "mode": "Disable"}, {"feature": "ClusterProfile", "mode": "Enable"}]);
        assert_eq!(
            spec,
            json!({WORK: {"featureGates": []}, REGISTRATION: {"featureGates": expected}})
        );
    }

    #[test]
    fn a_gate_of_the_other_side_is_unknown() {
        assert!(set(&mut json!({}), OF_KLUSTERLET, "ClusterProfile", true).is_err());
    }
}
