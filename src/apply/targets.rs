//! What a step waits for.

use super::Run;
use crate::failure::Result;
use crate::plan::{Action, Item, Step};
use crate::wait::{Known, Target, TargetBuilder};

impl Run<'_> {
    pub(super) async fn targets(&self, index: usize, step: &Step) -> Result<Vec<Target>> {
        let stack = self
            .plan
            .steps_of(step.install)
            .flat_map(|step| &step.items);
        // A later step's Service cannot be waited for here, as that step may be waiting for this one.
        let so_far = self.plan.steps.iter().take(index + 1);
        let so_far = so_far.flat_map(|step| &step.items);

        let mut builder = TargetBuilder::new(&step.ready, stack.map(|item| &item.object.value))
            .with_services(so_far.map(|item| &item.key));
        for item in &step.items {
            builder.add(&item.key, item.resource.as_ref(), known(step, item));
        }
        builder.build(self.cluster).await
    }
}

fn known<'a>(step: &Step, item: &'a Item) -> Known<'a> {
    let manifest = &item.object.value;
    match item.action {
        Action::Unchanged if item.entry.completed => Known::Finished,
        Action::Unchanged => Known::Applied(manifest),
        _ if step.hook.is_some() => Known::Hook(manifest),
        _ => Known::ToApply {
            manifest,
            live: item.live.as_ref(),
        },
    }
}
