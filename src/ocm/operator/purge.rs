//! Removing an operator whose resources are gone. Every step can be repeated, so the next run finishes an interrupted one.

use serde_json::Value;

use super::side::Side;
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::ocm::operator::{self as decide, Neighbour, Operator};
use crate::deletion::ocm::{Decision, namespace};
use crate::failure::Result;
use crate::identity::ObjectKey;
use crate::k8s::ocm::{NAMESPACE, PULL_SECRET};
use crate::ocm::api::{RunMode, all};
use crate::ocm::removal::{self, remove};
use crate::stack::InstallId;

/// How much `clean` or `unjoin` removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    KeepOperator,
    PurgeOperator,
}

/// Removes the operator, with `extras`, and says whether there was anything to remove.
pub(in crate::ocm) async fn purge(
    cluster: &Cluster,
    side: &Side,
    extras: Vec<Decision>,
    mode: RunMode,
) -> Result<bool> {
    let operator = find(cluster, side).await?;
    let neighbour = match side.other().deployment(cluster).await? {
        Some(_) => Neighbour::Present,
        None => Neighbour::Absent,
    };
    let workload = decide::workload(&operator);
    let mut rest = decide::permissions(&operator, neighbour);
    for extra in extras {
        rest.targets.extend(extra.targets);
        rest.notices.extend(extra.notices);
    }

    let crd = cluster
        .get(&Resource::CRDS, None, &side.resource.full_name())
        .await?;
    let going: Vec<ObjectKey> = workload.keys().chain(rest.keys()).cloned().collect();
    // The pull Secret alone is no sign of this operator.
    if crd.is_none() && going.iter().all(|key| key.name == PULL_SECRET) {
        return Ok(false);
    }

    remove(cluster, "operator", workload, mode).await?;
    remove(cluster, "permissions", rest, mode).await?;
    forget(cluster, side.bundle, mode).await?;
    if neighbour == Neighbour::Absent {
        remove_namespace(cluster, side, &going, mode).await?;
    }
    // The CRD goes last: while it is there, the next run knows that there is more to do.
    if let Some(crd) = crd {
        remove_crd(cluster, side, &crd, mode).await?;
    }
    Ok(true)
}

async fn find(cluster: &Cluster, side: &Side) -> Result<Operator> {
    let home = Some(NAMESPACE);
    let name = side.operator;
    let own = Filter::labels(format!("app={name}"));
    Ok(Operator {
        deployment: side.deployment(cluster).await?,
        replica_sets: all(cluster, &Resource::REPLICA_SETS, home, &own).await?,
        pods: all(cluster, &Resource::PODS, home, &own).await?,
        service_account: cluster.get(&Resource::SERVICE_ACCOUNTS, home, name).await?,
        role_binding: cluster
            .get(&Resource::CLUSTER_ROLE_BINDINGS, None, name)
            .await?,
        role: cluster.get(&Resource::CLUSTER_ROLES, None, name).await?,
        lease: cluster.get(&Resource::LEASES, home, side.lease).await?,
        pull_secret: cluster.get(&Resource::SECRETS, home, PULL_SECRET).await?,
    })
}

/// Deletes the record and the history of an install.
pub(in crate::ocm) async fn forget(cluster: &Cluster, install: &str, mode: RunMode) -> Result<()> {
    let secrets = cluster
        .list_metadata(&Resource::SECRETS, Some(NAMESPACE), &Filter::ALL)
        .await?;
    let id = InstallId {
        namespace: NAMESPACE.into(),
        name: install.into(),
    };
    remove(cluster, "record", decide::record(&secrets, &id), mode).await
}

async fn remove_namespace(
    cluster: &Cluster,
    side: &Side,
    going: &[ObjectKey],
    mode: RunMode,
) -> Result<()> {
    let Some(contents) = removal::contents(cluster, NAMESPACE).await? else {
        return Ok(());
    };
    remove(
        cluster,
        "namespace",
        namespace::if_unused(&contents, going, side.bundle),
        mode,
    )
    .await
}

async fn remove_crd(cluster: &Cluster, side: &Side, crd: &Value, mode: RunMode) -> Result<()> {
    let remaining = match mode {
        // The last of them would be gone by now.
        RunMode::DryRun => Vec::new(),
        RunMode::Write => all(cluster, &side.resource, None, &Filter::ALL).await?,
    };
    remove(
        cluster,
        "definition",
        decide::unused_crd(crd, &remaining),
        mode,
    )
    .await
}
