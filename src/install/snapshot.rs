//! Taking a revision's snapshot, from a plan or from the live objects.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::record::Recorder;
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::k8s::{FieldManager, readiness};
use crate::manifest::ObjectKey;
use crate::plan::{Plan, Step, read_live};
use crate::release::{Entry, Record, Snapshot, StoredComponent, marks, snapshots};
use crate::stack::{ChartHooks, chart_of};

/// What the install will consist of once the run has succeeded.
pub(super) async fn of_plan<'a>(cluster: &Cluster, recorder: Recorder<'a>) -> Result<Snapshot<'a>> {
    let Recorder {
        plan,
        index,
        install,
    } = recorder;
    let steps = plan.steps_of(index).filter(|step| step.hook.is_none());
    let mut snapshot = Snapshot {
        components: steps.map(|step| component_of(plan, step)).collect(),
        values: install.values.clone(),
        secret_values: install.reading.secret_values.clone(),
        chart: install.chart.clone(),
        hooks: install.hooks.clone(),
        notes: install.notes.clone(),
        provenance: Some(install.reading.provenance.clone()),
        is_partial: false,
    };

    let unread = recorder.unread();
    if let (Some(previous), false) = (&install.previous, unread.is_empty()) {
        let earlier = current(cluster, previous).await?;
        carry_over(&mut snapshot, earlier, &unread);
        snapshot.provenance = recorder.provenance();
    }
    snapshot
        .hooks
        .extend(unread_hooks(cluster, recorder).await?);
    // An uninstall goes through them in reverse. A chart that is no longer a component comes last.
    let names: Vec<&String> = snapshot.components.iter().map(|it| &it.name).collect();
    snapshot.hooks.sort_by_key(|chart| {
        let place = names.iter().position(|name| **name == chart.component);
        place.unwrap_or(names.len())
    });
    Ok(snapshot)
}

/// The hooks of the charts that this run skips, or has yet to prune.
async fn unread_hooks(cluster: &Cluster, recorder: Recorder<'_>) -> Result<Vec<ChartHooks>> {
    let install = recorder.install;
    let Some(previous) = &install.previous else {
        return Ok(Vec::new());
    };
    let is_unread = |chart: &str| {
        !recorder.plan.has_read(recorder.index, chart)
            && install.hooks.iter().all(|known| known.component != chart)
            && previous.has_component(chart)
    };
    let mut keys = previous.hook_digests.keys();
    if !keys.any(|key| is_unread(chart_of(key))) {
        return Ok(Vec::new());
    }
    let mut hooks = current(cluster, previous).await?.hooks;
    hooks.retain(|chart| is_unread(&chart.component));
    Ok(hooks)
}

fn component_of<'a>(plan: &Plan, step: &'a Step) -> StoredComponent<'a> {
    StoredComponent {
        name: step.component.clone(),
        needs: needs_of(plan, step),
        objects: step
            .items
            .iter()
            .map(|item| Cow::Borrowed(&item.object.value))
            .collect(),
        ready: step.ready.clone(),
        accepts: step.accepts.clone(),
    }
}

/// The components of the same install that a step comes after, looking through hooks and other installs.
fn needs_of(plan: &Plan, step: &Step) -> Vec<String> {
    let mut needs = Vec::new();
    let mut seen = HashSet::new();
    let mut pending = step.needs.clone();
    while let Some(index) = pending.pop() {
        match plan.steps.get(index).filter(|_| seen.insert(index)) {
            Some(need) if need.install == step.install && need.hook.is_none() => {
                needs.push(need.component.clone());
            }
            Some(need) => pending.extend(&need.needs),
            None => {}
        }
    }
    needs
}

