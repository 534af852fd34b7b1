//! What in a stack may make, once it runs, something that the cluster lacks now.

use crate::cluster::Resource;
use crate::plan::{Item, Stage, Step};
use crate::preflight::context::CheckContext;

/// Why an object of this kind may exist by the time that a step needs it.
pub(super) fn made_earlier(
    context: &CheckContext<'_>,
    step: &Step,
    kind: &Resource,
) -> Option<String> {
    let pods_may_make_it = context.shipped.may_create(kind);
    let maker = context.shipped.before(step).into_iter().find(|earlier| {
        earlier.items.iter().any(|item| {
            item.stage == Stage::CustomResources
                || (pods_may_make_it && item.stage == Stage::Workloads)
        })
    })?;
    Some(format!("The earlier component {} may make it.", maker.name))
}

/// The custom resources of a step that some operator will act on.
pub(super) fn served_custom_resources(step: &Step) -> impl Iterator<Item = &Item> {
    let items = step.items.iter();
    items.filter(|item| item.stage == Stage::CustomResources && item.resource.is_some())
}
