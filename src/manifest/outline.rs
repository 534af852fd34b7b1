//! A YAML document with its scalars as they are written, for our own files, which serde_yaml reads.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::scalar;
use super::stream::parse_values;
use crate::failure::Result;

/// The first document of a file, with aliases and merge keys resolved.
pub(crate) struct Outline {
    root: Node,
    has_merges: bool,
}

/// An unquoted scalar that kubectl would not read as text.
pub(crate) struct Unquoted<'a> {
    pub text: &'a str,
    pub meaning: Value,
    pub line: usize,
    /// The keys that lead to it.
    pub keys: Vec<&'a str>,
}

#[derive(Clone)]
enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<(Scalar, Node)>),
}

#[derive(Clone)]
struct Scalar {
    text: String,
    is_plain: bool,
    line: usize,
}

impl Outline {
    pub fn read(file: &str, text: &str) -> Result<Self> {
        // This holds the text to the limits, and explains its mistakes.
        parse_values(file, text.as_bytes())?;

        let options = serde_saphyr::granit_parser::options! { emit_comments: false };
        let mut builder = Builder {
            parser: Parser::new_from_str_with_options(text, options),
            anchors: HashMap::new(),
            has_merges: false,
        };
        let root = builder.next_node().unwrap_or(Node::Map(Vec::new()));
        Ok(Self {
            root,
            has_merges: builder.has_merges,
        })
    }

    /// The same document on the same lines, without merge keys and without the top-level keys that only hold anchors.
    /// `None` if it has neither.
    pub fn with_merges_expanded(&self, holds_anchors: impl Fn(&str) -> bool) -> Option<String> {
        let Node::Map(entries) = &self.root else {
            return None;
        };
        let mut kept = entries.clone();
        kept.retain(|(key, _)| !holds_anchors(&key.text));
        if !self.has_merges && kept.len() == entries.len() {
            return None;
        }

        let mut writer = Writer {
            yaml: String::new(),
            line: 1,
        };
        writer.node(&Node::Map(kept));
        Some(writer.yaml)
    }

    pub fn unquoted_non_text(&self) -> Vec<Unquoted<'_>> {
        let mut found = Vec::new();
        find_unquoted(&self.root, &mut Vec::new(), &mut found);
        found
    }
}

fn find_unquoted<'a>(node: &'a Node, keys: &mut Vec<&'a str>, found: &mut Vec<Unquoted<'a>>) {
    match node {
        Node::Scalar(Scalar {
            text,
            is_plain: true,
            line,
        }) => {
            if let Some(meaning) = scalar::resolve(text).filter(|meaning| !meaning.is_string()) {
                found.push(Unquoted {
                    text,
                    meaning,
                    line: *line,
                    keys: keys.clone(),
                });
            }
        }
        Node::Scalar(_) => {}
        Node::List(items) => items
            .iter()
            .for_each(|item| find_unquoted(item, keys, found)),
        Node::Map(entries) => {
            for (key, value) in entries {
                keys.push(&key.text);
                find_unquoted(value, keys, found);
                keys.pop();
            }
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    has_merges: bool,
}

impl Builder<'_> {
    /// `None` at the end of the map or list that is being read.
    fn next_node(&mut self) -> Option<Node> {
        let (event, span) = self.parser.next_event()?.ok()?;
        let (node, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_plain = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
                let scalar = Scalar {
                    text: value.into_owned(),
                    is_plain,
                    line: span.start.line(),
                };
                (Node::Scalar(scalar), anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (
                Node::List(std::iter::from_fn(|| self.next_node()).collect()),
                anchor_id,
            ),
            Event::MappingStart { anchor_id, .. } => (self.map(), anchor_id),
            Event::Alias { anchor_id, .. } => return self.anchors.get(&anchor_id).cloned(),
            Event::StreamStart { .. } | Event::DocumentStart { .. } => return self.next_node(),
            _ => return None,
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Some(node)
    }

    /// As YAML specifies, a map's own keys win over merged ones, and an earlier merged map over a later.
    fn map(&mut self) -> Node {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        while let Some(Node::Scalar(key)) = self.next_node()
            && let Some(value) = self.next_node()
        {
            match value {
                _ if !key.is_plain || key.text != "<<" => entries.push((key, value)),
                Node::List(maps) => merged.extend(maps),
                map => merged.push(map),
            }
        }

        self.has_merges |= !merged.is_empty();
        let mut keys: HashSet<String> = entries.iter().map(|(key, _)| key.text.clone()).collect();
        for map in merged {
            if let Node::Map(more) = map {
                entries.extend(
                    more.into_iter()
                        .filter(|(key, _)| keys.insert(key.text.clone())),
                );
            }
        }
        Node::Map(entries)
    }
}

/// Writes YAML's flow style, where a line may break anywhere.
struct Writer {
    yaml: String,
    line: usize,
}

impl Writer {
    fn node(&mut self, node: &Node) {
        match node {
            Node::Scalar(scalar) => self.scalar(scalar),
            Node::List(items) => {
                self.yaml.push('[');
                for item in items {
                    self.node(item);
                    self.yaml.push_str(", ");
                }
                self.yaml.push(']');
            }
            Node::Map(entries) => {
                self.yaml.push('{');
                for (key, value) in entries {
                    self.scalar(key);
                    self.yaml.push_str(": ");
                    self.node(value);
                    self.yaml.push_str(", ");
                }
                self.yaml.push('}');
            }
        }
    }

    fn scalar(
        &mut self,
        Scalar {
            text,
            is_plain,
            line,
        }: &Scalar,
    ) {
        while self.line < *line {
            self.yaml.push_str("\n ");
            self.line += 1;
        }
        // Anything else is text with or without quotes.
        let is_word = text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_.+-~".contains(letter));
        match text.as_str() {
            "" if *is_plain => self.yaml.push('~'),
            word if *is_plain && is_word && word != "-" => self.yaml.push_str(word),
            text => self.yaml.push_str(&Value::from(text).to_string()),
        }
    }
}
