//! What an install's record says at each point of a run.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::apply::ApplyResults;
use crate::deletion::{KeepReason, Kept, Removal};
use crate::k8s::readiness::rule_is_for;
use crate::manifest::ObjectKey;
use crate::plan::{Install, Plan, Step};
use crate::release::{ChartState, Entry, Record, Revision, State, hook_digests, marks};
use crate::stack::{ChartInfo, Provenance, ReadyRule, SourceForm, chart_of};

/// One install of a plan.
#[derive(Clone, Copy)]
pub(super) struct Recorder<'a> {
    pub plan: &'a Plan,
    pub index: usize,
    pub install: &'a Install,
}

impl<'a> Recorder<'a> {
    pub fn all(plan: &'a Plan) -> impl Iterator<Item = Self> {
        plan.installs
            .iter()
            .enumerate()
            .map(move |(index, install)| Self {
                plan,
                index,
                install,
            })
    }

    /// The record of a run that is under way. It lists all that the run may make, and all that is yet to be pruned.
    pub fn unfinished(
        self,
        results: &ApplyResults,
        history: &[Revision],
        now: Timestamp,
    ) -> Record {
        let install = self.install;
        Record {
            id: install.id.clone(),
            version: install.version.clone(),
            source: install.source.clone(),
            state: State::Installing,
            ever_succeeded: install
                .previous
                .as_ref()
                .is_some_and(|record| record.ever_succeeded),
            updated: now,
            values: self.values_until_success(),
            objects: self.entries(results),
            ready: self.ready_rules(),
            provenance: self.provenance(),
            chart: install.chart.clone().map(|chart| ChartInfo {
                contents: Default::default(),
                ..chart
            }),
            charts: self.chart_states(results),
            hook_digests: self.hook_digests(),
            hooks_done: Vec::new(),
            history: history.to_vec(),
        }
    }

    /// A chart that is installed by itself has the state of its record.
    fn chart_states(self, results: &ApplyResults) -> BTreeMap<String, ChartState> {
        if self.install.chart.is_some() {
            return BTreeMap::new();
        }
        let previous = self.install.previous.as_ref();
        let mut states = previous.map(|it| it.charts.clone()).unwrap_or_default();
        let charts = self.install.hooks.iter().map(|chart| &chart.component);
        for chart in charts.filter(|chart| self.plan.has_read(self.index, chart)) {
            let steps = self.plan.steps_of(self.index);
            let steps: Vec<&Step> = steps.filter(|step| step.chart() == chart).collect();
            let before = previous.map_or(ChartState::NotInstalled, |it| it.chart_state(chart));
            let state = if steps.iter().all(|step| results.is_done(step)) {
                ChartState::Deployed
            } else if before == ChartState::Deployed && steps.iter().any(|it| it.changes_anything())
            {
                ChartState::UpgradeUnfinished
            } else {
                before
            };
            states.insert(chart.clone(), state);
        }
        states
    }

    /// Those of a chart that this run has not read stay as they are.
    pub fn hook_digests(self) -> BTreeMap<String, String> {
        let previous = self.install.previous.as_ref();
        let mut digests = previous
            .map(|it| it.hook_digests.clone())
            .unwrap_or_default();
        digests.retain(|key, _| !self.plan.has_read(self.index, chart_of(key)));
        digests.extend(hook_digests(&self.install.hooks));
        digests
    }

    fn entries(self, results: &ApplyResults) -> Vec<Entry> {
        let install = self.install;
        let items = self.plan.steps_of(self.index).flat_map(|step| &step.items);
        let leftovers = self
            .plan
            .leftovers(self.index)
            .into_iter()
            .map(|(entry, _)| entry.clone());
        let mut objects: Vec<Entry> = items
            .map(|item| Entry {
                helm: install.chart.is_some()
                    && marks::is_of_helm_release(&item.object.value, &install.id),
                ..results.entry(item)
            })
            .chain(leftovers)
            .collect();
        // The PVCs that a StatefulSet made can be found only while it exists.
        objects.extend(
            install
                .removal
                .kept
                .iter()
                .filter(|kept| kept.reason == KeepReason::Data)
                .map(orphan),
        );
        // One of the chart's own objects may be a hook as well.
        let own = objects.iter().filter(|entry| !entry.hook);
        let own: HashSet<ObjectKey> = own.map(|entry| entry.key.clone()).collect();
        objects.retain(|entry| !entry.hook || !own.contains(&entry.key));

        let mut listed = HashSet::new();
        objects.retain(|entry| listed.insert(entry.key.clone()));
        objects
    }

