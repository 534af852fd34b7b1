//! `exclude` and `patches`: changing manifests that someone else publishes.

use serde_json::Value;

use super::invalid;
use super::spec::{ComponentSpec, Patch, Selector};
use super::template::Templates;
use crate::failure::Result;
use crate::manifest::{Json, Object, each_string};

pub(super) fn matches(pattern: &str, text: &str) -> bool {
    pattern == text
        || (pattern.contains('*')
            && glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text)))
}

impl Selector {
    fn takes(&self, object: &Value) -> bool {
        let parts = [
            (&self.kind, object.kind()),
            (&self.name, object.name()),
            (&self.namespace, object.text("metadata.namespace")),
        ];
        parts.iter().all(|(pattern, actual)| {
            pattern
                .as_ref()
                .is_none_or(|pattern| matches(pattern, actual))
        }) && self
            .labels
            .iter()
            .all(|(key, value)| object.label(key) == Some(value))
    }
}

pub(super) fn apply(
    spec: &ComponentSpec,
    objects: &mut Vec<Object>,
    templates: &Templates,
    place: &str,
) -> Result<()> {
    for selector in &spec.exclude {
        if templates.holds(place, selector.when.as_deref())? {
            objects.retain(|object| !selector.takes(&object.value));
        }
    }
    for (number, patch) in (1..).zip(&spec.patches) {
        if templates.holds(place, patch.when.as_deref())?
            && templates.holds(place, patch.target.when.as_deref())?
        {
            // A patch that silently does nothing would hide a change upstream.
            apply_patch(patch, objects)
                .map_err(|reason| invalid(place, format!("patch {number} {reason}")))?;
        }
    }
    Ok(())
}

fn apply_patch(patch: &Patch, objects: &mut [Object]) -> Result<(), String> {
    let mut targets: Vec<_> = objects
        .iter_mut()
        .map(|object| &mut object.value)
        .filter(|value| patch.target.takes(value))
        .collect();
    if targets.is_empty() {
        return Err("matches no object".into());
    }
    for (old, new) in &patch.replace {
        let mut found = false;
        for target in &mut targets {
            each_string(target, &mut |text| {
                if text.contains(old)
                    && text.len().saturating_mul(new.len()) / old.len()
                        <= crate::manifest::MAX_BYTES
                {
                    (*text, found) = (text.replace(old, new), true);
                }
            });
        }
        if !found {
            return Err(format!("finds no {old} to replace"));
        }
    }
    if let Some(changes) = &patch.merge {
        targets
            .into_iter()
            .for_each(|target| merge(target, changes));
    }
    Ok(())
}

/// Maps merge, null removes, items that have a `name` merge with their namesakes, and all else is replaced.
fn merge(target: &mut Value, changes: &Value) {
    match (target, changes) {
        (target, Value::Object(changes)) => {
            let map = target.map_mut("");
            for (key, change) in changes {
                if change.is_null() {
                    map.remove(key);
                } else {
                    merge(map.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (Value::Array(items), Value::Array(changes))
            if !changes.is_empty() && changes.iter().all(|item| !item.text("name").is_empty()) =>
        {
            for change in changes {
                match items
                    .iter_mut()
                    .find(|item| item.text("name") == change.text("name"))
                {
                    Some(item) => merge(item, change),
                    None => items.push(change.clone()),
                }
            }
        }
        (target, change) => *target = change.clone(),
    }
}
