//! Values to YAML that kubectl reads back unchanged, and that neither a terminal nor a CI runner acts on.

use std::sync::LazyLock;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use super::scalar;
use crate::text;

/// A CI runner obeys these anywhere in a line.
const RUNNER_COMMANDS: [&str; 2] = ["##[", "##vso["];

/// serde-saphyr ignores `DoubleQuoted` on a key, but quotes one that holds a NUL. So such a key is written after a NUL
/// and this mark, and both are taken out afterwards. It is random, so that no text can hold it.
static KEY_MARK: LazyLock<String> = LazyLock::new(|| format!("{:016x}", fastrand::u64(..)));

/// One document, ending in a newline.
pub(crate) fn to_yaml(value: &Value) -> String {
    // Folded text is harder to compare line by line.
    let options =
        serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    // JSON is YAML too, so even a failure loses nothing.
    let yaml = serde_saphyr::to_string_with_options(&Node(value), options)
        .unwrap_or_else(|_| format!("{value}\n"));
    escaped(yaml.replace(&format!("\\0{}", *KEY_MARK), ""))
}

/// Several documents, each after a line of `---`.
pub(crate) fn to_yaml_documents<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values
        .into_iter()
        .map(|value| format!("---\n{}", to_yaml(value)))
        .collect()
}

struct Node<'a>(&'a Value);

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if needs_double_quotes(text) => {
                DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Node)),
            Value::Object(map) => {
                serializer.collect_map(map.iter().map(|(key, value)| (Key(key), Node(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

struct Key<'a>(&'a str);

impl Serialize for Key<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if needs_double_quotes(self.0) {
            serializer.serialize_str(&format!("\0{}{}", *KEY_MARK, self.0))
        } else {
            serializer.serialize_str(self.0)
        }
    }
}

/// Only double quotes allow escapes, and keep a text's lines from beginning lines of the output.
fn needs_double_quotes(text: &str) -> bool {
    text.contains(needs_escape)
        || RUNNER_COMMANDS.iter().any(|command| text.contains(command))
        || text.lines().any(|line| line.trim_start().starts_with("::"))
        // kubectl cannot find the indentation of a block that begins with a tab.
        || text.trim_start_matches(['\n', ' ']).starts_with('\t')
        || text == "<<"
        || !scalar::stays_text(text)
}

fn needs_escape(letter: char) -> bool {
    text::drives_terminal(letter) || matches!(letter, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// All that this changes stands in double quotes, where the escape means the same.
fn escaped(mut yaml: String) -> String {
    for command in RUNNER_COMMANDS {
        if yaml.contains(command) {
            yaml = yaml.replace(command, &command.replace('[', "\\u005b"));
        }
    }
    if !yaml.contains(needs_escape) {
        return yaml;
    }

    let mut safe = String::with_capacity(yaml.len());
    for letter in yaml.chars() {
        if needs_escape(letter) {
            safe.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            safe.push(letter);
        }
    }
    safe
}
