//! Whether the stack stays within each namespace's ResourceQuotas and LimitRanges.

mod limit_range;
mod usage;

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::admission;
use super::workload::{ONLY_NEXT_POD, Workload, steady_workloads};
use crate::cluster::Resource;
use crate::finding::FindingId;
use crate::k8s::Pod;
use crate::k8s::policy::{LimitRange, ResourceQuota};
use crate::plan::{Action, Item};
use crate::preflight::check::{Check, Outcome};
use crate::preflight::context::{AT_ONCE, CheckContext};
use usage::Quota;

pub(super) const CHECK: Check =
    Check::new("quota", &[FindingId::QuotaExceeded, FindingId::LimitRange]);

/// What the install does in one namespace.
#[derive(Default)]
struct Changes<'a> {
    workloads: Vec<&'a Workload<'a>>,
    created: Vec<&'a Item>,
}

pub(super) async fn check(context: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut namespaces: BTreeMap<&str, Changes> = BTreeMap::new();
    for workload in workloads {
        namespaces
            .entry(workload.namespace)
            .or_default()
            .workloads
            .push(workload);
    }
    for item in context.shipped.changed() {
        if let Some(namespace) = &item.key.namespace
            && item.action == Action::Create
        {
            namespaces.entry(namespace).or_default().created.push(item);
        }
    }

    let mut outcomes: Vec<Outcome> = stream::iter(&namespaces)
        .map(|(namespace, changes)| of_changes(context, namespace, changes))
        .buffered(AT_ONCE)
        .collect()
        .await;
    for (namespace, steady) in steady_workloads(context.plan, |name| changes_rules(context, name)) {
        outcomes.push(of_steady(context, namespace, steady).await);
    }

    let findings = outcomes
        .into_iter()
        .flat_map(|outcome| outcome.unwrap_or_else(|reason| vec![CHECK.not_run(reason)]));
    Ok(findings.collect())
}

async fn of_changes(context: &CheckContext<'_>, namespace: &str, changes: &Changes<'_>) -> Outcome {
    let mut starting = changes.workloads.clone();
    starting.retain(|workload| workload.starts_pods);
    if starting.is_empty() && changes.created.is_empty() {
        return Ok(Vec::new());
    }

    // A pod that the server has admitted is within the ranges, and states all that it must.
    starting.retain(|workload| !workload.is_admitted);
    let mut findings = Vec::new();
    if !starting.is_empty() {
        let ranges = context
            .after_install(&Resource::LIMIT_RANGES, Some(namespace))
            .await?;
        for range in ranges.iter().map(LimitRange) {
            findings.extend(starting.iter().filter_map(|workload| {
                let finding = limit_range::check(Pod(&workload.pod), range)?;
                Some(workload.report(finding, "containers", doubt(workload)))
            }));
        }
    }

    let quotas = context
        .after_install(&Resource::QUOTAS, Some(namespace))
        .await?;
    for quota in &quotas {
        let quota = Quota::new(context, namespace, ResourceQuota(quota));
        for workload in &starting {
            findings.extend(quota.unstated(workload, doubt(workload)));
        }
        findings.extend(quota.against_starting_pods(&changes.workloads).await);
        findings.extend(quota.against_objects(&changes.created).await);
    }
    Ok(findings)
}

/// The server's own refusal has heard every webhook, so it leaves no doubt about them.
fn doubt(workload: &Workload<'_>) -> Option<&'static str> {
    let answer = workload.refusal_message();
    let refusals = [" usage per ", "failed quota", "exceeded quota"];
    if refusals.iter().any(|words| answer.contains(words)) {
        return None;
    }
    workload.mutation_doubt()
}

fn changes_rules(context: &CheckContext<'_>, namespace: &str) -> bool {
    [Resource::QUOTAS, Resource::LIMIT_RANGES]
        .iter()
        .any(|kind| !context.shipped.changed_in(kind, Some(namespace)).is_empty())
}

/// Workloads that stay as they are, under rules that the install changes.
async fn of_steady(
    context: &CheckContext<'_>,
    namespace: &str,
    mut steady: Vec<Workload<'_>>,
) -> Outcome {
    let ranges = context
        .after_install(&Resource::LIMIT_RANGES, Some(namespace))
        .await?;
    let mut findings = Vec::new();
    for workload in &mut steady {
        admission::apply_defaults(context, workload, &ranges);
        for range in ranges.iter().map(LimitRange) {
            if let Some(finding) = limit_range::check(Pod(&workload.pod), range) {
                findings.push(workload.report(finding, "containers", Some(ONLY_NEXT_POD)));
            }
        }
    }

    let quotas = context
        .after_install(&Resource::QUOTAS, Some(namespace))
        .await?;
    for quota in &quotas {
        let quota = Quota::new(context, namespace, ResourceQuota(quota));
        for workload in &steady {
            findings.extend(quota.unstated(workload, Some(ONLY_NEXT_POD)));
        }
        findings.extend(quota.against_steady_pods(&steady).await?);
    }
    Ok(findings)
}
