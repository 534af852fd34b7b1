//! Single files: reading within the limit of size, and writing whole.

use std::fs::{File, Permissions};
use std::io::{IsTerminal, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use tempfile::TempDir;

use super::error::cannot;
use crate::deadline::Deadline;
use crate::failure::{Exit, Failure, Result};
use crate::manifest::{MAX_BYTES, too_large};

/// By its extension.
pub(crate) fn is_manifest(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|error| cannot("read", path, &error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    if size > MAX_BYTES as u64 {
        return Err(too_large(&path.to_string_lossy()));
    }
    read_stream(path, file)
}

/// `asked_by` is the argument that named it, such as `--values -`.
pub(crate) async fn read_standard_input(asked_by: &str, deadline: &Deadline) -> Result<Vec<u8>> {
    if std::io::stdin().is_terminal() {
        return Err(Failure::bad_input(format!(
            "{asked_by} reads standard input, but nothing is piped in."
        )));
    }
    let reading =
        tokio::task::spawn_blocking(|| read_stream(Path::new("standard input"), std::io::stdin()));
    match deadline.run(reading).await {
        Some(Ok(read)) => read,
        _ => Err(Failure::new(
            Exit::Deadline,
            "The deadline passed while reading standard input.",
        )),
    }
}

/// Reads to the end, or to the limit for a stream that has none.
fn read_stream(name: &Path, stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| cannot("read", name, &error))?;
    if bytes.len() > MAX_BYTES {
        return Err(too_large(&name.to_string_lossy()));
    }
    Ok(bytes)
}

/// Through a rename, so that a reader never sees half a file. Missing folders are made.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    let partial = parent.join(format!(".partial-{}", fastrand::u64(..)));
    let written = std::fs::create_dir_all(parent)
        .and_then(|()| std::fs::write(&partial, bytes))
        .and_then(|()| std::fs::rename(&partial, path));
    written.map_err(|error| {
        let _ = std::fs::remove_file(&partial);
        cannot("write", path, &error)
    })
}

/// A folder that only this user can read, since rendered Secrets pass through it.
pub(crate) fn scratch() -> Result<TempDir> {
    let made = tempfile::Builder::new()
        .prefix("hubwright-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir();
    made.map_err(|error| {
        cannot("write in", &std::env::temp_dir(), &error)
            .fix("Set TMPDIR to a folder that can be written.")
    })
}

/// The path without `.` and `..`, or `None` if it leads out of its folder.
pub(crate) fn confined(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::ParentDir => drop(parts.pop()?),
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}
