//! What server-side apply leaves behind: fields that the server copied or defaulted from one that has now changed.
//!
//! Nobody holds such a field, or a controller does, so no apply would remove it. Each row has its test in
//! `tests/it/upgrades/leftovers.rs`.

use serde_json::Value;

use super::draft::{Draft, Role};
use crate::k8s::{Container, Secret, Service, Workload, pod};
use crate::manifest::Json;
use crate::plan::fields::FieldPath;

/// A row applies to every kind if it names none.
struct Row {
    kinds: &'static [(&'static str, &'static str)],
    clear: fn(&mut Draft<'_>),
}

const TABLE: [Row; 8] = [
    Row {
        kinds: &[],
        clear: service_account_alias,
    },
    Row {
        kinds: &[],
        clear: image_pull_policy,
    },
    Row {
        kinds: &[
            ("apps", "Deployment"),
            ("apps", "DaemonSet"),
            ("apps", "StatefulSet"),
        ],
        clear: rolling_update,
    },
    Row {
        kinds: &[("", "Secret")],
        clear: string_data,
    },
    Row {
        kinds: &[("", "Service")],
        clear: ip_family_policy,
    },
    Row {
        kinds: &[("networking.k8s.io", "NetworkPolicy")],
        clear: policy_types,
    },
    Row {
        kinds: &[("apiextensions.k8s.io", "CustomResourceDefinition")],
        clear: conversion_webhook,
    },
    Row {
        kinds: &[("apiregistration.k8s.io", "APIService")],
        clear: api_service_ca,
    },
];

pub(super) fn clear(draft: &mut Draft<'_>) {
    for row in TABLE {
        if row.kinds.is_empty() || row.kinds.iter().any(|(group, kind)| draft.is(group, kind)) {
            (row.clear)(draft);
        }
    }
}

/// The path of a workload's pod spec. A bare Pod has none, as admission fills its fields in for good.
fn template_spec(live: &Value) -> Option<FieldPath> {
    let template = pod::template_path(live).filter(|path| !path.is_empty())?;
    Some(FieldPath::of(template).field("spec"))
}

/// The server fills in `serviceAccount` and `serviceAccountName` from each other.
fn service_account_alias(draft: &mut Draft<'_>) {
    let Some(spec) = template_spec(draft.live) else {
        return;
    };
    let spellings = [
        spec.field("serviceAccountName"),
        spec.field("serviceAccount"),
    ];
    let mut wanted = spellings
        .iter()
        .filter_map(|path| draft.wanted(path)?.as_str());
    let wanted = wanted.find(|name| !name.is_empty());
    let current = spellings
        .iter()
        .find_map(|path| path.get(draft.live)?.as_str());

    let is_ours = wanted.is_some() || spellings.iter().any(|path| draft.was_ours(path));
    if is_ours && wanted != current {
        for path in spellings {
            draft.drop_field(path);
        }
    }
}

/// The default is `Always` for the tag `latest`, and `IfNotPresent` for any other.
fn image_pull_policy(draft: &mut Draft<'_>) {
    let Some(spec) = template_spec(draft.live) else {
        return;
    };
    let template = Workload(draft.live).template();
    let init = template
        .init_containers()
        .map(|container| ("initContainers", container));
    let app = template
        .app_containers()
        .map(|container| ("containers", container));

    for (list, container) in init.chain(app) {
        let path = spec.field(list).named_item(container.name());
        let Some(wanted) = draft.wanted(&path).map(Container) else {
            continue;
        };
        let policy = path.field("imagePullPolicy");
        if is_latest(wanted.image()) != is_latest(container.image()) && draft.is_unheld(&policy) {
            draft.drop_field(policy);
        }
    }
}

fn is_latest(image: &str) -> bool {
    let named = image.split('@').next().unwrap_or(image);
    let last_part = named.rsplit('/').next().unwrap_or(named);
    match last_part.split_once(':') {
        Some((_, tag)) => tag == "latest",
        None => named == image,
    }
}

/// The default strategy's parameters are not valid with another strategy.
fn rolling_update(draft: &mut Draft<'_>) {
    let strategy = if draft.is("apps", "Deployment") {
        FieldPath::of("spec.strategy")
    } else {
        FieldPath::of("spec.updateStrategy")
    };
    let parameters = strategy.field("rollingUpdate");

    let is_left_over = match draft
        .wanted(&strategy.field("type"))
        .and_then(Value::as_str)
    {
        None => false,
        // A StatefulSet gets the default parameters only along with the default type.
        Some("RollingUpdate") => draft.is("apps", "StatefulSet") && draft.is_unheld(&parameters),
        Some(_) => true,
    };
    if is_left_over {
        draft.drop_field(parameters);
    }
}

/// Whoever applied `stringData` holds that, and not the `data` which the server made of it.
fn string_data(draft: &mut Draft<'_>) {
    let Some(secret) = Secret::of(draft.live) else {
        return;
    };
    let ours = draft.held_by(&[Role::Us, Role::Predecessor]);
    for key in secret.keys() {
        let stored = FieldPath::of("data").field(key);
        if ours.touches(&FieldPath::of("stringData").field(key)) && draft.is_unheld(&stored) {
            draft.drop_field(stored);
        }
    }
}

/// The server keeps the old policy when none is given, so the default has to be spelt out.
fn ip_family_policy(draft: &mut Draft<'_>) {
    let path = FieldPath::of("spec.ipFamilyPolicy");
    let wanted = Service(&draft.manifest);
    let has_no_address = wanted.service_type() == "ExternalName";
    if has_no_address || draft.wanted(&path).is_some() || !draft.was_ours(&path) {
        return;
    }

    let default = if wanted.is_headless() && wanted.selector().is_null() {
        "RequireDualStack"
    } else {
        "SingleStack"
    };
    if path.get(draft.live).is_some_and(|policy| policy != default) {
        draft.manifest.to_mut().set("spec.ipFamilyPolicy", default);
    }
}

/// The default has `Egress` only if there are egress rules. Without it, new egress rules would do nothing.
fn policy_types(draft: &mut Draft<'_>) {
    let types = FieldPath::of("spec.policyTypes");
    let wants_egress = !draft.manifest.items("spec.egress").is_empty();
    let limits_egress = draft
        .live
        .texts("spec.policyTypes")
        .any(|kind| kind == "Egress");
    if wants_egress != limits_egress && draft.is_unheld(&types) {
        draft.drop_field(types);
    }
}

/// An injector holds the CA, and so would keep the webhook that the manifest has dropped.
fn conversion_webhook(draft: &mut Draft<'_>) {
    let strategy = FieldPath::of("spec.conversion.strategy");
    let is_dropped = match draft.wanted(&strategy) {
        Some(wanted) => wanted != "Webhook",
        None => draft.was_ours(&strategy),
    };
    if is_dropped {
        draft.drop_field(FieldPath::of("spec.conversion.webhook"));
    }
}

/// An injected CA is not valid beside `insecureSkipTLSVerify`, nor without a Service.
fn api_service_ca(draft: &mut Draft<'_>) {
    let manifest = &draft.manifest;
    if manifest.is_true("spec.insecureSkipTLSVerify") || manifest.at("spec.service").is_null() {
        draft.drop_field(FieldPath::of("spec.caBundle"));
    }
}
