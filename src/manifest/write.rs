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

/// What to do with text that a CI runner would take for a command.
#[derive(Clone, Copy, PartialEq)]
enum Commands {
    Escape,
    Leave,
}

/// One document, ending in a newline.
pub(crate) fn to_yaml(value: &Value) -> String {
    write(value, Commands::Escape)
}

/// Several documents, each after a line of `---`.
pub(crate) fn to_yaml_documents<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    write_documents(values, Commands::Escape)
}

/// The same for output that no CI runner reads, where scripts can stay as they were written.
pub(crate) fn to_literal_yaml_documents(values: &[Value]) -> String {
    write_documents(values, Commands::Leave)
}

fn write_documents<'a>(values: impl IntoIterator<Item = &'a Value>, commands: Commands) -> String {
    values
        .into_iter()
        .map(|value| format!("---\n{}", write(value, commands)))
        .collect()
}

fn write(value: &Value, commands: Commands) -> String {
    // Folded text is harder to compare line by line.
    let options =
        serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    // JSON is YAML too, so even a failure loses nothing.
    let mut yaml = serde_saphyr::to_string_with_options(&Node { value, commands }, options)
        .unwrap_or_else(|_| format!("{value}\n"))
        .replace(&format!("\\0{}", *KEY_MARK), "");

    // All that is changed from here on stands in double quotes, where the escape means the same.
    if commands == Commands::Escape {
        for command in RUNNER_COMMANDS {
            yaml = yaml.replace(command, &command.replace('[', "\\u005b"));
        }
    }
    with_escapes(yaml)
}

struct Node<'a> {
    value: &'a Value,
    commands: Commands,
}

impl Node<'_> {
    fn child<'a>(&self, value: &'a Value) -> Node<'a> {
        Node {
            value,
            commands: self.commands,
        }
    }

    fn key(&self, key: &str) -> String {
        if self.needs_double_quotes(key) {
            format!("\0{}{key}", *KEY_MARK)
        } else {
            key.to_owned()
        }
    }

    /// Only double quotes allow escapes, and keep a text's lines from beginning lines of the output.
    fn needs_double_quotes(&self, text: &str) -> bool {
        text.contains(needs_escape)
            || (self.commands == Commands::Escape && has_runner_command(text))
            // kubectl cannot find the indentation of a block that begins with a tab.
            || text.trim_start_matches(['\n', ' ']).starts_with('\t')
            || text == "<<"
            || !scalar::stays_text(text)
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::String(text) if self.needs_double_quotes(text) => {
                DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|item| self.child(item)))
            }
            Value::Object(map) => serializer.collect_map(
                map.iter()
                    .map(|(key, value)| (self.key(key), self.child(value))),
            ),
            other => other.serialize(serializer),
        }
    }
}

fn has_runner_command(text: &str) -> bool {
    RUNNER_COMMANDS.iter().any(|command| text.contains(command))
        || text.lines().any(|line| line.trim_start().starts_with("::"))
}

fn needs_escape(letter: char) -> bool {
    text::drives_terminal(letter) || matches!(letter, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn with_escapes(yaml: String) -> String {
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
