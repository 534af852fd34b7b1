//! Reads the answer to a failed pull, in the words of containerd, CRI-O or Docker and of any registry.

use crate::diagnose::log::contains_any;
use crate::diagnose::rules::between;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PullError {
    Missing,
    Denied,
    RateLimited,
    Unreachable,
    Untrusted,
    Architecture,
    DiskFull,
    Other,
}

/// The first match counts: many errors end in "not found" or "denied" whatever their cause.
const SIGNS: [(PullError, &[&str]); 8] = [
    (
        PullError::Architecture,
        &[
            "no match for platform",
            "no matching manifest",
            "no image found in",
            "does not match the specified platform",
        ],
    ),
    (PullError::DiskFull, &["no space left", "disk quota"]),
    (
        PullError::RateLimited,
        &[
            "toomanyrequests",
            "too many requests",
            "rate limit",
            "rate exceeded",
        ],
    ),
    (
        PullError::Untrusted,
        &[
            "x509:",
            "http response to https",
            "does not look like a tls",
            "failed to verify certificate",
        ],
    ),
    (
        PullError::Unreachable,
        &[
            "dial tcp",
            "no such host",
            "timeout",
            "connection re",
            "deadline exceeded",
            "unreachable",
            "proxyconnect",
            " eof ",
            "bad gateway",
            "service unavailable",
            "internal server error",
            "server misbehaving",
            "no route",
            "context canceled",
            "name resolution",
        ],
    ),
    (
        PullError::Denied,
        &[
            "unauthorized",
            "denied",
            "forbidden",
            "insufficient_scope",
            "authentication required",
            "no basic auth",
            "failed to authorize",
            "invalid username",
        ],
    ),
    (
        PullError::Other,
        &[
            "content digest",
            "content descriptor",
            "blob unknown",
            "executable file",
            "failed to extract",
            "snapshot",
        ],
    ),
    (
        PullError::Missing,
        &[
            "not found",
            "manifest unknown",
            "name unknown",
            "notfound",
            "does not exist",
            "manifest_unknown",
            "was deleted or has expired",
        ],
    ),
];

/// Wrappers that only repeat the image's name, the innermost first.
const WRAPPERS: [&str; 3] = [
    "failed to resolve reference \"",
    "failed to pull and unpack image \"",
    "Failed to pull image \"",
];

impl PullError {
    /// Names and URLs are left out first, since an image may be called `access-denied` and tagged `429`.
    pub fn of(message: &str) -> Self {
        let words: Vec<&str> = message
            .split_whitespace()
            .filter(|word| !is_name(word))
            .collect();
        let words = format!("{} ", words.join(" ").to_lowercase());
        let sign = SIGNS
            .into_iter()
            .find(|(_, signs)| contains_any(&words, signs));
        sign.map_or(Self::Other, |(error, _)| error)
    }

    /// Some registries answer "not found" to those who may not look.
    pub fn may_be_about_access(self) -> bool {
        matches!(self, Self::Missing | Self::Denied)
    }

    /// What follows the number when several images fail alike.
    pub fn in_plural(self) -> &'static str {
        match self {
            Self::Missing => "images do not exist.",
            Self::Denied => "images are private, or do not exist: the registry denies access.",
            Self::RateLimited => {
                "images are refused for now: the registry limits the rate of pulls."
            }
            Self::Unreachable => "images cannot be pulled: the node cannot reach their registry.",
            Self::Untrusted => {
                "images cannot be pulled: the node has no trusted TLS connection to their registry."
            }
            Self::Architecture => "images have no build for the node's architecture.",
            Self::DiskFull => "images cannot be pulled: the node's disk is too full.",
            Self::Other => "images cannot be pulled.",
        }
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with('"') || (word.contains('/') && word != "i/o")
}

/// The registry's own words.
pub(super) fn unwrapped(message: &str) -> &str {
    let message = message
        .split_once("desc = ")
        .map_or(message, |(_, rest)| rest);
    WRAPPERS
        .into_iter()
        .find_map(|wrapper| between(message, wrapper, "\n")?.split_once("\": "))
        .map_or(message, |(_, answer)| answer)
}
