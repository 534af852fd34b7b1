//! Removing an install, as its record describes it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::history;
use super::hooks::{self, Hooks};
use super::prune::carry_out;
use super::record::orphan;
use super::summary::{Summary, announce_kept};
use super::teardown::{STEP, Teardown};
use crate::cluster::{Cluster, Resource};
use crate::deletion::{self, DeleteTarget, Intent, KeepReason, Kept, Removal, replace};
use crate::diagnose::Scope;
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::{Json, ObjectKey};
use crate::plan::removal::gather;
use crate::release::{Entry, Lock, Record, Snapshot, State, marks, store};
use crate::stack::chart_of;
use crate::{apply, text, wait};

/// A plan that is older than this is made again once the lock is held.
const FRESH_FOR: Duration = Duration::from_millis(500);

/// An uninstall that has been planned. Nothing has been written yet.
pub(crate) struct Uninstall {
    pub record: Record,
    /// What is planned and, after `run`, what was kept.
    pub removal: Removal,
    /// What the user was shown and agreed to, if they were asked.
    pub confirmed: Option<Summary>,
    pub hooks: Hooks,
    intent: Intent,
    entries: Vec<Entry>,
    planned: Instant,
}

impl Uninstall {
    pub async fn plan(cluster: &Cluster, record: Record, intent: Intent) -> Result<Self> {
        let mut entries = record.objects.clone();
        entries.extend(unlisted_home(cluster, &record).await);
        let uninstall = Self::of_entries(cluster, record, entries, intent).await?;
        uninstall.check_not_driven()?;
        Ok(uninstall)
    }

    /// Refuses a Helm release whose objects are all another installer's, such as Flux's, which needs its history.
    fn check_not_driven(&self) -> Result<()> {
        let in_release = self.entries.iter().filter(|entry| entry.helm);
        let in_release: HashSet<&ObjectKey> = in_release.map(|entry| &entry.key).collect();
        let mut targets = self.removal.targets();
        if !self.record.is_helm_release() || targets.any(|it| in_release.contains(it.key())) {
            return Ok(());
        }
        let Some(owner) = self.other_installer(|key| in_release.contains(key)) else {
            return Ok(());
        };

        let id = &self.record.id;
        let labels = format!("owner=helm,name={}", id.name);
        let forget = text::shell_words(["delete", "secret", "-n", &id.namespace, "-l", &labels]);
        let finding = Finding::certain(FindingId::KeptByAnother, format!("The release {id} is managed by {owner}."))
            .fix(format!("Remove it through its owner. To forget the release and leave its objects:\n  kubectl {forget}"));
        Err(Failure::from_finding(Exit::Refused, finding))
    }

    /// The installer that manages one of these objects now, if any does.
    fn other_installer(&self, is_meant: impl Fn(&ObjectKey) -> bool) -> Option<&str> {
        let mut kept = self.removal.kept.iter();
        kept.find_map(|kept| match &kept.reason {
            KeepReason::ManagedBy(owner) if is_meant(&kept.key) => Some(owner.as_str()),
            _ => None,
        })
    }

    /// Removes only these of the install's objects, and forgets the others.
    pub(super) async fn of_entries(
        cluster: &Cluster,
        record: Record,
        entries: Vec<Entry>,
        intent: Intent,
    ) -> Result<Self> {
        let facts = gather(cluster, &record.id, &Vec::from_iter(&entries), intent).await?;
        let removal = deletion::decide(&facts);
        for warning in &removal.warnings {
            cluster.events().notice(warning.clone());
        }
        Ok(Self {
            record,
            removal,
            confirmed: None,
            hooks: Hooks::Run,
            intent,
            entries,
            planned: Instant::now(),
        })
    }

    pub async fn run(&mut self, cluster: &Cluster, options: wait::Options) -> Result<()> {
        let (lock, stored) = Lock::acquire(cluster, &self.record).await?;
        let result = tokio::select! {
            result = self.remove_under(&lock, cluster, stored, options) => result,
            failure = lock.lost() => Err(failure),
        };
        let Err(failure) = result else {
            return Ok(());
        };

        // A lock that cannot be released expires.
        let _ = lock.release(&cluster.for_cleanup(), None).await;
        let fix = failure
            .fix
            .clone()
            .or(Some("The same command carries on from here.".into()));
        Err(Failure { fix, ..failure })
    }

