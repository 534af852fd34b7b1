//! An image's name.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use oci_spec::distribution::Reference;
use regex::Regex;

const DOCKER_HUB: &str = "docker.io";
const LONGEST_REPOSITORY: usize = 255;

/// The grammar of container runtimes. oci-spec's parser lets a tag hold any Unicode letter, which they refuse, and its
/// pattern for that doubles the memory of a small install.
static GRAMMAR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let host = format!(r"{label}(?:\.{label})*(?::[0-9]+)?");
    let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let tag = "[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}";
    let digest = "sha256:[[:xdigit:]]{64}|sha384:[[:xdigit:]]{96}|sha512:[[:xdigit:]]{128}";
    let whole = format!(
        "^(?<name>(?:{host}/)?{part}(?:/{part})*)(?::(?<tag>{tag}))?(?:@(?<digest>{digest}))?$"
    );
    Regex::new(&whole).ok()
});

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

/// The registry and the repository, with Docker Hub's defaults filled in.
fn spelled_out(name: &str) -> (String, String) {
    let (registry, repository) = match name.split_once('/') {
        Some(("index.docker.io", repository)) => (DOCKER_HUB, repository),
        Some(parts) if named_registry(name).is_some() => parts,
        _ => (DOCKER_HUB, name),
    };
    if registry == DOCKER_HUB && !repository.contains('/') {
        return (registry.to_owned(), format!("library/{repository}"));
    }
    (registry.to_owned(), repository.to_owned())
}

impl Image {
    pub fn parse(written: &str) -> Option<Self> {
        let parts = GRAMMAR.as_ref()?.captures(written)?;
        let part = |name| parts.name(name).map(|found| found.as_str().to_owned());
        let (registry, repository) = spelled_out(&part("name")?);
        if repository.len() > LONGEST_REPOSITORY {
            return None;
        }

        let reference = match (part("tag"), part("digest")) {
            (Some(tag), Some(digest)) => {
                Reference::with_tag_and_digest(registry, repository, tag, digest)
            }
            (None, Some(digest)) => Reference::with_digest(registry, repository, digest),
            (Some(tag), None) => Reference::with_tag(registry, repository, tag),
            (None, None) => Reference::with_tag(registry, repository, "latest".to_owned()),
        };
        Some(Self {
            reference,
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
    fn names_are_read_as_oci_spec_reads_them() {
        let names = [
            "nginx",
            "Nginx",
            "a/b",
            "a__b/c-d.e",
            "a___b",
            "a-/b",
            "localhost/a",
            "localhost:5000/a/b",
            "docker.io/nginx",
            "index.docker.io/nginx",
            "Quay.IO/a/b",
            "quay.io/",
            "",
            &"a".repeat(247),
            &"a".repeat(248),
        ];
        let tags = ["", ":", ":1.2_a-B", ":.1", &format!(":{}", "1".repeat(129))];
        let digests = [
            String::new(),
            format!("@sha256:{}", "a".repeat(64)),
            format!("@sha256:{}", "a".repeat(63)),
            format!("@sha512:{}", "0".repeat(128)),
            format!("@md5:{}", "0".repeat(32)),
        ];
        for name in names {
            for tag in tags {
                for digest in &digests {
                    let written = format!("{name}{tag}{digest}");
                    let ours = Image::parse(&written).map(|image| image.reference);
                    assert_eq!(ours, written.parse().ok(), "{written}");
                }
            }
        }
    }

    #[test]
    fn a_tag_is_ascii() {
        assert_eq!(Image::parse("nginx:vü"), None);
    }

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
