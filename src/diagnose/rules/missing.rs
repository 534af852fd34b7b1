//! A Secret, a ConfigMap or a key that a pod needs and that is not there.

use serde_json::Value;

use super::{between, created, near_miss, place};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, kubectl_on};
use crate::diagnose::context::{Lookup, RuleContext};
use crate::diagnose::log::contains_any;
use crate::finding::FindingId;
use crate::k8s::Pod;
use crate::k8s::runtime::{ConfigData, ConfigUse};
use crate::manifest::{Json, ObjectKey};
use crate::text;

/// Kinds that make a Secret: the group, the kind, and the field that names the Secret.
const SECRET_MAKERS: [(&str, &str, &str); 3] = [
    ("cert-manager.io", "Certificate", "spec.secretName"),
    ("external-secrets.io", "ExternalSecret", "spec.target.name"),
    ("bitnami.com", "SealedSecret", "metadata.name"),
];

/// A Secret, ConfigMap or key that the kubelet's message names. `Some` but empty if it has arrived since.
pub(super) fn reference(
    context: &RuleContext<'_>,
    pod: &Value,
    message: &str,
) -> Option<Vec<Cause>> {
    if !contains_any(message, &["not found", "couldn't find key", "non-existent"]) {
        return None;
    }
    let mut uses = Pod(pod).config_uses();
    uses.retain(|used| !used.is_optional);
    // The kubelet stops at the first that it misses. The others are looked at too, to save a second run.
    uses.sort_by_key(|used| !is_named(used, message));
    uses.first().filter(|first| is_named(first, message))?;
    uses.retain(|used| used.name != "kube-root-ca.crt");

    let mut causes: Vec<Cause> = Vec::new();
    for cause in uses
        .iter()
        .take(12)
        .flat_map(|used| of_use(context, pod, used, message))
    {
        let is_new = causes
            .iter()
            .all(|known| known.finding.cause != cause.finding.cause);
        if is_new && causes.len() < 2 {
            causes.push(cause);
        }
    }
    Some(causes)
}

fn is_named(used: &ConfigUse<'_>, message: &str) -> bool {
    match between(message, "for volume \"", "\"") {
        Some(volume) => used.user == format!("volume {volume}"),
        None => {
            message.contains(&format!("\"{}\"", used.name))
                || message.ends_with(&format!("/{}", used.name))
        }
    }
}

fn of_use(
    context: &RuleContext<'_>,
    pod: &Value,
    used: &ConfigUse<'_>,
    message: &str,
) -> Vec<Cause> {
    let resource = resource_of(used.kind);
    match context.object(&resource, pod.namespace(), used.name) {
        Lookup::Found(object) => Vec::from_iter(lacking_key(object, used)),
        Lookup::Unknown if !is_named(used, message) => Vec::new(),
        Lookup::Unknown if !message.contains("not found") => {
            let sentence = format!(
                "{}/{} lacks a key that the pod needs.",
                used.kind, used.name
            );
            let cause = Cause::new(FindingId::KeyMissing, sentence).quoting("kubelet", message);
            vec![cause.fix("Add the key, or correct its name in the pod.")]
        }
        _ => {
            let key = resource.key(pod.namespace(), used.name);
            let causes = absent(context, &key, &used.keys).into_iter();
            causes
                .map(|cause| match cause.finding.id {
                    FindingId::ConfigMissing => cause.fact(format!("{} needs it", used.user)),
                    _ => cause,
                })
                .collect()
        }
    }
}

pub(super) fn resource_of(kind: &str) -> Resource {
    match kind {
        "Secret" => Resource::SECRETS,
        _ => Resource::CONFIG_MAPS,
    }
}

