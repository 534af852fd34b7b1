//! The Kubernetes version that hubwright needs, and what a bundle says that it needs.

use semver::{Version, VersionReq};

use super::facts::Fact;
use super::{Check, CheckContext, Outcome, nodes, unless_doubted};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::quantity;
use crate::manifest::Json;
use crate::plan::Install;
use crate::{k8s::kinds, text};

/// Server-side apply became stable in it.
const OLDEST: Version = Version::new(1, 22, 0);

/// Reads `v1.34.1+k3s1` or `1.20`. A distribution's suffix, as in `v1.33.2-eks-4096`, is no pre-release.
pub(super) fn parse_version(text: &str) -> Option<Version> {
    let numbers = text
        .trim()
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()?;
    let mut parts = numbers.split('.').map(|part| part.parse().ok());
    Some(Version::new(
        parts.next()??,
        parts.next().unwrap_or(Some(0))?,
        parts.next().unwrap_or(Some(0))?,
    ))
}

pub(super) fn server_version(reported: &str) -> Fact<Version> {
    parse_version(reported).ok_or_else(|| "the server does not tell its version".into())
}

pub(super) fn supported_version(reported: &str) -> Outcome {
    let too_old = || {
        let cause = format!(
            "The cluster runs Kubernetes {reported}, and hubwright needs {OLDEST} or later."
        );
        Finding::certain("kubernetes-too-old", cause).fix("Upgrade the cluster.")
    };
    Ok((server_version(reported)? < OLDEST)
        .then(too_old)
        .into_iter()
        .collect())
}

/// Whether `plural.group` is served, or defined by the stack.
pub(super) async fn has_api(inspection: &CheckContext<'_>, name: &str) -> Fact<bool> {
    let discovery = inspection.facts.discovery().await?;
    Ok(inspection
        .shipped
        .get(&Resource::CRDS, None, name)
        .is_some()
        || discovery
            .served
            .iter()
            .any(|served| served.resource.full_name() == name))
}

pub(super) async fn check(inspection: &CheckContext<'_>) -> Outcome {
    let mut findings = Vec::new();
    for install in &inspection.plan.installs {
        let outcomes = [
            version(inspection, install),
            apis(inspection, install).await,
            namespaces(inspection, install).await,
            size(inspection, install).await,
        ];
        findings.extend(
            outcomes.into_iter().flat_map(|outcome| {
                outcome.unwrap_or_else(|why| vec![Check::REQUIRES.not_run(why)])
            }),
        );
    }
    Ok(findings)
}

fn unmet(install: &Install, what: String) -> Finding {
    Finding::certain(
        "requirement-unmet",
        format!("{} requires {what}.", install.id.name),
    )
}

fn version(inspection: &CheckContext<'_>, install: &Install) -> Outcome {
    let Some(range) = &install.requires.kubernetes else {
        return Ok(Vec::new());
    };
    let wanted = VersionReq::parse(range).map_err(|_| format!("{range} is not a version range"))?;
    let reported = inspection.cluster.version();
    let finding = unmet(
        install,
        format!("Kubernetes {range}, and the cluster runs {reported}"),
    )
    .fix("Upgrade the cluster, or choose a release of the stack that supports this version.");
    Ok((!wanted.matches(&server_version(reported)?))
        .then_some(finding)
        .into_iter()
        .collect())
}

async fn apis(inspection: &CheckContext<'_>, install: &Install) -> Outcome {
    let mut findings = Vec::new();
    for api in &install.requires.apis {
        if has_api(inspection, api).await? {
            continue;
        }
        let group = api.split_once('.').map_or("", |(_, group)| group);
        let fix =
            match kinds::supplier(group).map(|supplier| (&supplier.product, &supplier.install)) {
                Some((product, Some(command))) => format!("Install {product} first:\n  {command}"),
                Some((product, None)) => format!("It comes with {product}. Install that first."),
                None => format!("Install the product that serves {group} first."),
            };
        let stale = inspection
            .facts
            .discovery()
            .await?
            .stale
            .iter()
            .any(|stale| stale.split('/').next() == Some(group));
        let finding = unmet(
            install,
            format!("the API {api}, which the cluster does not serve"),
        )
        .fix(fix);
        findings.push(unless_doubted(
            finding,
            stale.then_some("It is registered, but does not answer just now."),
        ));
    }
    Ok(findings)
}

async fn namespaces(inspection: &CheckContext<'_>, install: &Install) -> Outcome {
    let mut findings = Vec::new();
    for name in install
        .requires
        .namespaces
        .iter()
        .filter(|name| !inspection.shipped.is_new_namespace(name))
    {
        if inspection.facts.namespace(name).await?.is_none() {
            let finding = unmet(
                install,
                format!("the namespace {name}, which does not exist"),
            );
            findings.push(finding.fix(format!(
                "Create it:\n  kubectl create namespace {}",
                text::shell(name)
            )));
        }
    }
    Ok(findings)
}

async fn size(inspection: &CheckContext<'_>, install: &Install) -> Outcome {
    let least_nodes = install.requires.nodes.unwrap_or_default();
    let least_memory = install
        .requires
        .memory
        .as_deref()
        .and_then(|memory| quantity::millis(&memory.into()))
        .unwrap_or_default();
    if least_nodes == 0 && least_memory == 0 {
        return Ok(Vec::new());
    }
    let all = inspection.facts.nodes().await?;
    let memory = all
        .iter()
        .filter_map(|node| quantity::millis(node.at("status.allocatable.memory")))
        .fold(0, i128::saturating_add);
    let mut lacks = Vec::new();
    if all.len() < least_nodes {
        lacks.push(format!(
            "{}, and the cluster has {}",
            text::count(least_nodes, "node"),
            all.len()
        ));
    }
    if memory < least_memory {
        let [least, actual] = [least_memory, memory].map(|amount| quantity::show("memory", amount));
        lacks.push(format!(
            "{least} of allocatable memory, and the nodes have {actual}"
        ));
    }
    let doubt = if lacks.is_empty() {
        None
    } else {
        nodes::may_grow(inspection, &all).await
    };
    Ok(lacks
        .into_iter()
        .map(|what| unless_doubted(unmet(install, what).fix("Add nodes to the cluster."), doubt))
        .collect())
}
