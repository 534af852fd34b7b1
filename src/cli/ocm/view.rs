//! One list of objects in each of clusteradm's forms: a tree, a table or YAML.

use serde_json::Value;

use crate::cli::{Format, Session};
use crate::k8s::Condition;
use crate::manifest::{self, Json};
use crate::redact;
use crate::report::{self, Output};

/// A line of a tree, `<key> value`, and what hangs under it.
pub(super) struct Node {
    key: String,
    value: String,
    children: Vec<Node>,
}

impl Node {
    pub fn leaf(key: &str, value: impl ToString) -> Self {
        Self {
            key: key.to_owned(),
            value: value.to_string(),
            children: Vec::new(),
        }
    }

    pub fn branch(key: &str, children: impl IntoIterator<Item = Node>) -> Self {
        Self {
            children: children.into_iter().collect(),
            ..Self::leaf(key, "")
        }
    }

    /// Each condition's type and status, with the message of one that has any.
    pub fn conditions(object: &Value) -> Self {
        Self::branch("Conditions", Condition::all(object).map(Self::condition))
    }

    fn condition(condition: Condition<'_>) -> Self {
        let words = [condition.status(), condition.reason(), condition.message()].join("  ");
        Self::leaf(condition.type_name(), redact::scrub(words.trim_end()))
    }

    pub fn draw(&self) -> String {
        let mut drawn = format!("<{}> {}", self.key, self.value)
            .trim_end()
            .replace('\n', " ")
            + "\n";
        for (index, child) in self.children.iter().enumerate() {
            let (first, rest) = if index + 1 == self.children.len() {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            let margins = std::iter::once(first).chain(std::iter::repeat(rest));
            drawn.extend(
                margins
                    .zip(child.draw().lines())
                    .map(|(margin, line)| format!("{margin}{line}\n")),
            );
        }
        drawn
    }
}

pub(super) struct Listing {
    kind: &'static str,
    headings: &'static [&'static str],
    objects: Vec<Value>,
    rows: Vec<Vec<String>>,
    nodes: Vec<Node>,
}

impl Listing {
    pub fn new(kind: &'static str, headings: &'static [&'static str]) -> Self {
        Self {
            kind,
            headings,
            objects: Vec::new(),
            rows: Vec::new(),
            nodes: Vec::new(),
        }
    }

    /// `cells` follow the object's name in the table, and `fields` hang under it in the tree.
    pub fn add(
        &mut self,
        mut object: Value,
        cells: &[&str],
        fields: impl IntoIterator<Item = Node>,
    ) {
        self.rows.push(
            [object.name()]
                .iter()
                .chain(cells)
                .map(|cell| (*cell).to_owned())
                .collect(),
        );
        self.nodes.push(Node::branch(object.name(), fields));
        object.remove("metadata.managedFields");
        redact::mask(&mut object);
        let wrapped = object
            .pointer_mut("/spec/workload/manifests")
            .and_then(Value::as_array_mut);
        for manifest in wrapped.into_iter().flatten() {
            redact::mask(manifest);
        }
        self.objects.push(object);
    }

    pub fn show(self, session: &Session) -> Output {
        let text = match session.globals.output {
            Some(Format::Yaml) => manifest::to_yaml_documents(&self.objects),
            Some(Format::Table) => report::table(self.headings, self.rows),
            _ => Node::branch(self.kind, self.nodes).draw(),
        };
        Output::text(text).with("items", self.objects)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_on_its_own_line_of_the_tree() {
        let tree = Node::branch(
            "Root",
            [
                Node::branch("a", [Node::leaf("Key", "two\nlines")]),
                Node::leaf("b", true),
            ],
        );
        assert_eq!(
            tree.draw(),
            "<Root>\n├── <a>\n│   └── <Key> two lines\n└── <b> true\n"
        );
    }
}
