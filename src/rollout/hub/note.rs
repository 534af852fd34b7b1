//! What a cluster's entry on the hub says of an install: enough to send it a rollout while it is offline.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::cluster::{ApiResult, Cluster};
use crate::json::Json;
use crate::rollout::message::StoredKey;

/// It is stored as JSON, in the annotation `fleet.hubwright/INSTALL`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Note {
    pub key: StoredKey,
    /// The Placement that chose the cluster, as `namespace/name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<String>,
}

fn annotation(install: &str) -> String {
    format!("fleet.hubwright/{install}")
}

impl Note {
    pub fn on(entry: &Value, install: &str) -> Option<Self> {
        serde_json::from_str(entry.annotation(&annotation(install))?).ok()
    }
}

/// The notes of one install, by cluster.
#[derive(Clone, Default)]
pub(crate) struct Notes {
    pub(super) install: String,
    /// The Placement of this run.
    pub(super) placement: Option<String>,
    pub(super) by_cluster: HashMap<String, Note>,
}

impl Notes {
    /// Notes a cluster's key, or with `None` that it no longer has the install.
    pub(super) async fn write(
        &self,
        hub: &Cluster,
        cluster: &str,
        key: Option<StoredKey>,
    ) -> ApiResult<()> {
        let old = self.by_cluster.get(cluster);
        let placement = self
            .placement
            .clone()
            .or(old.and_then(|it| it.placement.clone()));
        let new = key.map(|key| Note { key, placement });
        if new.as_ref() == old {
            return Ok(());
        }

        let text = new.map(|note| json!(note).to_string());
        let patch = json!({"metadata": {"annotations": {annotation(&self.install): text}}});
        hub.merge_patch(&MANAGED_CLUSTERS, None, cluster, &patch)
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_form_of_a_note_is_read() {
        let text = r#"{"key":{"namespace":"shop","public":"AA=="},"placement":"apps/edge"}"#;
        let entry = json!({"metadata": {"annotations": {"fleet.hubwright/web": text}}});
        let note = Note::on(&entry, "web").unwrap();
        assert_eq!(note.key.namespace, "shop");
        assert_eq!(note.placement.as_deref(), Some("apps/edge"));
        assert_eq!(Note::on(&entry, "db"), None);
    }
}
