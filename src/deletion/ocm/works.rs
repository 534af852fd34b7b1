//! Deleting, shrinking and moving works. Each has an agent delete objects on its cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::decision::{Decision, by_kind, command, refusal, withdraw_command};
use crate::cluster::ocm_kinds::{CLUSTER_ADDONS, WORK_SETS, WORKS};
use crate::deletion::DeleteTarget;
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::{AddOn, ManagedCluster, Placement, Work, WorkOwner, WorkReplicaSet};
use crate::stack::InstallId;
use crate::text;

/// Whether a work's deletion waits for its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finalizers {
    Await,
    /// `--force`: what the work deployed may stay on the cluster.
    Remove,
}

/// Deletes works that the user named, unless a controller would only make them again.
pub(crate) fn named(works: &[Value], finalizers: Finalizers) -> Result<Decision> {
    if finalizers == Finalizers::Await {
        for work in works.iter().filter(|work| !work.is_terminating()) {
            refuse_if_owned(Work(work))?;
        }
    }
    Ok(Decision {
        notices: deployed_by(works),
        ..Decision::deleting(&WORKS, works, "named")
    })
}

/// Deletes a work of a run on a fleet. Its stack stays, since the runner made that and no work owns it.
pub(crate) fn of_fleet_run(work: &Value) -> Option<DeleteTarget> {
    work.label(Work::FLEET)?;
    Some(DeleteTarget::new(&WORKS, work, "its run is over"))
}

fn refuse_if_owned(work: Work<'_>) -> Result<()> {
    let owner = match work.owner() {
        None => return Ok(()),
        Some(WorkOwner::AddOn(addon)) => format!("the add-on {addon}"),
        Some(WorkOwner::ReplicaSet { namespace, name }) => {
            format!("ManifestWorkReplicaSet/{name} in {namespace}")
        }
    };

    let name = work.name();
    let cluster = work.cluster();
    let cause =
        format!("Work {name} in cluster {cluster} belongs to {owner}, which would put it back.");
    Err(refusal(Finding::certain(FindingId::WorkOwned, cause).fix(
        format!(
            "Change that instead, or withdraw it:\n  {}",
            withdraw_command(name, work.owner(), cluster)
        ),
    )))
}

/// Deletes a ManifestWorkReplicaSet that the user named. `works` are all of the hub's.
pub(crate) fn replica_set(set: &Value, works: &[Value]) -> Decision {
    let own = owned_by(WorkReplicaSet(set).as_owner(), works);
    Decision {
        along: own.iter().map(ObjectKey::of).collect(),
        notices: deployed_by(&own),
        ..Decision::deleting(&WORK_SETS, [set], "named")
    }
}

/// Deletes ManagedClusterAddOns that the user named. `definitions` are the hub's ClusterManagementAddOns.
pub(crate) fn addons(enabled: &[Value], definitions: &[Value], works: &[Value]) -> Decision {
    let mut own = Vec::new();
    for addon in enabled {
        let mut of_addon = owned_by(WorkOwner::AddOn(addon.name()), works);
        of_addon.retain(|work| work.namespace() == addon.namespace());
        own.extend(of_addon);
    }

    let mut notices = deployed_by(&own);
    for definition in definitions {
        if enabled
            .iter()
            .any(|addon| addon.name() == definition.name())
        {
            notices.extend(comes_back(definition));
        }
    }
    Decision {
        along: own.iter().map(ObjectKey::of).collect(),
        notices,
        ..Decision::deleting(&CLUSTER_ADDONS, enabled, "named")
    }
}

/// Refuses to uninstall add-ons from the hub while a cluster has one `enabled`, since its agent there would be deleted.
pub(crate) fn require_disabled(
    install: &InstallId,
    addons: &[&str],
    enabled: &[Value],
) -> Result<()> {
    let in_use = enabled
        .iter()
        .filter(|addon| addons.contains(&addon.name()));
    let clusters: BTreeSet<&str> = in_use.filter_map(Json::namespace).collect();
    if clusters.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "{} is still enabled on {}.",
        text::list(addons, 3),
        text::list(clusters, 5)
    );
    Err(refusal(Finding::certain(FindingId::WorkOwned, cause).fix(format!(
        "Disable it first:\n  {}\nIf a placement enables it again, this takes it from the hub and from every cluster:\n  {}",
        command(&["addon", "disable", "--names", &addons.join(",")]),
        command(&["uninstall", &install.name, "-n", &install.namespace]),
    ))))
}

/// Names what an add-on's clusters lose when its template is replaced.
pub(crate) fn overwrite_template(template: &Value, manifests: &[Value]) -> Decision {
    let staying: Vec<ObjectKey> = manifests.iter().map(ObjectKey::of).collect();
    let earlier = template.items("spec.agentSpec.workload.manifests").iter();
    let lost: Vec<ObjectKey> = earlier
        .map(ObjectKey::of)
        .filter(|key| !staying.contains(key))
        .collect();
    if lost.is_empty() {
        return Decision::default();
    }
    let cause = format!(
        "This deletes {} on every cluster that has {}.",
        text::count(lost.len(), "object"),
        template.name()
    );
    let mut notice = Finding::may_heal(FindingId::WorkObjectsDeleted, cause);
    notice.evidence = by_kind(&lost);
    Decision {
        notices: vec![notice],
        ..Decision::default()
    }
}

fn comes_back(definition: &Value) -> Option<Finding> {
    let (namespace, placement) = *AddOn(definition).placements().first()?;
    let name = definition.name();
    let cause = format!(
        "The hub enables {name} again on every cluster that the placement {namespace}/{placement} chooses."
    );
    Some(
        Finding::may_heal(FindingId::AddonPlaced, cause).fix(format!(
            "Change that placement, or spec.installStrategy of ClusterManagementAddOn/{name}."
        )),
    )
}

