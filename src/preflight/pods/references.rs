//! What pods name that nobody seems to provide. Only ever a warning: operators make such things at
//! run time.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};

use super::keys;
use super::workload::Workload;
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::k8s::Pod;
use crate::preflight::check::{Check, Outcome, pinned};
use crate::preflight::context::{AT_ONCE, CheckContext};

pub(super) const CHECK: Check = Check::new("references", &[FindingId::ReferenceMissing]);

const KINDS: [Resource; 5] = [
    Resource::SECRETS,
    Resource::CONFIG_MAPS,
    Resource::SERVICE_ACCOUNTS,
    Resource::PVCS,
    Resource::PRIORITY_CLASSES,
];

pub(super) async fn check(context: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut findings = missing_objects(context, workloads).await;
    findings.extend(keys::missing_in_stack(context, workloads).await);
    match keys::lost_by_other_pods(context).await {
        Ok(lost) => findings.extend(lost),
        Err(reason) => {
            findings.push(CHECK.not_run_for("other pods that use a removed key", reason));
        }
    }
    Ok(findings)
}

async fn missing_objects(context: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Vec<Finding> {
    let shipped = &context.shipped;
    if shipped.has_custom_resources() {
        return Vec::new();
    }
    let mut unmade = KINDS.to_vec();
    unmade.retain(|kind| !shipped.may_create(kind));

    let mut lookups = Vec::new();
    for workload in workloads.iter().filter(|workload| workload.starts_pods) {
        for (kind, name) in required_by(workload.template(), &unmade) {
            if shipped.get(kind, Some(workload.namespace), name).is_none() {
                lookups.push((workload, kind, name));
            }
        }
    }

    let answers: Vec<_> = stream::iter(lookups)
        .map(|(workload, kind, name)| look_up(context, workload, kind, name))
        .buffered(AT_ONCE)
        .collect()
        .await;
    answers.into_iter().flatten().collect()
}

/// The objects of these kinds that a pod cannot start without.
fn required_by<'a>(pod: Pod<'a>, kinds: &'a [Resource]) -> BTreeSet<(&'a Resource, &'a str)> {
    pod.references()
        .into_iter()
        .filter(|reference| !reference.optional)
        .map(|reference| (reference.kind, reference.name))
        .chain([("PriorityClass", pod.priority_class())])
        .filter(|(kind, name)| !name.is_empty() && !is_in_every_namespace(kind, name))
        .filter_map(|(kind, name)| Some((kinds.iter().find(|known| known.kind == kind)?, name)))
        .collect()
}

fn is_in_every_namespace(kind: &str, name: &str) -> bool {
    matches!(
        (kind, name),
        ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
    )
}

async fn look_up(
    context: &CheckContext<'_>,
    workload: &Workload<'_>,
    kind: &Resource,
    name: &str,
) -> Option<Finding> {
    let namespace = Some(workload.namespace);
    match context.facts.exists(kind, namespace, name).await {
        Ok(true) => None,
        Ok(false) => {
            let cause = format!(
                "{} does not exist, and the stack does not create it. Pods will wait for it.",
                kind.key(namespace, name).located()
            );
            Some(pinned(
                Finding::may_heal(FindingId::ReferenceMissing, cause),
                workload.item,
                "",
            ))
        }
        Err(reason) => Some(CHECK.not_run(reason)),
    }
}
