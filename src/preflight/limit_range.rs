//! What a namespace's limit ranges do to a pod: the defaults that they fill in, and the bounds that they set.

use serde_json::Value;

use crate::finding::Finding;
use crate::k8s::scheduling::{self, Amounts};
use crate::k8s::{pod, quantity::show};
use crate::manifest::Json;
use crate::text;

fn rules<'a>(range: &'a Value, scope: &'a str) -> impl Iterator<Item = &'a Value> {
    range
        .items("spec.limits")
        .iter()
        .filter(move |rule| rule.text("type") == scope)
}

/// Fills in requests and limits in the server's order: a container's own limit, then the ranges' defaults.
pub(super) fn apply_defaults(pod: &mut Value, ranges: &[Value]) {
    let fill = |container: &mut Value, path: &str, from: &Value| {
        for (resource, amount) in from.entries("") {
            container
                .map_mut(path)
                .entry(resource)
                .or_insert_with(|| amount.clone());
        }
    };
    for list in ["initContainers", "containers"] {
        for container in pod
            .map_mut("spec")
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            fill(
                container,
                "resources.requests",
                &container.at("resources.limits").clone(),
            );
            for rule in ranges.iter().flat_map(|range| rules(range, "Container")) {
                // A range that is not stored yet lacks the defaults that the server derives from its bounds.
                ["default", "max"]
                    .iter()
                    .for_each(|field| fill(container, "resources.limits", rule.at(field)));
                let sources = ["defaultRequest", "default", "max", "min"];
                sources
                    .iter()
                    .for_each(|field| fill(container, "resources.requests", rule.at(field)));
            }
        }
    }
}

/// The bounds that a pod breaks, once it has its defaults.
pub(super) fn check(pod: &Value, range: &Value) -> Option<Finding> {
    let of =
        |container: &Value, field: &str| scheduling::amounts(container.at("resources").at(field));
    let mut broken = Vec::new();
    for rule in rules(range, "Container") {
        for container in pod::containers(pod) {
            let who = format!("The container {}", container.text("name"));
            let (requests, limits) = (of(container, "requests"), of(container, "limits"));
            broken.extend(breaches(&who, rule, &requests, &limits));
            for (resource, default) in scheduling::amounts(rule.at("default")) {
                if let Some(request) = requests.get(&resource).filter(|request| {
                    **request > default && limits.get(&resource) == Some(&default)
                }) {
                    let (request, default) = (show(&resource, *request), show(&resource, default));
                    broken
                        .push(format!("{who} requests {request} of {resource}, above the default limit of {default}."));
                }
            }
        }
    }
    for rule in rules(range, "Pod").filter(|_| pod.at("spec.resources").is_null()) {
        let total = |field| scheduling::pod_total(pod, |container| of(container, field));
        broken.extend(breaches(
            "The pod",
            rule,
            &total("requests"),
            &total("limits"),
        ));
    }
    let (name, namespace) = (range.name(), pod.namespace().unwrap_or_default());
    let words = text::shell_words(["-n", namespace, "limitrange", name]);
    let mut finding = Finding::certain(
        "limit-range",
        format!("LimitRange/{name} in {namespace} does not allow the pod."),
    )
    .fix(format!(
        "Set requests and limits within the range, or have it widened:\n  kubectl describe {words}"
    ));
    finding.evidence = broken.into_iter().take(4).collect();
    Some(finding).filter(|finding| !finding.evidence.is_empty())
}

fn breaches(who: &str, rule: &Value, requests: &Amounts, limits: &Amounts) -> Vec<String> {
    let mut broken = Vec::new();
    let mut note = |resource: &str, has: String, bound: &str, amount: String| {
        broken.push(format!(
            "{who} has {has} for {resource}; the {bound} is {amount}."
        ));
    };
    let stated = |what: &str, resource: &str, amount: Option<&i128>| {
        amount.map_or_else(
            || format!("no {what}"),
            |amount| format!("a {what} of {}", show(resource, *amount)),
        )
    };
    for (resource, least) in scheduling::amounts(rule.at("min")) {
        if requests
            .get(&resource)
            .is_none_or(|request| *request < least)
        {
            note(
                &resource,
                stated("request", &resource, requests.get(&resource)),
                "minimum",
                show(&resource, least),
            );
        }
    }
    for (resource, most) in scheduling::amounts(rule.at("max")) {
        let over = [
            ("limit", limits.get(&resource)),
            ("request", requests.get(&resource).or(Some(&0))),
        ]
        .into_iter()
        .find(|(_, amount)| amount.is_none_or(|amount| *amount > most));
        if let Some((what, amount)) = over {
            note(
                &resource,
                stated(what, &resource, amount),
                "maximum",
                show(&resource, most),
            );
        }
    }
    for (resource, ratio) in scheduling::amounts(rule.at("maxLimitRequestRatio")) {
        let (request, limit) = (requests.get(&resource), limits.get(&resource));
        if request.zip(limit).is_none_or(|(request, limit)| {
            limit.saturating_mul(1000) > request.saturating_mul(ratio)
        }) {
            let has = format!(
                "{} and {}",
                stated("limit", &resource, limit),
                stated("request", &resource, request)
            );
            note(
                &resource,
                has,
                "largest ratio",
                (ratio as f64 / 1000.0).to_string(),
            );
        }
    }
    broken
}
