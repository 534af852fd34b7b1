//! Manifests to objects, as kubectl reads them.

use std::sync::Arc;

use super::document::{Document, Duplicate, Rendered, Spent};
use super::encoding::decode;
use super::object::Object;
use super::objects::{is_meant_as_objects, refuse, unwrap};
use super::stream::{MAX_OBJECTS, each_document};
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId, Severity};
use crate::identity::{ObjectKey, Origin};
use crate::text;

pub(crate) const MAX_BYTES: usize = 64 << 20;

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

/// A file that was read, and whether it held any object.
pub(crate) struct FileRead {
    pub path: String,
    pub is_empty: bool,
}

/// The objects of one manifest on its own.
pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
    Reader::default().read(file, bytes)
}

pub(crate) fn too_large(what: &str) -> Failure {
    let mebibytes = MAX_BYTES >> 20;
    Failure::bad_input(format!(
        "{what} goes past the limit of {mebibytes} MiB for one run."
    ))
}

/// How a file came to be read.
#[derive(Clone, Copy)]
enum Input<'a> {
    Named,
    FoundInFolder,
    Template(Rendered<'a>),
}

impl Reader {
    pub fn read(&mut self, file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
        self.read_as(file, bytes, Input::Named)
    }

    /// For a file that was only found in a folder: if nothing in it is an object, it is passed over with a note.
    pub fn read_found(&mut self, file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
        self.read_as(file, bytes, Input::FoundInFolder)
    }

    pub fn read_rendered(
        &mut self,
        file: &str,
        text: &str,
        rendered: Rendered<'_>,
    ) -> Result<Vec<Object>> {
        self.read_as(file, text.as_bytes(), Input::Template(rendered))
    }

    fn read_as(&mut self, file: &str, bytes: &[u8], input: Input<'_>) -> Result<Vec<Object>> {
        self.bytes = self.bytes.saturating_add(bytes.len());
        if self.bytes > MAX_BYTES {
            return Err(too_large(file));
        }

        let mut contents = Contents {
            file: file.into(),
            room: MAX_OBJECTS.saturating_sub(self.objects),
            ..Contents::default()
        };
        let rendered = match input {
            Input::Template(rendered) => Some(rendered),
            _ => None,
        };
        let text = decode(file, bytes)?;
        each_document(file, &text, rendered, &mut self.spent, |document| {
            contents.add(document, input)
        })?;
        contents.judge_stray()?;

        if rendered.is_none() {
            self.reading.push(FileRead {
                path: file.to_owned(),
                is_empty: contents.objects.is_empty(),
            });
        }
        self.objects += contents.objects.len();
        self.findings.extend(contents.findings);
        Ok(contents.objects)
    }
}

/// What one file has held so far.
#[derive(Default)]
struct Contents {
    file: Arc<str>,
    /// How many objects it may have.
    room: usize,
    objects: Vec<Object>,
    findings: Vec<Finding>,
    /// The first document that is no object.
    stray: Option<Origin>,
}

impl Contents {
    fn add(&mut self, document: Document, input: Input<'_>) -> Result<()> {
        let origin = Origin {
            file: self.file.clone(),
            line: document.lines.find("").unwrap_or(1),
        };
        if matches!(input, Input::FoundInFolder) && !is_meant_as_objects(&document.value) {
            self.stray.get_or_insert(origin);
            return Ok(());
        }

        let first = self.objects.len();
        unwrap(document.value, origin, document.lines, &mut self.objects)?;
        let new = self.objects.get(first..).unwrap_or_default();
        for duplicate in &document.duplicates {
            self.findings.extend(duplicate_key(duplicate, new));
        }

        match self.objects.get(self.room) {
            Some(excess) => Err(refuse(
                &excess.origin,
                &format!("more than the limit of {MAX_OBJECTS} objects"),
            )),
            None => Ok(()),
        }
    }

    /// Beside objects, a document that is none is a mistake. Alone, it is some other tool's file.
    fn judge_stray(&mut self) -> Result<()> {
        let Some(origin) = self.stray.take() else {
            return Ok(());
        };
        if !self.objects.is_empty() {
            return Err(refuse(
                &origin,
                "this document has no apiVersion and no kind",
            ));
        }
        let cause = format!(
            "{} holds no Kubernetes objects, and is left out.",
            self.file
        );
        self.findings
            .push(Finding::note(FindingId::StrayFile, cause).at(origin));
        Ok(())
    }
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
    let key = text::clip(key, 80);
    let subject = ObjectKey::of(&holder.value);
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
        Finding::new(FindingId::DuplicateKey, severity, cause)
            .about(subject)
            .at(origin)
            .fix(fix),
    )
}
