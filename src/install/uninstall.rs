//! Removing an install, as its record describes it.

use serde_json::json;

use crate::apply;
use crate::cluster::{Cluster, Resource};
use crate::deletion::DeleteTarget;
use crate::diagnose::Scope;
use crate::event::{Change, Event, StepState};
use crate::failure::{Failure, Result};
use crate::manifest::{Json, ObjectKey};
use crate::plan::Removal;
use crate::release::{Entry, Lock, Record, State, marks, store};
use crate::stack::InstallId;
use crate::{text, wait};

const STEP: &str = "uninstall";

/// An uninstall that has been planned. Nothing has been written yet.
pub(crate) struct Uninstall {
    pub record: Record,
    pub removal: Removal,
    purge: bool,
}

impl Uninstall {
    pub async fn plan(cluster: &Cluster, record: Record, purge: bool) -> Result<Self> {
        let home = Resource::NAMESPACES.key(None, &record.id.namespace);
        let mut entries = record.objects.clone();
        // `-n` may have made the namespace without any manifest naming it.
        let is_ours =
            |live: &serde_json::Value| live.annotation(&marks::sharer(&record.id)).is_some();
        if entries.iter().all(|entry| entry.key != home)
            && cluster
                .get(&Resource::NAMESPACES, None, &home.name)
                .await
                .is_ok_and(|live| live.as_ref().is_some_and(is_ours))
        {
            entries.push(Entry::new(home, ""));
        }
        let mut removal = Removal::plan(cluster, &record.id, entries.iter(), purge).await?;
        spare_namespaces_in_use(cluster, &record.id, &mut removal).await?;
        Ok(Self {
            record,
            removal,
            purge,
        })
    }

    pub async fn run(&mut self, cluster: &Cluster, options: wait::Options) -> Result<()> {
        let (lock, stored) = Lock::acquire(cluster, &self.record).await?;
        let result = tokio::select! {
            result = self.remove_under(&lock, cluster, stored, options) => result,
            failure = lock.lost() => Err(failure),
        };
        if result.is_err() {
            let _ = lock.release(&cluster.for_cleanup(false), None).await;
        }
        result.map_err(|failure| Failure {
            fix: failure
                .fix
                .clone()
                .or(Some("The same command carries on from here.".into())),
            ..failure
        })
    }

    async fn remove_under(
        &mut self,
        lock: &Lock,
        cluster: &Cluster,
        stored: Option<Record>,
        options: wait::Options,
    ) -> Result<()> {
        if let Some(stored) = stored.filter(|stored| *stored != self.record) {
            *self = Self::plan(cluster, stored, self.purge).await?;
        }
        let (id, removal) = (&self.record.id, &self.removal);
        let mut record = Record {
            state: State::Uninstalling,
            updated: cluster.now(),
            ..self.record.clone()
        };
        // Claims that a StatefulSet made can be found only while it exists, so they are listed before it goes.
        let claims = removal
            .doomed()
            .map(|doomed| doomed.key())
            .chain(&removal.kept)
            .filter(|key| key.is("", &Resource::CLAIMS.kind));
        for key in claims.filter(|key| self.record.objects.iter().all(|entry| entry.key != **key)) {
            let uid = cluster
                .get(&Resource::CLAIMS, key.namespace.as_deref(), &key.name)
                .await?
                .map(|claim| claim.uid().to_owned());
            record.objects.push(Entry {
                uid,
                orphaned: true,
                ..Entry::new(key.clone(), "")
            });
        }
        // Its Jobs must run again if this is interrupted and followed by an install.
        record
            .objects
            .iter_mut()
            .for_each(|entry| entry.completed = false);
        lock.save(cluster, &record).await?;
        cluster.events().step(STEP, StepState::Running, "starting");
        let scope: Scope = record
            .objects
            .iter()
            .map(|entry| (entry.key.clone(), None))
            .collect();
        let is_home = |doomed: &DeleteTarget| {
            doomed.key().is_namespace() && doomed.key().name == id.namespace
        };
        let away_from_home = removal.phases.iter().map(|phase| {
            phase
                .iter()
                .filter(|doomed| !is_home(doomed))
                .cloned()
                .collect()
        });
        apply::remove(
            cluster,
            STEP,
            &away_from_home.collect::<Vec<_>>(),
            &scope,
            options,
        )
        .await?;
        release_shared(cluster, id, &removal.released).await?;

        if let Some(home) = removal.doomed().find(|doomed| is_home(doomed)) {
            // The record goes with its namespace, so there is no moment when the namespace is left untracked.
            lock.stop_renewing();
            apply::remove(cluster, STEP, &[vec![home.clone()]], &scope, options).await?;
        } else if removal.kept.iter().all(ObjectKey::is_namespace) {
            lock.discard(&cluster.for_cleanup(true)).await?;
        } else {
            record
                .objects
                .retain(|entry| removal.kept.contains(&entry.key));
            (record.state, record.ever_succeeded, record.ready) =
                (State::Uninstalled, false, Vec::new());
            lock.release(&cluster.for_cleanup(true), Some(&record))
                .await?;
        }
        for key in &removal.kept {
            cluster.events().emit(Event::Object {
                key: key.clone(),
                change: Change::Kept,
            });
        }
        cluster.events().step(
            STEP,
            StepState::Done,
            format!(
                "{} deleted",
                text::count(removal.doomed().count(), "object")
            ),
        );
        Ok(())
    }
}

/// Deleting a namespace would take the objects of every other install in it.
async fn spare_namespaces_in_use(
    cluster: &Cluster,
    id: &InstallId,
    removal: &mut Removal,
) -> Result<()> {
    let Some(namespaces) = removal
        .phases
        .last_mut()
        .filter(|phase| phase.iter().any(|doomed| doomed.key().is_namespace()))
    else {
        return Ok(());
    };
    let others = store::list(cluster, None, None).await?;
    let in_use = |name: &str| {
        others.iter().any(|other| match other {
            Ok(other) => {
                other.id != *id
                    && (other.id.namespace == name
                        || other
                            .objects
                            .iter()
                            .any(|entry| entry.key.namespace.as_deref() == Some(name)))
            }
            Err(unreadable) => unreadable
                .findings
                .iter()
                .filter_map(|finding| finding.subject.as_ref())
                .any(|secret| secret.namespace.as_deref() == Some(name)),
        })
    };
    removal
        .released
        .extend(namespaces.extract_if(.., |doomed| in_use(&doomed.key().name)));
    Ok(())
}

/// Takes this install's mark off objects that stay for others.
pub(super) async fn release_shared(
    cluster: &Cluster,
    id: &InstallId,
    shared: &[DeleteTarget],
) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {marks::sharer(id): null}}});
    for target in shared {
        let (resource, key) = (target.resource(), target.key());
        match cluster
            .merge_patch(resource, key.namespace.as_deref(), &key.name, &patch)
            .await
        {
            Err(error) if !error.is_not_found() => return Err(error.into()),
            _ => cluster.events().emit(Event::Object {
                key: key.clone(),
                change: Change::Kept,
            }),
        }
    }
    Ok(())
}
