//! Namespaces and CRDs that the stack needs and that are still being deleted.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{AT_ONCE, Check, CheckContext, STEP};
use crate::cluster::{Cluster, Resource};
use crate::deadline::{Backoff, Deadline};
use crate::diagnose::{Diagnoser, Scope, Symptom};
use crate::event::{Event, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, Severity};
use crate::manifest::Json;
use crate::plan::Stage;
use crate::text;

const DIAGNOSIS_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Terminating {
    pub objects: Vec<(Resource, Arc<Value>)>,
    unread: BTreeSet<String>,
}

pub(super) async fn find(inspection: &CheckContext<'_>) -> Terminating {
    let CheckContext {
        plan,
        shipped,
        facts,
        skips,
        ..
    } = inspection;
    let mut found = Terminating::default();
    if skips.check(Check::TERMINATING) {
        return found;
    }
    let for_records = plan
        .installs
        .iter()
        .map(|install| install.id.namespace.as_str());
    let namespaces: BTreeSet<_> = shipped
        .target_namespaces()
        .into_iter()
        .chain(for_records)
        .collect();
    let custom = shipped
        .changed()
        .filter(|item| item.stage == Stage::CustomResources);
    let crds: BTreeSet<_> = custom
        .filter_map(|item| item.resource.as_ref())
        .map(Resource::full_name)
        .collect();
    let namespaces = namespaces
        .into_iter()
        .filter(|name| !shipped.is_new_namespace(name));
    let mut used: Vec<_> = namespaces
        .map(|name| (Resource::NAMESPACES, name.to_owned()))
        .collect();
    used.extend(crds.into_iter().map(|name| (Resource::CRDS, name)));
    // The plan has read the stack's own already.
    used.retain(|(resource, name)| shipped.get(resource, None, name).is_none());
    for resource in [Resource::NAMESPACES, Resource::CRDS] {
        let live = shipped
            .all(&resource)
            .iter()
            .filter_map(|item| item.live.as_ref());
        found.objects.extend(
            live.filter(|live| live.is_terminating())
                .map(|live| (resource.clone(), Arc::new(live.clone()))),
        );
    }
    let read = async |(resource, name): (Resource, String)| {
        (facts.get(&resource, None, &name).await, resource)
    };
    for (live, resource) in stream::iter(used)
        .map(read)
        .buffered(AT_ONCE)
        .collect::<Vec<_>>()
        .await
    {
        match live {
            Ok(live) => found.objects.extend(
                live.filter(|live| live.is_terminating())
                    .map(|live| (resource, live)),
            ),
            Err(reason) => drop(found.unread.insert(reason)),
        }
    }
    found
}

impl Terminating {
    /// For a run that does not wait.
    pub async fn findings(&self, cluster: &Cluster) -> Vec<Finding> {
        let mut findings = self.causes(cluster, &mut Diagnoser::default()).await;
        for finding in &mut findings {
            finding.severity = Severity::MayHeal;
        }
        findings.extend(
            self.unread
                .iter()
                .map(|reason| Check::TERMINATING.not_run(reason)),
        );
        findings
    }

    /// Returns once they are all gone.
    pub async fn wait(mut self, cluster: &Cluster) -> Result<()> {
        let (events, mut diagnoser) = (cluster.events(), Diagnoser::default());
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        let mut causes = Vec::new();
        while !self.objects.is_empty() {
            let names = text::list(
                self.objects
                    .iter()
                    .map(|(resource, live)| resource.key(None, live.name())),
                3,
            );
            events.step(
                STEP,
                StepState::Running,
                format!("waiting for the deletion of {names}"),
            );
            // A diagnosis that the deadline cuts short knows less than the one before it.
            if causes.is_empty() || cluster.deadline().remaining() > DIAGNOSIS_TIME {
                causes = self.causes(cluster, &mut diagnoser).await;
                events.emit(Event::Causes {
                    step: STEP.into(),
                    findings: causes.clone(),
                });
            }
            if !cluster.deadline().pause(backoff.next_pause()).await {
                let waited = text::duration(cluster.deadline().allowed);
                events.step(
                    STEP,
                    StepState::Failed,
                    format!("{names} still being deleted after {waited}"),
                );
                return Err(Failure::new(Exit::Refused, "Nothing was written.").findings(causes));
            }
            self.read_again(cluster).await;
        }
        events.emit(Event::Causes {
            step: STEP.into(),
            findings: Vec::new(),
        });
        Ok(())
    }

    async fn read_again(&mut self, cluster: &Cluster) {
        for (resource, old) in std::mem::take(&mut self.objects) {
            let live = cluster
                .get(&resource, None, old.name())
                .await
                .map_or(Some(old), |live| live.map(Arc::new));
            self.objects.extend(
                live.filter(|live| live.is_terminating())
                    .map(|live| (resource, live)),
            );
        }
    }

    async fn causes(&self, cluster: &Cluster, diagnoser: &mut Diagnoser) -> Vec<Finding> {
        let symptom = |(resource, live): &(Resource, Arc<Value>)| Symptom {
            key: resource.key(None, live.name()),
            live: Some(live.clone()),
            reason: "terminating".into(),
            refusal: None,
        };
        let symptoms: Vec<_> = self.objects.iter().map(symptom).collect();
        if symptoms.is_empty() {
            return Vec::new();
        }
        let cluster = cluster.until(Deadline::grace(DIAGNOSIS_TIME));
        let causes = diagnoser
            .diagnose(&cluster, &symptoms, &Scope::new(), false)
            .await;
        let plain = |Symptom { key, .. }: Symptom| {
            let finding =
                Finding::may_heal("being-deleted", format!("{key} is still being deleted."));
            finding
                .fix(format!(
                    "Wait for it to go, or see what holds it:\n  kubectl describe {}",
                    key.kubectl_words()
                ))
                .about(key)
        };
        if causes.is_empty() {
            symptoms.into_iter().map(plain).collect()
        } else {
            causes
        }
    }
}
