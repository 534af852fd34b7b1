//! Why a placement has chosen too few clusters.

use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::diagnose::cause::{Cause, describe_condition, summary};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::Condition;
use crate::k8s::ocm::{ManagedCluster, Placement};
use crate::text;

/// A placement is often made a moment before its binding.
const PATIENCE: i64 = 3;

pub(super) fn explain(context: &RuleContext<'_>, placement: Placement<'_>) -> Option<Cause> {
    if let Some(wrong) = placement.misconfiguration() {
        let sentence = format!(
            "The placement {} is misconfigured: {}",
            placement.path(),
            summary(wrong.message())
        );
        return Some(
            Cause::new(FindingId::PlacementUnsatisfied, sentence)
                .fix("Correct what it names in the placement's spec."),
        );
    }

    let condition = placement
        .satisfaction()
        .filter(|condition| condition.is_false())?;
    if !context.moment.last && !context.is_overdue(context.awaited_since(placement.0), PATIENCE) {
        return None;
    }
    let cause = match condition.reason() {
        "NoManagedClusterSetBindings" | "NoIntersection" => unbound(placement),
        "AllManagedClusterSetsEmpty" => empty_sets(placement),
        _ => too_few(context, placement),
    };
    Some(cause.fact(describe_condition(condition.0)))
}

fn first_set(placement: Placement<'_>) -> String {
    placement
        .cluster_sets()
        .next()
        .map_or("SET".to_owned(), text::shell)
}

fn unbound(placement: Placement<'_>) -> Cause {
    let namespace = placement.namespace();
    let sentence = format!(
        "The placement {} chooses no cluster, because none of its cluster sets is bound to {namespace}.",
        placement.path()
    );
    Cause::new(FindingId::PlacementUnsatisfied, sentence).fix(format!(
        "Bind one:\n  hubwright clusterset bind {} --namespace {}",
        first_set(placement),
        text::shell(namespace)
    ))
}

fn empty_sets(placement: Placement<'_>) -> Cause {
    let sentence = format!(
        "The placement {} chooses no cluster, because its cluster sets are empty.",
        placement.path()
    );
    Cause::new(FindingId::PlacementUnsatisfied, sentence).fix(format!(
        "Join a cluster, or put one in a set:\n  hubwright clusterset set {} --clusters CLUSTER",
        first_set(placement)
    ))
}

fn too_few(context: &RuleContext<'_>, placement: Placement<'_>) -> Cause {
    let path = placement.path();
    let chosen = placement.chosen_count().unwrap_or(0);
    let sentence = match placement.wanted_count() {
        Some(wanted) if chosen > 0 => {
            format!("The placement {path} wants {wanted} clusters, and finds {chosen}.")
        }
        _ => format!("No cluster of its sets suits the placement {path}."),
    };
    let mut cause = Cause::new(FindingId::PlacementUnsatisfied, sentence).fix(
        "Compare its predicates, tolerations and numberOfClusters with the clusters:\n  kubectl get managedclusters --show-labels",
    );

    let away: Vec<&str> = context
        .all(&MANAGED_CLUSTERS, None)
        .into_iter()
        .map(ManagedCluster)
        .filter(|cluster| !cluster.availability().is_some_and(Condition::is_true))
        .map(ManagedCluster::name)
        .collect();
    if !away.is_empty() {
        let names = text::list(away, 5);
        cause = cause.remark(format!(
            "Not available, and so not chosen without a toleration: {names}."
        ));
    }
    cause
}
