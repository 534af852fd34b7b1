//! Applies a step's objects in stages. What the server will not take yet is tried again while the rest goes on.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::{Run, claim};
use crate::cluster::{ApiError, ApiResult, Cluster, Request, Resource};
use crate::deadline::Backoff;
use crate::deletion::replace;
use crate::event::Event;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::{Json, ObjectKey};
use crate::plan::{Action, Item, Stage, Step};
use crate::wait::Applying;

/// How long a refusal must last to be certain. A webhook may refuse only until something else has started.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(10);
const WEBHOOK_REFUSAL_PATIENCE: Duration = Duration::from_secs(30);
/// After this the next stage begins anyway, and whatever needs the missing thing is tried again.
const DEFINITION_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Applier<'a> {
    pub run: &'a Run<'a>,
    pub step: &'a Step,
    pub progress: &'a watch::Sender<Applying>,
}

impl<'a> Applier<'a> {
    /// Never gives up by itself on what can heal: the wait beside it owns the deadline.
    pub async fn apply_all(&self) -> Result<()> {
        let mut pending: Vec<&Item> = self
            .step
            .items
            .iter()
            .filter(|item| item.action != Action::Unchanged)
            .collect();
        let mut refused_since: HashMap<&ObjectKey, Instant> = HashMap::new();
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        while !pending.is_empty() {
            let mut deferred = Vec::new();
            for stage in pending.chunk_by(|a, b| a.stage == b.stage) {
                let attempts = stream::iter(stage).map(async |item| self.attempt(item).await);
                let refusals: Vec<_> = attempts
                    .buffer_unordered(self.run.options.concurrency.into())
                    .try_filter_map(async |refusal| Ok(refusal))
                    .try_collect()
                    .await?;
                for (item, error) in &refusals {
                    let since = refused_since.entry(&item.key).or_insert_with(Instant::now);
                    match patience(error).filter(|_| !self.run.options.waiting.keep_waiting) {
                        Some(patience) if since.elapsed() > patience => {
                            return Err(refused(item, error));
                        }
                        Some(_) => {}
                        None => *since = Instant::now(),
                    }
                }
                let definitions = stage.iter().filter(|item| {
                    item.stage == Stage::Definitions
                        && refusals.iter().all(|(other, _)| other.key != item.key)
                });
                self.await_definitions(definitions.copied()).await?;
                deferred.extend(refusals.into_iter().map(|(item, _)| item));
            }
            pending = deferred;
            if !pending.is_empty() {
                sleep(backoff.next_pause()).await;
            }
        }
        Ok(())
    }

    /// `Some` if the server refuses it for now.
    async fn attempt(&self, item: &'a Item) -> Result<Option<(&'a Item, ApiError)>> {
        let Some(lock) = self.run.locks.get(self.step.install) else {
            return Ok(None);
        };
        let written = loop {
            match lock
                .while_held(self.write(self.run.cluster, item, &lock.id))
                .await?
            {
                // Time has run out, which is for the wait to report.
                Some(Err(error)) if error.is_transient() => std::future::pending().await,
                Some(written) => break written,
                None => {}
            }
        };
        let live = match written {
            Ok(live) => live,
            Err(error) if error.is_invalid() || error.code == 401 || claim::is_lost(&error) => {
                return Err(refused(item, &error));
            }
            Err(error) => {
                self.progress.send_if_modified(|applying| {
                    applying
                        .refused
                        .insert(item.key.clone(), error.message.clone())
                        .as_ref()
                        != Some(&error.message)
                });
                return Ok(Some((item, error)));
            }
        };
        self.run.results.wrote(&item.key, &live);
        self.run.cluster.events().emit(Event::Object {
            key: item.key.clone(),
            change: item.action.change(),
        });
        self.progress.send_modify(|applying| {
            applying.refused.remove(&item.key);
            applying.written.insert(
                item.key.clone(),
                (
                    live.uid().to_owned(),
                    live.int("metadata.generation").unwrap_or(0),
                ),
            );
            // A CRD is done once it is established.
            applying.remaining -= usize::from(item.stage != Stage::Definitions);
        });
        Ok(None)
    }

    async fn write(
        &self,
        cluster: &Cluster,
        item: &Item,
        install: &crate::stack::InstallId,
    ) -> ApiResult<Value> {
        let object = &item.object.value;
        let resource = match &item.resource {
            Some(resource) => resource.clone(),
            None => {
                let served = cluster
                    .rediscover()
                    .await?
                    .exact(object.api_version(), object.kind())
                    .cloned();
                served.ok_or_else(|| ApiError::not_served(object.api_version(), object.kind()))?
            }
        };
        // A hook that runs twice in one install replaces its own first run.
        let first_run = self
            .run
            .results
            .written_uid(&item.key)
            .filter(|_| item.stage == Stage::Workloads);
        let first_run = first_run.and_then(|uid| replace::earlier_hook(&resource, &item.key, &uid));
        let replaced = first_run.as_ref().or(item.replaces.as_ref());
        if let Some(target) = replaced {
            super::request_deletion(cluster, target).await?;
            self.await_absence(cluster, &resource, item, Some(target.uid()))
                .await?;
        }

        let planned = item.live.as_ref().filter(|_| replaced.is_none());
        let (live, warnings) = claim::apply(cluster, &resource, item, planned, install).await?;
        for warning in warnings {
            cluster.events().notice(
                Finding::note("server-warning", format!("The server warns: {warning}"))
                    .about(item.key.clone()),
            );
        }
        Ok(live)
    }

