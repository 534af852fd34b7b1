//! What follows Helm's hooks: the waits that were put off for them, and their delete policies.

use futures::future::join_all;
use tokio::sync::watch;

use super::{Run, request_deletion};
use crate::deletion::{DeleteTarget, names, replace};
use crate::failure::Result;
use crate::manifest::ObjectKey;
use crate::plan::{Item, Stage, Step};
use crate::wait::{Applying, Known, ObjectStatus, TargetBuilder, Wait};

/// Whether a later hook may be what makes this object ready, as by giving a webhook its CA.
pub(super) fn may_await_a_hook(key: &ObjectKey) -> bool {
    Stage::of(key) >= Stage::Extensions
}

impl Run<'_> {
    /// If this is a chart's last hook, waits for those of the chart's objects that were not waited for before it.
    pub(super) async fn wait_after_hook(&self, hook: &Step) -> Result<Vec<ObjectStatus>> {
        let mut statuses = Vec::new();
        if hook.hook.is_none() {
            return Ok(statuses);
        }
        for (index, step) in self.plan.steps.iter().enumerate() {
            let is_last = self
                .plan
                .hooks_after(index)
                .next()
                .is_some_and(|last| last.name == hook.name);
            if is_last && step.hook.is_none() && self.waits_for(step) {
                statuses.extend(self.wait_for_the_rest(step, &hook.name).await?);
            }
        }
        Ok(statuses)
    }

    async fn wait_for_the_rest(&self, step: &Step, under: &str) -> Result<Vec<ObjectStatus>> {
        let stack = self.plan.items().map(|item| &item.object.value);
        let mut builder = TargetBuilder::new(&step.ready, stack)
            .with_services(step.items.iter().map(|item| &item.key));
        for item in step.items.iter().filter(|item| may_await_a_hook(&item.key)) {
            builder.add(
                &item.key,
                item.resource.as_ref(),
                Known::Applied(&item.object.value),
            );
        }
        let mut targets = builder.build(self.cluster).await?;
        targets.retain(|target| may_await_a_hook(&target.key));

        let (_nothing_to_apply, applying) = watch::channel(Applying::default());
        let mut wait = Wait::open(
            self.cluster,
            under,
            targets,
            self.scope,
            self.options.waiting,
        )
        .await;
        wait.follow(applying).await
    }

    /// Runs only at the end, since one hook may use another's ServiceAccount.
    pub(super) async fn delete_hooks(&self) {
        let due = self
            .plan
            .steps
            .iter()
            .filter(|step| self.is_deletion_due(step));
        let targets: Vec<DeleteTarget> = due
            .flat_map(|step| &step.items)
            .filter_map(|item| self.finished_hook(item))
            .collect();

        let cluster = self.cluster.for_cleanup();
        cluster
            .events()
            .say(&names::of_targets("deleting", &targets));
        // One that stays is in the record, and the next run replaces it.
        join_all(
            targets
                .iter()
                .map(|target| request_deletion(&cluster, target)),
        )
        .await;
    }

    fn is_deletion_due(&self, step: &Step) -> bool {
        match step.hook {
            Some(hook) if self.results.is_done(step) => hook.delete_on_success,
            Some(hook) => hook.delete_on_failure,
            None => false,
        }
    }

    fn finished_hook(&self, item: &Item) -> Option<DeleteTarget> {
        let uid = self.results.written_uid(&item.key)?;
        replace::finished_hook(item.resource.as_ref()?, &item.key, &uid)
    }
}
