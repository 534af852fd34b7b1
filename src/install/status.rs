//! How an install is doing now, judged as its install was.

use serde_json::Value;

use crate::apply;
use crate::cluster::Cluster;
use crate::diagnose::Scope;
use crate::failure::Result;
use crate::finding::Finding;
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::{Json, ObjectKey};
use crate::plan::read_live;
use crate::release::{Entry, Record};
use crate::wait::{self, Target};

pub(crate) struct Health {
    pub objects: Vec<(ObjectKey, Readiness)>,
    pub findings: Vec<Finding>,
}

pub(crate) async fn health(cluster: &Cluster, record: &Record) -> Result<Health> {
    let discovery = cluster.discovery().await?;
    let entries: Vec<&Entry> = record
        .objects
        .iter()
        .filter(|entry| !entry.hook && !entry.orphaned)
        .collect();
    let scope: Scope = entries
        .iter()
        .map(|entry| (entry.key.clone(), None))
        .collect();
    let (mut objects, mut wanted, mut targets, mut shipped) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let missing = || Readiness::Failed("does not exist".into());
    for entry in entries {
        match discovery.preferred(&entry.key.group, &entry.key.kind) {
            Some(resource) => wanted.push((resource.clone(), entry.key.clone(), (entry, resource))),
            None => objects.push((entry.key.clone(), missing())),
        }
    }
    read_live(cluster, wanted, |(entry, resource), live| {
        let rule = apply::rule_for(&record.ready, &entry.key);
        let verdict = match live {
            Err(error) => Readiness::Unverified(error.message),
            Ok(None) if entry.completed => Readiness::Ready,
            Ok(None) => missing(),
            Ok(Some(live)) => {
                let verdict = (rule.is_none() && readiness::is_ready_once_applied(&entry.key))
                    .then(|| readiness::of(&live));
                targets.extend(verdict.is_none().then(|| Target {
                    rule,
                    ..Target::of(resource, &live, |service| scope.contains_key(service))
                }));
                shipped.extend((!live.group().is_empty()).then_some(live));
                let Some(verdict) = verdict else { return };
                verdict
            }
        };
        objects.push((entry.key.clone(), verdict));
    })
    .await?;
    let shipped: Vec<&Value> = shipped.iter().collect();
    wait::expect_status(cluster, &mut targets, &shipped).await;
    let others = record
        .ready
        .iter()
        .filter(|rule| !scope.keys().any(|key| readiness::rule_is_for(rule, key)));
    targets.extend(apply::targets_of_rules(cluster, others, std::iter::empty()).await?);

    let absent: Vec<_> = objects
        .iter()
        .filter(|(_, verdict)| *verdict == missing())
        .map(|(key, _)| key.clone())
        .collect();
    let (standings, mut findings) = wait::look_once(cluster, targets, &scope).await;
    if let Some((first, others)) = absent.split_first() {
        let finding = Finding::certain(
            "object-missing",
            format!(
                "{} is part of this install, and does not exist.",
                first.located()
            ),
        );
        findings.insert(
            0,
            Finding {
                also: others.to_vec(),
                ..finding
                    .about(first.clone())
                    .fix("Run the install again to make it.")
            },
        );
    }
    objects.extend(
        standings
            .into_iter()
            .map(|standing| (standing.key, standing.readiness)),
    );
    objects.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(Health { objects, findings })
}