/// Fills in, from the earlier snapshot, the objects that stay although this run did not read them.
fn carry_over(
    snapshot: &mut Snapshot<'_>,
    earlier: Snapshot<'static>,
    unread: &HashSet<&ObjectKey>,
) {
    let mut found = 0;
    for mut component in earlier.components {
        component
            .objects
            .retain(|object| unread.contains(&ObjectKey::of(object)));
        found += component.objects.len();
        if component.objects.is_empty() {
            continue;
        }
        match snapshot
            .components
            .iter_mut()
            .find(|own| own.name == component.name)
        {
            Some(own) if own.objects.is_empty() => {
                *own = StoredComponent {
                    needs: own.needs.clone(),
                    ..component
                }
            }
            Some(own) => own.objects.extend(component.objects),
            None => snapshot.components.push(component),
        }
    }
    snapshot.is_partial = found < unread.len();
}

/// The snapshot of the install's last revision or, where that cannot be had, one of its live objects.
pub(super) async fn current(cluster: &Cluster, record: &Record) -> Result<Snapshot<'static>> {
    if let Some(last) = record.history.last()
        && let Ok(snapshot) = snapshots::load(cluster, &record.id, last).await
    {
        return Ok(snapshot);
    }
    of_live(cluster, record).await
}

/// For an install that has no history: its objects with the fields that hubwright, or a person, has set.
pub(super) async fn of_live(cluster: &Cluster, record: &Record) -> Result<Snapshot<'static>> {
    let entries: Vec<&Entry> = record
        .objects
        .iter()
        .filter(|entry| !entry.hook && !entry.orphaned)
        .collect();
    let discovery = cluster.discovery().await?;
    let wanted = entries.iter().filter_map(|entry| {
        let resource = discovery.preferred(&entry.key.group, &entry.key.kind)?;
        Some((resource.clone(), entry.key.clone(), &entry.key))
    });

    let mut manifests: HashMap<&ObjectKey, Value> = HashMap::new();
    let mut is_partial = false;
    read_live(cluster, wanted, |key, live| match live {
        Ok(live) => manifests.extend(live.map(|live| (key, manifest_of(&live)))),
        Err(_) => is_partial = true,
    })
    .await?;

    let mut components = in_components(&entries, manifests);
    share_out_rules(&mut components, record);

    // Such a record does not say which values are secret, so all are taken to be.
    let secret_values = record.values.keys().cloned().collect();
    let (values, provenance) = (record.values.clone(), record.provenance.clone());
    Ok(Snapshot {
        components,
        values,
        secret_values,
        notes: None,
        chart: None,
        hooks: Vec::new(),
        provenance,
        is_partial,
    })
}

fn in_components(
    entries: &[&Entry],
    mut manifests: HashMap<&ObjectKey, Value>,
) -> Vec<StoredComponent<'static>> {
    let mut components: Vec<StoredComponent<'static>> = Vec::new();
    for entry in entries {
        if components
            .last()
            .is_none_or(|last| last.name != entry.component)
        {
            components.push(StoredComponent {
                name: entry.component.clone(),
                ..StoredComponent::default()
            });
        }
        if let (Some(component), Some(manifest)) =
            (components.last_mut(), manifests.remove(&entry.key))
        {
            component.objects.push(Cow::Owned(manifest));
        }
    }
    components
}

pub(super) fn manifest_of(live: &Value) -> Value {
    let managers = FieldManager::all(live).filter(|manager| {
        manager.is_hubwright() || manager.name() == "helm" || manager.edits_by_hand()
    });
    let mut manifest = FieldManager::extract(live, managers);
    marks::remove(&mut manifest);
    manifest
}

/// Each rule goes to the components that have an object for it, and any other to the last.
fn share_out_rules(components: &mut [StoredComponent<'_>], record: &Record) {
    for rule in &record.ready {
        let mut is_placed = false;
        for component in components.iter_mut() {
            if component
                .objects
                .iter()
                .any(|object| readiness::rule_is_for(rule, &ObjectKey::of(object)))
            {
                component.ready.push(rule.clone());
                is_placed = true;
            }
        }
        if let (Some(last), false) = (components.last_mut(), is_placed) {
            last.ready.push(rule.clone());
        }
    }
}
