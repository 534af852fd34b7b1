//! The kinds of Open Cluster Management.

use super::Resource;
use crate::k8s::ocm::{ADDON_GROUP, CLUSTER_GROUP, OPERATOR_GROUP, WORK_GROUP};

pub(crate) const CLUSTER_MANAGERS: Resource =
    Resource::cluster_wide(OPERATOR_GROUP, "v1", "ClusterManager", "clustermanagers");
pub(crate) const KLUSTERLETS: Resource =
    Resource::cluster_wide(OPERATOR_GROUP, "v1", "Klusterlet", "klusterlets");
pub(crate) const MANAGED_CLUSTERS: Resource =
    Resource::cluster_wide(CLUSTER_GROUP, "v1", "ManagedCluster", "managedclusters");
pub(crate) const CLUSTER_CLAIMS: Resource =
    Resource::cluster_wide(CLUSTER_GROUP, "v1alpha1", "ClusterClaim", "clusterclaims");
pub(crate) const SETS: Resource = Resource::cluster_wide(
    CLUSTER_GROUP,
    "v1beta2",
    "ManagedClusterSet",
    "managedclustersets",
);
pub(crate) const BINDINGS: Resource = Resource::namespaced(
    CLUSTER_GROUP,
    "v1beta2",
    "ManagedClusterSetBinding",
    "managedclustersetbindings",
);
pub(crate) const PLACEMENTS: Resource =
    Resource::namespaced(CLUSTER_GROUP, "v1beta1", "Placement", "placements");
pub(crate) const DECISIONS: Resource = Resource::namespaced(
    CLUSTER_GROUP,
    "v1beta1",
    "PlacementDecision",
    "placementdecisions",
);
pub(crate) const WORKS: Resource =
    Resource::namespaced(WORK_GROUP, "v1", "ManifestWork", "manifestworks");
pub(crate) const WORK_SETS: Resource = Resource::namespaced(
    WORK_GROUP,
    "v1alpha1",
    "ManifestWorkReplicaSet",
    "manifestworkreplicasets",
);
pub(crate) const APPLIED_WORKS: Resource = Resource::cluster_wide(
    WORK_GROUP,
    "v1",
    "AppliedManifestWork",
    "appliedmanifestworks",
);
pub(crate) const ADDONS: Resource = Resource::cluster_wide(
    ADDON_GROUP,
    "v1alpha1",
    "ClusterManagementAddOn",
    "clustermanagementaddons",
);
pub(crate) const CLUSTER_ADDONS: Resource = Resource::namespaced(
    ADDON_GROUP,
    "v1alpha1",
    "ManagedClusterAddOn",
    "managedclusteraddons",
);
pub(crate) const ADDON_TEMPLATES: Resource =
    Resource::cluster_wide(ADDON_GROUP, "v1alpha1", "AddOnTemplate", "addontemplates");
