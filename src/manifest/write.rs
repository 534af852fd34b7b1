//! Values to YAML that kubectl reads back unchanged.

use serde_json::Value;

/// One document, ending in a newline.
pub(crate) fn to_yaml(value: &Value) -> String {
    // Folded text is harder to compare line by line.
    let options =
        serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    // JSON is YAML too, so even a failure loses nothing.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value}\n"))
}

/// Several documents, each after a line of `---`.
pub(crate) fn to_yaml_documents<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values
        .into_iter()
        .map(|value| format!("---\n{}", to_yaml(value)))
        .collect()
}
