//! Whether the cluster is new enough for hubwright.

use semver::Version;

use crate::finding::{Finding, FindingId};
use crate::preflight::check::{Check, Outcome};
use crate::preflight::facts::Fact;

pub(in crate::preflight) const CHECK: Check = Check::new("version", &[FindingId::KubernetesTooOld]);

/// Server-side apply became stable in it.
const OLDEST: Version = Version::new(1, 22, 0);

pub(in crate::preflight) fn check(reported: &str) -> Outcome {
    if of_server(reported)? >= OLDEST {
        return Ok(Vec::new());
    }
    let cause =
        format!("The cluster runs Kubernetes {reported}, and hubwright needs {OLDEST} or later.");
    Ok(vec![
        Finding::certain(FindingId::KubernetesTooOld, cause).fix("Upgrade the cluster."),
    ])
}

pub(in crate::preflight) fn of_server(reported: &str) -> Fact<Version> {
    parse(reported).ok_or_else(|| "the server does not tell its version".into())
}

/// Reads `v1.34.1+k3s1` or `1.20`. A distribution's suffix, as in `v1.33.2-eks-4096`, is no
/// pre-release.
pub(in crate::preflight) fn parse(text: &str) -> Option<Version> {
    let numbers = text
        .trim()
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()?;
    let mut parts = numbers.split('.');

    let major = parts.next()?.parse().ok()?;
    let minor = parts.next().unwrap_or("0").parse().ok()?;
    let patch = parts.next().unwrap_or("0").parse().ok()?;
    Some(Version::new(major, minor, patch))
}