fn lacking_key(object: &Value, used: &ConfigUse<'_>) -> Option<Cause> {
    let present: Vec<&str> = ConfigData(object).keys().collect();
    let key = used.keys.iter().find(|key| !present.contains(key))?;
    let holder = ObjectKey::of(object);

    let fix = match text::closest(key, present.iter().copied()) {
        Some(near) => format!(
            "It has {near}, which may be the one: use that name in the pod, or rename the key."
        ),
        None => format!("Add the key to {holder}, or correct its name in the pod."),
    };
    let keys = if present.is_empty() {
        "It has no keys.".to_owned()
    } else {
        format!("Its keys: {}.", text::list(&present, 8))
    };
    let sentence = format!("{holder}{} has no key {key}.", place(object.namespace()));
    let cause = Cause::new(FindingId::KeyMissing, sentence).fact(format!("{} needs it", used.user));
    Some(cause.remark(keys).fix(fix))
}

/// A Secret or ConfigMap that is not there; or, if something is meant to make it, why that has not.
pub(super) fn absent(context: &RuleContext<'_>, wanted: &ObjectKey, keys: &[&str]) -> Vec<Cause> {
    let namespace = wanted.namespace.as_deref();
    let cause = Cause::new(
        FindingId::ConfigMissing,
        format!("{wanted} does not exist{}.", place(namespace)),
    );
    if let Some(maker) = maker_of(context, wanted) {
        return of_maker(context, maker, wanted, cause);
    }

    let mut installed = context.scope.keys();
    let elsewhere = installed
        .find(|key| {
            key.kind == wanted.kind && key.name == wanted.name && key.namespace != wanted.namespace
        })
        .map(|key| {
            format!(
                "The install has one{}, but a pod reads only from its own namespace.",
                place(key.namespace.as_deref())
            )
        });
    let present = context.all(&resource_of(&wanted.kind), namespace);
    let near = near_miss(&wanted.name, &present).map(|near| format!("There is one named {near}."));
    vec![
        cause
            .remarks(elsewhere)
            .remarks(near)
            .fix(how_to_create(wanted, keys)),
    ]
}

fn maker_of<'a>(context: &RuleContext<'a>, wanted: &ObjectKey) -> Option<&'a Value> {
    if wanted.kind != "Secret" {
        return None;
    }
    SECRET_MAKERS.iter().find_map(|(group, kind, field)| {
        let resource = context.kinds()?.preferred(group, kind)?;
        let mut makers = context
            .all(resource, wanted.namespace.as_deref())
            .into_iter();
        makers.find(|maker| maker.at(field).as_str().unwrap_or(maker.name()) == wanted.name)
    })
}

fn of_maker(
    context: &RuleContext<'_>,
    maker: &Value,
    wanted: &ObjectKey,
    absence: Cause,
) -> Vec<Cause> {
    let key = ObjectKey::of(maker);
    let causes = super::explain(context, maker);
    if causes.is_empty() && context.is_overdue(created(maker), 15) {
        let look = kubectl_on("describe", &key);
        return vec![absence.fix(format!("{key} should make it. See why it has not:{look}"))];
    }

    let how = format!("needs {wanted}, which {key} makes");
    causes
        .into_iter()
        .map(|cause| cause.holding_up(&how))
        .collect()
}

fn how_to_create(wanted: &ObjectKey, keys: &[&str]) -> String {
    let name = wanted.name.as_str();
    let is_secret = wanted.kind == "Secret";
    let is_tls = is_secret && (contains_any(name, &["tls", "cert"]) || keys.contains(&"tls.crt"));
    let mut sources: Vec<String> = keys
        .iter()
        .map(|key| format!("--from-literal={key}=VALUE"))
        .collect();
    if sources.is_empty() {
        sources.push("--from-file=FILE".to_owned());
    }

    let mut words = if is_tls {
        vec!["create", "secret", "tls", name, "--cert=FILE", "--key=FILE"]
    } else if is_secret {
        vec!["create", "secret", "generic", name]
    } else {
        vec!["create", "configmap", name]
    };
    if !is_tls {
        words.extend(sources.iter().map(String::as_str));
    }

    let mut fix = format!(
        "Correct the name, or create it:{}",
        kubectl(wanted.namespace.as_deref(), &words)
    );
    if is_tls && name.contains("webhook") {
        fix += "\nA webhook's certificate usually comes from cert-manager.";
    }
    fix
}
