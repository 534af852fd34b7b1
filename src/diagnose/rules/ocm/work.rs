//! Why a work is not on its cluster, or will not go. Its controller is the agent there, not anything on the hub.

use serde_json::Value;

use super::agent::{self, look_there};
use super::placement;
use crate::cluster::ocm_kinds::{CLUSTER_MANAGERS, PLACEMENTS, WORKS};
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::{
    ADDON_GROUP, CLUSTER_GROUP, ManifestStatus, OPERATOR_GROUP, OperatorResource, Placement,
    WORK_GROUP, Work, WorkOwner, WorkReplicaSet,
};
use crate::text;

const MOST_SHOWN: usize = 5;
/// How long a working agent may take over a deletion before that is worth a word.
const AGENT_PATIENCE: i64 = 20;

pub(super) fn explain(context: &RuleContext<'_>, work: Work<'_>) -> Vec<Cause> {
    let refused: Vec<Cause> = work
        .manifest_statuses()
        .filter_map(|manifest| not_applied(work, manifest))
        .take(MOST_SHOWN)
        .collect();
    if !refused.is_empty() {
        return refused;
    }

    let cluster = work.cluster();
    let away = agent::absence(context, cluster).map(|evidence| {
        let sentence =
            format!("No agent of {cluster} is there to apply its works or report on them.");
        Cause::new(FindingId::ClusterSilent, sentence)
            .fact(evidence)
            .fix(format!(
                "Find out why:\n  hubwright why {}",
                text::shell(&format!("managedcluster/{cluster}"))
            ))
    });
    Vec::from_iter(away)
}

fn not_applied(work: Work<'_>, manifest: ManifestStatus<'_>) -> Option<Cause> {
    let applied = manifest
        .condition("Applied")
        .filter(|applied| applied.is_false())?;
    // The agent names no object whose kind the cluster does not serve.
    let written = manifest
        .index()
        .and_then(|index| work.manifests().get(index));
    let what = match written {
        Some(written) => format!("{}/{}", written.kind(), written.name()),
        None => format!("{}/{}", manifest.kind(), manifest.name()),
    };

    let error = applied
        .message()
        .trim_start_matches("Failed to apply manifest: ");
    let cluster = work.cluster();
    let fix = if error.contains("forbidden") && error.contains("cannot ") {
        format!(
            "On {cluster}, grant that permission in a ClusterRole labelled open-cluster-management.io/aggregate-to-work=true."
        )
    } else if work.owner().is_some() {
        "Correct the manifest in what made the work.".to_owned()
    } else {
        format!(
            "Correct the manifest, or add what it needs, and send it again:\n  hubwright create work {} -f FILE --cluster {} --overwrite",
            text::shell(work.name()),
            text::shell(cluster)
        )
    };
    let sentence = format!(
        "{cluster} refuses {what} of work {}: {}",
        work.name(),
        summary(error)
    );
    Some(
        Cause::new(FindingId::WorkNotApplied, sentence)
            .quoting("agent", error)
            .fix(fix),
    )
}

pub(super) fn explain_replica_set(
    context: &RuleContext<'_>,
    set: WorkReplicaSet<'_>,
) -> Vec<Cause> {
    let managers = context.all(&CLUSTER_MANAGERS, None);
    let is_off = managers
        .first()
        .is_some_and(|manager| !OperatorResource(manager).has_work_replica_sets());
    if is_off {
        let sentence =
            "The hub delivers no ManifestWorkReplicaSet, because that feature gate is off.";
        let fix =
            "Turn it on:\n  hubwright init --wait --feature-gates ManifestWorkReplicaSet=true";
        return vec![Cause::new(FindingId::FeatureGateOff, sentence).fix(fix)];
    }

    let mut causes = Vec::new();
    for name in set.placements() {
        if let Some(found) = context
            .object(&PLACEMENTS, Some(set.namespace()), name)
            .found()
        {
            let cause = placement::explain(context, Placement(found));
            causes.extend(cause.map(|cause| cause.of(found).linked("follows")));
        }
    }
    causes.extend(of_works(
        context,
        &owned_works(context, None, set.as_owner()),
    ));
    causes
}

pub(super) fn explain_addon(context: &RuleContext<'_>, addon: &Value) -> Vec<Cause> {
    of_works(
        context,
        &owned_works(context, addon.namespace(), WorkOwner::AddOn(addon.name())),
    )
}

fn owned_works<'a>(
    context: &RuleContext<'a>,
    cluster: Option<&str>,
    owner: WorkOwner<'_>,
) -> Vec<&'a Value> {
    let mut works = context.all(&WORKS, cluster);
    works.retain(|work| Work(work).owner() == Some(owner));
    works
}

fn of_works(context: &RuleContext<'_>, works: &[&Value]) -> Vec<Cause> {
    let unapplied = works
        .iter()
        .filter(|work| !Condition::of(work, "Applied").is_some_and(Condition::is_true));
    let mut causes = Vec::new();
    for work in unapplied.take(MOST_SHOWN) {
        causes.extend(
            explain(context, Work(work))
                .into_iter()
                .map(|cause| cause.of(work)),
        );
    }
    causes
}

/// Whatever of OCM's is being deleted on a hub waits for its works, and they for their agents.
pub(super) fn explain_deletion(context: &RuleContext<'_>, object: &Value) -> Option<Vec<Cause>> {
    let mut works = match (object.group(), object.kind()) {
        (WORK_GROUP, "ManifestWork") if Work(object).awaits_agent() => {
            return Some(Vec::from_iter(held_by_agent(context, Work(object))));
        }
        (WORK_GROUP, "ManifestWorkReplicaSet") => {
            owned_works(context, None, WorkReplicaSet(object).as_owner())
        }
        (ADDON_GROUP, "ManagedClusterAddOn") => {
            owned_works(context, object.namespace(), WorkOwner::AddOn(object.name()))
        }
        (CLUSTER_GROUP, "ManagedCluster") => context.all(&WORKS, Some(object.name())),
        (OPERATOR_GROUP, "ClusterManager") => context.all(&WORKS, None),
        _ => return None,
    };
    works.retain(|work| work.is_terminating() && Work(work).awaits_agent());
    if works.is_empty() {
        return None;
    }

    let causes = works.iter().take(MOST_SHOWN).filter_map(|work| {
        Some(
            held_by_agent(context, Work(work))?
                .of(work)
                .linked("waits for"),
        )
    });
    Some(causes.collect())
}

fn held_by_agent(context: &RuleContext<'_>, work: Work<'_>) -> Option<Cause> {
    let name = work.name();
    let cluster = work.cluster();
    let force = text::shell_words(["delete", "work", name, "--cluster", cluster, "--force"]);
    let give_up = format!(
        "To stop waiting, although what it deployed may then stay there:\n  hubwright {force}"
    );

    if let Some(evidence) = agent::absence(context, cluster) {
        let sentence = format!(
            "Work {name} goes once the agent of {cluster} has deleted what it deployed, and that agent is away."
        );
        let fix = format!("It finishes when the agent is back. {give_up}");
        return Some(
            Cause::new(FindingId::WorkAwaitsAgent, sentence)
                .fact(evidence)
                .fix(fix),
        );
    }

    let sentence = format!(
        "Work {name} goes once the agent of {cluster} has deleted what it deployed, which it has not yet."
    );
    let cause = Cause::new(FindingId::WorkAwaitsAgent, sentence)
        .fix(format!("{}\n{give_up}", look_there(cluster)));
    let since = work.0.time("metadata.deletionTimestamp");
    (context.moment.last || context.is_overdue(since, AGENT_PATIENCE)).then_some(cause)
}
