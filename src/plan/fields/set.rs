//! A set of fields, such as those that one field manager holds.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::path::FieldPath;
use crate::manifest::Json;

/// A tree of path segments. Every leaf is a member; a branch may be one too.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::plan) struct FieldSet {
    pub is_member: bool,
    pub children: BTreeMap<String, FieldSet>,
}

impl FieldSet {
    /// From the `fieldsV1` of an entry in `managedFields`.
    pub fn parse(fields: &Value) -> Self {
        let mut set = Self::default();
        for (segment, nested) in fields.entries("") {
            if segment == "." {
                set.is_member = true;
                continue;
            }
            let mut child = Self::parse(nested);
            child.is_member |= child.children.is_empty();
            set.children.insert(segment.clone(), child);
        }
        set
    }

    /// As `fieldsV1`.
    pub fn to_json(&self) -> Value {
        let mut fields = Map::new();
        for (segment, child) in &self.children {
            fields.insert(segment.clone(), child.to_json());
        }
        if self.is_member && !fields.is_empty() {
            fields.insert(".".into(), json!({}));
        }
        fields.into()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_member && self.children.is_empty()
    }

    pub fn at(&self, path: &FieldPath) -> Option<&Self> {
        path.0
            .iter()
            .try_fold(self, |at, next| at.children.get(next))
    }

    /// Whether it has this field, or any field inside it.
    pub fn touches(&self, path: &FieldPath) -> bool {
        self.at(path).is_some()
    }

    pub fn insert(&mut self, path: &FieldPath) {
        let mut at = self;
        for segment in &path.0 {
            at = at.children.entry(segment.clone()).or_default();
        }
        at.is_member = true;
    }

    /// Takes out this field and all inside it.
    pub fn remove(&mut self, path: &FieldPath) {
        self.remove_segments(&path.0);
    }

    fn remove_segments(&mut self, segments: &[String]) {
        let Some((first, rest)) = segments.split_first() else {
            *self = Self::default();
            return;
        };
        if let Some(child) = self.children.get_mut(first) {
            child.remove_segments(rest);
            if child.is_empty() {
                self.children.remove(first);
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.is_member |= other.is_member;
        for (segment, child) in &other.children {
            self.children.entry(segment.clone()).or_default().add(child);
        }
    }

    /// Takes out the members of `other`, but not what is inside them.
    pub fn subtract(&mut self, other: &Self) {
        self.is_member &= !other.is_member;
        self.children.retain(|segment, child| {
            if let Some(theirs) = other.children.get(segment) {
                child.subtract(theirs);
            }
            !child.is_empty()
        });
    }

    /// Every branch and leaf, parents first.
    pub fn nodes(&self) -> Vec<(FieldPath, &Self)> {
        let mut nodes = Vec::new();
        self.collect_nodes(&FieldPath::default(), &mut nodes);
        nodes
    }

    fn collect_nodes<'a>(&'a self, at: &FieldPath, nodes: &mut Vec<(FieldPath, &'a Self)>) {
        for (segment, child) in &self.children {
            let path = at.join(segment);
            nodes.push((path.clone(), child));
            child.collect_nodes(&path, nodes);
        }
    }

    pub fn leaves(&self) -> impl Iterator<Item = FieldPath> {
        let nodes = self.nodes().into_iter();
        nodes.filter_map(|(path, node)| node.children.is_empty().then_some(path))
    }
}
