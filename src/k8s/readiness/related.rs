//! Readiness that takes a second object to judge: a workload's pods, a webhook's endpoints, a claim's class.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Readiness, built_in};
use crate::k8s::pod;
use crate::manifest::{Json, ObjectKey};

/// Start times have whole seconds, and a kubelet takes a moment to report a crash.
const REPORTING_LAG: Duration = Duration::from_secs(2);
const LONGEST_PROBATION: Duration = Duration::from_secs(30);

/// Whether the workload has a container that counts as ready merely by running.
pub(crate) fn must_settle(live: &Value) -> bool {
    let unprobed = |template: &Value| {
        template
            .items("spec.containers")
            .iter()
            .any(|container| container.at("readinessProbe").is_null())
    };
    live.kind() != "Job"
        && live.kind() != "CronJob"
        && live.text("status.phase") != "Succeeded"
        && pod::template(live).is_some_and(unprobed)
}

/// Ready once enough pods have kept their unprobed containers up. `watched_for` says how long this run has seen a
/// pod's container status in its present life, which needs no trust in the node's clock.
pub(crate) fn settled<'a>(
    workload: &Value,
    pods: impl Iterator<Item = &'a Value>,
    (settle, now): (Duration, Timestamp),
    mut watched_for: impl FnMut(&Value, &Value) -> Duration,
) -> Readiness {
    let span = |from: Option<Timestamp>, to: Option<Timestamp>| {
        Duration::try_from(to?.duration_since(from?)).ok()
    };
    let mut stays_up = |pod: &Value, status: &Value| {
        let probed = |container: &Value| {
            container.text("name") == status.text("name")
                && !container.at("readinessProbe").is_null()
        };
        if pod.items("spec.containers").iter().any(probed) {
            return true;
        }
        // One that has crashed before must outlive its last life.
        let last_life = span(
            status.time("lastState.terminated.startedAt"),
            status.time("lastState.terminated.finishedAt"),
        );
        let needed = settle + last_life.unwrap_or_default().min(LONGEST_PROBATION);
        let age = span(status.time("state.running.startedAt"), Some(now)).unwrap_or_default();
        watched_for(pod, status) >= needed || age >= needed + REPORTING_LAG
    };
    let ready = pods.filter(|pod| !pod.is_terminating() && pod.condition_is("Ready", "True"));
    // Every container is asked, so that all their clocks start together.
    let steady = ready.filter(|pod| {
        pod.items("status.containerStatuses")
            .iter()
            .filter(|status| !stays_up(pod, status))
            .count()
            == 0
    });
    Readiness::when(
        steady.count() as i64 >= built_in::desired(workload),
        "started, checking that it stays up",
    )
}

/// The Services behind a configuration's fail-closed webhooks, each with its webhook.
pub(crate) fn webhook_services(configuration: &Value) -> impl Iterator<Item = (ObjectKey, &Value)> {
    let is_configuration = configuration.group() == "admissionregistration.k8s.io";
    configuration
        .items("webhooks")
        .iter()
        .filter(move |webhook| is_configuration && webhook.text("failurePolicy") != "Ignore")
        .filter_map(|webhook| {
            let service = webhook.at("clientConfig.service");
            Some((
                ObjectKey::new(
                    "",
                    "Service",
                    Some(service.at("namespace").as_str()?),
                    service.text("name"),
                ),
                webhook,
            ))
        })
}

pub(crate) fn webhook<'a>(
    webhook: &Value,
    service: &ObjectKey,
    slices: impl Iterator<Item = &'a Value>,
) -> Readiness {
    let own =
        slices.filter(|slice| slice.label("kubernetes.io/service-name") == Some(&service.name));
    let mut endpoints = own.flat_map(|slice| slice.items("endpoints"));
    if !endpoints.any(|endpoint| endpoint.at("conditions.ready") != false) {
        return Readiness::Progressing(format!("{service} has no ready endpoint"));
    }
    Readiness::when(
        !webhook.text("clientConfig.caBundle").is_empty(),
        format!("webhook {} has no CA yet", webhook.text("name")),
    )
}

/// Whether a pending claim is pending by design.
pub(crate) fn awaits_consumer(claim: &Value, class: &Value) -> bool {
    class.text("volumeBindingMode") == "WaitForFirstConsumer"
        && claim
            .annotation("volume.kubernetes.io/selected-node")
            .is_none()
}

/// Whether the Service itself shows that some controller will give it an address.
pub(crate) fn has_provider(service: &Value) -> bool {
    !service.text("spec.loadBalancerClass").is_empty()
        || !service.items("metadata.finalizers").is_empty()
}
