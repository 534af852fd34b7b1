//! An update while it is being worked out: who holds what, and what has been decided so far.

use std::borrow::Cow;

use serde_json::Value;

use crate::cluster::FIELD_MANAGER;
use crate::k8s::FieldManager;
use crate::manifest::Json;
use crate::plan::fields::{self, FieldPath, FieldSet};
use crate::plan::{helm, ownership};
use crate::release::marks;

/// Tools that apply a whole manifest, as we do, and whose objects we adopt unasked.
const ADOPTED_TOOLS: [&str; 5] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "clusteradm",
];

/// What decides an update, beside the manifest and the live object.
#[derive(Clone, Copy, Default)]
pub(in crate::plan) struct Circumstances<'a> {
    /// The field manager that we apply as.
    pub manager: &'a str,
    /// The manifest is the one that the last run applied.
    pub same_manifest: bool,
    pub take_over: bool,
    pub remove_additions: bool,
    /// An autoscaler sets the replicas, and will still do so after this run.
    pub autoscaled: bool,
    /// The time to stamp on the pod template, so that the pods are replaced.
    pub restart_at: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Us,
    /// The tool that managed the object before us. Its fields become ours.
    Predecessor,
    /// What a person changes is put back, and what they add is named.
    Person,
    /// Like a person, but its fields are never called additions: `kubectl scale`, or a writer that was not tracked.
    Incidental,
    Controller,
    /// Another install, or an installer such as Argo CD.
    Installer,
}

/// An entry of `managedFields`.
pub(super) struct Holder<'a> {
    pub name: &'a str,
    pub subresource: &'a str,
    pub role: Role,
    pub fields: FieldSet,
}

pub(super) struct Draft<'a> {
    pub live: &'a Value,
    /// As it will be sent.
    pub manifest: Cow<'a, Value>,
    pub circumstances: Circumstances<'a>,
    pub holders: Vec<Holder<'a>>,
    /// Fields that go, whoever holds them.
    pub dropped: Vec<FieldPath>,
    /// Fields that stay, although we or our predecessor hold them and the manifest lacks them.
    pub spared: Vec<FieldPath>,
}

impl<'a> Draft<'a> {
    pub fn new(
        manifest: Cow<'a, Value>,
        live: &'a Value,
        circumstances: Circumstances<'a>,
    ) -> Self {
        let holders = FieldManager::all(live).map(|manager| Holder {
            name: manager.name(),
            subresource: ownership::subresource(manager),
            role: role_of(manager, &manifest, live, circumstances),
            fields: FieldSet::parse(manager.0.at("fieldsV1")),
        });
        Self {
            live,
            holders: holders.collect(),
            manifest,
            circumstances,
            dropped: Vec::new(),
            spared: Vec::new(),
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.live.group() == group && self.live.kind() == kind
    }

    pub fn held_by(&self, roles: &[Role]) -> FieldSet {
        let mut fields = FieldSet::default();
        for holder in self
            .holders
            .iter()
            .filter(|holder| roles.contains(&holder.role))
        {
            fields.add(&holder.fields);
        }
        fields
    }

    /// Whether we or our predecessor set this field, or one inside it.
    pub fn was_ours(&self, path: &FieldPath) -> bool {
        self.holders.iter().any(|holder| {
            matches!(holder.role, Role::Us | Role::Predecessor) && holder.fields.touches(path)
        })
    }

    /// Whether nobody holds this field, as with a default that the server filled in.
    pub fn is_unheld(&self, path: &FieldPath) -> bool {
        self.holders
            .iter()
            .all(|holder| !holder.fields.touches(path))
    }

    pub fn wanted(&self, path: &FieldPath) -> Option<&Value> {
        path.get(&self.manifest)
    }

    /// Has the field removed, if the live object has it and the manifest does not.
    pub fn drop_field(&mut self, path: FieldPath) {
        if path.get(self.live).is_some() && self.wanted(&path).is_none() {
            self.dropped.push(path);
        }
    }

    /// Leaves the field as it is in the cluster, whatever the manifest says.
    pub fn spare(&mut self, path: FieldPath) {
        path.remove_from(self.manifest.to_mut());
        self.spared.push(path);
    }

    /// The outermost fields that go, if those of `roles` count as ours.
    pub fn removals(&self, roles: &[Role]) -> Vec<FieldPath> {
        let mut ours = self.held_by(roles);
        // A person who set the same value as we did has no say in it.
        let mut kept = self.held_by(&[Role::Person, Role::Incidental]);
        kept.subtract(&ours);
        kept.add(&self.held_by(&[Role::Controller, Role::Installer]));

        for path in &self.dropped {
            kept.remove(path);
            ours.insert(path);
        }
        for path in &self.spared {
            kept.insert(path);
            ours.remove(path);
        }
        fields::unwanted(self.live, &self.manifest, &ours, &kept)
    }
}

fn role_of(
    manager: FieldManager<'_>,
    manifest: &Value,
    live: &Value,
    circumstances: Circumstances<'_>,
) -> Role {
    let name = manager.name();
    let is_whole_object = ownership::subresource(manager).is_empty();
    // A shared object has no single owner, whom we could succeed or whose edits could be told from another's.
    let is_exclusive =
        is_whole_object && matches!(circumstances.manager, FIELD_MANAGER | helm::FIELD_MANAGER);

    if ownership::is_apply_by(manager, circumstances.manager) {
        Role::Us
    } else if is_exclusive && is_predecessor(manager, manifest, live, circumstances) {
        Role::Predecessor
    } else if is_exclusive && (ownership::is_by_hand(name) || name == helm::FIELD_MANAGER) {
        Role::Person
    } else if ownership::is_by_hand(name) || matches!(name, FIELD_MANAGER | ownership::UNTRACKED) {
        Role::Incidental
    } else if manager.is_hubwright() || name == helm::FIELD_MANAGER || is_installer(name) {
        Role::Installer
    } else {
        Role::Controller
    }
}

fn is_installer(manager: &str) -> bool {
    manager == "kapp" || ownership::installer_behind(manager).is_some()
}

fn is_predecessor(
    manager: FieldManager<'_>,
    manifest: &Value,
    live: &Value,
    circumstances: Circumstances<'_>,
) -> bool {
    // We apply a chart as `helm` and anything else as `hubwright`, and a source may turn from one into the other.
    if wrote_our_mark(manager) {
        return true;
    }
    match manager.name() {
        helm::FIELD_MANAGER => {
            circumstances.manager == helm::FIELD_MANAGER
                || circumstances.take_over
                || helm::is_same_release(live, manifest)
        }
        name if is_installer(name) => circumstances.take_over,
        name => ADOPTED_TOOLS.contains(&name) && !FieldManager::all(live).any(wrote_our_mark),
    }
}

fn wrote_our_mark(manager: FieldManager<'_>) -> bool {
    (ownership::is_apply_by(manager, FIELD_MANAGER)
        || ownership::is_apply_by(manager, helm::FIELD_MANAGER))
        && manager.holds(&["metadata", "annotations", marks::OWNER])
}
