//! The delete policies of Helm's hooks.

use futures::future::join_all;

use super::{Run, request_deletion};
use crate::deletion::{DeleteTarget, names, replace};
use crate::plan::{Item, Step};

impl Run<'_> {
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

        let cluster = self.cluster.for_cleanup(false);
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