fn owned_by(owner: WorkOwner<'_>, works: &[Value]) -> Vec<Value> {
    let own = works
        .iter()
        .filter(|work| Work(work).owner() == Some(owner));
    own.cloned().collect()
}

/// Lets `manifests` replace those of these works, and names what their clusters then lose.
pub(crate) fn overwrite(works: &[Value], manifests: &[Value]) -> Result<Decision> {
    for work in works {
        refuse_if_owned(Work(work))?;
    }
    Ok(Decision {
        notices: dropped_from(works, manifests),
        ..Decision::default()
    })
}

/// The same for a ManifestWorkReplicaSet, whose works also leave the clusters that are not `chosen`.
pub(crate) fn overwrite_replica_set(
    set: &Value,
    works: &[Value],
    manifests: &[Value],
    chosen: &[String],
) -> Decision {
    let (staying, leaving): (Vec<Value>, Vec<Value>) =
        owned_by(WorkReplicaSet(set).as_owner(), works)
            .into_iter()
            .partition(|work| chosen.iter().any(|name| name == Work(work).cluster()));
    Decision {
        along: leaving.iter().map(ObjectKey::of).collect(),
        notices: [dropped_from(&staying, manifests), deployed_by(&leaving)].concat(),
        ..Decision::default()
    }
}

/// Refuses to move works by a placement that is not satisfied: its choice may be an accident.
pub(crate) fn require_satisfied(placement: Placement<'_>) -> Result<()> {
    if placement.satisfaction().is_some_and(Condition::is_true) {
        return Ok(());
    }
    Err(refusal(unsatisfied(placement)))
}

/// Says why a placement has too few clusters.
pub(crate) fn unsatisfied(placement: Placement<'_>) -> Finding {
    let cause = format!(
        "The placement {} is not satisfied, so nothing was changed.",
        placement.path()
    );
    let evidence = match placement.satisfaction() {
        Some(condition) => format!("{}: {}", condition.reason(), condition.message()),
        None => "it has no PlacementSatisfied condition".to_owned(),
    };
    let subject = format!("placement/{}", placement.name());
    let why = command(&["why", &subject, "-n", placement.namespace()]);
    Finding::certain(FindingId::PlacementUnsatisfied, cause)
        .evidence(evidence)
        .fix(format!(
            "Find out why:\n  {why}\nOr name the clusters, with --clusters here or in delete work."
        ))
}

/// Deletes the `namesakes` of a work from the clusters that its placement no longer chooses.
pub(crate) fn no_longer_chosen(
    placement: Placement<'_>,
    chosen: &[String],
    namesakes: &[Value],
    clusters: &[Value],
) -> Result<Decision> {
    require_satisfied(placement)?;

    let mut leaving = Vec::new();
    let mut kept = Vec::new();
    for work in namesakes.iter().map(Work) {
        if chosen.iter().any(|name| name == work.cluster()) {
            continue;
        }
        match reason_to_keep(work, placement, clusters) {
            Some(reason) => kept.push(stays(work, &reason)),
            None => leaving.push(work.0.clone()),
        }
    }
    Ok(Decision {
        notices: [deployed_by(&leaving), kept].concat(),
        ..Decision::deleting(
            &WORKS,
            &leaving,
            "its placement no longer chooses the cluster",
        )
    })
}

fn reason_to_keep(work: Work<'_>, placement: Placement<'_>, clusters: &[Value]) -> Option<String> {
    if work.owner().is_some() {
        return Some("a controller manages it".to_owned());
    }
    if let Some(other) = work.0.annotation(Work::PLACEMENT)
        && other != placement.path()
    {
        return Some(format!("the placement {other} sent it"));
    }

    // A placement drops a cluster for being out of reach, which is no reason to wipe it when it returns.
    let cluster = clusters
        .iter()
        .find(|found| found.name() == work.cluster())?;
    let availability = ManagedCluster(cluster).availability()?;
    (!availability.is_true()).then(|| "that cluster is only out of reach".to_owned())
}

fn stays(work: Work<'_>, reason: &str) -> Finding {
    let name = work.name();
    let cluster = work.cluster();
    let cause = format!("Work {name} stays as it is in cluster {cluster}, because {reason}.");
    Finding::may_heal(FindingId::WorkKept, cause).fix(format!(
        "To take it from there:\n  {}",
        withdraw_command(name, work.owner(), cluster)
    ))
}

fn deployed_by(works: &[Value]) -> Vec<Finding> {
    dropped_from(works, &[])
}

/// Names the objects of these works that are not among `manifests`. Clusters that lose the same share a notice.
fn dropped_from(works: &[Value], manifests: &[Value]) -> Vec<Finding> {
    let staying: Vec<ObjectKey> = manifests.iter().map(ObjectKey::of).collect();
    let mut losses: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for work in works.iter().map(Work) {
        let mut lost = work.deleted_with_it();
        lost.retain(|key| !staying.contains(key));
        if !lost.is_empty() {
            losses
                .entry((work.name(), lost))
                .or_default()
                .push(work.cluster());
        }
    }

    let mut notices = Vec::new();
    for ((name, lost), clusters) in losses {
        let cause = format!(
            "This deletes {} of work {name} on {}.",
            text::count(lost.len(), "object"),
            text::list(clusters, usize::MAX)
        );
        let mut notice = Finding::may_heal(FindingId::WorkObjectsDeleted, cause);
        notice.evidence = by_kind(&lost);
        if lost.iter().any(|key| key.is_namespace() || key.is_crd()) {
            notice = notice.evidence("A Namespace or a CRD takes all of its objects with it.");
        }
        notices.push(notice);
    }
    notices
}
