//! Label selectors, over the JSON of objects.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::json::Json;

/// Whether a `matchLabels` and `matchExpressions` selector takes these labels. An absent or empty
/// one takes all, and one that is not valid takes none.
pub(crate) fn selects(selector: &Value, labels: &Value) -> bool {
    selector.is_null() || parse(selector).is_some_and(|parsed| parsed.matches(&label_map(labels)))
}

fn parse(selector: &Value) -> Option<Selector> {
    LabelSelector::deserialize(selector).ok()?.try_into().ok()
}

fn label_map(labels: &Value) -> BTreeMap<String, String> {
    labels
        .entries("")
        .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
        .collect()
}

/// Whether `labels` has every pair of `wanted`, as for a Service's selector or a node selector.
pub(crate) fn has_labels(wanted: &Value, labels: &Value) -> bool {
    wanted
        .entries("")
        .all(|(key, value)| labels.get(key) == Some(value))
}

/// Plain labels as a request's `labelSelector`, such as `app=web,tier=front`.
pub(crate) fn as_query(wanted: &Value) -> String {
    Selector::from_iter(label_map(wanted)).to_string()
}

/// One requirement of a node selector term, which has `Gt` and `Lt` where a label selector has not.
pub(crate) fn term_holds(term: &Value, labels: &Value) -> bool {
    let actual = labels.get(term.text("key")).and_then(Value::as_str);
    let is_listed = term.texts("values").any(|value| Some(value) == actual);
    let numbers = number(actual).zip(number(term.texts("values").next()));

    match term.text("operator") {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => actual.is_some(),
        "DoesNotExist" => actual.is_none(),
        "Gt" => numbers.is_some_and(|(actual, bound)| actual > bound),
        "Lt" => numbers.is_some_and(|(actual, bound)| actual < bound),
        _ => false,
    }
}

fn number(text: Option<&str>) -> Option<i64> {
    text?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_label_selector() {
        let labels = json!({"app": "web"});
        for (selector, expected) in [
            (json!(null), true),
            (json!({}), true),
            (json!({"matchLabels": null, "matchExpressions": null}), true),
            (json!({"matchLabels": {"app": "web"}}), true),
            (json!({"matchLabels": {"app": "db"}}), false),
            (
                json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["a"]}]}),
                true,
            ),
            (
                json!({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}),
                false,
            ),
            (
                json!({"matchExpressions": [{"key": "app", "operator": "Like"}]}),
                false,
            ),
            (json!("app=web"), false),
        ] {
            assert_eq!(selects(&selector, &labels), expected, "{selector}");
        }
        assert_eq!(as_query(&json!({"a": "1", "b": "2"})), "a=1,b=2");
    }
}
