//! Objects, the cluster's state and the record to steps, as data. Preflight, diff and install share it.

mod arrange;
mod diff_live;
mod normalize;
pub(crate) mod ownership;
pub(crate) mod removal;

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

pub(crate) use crate::k8s::Stage;
pub(crate) use diff_live::read_live;

use crate::cluster::{ApiError, Cluster, Resource};
use crate::deletion::{DeleteTarget, Detachment, Removal};
use crate::event::Change;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::{Object, ObjectKey};
use crate::release::{Entry, Record};
use crate::stack::{Hook, InstallId, Reading, ReadyRule, Requires, Stack};

pub(crate) struct Plan {
    /// The stacks that are used come first, and the one that was asked for last.
    pub installs: Vec<Install>,
    /// Each comes after all that it needs.
    pub steps: Vec<Step>,
    /// Why the run would destroy something that it was not asked to. No `--skip-check` sets these aside.
    pub refusals: Vec<Finding>,
    /// To be done first, so that no PVC goes with an object that is made anew.
    pub detachments: Vec<Detachment>,
    options: Options,
}

pub(crate) struct Install {
    pub id: InstallId,
    pub requires: Requires,
    pub vendor_checks: Vec<Object>,
    pub findings: Vec<Finding>,
    /// Whether the install's namespace is absent. It is made before anything else, to hold the record.
    pub namespace_is_new: bool,
    pub version: Option<String>,
    pub source: String,
    pub values: BTreeMap<String, Value>,
    pub notes: Option<String>,
    /// The record as it was when the plan was made.
    pub previous: Option<Record>,
    pub reading: Reading,
    /// What has left the source, and what becomes of it.
    pub removal: Removal,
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
    pub hook: Option<Hook>,
    pub skipped: Option<String>,
}

pub(crate) struct Item {
    /// As it will be sent: its namespace filled in, and fields that others keep left out.
    pub object: Object,
    pub key: ObjectKey,
    /// `None` if neither the cluster nor a CRD in the plan serves its kind and version.
    pub resource: Option<Resource>,
    pub stage: Stage,
    pub action: Action,
    /// The object as it is now. Not kept for one that is unchanged.
    pub live: Option<Value>,
    /// What `live` would become. The plan dry-runs existing objects only; new ones are left to preflight.
    pub merged: Option<Value>,
    /// Why that dry run failed, or why the object could not be read.
    pub refusal: Option<ApiError>,
    /// Who else keeps this object or its fields. Never set with `--take-over`.
    pub owner: Option<Owner>,
    /// For `Recreate`, the permission to delete the object that is there.
    pub replaces: Option<DeleteTarget>,
    /// What the record will say about it, as far as that is known before the apply.
    pub entry: Entry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Create,
    Update,
    /// Deleted and made anew: a changed or failed Job, a hook, or an immutable change with `--recreate`.
    Recreate,
    Unchanged,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owner {
    /// In words, such as `Helm release shop/web` or `the k3s add-on metrics-apiservice`.
    pub name: String,
    /// The label, annotation or field manager that shows it.
    pub sign: String,
}

#[derive(Clone, Copy, Default, clap::Args)]
#[group(id = "planning")]
pub(crate) struct Options {
    /// Take objects and fields from the installer that manages them
    #[arg(long)]
    pub take_over: bool,
    /// Delete and make anew what cannot be changed in place
    #[arg(long)]
    pub recreate: bool,
    /// With --recreate: make PVCs and volumes anew too, and lose their data
    #[arg(long, requires = "recreate")]
    pub purge: bool,
    /// Delete what is missing from the source even if the source seems incomplete
    #[arg(long)]
    pub prune: bool,
    /// Replace a generated secret of which the cluster has the only copy
    #[arg(long)]
    pub replace_secrets: bool,
}

impl Plan {
    /// Reads the cluster and writes nothing.
    pub async fn build(cluster: &Cluster, stack: Stack, options: Options) -> Result<Self> {
        let mut plan = Self {
            options,
            ..Self::arranged(cluster, stack).await?
        };
        plan.diff_live(cluster).await?;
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
        let skipped = |entry: &Entry| {
            self.steps_of(install)
                .any(|step| step.skipped.is_some() && step.component == entry.component)
        };
        let recorded = self
            .installs
            .get(install)
            .and_then(|install| install.previous.as_ref())
            .into_iter()
            .flat_map(|record| &record.objects);
        recorded
            .filter(|entry| !planned.contains(&entry.key))
            .map(|entry| (entry, !entry.hook && !skipped(entry)))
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

impl Action {
    pub fn change(self) -> Change {
        match self {
            Self::Create => Change::Created,
            Self::Update => Change::Updated,
            Self::Recreate => Change::Recreated,
            Self::Unchanged => Change::Unchanged,
        }
    }
}

impl Item {
    /// Installs that share an object each keep their own fields of it, so that none removes another's.
    pub fn manager(&self, install: &InstallId) -> String {
        if self.object.is_shared() {
            ownership::shared_manager(install)
        } else {
            crate::cluster::FIELD_MANAGER.to_owned()
        }
    }
}
