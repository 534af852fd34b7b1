//! Asks the server what an existing object would become, and decides from that what to do with it.

use serde_json::Value;

use super::autoscalers::Autoscalers;
use super::item::{Action, Item};
use super::ownership::{self, Owner};
use super::read_live::is_fatal;
use super::update::{Circumstances, Update};
use super::{Options, compare, refusals};
use crate::cluster::{ApiError, ApiResult, Applied, ApplyOptions, Cluster, Resource};
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{Stage, Workload};
use crate::manifest::{Json, ObjectKey};
use crate::release::{Entry, State, marks, store};
use crate::stack::InstallId;

/// The dry runs of one install.
#[derive(Clone, Copy)]
pub(super) struct DryRun<'a> {
    pub cluster: &'a Cluster,
    pub install: &'a InstallId,
    pub options: Options,
    pub autoscalers: &'a Autoscalers,
    /// The time to stamp on pod templates, when the items are to be restarted.
    pub restart_at: Option<&'a str>,
}

/// What the server said to an update.
struct Answer {
    result: ApiResult<Applied>,
    /// Who holds the fields that it has to take by force.
    owner: Option<Owner>,
}

impl DryRun<'_> {
    /// Settles an item that the digests left as `Update`.
    pub async fn settle(&self, item: &mut Item, recorded: Option<&Entry>) -> ApiResult<()> {
        let (Some(live), Some(resource)) = (&item.live, &item.resource) else {
            return Ok(());
        };
        if live.is_terminating() {
            return Ok(());
        }

        let manager = item.manager(self.install);
        let circumstances = Circumstances {
            manager: &manager,
            same_manifest: compare::has_same_manifest(item, recorded),
            take_over: self.options.take_over,
            remove_additions: self.options.remove_additions,
            autoscaled: self.autoscalers.scale(&item.key, live),
            restart_at: self.restart_at,
        };
        item.update = Update::of(&item.object.value, live, circumstances);
        if compare::is_as_recorded(item, live, recorded)
            && self.has_nothing_to_take_back(item, live)
        {
            item.leave_unchanged();
            return Ok(());
        }

        let answer = self.ask(item, resource, live).await;
        let owner = self.owner_by_marks(item, live).await.or(answer.owner);
        self.decide(item, answer.result)?;
        if !self.options.take_over && item.action != Action::Unchanged {
            item.owner = owner;
        }
        Ok(())
    }

    fn has_nothing_to_take_back(&self, item: &Item, live: &Value) -> bool {
        let replicas = Workload(&item.manifest()).replicas();
        !self.options.take_over
            && self.restart_at.is_none()
            && !item.update.removes_fields()
            && (replicas.is_none() || replicas == Workload(live).replicas())
    }

    async fn ask(&self, item: &Item, resource: &Resource, live: &Value) -> Answer {
        let manifest = item.manifest();
        let manager = item.manager(self.install);
        let mut options = ApplyOptions {
            dry_run: true,
            force: false,
            manager: Some(&manager),
        };
        let mut result = self.cluster.apply(resource, &manifest, options).await;
        let conflict = result.as_ref().err().filter(|error| error.is_conflict());
        let owner = conflict.and_then(|conflict| owner_by_conflict(item, live, conflict));

        match &item.update.handover {
            // Only an apply finds unknown and repeated fields, and no handover mends those.
            Some(_) if result.as_ref().is_err_and(is_malformed) => {}
            Some(handover) => {
                let patch = handover.as_one_patch(live, &manifest);
                let (namespace, name) = (live.namespace(), live.name());
                result = self
                    .cluster
                    .dry_run_merge_patch(resource, namespace, name, &patch)
                    .await;
            }
            None if conflict.is_some() => {
                options.force = true;
                result = self.cluster.apply(resource, &manifest, options).await;
            }
            None => {}
        }

        let ignored = result
            .as_ref()
            .ok()
            .and_then(|applied| refusals::ignored_change(&manifest, &applied.live));
        Answer {
            result: ignored.map_or(result, Err),
            owner,
        }
    }

    fn decide(&self, item: &mut Item, result: ApiResult<Applied>) -> ApiResult<()> {
        let is_job = item.key.is("batch", "Job");
        let may_recreate = (is_job || self.options.recreate) && item.stage != Stage::Definitions;
        match result {
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) if may_recreate && refusals::needs_recreate(&error) => {
                item.action = Action::Recreate;
            }
            Err(error) => item.refusal = Some(error),
            Ok(applied) => {
                item.warnings = applied.warnings;
                self.accept(item, marks::content(&applied.live));
            }
        }
        Ok(())
    }

    fn accept(&self, item: &mut Item, merged: Value) {
        let Some(live) = &item.live else {
            return;
        };
        let additions = &mut item.update.additions;
        // An addition that equals the default has still to change hands.
        let removes_additions = self.options.remove_additions && !additions.is_empty();
        additions.retain(|addition| addition.path.get(&merged).is_some());

        let is_finished_job =
            item.key.is("batch", "Job") && readiness::of(live) == Readiness::Ready;
        if compare::has_failed(live) || (is_finished_job && merged.at("spec") != live.at("spec")) {
            item.action = Action::Recreate;
        } else if merged == marks::content(live) && !removes_additions {
            item.leave_unchanged();
        } else {
            item.merged = Some(merged);
        }
    }

    async fn owner_by_marks(&self, item: &Item, live: &Value) -> Option<Owner> {
        if item.object.is_shared() {
            return None;
        }
        let Some(other) = ownership::other_install(live, self.install) else {
            return ownership::by_marks(live, &item.object.value);
        };
        self.is_managed_by(&other, &item.key).await.then(|| Owner {
            name: format!("the hubwright install {other}"),
            sign: format!("{}={other}", marks::OWNER),
        })
    }

    async fn is_managed_by(&self, install: &InstallId, key: &ObjectKey) -> bool {
        match store::read(self.cluster, install).await {
            Ok(Some(record)) if record.state != State::Uninstalled => {
                let mut entries = record.objects.iter();
                entries.any(|entry| entry.key == *key && !entry.orphaned)
            }
            Ok(_) => false,
            // A record that cannot be read may still exist.
            Err(_) => true,
        }
    }
}

fn owner_by_conflict(item: &Item, live: &Value, conflict: &ApiError) -> Option<Owner> {
    let handover = item.update.handover.as_ref();
    ownership::by_conflict(conflict, |manager, field| {
        // Replicas are sent only when no autoscaler is left to set them.
        let was_autoscaler = field == ".spec.replicas" && ownership::has_scaled(live, manager);
        was_autoscaler || handover.is_some_and(|handover| handover.succeeds(manager))
    })
}

/// The server could not read the manifest, as opposed to finding the resulting object invalid.
fn is_malformed(error: &ApiError) -> bool {
    error.is_invalid() && error.code != 422
}
