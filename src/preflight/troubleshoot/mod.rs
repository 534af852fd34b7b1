//! Vendors' Troubleshoot `Preflight` specs: the analyzers that need nothing but the Kubernetes API.

mod conditions;

use std::collections::BTreeSet;

use serde_json::Value;

use super::facts::Fact;
use super::{Check, CheckContext, Outcome, requires, storage};
use crate::cluster::Resource;
use crate::finding::{Finding, Severity};
use crate::manifest::{Json, Object};
use crate::text;

/// The outcome that holds, as its level and its body, and what was seen.
type Judged<'a> = (Option<(&'a str, &'a Value)>, String);

pub(super) async fn check(inspection: &CheckContext<'_>) -> Outcome {
    let mut findings = Vec::new();
    for spec in inspection
        .plan
        .installs
        .iter()
        .flat_map(|install| &install.vendor_checks)
    {
        match spec.value.kind() {
            "Preflight" => findings.extend(run(inspection, spec).await),
            "HostPreflight" => findings.push(
                Check::VENDOR
                    .not_run_for(spec.key(), "it must run on the hosts")
                    .at(spec.origin.clone()),
            ),
            _ => {}
        }
    }
    Ok(findings)
}

async fn run(inspection: &CheckContext<'_>, spec: &Object) -> Vec<Finding> {
    let (mut findings, mut unsupported) = (Vec::new(), BTreeSet::new());
    for (index, entry) in spec.value.items("spec.analyzers").iter().enumerate() {
        let origin = spec.origin_of(&format!("spec.analyzers[{index}]"));
        let is_included = |analyzer: &Value| {
            analyzer.is_object()
                && !analyzer.is_true("exclude")
                && analyzer.text("exclude") != "true"
        };
        for (kind, analyzer) in entry
            .entries("")
            .filter(|(_, analyzer)| is_included(analyzer))
        {
            let title = analyzer.at("checkName").as_str().unwrap_or(kind);
            match analyze(inspection, kind, analyzer).await {
                Ok(Some(judged)) => findings.extend(
                    finding(title, judged)
                        .map(|finding| finding.about(spec.key()).at(origin.clone())),
                ),
                Ok(None) => drop(unsupported.insert(kind)),
                Err(reason) => findings.push(
                    Check::VENDOR
                        .not_run_for(format!("\"{title}\""), reason)
                        .at(origin.clone()),
                ),
            }
        }
    }
    if !unsupported.is_empty() {
        let note = Check::VENDOR.not_run_for(
            text::list(unsupported, 40),
            "only Troubleshoot itself has these analyzers",
        );
        findings.push(note.at(spec.origin.clone()));
    }
    findings
}

fn finding(title: &str, (outcome, seen): Judged<'_>) -> Option<Finding> {
    let (level, outcome) = outcome.filter(|(level, _)| *level != "pass")?;
    let severity = if level == "fail" {
        Severity::Certain
    } else {
        Severity::MayHeal
    };
    let message = text::clip(
        &outcome
            .text("message")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        400,
    );
    let mut finding =
        Finding::new("vendor-check", severity, format!("{title}: {message}")).evidence(seen);
    finding.fix = outcome.at("uri").as_str().map(|uri| format!("See {uri}"));
    Some(finding)
}

fn outcomes(analyzer: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = analyzer
        .items("outcomes")
        .iter()
        .flat_map(|outcome| outcome.entries(""));
    entries
        .map(|(level, body)| (level.as_str(), body))
        .filter(|(level, _)| matches!(*level, "fail" | "warn" | "pass"))
}

/// The first outcome whose `when` holds. One without a `when` always does.
fn first_that_holds(
    analyzer: &Value,
    holds: impl Fn(&str) -> Option<bool>,
) -> Fact<Option<(&str, &Value)>> {
    for (level, body) in outcomes(analyzer) {
        let when = body.text("when").trim();
        if when.is_empty()
            || holds(when).ok_or_else(|| format!("the condition \"{when}\" is not understood"))?
        {
            return Ok(Some((level, body)));
        }
    }
    Ok(None)
}

/// For analyzers that ask only whether something exists: any `when` is ignored.
fn by_presence(analyzer: &Value, is_present: bool, absent: String) -> Judged<'_> {
    (
        outcomes(analyzer).find(|(level, _)| (*level == "pass") == is_present),
        absent,
    )
}

