//! Whether Helm's hooks run. Each chart of a bundle decides for itself.
//!
//! A chart is a component, and its hooks and `crds/` are components named `CHART/...` around it.

use std::collections::{HashMap, HashSet};

use super::{Action, Install, Item, Plan, Step, needs_recreate};
use crate::deletion;
use crate::manifest::ObjectKey;
use crate::release::Entry;

impl Step {
    /// The component that this step is, or is a part of.
    fn chart(&self) -> &str {
        chart_of(&self.component)
    }

    /// Whether both are parts of one chart.
    pub fn is_of_chart(&self, other: &Self) -> bool {
        self.install == other.install && self.chart() == other.chart()
    }

    /// Whether this run writes any of its objects.
    pub fn changes_anything(&self) -> bool {
        self.items
            .iter()
            .any(|item| item.action != Action::Unchanged)
    }
}

fn chart_of(component: &str) -> &str {
    component.split('/').next().unwrap_or(component)
}

impl Plan {
    pub(super) fn decide_hooks(&mut self) {
        for (index, install) in self.installs.iter().enumerate() {
            let due = charts_due(install, &self.steps_of(index).collect::<Vec<_>>());
            let hooks = self
                .steps
                .iter_mut()
                .filter(|step| step.install == index && step.hook.is_some());
            for step in hooks {
                let runs = due.contains(step.chart()) && !self.options.no_hooks;
                if self.options.no_hooks {
                    step.skipped = Some("--no-hooks".to_owned());
                }
                for item in &mut step.items {
                    item.refusal.take_if(|refusal| needs_recreate(refusal));
                    item.action = if runs {
                        action_to_run(item)
                    } else {
                        Action::Unchanged
                    };
                }
            }
        }
    }

    /// The hooks that run after a step of a chart, the last one first.
    pub fn hooks_after(&self, index: usize) -> impl Iterator<Item = &Step> {
        let mut steps = self.steps.iter().skip(index);
        let own = steps.next();
        steps.rev().filter(move |later| {
            later.hook.is_some()
                && own.is_some_and(|own| own.is_of_chart(later))
                && later.changes_anything()
        })
    }
}

/// The charts that change, or all of them if the last run did not finish.
fn charts_due(install: &Install, steps: &[&Step]) -> HashSet<String> {
    let Some(record) = install
        .previous
        .as_ref()
        .filter(|record| record.state.succeeded())
    else {
        return steps.iter().map(|step| step.chart().to_owned()).collect();
    };
    let recorded: HashMap<&ObjectKey, &Entry> = record
        .objects
        .iter()
        .map(|entry| (&entry.key, entry))
        .collect();

    let changed = steps
        .iter()
        .filter(|step| step.hook.is_none() && step.changes_anything());
    let mut due: HashSet<&str> = changed.map(|step| step.chart()).collect();
    let pruned = install
        .removal
        .targets()
        .filter_map(|target| recorded.get(target.key()));
    due.extend(pruned.map(|entry| chart_of(&entry.component)));

    // A first install records no upgrade hook. After it, other input that changed no object must be for a hook.
    let has_other_input = record.values != install.values || record.version != install.version;
    let unrecorded_is_new = record.history.len() > 1 || (has_other_input && due.is_empty());
    for step in steps.iter().filter(|step| step.hook.is_some()) {
        let has_changed = step.items.iter().any(|hook| match recorded.get(&hook.key) {
            Some(entry) => entry.applied_hash != hook.entry.applied_hash,
            None => unrecorded_is_new,
        });
        if has_changed {
            due.insert(step.chart());
        }
    }
    due.into_iter().map(str::to_owned).collect()
}

fn action_to_run(hook: &Item) -> Action {
    match hook.entry.uid {
        None => Action::Create,
        Some(_) if deletion::holds_data(&hook.key) => hook.action,
        Some(_) => Action::Recreate,
    }
}
