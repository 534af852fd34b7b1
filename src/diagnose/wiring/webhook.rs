//! A webhook that must admit the pods that serve it. Once the last of them is gone, no new one can be created.

use serde_json::{Value, json};

use super::index::Index;
use crate::finding::{Finding, FindingId};
use crate::k8s::objects::{Metadata, Webhook};
use crate::k8s::{Service, Workload, selector};
use crate::manifest::{Json, ObjectKey};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub(super) fn check<'a>(index: &Index<'a>, configuration: &'a Value) -> Option<Finding> {
    Webhook::all(configuration).find_map(|webhook| {
        let server = blocked_server(index, webhook)?;
        let key = index.key(server.0);
        let finding = Finding::may_heal(FindingId::WebhookBlocksItself, sentence(webhook, &key))
            .about(index.key(configuration))
            .evidence("It fails closed, so once its last pod is gone no new one can be created.")
            .fix(fix(webhook, &key));
        Some(finding)
    })
}

/// The workload that serves the webhook, if the webhook surely covers its pods.
fn blocked_server<'a>(index: &Index<'a>, webhook: Webhook<'a>) -> Option<Workload<'a>> {
    if !webhook.fails_closed() || !webhook.covers_new_pods() || webhook.has_match_conditions() {
        return None;
    }

    let reference = webhook.client().service()?;
    let namespace_labels = namespace_labels(index, webhook, reference.namespace)?;
    if !selector::selects(webhook.namespace_selector(), &namespace_labels) {
        return None;
    }

    let service = index.get("Service", reference.namespace, reference.name)?;
    let servers = index.selected_by(Service(service))?;
    let are_all_covered = servers
        .iter()
        .all(|server| selector::selects(webhook.object_selector(), server.template().labels()));
    if !are_all_covered {
        return None;
    }
    servers
        .into_iter()
        .min_by_key(|server| matches!(server.kind(), "Pod" | "ReplicaSet"))
}

/// `None` if the webhook asks about labels of a namespace that is not among the objects.
fn namespace_labels(index: &Index<'_>, webhook: Webhook<'_>, name: &str) -> Option<Value> {
    let mut labels = match index.get("Namespace", "", name) {
        Some(namespace) => Metadata(namespace).labels().clone(),
        None if webhook
            .namespace_selector_keys()
            .all(|key| key == NAME_LABEL) =>
        {
            json!({})
        }
        None => return None,
    };
    labels.map_mut("").insert(NAME_LABEL.into(), name.into());
    Some(labels)
}

pub(in crate::diagnose) fn sentence(webhook: Webhook<'_>, server: &ObjectKey) -> String {
    format!(
        "The webhook {} must admit its own pods, those of {server}.",
        webhook.name()
    )
}

pub(in crate::diagnose) fn fix(webhook: Webhook<'_>, server: &ObjectKey) -> String {
    let namespace = server.namespace.as_deref().unwrap_or_default();
    let is_for_this_namespace = webhook
        .namespace_selector()
        .at("matchLabels")
        .get(NAME_LABEL)
        .is_some_and(|name| name == namespace);
    if is_for_this_namespace {
        return "Exempt them: give those pods a label of their own, and the webhook an objectSelector that excludes it."
            .into();
    }
    format!(
        "Exempt them with an objectSelector, or add to the matchExpressions of the webhook's namespaceSelector:\n  \
         {{key: {NAME_LABEL}, operator: NotIn, values: [{}]}}",
        Value::from(namespace)
    )
}
