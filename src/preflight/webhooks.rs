//! Webhooks and APIServices that stand in the way because nothing answers for them.

use std::collections::HashMap;

use serde_json::Value;

use super::facts::Fact;
use super::{CheckContext, unless_doubted};
use crate::cluster::{ApiError, Filter, Resource};
use crate::finding::Finding;
use crate::k8s::pod;
use crate::k8s::selector;
use crate::manifest::{Json, ObjectKey};
use crate::plan::Item;
use crate::text;

enum Backend {
    /// The stack brings it.
    PlannedObjects,
    Gone(String),
    /// It may be starting, or could not be looked at.
    Unsure,
}

/// What stands behind a reference to a Service, with its `namespace` and `name`.
async fn backend(inspection: &CheckContext<'_>, service: &Value) -> Backend {
    let CheckContext { shipped, facts, .. } = inspection;
    let (namespace, name) = (service.text("namespace"), service.text("name"));
    if name.is_empty() {
        return Backend::Unsure;
    }
    if shipped
        .get(&Resource::SERVICES, Some(namespace), name)
        .is_some()
    {
        return Backend::PlannedObjects;
    }
    // An operator that the stack runs there may make the Service, or its pods.
    if shipped
        .changed()
        .any(|item| item.key.namespace.as_deref() == Some(namespace) && item.key.group == "apps")
        && shipped.may("create", "", "services")
    {
        return Backend::Unsure;
    }
    let live = match facts.get(&Resource::SERVICES, Some(namespace), name).await {
        Ok(Some(live)) => live,
        Ok(None) => {
            return Backend::Gone(format!("Its Service {name} in {namespace} does not exist."));
        }
        Err(_) => return Backend::Unsure,
    };
    let pairs = live
        .entries("spec.selector")
        .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
    let selector = pairs.collect::<Vec<_>>().join(",");
    let selects = |workload: &Value| {
        pod::template(workload).is_some_and(|pod| {
            selector::has_labels(live.at("spec.selector"), pod.at("metadata.labels"))
        })
    };
    if selector.is_empty() {
        return Backend::Unsure;
    }
    if shipped
        .changed()
        .any(|item| item.key.namespace.as_deref() == Some(namespace) && selects(&item.object.value))
    {
        return Backend::PlannedObjects;
    }
    let mut has_pods = false;
    let listed = facts
        .visit(
            &Resource::PODS,
            Some(namespace),
            &Filter::labels(selector),
            &mut |_| has_pods = true,
        )
        .await;
    let is_coming =
        |deployment: &Value| selects(deployment) && deployment.int("spec.replicas") != Some(0);
    if listed.is_err() || has_pods {
        return Backend::Unsure;
    }
    match facts.list(&Resource::DEPLOYMENTS, Some(namespace)).await {
        Ok(all) if !all.iter().any(is_coming) => Backend::Gone(format!(
            "No pod stands behind its Service {name} in {namespace}."
        )),
        _ => Backend::Unsure,
    }
}

fn with_backend(finding: Finding, backend: Backend) -> Finding {
    match backend {
        Backend::Gone(evidence) => finding.evidence(evidence),
        _ => unless_doubted(
            finding,
            Some("It may be starting, so the install keeps trying."),
        ),
    }
}

fn restore_or_delete(key: &ObjectKey) -> String {
    format!(
        "Bring back what served it. If that was removed for good:\n  kubectl delete {}",
        key.kubectl_words()
    )
}

pub(super) async fn api_service_down(inspection: &CheckContext<'_>, name: &str) -> Finding {
    let key = Resource::API_SERVICES.key(None, name);
    let mut finding = Finding::certain(
        "api-service-down",
        format!("{key} serves this kind, and does not answer."),
    )
    .fix(format!(
        "Bring back what serves it. To see which Service that is:\n  kubectl get {}",
        key.kubectl_words()
    ));
    let Ok(Some(live)) = inspection
        .facts
        .get(&Resource::API_SERVICES, None, name)
        .await
    else {
        return with_backend(finding, Backend::Unsure);
    };
    finding.evidence.extend(
        live.condition("Available")
            .map(|condition| condition.text("message").to_owned()),
    );
    with_backend(finding, backend(inspection, live.at("spec.service")).await)
}

/// Words webhooks' failures, looking into each webhook once.
pub(super) struct Outages<'a> {
    inspection: &'a CheckContext<'a>,
    known: HashMap<String, Option<(Finding, Value)>>,
}

impl<'a> Outages<'a> {
    pub fn new(inspection: &'a CheckContext<'a>) -> Self {
        Self {
            inspection,
            known: HashMap::new(),
        }
    }

