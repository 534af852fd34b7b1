//! Whether the cluster has what a bundle lists under `requires`.

use semver::VersionReq;

use crate::finding::{Finding, FindingId};
use crate::k8s::{Node, kinds, policy, quantity};
use crate::plan::Install;
use crate::preflight::check::{Check, Outcome, unless_doubted};
use crate::preflight::cluster::{autoscaler, version};
use crate::preflight::context::CheckContext;
use crate::text;

pub(super) const CHECK: Check = Check::new("requires", &[FindingId::RequirementUnmet]);

pub(super) async fn check(context: &CheckContext<'_>) -> Outcome {
    let mut findings = Vec::new();
    for install in &context.plan.installs {
        let outcomes = [
            kubernetes(context, install),
            apis(context, install).await,
            namespaces(context, install).await,
            size(context, install).await,
        ];
        for outcome in outcomes {
            findings.extend(outcome.unwrap_or_else(|reason| vec![CHECK.not_run(reason)]));
        }
    }
    Ok(findings)
}

fn unmet(install: &Install, what: &str) -> Finding {
    let cause = format!("{} requires {what}.", install.id.name);
    Finding::certain(FindingId::RequirementUnmet, cause)
}

fn kubernetes(context: &CheckContext<'_>, install: &Install) -> Outcome {
    let Some(range) = &install.requires.kubernetes else {
        return Ok(Vec::new());
    };
    let wanted = VersionReq::parse(range).map_err(|_| format!("{range} is not a version range"))?;
    let reported = context.cluster.version();
    if wanted.matches(&version::of_server(reported)?) {
        return Ok(Vec::new());
    }

    let what = format!("Kubernetes {range}, and the cluster runs {reported}");
    let fix = "Upgrade the cluster, or choose a release of the stack that supports this version.";
    Ok(vec![unmet(install, &what).fix(fix)])
}

async fn apis(context: &CheckContext<'_>, install: &Install) -> Outcome {
    let mut findings = Vec::new();
    for api in &install.requires.apis {
        if context.has_api(api).await? {
            continue;
        }

        let group = api.split_once('.').map_or("", |(_, group)| group);
        let discovery = context.facts.discovery().await?;
        let is_stale = discovery
            .stale
            .iter()
            .any(|stale| stale.split('/').next() == Some(group));
        let doubt = is_stale.then_some("It is registered, but does not answer just now.");

        let what = format!("the API {api}, which the cluster does not serve");
        findings.push(unless_doubted(
            unmet(install, &what).fix(install_first(group)),
            doubt,
        ));
    }
    Ok(findings)
}

fn install_first(group: &str) -> String {
    let Some(supplier) = kinds::supplier(group) else {
        return format!("Install the product that serves {group} first.");
    };
    match &supplier.install {
        Some(command) => format!("Install {} first:\n  {command}", supplier.product),
        None => format!("It comes with {}. Install that first.", supplier.product),
    }
}

async fn namespaces(context: &CheckContext<'_>, install: &Install) -> Outcome {
    let mut findings = Vec::new();
    for name in &install.requires.namespaces {
        if context.shipped.is_new_namespace(name) || context.facts.namespace(name).await?.is_some()
        {
            continue;
        }
        let what = format!("the namespace {name}, which does not exist");
        let fix = format!(
            "Create it:\n  kubectl create namespace {}",
            text::shell(name)
        );
        findings.push(unmet(install, &what).fix(fix));
    }
    Ok(findings)
}

async fn size(context: &CheckContext<'_>, install: &Install) -> Outcome {
    let least_nodes = install.requires.nodes.unwrap_or_default();
    let least_memory =
        quantity::millis(&install.requires.memory.as_deref().into()).unwrap_or_default();
    if least_nodes == 0 && least_memory == 0 {
        return Ok(Vec::new());
    }

    let nodes = context.facts.nodes().await?;
    let memory = nodes
        .iter()
        .filter_map(|node| policy::amounts(Node(node).allocatable()).remove("memory"))
        .fold(0, i128::saturating_add);

    let mut shortfalls = Vec::new();
    if nodes.len() < least_nodes {
        let least = text::count(least_nodes, "node");
        shortfalls.push(format!("{least}, and the cluster has {}", nodes.len()));
    }
    if memory < least_memory {
        let least = quantity::show("memory", least_memory);
        let actual = quantity::show("memory", memory);
        shortfalls.push(format!(
            "{least} of allocatable memory, and the nodes have {actual}"
        ));
    }

    let mut findings = Vec::new();
    for what in shortfalls {
        let finding = unmet(install, &what).fix("Add nodes to the cluster.");
        findings.push(unless_doubted(
            finding,
            autoscaler::may_grow(context, &nodes).await,
        ));
    }
    Ok(findings)
}
