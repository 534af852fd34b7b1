//! What a plan would change, as a summary and as differences.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::event::Change;
use crate::failure::Result;
use crate::manifest::{self, Json, ObjectKey};
use crate::plan::{Action, Item, Plan, Removal};
use crate::release::marks;
use crate::{redact, text};

/// Every object with what would happen to it.
pub(crate) struct Summary(pub Vec<(ObjectKey, Change)>);

#[derive(Serialize)]
pub(crate) struct Difference {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub change: Change,
    /// A unified diff with secret values masked; empty for an object that would go.
    pub diff: String,
}

impl Summary {
    pub async fn of(cluster: &Cluster, plan: &Plan) -> Result<Self> {
        let mut changes: Vec<_> = plan
            .items()
            .map(|item| (item.key.clone(), item.action.change()))
            .collect();
        for (index, install) in plan.installs.iter().enumerate() {
            changes.extend(
                Self::of_removal(
                    &Removal::plan(cluster, &install.id, plan.departed(index), false).await?,
                )
                .0,
            );
        }
        Ok(Self(changes))
    }

    pub fn of_removal(removal: &Removal) -> Self {
        let kept = removal
            .kept
            .iter()
            .chain(removal.released.iter().map(|shared| shared.key()));
        Self(
            removal
                .doomed()
                .map(|doomed| (doomed.key().clone(), Change::Deleted))
                .chain(kept.map(|key| (key.clone(), Change::Kept)))
                .collect(),
        )
    }

    pub fn changes_anything(&self) -> bool {
        self.0
            .iter()
            .any(|(_, change)| !matches!(change, Change::Unchanged | Change::Kept))
    }

    /// A line for each kind of change, such as `create 12: Deployment/web, ...`.
    pub fn lines(&self) -> String {
        let mut by_change: BTreeMap<Change, Vec<&ObjectKey>> = BTreeMap::new();
        self.0
            .iter()
            .for_each(|(key, change)| by_change.entry(*change).or_default().push(key));
        let line = |(change, keys): (Change, Vec<&ObjectKey>)| match change {
            Change::Unchanged => format!("  {:<9} {}\n", verb(change), keys.len()),
            _ => format!(
                "  {:<9} {}: {}\n",
                verb(change),
                keys.len(),
                text::list(keys, 5)
            ),
        };
        by_change.into_iter().map(line).collect()
    }
}

fn verb(change: Change) -> &'static str {
    match change {
        Change::Created => "create",
        Change::Updated => "update",
        Change::Recreated => "recreate",
        Change::Unchanged => "unchanged",
        Change::Deleted => "delete",
        Change::Kept => "keep",
    }
}

impl Difference {
    pub fn all(plan: &Plan, summary: &Summary) -> Vec<Self> {
        let changed = plan
            .items()
            .filter(|item| item.action != Action::Unchanged)
            .map(Self::of);
        let leaving = summary
            .0
            .iter()
            .filter(|(_, change)| *change == Change::Deleted);
        changed
            .chain(leaving.map(|(key, change)| Self {
                key: key.clone(),
                change: *change,
                diff: String::new(),
            }))
            .collect()
    }

    fn of(item: &Item) -> Self {
        let shown = |value: &Value| {
            let mut value = marks::content(value);
            value.remove("metadata.uid");
            if value.entries("metadata.annotations").next().is_none() {
                value.remove("metadata.annotations");
            }
            value
        };
        let mut after = shown(item.merged.as_ref().unwrap_or(&item.object.value));
        let mut before = item.live.as_ref().map(shown).unwrap_or_default();
        if item.merged.is_none() {
            // Without the server's defaults on our side, only the fields that the manifest sets can be compared.
            keep_only_fields_of(&mut before, &after);
        }
        redact::mask_both(&mut before, &mut after);
        let before = if item.live.is_some() {
            manifest::to_yaml(&before)
        } else {
            String::new()
        };
        let after = manifest::to_yaml(&after);
        let lines = similar::TextDiff::configure()
            .timeout(std::time::Duration::from_secs(2))
            .diff_lines(&before, &after);
        Self {
            key: item.key.clone(),
            change: item.action.change(),
            diff: lines.unified_diff().to_string(),
        }
    }

    pub fn text(&self) -> String {
        format!(
            "# {} {}\n{}",
            verb(self.change),
            self.key.located(),
            self.diff
        )
    }
}

fn keep_only_fields_of(live: &mut Value, manifest: &Value) {
    match (live, manifest) {
        (Value::Object(live), Value::Object(manifest)) => {
            // A Secret's `stringData` is held as `data`, which must stay to be seen as changed.
            live.retain(|key, _| manifest.contains_key(key) || key == "data");
            live.iter_mut()
                .filter_map(|(key, value)| Some((value, manifest.get(key)?)))
                .for_each(|(live, ours)| keep_only_fields_of(live, ours));
        }
        (Value::Array(live), Value::Array(manifest)) => live
            .iter_mut()
            .zip(manifest)
            .for_each(|(live, ours)| keep_only_fields_of(live, ours)),
        _ => {}
    }
}
