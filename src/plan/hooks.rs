//! Whether Helm's hooks run. Each chart of a bundle decides for itself.
//!
//! A chart is a component, and its hooks and `crds/` are components named `CHART/...` around it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Action, Install, Item, Plan, Step, needs_recreate};
use crate::deletion::{self, KeepReason};
use crate::finding::{Finding, FindingId};
use crate::manifest::ObjectKey;
use crate::release::{ChartState, Entry, hook_digests};
use crate::stack::{HookEvent, chart_of};

impl Step {
    /// The component that this step is, or is a part of.
    pub fn chart(&self) -> &str {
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
        self.restore_what_hooks_replace();
        self.note_moved_charts();
    }

    /// A chart may have an object twice, such as a ServiceAccount that a hook needs before the release has it.
    fn restore_what_hooks_replace(&mut self) {
        let mut replaced = HashSet::new();
        for item in self.items_mut() {
            if item.entry.hook && item.action == Action::Recreate {
                replaced.insert(item.key.clone());
            } else if !item.entry.hook && replaced.contains(&item.key) {
                item.leave_unchanged();
                item.action = Action::Create;
            }
        }
    }

    /// The hooks that run after a step of a chart.
    pub fn hooks_after(&self, index: usize) -> impl Iterator<Item = &Step> {
        let mut steps = self.steps.iter().skip(index);
        let own = steps.next();
        steps.filter(move |later| {
            later.hook.is_some()
                && own.is_some_and(|own| own.is_of_chart(later))
                && later.changes_anything()
        })
    }

    /// Whether this run has read the component, and so knows its hooks.
    pub fn has_read(&self, install: usize, component: &str) -> bool {
        self.steps_of(install)
            .any(|step| step.component == component && step.skipped.is_none())
    }

    /// The charts that this run takes out of a bundle, and whose delete hooks are to run.
    pub fn leaving_charts(&self, install: usize) -> BTreeSet<&str> {
        let mut charts = self.pruned_charts(install);
        charts.retain(|chart| self.object_that_stays(install, chart).is_none());
        charts
    }

    /// The charts with delete hooks that are no longer components, and of which something is pruned.
    fn pruned_charts(&self, index: usize) -> BTreeSet<&str> {
        let Some(install) = self.installs.get(index).filter(|_| !self.options.no_hooks) else {
            return BTreeSet::new();
        };
        let Some(record) = &install.previous else {
            return BTreeSet::new();
        };
        let mut charts = pruned_components(install);
        charts.retain(|chart| {
            record.has_hooks(chart, &[HookEvent::PreDelete, HookEvent::PostDelete])
                && self.steps_of(index).all(|step| step.chart() != *chart)
        });
        charts
    }

    /// If another component or installer has one of its objects now, the chart has moved, and is not being removed.
    fn object_that_stays(&self, install: usize, chart: &str) -> Option<&ObjectKey> {
        let install = self.installs.get(install)?;
        let record = install.previous.as_ref()?;
        let taken = install.removal.kept.iter();
        let taken = taken.filter(|kept| matches!(kept.reason, KeepReason::ManagedBy(_)));
        let wanted = self.items().map(|item| &item.key);
        let wanted: HashSet<&ObjectKey> = wanted.chain(taken.map(|kept| &kept.key)).collect();
        record
            .objects
            .iter()
            .filter(|entry| entry.component == chart && !entry.key.is_crd())
            .map(|entry| &entry.key)
            .find(|key| wanted.contains(key))
    }

    fn note_moved_charts(&mut self) {
        for index in 0..self.installs.len() {
            let mut notes = Vec::new();
            for chart in self.pruned_charts(index) {
                if let Some(key) = self.object_that_stays(index, chart) {
                    let cause = format!(
                        "The delete hooks of {chart} are not run: it has left the bundle, but its {key} stays."
                    );
                    notes.push(Finding::note(FindingId::HookNotRun, cause).about(key.clone()));
                }
            }
            if let Some(install) = self.installs.get_mut(index) {
                install.add_findings(notes);
            }
        }
    }
}

/// The charts that change, and those that the last run did not finish.
fn charts_due(install: &Install, steps: &[&Step]) -> HashSet<String> {
    let Some(record) = &install.previous else {
        return steps.iter().map(|step| step.chart().to_owned()).collect();
    };

    let digests = hook_digests(&install.hooks);
    let has_other_input = install.chart.is_some()
        && (record.version != install.version || record.values != install.values);
    let changed = steps.iter().filter(|step| match step.hook {
        None => has_other_input || step.changes_anything(),
        Some(HookEvent::PreInstall | HookEvent::PostInstall) => true,
        Some(event) => {
            let key = event.of_chart(step.chart());
            let is_finished = match record.charts.get(step.chart()) {
                Some(state) => *state == ChartState::Deployed,
                None => record.state.succeeded(),
            };
            !is_finished || digests.get(&key) != record.hook_digests.get(&key)
        }
    });
    let changed = changed.map(|step| step.chart());
    let due = changed.chain(pruned_components(install));
    due.map(str::to_owned).collect()
}

fn pruned_components(install: &Install) -> BTreeSet<&str> {
    let recorded = install.previous.iter().flat_map(|record| &record.objects);
    let recorded: HashMap<&ObjectKey, &Entry> = recorded.map(|entry| (&entry.key, entry)).collect();
    install
        .removal
        .targets()
        .filter_map(|target| recorded.get(target.key()))
        .map(|entry| chart_of(&entry.component))
        .collect()
}

fn action_to_run(hook: &Item) -> Action {
    match hook.entry.uid {
        None => Action::Create,
        Some(_) if deletion::holds_data(&hook.key) => hook.action,
        Some(_) => Action::Recreate,
    }
}