    /// Takes what has been pruned out of the record, and marks what was kept.
    pub fn after_pruning(self, record: &mut Record, pruned: &Removal) {
        let departed: HashSet<&ObjectKey> = self
            .plan
            .departed(self.index)
            .map(|entry| &entry.key)
            .collect();
        let kept: HashMap<&ObjectKey, &KeepReason> = pruned
            .kept
            .iter()
            .map(|kept| (&kept.key, &kept.reason))
            .collect();

        record.objects.retain_mut(|entry| {
            if !departed.contains(&entry.key) {
                return true;
            }
            let reason = kept
                .get(&entry.key)
                .or_else(|| kept.get(&entry.key.without_namespace()));
            let Some(reason) = reason.filter(|reason| !reason.releases()) else {
                return false;
            };
            entry.orphaned = !reason.is_for_now();
            true
        });
        self.forget_pruned_charts(record);
        if pruned
            .kept
            .iter()
            .all(|kept| !matches!(kept.reason, KeepReason::PartlyRead(_)))
            && !self.install.reading.narrowed
        {
            record.provenance = Some(self.install.reading.provenance.clone());
        }
    }

    /// If such a chart comes back, it is installed anew.
    fn forget_pruned_charts(self, record: &mut Record) {
        let mut gone: Vec<String> = record.charts.keys().cloned().collect();
        gone.retain(|chart| {
            let mut steps = self.plan.steps_of(self.index);
            !record.has_component(chart) && steps.all(|step| step.chart() != chart)
        });
        for chart in gone {
            record.charts.insert(chart, ChartState::NotInstalled);
        }
    }

    /// The objects that stay part of the install, although this run has no manifest for them.
    pub fn unread(self) -> HashSet<&'a ObjectKey> {
        let leftovers = self.plan.leftovers(self.index).into_iter();
        let skipped =
            leftovers.filter(|(entry, has_left)| !has_left && !entry.hook && !entry.orphaned);
        let held = self
            .install
            .removal
            .kept
            .iter()
            .filter(|kept| matches!(kept.reason, KeepReason::PartlyRead(_)));
        skipped
            .map(|(entry, _)| &entry.key)
            .chain(held.map(|kept| &kept.key))
            .collect()
    }

    /// What an upgrade sets counts only once it has succeeded. What it generates may be in use at once.
    fn values_until_success(self) -> BTreeMap<String, Value> {
        let install = self.install;
        let Some(previous) = install
            .previous
            .as_ref()
            .filter(|record| record.ever_succeeded)
        else {
            return install.values.clone();
        };
        let mut values = previous.values.clone();
        crate::render::keep_generated(&mut values, &install.values);
        values
    }

    /// Until a run has read the whole source and pruned, the record has objects from earlier readings too.
    pub fn provenance(self) -> Option<Provenance> {
        let mut provenance = self.install.reading.provenance.clone();
        let Some(previous) = &self.install.previous else {
            return Some(provenance);
        };

        let earlier = previous.provenance.as_ref()?;
        provenance.location.clone_from(&earlier.location);
        provenance.recursive |= earlier.recursive;
        if earlier.form != SourceForm::Manifests {
            provenance.form = earlier.form;
        }
        for (name, count) in &earlier.files {
            let most = provenance.files.entry(name.clone()).or_default();
            *most = (*most).max(*count);
        }
        Some(provenance)
    }

    /// A skipped component's rules are known only from the record.
    fn ready_rules(self) -> Vec<ReadyRule> {
        let own: Vec<ReadyRule> = self
            .plan
            .steps_of(self.index)
            .flat_map(named_rules)
            .collect();
        let mut rules = Vec::new();
        if self
            .plan
            .steps_of(self.index)
            .any(|step| step.skipped.is_some())
        {
            let recorded = self
                .install
                .previous
                .iter()
                .flat_map(|record| &record.ready);
            rules.extend(recorded.filter(|rule| !own.contains(rule)).cloned());
        }
        rules.extend(own);
        rules
    }
}

/// A rule with no name is for the objects of one component, which the record's single list could not tell.
fn named_rules(step: &Step) -> Vec<ReadyRule> {
    let (mut rules, for_kinds): (Vec<ReadyRule>, Vec<ReadyRule>) = step
        .ready
        .iter()
        .cloned()
        .partition(|rule| rule.name.is_some());
    for key in step.items.iter().map(|item| &item.key) {
        let has_own_rule = step
            .ready
            .iter()
            .any(|rule| rule.name.is_some() && rule_is_for(rule, key));
        if let (Some(rule), false) = (
            for_kinds.iter().rfind(|rule| rule_is_for(rule, key)),
            has_own_rule,
        ) {
            let group = Some(key.group.clone());
            rules.push(ReadyRule {
                group,
                name: Some(key.name.clone()),
                namespace: key.namespace.clone(),
                ..rule.clone()
            });
        }
    }
    rules
}

/// The entry for an object that is kept, although no manifest names it.
pub(super) fn orphan(kept: &Kept) -> Entry {
    Entry {
        uid: Some(kept.uid.clone()),
        orphaned: true,
        ..Entry::new(kept.key.clone(), "")
    }
}
