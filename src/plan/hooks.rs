//! Whether Helm's hooks run.

use super::{Action, Item, Plan, needs_recreate};
use crate::deletion;
use crate::release::State;

impl Plan {
    /// Hooks run whenever their install changes, or did not finish last time.
    pub(super) fn decide_hooks(&mut self) {
        let due: Vec<bool> = (0..self.installs.len())
            .map(|index| self.hooks_are_due(index))
            .collect();
        for step in self.steps.iter_mut().filter(|step| step.hook.is_some()) {
            for item in &mut step.items {
                item.refusal.take_if(|refusal| needs_recreate(refusal));
                item.action = match due.get(step.install) {
                    Some(true) => action_to_run(item),
                    _ => Action::Unchanged,
                };
            }
        }
    }

    fn hooks_are_due(&self, index: usize) -> bool {
        let Some(install) = self.installs.get(index) else {
            return false;
        };
        let last_state = install.previous.as_ref().map(|record| record.state);
        let ordinary = self.steps_of(index).filter(|step| step.hook.is_none());

        !matches!(last_state, Some(State::Ready | State::Applied))
            || install.removal.targets().next().is_some()
            || ordinary
                .flat_map(|step| &step.items)
                .any(|item| item.action != Action::Unchanged)
    }
}

fn action_to_run(hook: &Item) -> Action {
    match hook.entry.uid {
        None => Action::Create,
        Some(_) if deletion::holds_data(&hook.key) => hook.action,
        Some(_) => Action::Recreate,
    }
}
