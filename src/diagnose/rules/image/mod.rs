//! Why a container has no image yet.

mod answer;
mod architecture;
mod failed_pull;

use std::time::Duration;

use serde_json::Value;

pub(super) use architecture::wrong_architecture;

use super::container::Container;
use super::{between, created};
use crate::diagnose::cause::Cause;
use crate::diagnose::context::{RuleContext, last_seen};
use crate::finding::FindingId;
use crate::k8s::objects::Event;
use crate::k8s::{self, ContainerStatus, Pod};
use crate::text;

pub(super) fn explain(context: &RuleContext<'_>, container: &Container<'_>) -> Option<Cause> {
    let image = k8s::Container(container.spec).image();
    let waiting = ContainerStatus(container.status).waiting()?;
    match waiting.reason() {
        "InvalidImageName" => Some(invalid_name(image, waiting.message())),
        "ErrImageNeverPull" => Some(never_pulled(image, Pod(container.pod))),
        _ => failed_pull::explain(context, container, waiting.message()),
    }
}

fn invalid_name(image: &str, message: &str) -> Cause {
    let why = message.rsplit_once("\": ").map_or(message, |(_, why)| why);
    let fix = "Correct the name. \
               Look for upper-case letters, spaces, or a placeholder that was never filled in.";
    Cause::new(
        FindingId::ImageInvalid,
        format!("\"{image}\" is not a valid image name."),
    )
    .certain_if(true)
    .quoting("kubelet", why)
    .fix(fix)
}

fn never_pulled(image: &str, pod: Pod<'_>) -> Cause {
    let sentence = format!("Image {image} is not on the node, and imagePullPolicy is Never.");
    let node = pod.node_name();
    Cause::new(FindingId::ImageMissing, sentence).fix(format!(
        "Load it onto node {node}, or set imagePullPolicy: IfNotPresent."
    ))
}

/// At the end only: a pull in progress is no fault, but it is the reason.
pub(super) fn slow_pull(context: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    if !context.moment.last || !context.is_overdue(created(pod), 120) {
        return None;
    }

    let events = context.all_events_of(pod).into_iter().map(Event);
    let (begun, others): (Vec<_>, Vec<_>) = events.partition(|event| event.reason() == "Pulling");
    if begun.len()
        <= others
            .iter()
            .filter(|event| event.reason() == "Pulled")
            .count()
    {
        return None;
    }

    let latest = begun.into_iter().max_by_key(|event| last_seen(event.0))?;
    let image = between(latest.message(), "\"", "\"")?;
    let waited = Duration::from_secs(context.age(last_seen(latest.0)).unsigned_abs());
    let fix = "If the image is large, allow more time with --timeout. \
               Otherwise check the node's connection to the registry.";
    let cause = Cause::new(
        FindingId::ImageStillPulling,
        format!("Image {image} is still being pulled."),
    )
    .fact(format!(
        "node {} began {} ago",
        Pod(pod).node_name(),
        text::duration(waited)
    ))
    .fix(fix);
    Some(cause)
}
