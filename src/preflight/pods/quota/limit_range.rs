//! Whether a pod stays within the bounds of a LimitRange.

use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::Pod;
use crate::k8s::policy::{Amounts, LimitRange, LimitRule, ONE, PodResources, amounts};
use crate::k8s::quantity::show;
use crate::text;

const MOST_LINES: usize = 4;

/// The bounds that a pod breaks, once it has its defaults.
pub(super) fn check(pod: Pod<'_>, range: LimitRange<'_>) -> Option<Finding> {
    let mut breaches = breaches(pod, range);
    if breaches.is_empty() {
        return None;
    }
    breaches.truncate(MOST_LINES);

    let name = range.name();
    let namespace = pod.0.namespace().unwrap_or_default();
    let cause = format!("LimitRange/{name} in {namespace} does not allow the pod.");
    let mut finding = Finding::certain(FindingId::LimitRange, cause).fix(format!(
        "Set requests and limits within the range, or have it widened:\n  kubectl describe {}",
        text::shell_words(["-n", namespace, "limitrange", name])
    ));
    finding.evidence = breaches;
    Some(finding)
}

fn breaches(pod: Pod<'_>, range: LimitRange<'_>) -> Vec<String> {
    let mut breaches = Vec::new();
    for rule in range.container_rules() {
        for container in pod.containers() {
            let bounded = Bounded {
                who: format!("The container {}", container.name()),
                requests: amounts(container.requests()),
                limits: amounts(container.limits()),
            };
            breaches.extend(bounded.breaches(rule));
            breaches.extend(bounded.above_default_limits(rule));
        }
    }

    for rule in range.pod_rules() {
        let bounded = Bounded {
            who: "The pod".into(),
            requests: PodResources(pod).requests_without_overhead(),
            limits: PodResources(pod).limits_without_overhead(),
        };
        breaches.extend(bounded.breaches(rule));
    }
    breaches
}

/// A container, or a whole pod.
struct Bounded {
    who: String,
    requests: Amounts,
    limits: Amounts,
}

impl Bounded {
    fn breaches(&self, rule: LimitRule<'_>) -> Vec<String> {
        let mut breaches = Vec::new();
        for (resource, least) in rule.min() {
            breaches.extend(self.below_min(&resource, least));
        }
        for (resource, most) in rule.max() {
            breaches.extend(self.above_max(&resource, most));
        }
        for (resource, ratio) in rule.max_ratio() {
            breaches.extend(self.above_ratio(&resource, ratio));
        }
        breaches
    }

    fn below_min(&self, resource: &str, least: i128) -> Option<String> {
        if self
            .requests
            .get(resource)
            .is_some_and(|request| *request >= least)
        {
            return None;
        }
        Some(format!(
            "{} has {} for {resource}; the minimum is {}.",
            self.who,
            self.request_in_words(resource),
            show(resource, least)
        ))
    }

    fn above_max(&self, resource: &str, most: i128) -> Option<String> {
        let has = if self.limits.get(resource).is_none_or(|limit| *limit > most) {
            self.limit_in_words(resource)
        } else if *self.requests.get(resource)? > most {
            self.request_in_words(resource)
        } else {
            return None;
        };
        let most = show(resource, most);
        Some(format!(
            "{} has {has} for {resource}; the maximum is {most}.",
            self.who
        ))
    }

    fn above_ratio(&self, resource: &str, ratio: i128) -> Option<String> {
        if let Some(request) = self.requests.get(resource)
            && let Some(limit) = self.limits.get(resource)
            && limit.saturating_mul(ONE) <= request.saturating_mul(ratio)
        {
            return None;
        }
        Some(format!(
            "{} has {} and {} for {resource}; the largest ratio is {}.",
            self.who,
            self.limit_in_words(resource),
            self.request_in_words(resource),
            ratio as f64 / ONE as f64
        ))
    }

    /// A default limit below the request makes the pod invalid.
    fn above_default_limits(&self, rule: LimitRule<'_>) -> Vec<String> {
        let mut breaches = Vec::new();
        for (resource, default) in rule.default_limits() {
            let request = self.requests.get(&resource).copied().unwrap_or_default();
            if request > default && self.limits.get(&resource) == Some(&default) {
                breaches.push(format!(
                    "{} requests {} of {resource}, above the default limit of {}.",
                    self.who,
                    show(&resource, request),
                    show(&resource, default)
                ));
            }
        }
        breaches
    }

    fn request_in_words(&self, resource: &str) -> String {
        in_words("request", resource, &self.requests)
    }

    fn limit_in_words(&self, resource: &str) -> String {
        in_words("limit", resource, &self.limits)
    }
}

fn in_words(noun: &str, resource: &str, amounts: &Amounts) -> String {
    match amounts.get(resource) {
        Some(amount) => format!("a {noun} of {}", show(resource, *amount)),
        None => format!("no {noun}"),
    }
}
