//! What pods name that nobody seems to provide. Only ever a warning: operators make such things at run time.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::workload::Workload;
use super::{AT_ONCE, Check, CheckContext, Outcome, pinned};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::manifest::Json;

const KINDS: [Resource; 5] = [
    Resource::SECRETS,
    Resource::CONFIG_MAPS,
    Resource::SERVICE_ACCOUNTS,
    Resource::CLAIMS,
    Resource::PRIORITY_CLASSES,
];

pub(super) async fn check(inspection: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let CheckContext { shipped, facts, .. } = inspection;
    if shipped.has_custom_resources() || workloads.is_empty() {
        return Ok(Vec::new());
    }
    let unmade: Vec<_> = KINDS
        .into_iter()
        .filter(|kind| !shipped.may("create", &kind.group, &kind.plural))
        .collect();
    let mut wanted = Vec::new();
    for workload in workloads.iter().filter(|workload| workload.starts_pods) {
        let is_open = |(kind, name): &(Resource, &str)| {
            unmade.contains(kind) && shipped.get(kind, Some(workload.namespace), name).is_none()
        };
        wanted.extend(
            named_by(workload.written())
                .into_iter()
                .filter(is_open)
                .map(|(kind, name)| (workload, kind, name)),
        );
    }
    let looked_up =
        wanted.iter().map(async |(workload, kind, name)| match facts.get(kind, Some(workload.namespace), name).await {
            Ok(Some(_)) => None,
            Ok(None) => {
                let missing = kind.key(Some(workload.namespace), name).located();
                let cause =
                    format!("{missing} does not exist, and the stack does not create it. Pods will wait for it.");
                Some(pinned(Finding::may_heal("reference-missing", cause), workload.item, ""))
            }
            Err(reason) => Some(Check::REFERENCES.not_run(reason)),
        });
    Ok(stream::iter(looked_up)
        .buffered(AT_ONCE)
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .flatten()
        .collect())
}

/// What a pod cannot start without.
fn named_by(spec: &Value) -> BTreeSet<(Resource, &str)> {
    let mut references = vec![
        (Resource::SERVICE_ACCOUNTS, spec, "serviceAccountName"),
        (Resource::PRIORITY_CLASSES, spec, "priorityClassName"),
    ];
    for volume in spec.items("volumes") {
        references.push((Resource::SECRETS, volume.at("secret"), "secretName"));
        references.push((
            Resource::CLAIMS,
            volume.at("persistentVolumeClaim"),
            "claimName",
        ));
        for source in volume.items("projected.sources").iter().chain([volume]) {
            references.extend([
                (Resource::SECRETS, source.at("secret"), "name"),
                (Resource::CONFIG_MAPS, source.at("configMap"), "name"),
            ]);
        }
    }
    for container in spec
        .items("initContainers")
        .iter()
        .chain(spec.items("containers"))
    {
        for source in container.items("envFrom") {
            references.extend([
                (Resource::SECRETS, source.at("secretRef"), "name"),
                (Resource::CONFIG_MAPS, source.at("configMapRef"), "name"),
            ]);
        }
        for source in container
            .items("env")
            .iter()
            .map(|variable| variable.at("valueFrom"))
        {
            references.extend([
                (Resource::SECRETS, source.at("secretKeyRef"), "name"),
                (Resource::CONFIG_MAPS, source.at("configMapKeyRef"), "name"),
            ]);
        }
    }
    let required = references
        .into_iter()
        .filter(|(_, reference, _)| !reference.is_true("optional"));
    // Kubernetes puts the last two in every namespace.
    let named = required.map(|(kind, reference, field)| (kind, reference.text(field)));
    named
        .filter(|(_, name)| !matches!(*name, "" | "default" | "kube-root-ca.crt"))
        .collect()
}
