//! Removing an operator whose resources are gone, and the identities with which clusters join.
//!
//! These objects have names that upstream fixes, so no record is needed, whichever tool installed them.

use serde_json::Value;

use super::decision::Decision;
use crate::cluster::Resource;
use crate::deletion::replace::own_storage;
use crate::json::Json;
use crate::k8s::ocm::{NAMESPACE, PULL_SECRET};
use crate::stack::InstallId;

/// Whether the other operator runs in the same namespace, and needs the pull Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Neighbour {
    Present,
    Absent,
}

/// What was found of one operator under its usual names.
#[derive(Debug, Default)]
pub(crate) struct Operator {
    pub deployment: Option<Value>,
    /// Those with its `app` label. They outlive a Deployment that was deleted in the background.
    pub replica_sets: Vec<Value>,
    pub pods: Vec<Value>,
    pub service_account: Option<Value>,
    pub role_binding: Option<Value>,
    pub role: Option<Value>,
    pub lease: Option<Value>,
    pub pull_secret: Option<Value>,
}

/// Deletes what runs the operator.
pub(crate) fn workload(operator: &Operator) -> Decision {
    let reason = "runs the operator";
    let mut decision = Decision::deleting(&Resource::DEPLOYMENTS, &operator.deployment, reason);
    decision.delete(&Resource::REPLICA_SETS, &operator.replica_sets, reason);
    decision.delete(&Resource::PODS, &operator.pods, reason);
    decision
}

/// Deletes what the operator ran with.
pub(crate) fn permissions(operator: &Operator, neighbour: Neighbour) -> Decision {
    let reason = "used only by the operator";
    let mut decision = Decision::default();
    decision.delete(
        &Resource::SERVICE_ACCOUNTS,
        &operator.service_account,
        reason,
    );
    decision.delete(
        &Resource::CLUSTER_ROLE_BINDINGS,
        &operator.role_binding,
        reason,
    );
    decision.delete(&Resource::CLUSTER_ROLES, &operator.role, reason);
    // A lease that stays would keep the next operator idle for over two minutes.
    decision.delete(&Resource::LEASES, &operator.lease, reason);

    let pull_secret = operator
        .pull_secret
        .iter()
        .filter(|secret| secret.name() == PULL_SECRET && secret.namespace() == Some(NAMESPACE));
    if neighbour == Neighbour::Absent {
        decision.delete(&Resource::SECRETS, pull_secret, reason);
    }
    decision
}

/// Deletes one of OCM's CRDs, unless an object would go with it.
pub(crate) fn unused_crd(crd: &Value, objects: &[Value]) -> Decision {
    if objects.is_empty() && crd.name().ends_with(".open-cluster-management.io") {
        Decision::deleting(&Resource::CRDS, [crd], "it has no objects")
    } else {
        Decision::default()
    }
}

/// Deletes those of `secrets` that are the record and the history of an install whose objects are gone.
pub(crate) fn record(secrets: &[Value], install: &InstallId) -> Decision {
    let targets = secrets
        .iter()
        .filter_map(|secret| own_storage(secret, install));
    Decision {
        targets: targets.collect(),
        ..Decision::default()
    }
}

/// Deletes the lease of an operator that no longer runs. `holder` is the pod that the lease names.
pub(crate) fn stale_lease(
    lease: &Value,
    deployment: Option<&Value>,
    holder: Option<&Value>,
) -> Decision {
    if deployment.is_some() || holder.is_some_and(|pod| !pod.is_terminating()) {
        return Decision::default();
    }
    Decision::deleting(&Resource::LEASES, [lease], "its holder is gone")
}

/// Whether hubwright made this create-only object, and did not just find it there.
pub(crate) fn was_made_by_us(object: &Value) -> bool {
    object.annotation("hubwright/create-only") == Some("true")
}

/// Deletes `kube-public/cluster-info`, if `init` made it.
pub(crate) fn cluster_info(config_map: Option<&Value>) -> Decision {
    let ours = config_map.filter(|config_map| was_made_by_us(config_map));
    Decision::deleting(&Resource::CONFIG_MAPS, ours, "init made it")
}

/// Deletes the agents' PriorityClasses that `join` made.
pub(crate) fn priority_classes(classes: &[Value]) -> Decision {
    let ours = classes.iter().filter(|class| was_made_by_us(class));
    Decision::deleting(&Resource::PRIORITY_CLASSES, ours, "join made it")
}

/// The identities with which clusters ask to join a hub.
#[derive(Debug, Default)]
pub(crate) struct JoinIdentities {
    pub bootstrap_tokens: Vec<Value>,
    pub service_account: Option<Value>,
    pub role_bindings: Vec<Value>,
    pub role: Option<Value>,
}

/// Deletes them, which makes every join token worthless.
pub(crate) fn join_identities(found: &JoinIdentities) -> Decision {
    let reason = "lets clusters ask to join";
    let mut decision = Decision::deleting(&Resource::SECRETS, &found.bootstrap_tokens, reason);
    decision.delete(&Resource::SERVICE_ACCOUNTS, &found.service_account, reason);
    decision.delete(
        &Resource::CLUSTER_ROLE_BINDINGS,
        &found.role_bindings,
        reason,
    );
    decision.delete(&Resource::CLUSTER_ROLES, &found.role, reason);
    decision
}
