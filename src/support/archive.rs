//! A tar.gz that appears whole or not at all, readable only by its owner.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

const FOLDER: &str = "hubwright-support";

/// A support bundle that is being written.
pub(crate) struct Archive {
    tar: tar::Builder<GzEncoder<Box<dyn Write + Send>>>,
    /// `None` in a dry run.
    draft: Option<NamedTempFile>,
    path: PathBuf,
    files: usize,
}

impl Archive {
    pub fn create(path: &Path) -> Result<Self> {
        let draft = NamedTempFile::new_in(folder_for(path)?).with_context(|| cannot_write(path))?;
        let sink = draft.reopen().with_context(|| cannot_write(path))?;
        Ok(Self::over(Box::new(sink), Some(draft), path))
    }

    /// Checks the path and counts the files, but writes nothing.
    pub fn dry_run(path: &Path) -> Result<Self> {
        folder_for(path)?;
        Ok(Self::over(Box::new(io::sink()), None, path))
    }

    fn over(sink: Box<dyn Write + Send>, draft: Option<NamedTempFile>, path: &Path) -> Self {
        Self {
            tar: tar::Builder::new(GzEncoder::new(sink, Compression::fast())),
            draft,
            path: path.into(),
            files: 0,
        }
    }

    pub fn add(&mut self, name: &[&str], text: &str) -> Result<()> {
        let mut path = PathBuf::from(FOLDER);
        path.extend(name.iter().map(|part| harmless(part)));
        let text = crate::text::printable(text);

        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        self.files += 1;
        self.tar
            .append_data(&mut header, path, text.as_bytes())
            .with_context(|| cannot_write(&self.path))
    }

    /// Returns how many files it holds.
    pub fn finish(self) -> Result<usize> {
        self.tar
            .into_inner()
            .and_then(GzEncoder::finish)
            .with_context(|| cannot_write(&self.path))?;
        if let Some(draft) = self.draft {
            draft
                .persist(&self.path)
                .map_err(|failure| failure.error)
                .with_context(|| cannot_write(&self.path))?;
        }
        Ok(self.files)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("Cannot write {}", path.display())
}

fn folder_for(path: &Path) -> Result<&Path> {
    ensure!(
        is_free(path),
        "{} exists, and is not an earlier support bundle. Name another file.",
        path.display()
    );
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    ensure!(
        folder.is_dir(),
        "{}: there is no folder {}.",
        cannot_write(path),
        folder.display()
    );
    Ok(folder)
}

/// A name from the cluster stays one part of a path.
fn harmless(name: &str) -> String {
    let part = name.replace(
        |it: char| !it.is_ascii_alphanumeric() && !"-._".contains(it),
        "_",
    );
    if part.trim_matches('.').is_empty() {
        "_".into()
    } else {
        part
    }
}

/// A slip such as `--support-bundle app.yaml` must not cost the user a file.
fn is_free(path: &Path) -> bool {
    let Ok(facts) = std::fs::symlink_metadata(path) else {
        return true;
    };
    facts.is_file() && (facts.len() == 0 || is_bundle(path))
}

/// A tar file begins with the name of its first entry.
fn is_bundle(path: &Path) -> bool {
    let mut name = [0; FOLDER.len()];
    let read = std::fs::File::open(path)
        .and_then(|file| flate2::read::GzDecoder::new(file.take(4096)).read_exact(&mut name));
    read.is_ok() && name == FOLDER.as_bytes()
}
