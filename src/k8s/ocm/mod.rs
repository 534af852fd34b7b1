//! Typed views of Open Cluster Management's resources, and its well-known names.

mod klusterlet;
mod managed_cluster;
mod operator;
mod placement;
mod work;

pub(crate) use klusterlet::{HubConnection, Klusterlet};
pub(crate) use managed_cluster::{Csr, ManagedCluster};
pub(crate) use operator::OperatorResource;
pub(crate) use placement::{AddOn, ClusterSet, Placement};
pub(crate) use work::{AppliedWork, ManifestStatus, Work, WorkOwner, WorkReplicaSet};

pub(crate) const OPERATOR_GROUP: &str = "operator.open-cluster-management.io";
pub(crate) const CLUSTER_GROUP: &str = "cluster.open-cluster-management.io";
pub(crate) const WORK_GROUP: &str = "work.open-cluster-management.io";
pub(crate) const ADDON_GROUP: &str = "addon.open-cluster-management.io";

/// Where both operators run.
pub(crate) const NAMESPACE: &str = "open-cluster-management";
/// Where the hub's controllers run.
pub(crate) const HUB_NAMESPACE: &str = "open-cluster-management-hub";
/// Where a klusterlet's agents run, unless it names another namespace.
pub(crate) const AGENT_NAMESPACE: &str = "open-cluster-management-agent";
/// Where add-ons run on a managed cluster, unless they name another namespace.
pub(crate) const ADDON_NAMESPACE: &str = "open-cluster-management-agent-addon";

/// Holds the kubeconfig with which an agent asks to join.
pub(crate) const BOOTSTRAP_SECRET: &str = "bootstrap-hub-kubeconfig";
/// Holds the certificate that the hub gave the agent.
pub(crate) const CREDENTIALS_SECRET: &str = "hub-kubeconfig-secret";
/// In hosted mode, holds the kubeconfig of the cluster that is managed.
pub(crate) const MANAGED_SECRET: &str = "external-managed-kubeconfig";
pub(crate) const PULL_SECRET: &str = "open-cluster-management-image-pull-credentials";

/// The Lease that an agent renews, in its cluster's namespace on the hub.
pub(crate) const HEARTBEAT_LEASE: &str = "managed-cluster-lease";
