//! The Secrets that the kubelet would pull a workload's images with.

use serde_json::Value;

use crate::cluster::Resource;
use crate::k8s::Pod;
use crate::manifest::Json;
use crate::preflight::CheckContext;
use crate::preflight::workload::Workload;

/// The pod's own, or else its ServiceAccount's.
pub(super) async fn of(context: &CheckContext<'_>, workload: &Workload<'_>) -> Vec<Value> {
    let mut names = named_in(workload.written());
    if names.is_empty() {
        let name = Pod(&workload.pod).service_account();
        let account = find(
            context,
            &Resource::SERVICE_ACCOUNTS,
            workload.namespace,
            name,
        )
        .await;
        names = named_in(&account.unwrap_or_default());
    }

    let mut secrets = Vec::new();
    for name in names {
        secrets.extend(find(context, &Resource::SECRETS, workload.namespace, &name).await);
    }
    secrets
}

/// A pod's spec and a ServiceAccount list them alike.
fn named_in(holder: &Value) -> Vec<String> {
    let references = holder.items("imagePullSecrets").iter();
    references
        .map(|reference| reference.text("name").to_owned())
        .collect()
}

/// An object as the stack has it, or else as the cluster does.
async fn find(
    context: &CheckContext<'_>,
    resource: &Resource,
    namespace: &str,
    name: &str,
) -> Option<Value> {
    if let Some(item) = context.shipped.get(resource, Some(namespace), name) {
        return Some(item.object.value.clone());
    }
    if context.shipped.is_new_namespace(namespace) {
        return None;
    }
    let live = context
        .facts
        .get(resource, Some(namespace), name)
        .await
        .ok()?;
    live.as_deref().cloned()
}
