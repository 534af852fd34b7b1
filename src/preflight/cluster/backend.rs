//! What stands behind a webhook or an APIService that does not answer.

use serde_json::Value;

use crate::cluster::{Filter, Resource};
use crate::finding::{Finding, FindingId};
use crate::k8s::objects::{ClientConfig, ServiceReference};
use crate::k8s::{Condition, Service, Workload, selector};
use crate::plan::Item;
use crate::preflight::check::unless_doubted;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;

pub(super) enum Backend {
    /// The stack brings it.
    Planned,
    /// With the evidence.
    Gone(String),
    /// It may be starting, or could not be looked at.
    Unsure,
}

impl Backend {
    pub async fn of(context: &CheckContext<'_>, client: ClientConfig<'_>) -> Self {
        match client.service() {
            Some(service) => look_behind(context, service).await.unwrap_or(Self::Unsure),
            None => Self::Unsure,
        }
    }

    /// Only a backend that is gone leaves a finding a refusal.
    pub fn qualify(self, finding: Finding) -> Finding {
        match self {
            Self::Gone(evidence) => finding.evidence(evidence),
            _ => unless_doubted(
                finding,
                Some("It may be starting, so the install keeps trying."),
            ),
        }
    }
}

async fn look_behind(context: &CheckContext<'_>, service: ServiceReference<'_>) -> Fact<Backend> {
    let CheckContext { shipped, facts, .. } = context;
    let namespace = service.namespace;
    let name = service.name;
    if shipped
        .get(&Resource::SERVICES, Some(namespace), name)
        .is_some()
    {
        return Ok(Backend::Planned);
    }

    let neighbours: Vec<&Item> = shipped
        .changed()
        .filter(|item| item.key.namespace.as_deref() == Some(namespace))
        .collect();
    // An operator that the stack runs there may make the Service, or its pods.
    if neighbours.iter().any(|item| item.key.group == "apps")
        && shipped.may_create(&Resource::SERVICES)
    {
        return Ok(Backend::Unsure);
    }

    let Some(live) = facts
        .get(&Resource::SERVICES, Some(namespace), name)
        .await?
    else {
        let evidence = format!("Its Service {name} in {namespace} does not exist.");
        return Ok(Backend::Gone(evidence));
    };
    let live = Service(&live);
    let query = selector::as_query(live.selector());
    if query.is_empty() {
        return Ok(Backend::Unsure);
    }
    if neighbours
        .iter()
        .any(|item| backs(&item.object.value, live))
    {
        return Ok(Backend::Planned);
    }

    if has_pods(context, namespace, query).await?
        || has_deployment(context, namespace, live).await?
    {
        return Ok(Backend::Unsure);
    }
    let evidence = format!("No pod stands behind its Service {name} in {namespace}.");
    Ok(Backend::Gone(evidence))
}

/// Whether the object is a workload whose pods the Service selects.
fn backs(object: &Value, service: Service<'_>) -> bool {
    Workload::of(object).is_some_and(|workload| {
        selector::has_labels(service.selector(), workload.template().labels())
    })
}

async fn has_pods(context: &CheckContext<'_>, namespace: &str, labels: String) -> Fact<bool> {
    let mut has_pods = false;
    let filter = Filter::labels(labels);
    context
        .facts
        .visit(&Resource::PODS, Some(namespace), &filter, &mut |_| {
            has_pods = true;
        })
        .await?;
    Ok(has_pods)
}

async fn has_deployment(
    context: &CheckContext<'_>,
    namespace: &str,
    service: Service<'_>,
) -> Fact<bool> {
    let deployments = context
        .facts
        .list(&Resource::DEPLOYMENTS, Some(namespace))
        .await?;
    Ok(deployments
        .iter()
        .any(|deployment| backs(deployment, service) && Workload(deployment).replicas() != Some(0)))
}

/// The finding for a kind whose aggregated API does not answer.
pub(super) async fn api_service_down(context: &CheckContext<'_>, name: &str) -> Finding {
    let key = Resource::API_SERVICES.key(None, name);
    let cause = format!("{key} serves this kind, and does not answer.");
    let mut finding = Finding::certain(FindingId::ApiServiceDown, cause).fix(format!(
        "Bring back what serves it. To see which Service that is:\n  kubectl get {}",
        key.kubectl_words()
    ));

    let Ok(Some(live)) = context.facts.get(&Resource::API_SERVICES, None, name).await else {
        return Backend::Unsure.qualify(finding);
    };
    if let Some(available) = Condition::of(&live, "Available") {
        finding = finding.evidence(available.message());
    }
    let backend = Backend::of(context, ClientConfig::of_api_service(&live)).await;
    backend.qualify(finding)
}
