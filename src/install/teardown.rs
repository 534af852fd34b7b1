//! Deleting an install's objects, with each chart's delete hooks around its own.

use std::collections::HashSet;

use super::hooks;
use super::prune::carry_out;
use crate::cluster::Cluster;
use crate::deletion::Removal;
use crate::diagnose::Scope;
use crate::event::StepState;
use crate::failure::Result;
use crate::k8s::Stage;
use crate::manifest::ObjectKey;
use crate::release::{Entry, Lock, Record, Snapshot, StoredComponent};
use crate::stack::{ChartHooks, HookEvent, chart_of};
use crate::wait;

pub(super) const STEP: &str = "uninstall";

pub(super) struct Teardown<'a> {
    pub cluster: &'a Cluster,
    pub lock: &'a Lock,
    pub scope: &'a Scope,
    pub options: wait::Options,
    /// The record of an uninstall that is under way.
    pub record: &'a mut Record,
    /// What is yet to be deleted.
    pub remaining: Removal,
    /// Whether that record is stored. Until then, a hook that fails leaves the install as it was.
    pub has_begun: bool,
}

impl Teardown<'_> {
    /// `revision` has the charts whose hooks are to run. Those go one by one, the last first, and then all else.
    pub async fn run(mut self, revision: &Snapshot<'_>) -> Result<()> {
        for (index, chart) in revision.hooks.iter().enumerate().rev() {
            let charts_left = revision.hooks.iter().take(index + 1);
            let needed: HashSet<&str> = charts_left
                .flat_map(|chart| with_needs(&revision.components, &chart.component))
                .collect();
            let dependents = dependents(&revision.components, &chart.component);
            // Any other custom resource goes now too, in case this chart is its operator.
            self.delete(|entry| {
                let component = chart_of(&entry.component);
                dependents.contains(component)
                    || (Stage::of(&entry.key) == Stage::CustomResources
                        && !needed.contains(component))
            })
            .await?;

            self.run_hooks(chart, HookEvent::PreDelete).await?;
            self.delete(|entry| goes_with(entry, chart)).await?;
            self.run_hooks(chart, HookEvent::PostDelete).await?;
        }

        let rest = std::mem::take(&mut self.remaining);
        self.carry_out(&rest).await
    }

    async fn run_hooks(&mut self, chart: &ChartHooks, event: HookEvent) -> Result<()> {
        // An uninstall that is carried on has run some already, and what they need may be gone.
        let name = event.of_chart(&chart.component);
        if self.record.hooks_done.contains(&name) || chart.of_event(event).is_empty() {
            return Ok(());
        }
        let ran = hooks::run(self.cluster, self.lock, chart, event, self.options).await;
        ran.map_err(|failure| {
            let state = if self.has_begun {
                "The same command carries on from here."
            } else {
                "Nothing was deleted."
            };
            failure.fix(format!(
                "{state} To uninstall without the chart's hooks, add --no-hooks."
            ))
        })?;

        self.record.hooks_done.push(name);
        self.save().await
    }

    async fn delete(&mut self, is_due: impl Fn(&Entry) -> bool) -> Result<()> {
        let due = self.record.objects.iter().filter(|entry| is_due(entry));
        let due: HashSet<&ObjectKey> = due.map(|entry| &entry.key).collect();
        let mut part = Removal::default();
        for phase in &mut self.remaining.phases {
            let targets = phase.extract_if(.., |target| due.contains(target.key()));
            part.phases.push(targets.collect());
        }
        if part.targets().next().is_none() {
            return Ok(());
        }
        part.detachments = std::mem::take(&mut self.remaining.detachments);
        self.carry_out(&part).await
    }

    async fn carry_out(&mut self, part: &Removal) -> Result<()> {
        if !self.has_begun {
            self.save().await?;
        }
        let events = self.cluster.events();
        events.step(STEP, StepState::Running, "starting");
        carry_out(
            self.cluster,
            STEP,
            self.lock,
            part,
            self.scope,
            self.options,
        )
        .await
    }

    async fn save(&mut self) -> Result<()> {
        self.lock.save(self.cluster, self.record).await?;
        self.has_begun = true;
        Ok(())
    }
}

/// Helm leaves install hooks in place, so a post-delete hook may use their accounts and Secrets. Those go last.
fn goes_with(entry: &Entry, chart: &ChartHooks) -> bool {
    if entry.hook {
        chart_of(&entry.component) == chart.component && Stage::of(&entry.key) >= Stage::Workloads
    } else {
        entry.component == chart.component
    }
}

/// A component and all that it needs, at any depth. Each is listed after its needs.
fn with_needs<'a>(components: &'a [StoredComponent<'_>], name: &'a str) -> HashSet<&'a str> {
    let mut found = HashSet::from([name]);
    for component in components.iter().rev() {
        if found.contains(component.name.as_str()) {
            found.extend(component.needs.iter().map(String::as_str));
        }
    }
    found
}

/// The components that need this one, at any depth.
fn dependents<'a>(components: &'a [StoredComponent<'_>], name: &str) -> HashSet<&'a str> {
    let mut found = HashSet::new();
    for component in components {
        let mut needs = component.needs.iter();
        if needs.any(|need| need == name || found.contains(need.as_str())) {
            found.insert(component.name.as_str());
        }
    }
    found
}
