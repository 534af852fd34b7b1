//! Parsers for the values of flags.

use std::io::Read;

use crate::manifest;

/// The most that a Secret can hold, which is where most of these files end up.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file named by a flag. It is read once, so that a pipe serves a whole fleet.
#[derive(Clone)]
pub(crate) struct InputFile {
    pub name: String,
    pub text: String,
}

/// Reads a file of up to 1 MiB as text.
pub(crate) fn file(name: &str) -> Result<InputFile, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(name)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MAX_FILE_BYTES {
        return Err("it is larger than 1 MiB".into());
    }

    let text = manifest::decode(name, &bytes).map_err(|failure| failure.message)?;
    Ok(InputFile {
        name: name.to_owned(),
        text: text.into(),
    })
}

/// `KEY=VALUE`.
pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let split = text
        .split_once('=')
        .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()));
    split
        .filter(|(key, _)| !key.is_empty())
        .ok_or_else(|| "write it as KEY=VALUE".into())
}

/// The name of a managed cluster, which also names its namespace on the hub.
pub(crate) fn cluster_name(name: &str) -> Result<String, String> {
    if crate::text::is_dns_label(name) {
        return Ok(name.to_owned());
    }
    Err("a cluster's name has at most 63 lower-case letters, digits and hyphens, with no hyphen at either end".into())
}

pub(super) fn pairs_to_map(pairs: &[(String, String)]) -> serde_json::Value {
    pairs.iter().cloned().collect()
}
