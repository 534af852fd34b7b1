//! One pass over a hub's clusters: sending each a runner, and leaving a parcel for those that are offline.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::note::Notes;
use super::status::{RunnerWork, failed};
use super::works::{self, RunnerOptions, Works};
use crate::apply;
use crate::cluster::ocm_kinds::WORKS;
use crate::cluster::{ApiResult, Cluster, Filter, Watch};
use crate::deletion::ocm::works::of_fleet_run;
use crate::event::Events;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::Work;
use crate::k8s::rbac::Access;
use crate::rollout::message::{self, Key, PART_BYTES, SEAL_BYTES};
use crate::rollout::runner::Address;
use crate::rollout::{Member, Outcome};

/// The hub's etcd holds a copy for each cluster that is under way.
pub(crate) const MAX_PARCEL_BYTES: usize = 4 << 20;
/// A short `--timeout` is meant for the command, and not for the way to it.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
/// How long an agent is given to clear a finished runner away.
const CLEAR_AWAY: Duration = Duration::from_secs(20);
const SIDE_BY_SIDE: usize = 16;

/// What becomes of a rollout that still waits for an offline cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pending {
    Keep,
    /// This run changes the install, and the earlier one must not come after it.
    Withdraw,
}

/// What a pass is about.
#[derive(Clone, Copy)]
pub(crate) struct Errand<'a> {
    pub hub: &'a Cluster,
    pub options: &'a RunnerOptions,
    pub notes: &'a Notes,
    /// The install's, if the user named it.
    pub namespace: Option<&'a str>,
    /// How long each cluster's command may take.
    pub timeout: Duration,
}

pub(crate) struct Courier<'a> {
    pub(super) errand: Errand<'a>,
    name: String,
    pub(super) key: Key,
    /// The one watch, on the works of this pass for all clusters.
    pub(super) watch: Watch,
    /// What the last runner that succeeded had asked for.
    needs: RefCell<BTreeSet<Access>>,
}

impl Errand<'_> {
    /// For one request or a few, whatever is left of the run's time.
    pub(super) fn hub(&self) -> Cluster {
        let deadline = self.hub.deadline();
        self.hub
            .until(deadline.renewed(self.timeout.max(LEAST_PATIENCE)))
    }

    /// Deletes the works that earlier runs left for these clusters. It also shows that the user may list works.
    pub async fn tidy(&self, members: &[Member], pending: Pending) -> Result<()> {
        let hub = &self.hub();
        let clusters: HashSet<&str> = members.iter().map(Member::name).collect();
        let filter = Filter::labels(format!(
            "{}={},{}",
            Work::FLEET,
            self.notes.install,
            works::RUN
        ));
        let mut targets = Vec::new();
        hub.visit(&WORKS, None, &filter, |work| {
            if clusters.contains(Work(&work).cluster()) && self.is_over(&work, pending, hub.now()) {
                targets.extend(of_fleet_run(&work));
            }
        })
        .await?;

        let deletions = stream::iter(&targets).map(|target| apply::request_deletion(hub, target));
        deletions
            .buffer_unordered(SIDE_BY_SIDE)
            .try_collect::<Vec<_>>()
            .await?;
        Ok(())
    }

    /// A work that has not expired is another run's, which may be under way.
    fn is_over(&self, work: &Value, pending: Pending, now: Timestamp) -> bool {
        if let Some(expiry) = work.annotation(works::EXPIRES) {
            return expiry.parse().is_ok_and(|expiry: Timestamp| expiry < now);
        }
        let namespaces = self.namespace.zip(work.annotation(works::NAMESPACE));
        let is_same_install = namespaces.is_none_or(|(ours, its)| ours == its);
        RunnerWork(Work(work)).has_ended() || (pending == Pending::Withdraw && is_same_install)
    }
}

impl<'a> Courier<'a> {
    pub fn new(errand: Errand<'a>) -> Self {
        let name = format!("hubwright-{:010x}", fastrand::u64(..1 << 40));
        let filter = Filter::labels(format!("{}={name}", works::RUN));
        Self {
            watch: errand.hub.watch(&WORKS, None, &filter),
            key: Key::generate(),
            needs: RefCell::default(),
            errand,
            name,
        }
    }

