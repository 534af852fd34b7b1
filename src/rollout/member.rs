//! One cluster of a fleet.

use crate::render::ClusterInfo;

#[derive(Clone, Debug, Default)]
pub(crate) struct Member {
    pub cluster: ClusterInfo,
    /// `None` for a cluster behind a hub.
    pub context: Option<String>,
    /// What shows that it is offline, if the hub knows that already.
    pub offline: Option<String>,
}

impl Member {
    pub fn name(&self) -> &str {
        &self.cluster.name
    }
}
