//! Checks what a log or a condition claims against the cluster. Only what is still true is a cause.

use serde_json::Value;

use super::{rbac, startup, webhook};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Line, LogSignature};
use crate::k8s::kinds;
use crate::k8s::pod;
use crate::manifest::Json;

const MOST_CHECKED: usize = 12;

/// The causes that the first true claim leads to. A missing right comes first, as other things go missing for want of
/// it. `pod` wrote the lines, if a pod did.
pub(super) fn first_confirmed<'l>(
    inquiry: &RuleContext<'_>,
    lines: impl Iterator<Item = &'l Line>,
    pod: Option<&Value>,
) -> Option<Vec<Cause>> {
    let lines: Vec<&Line> = lines
        .filter(|line| line.clue.is_some())
        .take(MOST_CHECKED)
        .collect();
    let source = |line: &Line| {
        if pod.is_some() {
            line.with_times()
        } else {
            "it reports".into()
        }
    };
    let drifting = |cause: Cause| cause.remarks(pod.and_then(floating_tag));
    if let Some((cause, line)) = rbac::of_denials(inquiry, &lines) {
        return Some(vec![drifting(cause.quoting(&source(line), &line.text))]);
    }
    lines.into_iter().find_map(|line| {
        let causes = match line.clue.as_ref()? {
            LogSignature::MissingKind { group, name } => {
                missing_kind(inquiry, group.as_deref(), name)?
                    .into_iter()
                    .map(drifting)
                    .collect()
            }
            LogSignature::MissingNamespace(name) => missing_namespace(inquiry, name)?,
            LogSignature::MissingObject { kind, name } => {
                let (resource, namespace) = (
                    if *kind == "Secret" {
                        Resource::SECRETS
                    } else {
                        Resource::CONFIG_MAPS
                    },
                    pod?.namespace(),
                );
                inquiry
                    .object(&resource, namespace, name)
                    .is_absent()
                    .then(|| startup::absent(inquiry, &resource, namespace, name, &[]))?
            }
            LogSignature::WebhookDown => {
                let causes = webhook::of_failed_call(inquiry, &line.text, None)
                    .into_iter()
                    .filter(|_| line.times > 1 || pod.is_none());
                causes
                    .map(|cause| cause.holding_up("needs that webhook"))
                    .collect()
            }
            LogSignature::Denied(_) | LogSignature::MissingVariable(_) => return None,
        };
        let quoted = |cause: Cause| {
            if cause.is_indirect() {
                cause
            } else {
                cause.quoting(&source(line), &line.text)
            }
        };
        Some(causes.into_iter().map(quoted).collect::<Vec<_>>()).filter(|causes| !causes.is_empty())
    })
}

fn floating_tag(pod: &Value) -> Option<String> {
    let floats = |image: &&str| {
        let name = image.rsplit('/').next().unwrap_or(image);
        name.split_once(':')
            .is_none_or(|(_, tag)| matches!(tag, "latest" | "main" | "master" | "nightly"))
    };
    let image = pod::containers(pod)
        .map(|container| container.text("image"))
        .find(floats)?;
    Some(format!(
        "The tag of {image} floats, so the program may be newer than its manifests."
    ))
}

pub(super) fn missing_namespace(inquiry: &RuleContext<'_>, name: &str) -> Option<Vec<Cause>> {
    let fix = format!(
        "Change the setting that names it, or create it:{}",
        kubectl(None, &["create", "namespace", name])
    );
    let cause = Cause::new(
        "namespace-missing",
        format!("Namespace/{name} does not exist."),
    )
    .fix(fix);
    inquiry
        .object(&Resource::NAMESPACES, None, name)
        .is_absent()
        .then(|| vec![cause])
}

/// `name` is a kind or a plural, or empty for the whole group.
pub(super) fn missing_kind(
    inquiry: &RuleContext<'_>,
    group: Option<&str>,
    name: &str,
) -> Option<Vec<Cause>> {
    let served = inquiry.kinds()?;
    let is_it = |resource: &Resource| {
        group.is_none_or(|group| resource.group == group)
            && (name.is_empty() || resource.kind == name || resource.plural == name)
    };
    let stale = served
        .stale
        .iter()
        .filter_map(|stale| stale.split_once('/'))
        .find(|(stale, _)| Some(*stale) == group);
    if let Some((group, version)) = stale {
        let api = inquiry
            .object(&Resource::API_SERVICES, None, &format!("{version}.{group}"))
            .found()?;
        return Some(
            super::explain(inquiry, api)
                .into_iter()
                .map(|cause| cause.holding_up(format!("needs the API {group}")))
                .collect(),
        );
    }
    if served.served.iter().any(|served| is_it(&served.resource)) {
        return None;
    }
    let group = group.unwrap_or_default();
    let what = match (name, group) {
        ("", group) => format!("the API group {group}"),
        (name, "") => format!("the kind {name}"),
        (name, group) => format!("the kind {name} of {group}"),
    };
    let stem = name.to_lowercase();
    let is_shipped = inquiry.scope.keys().any(|key| {
        key.is_crd()
            && key.name.ends_with(&format!(".{group}"))
            && key.name.starts_with(stem.trim_end_matches('y'))
    });
    if is_shipped {
        return None;
    }
    let fix = match kinds::supplier(group).map(|supplier| (&supplier.product, &supplier.install)) {
        Some((product, Some(install))) => format!("It comes with {product}:\n  {install}"),
        Some((product, None)) => {
            format!("It comes with {product}. Install that, or turn off the feature that needs it.")
        }
        None if kinds::is_built_in(group) => {
            "This version of Kubernetes does not have it. Use a release that was made for this version.".into()
        }
        None => "Install its CRD, or turn off the feature that needs it.".into(),
    };
    let cause = Cause::new(
        "kind-not-served",
        format!("The cluster does not serve {what}."),
    )
    .remarks((!inquiry.scope.is_empty()).then(|| "This install ships no CRD for it.".to_owned()));
    Some(vec![cause.fix(fix)])
}
