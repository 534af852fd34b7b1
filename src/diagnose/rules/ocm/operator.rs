//! What a ClusterManager or a Klusterlet says about itself.

use serde_json::Value;

use super::{connection, lease_log, link};
use crate::diagnose::cause::{Cause, describe_condition};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::{Klusterlet, MANAGED_SECRET, OperatorResource};

pub(super) fn explain(context: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    let klusterlet = Klusterlet(object);
    let main = match managed_cluster_failure(klusterlet) {
        // Nothing else can work until that does.
        Some(condition) => context
            .is_overdue(context.awaited_since(object), 5)
            .then(|| managed_kubeconfig_unusable(klusterlet, condition)),
        None => {
            link::explain(context, klusterlet).or_else(|| lease_log::explain(context, klusterlet))
        }
    };
    main.into_iter()
        .chain(unknown_gate(OperatorResource(object)))
        .collect()
}

/// For a hosted klusterlet that is being deleted, while its operator tries to clean up on a cluster that is away.
pub(super) fn waits_for_managed_cluster(klusterlet: Klusterlet<'_>) -> Option<Cause> {
    let since = klusterlet
        .0
        .annotation("operator.open-cluster-management.io/managed-resources-eviction-timestamp")?;
    let sentence = format!(
        "The operator cannot reach {} to clean up there. It tries for five minutes, and then goes on.",
        klusterlet.cluster_name()
    );
    let cause =
        Cause::new(FindingId::ManagedKubeconfigUnusable, sentence).quoting("trying since", since);
    Some(cause.fix("Wait, or run the same command again after that time."))
}

fn unknown_gate(resource: OperatorResource<'_>) -> Option<Cause> {
    let condition = resource
        .current_condition("ValidFeatureGates")
        .filter(|gates| gates.is_false())?;
    let cause = Cause::new(
        FindingId::FeatureGateUnknown,
        "The operator ignores a feature gate that it does not know.",
    );
    Some(
        cause
            .fact(describe_condition(condition.0))
            .fix("Correct its name, or remove it.")
            .note(),
    )
}

/// The condition that shows that a hosted klusterlet's operator cannot use the cluster that it is to manage.
fn managed_cluster_failure(klusterlet: Klusterlet<'_>) -> Option<Condition<'_>> {
    let resource = OperatorResource(klusterlet.0);
    let prepared = resource.current_condition("ReadyToApply");
    if prepared.is_some_and(Condition::is_false) {
        return prepared;
    }

    // Only these two steps write to the managed cluster.
    let applied = resource.current_condition("Applied")?;
    let is_remote = matches!(
        applied.reason(),
        "CRDApplyFailed" | "ManagedClusterResourceApplyFailed"
    );
    let has_failed = applied.is_false() && connection::is_about_access(applied.message());
    (klusterlet.is_hosted() && is_remote && has_failed).then_some(applied)
}

fn managed_kubeconfig_unusable(klusterlet: Klusterlet<'_>, condition: Condition<'_>) -> Cause {
    Cause::new(
        FindingId::ManagedKubeconfigUnusable,
        "The hosted agents have no working kubeconfig for the cluster that they manage.",
    )
    .fact(describe_condition(condition.0))
    .fix(format!(
        "Join again with a --managed-cluster-kubeconfig that works from pods here. It is kept in Secret/{MANAGED_SECRET} in {}.",
        klusterlet.name()
    ))
}