/// `None` for an analyzer that is not supported.
async fn analyze<'a>(
    inspection: &CheckContext<'_>,
    kind: &str,
    analyzer: &'a Value,
) -> Fact<Option<Judged<'a>>> {
    let CheckContext { cluster, facts, .. } = inspection;
    Ok(Some(match kind {
        "clusterVersion" => {
            let version = requires::server_version(cluster.version())?;
            (
                first_that_holds(analyzer, |when| conditions::version(when, &version))?,
                format!("The cluster runs {}.", cluster.version()),
            )
        }
        "nodeResources" => {
            let (all, filters) = (facts.nodes().await?, analyzer.at("filters"));
            let nodes =
                conditions::filter_nodes(&all, filters).ok_or("a filter is not understood")?;
            let outcome = first_that_holds(analyzer, |when| {
                Some(conditions::node_resources(when, &nodes, filters)?.0)
            })?;
            let measured = outcome.and_then(|(_, body)| {
                conditions::node_resources(body.text("when"), &nodes, filters)
            });
            let counted = || {
                format!(
                    "{} of {} match.",
                    nodes.len(),
                    text::count(all.len(), "node")
                )
            };
            (outcome, measured.map_or_else(counted, |(_, seen)| seen))
        }
        "distribution" => {
            let groups: Vec<_> = facts
                .discovery()
                .await?
                .served
                .iter()
                .map(|served| served.resource.group.to_string())
                .collect();
            let found = conditions::distributions(&facts.nodes().await?, &groups);
            let seen = if found.is_empty() {
                "not one that is known".into()
            } else {
                text::list(&found, 3)
            };
            (
                first_that_holds(analyzer, |when| conditions::named(when, &found))?,
                format!("The distribution is {seen}."),
            )
        }
        "containerRuntime" => {
            let nodes = facts.nodes().await?;
            let runtimes = nodes.iter().filter_map(|node| {
                node.text("status.nodeInfo.containerRuntimeVersion")
                    .split_once("://")
            });
            let found: BTreeSet<_> = runtimes.map(|(runtime, _)| runtime).collect();
            if found.is_empty() {
                return Err("no node tells its container runtime".into());
            }
            (
                first_that_holds(analyzer, |when| conditions::named(when, &found))?,
                format!("The nodes run {}.", text::list(&found, 3)),
            )
        }
        "storageClass" => {
            let (classes, name) = (
                inspection
                    .after_install(&Resource::STORAGE_CLASSES, None)
                    .await?,
                analyzer.text("storageClassName"),
            );
            let is_present = classes.iter().any(|class| {
                if name.is_empty() {
                    storage::is_default(class)
                } else {
                    class.name() == name
                }
            });
            let wanted = if name.is_empty() {
                "default storage class".into()
            } else {
                format!("storage class named {name}")
            };
            by_presence(analyzer, is_present, format!("There is no {wanted}."))
        }
        "customResourceDefinition" => {
            let name = analyzer.text("customResourceDefinitionName");
            by_presence(
                analyzer,
                requires::has_api(inspection, name).await?,
                format!("The cluster does not serve {name}."),
            )
        }
        "deploymentStatus" => deployment_status(inspection, analyzer).await?,
        _ => return Ok(None),
    }))
}

async fn deployment_status<'a>(
    inspection: &CheckContext<'_>,
    analyzer: &'a Value,
) -> Fact<Judged<'a>> {
    let (namespace, name) = (analyzer.text("namespace"), analyzer.text("name"));
    if namespace.is_empty() || name.is_empty() {
        return Err("it names no single Deployment".into());
    }
    if inspection
        .shipped
        .get(&Resource::DEPLOYMENTS, Some(namespace), name)
        .is_some()
    {
        return Err("the stack brings that Deployment itself".into());
    }
    let key = Resource::DEPLOYMENTS.key(Some(namespace), name).located();
    let Some(live) = inspection
        .facts
        .get(&Resource::DEPLOYMENTS, Some(namespace), name)
        .await?
    else {
        let when_absent = outcomes(analyzer).find(|(_, body)| body.text("when") == "absent");
        return Ok((
            when_absent.or(outcomes(analyzer).find(|(level, _)| *level == "fail")),
            format!("{key} does not exist."),
        ));
    };
    let ready = live.int("status.readyReplicas").unwrap_or_default();
    let holds = |when: &str| {
        if when == "absent" {
            Some(false)
        } else {
            conditions::number(when, ready)
        }
    };
    Ok((
        first_that_holds(analyzer, holds)?,
        format!("{key} has {ready} ready."),
    ))
}
