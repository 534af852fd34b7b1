//! Manifests to objects, as kubectl reads them.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::document::{Document, Documents, Duplicate, Rendered, Spent};
use super::lines::Lines;
use super::{Json, Object, ObjectKey, Origin, decode, hint};
use crate::failure::{Failure, Result};
use crate::finding::{Finding, Severity};
use crate::text;

pub(crate) const MAX_BYTES: usize = 64 << 20;
const MAX_OBJECTS: usize = 10_000;

/// Reads the files of one run, which share the limits.
#[derive(Default)]
pub(crate) struct Reader {
    /// What was noticed so far, for the caller to take.
    pub findings: Vec<Finding>,
    /// The files read so far, apart from templates, for the caller to take.
    pub reading: Vec<FileRead>,
    bytes: usize,
    objects: usize,
    spent: Spent,
}

pub(crate) struct FileRead {
    pub path: String,
    pub is_empty: bool,
}

/// The objects of one manifest on its own.
pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
    Reader::default().read(file, bytes)
}

/// The documents of a YAML or JSON file that holds anything, such as values.
pub(crate) fn parse_values(file: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    each_document(
        file,
        &decode(file, bytes)?,
        None,
        &mut Spent::default(),
        &mut |document| {
            if let Some(Duplicate { key, line, .. }) = document
                .duplicates
                .iter()
                .find(|duplicate| duplicate.differs)
            {
                return Err(hint::at_line(
                    file,
                    *line,
                    &format!("the key {} is set twice", text::clip(key, 80)),
                ));
            }
            values.push(document.value);
            Ok(())
        },
    )?;
    Ok(values)
}

pub(crate) fn too_large(what: &str) -> Failure {
    Failure::bad_input(format!(
        "{what} goes past the limit of {} MiB for one run.",
        MAX_BYTES >> 20
    ))
}

impl Reader {
    pub fn read(&mut self, file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
        self.read_with(file, bytes, None, false)
    }

    /// For a file that was only found in a folder: if nothing in it is an object, it is passed over with a note.
    pub fn read_found(&mut self, file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
        self.read_with(file, bytes, None, true)
    }

    pub fn read_rendered(
        &mut self,
        file: &str,
        text: &str,
        rendered: Rendered<'_>,
    ) -> Result<Vec<Object>> {
        self.read_with(file, text.as_bytes(), Some(rendered), false)
    }

    fn read_with(
        &mut self,
        file: &str,
        bytes: &[u8],
        rendered: Option<Rendered<'_>>,
        may_be_stray: bool,
    ) -> Result<Vec<Object>> {
        self.bytes = self.bytes.saturating_add(bytes.len());
        if self.bytes > MAX_BYTES {
            return Err(too_large(file));
        }
        let text = decode(file, bytes)?;
        let room = MAX_OBJECTS.saturating_sub(self.objects);
        let (mut objects, mut findings, mut stray) = (Vec::new(), Vec::new(), None);
        let name: std::sync::Arc<str> = file.into();
        each_document(
            file,
            &text,
            rendered,
            &mut self.spent,
            &mut |Document {
                      value,
                      lines,
                      duplicates,
                  }| {
                let origin = Origin {
                    file: name.clone(),
                    line: lines.find("").unwrap_or(1),
                };
                let wrapped = value
                    .as_array()
                    .is_some_and(|items| items.iter().any(looks_like_object));
                if may_be_stray && !looks_like_object(&value) && !wrapped {
                    stray.get_or_insert(origin);
                    return Ok(());
                }
                let first = objects.len();
                unwrap(value, origin, lines, &mut objects)?;
                let new = objects.get(first..).unwrap_or_default();
                findings.extend(
                    duplicates
                        .iter()
                        .filter_map(|duplicate| duplicate_key(duplicate, new)),
                );
                match objects.get(room) {
                    Some(Object { origin, .. }) => Err(refuse(
                        origin,
                        &format!("more than the limit of {MAX_OBJECTS} objects"),
                    )),
                    None => Ok(()),
                }
            },
        )?;
        match stray {
            Some(origin) if !objects.is_empty() => {
                return Err(refuse(
                    &origin,
                    "this document has no apiVersion and no kind",
                ));
            }
            Some(origin) => {
                findings.push(
                    Finding::note(
                        "stray-file",
                        format!("{file} holds no Kubernetes objects, and is left out."),
                    )
                    .at(origin),
                );
            }
            None => {}
        }
        if rendered.is_none() {
            self.reading.push(FileRead {
                path: file.to_owned(),
                is_empty: objects.is_empty(),
            });
        }
        self.objects += objects.len();
        self.findings.extend(findings);
        Ok(objects)
    }
}

fn each_document(
    file: &str,
    text: &str,
    rendered: Option<Rendered<'_>>,
    spent: &mut Spent,
    visit: &mut dyn FnMut(Document) -> Result<()>,
) -> Result<()> {
    if let Some(failure) =
        hint::wrong_download(file, text).or_else(|| hint::silent_mistake(file, text))
    {
        return Err(failure);
    }
    let mut lines_before = 0;
    for part in json_values(text).unwrap_or_else(|| vec![text]) {
        let mut documents = Documents::new(part, lines_before, rendered, spent);
        while let Some(document) = documents
            .next()
            .map_err(|problem| hint::explain(file, text, &problem))?
        {
            visit(document)?;
        }
        lines_before += part.matches('\n').count();
    }
    Ok(())
}

