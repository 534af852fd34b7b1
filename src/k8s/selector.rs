//! Label selectors.

use serde_json::Value;

use crate::json::Json;

/// Whether a `matchLabels` and `matchExpressions` selector takes these labels. An empty one takes all.
pub(crate) fn selects(selector: &Value, labels: &Value) -> bool {
    has_labels(selector.at("matchLabels"), labels)
        && selector
            .items("matchExpressions")
            .iter()
            .all(|term| term_holds(term, labels))
}

/// Whether `labels` has every pair of `wanted`, as for a Service's selector or a node selector.
pub(crate) fn has_labels(wanted: &Value, labels: &Value) -> bool {
    wanted
        .entries("")
        .all(|(key, value)| labels.get(key) == Some(value))
}

/// One `key`, `operator`, `values` requirement of a label or node selector.
pub(crate) fn term_holds(term: &Value, labels: &Value) -> bool {
    let actual = labels.get(term.text("key")).and_then(Value::as_str);
    let listed = term.texts("values").any(|value| Some(value) == actual);
    let number = |text: Option<&str>| text?.parse::<i64>().ok();
    let numbers = number(actual).zip(number(term.texts("values").next()));
    match term.text("operator") {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => actual.is_some(),
        "DoesNotExist" => actual.is_none(),
        "Gt" => numbers.is_some_and(|(actual, bound)| actual > bound),
        "Lt" => numbers.is_some_and(|(actual, bound)| actual < bound),
        _ => false,
    }
}
