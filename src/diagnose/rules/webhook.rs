//! Webhooks and aggregated APIs: what the API server calls, and why that fails.

use serde_json::Value;

use super::{between, created, place, service};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, kubectl, kubectl_on};
use crate::diagnose::context::{Lookup, RuleContext};
use crate::diagnose::log::has_any;
use crate::manifest::{Json, ObjectKey};

/// How long a backend that shows no fault may take to answer.
const WARM_UP: i64 = 15;

/// What is wrong behind a `service` reference of `owner`, which fails with `id` if the Service itself is gone.
fn behind(
    inquiry: &RuleContext<'_>,
    owner: &Value,
    reference: &Value,
    id: &'static str,
) -> Vec<Cause> {
    let (namespace, name) = (Some(reference.text("namespace")), reference.text("name"));
    let key = ObjectKey::of(owner);
    let leftover = format!(
        "If its product has been removed, delete what it left behind:{}",
        kubectl_on("delete", &key)
    );
    match inquiry.object(&Resource::SERVICES, namespace, name) {
        _ if name.is_empty() => Vec::new(),
        Lookup::Absent if inquiry.is_overdue(created(owner), 3) => {
            let cause = Cause::new(
                id,
                format!(
                    "{key} calls Service/{name}{}, which does not exist.",
                    place(namespace)
                ),
            );
            vec![
                cause
                    .fix(format!(
                        "Restore that Service, or correct its name. {leftover}"
                    ))
                    .of(owner),
            ]
        }
        Lookup::Found(service) => {
            service::of_backends(inquiry, service, Some(reference.int("port").unwrap_or(443)))
                .into_iter()
                .map(|cause| match cause.finding.id {
                    "service-no-endpoints" if !inquiry.scope.contains_key(&key) => {
                        cause.or_also(&leftover).linked("calls").of(owner)
                    }
                    _ => cause.linked("is served by").of(owner),
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn explain_configuration(
    inquiry: &RuleContext<'_>,
    configuration: &Value,
) -> Vec<Cause> {
    let mut webhooks = configuration
        .items("webhooks")
        .iter()
        .filter(|webhook| webhook.text("failurePolicy") != "Ignore");
    let of_webhook = |webhook: &Value| {
        let mut causes = behind(
            inquiry,
            configuration,
            webhook.at("clientConfig.service"),
            "webhook-down",
        );
        // A pod need not declare its ports, so that guess takes a call that is known to fail.
        causes.retain(|cause| cause.finding.id != "service-wrong-port");
        let lacks_ca = webhook.text("clientConfig.caBundle").is_empty()
            && webhook.at("clientConfig.service").is_object();
        let causes = if causes.is_empty() && lacks_ca {
            without_ca(inquiry, configuration)
        } else {
            causes
        };
        Some(causes).filter(|causes| !causes.is_empty())
    };
    webhooks.find_map(of_webhook).unwrap_or_default()
}

fn without_ca(inquiry: &RuleContext<'_>, owner: &Value) -> Vec<Cause> {
    let source = owner
        .annotation("cert-manager.io/inject-ca-from")
        .and_then(|source| source.split_once('/'));
    let cause = Cause::new(
        "webhook-untrusted",
        format!(
            "{} has no caBundle, so the API server cannot trust its webhook.",
            ObjectKey::of(owner)
        ),
    );
    let Some((namespace, name)) = source else {
        let cause =
            cause.fix("Set clientConfig.caBundle, or see why what should fill it in has not.");
        return Vec::from_iter(
            inquiry
                .is_overdue(created(owner), WARM_UP * 2)
                .then_some(cause),
        );
    };
    let certificates = inquiry
        .kinds()
        .map(|kinds| kinds.preferred("cert-manager.io", "Certificate"));
    let fix = match certificates.map(|served| served.map(|resource| inquiry.object(resource, Some(namespace), name))) {
        Some(None) => {
            "It expects one from cert-manager, which the cluster lacks:\n  hubwright install cert-manager".to_owned()
        }
        Some(Some(Lookup::Absent)) => format!(
            "Its inject-ca-from annotation names Certificate/{name} in {namespace}, which does not exist. Correct one of them."
        ),
        Some(Some(Lookup::Found(certificate))) if !certificate.condition_is("Ready", "True") => {
            return super::explain(inquiry, certificate)
                .into_iter()
                .map(|cause| cause.linked("takes its CA from"))
                .collect();
        }
        _ if inquiry.is_overdue(created(owner), WARM_UP * 2) => {
            "See why cert-manager's cainjector has not filled it in.".to_owned()
        }
        _ => return Vec::new(),
    };
    Vec::from_iter(
        inquiry
            .is_overdue(created(owner), 5)
            .then(|| cause.fix(fix)),
    )
}

/// Why the call that `message` tells of fails. It has been failing `since`.
pub(super) fn of_failed_call(
    inquiry: &RuleContext<'_>,
    message: &str,
    since: Option<jiff::Timestamp>,
) -> Vec<Cause> {
    let message = message.replace('\\', "");
    let name = between(&message, "failed calling webhook \"", "\"");
    let configurations = [Resource::VALIDATING_WEBHOOKS, Resource::MUTATING_WEBHOOKS]
        .into_iter()
        .filter(|_| name.is_some());
    let found = configurations
        .flat_map(|resource| inquiry.all(&resource, None))
        .find_map(|configuration| {
            let webhook = configuration
                .items("webhooks")
                .iter()
                .find(|webhook| Some(webhook.text("name")) == name)?;
            Some((configuration, webhook.at("clientConfig")))
        });
    let found = found.or_else(|| {
        let (version, kind) =
            between(&message, "conversion webhook for ", " failed")?.split_once(", Kind=")?;
        let resource = inquiry
            .kinds()?
            .preferred(version.split('/').next()?, kind)?;
        let definition = inquiry
            .object(&Resource::CRDS, None, &resource.full_name())
            .found()?;
        Some((
            definition,
            definition.at("spec.conversion.webhook.clientConfig"),
        ))
    });
    let mut causes = found
        .map(|(owner, client)| behind(inquiry, owner, client.at("service"), "webhook-down"))
        .unwrap_or_default();
    let is_untrusted = has_any(&message, "x509|tls: ");
    causes.retain(|cause| !is_untrusted || cause.finding.id != "service-wrong-port");
    if let Some((owner, _)) = found.filter(|(_, client)| {
        causes.is_empty() && is_untrusted && client.text("caBundle").is_empty()
    }) {
        causes = without_ca(inquiry, owner)
            .into_iter()
            .map(|cause| cause.of(owner))
            .collect();
    }
    let is_ours = found.is_none_or(|(owner, _)| {
        inquiry.scope.contains_key(&ObjectKey::of(owner)) || inquiry.age(created(owner)) < 60
    });
    if !causes.is_empty() || !inquiry.is_overdue(since, if is_ours { WARM_UP } else { 2 }) {
        return causes;
    }
    let webhook = name.map_or_else(
        || "A conversion webhook".to_owned(),
        |name| format!("The webhook {name}"),
    );
    let cause = if is_untrusted {
        Cause::new("webhook-untrusted", format!("{webhook} shows a certificate that the API server does not accept."))
            .fix("Make its caBundle match the serving certificate, which must be in date and name SERVICE.NAMESPACE.svc.")
    } else if has_any(&message, "deadline exceeded|timeout") {
        Cause::new("webhook-down", format!("{webhook} does not answer in time."))
            .fix("Let the control plane reach the webhook's port: look for a firewall or a NetworkPolicy in the way.")
    } else {
        Cause::new("webhook-down", format!("{webhook} does not answer."))
            .fix("Start its server, or correct the address and port that are called.")
    };
    let cause = cause.quoting(
        "API server",
        message
            .split_once("failed to call webhook: ")
            .map_or(&message, |(_, reason)| reason),
    );
    vec![match found {
        Some((owner, _)) if is_ours || name.is_none() => cause.of(owner),
        Some((owner, _)) => cause
            .or_also(format!(
                "If its product has been removed:{}",
                kubectl_on("delete", &ObjectKey::of(owner))
            ))
            .of(owner),
        None => cause,
    }]
}

pub(super) fn explain_api_service(inquiry: &RuleContext<'_>, api: &Value) -> Vec<Cause> {
    let Some(condition) = api
        .condition("Available")
        .filter(|condition| condition.text("status") != "True")
    else {
        return Vec::new();
    };
    let causes = behind(inquiry, api, api.at("spec.service"), "api-service-down");
    if !causes.is_empty() || !inquiry.is_overdue(condition.time("lastTransitionTime"), WARM_UP * 2)
    {
        return causes;
    }
    let look = kubectl(
        Some(api.text("spec.service.namespace")),
        &["describe", "service", api.text("spec.service.name")],
    );
    let cause = Cause::new(
        "api-service-down",
        format!("The API server cannot reach the server behind APIService/{}.", api.name()),
    )
    .fact(describe_condition(condition))
    .fix(format!(
        "Check that server, its port and certificate, and any firewall between it and the control plane:{look}"
    ));
    vec![cause]
}