/// JSON values may follow each other with nothing between, which YAML does not allow. Each alone is YAML.
fn json_values(text: &str) -> Option<Vec<&str>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while stream.next().transpose().ok()?.is_some() && parts.len() <= MAX_OBJECTS {
        parts.push(text.get(start..stream.byte_offset())?);
        start = stream.byte_offset();
    }
    parts.extend(text.get(start..).filter(|rest| !rest.trim().is_empty()));
    Some(parts)
}

fn looks_like_object(value: &Value) -> bool {
    !value.at("kind").is_null()
        || !(value.at("apiVersion").is_null() || value.at("metadata").is_null())
}

fn refuse(origin: &Origin, message: &str) -> Failure {
    hint::at_line(&origin.file, origin.line, message)
}

/// Adds the object, or the items of a `List`.
fn unwrap(mut value: Value, origin: Origin, lines: Lines, objects: &mut Vec<Object>) -> Result<()> {
    let is_list = value.get("items").is_some_and(Value::is_array) || value.name().is_empty();
    let Some(item_kind) = value
        .kind()
        .strip_suffix("List")
        .filter(|_| is_list)
        .map(str::to_owned)
    else {
        let object = Object {
            value,
            origin,
            lines,
        };
        check_identity(&object)?;
        objects.push(object);
        return Ok(());
    };
    let items = match value.remove("items").unwrap_or_default() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(refuse(&origin, "the items of a List must be a list")),
    };
    for (index, mut item) in items.into_iter().enumerate() {
        if item.is_object() && item.kind().is_empty() && item.api_version().is_empty() {
            item.set("kind", item_kind.as_str());
            item.set("apiVersion", value.api_version());
        }
        let lines = lines.of_list_item(index);
        unwrap(
            item,
            Origin {
                line: lines.find("").unwrap_or(origin.line),
                ..origin.clone()
            },
            lines,
            objects,
        )?;
    }
    Ok(())
}

fn check_identity(object: &Object) -> Result<()> {
    let value = &object.value;
    match value {
        Value::Object(_) => {}
        Value::Array(_) => {
            return Err(
                refuse(&object.origin, "this is a list, not a Kubernetes object")
                    .fix("Separate objects with a line of ---, or wrap them in a List."),
            );
        }
        _ => {
            return Err(refuse(
                &object.origin,
                "this is plain text, not a Kubernetes object",
            ));
        }
    }
    for field in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
        let at_field = |message: String| refuse(&object.origin_of(field), &message);
        let optional =
            field == "metadata.namespace" || (field == "metadata.name" && needs_no_name(value));
        match value.at(field) {
            Value::String(text) if !text.is_empty() => {}
            Value::String(_) | Value::Null if optional => {}
            Value::String(_) | Value::Null => {
                let missing = at_field(format!("this object has no {field}"));
                return Err(match missing_field_hint(value, field) {
                    Some(fix) => missing.fix(fix),
                    None => missing,
                });
            }
            _ => return Err(at_field(format!("{field} must be text")).fix("Put it in quotes.")),
        }
    }
    Ok(())
}

/// Input to other tools, and Helm hooks, which get their names later.
fn needs_no_name(value: &Value) -> bool {
    let group = value.group();
    group.starts_with("troubleshoot.")
        || matches!(group, "kustomize.config.k8s.io" | "hubwright")
        || (value.annotation("helm.sh/hook").is_some()
            && !value.text("metadata.generateName").is_empty())
}

fn missing_field_hint(value: &Value, field: &str) -> Option<String> {
    if field == "metadata.name" && !value.text("metadata.generateName").is_empty() {
        return Some(
            "Give it a name. With generateName alone, a second run could not find it again."
                .to_owned(),
        );
    }
    let (parent, key) = field
        .split_once('.')
        .filter(|(parent, _)| value.at(parent).is_object())
        .unwrap_or(("", field));
    let key = key.split('.').next().unwrap_or(key);
    let others = value
        .entries(parent)
        .map(|(other, _)| other.as_str())
        .filter(|other| *other != key);
    text::closest(key, others)
        .map(|written| format!("Write {key} for {}.", text::clip(written, 40)))
}

fn duplicate_key(duplicate: &Duplicate, objects: &[Object]) -> Option<Finding> {
    let Duplicate {
        key,
        first_line,
        line,
        differs,
    } = duplicate;
    let holder = objects
        .iter()
        .rfind(|object| object.origin.line <= *line)
        .or(objects.first())?;
    let (key, subject) = (text::clip(key, 80), ObjectKey::of(&holder.value));
    let (severity, effect) = if *differs {
        (Severity::Certain, "so the first value would be lost")
    } else {
        (Severity::Note, "to the same value")
    };
    let fix = if ["apiVersion", "kind", "metadata"].contains(&key.as_str()) {
        "If these are two objects, put a line of --- between them."
    } else {
        "Keep one of the two, or merge them."
    };
    let cause = format!("{subject} sets {key} twice, on lines {first_line} and {line}, {effect}.");
    let origin = Origin {
        line: *line,
        ..holder.origin.clone()
    };
    Some(
        Finding::new("duplicate-key", severity, cause)
            .about(subject)
            .at(origin)
            .fix(fix),
    )
}
