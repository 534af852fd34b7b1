//! Readiness of custom resources: by a rule where there is one, else by the usual conditions.

use jsonpath_rust::JsonPath;
use serde_json::Value;

use super::{Readiness, is_behind, quote};
use crate::manifest::{Json, ObjectKey};
use crate::stack::ReadyRule;

const GOOD: [&str; 2] = ["Ready", "Available"];
const BAD: [&str; 3] = ["Degraded", "Stalled", "Failed"];
const BUSY: [&str; 2] = ["Progressing", "Reconciling"];

/// What a CRD says about the status that its objects will get.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expectation {
    /// An object without conditions has not been looked at yet.
    conditions: bool,
    /// `Ready` or `Available` is among them.
    verdict: bool,
}

impl Expectation {
    pub fn from_crd(crd: &Value, version: &str, ships_operator: bool) -> Self {
        let Some(version) = crd
            .items("spec.versions")
            .iter()
            .find(|served| served.text("name") == version)
        else {
            return Self::default();
        };
        let columns = version
            .items("additionalPrinterColumns")
            .iter()
            .map(|column| column.text("jsonPath"));
        let printed: Vec<_> = columns
            .filter(|path| path.starts_with(".status.conditions"))
            .collect();
        let declared = !version
            .at("schema.openAPIV3Schema.properties.status.properties.conditions")
            .is_null();
        let names_verdict = |path: &&str| path.split(['"', '\'']).any(|word| GOOD.contains(&word));
        Self {
            conditions: !printed.is_empty() || (declared && ships_operator),
            verdict: printed.iter().any(names_verdict),
        }
    }
}

pub(crate) fn rule_is_for(rule: &ReadyRule, key: &ObjectKey) -> bool {
    rule.kind == key.kind
        && rule.group.as_ref().is_none_or(|group| *group == key.group)
        && rule.name.as_ref().is_none_or(|name| *name == key.name)
        && (rule.namespace.is_none() || key.namespace.is_none() || rule.namespace == key.namespace)
}

pub(super) fn by_rule(live: &Value, rule: &ReadyRule) -> Readiness {
    let no_status = live.entries("status").next().is_none();
    // A condition that says what is wrong tells more than one that is merely absent.
    let mut missing = None;
    for (name, wanted) in &rule.conditions {
        match live.condition(name) {
            Some(condition) if condition.text("status") != wanted => {
                return Readiness::Progressing(quote(condition));
            }
            Some(condition) if !is_behind(condition, live) => {}
            _ => missing = missing.or(Some(name)),
        }
    }
    if let Some(name) = missing {
        return Readiness::Progressing(if no_status {
            "no status yet".into()
        } else {
            format!("no current {name} condition yet")
        });
    }
    for (path, wanted) in &rule.fields {
        let Ok(found) = live.query(path) else {
            return Readiness::Failed(format!("the rule's path {path} is not a JSONPath"));
        };
        if found.is_empty() || found.iter().any(|found| *found != wanted) {
            let secret = live.kind() == "Secret";
            return Readiness::Progressing(match found.iter().find(|found| **found != wanted) {
                None if no_status && path.starts_with("$.status") => "no status yet".into(),
                Some(found) if !secret => {
                    format!(
                        "{path} is {}, not {wanted}",
                        crate::text::clip(&found.to_string(), 80)
                    )
                }
                _ => format!("{path} is not as wanted yet"),
            });
        }
    }
    Readiness::Ready
}

pub(super) fn by_convention(live: &Value, expectation: &Expectation) -> Readiness {
    let first_true = |names: &[&str]| {
        names
            .iter()
            .find(|name| live.condition_is(name, "True"))
            .and_then(|name| live.condition(name))
    };
    if let Some(bad) = first_true(&BAD) {
        return Readiness::Progressing(quote(bad));
    }
    match GOOD.iter().find_map(|name| live.condition(name)) {
        Some(verdict) if is_behind(verdict, live) => {
            Readiness::Progressing("its controller has not seen the change yet".into())
        }
        Some(verdict) => Readiness::when(verdict.text("status") == "True", quote(verdict)),
        None if expectation.conditions && live.items("status.conditions").is_empty() => {
            Readiness::Progressing("no status yet".into())
        }
        None if expectation.verdict => {
            Readiness::Progressing("no Ready or Available condition yet".into())
        }
        None => match first_true(&BUSY) {
            Some(busy) if expectation.conditions => Readiness::Progressing(quote(busy)),
            _ => Readiness::Unverified("it does not say whether it is ready".into()),
        },
    }
}
