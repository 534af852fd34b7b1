//! What surrounds Helm's hooks: their delete policies, and the waits that are put off until they have run.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::{join_all, pending};
use tokio::sync::watch;
use tokio::time::sleep;

use super::Run;
use super::write::delete_and_await;
use crate::deletion::{DeleteTarget, names, replace};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::k8s::Workload;
use crate::manifest::{Json, ObjectKey};
use crate::plan::{Item, Stage, Step};
use crate::stack::{Hook, HookEvent};
use crate::wait::{Applying, Known, ObjectStatus, Target, TargetBuilder, Wait};

/// How long a post hook waits for an object that pods lack, before it is taken to be what makes that.
const REFERENCE_PATIENCE: Duration = Duration::from_secs(10);
/// How long after that it waits for the workloads, unless `--wait` was given. They may be waiting for it.
const WORKLOAD_PATIENCE: Duration = Duration::from_secs(20);

impl Run<'_> {
    /// Leaves only the targets that the chart's next hook may wait for. The others are waited for after its last.
    pub(super) fn put_off_for_hooks(&self, index: usize, step: &Step, targets: &mut Vec<Target>) {
        if let Some(event) = step.hook {
            let is_lasting = !matches!(
                event,
                HookEvent::PreDelete | HookEvent::PostDelete | HookEvent::Test
            );
            for item in &step.items {
                let hook = Hook(&item.object.value);
                if hook.runs_to_completion() {
                    continue;
                }
                targets.retain(|target| target.key != item.key);
                if is_lasting && !hook.is_deleted_on_success() {
                    self.results.put_off(step, &item.key);
                }
            }
        } else if self.plan.hooks_after(index).next().is_some() {
            // A hook may be what makes these ready, as by giving a webhook its CA.
            let late = targets.extract_if(.., |target| Stage::of(&target.key) >= Stage::Extensions);
            for target in late {
                self.results.put_off(step, &target.key);
            }
        }
    }

    /// Returns if the chart's post hooks should start although this step is not ready.
    pub(super) async fn hooks_are_held_back(
        &self,
        index: usize,
        step: &Step,
        mut applying: watch::Receiver<Applying>,
    ) {
        let hooks = self.plan.hooks_after(index).flat_map(|hook| &hook.items);
        let hooks: HashSet<&ObjectKey> = hooks.map(|item| &item.key).collect();
        let must_finish = !step.accepts.is_empty() || step.items.iter().any(deletes_itself);
        if step.hook.is_some() || hooks.is_empty() || must_finish {
            return pending().await;
        }
        let _ = applying.wait_for(|applying| applying.remaining == 0).await;

        let lacking = self.absent(self.unshipped_references(step)).await;
        if lacking.iter().any(|key| hooks.contains(key)) {
            return;
        }
        sleep(REFERENCE_PATIENCE).await;
        let has_operator = step
            .items
            .iter()
            .any(|item| item.stage == Stage::CustomResources);
        if !has_operator && !self.absent(lacking).await.is_empty() {
            return;
        }
        if self.options.ready_before_hooks {
            return pending().await;
        }
        sleep(WORKLOAD_PATIENCE).await;
    }

    /// What the step's pods cannot start without, and the step does not have.
    fn unshipped_references(&self, step: &Step) -> HashSet<ObjectKey> {
        let mut keys = HashSet::new();
        for item in step.items.iter().filter(|it| it.key.kind != "CronJob") {
            let Some(workload) = Workload::of(&item.object.value) else {
                continue;
            };
            let namespace = item.key.namespace.as_deref();
            for reference in workload.template().references() {
                if !reference.optional {
                    keys.insert(ObjectKey::new(
                        "",
                        reference.kind,
                        namespace,
                        reference.name,
                    ));
                }
            }
        }
        for item in &step.items {
            keys.remove(&item.key);
        }
        keys.retain(|key| (&*key.kind, &*key.name) != ("ServiceAccount", "default"));
        keys
    }

    /// Those that are surely not there.
    async fn absent(&self, keys: HashSet<ObjectKey>) -> HashSet<ObjectKey> {
        let mut absent = HashSet::new();
        let Ok(discovery) = self.cluster.discovery().await else {
            return absent;
        };
        for key in keys {
            if let Some(resource) = discovery.preferred(&key.group, &key.kind)
                && let Ok(None) = self
                    .cluster
                    .get(resource, key.namespace.as_deref(), &key.name)
                    .await
            {
                absent.insert(key);
            }
        }
        absent
    }

    /// If this is the last step of its chart to run, waits for all that was put off.
    pub(super) async fn wait_for_the_rest(
        &self,
        index: usize,
        last: &Step,
    ) -> Result<Vec<ObjectStatus>> {
        let mut later = self.plan.steps.iter().skip(index + 1);
        let is_last = !later
            .any(|step| step.is_of_chart(last) && (step.hook.is_none() || step.changes_anything()));
        if !is_last || !self.waits_for_chart(last) {
            return Ok(Vec::new());
        }

        let mut targets = Vec::new();
        for step in self.plan.steps.iter().filter(|it| it.is_of_chart(last)) {
            targets.extend(self.targets_put_off(step).await?);
        }
        let mut seen = HashSet::new();
        targets.retain(|target| seen.insert(target.key.clone()));
        if targets.is_empty() {
            return Ok(Vec::new());
        }

        let (_nothing_to_apply, applying) = watch::channel(Applying::default());
        let waiting = self.options.waiting;
        let mut wait = Wait::open(self.cluster, &last.name, targets, self.scope, waiting).await;
        let statuses = wait.follow(applying).await?;
        self.note_complete_jobs(&statuses);
        Ok(statuses)
    }

    async fn targets_put_off(&self, step: &Step) -> Result<Vec<Target>> {
        let put_off = self.results.take_put_off(step);
        if put_off.is_empty() {
            return Ok(Vec::new());
        }
        let stack = self.plan.items().map(|item| &item.object.value);
        let chart = self.plan.steps.iter().filter(|it| it.is_of_chart(step));
        let mut builder = TargetBuilder::new(&step.ready, stack)
            .with_services(chart.flat_map(|it| &it.items).map(|item| &item.key));
        for item in &step.items {
            let known = if put_off.contains(&item.key) {
                Known::Applied(&item.object.value)
            } else {
                Known::Finished
            };
            builder.add(&item.key, item.resource.as_ref(), known);
        }
        let mut targets = builder.build(self.cluster).await?;
        targets.retain(|target| put_off.contains(&target.key));
        Ok(targets)
    }

    /// Carries out `hook-succeeded` once the event's last hook is done, since one may use another's ServiceAccount.
    pub(super) async fn delete_hooks_after_success(&self, index: usize, step: &Step) {
        let mut later = self.plan.hooks_after(index);
        if step.hook.is_some() && !later.any(|later| later.hook == step.hook) {
            let hooks = self.hooks_of_event(step, index + 1);
            self.delete_hooks(hooks.filter(|it| Hook(&it.object.value).is_deleted_on_success()))
                .await;
        }
    }

    /// Carries out `hook-failed` for this step, and `hook-succeeded` for those of its event before it.
    pub(super) async fn delete_hooks_after_failure(&self, index: usize, step: &Step) {
        // After a signal, the hook has not failed and may yet finish.
        if step.hook.is_none() || self.cluster.deadline().is_interrupted() {
            return;
        }
        let failed = step.items.iter();
        let failed = failed.filter(|it| Hook(&it.object.value).is_deleted_on_failure());
        let earlier = self.hooks_of_event(step, index);
        let earlier = earlier.filter(|it| Hook(&it.object.value).is_deleted_on_success());
        self.delete_hooks(failed.chain(earlier)).await;
    }

    /// The hooks of this step's chart and event, among the plan's first `count` steps.
    fn hooks_of_event(&self, step: &Step, count: usize) -> impl Iterator<Item = &Item> {
        let steps = self.plan.steps.iter().take(count);
        steps
            .filter(|other| other.is_of_chart(step) && other.hook == step.hook)
            .flat_map(|step| &step.items)
    }

    async fn delete_hooks(&self, hooks: impl Iterator<Item = &Item>) {
        let targets: Vec<DeleteTarget> = hooks.filter_map(|it| self.finished_hook(it)).collect();
        let cluster = self.cluster.for_finishing();
        let events = cluster.events();
        events.say(&names::of_targets("deleting", &targets));

        let deletions = targets.iter().map(async |target| {
            if let Err(error) = delete_and_await(&cluster, target).await {
                let key = target.key();
                let cause = format!("The hook {} has finished, but is not gone.", key.located());
                let finding = Finding::may_heal(FindingId::RequestRefused, cause)
                    .about(key.clone())
                    .evidence(crate::redact::scrub_quotation(&error.message));
                events.notice(finding);
            }
        });
        join_all(deletions).await;
    }

    fn finished_hook(&self, item: &Item) -> Option<DeleteTarget> {
        let uid = self.results.written_uid(&item.key)?;
        replace::finished_hook(item.resource.as_ref()?, &item.key, &uid)
    }
}

/// Such a Job must be watched without a break, or its end is missed.
fn deletes_itself(item: &Item) -> bool {
    item.key.is("batch", "Job")
        && item
            .object
            .value
            .int("spec.ttlSecondsAfterFinished")
            .is_some()
}
