//! An install's values as layers, one for each file or flag that gave some. Later layers win.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::origin::Origin;
use super::record::{self, Layer};
use super::setting::{Given, overlay};
use crate::finding::{Finding, FindingId};
use crate::text;

/// By component, the release names that were chosen for a bundle's charts. Like generated values, they must last.
pub(crate) const RELEASES_KEY: &str = "hubwright/releases";

/// Which recorded values a run starts from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reuse {
    /// All, but a file that is given again replaces what it gave before.
    #[default]
    Usual,
    /// `--reuse-values`: even keys that have left their file.
    Everything,
    /// `--reset-values`.
    Nothing,
}

#[derive(Default)]
pub(crate) struct Layers {
    /// As the record had them.
    recorded: Vec<Layer>,
    /// What is left of those.
    reused: Vec<Layer>,
    /// Given in this run.
    new: Vec<Layer>,
}

impl Layers {
    pub fn from_record(values: &BTreeMap<String, Value>) -> Self {
        let recorded = record::restore(values);
        Self {
            reused: recorded.clone(),
            recorded,
            new: Vec::new(),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Layer> {
        self.reused.iter().chain(&self.new)
    }

    pub fn merged(&self) -> Map<String, Value> {
        record::merge(self.all())
    }

    /// Keeps only these top-level keys.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        for layer in self.reused.iter_mut().chain(&mut self.new) {
            layer.values.retain(|key, _| keep(key));
        }
    }

    /// Puts these values on top.
    pub fn add(&mut self, given: Given, reuse: Reuse) {
        let mut layer = Layer {
            origin: given.origin,
            values: Map::new(),
        };
        if reuse != Reuse::Everything {
            let earlier = self
                .reused
                .extract_if(.., |old| old.origin.is_same_document(&layer.origin));
            // Its spelling is kept, so that a checkout which has moved is no change.
            layer.origin = earlier
                .last()
                .map_or(layer.origin.clone(), |old| old.origin);
        }

        for setting in given.settings {
            let mut current = Value::Null;
            if setting.has_index() {
                let mut merged = record::merge(self.all().chain([&layer]));
                current = merged.remove(&setting.key).unwrap_or_default();
            }
            let value = setting.nested(&current);
            overlay(
                layer.values.entry(setting.key).or_insert(Value::Null),
                value,
            );
        }

        // Only a document's value can come back into force, when the one above it is taken out.
        for below in self.reused.iter_mut().chain(&mut self.new) {
            if !below.origin.is_document() || below.origin.is_same_document(&layer.origin) {
                remove_overridden(&mut below.values, &layer.values);
            }
        }
        self.new.push(layer);
    }

    /// The values, and their origins under a reserved key.
    pub fn to_record(&self) -> BTreeMap<String, Value> {
        let layers: Vec<Layer> = self
            .all()
            .filter(|layer| !layer.values.is_empty())
            .cloned()
            .collect();
        // A run that changes nothing must not change the record by reordering it.
        if mean_the_same(&layers, &self.recorded) {
            record::store(&self.recorded)
        } else {
            record::store(&layers)
        }
    }

    /// Names the values that are in force only because an earlier run gave them, under the top-level keys that count.
    pub fn reuse_note(&self, counts: impl Fn(&str) -> bool) -> Option<Finding> {
        let layers: Vec<Layer> = self.all().cloned().collect();
        let mut by_origin: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (path, index) in winners(&layers) {
            if let Some(layer) = self.reused.get(index)
                && path.first().is_some_and(|key| counts(key))
            {
                by_origin
                    .entry(layer.origin.to_string())
                    .or_default()
                    .push(dotted(&path));
            }
        }
        if by_origin.is_empty() {
            return None;
        }

        let count = by_origin.values().map(Vec::len).sum();
        let lists: Vec<String> = by_origin
            .iter()
            .map(|(origin, paths)| format!("{} (from {origin})", text::list(paths, 6)))
            .collect();
        let cause = format!(
            "Reusing {}: {}.",
            text::count(count, "recorded value"),
            lists.join("; ")
        );
        Some(
            Finding::note(FindingId::ValuesReused, cause)
                .fix("To start from the defaults, add --reset-values."),
        )
    }
}

/// For each recorded value by its dotted path: a file's name, a flag, `generated`, `prompt`, and so on.
pub(crate) fn value_origins(values: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
    let layers = record::restore(values);
    let origins = origins(&layers).into_iter();
    origins
        .map(|(path, origin)| (dotted(&path), origin.to_string()))
        .collect()
}

/// Adds to `values` what a run generated and they lack. Such values must outlast a run whose other values do not.
pub(crate) fn keep_generated(values: &mut BTreeMap<String, Value>, run: &BTreeMap<String, Value>) {
    let mut layers = record::restore(values);
    for mut layer in record::restore(run) {
        layer.values.retain(|key, _| !values.contains_key(key));
        if layer.origin == Origin::Generated && !layer.values.is_empty() {
            layers.push(layer);
        }
    }
    values.extend(record::store(&layers));
    if let Some(releases) = run.get(RELEASES_KEY) {
        overlay(
            values.entry(RELEASES_KEY.to_owned()).or_default(),
            releases.clone(),
        );
    }
}

fn remove_overridden(below: &mut Map<String, Value>, above: &Map<String, Value>) {
    below.retain(|key, value| match (value, above.get(key)) {
        (_, None) => true,
        (Value::Object(below), Some(Value::Object(above))) => {
            remove_overridden(below, above);
            !below.is_empty()
        }
        // It still hides any map that lies under it.
        (_, Some(Value::Object(_))) => true,
        (_, Some(_)) => false,
    });
}

fn mean_the_same(one: &[Layer], other: &[Layer]) -> bool {
    record::merge(one) == record::merge(other)
        && origins(one) == origins(other)
        && has_documents_of(one, other)
        && has_documents_of(other, one)
}

fn has_documents_of(one: &[Layer], other: &[Layer]) -> bool {
    other
        .iter()
        .all(|layer| !layer.origin.is_document() || one.contains(layer))
}

fn origins(layers: &[Layer]) -> BTreeMap<Vec<&str>, &Origin> {
    winners(layers)
        .into_iter()
        .filter_map(|(path, index)| Some((path, &layers.get(index)?.origin)))
        .collect()
}

/// The path of each value in force, and the index of the layer that gives it.
fn winners(layers: &[Layer]) -> BTreeMap<Vec<&str>, usize> {
    let merged = Value::Object(record::merge(layers));
    let mut winners = BTreeMap::new();
    for (index, layer) in layers.iter().enumerate() {
        for (path, value) in leaves(&layer.values) {
            if path.iter().try_fold(&merged, |value, key| value.get(key)) == Some(value) {
                winners.insert(path, index);
            }
        }
    }
    winners
}

/// Everything that is not a map with keys in it.
fn leaves(values: &Map<String, Value>) -> Vec<(Vec<&str>, &Value)> {
    let mut found = Vec::new();
    for (key, value) in values {
        match value {
            Value::Object(map) if !map.is_empty() => {
                for (mut path, leaf) in leaves(map) {
                    path.insert(0, key);
                    found.push((path, leaf));
                }
            }
            leaf => found.push((vec![key.as_str()], leaf)),
        }
    }
    found
}

/// As `--set` takes it.
fn dotted(path: &[&str]) -> String {
    let keys: Vec<String> = path.iter().map(|key| key.replace('.', "\\.")).collect();
    keys.join(".")
}
