//! Whether the cluster is new enough for hubwright.

use semver::Version;

use crate::finding::{Finding, FindingId};
use crate::k8s::{Pod, Workload};
use crate::plan::{Action, Plan};
use crate::preflight::check::{Check, Outcome, pinned};
use crate::preflight::facts::Fact;

pub(in crate::preflight) const CHECK: Check = Check::new("version", &[FindingId::KubernetesTooOld]);

/// Server-side apply became stable in it.
const OLDEST: Version = Version::new(1, 22, 0);

pub(in crate::preflight) fn check(reported: &str, plan: &Plan) -> Outcome {
    let server = of_server(reported)?;
    if server >= OLDEST {
        return Ok(Vec::from_iter(order_not_applied(&server, plan)));
    }
    let cause =
        format!("The cluster runs Kubernetes {reported}, and hubwright needs {OLDEST} or later.");
    Ok(vec![
        Finding::certain(FindingId::KubernetesTooOld, cause).fix("Upgrade the cluster."),
    ])
}

/// Before 1.22.6 and 1.23.2, an apply leaves the items of a list in the order that they had.
fn order_not_applied(server: &Version, plan: &Plan) -> Option<Finding> {
    if !matches!((server.minor, server.patch), (22, ..6) | (23, ..2)) {
        return None;
    }
    let mut existing = plan
        .items()
        .filter(|item| matches!(item.action, Action::Update | Action::Unchanged));
    let item = existing.find(|item| {
        Workload::of(&item.object.value).is_some_and(|workload| has_order(workload.template()))
    })?;

    let cause = format!(
        "Kubernetes {server} ignores a change to the order of init containers or of variables."
    );
    let finding = Finding::may_heal(FindingId::KubernetesTooOld, cause).fix(
        "If the source has such a change, upgrade the cluster to 1.22.6, 1.23.2 or later first.",
    );
    Some(pinned(finding, item, ""))
}

fn has_order(pod: Pod<'_>) -> bool {
    pod.init_containers().count() > 1 || pod.containers().any(|it| it.env().count() > 1)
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
