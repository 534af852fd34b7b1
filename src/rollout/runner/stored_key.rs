//! The key that stays on a cluster, in a Secret beside the install's record. It goes when the record does.

use serde_json::json;

use crate::cluster::{ApiResult, ApplyOptions, Cluster, Resource};
use crate::json::Json;
use crate::k8s::ocm::Work;
use crate::release;
use crate::rollout::message::{Key, StoredKey};
use crate::stack::InstallId;

pub(super) fn secret_name(install: &str) -> String {
    format!("{}.key", release::secret_name(install))
}

pub(super) async fn read(cluster: &Cluster, id: &InstallId) -> ApiResult<Option<Key>> {
    let name = secret_name(&id.name);
    let secret = cluster
        .get(&Resource::SECRETS, Some(&id.namespace), &name)
        .await?;
    Ok(secret.and_then(|secret| Key::decode(secret.text("data.key"))))
}

/// Makes the key unless it is there. `None` if the install has no record.
pub(super) async fn ensure(cluster: &Cluster, id: &InstallId) -> ApiResult<Option<StoredKey>> {
    let stored = |key: &Key| StoredKey {
        namespace: id.namespace.clone(),
        public: key.public(),
    };
    if let Some(key) = read(cluster, id).await? {
        return Ok(Some(stored(&key)));
    }
    let record_name = release::secret_name(&id.name);
    let record = cluster
        .get_metadata(&Resource::SECRETS, Some(&id.namespace), &record_name)
        .await?;
    let Some(record) = record else {
        return Ok(None);
    };

    let key = Key::generate();
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": secret_name(&id.name),
            "namespace": id.namespace,
            "labels": {Work::FLEET: id.name},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Secret", "name": record_name, "uid": record.uid()}],
        },
        "data": {"key": key.encode()},
    });
    cluster
        .apply(&Resource::SECRETS, &secret, ApplyOptions::default())
        .await?;
    Ok(Some(stored(&key)))
}
