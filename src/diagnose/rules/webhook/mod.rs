//! Webhooks and aggregated APIs: what the API server calls, and why that fails.

mod backend;
mod ca_bundle;
mod failed_call;

use serde_json::Value;

pub(super) use failed_call::{blocking_its_own, of_failed_call};

use crate::diagnose::cause::{Cause, describe_condition, kubectl};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::Condition;
use crate::k8s::objects::{ClientConfig, Webhook};
use crate::manifest::Json;
use backend::WARM_UP;

/// The causes of the first webhook that fails closed and cannot work.
pub(super) fn explain_configuration(
    context: &RuleContext<'_>,
    configuration: &Value,
) -> Vec<Cause> {
    Webhook::all(configuration)
        .filter(|webhook| webhook.fails_closed())
        .map(|webhook| of_webhook(context, configuration, webhook.client()))
        .find(|causes| !causes.is_empty())
        .unwrap_or_default()
}

fn of_webhook(
    context: &RuleContext<'_>,
    configuration: &Value,
    client: ClientConfig<'_>,
) -> Vec<Cause> {
    let mut causes = backend::explain(context, configuration, client, FindingId::WebhookDown);
    // A pod need not declare its ports, so that guess takes a call that is known to fail.
    causes.retain(|cause| cause.finding.id != FindingId::ServiceWrongPort);

    if causes.is_empty() && client.service().is_some() && !client.has_ca_bundle() {
        return ca_bundle::explain(context, configuration);
    }
    causes
}

pub(super) fn explain_api_service(context: &RuleContext<'_>, api: &Value) -> Vec<Cause> {
    let Some(condition) = Condition::of(api, "Available").filter(|available| !available.is_true())
    else {
        return Vec::new();
    };
    let client = ClientConfig::of_api_service(api);
    let causes = backend::explain(context, api, client, FindingId::ApiServiceDown);
    if !causes.is_empty() || !context.is_overdue(condition.last_transition(), WARM_UP * 2) {
        return causes;
    }

    let look = match client.service() {
        Some(service) => kubectl(
            Some(service.namespace),
            &["describe", "service", service.name],
        ),
        None => kubectl(None, &["describe", "apiservice", api.name()]),
    };
    let sentence = format!(
        "The API server cannot reach the server behind APIService/{}.",
        api.name()
    );
    let fix = format!(
        "Check that server, its port and certificate, \
         and any firewall between it and the control plane:{look}"
    );
    vec![
        Cause::new(FindingId::ApiServiceDown, sentence)
            .fact(describe_condition(condition.0))
            .fix(fix),
    ]
}
