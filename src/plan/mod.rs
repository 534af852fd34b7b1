//! Objects, the cluster's state and the record to steps, as data. Preflight, diff and install share it.

mod arrange;
mod autoscalers;
mod compare;
mod diff_live;
mod dry_run;
mod fields;
mod helm;
mod hooks;
mod item;
mod normalize;
mod notices;
pub(crate) mod ownership;
mod read_live;
mod refusals;
pub(crate) mod removal;
mod restart;
mod scopes;
mod update;

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Mutex;

use serde_json::Value;

pub(crate) use crate::k8s::Stage;
pub(crate) use item::{Action, Item};
pub(crate) use read_live::read_live;
pub(crate) use refusals::needs_recreate;
pub(crate) use scopes::Scopes;

use crate::cluster::Cluster;
use crate::deletion::{Detachment, Removal};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::ObjectKey;
use crate::release::{Entry, Record};
use crate::stack::{HookEvent, ReadyRule, Stack};

#[derive(Default)]
pub(crate) struct Plan {
    /// The stacks that are used come first, and the one that was asked for last.
    pub installs: Vec<Install>,
    /// Each comes after all that it needs.
    pub steps: Vec<Step>,
    /// Why the run would destroy something that it was not asked to. No `--skip-check` sets these aside.
    pub refusals: Vec<Finding>,
    /// To be done first, so that no PVC goes with an object that is made anew.
    pub detachments: Vec<Detachment>,
    /// The workloads whose pods would go on with configuration that this run changes.
    stale_workloads: Vec<restart::StaleWorkload>,
    /// The server's warnings that the user has seen. It repeats them in each dry run and in the write.
    warned: Mutex<HashSet<(ObjectKey, String)>>,
    options: Options,
}

/// A stack and its state in the cluster. It reads as its stack: `install.id`, `install.values`.
pub(crate) struct Install {
    /// Without its components, which have become steps.
    pub stack: Stack,
    /// Whether the install's namespace is absent. It is made before anything else, to hold the record.
    pub namespace_is_new: bool,
    /// The record as it was when the plan was made.
    pub previous: Option<Record>,
    /// What has left the source, and what becomes of it.
    pub removal: Removal,
}

impl Deref for Install {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

/// One component of one install.
pub(crate) struct Step {
    /// Unique in the plan; a used stack's steps carry its name.
    pub name: String,
    pub component: String,
    /// An index into `Plan::installs`.
    pub install: usize,
    /// Indexes into `Plan::steps`.
    pub needs: Vec<usize>,
    /// In the order of their stages.
    pub items: Vec<Item>,
    pub ready: Vec<ReadyRule>,
    pub accepts: Vec<Value>,
    pub hook: Option<HookEvent>,
    pub skipped: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// Take objects and fields from the installer that manages them.
    pub take_over: bool,
    /// Delete and make anew what cannot be changed in place.
    pub recreate: bool,
    /// With --recreate: make PVCs and volumes anew too, and lose their data.
    pub purge: bool,
    /// Delete what is missing from the source even if the source seems incomplete.
    pub prune: bool,
    /// Replace a generated secret of which the cluster has the only copy.
    pub replace_secrets: bool,
    /// Remove the fields that were added by hand, as with kubectl edit.
    pub remove_additions: bool,
    /// Restart the workloads whose pods would not see a changed ConfigMap or Secret.
    pub restart: bool,
    /// Run none of a chart's hooks.
    pub no_hooks: bool,
}

impl Plan {
    /// Reads the cluster and writes nothing.
    pub async fn build(cluster: &Cluster, stack: Stack, options: Options) -> Result<Self> {
        let mut plan = Self {
            options,
            ..Self::arranged(cluster, stack).await?
        };
        plan.diff_live(cluster).await?;
        for notice in plan.notices() {
            cluster.events().notice(notice);
        }
        Ok(plan)
    }

    /// The steps and their objects, not yet compared with anything.
    pub async fn arranged(cluster: &Cluster, stack: Stack) -> Result<Self> {
        arrange::arrange(stack, &*cluster.discovery().await?)
    }

    /// Fails if the run would destroy something that it was not asked to.
    pub fn check_safety(&self) -> Result<()> {
        if self.refusals.is_empty() {
            return Ok(());
        }
        let failure = Failure::new(Exit::Refused, "Refused. Nothing was changed.");
        Err(failure.findings(self.refusals.clone()))
    }

    /// Whether this object is deleted before anything is applied.
    pub fn goes_early(&self, key: &ObjectKey) -> bool {
        let mut early = self
            .installs
            .iter()
            .flat_map(|install| &install.removal.early);
        early.any(|target| target.key() == key)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.steps.iter().flat_map(|step| &step.items)
    }

    fn items_mut(&mut self) -> impl Iterator<Item = &mut Item> {
        self.steps.iter_mut().flat_map(|step| &mut step.items)
    }

    pub fn steps_of(&self, install: usize) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .filter(move |step| step.install == install)
    }

    /// The record's entries that no item stands for, each with whether it has left the source. The others belong to
    /// a skipped component or a hook.
    pub fn leftovers(&self, install: usize) -> Vec<(&Entry, bool)> {
        let planned: HashSet<_> = self
            .steps_of(install)
            .flat_map(|step| &step.items)
            .map(|item| &item.key)
            .collect();
        let skipped: HashSet<&str> = self
            .steps_of(install)
            .filter(|step| step.skipped.is_some())
            .map(|step| step.component.as_str())
            .collect();
        let recorded = self
            .installs
            .get(install)
            .and_then(|install| install.previous.as_ref())
            .into_iter()
            .flat_map(|record| &record.objects);
        recorded
            .filter(|entry| !planned.contains(&entry.key))
            .map(|entry| {
                (
                    entry,
                    !entry.hook && !skipped.contains(entry.component.as_str()),
                )
            })
            .collect()
    }

    /// The entries that have left the source since the last run.
    pub fn departed(&self, install: usize) -> impl Iterator<Item = &Entry> {
        self.leftovers(install)
            .into_iter()
            .filter(|(entry, left)| *left && !entry.orphaned)
            .map(|(entry, _)| entry)
    }
}
