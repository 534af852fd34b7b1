//! Another place that serves the same files, under `HOST/PATH` of the original address.

use std::path::{Path, PathBuf};

use url::Url;

use super::folder::confined;
use super::invalid;
use crate::failure::Result;

pub(super) enum Place {
    Web(Url),
    Disk(PathBuf),
}

/// Where `mirror`, an address or a folder, keeps `url`.
pub(super) fn place(mirror: &str, url: &Url) -> Result<Place> {
    if !mirror.starts_with("http://") && !mirror.starts_with("https://") {
        return file(
            Path::new(mirror.strip_prefix("file://").unwrap_or(mirror)),
            url,
        )
        .map(Place::Disk);
    }
    let joined = Url::parse(&format!(
        "{}/{}",
        mirror.trim_end_matches('/'),
        relative(url)
    ));
    joined
        .map(Place::Web)
        .map_err(|error| invalid("--source-mirror", error))
}

/// With escapes undone, as a web server that serves the folder will look for it.
pub(super) fn file(folder: &Path, url: &Url) -> Result<PathBuf> {
    let decoded = Url::parse(&format!("file:///{}", relative(url)))
        .ok()
        .and_then(|url| url.to_file_path().ok());
    let inside = decoded.and_then(|path| confined(path.strip_prefix("/").ok()?));
    Ok(folder.join(inside.ok_or_else(|| {
        invalid(
            &super::download::shown(url),
            "this address has no place in a mirror",
        )
    })?))
}

fn relative(url: &Url) -> String {
    let port = url
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    // Two addresses that differ only in their query are two files.
    let query = url.query().and_then(|query| {
        Some(format!(
            "@{}",
            super::download::sha256(query.as_bytes()).get(..12)?
        ))
    });
    format!(
        "{}{port}{}{}",
        url.host_str().unwrap_or_default(),
        url.path(),
        query.unwrap_or_default()
    )
}
