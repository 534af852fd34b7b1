//! A tar.gz that appears whole or not at all, readable only by its owner.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

const FOLDER: &str = "hubwright-support";
const GZIP: [u8; 2] = [0x1f, 0x8b];

pub(crate) struct Archive {
    tar: tar::Builder<GzEncoder<Box<dyn Write + Send>>>,
    /// `None` in a dry run.
    draft: Option<NamedTempFile>,
    path: PathBuf,
    files: usize,
}

impl Archive {
    pub fn create(path: &Path, dry_run: bool) -> Result<Self> {
        let cannot = || format!("Cannot write {}", path.display());
        ensure!(
            is_free(path),
            "{} exists, and is not an earlier support bundle. Name another file.",
            path.display()
        );
        let folder = path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        ensure!(
            folder.is_dir(),
            "{}: there is no folder {}.",
            cannot(),
            folder.display()
        );
        let draft = (!dry_run)
            .then(|| NamedTempFile::new_in(folder))
            .transpose()
            .with_context(cannot)?;
        let sink: Box<dyn Write + Send> = match &draft {
            Some(draft) => Box::new(draft.reopen().with_context(cannot)?),
            None => Box::new(io::sink()),
        };
        Ok(Self {
            tar: tar::Builder::new(GzEncoder::new(sink, Compression::fast())),
            draft,
            path: path.into(),
            files: 0,
        })
    }

    /// Each part of the name comes from the cluster, and stays one harmless part.
    pub fn add(&mut self, name: &[&str], text: &str) -> Result<()> {
        let tame = |part: &&str| {
            let part = part.replace(
                |letter: char| !letter.is_ascii_alphanumeric() && !"-._".contains(letter),
                "_",
            );
            if part.trim_matches('.').is_empty() {
                "_".into()
            } else {
                part
            }
        };
        let path: PathBuf = std::iter::once(FOLDER.to_owned())
            .chain(name.iter().map(tame))
            .collect();
        let text = crate::text::printable(text);
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        self.files += 1;
        self.tar
            .append_data(&mut header, path, text.as_bytes())
            .with_context(|| format!("Cannot write {}", self.path.display()))
    }

    /// Returns how many files it holds.
    pub fn finish(self) -> Result<usize> {
        let cannot = || format!("Cannot write {}", self.path.display());
        self.tar
            .into_inner()
            .and_then(GzEncoder::finish)
            .with_context(cannot)?;
        if let Some(draft) = self.draft {
            draft
                .persist(&self.path)
                .map_err(|failure| failure.error)
                .with_context(cannot)?;
        }
        Ok(self.files)
    }
}

/// A slip such as `--support-bundle app.yaml` must not cost the user a file.
fn is_free(path: &Path) -> bool {
    let Ok(facts) = std::fs::symlink_metadata(path) else {
        return true;
    };
    let is_bundle = || {
        let bytes = std::fs::File::open(path).ok()?;
        let mut head = Vec::new();
        bytes
            .take(4096)
            .read_to_end(&mut head)
            .ok()
            .filter(|_| head.starts_with(&GZIP))?;
        let mut name = [0; FOLDER.len()];
        flate2::read::GzDecoder::new(head.as_slice())
            .read_exact(&mut name)
            .ok()?;
        Some(name == FOLDER.as_bytes())
    };
    facts.is_file() && (facts.len() == 0 || is_bundle() == Some(true))
}
