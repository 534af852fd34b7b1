//! Deleting cluster sets and their bindings, and other changes to what placements choose.
//!
//! A ManifestWorkReplicaSet or an add-on that follows a placement leaves every cluster that the placement drops.

use serde_json::Value;

use super::decision::{Decision, by_kind, command, refusal};
use crate::cluster::ocm_kinds::{BINDINGS, SETS};
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{AddOn, Placement, WorkReplicaSet};
use crate::text;

/// Everything on a hub that may follow a placement by itself.
#[derive(Debug, Default)]
pub(crate) struct Followers {
    pub replica_sets: Vec<Value>,
    /// ClusterManagementAddOns.
    pub addons: Vec<Value>,
}

impl Followers {
    fn of(&self, placements: &[Value]) -> Vec<ObjectKey> {
        let sets = self.replica_sets.iter().filter(|set| {
            let set = WorkReplicaSet(set);
            set.placements()
                .any(|name| is_among(placements, set.namespace(), name))
        });
        let addons = self.addons.iter().filter(|addon| {
            let followed = AddOn(addon).placements();
            followed
                .iter()
                .any(|(namespace, name)| is_among(placements, namespace, name))
        });
        sets.chain(addons).map(ObjectKey::of).collect()
    }
}

fn is_among(placements: &[Value], namespace: &str, name: &str) -> bool {
    let mut all = placements.iter().map(Placement);
    all.any(|placement| placement.namespace() == namespace && placement.name() == name)
}

/// Refuses the names of the sets that the hub keeps.
pub(crate) fn refuse_built_in(name: &str) -> Result<()> {
    if matches!(name, "default" | "global") {
        return Err(Failure::bad_input(format!(
            "Clusterset {name} can not be deleted: the hub keeps it."
        )));
    }
    Ok(())
}

/// Deletes a set, unless one of the hub's `bindings` is to it.
pub(crate) fn cluster_set(set: &Value, bindings: &[Value]) -> Result<Decision> {
    let name = set.name();
    refuse_built_in(name)?;

    let namespaces: Vec<&str> = bindings
        .iter()
        .filter(|binding| binding.name() == name)
        .filter_map(Json::namespace)
        .collect();
    let Some(first) = namespaces.first() else {
        return Ok(Decision::deleting(&SETS, [set], "named"));
    };

    let cause = format!(
        "Clusterset {name} is still bound to {}.",
        text::list(&namespaces, 5)
    );
    let unbind = command(&["clusterset", "unbind", name, "--namespace", first]);
    Err(refusal(
        Finding::certain(FindingId::ClustersetBound, cause)
            .fix(format!("Unbind it first:\n  {unbind}")),
    ))
}

/// Deletes a binding, unless something follows one of its namespace's `placements` that may then lose clusters.
pub(crate) fn binding(
    binding: &Value,
    placements: &[Value],
    followers: &Followers,
) -> Result<Decision> {
    let mut losing = placements.to_vec();
    losing.retain(|placement| {
        let placement = Placement(placement);
        placement.may_choose_from(binding.name()) && placement.chosen_count() != Some(0)
    });
    let affected = followers.of(&losing);
    if affected.is_empty() {
        return Ok(Decision::deleting(&BINDINGS, [binding], "named"));
    }

    let cause = format!(
        "Unbinding {} would make the hub take works off its clusters.",
        binding.name()
    );
    let finding = Finding {
        evidence: by_kind(&affected),
        ..Finding::certain(FindingId::PlacementFollowed, cause)
    };
    Err(refusal(finding.fix(format!(
        "These follow placements that choose from it. Delete or change them first, or to go ahead:\n  kubectl delete {}",
        ObjectKey::of(binding).kubectl_words()
    ))))
}

/// Warns of what follows placements that a change may take clusters from. Moving works is what a placement is for.
pub(crate) fn changed_choice(placements: &[Value], followers: &Followers) -> Decision {
    let affected = followers.of(placements);
    if affected.is_empty() {
        return Decision::default();
    }
    let cause =
        "The hub takes the works of these off any cluster that their placement no longer chooses.";
    Decision::keep(Finding {
        evidence: by_kind(&affected),
        ..Finding::may_heal(FindingId::PlacementFollowed, cause)
    })
}