    /// `None` if the webhook will not be in the way. `rehearsed` says that it was met in another namespace.
    pub async fn finding(
        &mut self,
        item: &Item,
        error: &ApiError,
        rehearsed: bool,
    ) -> Option<Finding> {
        let named = error
            .message
            .split_once("failed calling webhook \"")
            .and_then(|(_, rest)| rest.split('"').next());
        let crd = item
            .resource
            .as_ref()
            .map(Resource::full_name)
            .unwrap_or_default();
        let name = named.unwrap_or(&crd);
        if !self.known.contains_key(name) {
            let found = if named.is_some() {
                self.admission(name, error).await
            } else {
                self.conversion(name, error).await
            };
            self.known.insert(name.to_owned(), found);
        }
        let (finding, webhook) = self.known.get(name)?.as_ref()?;
        let namespace = item.key.namespace.as_deref();
        let is_relabelled = namespace.is_some_and(|name| {
            self.inspection
                .shipped
                .changes(&Resource::NAMESPACES, None, name)
        });
        if let Some(namespace) = namespace.filter(|_| rehearsed || is_relabelled) {
            let labels = self.inspection.namespace_labels(namespace).await.ok()?;
            let surely_applies = !webhook.is_null() && webhook.items("matchConditions").is_empty();
            return (surely_applies && selector::selects(webhook.at("namespaceSelector"), &labels))
                .then(|| finding.clone());
        }
        Some(finding.clone())
    }

    async fn admission(&self, name: &str, error: &ApiError) -> Option<(Finding, Value)> {
        let answer = text::clip(
            error
                .message
                .rsplit_once("\": ")
                .map_or(&error.message, |(_, answer)| answer),
            200,
        );
        let down = |what: &str| {
            Finding::certain(
                "webhook-down",
                format!("{what} must approve this, and does not answer."),
            )
        };
        let Some((resource, configuration, webhook)) = self.find(name).await else {
            let finding = down(&format!("The webhook {name}")).evidence(answer).fix(
                "Bring back what serves it, or delete its configuration, which is among:\n  \
                 kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations",
            );
            return Some((with_backend(finding, Backend::Unsure), Value::Null));
        };
        let backend = backend(self.inspection, webhook.at("clientConfig.service")).await;
        if matches!(backend, Backend::PlannedObjects)
            || self
                .inspection
                .shipped
                .changes(&resource, None, &configuration)
        {
            return None;
        }
        let key = resource.key(None, &configuration);
        let finding = down(&format!("The webhook {name} of {key}"))
            .evidence(answer)
            .fix(restore_or_delete(&key));
        Some((with_backend(finding, backend), webhook))
    }

    async fn conversion(&self, crd: &str, error: &ApiError) -> Option<(Finding, Value)> {
        let live = self
            .inspection
            .facts
            .get(&Resource::CRDS, None, crd)
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        let backend = backend(
            self.inspection,
            live.at("spec.conversion.webhook.clientConfig.service"),
        )
        .await;
        let finding = Finding::certain(
            "webhook-down",
            format!("The conversion webhook of {crd} does not answer."),
        )
        .evidence(text::clip(&error.message, 300))
        .fix("Bring back the operator that serves it.");
        (!matches!(backend, Backend::PlannedObjects))
            .then(|| (with_backend(finding, backend), Value::Null))
    }

    /// The configuration's kind and name, and the webhook in it.
    async fn find(&self, name: &str) -> Option<(Resource, String, Value)> {
        let mut namesakes = Vec::new();
        for resource in [Resource::MUTATING_WEBHOOKS, Resource::VALIDATING_WEBHOOKS] {
            for configuration in self
                .inspection
                .facts
                .list(&resource, None)
                .await
                .ok()?
                .iter()
            {
                let webhooks = configuration.items("webhooks").iter();
                let named = webhooks.filter(|webhook| {
                    webhook.text("name") == name && webhook.text("failurePolicy") != "Ignore"
                });
                namesakes.extend(named.map(|webhook| {
                    (
                        resource.clone(),
                        configuration.name().to_owned(),
                        webhook.clone(),
                    )
                }));
            }
        }
        // One product often gives its mutating and validating webhooks one name and one Service.
        let service = |(_, _, webhook): &(_, _, Value)| {
            ["namespace", "name"]
                .map(|field| webhook.at("clientConfig.service").text(field).to_owned())
        };
        let first = namesakes.first()?;
        namesakes
            .iter()
            .all(|other| service(other) == service(first))
            .then(|| first.clone())
    }
}

/// Whether some webhook may rewrite pods in this namespace, so that a template is not the last word.
pub(super) async fn mutates_pods(inspection: &CheckContext<'_>, namespace: &str) -> Fact<bool> {
    let configurations = inspection
        .facts
        .list(&Resource::MUTATING_WEBHOOKS, None)
        .await?;
    let shipped = inspection.shipped.all(&Resource::MUTATING_WEBHOOKS);
    let labels = inspection.namespace_labels(namespace).await?;
    let covers_pods = |rule: &Value| {
        rule.texts("resources")
            .any(|resource| matches!(resource, "pods" | "*" | "*/*"))
            && rule
                .texts("apiGroups")
                .any(|group| matches!(group, "" | "*"))
    };
    let mut webhooks = configurations
        .iter()
        .chain(shipped.iter().map(|item| &item.object.value))
        .flat_map(|all| all.items("webhooks"));
    Ok(webhooks.any(|webhook| {
        webhook.items("rules").iter().any(covers_pods)
            && selector::selects(webhook.at("namespaceSelector"), &labels)
    }))
}
