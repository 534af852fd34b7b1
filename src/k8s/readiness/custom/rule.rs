//! Readiness by a rule, from a bundle or from the table of known kinds.

use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::objects::status::CustomResource;
use crate::k8s::readiness::{Readiness, quote};
use crate::stack::ReadyRule;
use crate::text;

/// Whether the rule names this object.
pub(crate) fn rule_is_for(rule: &ReadyRule, key: &ObjectKey) -> bool {
    rule.kind == key.kind
        && rule.group.as_ref().is_none_or(|group| *group == key.group)
        && rule.name.as_ref().is_none_or(|name| *name == key.name)
        && (rule.namespace.is_none() || key.namespace.is_none() || rule.namespace == key.namespace)
}

pub(in crate::k8s::readiness) fn by_rule(live: &Value, rule: &ReadyRule) -> Readiness {
    if let Some(reason) = unmet_condition(live, rule) {
        return Readiness::Progressing(reason);
    }

    for (path, wanted) in &rule.fields {
        let Ok(found) = live.query(path) else {
            return Readiness::Failed(format!("the rule's path {path} is not a JSONPath"));
        };
        let wrong = found.iter().find(|found| **found != wanted);
        if found.is_empty() || wrong.is_some() {
            return Readiness::Progressing(unmet_field(live, path, wanted, wrong.copied()));
        }
    }
    Readiness::Ready
}

/// A condition that says what is wrong tells more than one that is merely absent.
fn unmet_condition(live: &Value, rule: &ReadyRule) -> Option<String> {
    let resource = CustomResource(live);
    let mut missing = None;
    for (name, wanted) in &rule.conditions {
        match Condition::of(live, name) {
            Some(condition) if condition.status() != wanted => return Some(quote(condition.0)),
            Some(condition) if !resource.is_outdated(condition) => {}
            _ => missing = missing.or(Some(name)),
        }
    }

    let name = missing?;
    Some(if resource.has_status() {
        format!("no current {name} condition yet")
    } else {
        "no status yet".into()
    })
}

fn unmet_field(live: &Value, path: &str, wanted: &Value, found: Option<&Value>) -> String {
    match found {
        None if path.starts_with("$.status") && !CustomResource(live).has_status() => {
            "no status yet".into()
        }
        Some(found) if live.kind() != "Secret" => {
            let found = text::clip(&found.to_string(), 80);
            format!("{path} is {found}, not {wanted}")
        }
        _ => format!("{path} is not as wanted yet"),
    }
}
