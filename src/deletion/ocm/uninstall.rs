//! What a plain uninstall or prune would take along on a hub or a managed cluster.

use serde_json::Value;

use super::decision::refusal;
use super::hub::{self, Hub};
use crate::cluster::Resource;
use crate::cluster::ocm_kinds::{
    APPLIED_WORKS, CLUSTER_ADDONS, CLUSTER_MANAGERS, KLUSTERLETS, MANAGED_CLUSTERS, WORK_SETS,
    WORKS,
};
use crate::failure::Result;
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{CLUSTER_GROUP, Klusterlet, OPERATOR_GROUP, Work};

/// The objects that are about to be deleted.
#[derive(Clone, Copy)]
pub(crate) struct Going<'a>(pub &'a [ObjectKey]);

impl Going<'_> {
    /// Whether the hub goes, or a CRD that takes its clusters or works with it.
    pub fn ends_hub(self) -> bool {
        let kinds = [
            CLUSTER_MANAGERS,
            MANAGED_CLUSTERS,
            WORKS,
            WORK_SETS,
            CLUSTER_ADDONS,
        ];
        self.has_kind(OPERATOR_GROUP, "ClusterManager")
            || kinds.iter().any(|kind| self.has_crd(kind))
    }

    /// Whether some works could go, with their cluster's entry or namespace.
    pub fn may_take_works(self) -> bool {
        self.has_kind(CLUSTER_GROUP, "ManagedCluster") || self.has_kind("", "Namespace")
    }

    /// Whether any klusterlet could be affected.
    pub fn may_end_agents(self) -> bool {
        self.has_kind(OPERATOR_GROUP, "Klusterlet")
            || self.has_crd(&KLUSTERLETS)
            || self.has_crd(&APPLIED_WORKS)
    }

    /// Whether this klusterlet goes, or what its works deployed.
    pub fn ends_agent(self, klusterlet: Klusterlet<'_>) -> bool {
        self.has(klusterlet.0)
            || self.has_crd(&KLUSTERLETS)
            || (self.has_crd(&APPLIED_WORKS) && !klusterlet.is_hosted())
    }

    /// Whether this ClusterManager goes.
    pub fn ends_manager(self, manager: &Value) -> bool {
        self.has(manager) || self.has_crd(&CLUSTER_MANAGERS)
    }

    /// Refuses if works or available clusters would go that are not themselves among the objects.
    pub fn check_hub(self, mut hub: Hub) -> Result<()> {
        hub.works.retain(|work| !self.has(work));
        if self.ends_hub() {
            hub.clusters.retain(|cluster| !self.has(cluster));
            return hub::refuse_while_in_use(&hub);
        }

        hub.works
            .retain(|work| self.ends_cluster(Work(work).cluster()));
        hub::works_remain(&hub).map_or(Ok(()), |finding| Err(refusal(finding)))
    }

    fn ends_cluster(self, name: &str) -> bool {
        self.0.iter().any(|key| {
            key.name == name && (key.is_namespace() || key.is(CLUSTER_GROUP, "ManagedCluster"))
        })
    }

    fn has(self, object: &Value) -> bool {
        self.0.iter().any(|key| {
            key.name == object.name()
                && key.is(object.group(), object.kind())
                && key.namespace.as_deref() == object.namespace()
        })
    }

    fn has_kind(self, group: &str, kind: &str) -> bool {
        self.0.iter().any(|key| key.is(group, kind))
    }

    fn has_crd(self, resource: &Resource) -> bool {
        let name = resource.full_name();
        self.0.iter().any(|key| key.is_crd() && key.name == name)
    }
}