    async fn await_absence(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        item: &Item,
        uid: Option<&str>,
    ) -> ApiResult<()> {
        let brief = cluster.deadline().within(DEFINITION_PATIENCE);
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        while let Some(live) = cluster
            .get(resource, item.key.namespace.as_deref(), &item.key.name)
            .await?
            .filter(|live| Some(live.uid()) == uid)
        {
            if !brief.pause(backoff.next_pause()).await {
                return Err(ApiError::still_terminating(&live));
            }
        }
        Ok(())
    }

    /// Waits for CRDs to be served and for new namespaces to have their default account.
    async fn await_definitions(&self, items: impl Iterator<Item = &'a Item>) -> Result<()> {
        let items: Vec<&Item> = items.collect();
        let with_bare_pods = self.step.items.iter().filter(|item| item.key.is("", "Pod"));
        let with_bare_pods: BTreeSet<_> = with_bare_pods
            .filter_map(|pod| pod.key.namespace.as_deref())
            .collect();
        let waits = items.iter().map(async |item| {
            if item.key.is_crd() {
                self.await_established(item).await?;
            } else if with_bare_pods.contains(item.key.name.as_str()) {
                let cluster = self.run.cluster.within(DEFINITION_PATIENCE);
                while matches!(
                    cluster
                        .get(&Resource::SERVICE_ACCOUNTS, Some(&item.key.name), "default")
                        .await,
                    Ok(None)
                ) {
                    sleep(Duration::from_millis(50)).await;
                }
            }
            self.progress
                .send_modify(|applying| applying.remaining -= 1);
            Ok(())
        });
        join_all(waits).await.into_iter().collect()
    }

    /// Asks discovery rather than the CRD, which may be a megabyte of schema.
    async fn await_established(&self, crd: &Item) -> Result<()> {
        let Some(resource) = Resource::defined_by(&crd.object.value).next() else {
            return Ok(());
        };
        let cluster = self.run.cluster;
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        let began = Instant::now();
        loop {
            let listed = cluster
                .send(&Request::get(resource.group_path()))
                .await
                .unwrap_or_default();
            if listed
                .items("resources")
                .iter()
                .any(|served| served.text("name") == resource.plural)
            {
                return Ok(());
            }
            if began.elapsed() > Duration::from_secs(1)
                && let Ok(Some(live)) = cluster.get(&Resource::CRDS, None, &crd.key.name).await
            {
                match readiness::of(&live) {
                    Readiness::Failed(reason) => {
                        return Err(refused(crd, &ApiError::unanswered(reason)));
                    }
                    Readiness::Ready => return Ok(()),
                    _ => {}
                }
            }
            sleep(backoff.next_pause()).await;
        }
    }
}

/// How long this refusal may last before it is certain; `None` if it can always still heal.
fn patience(error: &ApiError) -> Option<Duration> {
    let waits_for_something = [
        "not found",
        "no PriorityClass",
        "being terminated",
        "terminating",
        "status unknown for quota",
    ];
    if error.message.contains("denied the request") {
        Some(WEBHOOK_REFUSAL_PATIENCE)
    } else if error.is_webhook_down()
        || error.is_not_found()
        || (!error.is_forbidden()
            && waits_for_something
                .iter()
                .any(|sign| error.message.contains(sign)))
    {
        None
    } else {
        Some(REFUSAL_PATIENCE)
    }
}

fn refused(item: &Item, error: &ApiError) -> Failure {
    if error.code == 401 {
        return error.clone().into();
    }
    if claim::is_lost(error) {
        return claim::lost(item, error);
    }
    let origin = item
        .object
        .origin_of(error.causes.first().map_or("", |cause| cause.text("field")));
    let fix = if error.is_forbidden() {
        "Ask for the right named above, or use another context.".to_owned()
    } else if error.is_immutable() {
        "Run again with --recreate to delete it and make it anew.".to_owned()
    } else if error.is_conflict() {
        "Run again with --take-over to take those fields.".to_owned()
    } else {
        format!("Change the object at {origin}.")
    };
    let finding = Finding::certain(
        "apply-refused",
        format!("The API server refuses {}.", item.key.located()),
    );
    Failure::from_finding(
        Exit::Failed,
        finding
            .about(item.key.clone())
            .at(origin)
            .evidence(crate::redact::scrub_quotation(&error.message))
            .fix(fix),
    )
}
