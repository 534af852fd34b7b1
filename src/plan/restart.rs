//! Workloads whose running pods will not see a ConfigMap or Secret that this run changes.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::{Action, Item, Plan};
use crate::finding::{Finding, FindingId};
use crate::k8s::{Pod, Reference, Workload};
use crate::manifest::{Json, ObjectKey};
use crate::text;

pub(super) struct StaleWorkload {
    key: ObjectKey,
    step: usize,
    /// The ConfigMaps and Secrets that change under it.
    configuration: BTreeSet<ObjectKey>,
    /// The steps that write them.
    written_by: BTreeSet<usize>,
    /// Its pods are replaced only when someone deletes them.
    is_on_delete: bool,
}

/// How a ConfigMap or Secret changes.
struct Changed {
    step: usize,
    action: Action,
    keys: BTreeSet<String>,
}

impl Plan {
    pub(super) fn find_stale_workloads(&mut self) {
        let steps = self
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.hook.is_none());
        let items: Vec<(usize, &Item)> = steps
            .flat_map(|(index, step)| step.items.iter().map(move |item| (index, item)))
            .collect();
        let changes: HashMap<&ObjectKey, Changed> = items
            .iter()
            .filter_map(|(step, item)| Some((&item.key, Changed::of(item, *step)?)))
            .collect();

        self.stale_workloads = items
            .iter()
            .filter(|(_, item)| keeps_its_pods(item))
            .filter_map(|(step, item)| StaleWorkload::of(item, *step, &changes))
            .collect();
    }

    /// Returns the stale workloads that this run can restart, each made to wait for its configuration.
    pub(super) fn order_restarts(&mut self) -> HashSet<ObjectKey> {
        let mut restarted = HashSet::new();
        for stale in self
            .stale_workloads
            .extract_if(.., |stale| stale.can_be_restarted())
        {
            if let Some(step) = self.steps.get_mut(stale.step) {
                step.needs.extend(stale.written_by.range(..stale.step));
            }
            restarted.insert(stale.key);
        }
        restarted
    }
}

impl StaleWorkload {
    fn of(item: &Item, step: usize, changes: &HashMap<&ObjectKey, Changed>) -> Option<Self> {
        let pod = Workload(&item.object.value).template();
        let read_once = without_live_volumes(pod);
        let read_once = Pod(&read_once).references();

        let mut stale = Self {
            key: item.key.clone(),
            step,
            configuration: BTreeSet::new(),
            written_by: BTreeSet::new(),
            is_on_delete: item.object.value.text("spec.updateStrategy.type") == "OnDelete",
        };
        for reference in pod.references() {
            let key = ObjectKey::new(
                "",
                reference.kind,
                item.key.namespace.as_deref(),
                reference.name,
            );
            let Some(changed) = changes.get(&key) else {
                continue;
            };
            // The kubelet does not watch what is immutable, as that which has to be recreated is.
            let is_unseen = read_once.contains(&reference) || changed.action == Action::Recreate;
            if is_unseen
                && changed.affects(&reference)
                && !pod.pull_secrets().any(|name| name == key.name)
            {
                stale.written_by.insert(changed.step);
                stale.configuration.insert(key);
            }
        }
        (!stale.configuration.is_empty()).then_some(stale)
    }

    /// Configuration that a later step writes would come too late.
    fn can_be_restarted(&self) -> bool {
        !self.is_on_delete && self.written_by.iter().all(|step| *step <= self.step)
    }

    pub fn finding(&self) -> Finding {
        let cause = format!(
            "The running pods of {} keep the old values of {} until they are restarted.",
            self.key.located(),
            text::list(&self.configuration, 3)
        );
        let command = format!("  kubectl rollout restart {}", self.key.kubectl_words());
        let fix = if self.is_on_delete {
            "Its update strategy is OnDelete, so delete its pods once the change is applied."
                .to_owned()
        } else if self.can_be_restarted() {
            format!("Apply the change with --restart. Once it is applied without, run:\n{command}")
        } else {
            format!("Once the change is applied, run:\n{command}")
        };
        Finding::may_heal(FindingId::RestartNeeded, cause)
            .about(self.key.clone())
            .fix(fix)
    }
}

impl Changed {
    fn of(item: &Item, step: usize) -> Option<Self> {
        let is_configuration = item.key.is("", "ConfigMap") || item.key.is("", "Secret");
        if !is_configuration || item.action == Action::Unchanged {
            return None;
        }
        let manifest = item.manifest();
        let before = item.live.as_ref().unwrap_or(&Value::Null);
        let after = item.merged.as_ref().unwrap_or(&manifest);

        let mut keys = BTreeSet::new();
        for map in ["data", "binaryData"] {
            let all = before
                .entries(map)
                .chain(after.entries(map))
                .map(|(key, _)| key);
            keys.extend(
                all.filter(|key| before.at(map).get(key) != after.at(map).get(key))
                    .cloned(),
            );
        }
        let action = item.action;
        (!keys.is_empty()).then_some(Self { step, action, keys })
    }

    fn affects(&self, reference: &Reference<'_>) -> bool {
        // No pod runs without what it requires.
        let was_awaited = self.action == Action::Create && !reference.optional;
        let mut read = reference.keys.iter();
        !was_awaited && (reference.keys.is_empty() || read.any(|key| self.keys.contains(*key)))
    }
}

/// Whether it is a workload with pods that run on through this install.
fn keeps_its_pods(item: &Item) -> bool {
    let manifest = &item.object.value;
    let rolls = item.key.group == "apps"
        && matches!(manifest.kind(), "Deployment" | "StatefulSet" | "DaemonSet");
    let mut annotations = manifest.entries("metadata.annotations");
    let has_reloader = annotations
        .any(|(name, value)| name.contains("reloader.stakater.com/") && value != "false");
    if !rolls
        || has_reloader
        || item.object.is_create_only()
        || Workload(manifest).replicas() == Some(0)
    {
        return false;
    }

    match (item.action, &item.live, &item.merged) {
        (Action::Unchanged, ..) => true,
        (Action::Update, Some(live), Some(merged)) => {
            let (live, merged) = (Workload(live), Workload(merged));
            live.replicas() != Some(0) && live.template().0 == merged.template().0
        }
        _ => false,
    }
}

/// The pod without the volumes that the kubelet keeps up to date, which is all but those mounted by `subPath`.
fn without_live_volumes(pod: Pod<'_>) -> Value {
    let by_sub_path: HashSet<&str> = pod
        .containers()
        .flat_map(|container| container.volume_mounts())
        .filter(|mount| !mount.sub_path().is_empty() || mount.0.get("subPathExpr").is_some())
        .map(|mount| mount.volume())
        .collect();
    let frozen = pod
        .volumes()
        .iter()
        .filter(|volume| by_sub_path.contains(volume.text("name")));

    let mut rest = pod.0.clone();
    rest.set("spec.volumes", frozen.cloned().collect::<Value>());
    rest
}
