//! Readiness of custom resources: by a rule where there is one, else by what their status says.

mod expectation;
mod rule;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(crate) use expectation::Expectation;
pub(super) use rule::by_rule;
pub(crate) use rule::rule_is_for;

use super::{Readiness, quote};
use crate::k8s::Condition;
use crate::k8s::objects::status::{Concern, CustomResource, Level, Source};
use crate::{redact, text};

const NOT_SEEN: &str = "its controller has not seen the change yet";

/// Only a true `Ready` or `Available` makes an object ready. Nothing makes it failed, since its operator may retry.
pub(super) fn by_convention(live: &Value, expectation: &Expectation) -> Readiness {
    let resource = CustomResource(live);
    let concerns = resource.concerns();
    let worst = concerns.first();
    if let Some(failure) = worst.filter(|worst| worst.level == Level::Failure) {
        return Readiness::Progressing(describe(failure));
    }

    match (resource.ready_condition(), worst) {
        (Some(ready), _) if resource.is_outdated(ready) => Readiness::Progressing(NOT_SEEN.into()),
        (Some(ready), _) if !ready.is_true() => Readiness::Progressing(quote(ready.0)),
        (_, Some(_)) if resource.is_suspended() => Readiness::Unverified("it is suspended".into()),
        (_, Some(busy)) => Readiness::Progressing(describe(busy)),
        (Some(_), None) => Readiness::Ready,
        (None, None) => without_news(resource, expectation),
    }
}

fn without_news(resource: CustomResource<'_>, expectation: &Expectation) -> Readiness {
    let conditions: Vec<_> = Condition::all(resource.0).collect();
    let reason = match expectation {
        Expectation::Conditions | Expectation::ReadyCondition if conditions.is_empty() => {
            "no status yet"
        }
        Expectation::ReadyCondition => "no Ready or Available condition yet",
        _ if !conditions.is_empty()
            && conditions.iter().all(|each| resource.is_outdated(*each)) =>
        {
            NOT_SEEN
        }
        _ => return Readiness::Unverified("it does not say whether it is ready".into()),
    };
    Readiness::Progressing(reason.into())
}

fn describe(concern: &Concern<'_>) -> String {
    let path = text::clip(&concern.path, 100);
    match concern.source {
        Source::Condition(condition) if path == "status" => quote(condition.0),
        Source::Condition(condition) => format!("in {path}, {}", quote(condition.0)),
        Source::Field { value, message: "" } => format!("{path} is {}", excerpt(value)),
        Source::Field { value, message } => {
            format!("{path} is {}: {}", excerpt(value), excerpt(message))
        }
        Source::Replicas { ready, wanted } => format!("{ready}/{wanted} replicas ready"),
    }
}

fn excerpt(words: &str) -> String {
    text::clip(&redact::scrub(words.trim()), 300)
}
