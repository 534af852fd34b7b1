//! The hub's operator and the klusterlet's: their names, images and gates.

use serde_json::Value;

use super::gates::{self, Gate};
use crate::cluster::ocm_kinds::{CLUSTER_MANAGERS, KLUSTERLETS};
use crate::cluster::{Cluster, Resource};
use crate::failure::Result;
use crate::k8s::ocm::NAMESPACE;

/// What differs between the two operators.
pub(crate) struct Side {
    pub bundle: &'static str,
    /// The name of the operator's Deployment, ServiceAccount, role and binding, and the usual one of its resource.
    pub operator: &'static str,
    pub resource: Resource,
    /// Where its replicas elect their leader.
    pub(super) lease: &'static str,
    pub(super) images: &'static [ImageSlot],
    pub(super) gates: &'static [Gate],
}

/// One of OCM's images.
pub(super) struct ImageSlot {
    /// Its key among the bundle's `images`.
    pub key: &'static str,
    /// Its field in the operator's resource.
    pub field: &'static str,
    /// The last part of its repository.
    pub repository: &'static str,
}

const OPERATOR_IMAGE: ImageSlot = ImageSlot {
    key: "operator",
    field: "imagePullSpec",
    repository: "registration-operator",
};
const REGISTRATION_IMAGE: ImageSlot = ImageSlot {
    key: "registration",
    field: "registrationImagePullSpec",
    repository: "registration",
};
const WORK_IMAGE: ImageSlot = ImageSlot {
    key: "work",
    field: "workImagePullSpec",
    repository: "work",
};

pub(crate) static HUB: Side = Side {
    bundle: "hub",
    operator: "cluster-manager",
    resource: CLUSTER_MANAGERS,
    lease: "clustermanager-lock",
    images: &[
        OPERATOR_IMAGE,
        REGISTRATION_IMAGE,
        WORK_IMAGE,
        ImageSlot {
            key: "placement",
            field: "placementImagePullSpec",
            repository: "placement",
        },
        ImageSlot {
            key: "addOnManager",
            field: "addOnManagerImagePullSpec",
            repository: "addon-manager",
        },
    ],
    gates: gates::OF_HUB,
};

pub(crate) static KLUSTERLET: Side = Side {
    bundle: "klusterlet",
    operator: "klusterlet",
    resource: KLUSTERLETS,
    lease: "klusterlet-lock",
    images: &[OPERATOR_IMAGE, REGISTRATION_IMAGE, WORK_IMAGE],
    gates: gates::OF_KLUSTERLET,
};

impl Side {
    pub(super) fn is_hub(&self) -> bool {
        self.bundle == HUB.bundle
    }

    /// The operator that may share its namespace.
    pub(super) fn other(&self) -> &'static Self {
        if self.is_hub() { &KLUSTERLET } else { &HUB }
    }

    /// The operator's Deployment.
    pub async fn deployment(&self, cluster: &Cluster) -> Result<Option<Value>> {
        Ok(cluster
            .get(&Resource::DEPLOYMENTS, Some(NAMESPACE), self.operator)
            .await?)
    }
}
