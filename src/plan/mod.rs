//! Objects, the cluster's state and the record to steps, as data. Preflight, diff and install share it.

mod stage;

use serde_json::Value;

pub(crate) use stage::Stage;

use crate::cluster::{ApiError, Cluster, Resource};
use crate::failure::Result;
use crate::finding::Finding;
use crate::manifest::{Object, ObjectKey};
use crate::stack::{Hook, InstallId, ReadyRule, Requires, Stack};

pub(crate) struct Plan {
    /// The stacks that are used come first, and the one that was asked for last.
    pub installs: Vec<Install>,
    /// Each comes after all that it needs.
    pub steps: Vec<Step>,
}

pub(crate) struct Install {
    pub id: InstallId,
    pub requires: Requires,
    pub vendor_checks: Vec<Object>,
    pub findings: Vec<Finding>,
    /// Whether the install's namespace is absent. It is made before anything else, to hold the record.
    pub namespace_is_new: bool,
}

/// One component of one install.
pub(crate) struct Step {
    pub name: String,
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
    pub keeper: Option<Keeper>,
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
pub(crate) struct Keeper {
    /// In words, such as `Helm release shop/web` or `the k3s add-on metrics-apiservice`.
    pub name: String,
    /// The label, annotation or field manager that shows it.
    pub sign: String,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub take_over: bool,
    pub recreate: bool,
}

impl Plan {
    /// Reads the cluster and writes nothing.
    pub async fn build(_cluster: &Cluster, _stack: Stack, _options: Options) -> Result<Self> {
        todo!()
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.steps.iter().flat_map(|step| &step.items)
    }
}
