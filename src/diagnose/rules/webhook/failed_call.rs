//! A call to a webhook that the API server says has failed.

use jiff::Timestamp;
use serde_json::Value;

use super::backend::{self, WARM_UP};
use super::ca_bundle;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl_on};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::contains_any;
use crate::diagnose::rules::{between, created, service};
use crate::diagnose::wiring;
use crate::finding::FindingId;
use crate::k8s::objects::{ClientConfig, Metadata, Webhook};
use crate::k8s::{Pod, Service, Workload, selector};
use crate::manifest::{Json, ObjectKey};

/// Not a bare "timeout": every webhook's URL ends in `?timeout=10s`.
const TIMED_OUT: [&str; 5] = [
    "deadline exceeded",
    "i/o timeout",
    "handshake timeout",
    "Timeout exceeded",
    "timed out",
];

/// Why the call that `message` tells of fails. It has been failing `since`.
pub(in crate::diagnose::rules) fn of_failed_call(
    context: &RuleContext<'_>,
    message: &str,
    since: Option<Timestamp>,
) -> Vec<Cause> {
    let message = message.replace('\\', "");
    let called = match find_admission_webhook(context, &message) {
        Some((configuration, webhook)) => Some((configuration, webhook.client())),
        None => {
            find_converted_crd(context, &message).map(|crd| (crd, ClientConfig::of_conversion(crd)))
        }
    };
    let Some((owner, client)) = called else {
        return Vec::from_iter(
            context
                .is_overdue(since, WARM_UP)
                .then(|| by_the_error(&message)),
        );
    };

    let causes = by_the_cluster(context, owner, client, &message);
    if !causes.is_empty() {
        return causes;
    }

    let key = ObjectKey::of(owner);
    let may_be_starting = context.scope.contains_key(&key) || context.age(created(owner)) < 60;
    if !context.is_overdue(since, if may_be_starting { WARM_UP } else { 2 }) {
        return Vec::new();
    }

    // Deleting a CRD would take its objects with it.
    let mut cause = by_the_error(&message);
    if !may_be_starting && !key.is_crd() {
        cause = cause.or_also(format!(
            "If its product has been removed:{}",
            kubectl_on("delete", &key)
        ));
    }
    vec![cause.of(owner)]
}

/// For a workload whose pods are refused with `message`: whether the webhook waits for those very pods.
pub(in crate::diagnose::rules) fn blocking_its_own(
    context: &RuleContext<'_>,
    message: &str,
    workload: Workload<'_>,
) -> Option<Cause> {
    let (configuration, webhook) = find_admission_webhook(context, message)?;
    let reference = webhook.client().service()?;
    if workload.0.namespace() != Some(reference.namespace) || is_exempt(context, webhook, workload)
    {
        return None;
    }

    let service = context
        .object(
            &Resource::SERVICES,
            Some(reference.namespace),
            reference.name,
        )
        .found()?;
    // A pod that exists already may yet answer, or has a cause of its own.
    let has_pods = service::selected(context, service)?
        .into_iter()
        .any(|pod| !Pod(pod).has_finished());
    if has_pods || !Service(service).selects(workload.template()) {
        return None;
    }

    let server = ObjectKey::of(workload.0);
    let cause = Cause::new(
        FindingId::WebhookBlocksItself,
        wiring::webhook::sentence(webhook, &server),
    )
    .quoting("API server", error_in(message))
    .remark(format!(
        "{} fails closed, and no pod is left to answer it.",
        ObjectKey::of(configuration)
    ))
    .fix(wiring::webhook::fix(webhook, &server));
    Some(cause)
}

/// The refusal may date from before an exemption, since a controller is slow to try again.
fn is_exempt(context: &RuleContext<'_>, webhook: Webhook<'_>, workload: Workload<'_>) -> bool {
    let name = workload.0.namespace().unwrap_or_default();
    let namespace = context.object(&Resource::NAMESPACES, None, name).found();
    !webhook.fails_closed()
        || !selector::selects(webhook.object_selector(), workload.template().labels())
        || namespace.is_some_and(|namespace| {
            !selector::selects(webhook.namespace_selector(), Metadata(namespace).labels())
        })
}

fn webhook_name(message: &str) -> Option<&str> {
    between(message, "failed calling webhook \"", "\"")
}

fn error_in(message: &str) -> &str {
    message
        .split_once("failed to call webhook: ")
        .map_or(message, |(_, error)| error)
}

/// The webhook that the message names, with its configuration.
fn find_admission_webhook<'a>(
    context: &RuleContext<'a>,
    message: &str,
) -> Option<(&'a Value, Webhook<'a>)> {
    let name = webhook_name(message)?;
    [Resource::VALIDATING_WEBHOOKS, Resource::MUTATING_WEBHOOKS]
        .iter()
        .flat_map(|resource| context.all(resource, None))
        .find_map(|configuration| {
            let webhook = Webhook::all(configuration).find(|webhook| webhook.name() == name)?;
            Some((configuration, webhook))
        })
}

/// Reads `conversion webhook for example.org/v1, Kind=Widget failed`.
fn find_converted_crd<'a>(context: &RuleContext<'a>, message: &str) -> Option<&'a Value> {
    let (api_version, kind) =
        between(message, "conversion webhook for ", " failed")?.split_once(", Kind=")?;
    let resource = context
        .kinds()?
        .preferred(api_version.split('/').next()?, kind)?;
    context
        .object(&Resource::CRDS, None, &resource.full_name())
        .found()
}

fn is_about_tls(message: &str) -> bool {
    contains_any(message, &["x509", "tls: "])
}

fn by_the_cluster(
    context: &RuleContext<'_>,
    owner: &Value,
    client: ClientConfig<'_>,
    message: &str,
) -> Vec<Cause> {
    let mut causes = backend::explain(context, owner, client, FindingId::WebhookDown);
    if !is_about_tls(message) {
        return causes;
    }

    // Something answered, so the port is right.
    causes.retain(|cause| cause.finding.id != FindingId::ServiceWrongPort);
    if causes.is_empty() && !client.has_ca_bundle() {
        causes.extend(
            ca_bundle::explain(context, owner)
                .into_iter()
                .map(|cause| cause.of(owner)),
        );
    }
    causes
}

fn by_the_error(message: &str) -> Cause {
    let webhook = match webhook_name(message) {
        Some(name) => format!("The webhook {name}"),
        None => "A conversion webhook".to_owned(),
    };

    let cause =
        if is_about_tls(message) {
            let sentence =
                format!("{webhook} shows a certificate that the API server does not accept.");
            let fix = "Make its caBundle match the serving certificate, \
                   which must be in date and name SERVICE.NAMESPACE.svc.";
            Cause::new(FindingId::WebhookUntrusted, sentence).fix(fix)
        } else if message.contains("connection refused") {
            Cause::new(FindingId::WebhookDown, format!("{webhook} refuses the connection.")).fix(
            "Start its server, or point the Service's targetPort at the port that it listens on.",
        )
        } else if contains_any(message, &TIMED_OUT) {
            let fix = "Let the control plane reach the webhook's port: \
                   look for a firewall or a NetworkPolicy in the way.";
            Cause::new(
                FindingId::WebhookDown,
                format!("{webhook} does not answer in time."),
            )
            .fix(fix)
        } else {
            Cause::new(
                FindingId::WebhookDown,
                format!("{webhook} does not answer."),
            )
            .fix("Start its server, or correct the address and port that are called.")
        };
    cause.quoting("API server", error_in(message))
}
