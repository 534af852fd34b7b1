//! Which images to run: bundle versions, registries, and what counts as a downgrade.

use crate::failure::{Failure, Result};
pub(super) use crate::image::split;
use crate::json::Json;
use crate::ocm::input::InputFile;

/// The version of OCM that is installed unless another is asked for.
pub(crate) const DEFAULT_BUNDLE: &str = "1.3.1";
const BUNDLES: [&str; 7] = [
    "1.1.0",
    "1.1.1",
    "1.1.3",
    "1.2.0",
    "1.2.1",
    "1.3.0",
    DEFAULT_BUNDLE,
];

/// Which images were asked for.
#[derive(Clone, Default)]
pub(crate) struct ImageOptions {
    pub image_registry: Option<String>,
    /// As a tag.
    pub bundle_version: Option<String>,
    pub bundle_version_overrides: Option<InputFile>,
}

impl ImageOptions {
    /// The tag that was asked for, if any.
    pub(super) fn tag(&self) -> Result<Option<String>> {
        let Some(file) = &self.bundle_version_overrides else {
            return Ok(self.bundle_version.clone());
        };
        match serde_json::from_str::<serde_json::Value>(&file.text) {
            Ok(tags) if tags.is_object() && tags.at("ocm").is_null() => {
                Ok(self.bundle_version.clone())
            }
            Ok(tags) if !tags.text("ocm").is_empty() && is_tag(tags.text("ocm")) => {
                Ok(Some(tags.text("ocm").to_owned()))
            }
            _ => Err(
                Failure::bad_input(format!("{} gives no image tag.", file.name))
                    .fix(r#"Write it as {"ocm": "v1.3.1"}."#),
            ),
        }
    }
}

fn is_tag(tag: &str) -> bool {
    tag.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}

/// The tag of the images of a version of OCM.
pub(crate) fn bundle_tag(version: &str) -> Result<String, String> {
    match version.strip_prefix('v').unwrap_or(version) {
        "default" => Ok(format!("v{DEFAULT_BUNDLE}")),
        "latest" => Ok("latest".into()),
        known if BUNDLES.contains(&known) => Ok(format!("v{known}")),
        _ => Err(format!(
            "the bundles are {}, default and latest; --bundle-version-overrides takes any tag",
            BUNDLES.join(", ")
        )),
    }
}

pub(super) fn tag(image: &str) -> Option<&str> {
    split(image).1.strip_prefix(':')?.split('@').next()
}

/// `latest` is newer than every release. Other tags that are not versions cannot be compared.
pub(super) fn is_downgrade(from: &str, to: &str) -> bool {
    version(from)
        .zip(version(to))
        .is_some_and(|(from, to)| to < from)
}

fn version(image: &str) -> Option<semver::Version> {
    match tag(image)? {
        "latest" => Some(semver::Version::new(u64::MAX, 0, 0)),
        tag => tag.trim_start_matches('v').parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_not_a_tag() {
        assert_eq!(split("host:5000/ocm/work"), ("host:5000/ocm/work", ""));
        assert_eq!(
            split("host:5000/work:v1@sha256:ab"),
            ("host:5000/work", ":v1@sha256:ab")
        );
        assert_eq!(tag("host:5000/work:v1@sha256:ab"), Some("v1"));
        assert_eq!(tag("work@sha256:ab"), None);
    }

    #[test]
    fn versions_compare_as_numbers() {
        for (from, to, expected) in [
            ("v1.10.0", "v1.3.1", true),
            ("latest", "v1.3.1", true),
            ("v1.3.1", "v1.3.1", false),
            ("v1.3.1", "latest", false),
            ("nightly", "v1.1.0", false),
        ] {
            assert_eq!(
                is_downgrade(&format!("a/work:{from}"), &format!("b/work:{to}")),
                expected,
                "{from} {to}"
            );
        }
    }

    #[test]
    fn only_bundles_are_versions() {
        assert_eq!(bundle_tag("1.2.0").unwrap(), "v1.2.0");
        assert_eq!(bundle_tag("v1.1.3").unwrap(), "v1.1.3");
        assert_eq!(bundle_tag("default").unwrap(), "v1.3.1");
        assert!(bundle_tag("1.1.2").is_err());
    }
}
