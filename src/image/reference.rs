//! An image's name.

use std::cmp::Ordering;
use std::fmt;

use oci_spec::distribution::Reference;

/// A valid image name, with Docker Hub's short forms spelled out. It is displayed as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    written: String,
    reference: Reference,
}

/// As written, with no default filled in: the repository, and the rest: `:tag`, `@digest`, both or nothing.
pub(crate) fn split(image: &str) -> (&str, &str) {
    let named = image.split('@').next().unwrap_or(image);
    let repository = named
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .map_or(named, |(repository, _)| repository);
    (
        repository,
        image.strip_prefix(repository).unwrap_or_default(),
    )
}

/// The registry, if one is written.
pub(crate) fn named_registry(image: &str) -> Option<&str> {
    let (host, _) = image.split_once('/')?;
    (host.contains(['.', ':']) || host == "localhost").then_some(host)
}

impl Image {
    pub fn parse(written: &str) -> Option<Self> {
        Some(Self {
            reference: written.parse().ok()?,
            written: written.to_owned(),
        })
    }

    /// The host and port, such as `docker.io` or `localhost:5000`.
    pub fn registry(&self) -> &str {
        self.reference.registry()
    }

    /// Such as `library/nginx`.
    pub fn repository(&self) -> &str {
        self.reference.repository()
    }

    /// Only one that is written: `latest` is not filled in.
    pub fn tag(&self) -> Option<&str> {
        let tag = self.reference.tag()?;
        let is_written = self.digest().is_some() || self.written.ends_with(&format!(":{tag}"));
        is_written.then_some(tag)
    }

    pub fn digest(&self) -> Option<&str> {
        self.reference.digest()
    }

    pub(super) fn reference(&self) -> &Reference {
        &self.reference
    }
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

impl Ord for Image {
    fn cmp(&self, other: &Self) -> Ordering {
        self.written.cmp(&other.written)
    }
}

impl PartialOrd for Image {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// `REGISTRY/HOST/PATH`, so that images from different registries never collide.
pub(super) fn relocated(written: &str, registry: &str) -> String {
    if written.starts_with(&format!("{registry}/")) {
        return written.to_owned();
    }
    // Even what is no valid name must not be pulled from outside.
    let Some(image) = Image::parse(written) else {
        return format!("{registry}/{written}");
    };

    let host = image.registry().replace(':', "-").to_lowercase();
    let tag = image.tag().map(|tag| format!(":{tag}")).unwrap_or_default();
    let digest = image
        .digest()
        .map(|digest| format!("@{digest}"))
        .unwrap_or_default();
    format!("{registry}/{host}/{}{tag}{digest}", image.repository())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_have_one_place_each_in_another_registry() {
        let digest = format!("sha256:{}", "0".repeat(64));
        for (image, expected) in [
            ("nginx:1", "m.io/x/docker.io/library/nginx:1"),
            ("nginx:latest", "m.io/x/docker.io/library/nginx:latest"),
            ("docker.io/nginx", "m.io/x/docker.io/library/nginx"),
            ("grafana/grafana@D", "m.io/x/docker.io/grafana/grafana@D"),
            ("quay.io/a:1@D", "m.io/x/quay.io/a:1@D"),
            ("localhost:5000/a/b:1", "m.io/x/localhost-5000/a/b:1"),
            ("m.io/x/quay.io/a", "m.io/x/quay.io/a"),
            ("m.io/xy/a", "m.io/x/m.io/xy/a"),
            ("quay.io/a:<tag>", "m.io/x/quay.io/a:<tag>"),
        ] {
            let moved = relocated(&image.replace('D', &digest), "m.io/x");
            assert_eq!(moved, expected.replace('D', &digest));
        }
    }
}
