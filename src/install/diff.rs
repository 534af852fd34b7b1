//! The differences between objects, as unified diffs with secrets masked.

use serde::Serialize;
use serde_json::Value;

use super::summary::verb;
use super::unified_diff::unified_diff;
use crate::event::Change;
use crate::manifest::{self, Json, ObjectKey};
use crate::plan::{Action, Item, Plan};
use crate::redact;
use crate::release::marks;

#[derive(Serialize)]
pub(crate) struct Difference {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub change: Change,
    /// A unified diff with secret values masked; empty for an object that would go.
    pub diff: String,
}

impl Difference {
    /// What a plan would change and delete.
    pub fn all(plan: &Plan) -> Vec<Self> {
        let changed = plan.items().filter(|item| item.action != Action::Unchanged);
        let mut differences: Vec<Self> = changed.map(Self::of).collect();
        for target in plan
            .installs
            .iter()
            .flat_map(|install| install.removal.targets())
        {
            differences.push(Self::deleted(target.key().clone()));
        }
        differences
    }

    pub(super) fn deleted(key: ObjectKey) -> Self {
        Self {
            key,
            change: Change::Deleted,
            diff: String::new(),
        }
    }

    fn of(item: &Item) -> Self {
        let after = shown(item.merged.as_ref().unwrap_or(&item.object.value));
        let mut before = item.live.as_ref().map(shown);
        if let (Some(before), None) = (&mut before, &item.merged) {
            // Without the server's defaults on our side, only the fields that the manifest sets can be compared.
            keep_only_fields_of(before, &after);
        }
        Self::between(item.key.clone(), item.action.change(), before, after)
    }

    pub(super) fn between(
        key: ObjectKey,
        change: Change,
        before: Option<Value>,
        mut after: Value,
    ) -> Self {
        let existed = before.is_some();
        let mut before = before.unwrap_or_default();
        redact::mask_both(&mut before, &mut after);

        let before = if existed {
            manifest::to_yaml(&before)
        } else {
            String::new()
        };
        let after = manifest::to_yaml(&after);
        Self {
            key,
            change,
            diff: unified_diff(&before, &after),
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

fn shown(object: &Value) -> Value {
    let mut object = marks::content(object);
    object.remove("metadata.uid");
    if object.map_mut("metadata.annotations").is_empty() {
        object.remove("metadata.annotations");
    }
    object
}

fn keep_only_fields_of(live: &mut Value, manifest: &Value) {
    match (live, manifest) {
        (Value::Object(live), Value::Object(manifest)) => {
            // A Secret's `stringData` is held as `data`, which must stay to be seen as changed.
            live.retain(|key, _| manifest.contains_key(key) || key == "data");
            for (key, value) in live {
                if let Some(ours) = manifest.get(key) {
                    keep_only_fields_of(value, ours);
                }
            }
        }
        (Value::Array(live), Value::Array(manifest)) => {
            for (value, ours) in live.iter_mut().zip(manifest) {
                keep_only_fields_of(value, ours);
            }
        }
        _ => {}
    }
}
