//! Webhooks that stand in the way because nothing answers for them, or that may rewrite pods.

use std::collections::HashMap;

use serde_json::Value;

use super::backend::Backend;
use crate::cluster::{ApiError, Resource};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::objects::{ClientConfig, Webhook};
use crate::plan::Item;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;
use crate::text;

/// Words webhooks' failures, looking into each webhook once.
pub(in crate::preflight) struct Outages<'a> {
    context: &'a CheckContext<'a>,
    /// By the name of the webhook, or for a conversion of the CRD. `None` if the stack mends it.
    known: HashMap<String, Option<Outage>>,
}

struct Outage {
    finding: Finding,
    /// Its entry in a configuration, where that could be told.
    webhook: Option<Value>,
}

/// An admission webhook, and the configuration that it is in.
struct Configured {
    resource: Resource,
    configuration: String,
    webhook: Value,
}

impl Configured {
    /// The namespace and name of its Service.
    fn service(&self) -> Option<(&str, &str)> {
        let service = Webhook(&self.webhook).client().service()?;
        Some((service.namespace, service.name))
    }
}

impl<'a> Outages<'a> {
    pub fn new(context: &'a CheckContext<'a>) -> Self {
        Self {
            context,
            known: HashMap::new(),
        }
    }

    /// For a dry run in the object's own namespace. `None` if the webhook will not be in the way.
    pub async fn met_in_place(&mut self, item: &Item, error: &ApiError) -> Option<Finding> {
        if let Some(namespace) = &item.key.namespace
            && self
                .context
                .shipped
                .changes(&Resource::NAMESPACES, None, namespace)
        {
            return self.met_elsewhere(item, error).await;
        }
        Some(self.outage(item, error).await?.finding.clone())
    }

    /// For a dry run in a namespace with other labels than the object's will have.
    pub async fn met_elsewhere(&mut self, item: &Item, error: &ApiError) -> Option<Finding> {
        let context = self.context;
        let outage = self.outage(item, error).await?;
        let Some(namespace) = &item.key.namespace else {
            return Some(outage.finding.clone());
        };

        let labels = context.namespace_labels(namespace).await.ok()?;
        let webhook = Webhook(outage.webhook.as_ref()?);
        let surely_applies = !webhook.has_match_conditions() && webhook.covers_namespace(&labels);
        surely_applies.then(|| outage.finding.clone())
    }

    async fn outage(&mut self, item: &Item, error: &ApiError) -> Option<&Outage> {
        let webhook = failed_webhook(error);
        let crd = item
            .resource
            .as_ref()
            .map(Resource::full_name)
            .unwrap_or_default();
        let name = webhook.unwrap_or(&crd);

        if !self.known.contains_key(name) {
            let outage = match webhook {
                Some(name) => admission_outage(self.context, name, error).await,
                None => conversion_outage(self.context, &crd, error).await,
            };
            self.known.insert(name.to_owned(), outage);
        }
        self.known.get(name)?.as_ref()
    }
}

/// The admission webhook that the server's message names.
fn failed_webhook(error: &ApiError) -> Option<&str> {
    let (_, rest) = error.message.split_once("failed calling webhook \"")?;
    rest.split('"').next()
}

async fn admission_outage(
    context: &CheckContext<'_>,
    name: &str,
    error: &ApiError,
) -> Option<Outage> {
    let Some(found) = find_webhook(context, name).await else {
        let finding = does_not_answer(name, error).fix(
            "Bring back what serves it, or delete its configuration, which is among:\n  \
             kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations",
        );
        return Some(Outage {
            finding: Backend::Unsure.qualify(finding),
            webhook: None,
        });
    };

    let backend = Backend::of(context, Webhook(&found.webhook).client()).await;
    let key = found.resource.key(None, &found.configuration);
    let is_mended = matches!(backend, Backend::Planned)
        || context.shipped.changes(&found.resource, None, &key.name)
        || context.plan.goes_early(&key);
    if is_mended {
        return None;
    }

    let finding = does_not_answer(&format!("{name} of {key}"), error).fix(format!(
        "Bring back what served it. If that was removed for good:\n  kubectl delete {}",
        key.kubectl_words()
    ));
    Some(Outage {
        finding: backend.qualify(finding),
        webhook: Some(found.webhook),
    })
}

fn does_not_answer(webhook: &str, error: &ApiError) -> Finding {
    let message = &error.message;
    let answer = message
        .rsplit_once("\": ")
        .map_or(&**message, |(_, answer)| answer);
    let cause = format!("The webhook {webhook} must approve this, and does not answer.");
    Finding::certain(FindingId::WebhookDown, cause).evidence(text::clip(answer, 200))
}

async fn conversion_outage(
    context: &CheckContext<'_>,
    crd: &str,
    error: &ApiError,
) -> Option<Outage> {
    let live = context
        .facts
        .get(&Resource::CRDS, None, crd)
        .await
        .ok()
        .flatten()
        .unwrap_or_default();
    let backend = Backend::of(context, ClientConfig::of_conversion(&live)).await;
    if matches!(backend, Backend::Planned) {
        return None;
    }

    let cause = format!("The conversion webhook of {crd} does not answer.");
    let finding = Finding::certain(FindingId::WebhookDown, cause)
        .evidence(text::clip(&error.message, 300))
        .fix("Bring back the operator that serves it.");
    Some(Outage {
        finding: backend.qualify(finding),
        webhook: None,
    })
}

/// `None` if the configurations cannot be read, or if webhooks of this name differ in their Service.
async fn find_webhook(context: &CheckContext<'_>, name: &str) -> Option<Configured> {
    let mut namesakes = Vec::new();
    for resource in [Resource::MUTATING_WEBHOOKS, Resource::VALIDATING_WEBHOOKS] {
        let configurations = context.facts.list(&resource, None).await.ok()?;
        for configuration in configurations.iter() {
            let named = Webhook::all(configuration)
                .filter(|webhook| webhook.name() == name && webhook.fails_closed());
            namesakes.extend(named.map(|webhook| Configured {
                resource: resource.clone(),
                configuration: configuration.name().to_owned(),
                webhook: webhook.0.clone(),
            }));
        }
    }

    // One product often gives its mutating and validating webhooks one name and one Service.
    let mut namesakes = namesakes.into_iter();
    let first = namesakes.next()?;
    let is_clear = namesakes.all(|other| other.service() == first.service());
    is_clear.then_some(first)
}

/// Whether some webhook may rewrite pods in this namespace, so that a template is not the last word.
pub(in crate::preflight) async fn mutates_pods(
    context: &CheckContext<'_>,
    namespace: &str,
) -> Fact<bool> {
    let live = context
        .facts
        .list(&Resource::MUTATING_WEBHOOKS, None)
        .await?;
    let own = context.shipped.all(&Resource::MUTATING_WEBHOOKS).iter();
    let labels = context.namespace_labels(namespace).await?;

    let configurations = live.iter().chain(own.map(|item| &item.object.value));
    let mut webhooks = configurations.flat_map(Webhook::all);
    Ok(webhooks.any(|webhook| webhook.covers_new_pods() && webhook.covers_namespace(&labels)))
}