    pub(super) fn works(&self) -> Works<'_> {
        Works {
            name: &self.name,
            install: &self.errand.notes.install,
            options: self.errand.options,
        }
    }

    /// Has the cluster carry out the order in the parcel.
    pub async fn deliver(&self, member: &Member, parcel: &[u8], events: &Events) -> Outcome {
        if let Some(evidence) = &member.offline {
            return Outcome::not_reached(offline(member, "The cluster is offline.", evidence));
        }
        let mut exchange = Exchange::new(self, member, parcel, events);
        let mut outcome = exchange.run().await.unwrap_or_else(Outcome::from);

        // A runner that has only lost touch must be left to finish, and perhaps to roll back.
        if !outcome.was_lost || self.errand.hub.deadline().is_interrupted() {
            self.withdraw(exchange.parts.iter().chain([&exchange.work]))
                .await;
        }
        if outcome.has_succeeded() {
            self.needs.replace(exchange.granted);
        }
        if let Some(key) = exchange.stored_key {
            let noted = self
                .errand
                .notes
                .write(&self.errand.hub(), member.name(), Some(key))
                .await;
            outcome
                .notices
                .extend(noted.err().map(|error| not_noted(&error.message)));
        }
        outcome
    }

    /// After an uninstall, leaves no trace of the install on the hub. One that stays does no harm.
    pub async fn forget(&self, member: &Member) {
        let hub = self.errand.hub().within(CLEAR_AWAY);
        let _ = self.errand.notes.write(&hub, member.name(), None).await;
        let mut works = self.watch.subscribe();
        let gone = works.wait_for(|seen| seen.get(Some(member.name()), &self.name).is_none());
        hub.deadline().run(gone).await;
    }

    /// Leaves the order for the cluster to carry out when it returns. Says whether it has a key to seal it for.
    pub async fn leave_for(&self, member: &Member, parcel: &[u8]) -> Result<bool> {
        let note = self.errand.notes.by_cluster.get(member.name());
        let is_same_install = |namespace| self.errand.namespace.is_none_or(|it| it == namespace);
        let Some(note) = note.filter(|note| is_same_install(note.key.namespace.as_str())) else {
            return Ok(false);
        };
        let address = Address {
            name: format!("{}-later", self.name),
            key_namespace: Some(note.key.namespace.clone()),
            ..self.address_for(parcel)
        };
        let works = Works {
            name: &address.name,
            ..self.works()
        };

        let mut work = works.runner(member.name(), &address, &self.needs.borrow());
        work.set(
            "metadata.annotations",
            json!({works::NAMESPACE: note.key.namespace}),
        );
        let work = self.create(&work).await?;
        self.send_parts(&work, &address, &note.key.public, parcel)
            .await?;
        Ok(true)
    }

    pub(super) fn address_for(&self, parcel: &[u8]) -> Address {
        let parts = (parcel.len() + SEAL_BYTES).div_ceil(PART_BYTES);
        self.works()
            .address(parts, self.errand.timeout.max(LEAST_PATIENCE))
    }

    pub(super) async fn send_parts(
        &self,
        runner: &Value,
        address: &Address,
        key: &str,
        parcel: &[u8],
    ) -> Result<Vec<Value>> {
        let Some(sealed) = message::seal(key, parcel) else {
            return Err(Failure::from_finding(
                Exit::Failed,
                failed("The runner's key is no key."),
            ));
        };
        let mut parts = Vec::new();
        for (name, bytes) in address.part_names().zip(sealed.chunks(PART_BYTES)) {
            parts.push(
                self.create(&self.works().part(runner, &name, bytes))
                    .await?,
            );
        }
        Ok(parts)
    }

    /// Returns only its metadata. It is no apply, which would refuse the fields that an older hub does not know.
    pub(super) async fn create(&self, work: &Value) -> ApiResult<Value> {
        let hub = self.errand.hub();
        let mut created = match hub.create(&WORKS, work).await {
            // The reply to our own request was lost.
            Err(error) if error.reason == "AlreadyExists" => hub
                .get(&WORKS, work.namespace(), work.name())
                .await?
                .ok_or(error)?,
            created => created?,
        };
        created.remove("spec");
        created.remove("metadata.managedFields");
        Ok(created)
    }

    /// One that cannot be deleted now expires, and goes with the next run.
    async fn withdraw(&self, works: impl Iterator<Item = &Value>) {
        let hub = self.errand.hub().for_finishing();
        for target in works.filter_map(of_fleet_run) {
            let _ = apply::request_deletion(&hub, &target).await;
        }
    }
}

pub(super) fn offline(member: &Member, cause: &str, evidence: &str) -> Finding {
    let subject = crate::text::shell(&format!("managedcluster/{}", member.name()));
    Finding::may_heal(FindingId::ClusterNotReached, cause)
        .evidence(evidence)
        .fix(format!(
            "Find out why, on the hub:\n  hubwright why {subject}"
        ))
}

fn not_noted(refusal: &str) -> Finding {
    let cause = "The cluster's key could not be noted on the hub, so it cannot catch up by itself after an outage.";
    Finding::may_heal(FindingId::RequestRefused, cause)
        .evidence(refusal)
        .fix("Ask for the permission to patch managedclusters.")
}
