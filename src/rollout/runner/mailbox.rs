//! The runner's side of the exchange. It reads ConfigMaps and writes one, and the work agent carries them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::sync::watch;

use super::address::Address;
use super::stored_key;
use crate::cluster::{ApiResult, Cluster, Confinement, Filter, Resource};
use crate::deadline::Backoff;
use crate::event::{Change, Event, Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::objects::PolicyRule;
use crate::k8s::rbac::{Access, describe_access};
use crate::rollout::message::{
    self, Key, PART_KEY, REPORT_KEY, Report, Unpacker, VERSION, VERSION_KEY,
};
use crate::rollout::outcome::{Outcome, scrub_finding};
use crate::stack::InstallId;
use crate::text;

/// It reports at least this often, so that silence means something.
pub(in crate::rollout) const BEAT: Duration = Duration::from_secs(10);
/// Each report is a write on the hub, so mere progress waits this long.
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// A work's status must fit in the hub's etcd beside its spec.
const MAX_REPORT_BYTES: usize = 400_000;

pub(crate) struct Mailbox {
    cluster: Cluster,
    address: Address,
    key: Key,
    report: watch::Sender<Report>,
    /// For every connection of the run.
    pub confinement: Arc<Confinement>,
}

impl Mailbox {
    pub fn new(cluster: Cluster, address: Address) -> Self {
        let key = Key::generate();
        let report = Report {
            key: key.public(),
            step: ("runner".into(), "waiting for its order".into()),
            ..Report::default()
        };
        Self {
            cluster,
            address,
            key,
            report: watch::Sender::new(report),
            confinement: Arc::default(),
        }
    }

    /// The connection, with as much time as one wait may take.
    fn cluster(&self) -> Cluster {
        self.cluster
            .until(self.cluster.deadline().renewed(self.address.patience))
    }

    /// Whether an earlier pod has begun this run. An agent makes a deleted pod again, and the order must not run twice.
    pub async fn is_used(&self) -> Result<bool> {
        let Address {
            namespace, name, ..
        } = &self.address;
        let read = async |cluster: &Cluster| {
            cluster
                .get(&Resource::CONFIG_MAPS, Some(namespace), name)
                .await
        };
        let mailbox = self.wait_for("its ConfigMap", read).await?;
        Ok(mailbox.at("data").get(VERSION_KEY).is_some())
    }

    /// Tries until there is something. A permission may still be on its way too.
    async fn wait_for<T>(
        &self,
        what: &str,
        look: impl AsyncFn(&Cluster) -> ApiResult<Option<T>>,
    ) -> Result<T> {
        let cluster = self.cluster();
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        loop {
            match look(&cluster).await {
                Ok(Some(found)) => return Ok(found),
                Err(error) if !error.is_forbidden() => return Err(error.into()),
                _ if cluster.deadline().pause(backoff.next_pause()).await => {}
                _ => {
                    let cause = format!("The runner waited in vain for {what}.");
                    let finding = Finding::may_heal(FindingId::RunnerFailed, cause)
                        .fix("Check the cluster's work agent, then run the same command again.");
                    return Err(Failure::from_finding(Exit::Deadline, finding));
                }
            }
        }
    }

    pub async fn parcel(&self) -> Result<Unpacker> {
        let namespace = Some(self.address.namespace.as_str());
        let mut sealed = Vec::new();
        for name in self.address.part_names() {
            let read = async |cluster: &Cluster| {
                cluster.get(&Resource::CONFIG_MAPS, namespace, &name).await
            };
            let part = self.wait_for("its order", read).await?;
            sealed.extend(
                BASE64_STANDARD
                    .decode(part.at("binaryData").text(PART_KEY))
                    .unwrap_or_default(),
            );
        }

        let key = match self.address.key_namespace.clone() {
            None => self.key.clone(),
            Some(namespace) => {
                let id = InstallId {
                    namespace,
                    name: self.address.install.clone(),
                };
                self.wait_for("its key", async |cluster| {
                    stored_key::read(cluster, &id).await
                })
                .await?
            }
        };
        key.open(&sealed).ok_or_else(Self::unreadable)
    }

    pub fn unreadable() -> Failure {
        let finding =
            Finding::certain(FindingId::RunnerFailed, "The runner cannot read its order.")
                .fix("Name an image of this very build of hubwright with --runner-image.");
        Failure::from_finding(Exit::Failed, finding)
    }

    /// Learns which namespaces exist, since permissions can be had only in those.
    pub async fn list_namespaces(&self) -> Result<()> {
        let list = async |cluster: &Cluster| {
            cluster
                .list_metadata(&Resource::NAMESPACES, None, &Filter::ALL)
                .await
                .map(Some)
        };
        let namespaces = self.wait_for("its permissions", list).await?;
        self.confinement
            .set_namespaces(namespaces.iter().map(|it| it.name().to_owned()).collect());
        Ok(())
    }

    /// Asks the hub for those of the permissions that it lacks, and waits for them. Says whether there were any.
    pub async fn obtain(&self, mut needs: BTreeSet<Access>) -> Result<bool> {
        needs.retain(|access| !self.confinement.is_moot(access));
        let lacking = lacking(&self.cluster(), &needs).await?;
        let Some(first) = lacking.first() else {
            return Ok(false);
        };

        self.report.send_modify(|report| {
            report.needs.extend(lacking.iter().cloned());
            report.awaits_permissions = true;
            report.step = ("runner".into(), "waiting for permissions".into());
        });
        self.post().await?;
        let what = format!(
            "{}, such as to {}",
            text::count(lacking.len(), "permission"),
            describe_access(first)
        );
        let has_all = async |cluster: &Cluster| {
            Ok(self::lacking(cluster, &lacking)
                .await?
                .is_empty()
                .then_some(()))
        };
        self.wait_for(&what, has_all).await?;
        self.report
            .send_modify(|report| report.awaits_permissions = false);
        Ok(true)
    }

    /// Says what the command wanted to read and could not, since its diagnosis may be the poorer for it.
    pub fn unread(&self) -> Option<Finding> {
        let mut refused = self.confinement.take_refused_reads();
        // Looking everywhere for a misspelt name is no reason to hand out every Secret.
        refused.retain(|access| access.resource != "secrets" || access.namespace.is_some());
        if refused.is_empty() {
            return None;
        }
        let reads = text::list(refused.iter().map(describe_access), 3);
        let cause =
            format!("The runner may not {reads}, so it has seen less than an administrator would.");
        Some(
            Finding::note(FindingId::CheckNotRun, cause)
                .fix("To let it, name a ClusterRole with --runner-role."),
        )
    }

    /// Keeps a key beside the install, so that the cluster can catch up after an outage.
    pub async fn store_key(&self, id: &InstallId) -> Result<()> {
        let stored = stored_key::ensure(&self.cluster(), id).await?;
        self.report.send_modify(|report| report.stored_key = stored);
        Ok(())
    }

    /// Puts the command's progress into the reports.
    pub fn events(&self) -> Events {
        let report = self.report.clone();
        Events::new(move |event| match event {
            Event::Step {
                name,
                state: StepState::Running,
                detail,
            } => {
                report.send_modify(|report| report.step = (name, crate::redact::scrub(&detail)));
            }
            Event::Causes { mut findings, .. } => {
                findings.iter_mut().for_each(scrub_finding);
                report.send_modify(|report| report.causes = findings);
            }
            _ => {}
        })
    }

    /// Reports while the work goes on, and then its outcome, which it also returns.
    pub async fn reporting(&self, work: impl Future<Output = Outcome>) -> Result<Outcome> {
        let mut outcome = tokio::select! {
            outcome = work => outcome,
            () = self.keep_posting() => Outcome::default(),
        };
        outcome.scrub();
        if message::pack(&outcome, &[]).len() > MAX_REPORT_BYTES {
            shorten(&mut outcome);
        }
        self.report
            .send_modify(|report| report.outcome = Some(outcome.clone()));
        self.post().await?;
        Ok(outcome)
    }

    async fn keep_posting(&self) {
        let mut changes = self.report.subscribe();
        loop {
            self.report.send_modify(|report| report.beat += 1);
            changes.mark_unchanged();
            // The next report says it all again.
            let _ = self.post().await;
            tokio::time::sleep(PROGRESS_EVERY).await;
            let _ = tokio::time::timeout(BEAT - PROGRESS_EVERY, changes.changed()).await;
        }
    }

    async fn post(&self) -> ApiResult<()> {
        let Address {
            namespace,
            name,
            reply_key,
            ..
        } = &self.address;
        let packed = message::pack(&*self.report.borrow(), &[]);
        let sealed = reply_key
            .as_ref()
            .and_then(|key| message::seal(key, &packed));
        let report = sealed.map(|sealed| BASE64_STANDARD.encode(sealed));

        let patch = json!({"data": {VERSION_KEY: VERSION, REPORT_KEY: report}});
        let cluster = self.cluster().for_finishing();
        cluster
            .merge_patch(&Resource::CONFIG_MAPS, Some(namespace), name, &patch)
            .await?;
        Ok(())
    }
}

async fn lacking(cluster: &Cluster, needs: &BTreeSet<Access>) -> ApiResult<BTreeSet<Access>> {
    let mut by_namespace: BTreeMap<Option<&str>, Vec<&Access>> = BTreeMap::new();
    for access in needs {
        by_namespace
            .entry(access.namespace.as_deref())
            .or_default()
            .push(access);
    }

    let mut lacking = BTreeSet::new();
    for (namespace, mut wanted) in by_namespace {
        let held = cluster.my_rules(namespace).await?;
        wanted.retain(|access| !held.iter().any(|rule| PolicyRule(rule).allows(access)));
        lacking.extend(wanted.into_iter().cloned());
    }
    Ok(lacking)
}

/// Keeps the verdict, the causes and every deletion.
fn shorten(outcome: &mut Outcome) {
    const MOST_TEXT: usize = 100_000;
    outcome.details.retain(|_, value| !value.is_array());
    outcome
        .changes
        .retain(|it| !matches!(it.change, Change::Created | Change::Updated));
    outcome.text = text::clip(&outcome.text, MOST_TEXT);
    let cause =
        "The cluster's answer was too large for the hub, so its lists and its diff are cut short.";
    outcome
        .notices
        .push(Finding::note(FindingId::RunnerFailed, cause));
}
