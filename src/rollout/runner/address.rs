//! What a runner is told in its arguments. Anyone who can read its work can read this.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Address {
    /// Of the ConfigMap that it reports in.
    pub(in crate::rollout) namespace: String,
    pub(in crate::rollout) name: String,
    pub install: String,
    /// How many ConfigMaps its parcel comes in.
    pub(in crate::rollout) parts: usize,
    /// How long it waits for its parcel, and for its permissions.
    pub patience: Duration,
    /// To seal its reports for. `None` if nobody waits for them, as when a cluster catches up.
    pub(in crate::rollout) reply_key: Option<String>,
    /// Where the stored key is, if the parcel is sealed for that.
    pub(in crate::rollout) key_namespace: Option<String>,
}

impl Address {
    pub(in crate::rollout) fn part_names(&self) -> impl Iterator<Item = String> {
        (1..=self.parts).map(|number| format!("{}.{number}", self.name))
    }

    /// Whether the order was left while the cluster was offline.
    pub fn is_catching_up(&self) -> bool {
        self.key_namespace.is_some()
    }
}
