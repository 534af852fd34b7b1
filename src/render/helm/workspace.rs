//! The folder that helm renders: the chart, with templates of ours for what `helm template` cannot do.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::chart::{Chart, Release};
use crate::failure::Result;
use crate::manifest::{self, Json};
use crate::source::{cannot, file};

/// Helm runs templates deepest first and then against the alphabet, so this one comes last, as NOTES.txt does.
const NOTES_FILE: &str = "0-hubwright-notes.yaml";
const NOTES_TEMPLATE: &str =
    r#"notes: {{ include (print .Template.BasePath "/NOTES.txt") . | b64enc | quote }}"#;

/// Deeper than any subchart's templates, so that the revision is set before they run. They all share `.Release`.
const REVISION_DEPTH: usize = 32;

/// The path to give to helm.
pub(super) fn prepare(chart: &Chart, release: &Release<'_>, scratch: &Path) -> Result<PathBuf> {
    let original = chart.folder.on_disk(scratch)?;
    let mut added = Vec::new();
    if chart.folder.has("templates/NOTES.txt") {
        added.push((NOTES_FILE.to_owned(), NOTES_TEMPLATE.to_owned()));
    }
    if release.revision > 1 {
        let path = format!("hubwright/{}revision.yaml", "r/".repeat(REVISION_DEPTH));
        let statement = format!(r#"$_ := set .Release "Revision" {}"#, release.revision);
        added.push((path, format!("{{{{- {statement} -}}}}")));
    }
    if added.is_empty() && release.defaults.is_none() {
        return Ok(original);
    }

    // Links leave the user's folder as it is, and copy nothing.
    let extended = scratch.join("chart");
    let templates = extended.join("templates");
    for (path, template) in added {
        file::write(&templates.join(path), template.as_bytes())?;
    }
    if let Some(defaults) = release.defaults {
        file::write(
            &extended.join("values.yaml"),
            manifest::to_yaml(defaults).as_bytes(),
        )?;
    }
    link_entries(&original, &extended)?;
    if original.join("templates").is_dir() && !templates.is_symlink() {
        link_entries(&original.join("templates"), &templates)?;
    }
    Ok(extended)
}

/// Links each entry of `from` that `to` does not have.
fn link_entries(from: &Path, to: &Path) -> Result<()> {
    for entry in std::fs::read_dir(from).map_err(|error| cannot("read", from, &error))? {
        let entry = entry.map_err(|error| cannot("read", from, &error))?;
        let link = to.join(entry.file_name());
        if !link.exists() {
            std::os::unix::fs::symlink(entry.path(), &link)
                .map_err(|error| cannot("write", &link, &error))?;
        }
    }
    Ok(())
}

/// Whether this file of helm's output is the one that carries the notes.
pub(super) fn is_notes(file: &str) -> bool {
    file.ends_with(NOTES_FILE)
}

pub(super) fn read_notes(bytes: &[u8]) -> Option<String> {
    let document = manifest::parse_values(NOTES_FILE, bytes).ok()?.pop()?;
    let notes = BASE64_STANDARD.decode(document.text("notes")).ok()?;
    // Helm takes Go's mark for a missing value out of all that it renders.
    let notes = String::from_utf8_lossy(&notes).replace("<no value>", "");
    (!notes.trim().is_empty()).then(|| notes.trim_matches('\n').to_owned())
}
