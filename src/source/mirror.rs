//! Another place that serves the same files, under `HOST/PATH` of the original address.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use super::address::{self, host_and_port, shown};
use super::digest::sha256;
use super::error::invalid;
use super::file::confined;
use crate::failure::Result;

pub(super) enum Place {
    Web(Url),
    Disk(PathBuf),
}

/// Where `mirror`, an address or a folder, has `url`.
pub(super) fn place(mirror: &str, url: &Url) -> Result<Place> {
    if mirror.starts_with("http://") || mirror.starts_with("https://") {
        let joined = format!("{}/{}", mirror.trim_end_matches('/'), relative(url));
        return address::parse(&joined).map(Place::Web);
    }
    let folder = mirror.strip_prefix("file://").unwrap_or(mirror);
    file(Path::new(folder), url).map(Place::Disk)
}

/// With escapes undone, as a web server that serves the folder will look for it.
pub(super) fn file(folder: &Path, url: &Url) -> Result<PathBuf> {
    let escaped = relative(url);
    let decoded = percent_decode_str(&escaped).decode_utf8_lossy();
    match confined(Path::new(&*decoded)) {
        Some(inside) => Ok(folder.join(inside)),
        None => Err(invalid(
            &shown(url),
            "this address has no place in a mirror",
        )),
    }
}

fn relative(url: &Url) -> String {
    let path = format!("{}{}", host_and_port(url), url.path());
    match url.query() {
        // Two addresses that differ only in their query are two files.
        Some(query) => format!("{path}@{:.12}", sha256(query.as_bytes())),
        None => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_stays_inside_the_mirror() {
        let place = |address: &str| file(Path::new("/m"), &address.parse().unwrap()).ok();
        assert_eq!(
            place("https://example.org/a/..%2F..%2F..%2Fetc/passwd"),
            None
        );
        assert_eq!(
            place("https://ann:word@example.org:8443/a%20b?x"),
            Some("/m/example.org:8443/a b@2d711642b726".into())
        );
    }
}