    async fn remove_under(
        &mut self,
        lock: &Lock,
        cluster: &Cluster,
        stored: Option<Record>,
        options: wait::Options,
    ) -> Result<()> {
        // Anything may have happened while the user was asked, or while another run held the lock.
        let record =
            store::up_to_date(cluster, stored.unwrap_or_else(|| self.record.clone())).await?;
        let is_whole = self.entries.len() >= self.record.objects.len();
        if !is_whole && record != self.record {
            return Err(Failure::new(
                Exit::Failed,
                format!("Another run has changed {}.", record.id),
            ));
        }
        if record != self.record || (is_whole && self.planned.elapsed() > FRESH_FOR) {
            let again = Self::plan(cluster, record, self.intent).await?;
            Summary::of_removal(&again.removal).check_within(self.confirmed.as_ref())?;
            *self = Self {
                hooks: self.hooks,
                ..again
            };
        }
        let revision = self.with_delete_hooks(cluster).await?;
        self.remove(lock, cluster, &revision, options).await
    }

    /// The last revision, with the charts whose delete hooks are to run.
    async fn with_delete_hooks(&self, cluster: &Cluster) -> Result<Snapshot<'static>> {
        if self.hooks == Hooks::Skip {
            return Ok(Snapshot::default());
        }
        let record = &self.record;
        let mut revision = hooks::stored(cluster, record, &hooks::DELETE_EVENTS)
            .await
            .map_err(|failure| failure.fix("To uninstall without hooks, add --no-hooks."))?;

