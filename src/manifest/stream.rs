//! A text to the documents in it.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::document::{Document, Documents, Rendered, Spent};
use super::encoding::decode;
use super::{hint, scalar};
use crate::failure::Result;
use crate::text;

pub(super) const MAX_OBJECTS: usize = 10_000;

/// The documents of a YAML or JSON file that holds anything, such as values.
pub(crate) fn parse_values(file: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    values_of(file, &decode(file, bytes)?, None)
}

/// The same for a file that is another program's to judge: of a key that is set twice, the last value counts.
pub(crate) fn parse_lenient(file: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    each_document(
        file,
        &decode(file, bytes)?,
        None,
        &mut Spent::default(),
        |document| {
            values.push(document.value);
            Ok(())
        },
    )?;
    Ok(values)
}

/// The documents of a kubeconfig. A name such as `no` or `007` stays text, and of a key that is set
/// twice, the last value counts. The error is only a line number, since a message could quote a token.
pub(crate) fn parse_kubeconfig(text: &str) -> Result<Vec<Value>, usize> {
    let as_written = |scalar: &str, _| {
        let is_name = match scalar::resolve(scalar) {
            Some(Value::Bool(value)) => !scalar.eq_ignore_ascii_case(&value.to_string()),
            Some(Value::Number(_)) => scalar.len() > 1 && scalar.starts_with('0'),
            _ => false,
        };
        is_name.then(|| scalar.into())
    };
    let reading = Rendered {
        fill: &as_written,
        source_lines: &[],
    };

    let mut spent = Spent::default();
    let mut documents = Documents::new(text, 0, Some(reading), &mut spent);
    let mut values = Vec::new();
    while let Some(document) = documents.next().map_err(|problem| problem.line)? {
        values.push(document.value);
    }
    Ok(values)
}

/// As `parse_values`, for the output of a template.
pub(crate) fn parse_rendered_values(
    file: &str,
    text: &str,
    rendered: Rendered<'_>,
) -> Result<Vec<Value>> {
    values_of(file, text, Some(rendered))
}

fn values_of(file: &str, text: &str, rendered: Option<Rendered<'_>>) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    each_document(file, text, rendered, &mut Spent::default(), |document| {
        if let Some(duplicate) = document
            .duplicates
            .iter()
            .find(|duplicate| duplicate.differs)
        {
            let message = format!("the key {} is set twice", text::clip(&duplicate.key, 80));
            return Err(hint::at_line(file, duplicate.line, &message));
        }
        values.push(document.value);
        Ok(())
    })?;
    Ok(values)
}

pub(super) fn each_document(
    file: &str,
    text: &str,
    rendered: Option<Rendered<'_>>,
    spent: &mut Spent,
    mut visit: impl FnMut(Document) -> Result<()>,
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
    let mut parts = Vec::new();
    let mut start = 0;
    while stream.next().transpose().ok()?.is_some() && parts.len() <= MAX_OBJECTS {
        parts.push(text.get(start..stream.byte_offset())?);
        start = stream.byte_offset();
    }
    parts.extend(text.get(start..).filter(|rest| !rest.trim().is_empty()));
    Some(parts)
}
