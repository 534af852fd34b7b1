//! Reading and merging kubeconfig files. Entries stay JSON, so one that is not used cannot be in the way.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::error::{Problem, invalid};
use crate::failure::Result;
use crate::manifest::{self, Json};
use crate::text;

const MOST_BYTES: u64 = 32 << 20;
/// The fields that name a file, relative to the kubeconfig that holds them.
const FILE_FIELDS: [&str; 4] = [
    "certificate-authority",
    "client-certificate",
    "client-key",
    "tokenFile",
];

/// The clusters, users or contexts, in order. The first of a name counts.
#[derive(Clone, Default)]
pub(super) struct Entries {
    entries: Vec<(String, Value)>,
    names: HashSet<String>,
}

impl Entries {
    pub fn get(&self, name: &str) -> Option<&Value> {
        let mut entries = self.entries.iter();
        entries.find(|(own, _)| own == name).map(|(_, entry)| entry)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(name, _)| name.as_str())
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn add(&mut self, list: &[Value], field: &str, folder: &Path) {
        for named in list {
            let name = named.text("name").to_owned();
            if self.names.insert(name.clone()) {
                let mut entry = named.at(field).clone();
                resolve_paths(&mut entry, folder);
                self.entries.push((name, entry));
            }
        }
    }
}

/// Several kubeconfigs as one.
#[derive(Clone, Default)]
pub(super) struct Merged {
    pub current_context: String,
    pub contexts: Entries,
    pub clusters: Entries,
    pub users: Entries,
}

impl Merged {
    pub fn add_file(&mut self, file: &Path) -> Result<()> {
        let name = file.to_string_lossy();
        let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let folder = absolute.parent().unwrap_or(Path::new(""));
        let added = read_text(file)
            .map_err(|error| error.to_string())
            .and_then(|text| self.add_text(&text, folder));

        added.map_err(|reason| {
            let command = format!("kubectl config view --kubeconfig {}", text::shell(&name));
            invalid(
                format!("Cannot read {name}: {reason}."),
                format!("See what kubectl makes of it:\n  {command}"),
            )
        })
    }

    pub fn add_text(&mut self, text: &str, folder: &Path) -> Result<(), String> {
        for mut config in parse(text)? {
            if !is_kubeconfig(&config) {
                return Err("it is not a kubeconfig".into());
            }
            scalars_to_text(&mut config);
            if self.current_context.is_empty() {
                self.current_context = config.text("current-context").to_owned();
            }
            self.contexts
                .add(config.items("contexts"), "context", folder);
            self.clusters
                .add(config.items("clusters"), "cluster", folder);
            self.users.add(config.items("users"), "user", folder);
        }
        Ok(())
    }
}

/// The documents of YAML or JSON. An error gives only the line, as the parser's own message may quote a token.
pub(super) fn parse(text: &str) -> Result<Vec<Value>, String> {
    if let Ok(json) = serde_json::from_str(text) {
        return Ok(vec![json]);
    }
    manifest::parse_kubeconfig(text).map_err(|line| format!("it is not valid YAML at line {line}"))
}

fn is_kubeconfig(config: &Value) -> bool {
    let has_lists = ["contexts", "clusters", "users"]
        .into_iter()
        .all(|field| config.at(field).is_null() || config.at(field).is_array());
    config.is_null() || (config.is_object() && has_lists && matches!(config.kind(), "" | "Config"))
}

/// Every field is then read as text, and an empty one is unset. A plugin gets its extension as it was written.
fn scalars_to_text(value: &mut Value) {
    match value {
        Value::Bool(_) | Value::Number(_) => *value = value.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(scalars_to_text),
        Value::Object(fields) => {
            for (name, field) in fields {
                if name != "extension" {
                    scalars_to_text(field);
                }
            }
        }
        Value::Null | Value::String(_) => {}
    }
}

fn resolve_paths(entry: &mut Value, folder: &Path) {
    // A bare command is looked up on PATH.
    let command = entry.text("exec.command").contains('/');
    for field in FILE_FIELDS
        .into_iter()
        .chain(command.then_some("exec.command"))
    {
        if let Some(path) = setting(entry, field) {
            let path = folder.join(path.strip_prefix("./").unwrap_or(path));
            let path = path.to_string_lossy().into_owned();
            entry.set(field, path);
        }
    }
}

/// A field that is set and not empty.
pub(super) fn setting<'a>(entry: &'a Value, field: &str) -> Option<&'a str> {
    Some(entry.text(field)).filter(|value| !value.is_empty())
}

/// Whether a field holds one of YAML 1.1's words for true.
pub(super) fn is_on(entry: &Value, field: &str) -> bool {
    let word = entry.text(field).to_lowercase();
    matches!(word.as_str(), "true" | "yes" | "on" | "y")
}

/// What `FIELD-data` holds, or else the file that `FIELD` names.
pub(super) fn data_or_file(entry: &Value, field: &str) -> Result<Option<Vec<u8>>, Problem> {
    if let Some(data) = setting(entry, &format!("{field}-data")) {
        let unwrapped: String = data.split_whitespace().collect();
        let decoded = BASE64_STANDARD.decode(unwrapped);
        return decoded
            .map(Some)
            .map_err(|_| Problem::new(format!("its {field}-data is not base64")));
    }
    let Some(file) = setting(entry, field) else {
        return Ok(None);
    };
    let text = read_named(field, file)?;
    Ok(Some(text.into_bytes()))
}

/// The text of a file that a field names.
pub(super) fn read_named(field: &str, file: &str) -> Result<String, Problem> {
    read_text(Path::new(file)).map_err(|error| {
        // A slip puts the key itself where its file's name belongs.
        let is_a_name = file.len() < 300 && !file.contains('\n');
        let name = if is_a_name { file } else { "file" };
        Problem::new(format!("its {field} {name} cannot be read: {error}"))
            .fix("Correct the path. A relative one starts at the kubeconfig's folder.")
    })
}

fn read_text(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut limited = std::fs::File::open(file)?.take(MOST_BYTES + 1);
    if limited.read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other("it is larger than 32 MiB"));
    }
    match manifest::decode("", &bytes) {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(io::Error::other("it is not UTF-8 or UTF-16 text")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_stay_as_written_and_the_last_of_two_keys_counts() {
        let text = "a: no\nb: 007\nc: True\nd: 12\ne: &x {f: 1, f: 2}\ng: *x\nh: 'false'\n";
        let expected = json!({
            "a": "no", "b": "007", "c": true, "d": 12, "e": {"f": 2}, "g": {"f": 2}, "h": "false",
        });
        assert_eq!(parse(text), Ok(vec![expected]));
    }

    #[test]
    fn an_error_names_the_line_and_quotes_nothing() {
        let error = parse("users:\n- token: secret: x\n").unwrap_err();
        assert_eq!(error, "it is not valid YAML at line 2");
    }
}
