//! One object to ready, progressing or failed, with a reason. Pure: nothing here reads the cluster or a clock.

mod built_in;
mod custom;
mod ocm;
pub(crate) mod pod;
pub(crate) mod related;

use serde_json::Value;

pub(crate) use custom::{Expectation, rule_is_for};

use crate::k8s::kinds;
use crate::manifest::{Json, ObjectKey};
use crate::stack::ReadyRule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Ready,
    /// Nothing shows whether it works, and waiting would not change that.
    Unverified(String),
    Progressing(String),
    Failed(String),
}

impl Readiness {
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Ready | Self::Unverified(_))
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Ready => "ready",
            Self::Unverified(reason) | Self::Progressing(reason) | Self::Failed(reason) => reason,
        }
    }

    #[allow(
        clippy::fn_params_excessive_bools,
        reason = "it is a condition, and no mode"
    )]
    fn when(ready: bool, otherwise: impl Into<String>) -> Self {
        if ready {
            Self::Ready
        } else {
            Self::Progressing(otherwise.into())
        }
    }
}

/// Judges an object by itself.
pub(crate) fn of(live: &Value) -> Readiness {
    judge(live, None, &Expectation::default())
}

/// Judges an object by the bundle's rule, if there is one, and by what its CRD leads one to expect.
pub(crate) fn judge(
    live: &Value,
    rule: Option<&ReadyRule>,
    expectation: &Expectation,
) -> Readiness {
    if let Some(readiness) = ocm::judge(live) {
        return readiness;
    }
    let rule = rule.filter(|rule| {
        !rule.conditions.is_empty() || !rule.fields.is_empty() || !kinds::is_built_in(live.group())
    });
    let by_kind = kinds::is_built_in(live.group()).then(|| built_in::judge(live));
    // A finished Job is being deleted the moment that it ends, if its time to live is zero.
    let finished = live.kind() == "Job" && by_kind == Some(Readiness::Ready);
    match (
        by_kind,
        rule.or_else(|| kinds::ready_rule(live.group(), live.kind())),
    ) {
        (Some(failed @ Readiness::Failed(_)), _) => failed,
        _ if live.is_terminating() && !finished => Readiness::Progressing("being deleted".into()),
        _ if is_behind(live.at("status"), live) => {
            Readiness::Progressing("its controller has not seen the change yet".into())
        }
        (_, Some(rule)) => custom::by_rule(live, rule),
        (Some(readiness), None) => readiness,
        (None, None) => custom::by_convention(live, expectation),
    }
}

/// Whether existing is all that objects of this kind have to do.
pub(crate) fn is_ready_once_applied(key: &ObjectKey) -> bool {
    match kinds::ready_rule(&key.group, &key.kind) {
        Some(rule) => rule.conditions.is_empty() && rule.fields.is_empty(),
        None => kinds::is_built_in(&key.group) && !built_in::has_status(&key.kind),
    }
}

/// Whether a status, or one condition of it, describes an earlier generation of the object.
fn is_behind(status: &Value, live: &Value) -> bool {
    // Zero is what a controller writes when it has the field and never fills it.
    let observed = status
        .int("observedGeneration")
        .filter(|observed| *observed > 0 && live.kind() != "Pod");
    observed
        .zip(live.int("metadata.generation"))
        .is_some_and(|(observed, generation)| observed < generation)
}

/// `Ready is False (Reconciling): a component is not ready`.
fn quote(condition: &Value) -> String {
    let mut words = format!("{} is {}", condition.text("type"), condition.text("status"));
    if !condition.text("reason").is_empty() {
        words = format!("{words} ({})", condition.text("reason"));
    }
    match condition.text("message").trim() {
        "" => words,
        message => format!(
            "{words}: {}",
            crate::text::clip(&crate::redact::scrub(message), 300)
        ),
    }
}

#[cfg(test)]
mod tests;