        revision
            .hooks
            .retain(|chart| self.is_removed(cluster, &chart.component));
        Ok(revision)
    }

    /// Whether this run removes the chart. Its delete hooks must not act on software that stays, or was never there.
    fn is_removed(&self, cluster: &Cluster, chart: &str) -> bool {
        let entries = self.record.objects.iter();
        let own: Vec<&Entry> = entries
            .filter(|it| chart_of(&it.component) == chart)
            .collect();
        let is_own = |key: &ObjectKey| own.iter().any(|entry| entry.key == *key);
        if let Some(owner) = self.other_installer(|key| is_own(key) && !key.is_crd()) {
            let cause = format!(
                "The delete hooks of {chart} are not run: {owner} manages some of its objects."
            );
            cluster
                .events()
                .notice(Finding::note(FindingId::HookNotRun, cause));
            return false;
        }
        // A bundle's install may have failed before it got to this chart.
        self.record.chart.is_some()
            || own.iter().any(|entry| entry.uid.is_some())
            || self.removal.targets().any(|target| is_own(target.key()))
    }

    async fn remove(
        &mut self,
        lock: &Lock,
        cluster: &Cluster,
        revision: &Snapshot<'_>,
        options: wait::Options,
    ) -> Result<()> {
        let mut record = self.record_under_way(cluster);
        let keys = record.objects.iter().map(|entry| entry.key.clone());
        let scope: Scope = keys.map(|key| (key, None)).collect();
        let mut first_pass = self.removal.clone();
        take_targets(&mut first_pass, ObjectKey::is_namespace);
        let teardown = Teardown {
            cluster,
            lock,
            scope: &scope,
            options,
            record: &mut record,
            remaining: first_pass.clone(),
            has_begun: false,
        };
        teardown.run(revision).await?;

        let mut last_pass = self.look_again(cluster, &first_pass).await?;
        let deleted = first_pass.targets().chain(last_pass.targets()).count();
        let home = take_targets(&mut last_pass, |key| {
            key.is_namespace() && key.name == record.id.namespace
        });
        carry_out(cluster, STEP, lock, &last_pass, &scope, options).await?;
        self.removal.kept.retain(|kept| !is_decided_last(kept));
        self.removal.kept.extend(last_pass.kept);

        if home.is_empty() {
            self.leave_record(lock, &cluster.for_finishing(), &mut record)
                .await?;
        } else {
            // The record goes with its namespace, so there is no moment when the namespace is left untracked.
            lock.stop_renewing();
            apply::remove(cluster, STEP, &[home], &scope, options).await?;
        }
        announce_kept(cluster, &self.removal.kept);
        cluster.events().step(
            STEP,
            StepState::Done,
            format!("{} deleted", text::count(deleted, "object")),
        );
        Ok(())
    }

    fn record_under_way(&self, cluster: &Cluster) -> Record {
        let mut record = Record {
            state: State::Uninstalling,
            charts: Default::default(),
            updated: cluster.now(),
            ..self.record.clone()
        };
        // The PVCs that a StatefulSet made can be found only while it exists, so they are listed before it goes.
        let listed: HashSet<&ObjectKey> = self.entries.iter().map(|entry| &entry.key).collect();
        record.objects.extend(
            self.removal
                .kept
                .iter()
                .filter(|kept| !listed.contains(&kept.key))
                .map(orphan),
        );
        for target in self
            .removal
            .targets()
            .filter(|target| !listed.contains(target.key()))
        {
            record.objects.push(Entry {
                uid: Some(target.uid().to_owned()),
                orphaned: true,
                ..Entry::new(target.key().clone(), "")
            });
        }

        // Its Jobs must run again if this is interrupted and followed by an install.
        for entry in &mut record.objects {
            entry.completed = false;
        }
        record
    }

    /// Decides on namespaces, and on CRDs that had other objects, by what is in them once all else has gone.
    async fn look_again(&self, cluster: &Cluster, done: &Removal) -> Result<Removal> {
        let namespaces = self
            .removal
            .targets()
            .map(DeleteTarget::key)
            .filter(|key| key.is_namespace());
        let undecided = self
            .removal
            .kept
            .iter()
            .filter(|kept| is_decided_last(kept))
            .map(|kept| &kept.key);
        let keys: HashSet<&ObjectKey> = namespaces.chain(undecided).collect();
        let entries: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|entry| keys.contains(&entry.key))
            .collect();

        let mut facts = gather(cluster, &self.record.id, &entries, self.intent).await?;
        facts.deleted_before = done
            .targets()
            .map(|target| target.uid().to_owned())
            .collect();
        facts.kept_before = self
            .removal
            .kept
            .iter()
            .filter(|kept| !is_decided_last(kept))
            .cloned()
            .collect();
        Ok(deletion::decide(&facts))
    }

    /// The record stays while it lists data that was kept, and holds the passwords that open it.
    async fn leave_record(
        &self,
        lock: &Lock,
        cluster: &Cluster,
        record: &mut Record,
    ) -> Result<()> {
        // Helm's Secrets own the record, so it must let go of them before they are deleted.
        let revisions = std::mem::take(&mut record.history);
        lock.save(cluster, record).await?;
        history::drop_others(cluster, &record.id, &revisions, &[]).await;

        let still_ours = self
            .removal
            .kept
            .iter()
            .filter(|kept| !kept.reason.releases());
        let kept: HashSet<&ObjectKey> = still_ours.map(|kept| &kept.key).collect();
        if kept.iter().all(|key| key.is_namespace()) {
            let secret = lock.last_secret(cluster).await?;
            if let Some(target) = replace::own_storage(&secret, &record.id) {
                apply::request_deletion(cluster, &target).await?;
            }
            return Ok(());
        }

        record.objects.retain(|entry| kept.contains(&entry.key));
        record.state = State::Uninstalled;
        record.ever_succeeded = false;
        record.ready.clear();
        lock.release(cluster, Some(record)).await
    }
}

/// `-n` may have made the install's namespace without any manifest naming it.
async fn unlisted_home(cluster: &Cluster, record: &Record) -> Option<Entry> {
    let home = Resource::NAMESPACES.key(None, &record.id.namespace);
    if record.objects.iter().any(|entry| entry.key == home) {
        return None;
    }
    let live = cluster
        .get(&Resource::NAMESPACES, None, &home.name)
        .await
        .ok()??;
    live.annotation(&marks::sharer(&record.id))?;
    Some(Entry::new(home, ""))
}

/// What an operator made may be gone by the end, and leave its namespace or CRD empty.
fn is_decided_last(kept: &Kept) -> bool {
    matches!(
        kept.reason,
        KeepReason::HoldsOthers(_) | KeepReason::HoldsRecord
    )
}

fn take_targets(removal: &mut Removal, is_taken: impl Fn(&ObjectKey) -> bool) -> Vec<DeleteTarget> {
    let mut taken = Vec::new();
    for phase in &mut removal.phases {
        taken.extend(phase.extract_if(.., |target| is_taken(target.key())));
    }
    taken
}
