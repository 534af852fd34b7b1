//! YAML events to JSON values, with lines, duplicate keys and limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::lines::{LineTable, Lines, PathHash};
use super::scalar;

const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 2_000_000;
/// What anchors and aliases may copy, where a value weighs 64 bytes and its text.
const MAX_ALIAS_BYTES: usize = 16 << 20;
const MAX_DUPLICATES: usize = 50;

/// Whether a scalar may stand for something other than text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Typing {
    Unquoted,
    Text,
}

/// How to read the output of a template.
#[derive(Clone, Copy)]
pub(crate) struct Rendered<'a> {
    /// Replaces a scalar's text. Values come in this way, after parsing.
    pub fill: &'a dyn Fn(&str, Typing) -> Option<Value>,
    /// For each line of the output, its line in the template.
    pub source_lines: &'a [usize],
}

pub(super) struct Problem {
    pub line: usize,
    pub message: String,
    /// Whether a look at the text may explain it, as it cannot for a limit or a template's output.
    pub in_syntax: bool,
}

pub(super) struct Document {
    pub value: Value,
    pub lines: Lines,
    pub duplicates: Vec<Duplicate>,
}

pub(super) struct Duplicate {
    pub key: String,
    pub first_line: usize,
    pub line: usize,
    pub differs: bool,
}

/// What has been used of the limits, which span all the files of a run.
#[derive(Default)]
pub(super) struct Spent {
    values: usize,
    alias_bytes: usize,
}

pub(super) struct Documents<'a> {
    parser: Parser<'a, StrInput<'a>>,
    rendered: Option<Rendered<'a>>,
    spent: &'a mut Spent,
    lines_before: usize,
    line: usize,
    anchors: HashMap<usize, Value>,
    table: LineTable,
    duplicates: Vec<Duplicate>,
}

impl<'a> Documents<'a> {
    pub fn new(
        text: &'a str,
        lines_before: usize,
        rendered: Option<Rendered<'a>>,
        spent: &'a mut Spent,
    ) -> Self {
        let options = serde_saphyr::granit_parser::options! { emit_comments: false };
        let parser = Parser::new_from_str_with_options(text, options);
        Self {
            parser,
            rendered,
            spent,
            lines_before,
            line: lines_before,
            anchors: HashMap::new(),
            table: LineTable::default(),
            duplicates: Vec::new(),
        }
    }

    /// The next document that is not empty.
    pub fn next(&mut self) -> Result<Option<Document>, Problem> {
        loop {
            match self.event()? {
                None => return Ok(None),
                Some(event) if event.is_node() => {
                    self.table.add(PathHash::default(), self.line);
                    let value = self.node(event, PathHash::default(), 0)?;
                    self.anchors.clear();
                    let table = std::mem::take(&mut self.table);
                    let duplicates = std::mem::take(&mut self.duplicates);
                    if !value.is_null() {
                        return Ok(Some(Document {
                            value,
                            lines: table.finish(),
                            duplicates,
                        }));
                    }
                    self.spend_value()?;
                }
                Some(_) => {}
            }
        }
    }

    fn event(&mut self) -> Result<Option<Event<'a>>, Problem> {
        match self.parser.next_event().transpose() {
            Ok(None) => Ok(None),
            Ok(Some((event, span))) => {
                self.move_to(span.start.line());
                Ok(Some(event))
            }
            Err(error) => {
                self.move_to(error.marker().line());
                let too_deep = error.info().contains("recursion limit");
                Err(if too_deep {
                    self.too_deep()
                } else {
                    self.syntax(format!("not valid YAML: {}", error.info()))
                })
            }
        }
    }

    fn move_to(&mut self, line: usize) {
        let line = self.lines_before + line;
        let in_template = self
            .rendered
            .map_or(&[][..], |rendered| rendered.source_lines);
        let in_template = in_template
            .get(line.saturating_sub(1))
            .or(in_template.last());
        self.line = in_template.copied().unwrap_or(line);
    }

    /// The next event inside a map or list, or `None` at its end.
    fn member(&mut self) -> Result<Option<Event<'a>>, Problem> {
        Ok(self.event()?.filter(Event::is_node))
    }

    fn syntax(&self, message: impl Into<String>) -> Problem {
        Problem {
            line: self.line,
            message: message.into(),
            in_syntax: self.rendered.is_none(),
        }
    }

    fn limit(&self, message: String) -> Problem {
        Problem {
            line: self.line,
            message,
            in_syntax: false,
        }
    }

    fn too_deep(&self) -> Problem {
        self.limit(format!(
            "nested deeper than the limit of {MAX_DEPTH} levels"
        ))
    }

    fn spend_value(&mut self) -> Result<(), Problem> {
        self.spent.values += 1;
        if self.spent.values > MAX_VALUES {
            return Err(self.limit(format!("more than the limit of {MAX_VALUES} values")));
        }
        Ok(())
    }

    fn spend_copy(&mut self, Size { bytes, height }: Size, depth: usize) -> Result<(), Problem> {
        self.spent.alias_bytes = self.spent.alias_bytes.saturating_add(bytes);
        if self.spent.alias_bytes > MAX_ALIAS_BYTES {
            return Err(self.limit(format!(
                "aliases expand past the limit of {} MiB",
                MAX_ALIAS_BYTES >> 20
            )));
        }
        if depth + height > MAX_DEPTH {
            Err(self.too_deep())
        } else {
            Ok(())
        }
    }

    fn node(&mut self, event: Event<'a>, path: PathHash, depth: usize) -> Result<Value, Problem> {
        self.spend_value()?;
        if depth > MAX_DEPTH {
            return Err(self.too_deep());
        }
        let (value, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => (self.scalar(value, style, tag.as_deref())?, anchor_id),
            Event::SequenceStart { anchor_id, .. } => (self.list(path, depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(path, depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => {
                let size = self.anchors.get(&anchor_id).map(Size::of);
                self.spend_copy(
                    size.ok_or_else(|| self.syntax("an alias refers to the value that holds it"))?,
                    depth,
                )?;
                return Ok(self.anchors.get(&anchor_id).cloned().unwrap_or_default());
            }
            _ => return Err(self.syntax("not valid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.spend_copy(Size::of(&value), depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn scalar(
        &self,
        text: Cow<'_, str>,
        style: ScalarStyle,
        tag: Option<&Tag>,
    ) -> Result<Value, Problem> {
        let core_tag = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
        let typing = match core_tag.as_deref() {
            Some("int" | "float" | "bool" | "null") => Typing::Unquoted,
            None if tag.is_none() && matches!(style, ScalarStyle::Plain { .. }) => Typing::Unquoted,
            _ => Typing::Text,
        };

        if let Some(filled) = self
            .rendered
            .and_then(|rendered| (rendered.fill)(&text, typing))
        {
            Ok(filled)
        } else if typing == Typing::Unquoted {
            scalar::resolve(&text)
                .ok_or_else(|| self.syntax("Kubernetes has no infinity or not-a-number; quote it"))
        } else if core_tag.as_deref() == Some("binary") {
            let bytes = BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|_| self.syntax("a !!binary value is not base64"))?;
            Ok(String::from_utf8_lossy(&bytes).into())
        } else {
            Ok(text.as_ref().into())
        }
    }

    fn list(&mut self, path: PathHash, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        while let Some(event) = self.member()? {
            let path = path.item(items.len());
            self.table.add(path, self.line);
            items.push(self.node(event, path, depth + 1)?);
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn map(&mut self, path: PathHash, depth: usize) -> Result<Value, Problem> {
        let mut map = Map::new();
        let mut merged = HashSet::new();
        let mut written: Vec<(PathHash, usize)> = Vec::new();
        while let Some(event) = self.member()? {
            let line = self.line;
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, path, depth)?;
            let path = path.key(&key);
            let event = self
                .member()?
                .ok_or_else(|| self.syntax("not valid YAML: a value is missing"))?;
            let value = self.node(event, path, depth + 1)?;

            if merges {
                // kubectl lets a merge replace the keys written above it, which the YAML specification does not.
                for (key, value) in self.merged_entries(value)? {
                    merged.insert(key.clone());
                    map.insert(key, value);
                }
                continue;
            }

            let overrides_merge = !merged.is_empty() && merged.remove(&key);
            if !overrides_merge
                && self.duplicates.len() < MAX_DUPLICATES
                && let Some(earlier) = map.get(&key)
            {
                let first = written.iter().find(|(known, _)| *known == path);
                self.duplicates.push(Duplicate {
                    key: key.clone(),
                    first_line: first.map_or(line, |(_, line)| *line),
                    line,
                    differs: *earlier != value,
                });
            }
            written.push((path, line));
            map.insert(key, value);
        }

        for (path, line) in written {
            self.table.add(path, line);
        }
        Ok(map.into())
    }

    fn key(&mut self, event: Event<'a>, map: PathHash, depth: usize) -> Result<String, Problem> {
        let line = self.line;
        match self.node(event, map.key("?"), depth + 1)? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(Problem {
                line,
                ..self.syntax("a key must be a word or a number")
            }),
        }
    }

    /// In the order to insert them: of several maps, the first wins.
    fn merged_entries(&self, value: Value) -> Result<Vec<(String, Value)>, Problem> {
        let maps = if let Value::Array(maps) = value {
            maps
        } else {
            vec![value]
        };
        let mut entries = Vec::new();
        for map in maps.into_iter().rev() {
            let Value::Object(map) = map else {
                return Err(self.syntax("<< takes a map or a list of maps"));
            };
            entries.extend(map);
        }
        Ok(entries)
    }
}

/// What a copy of a value costs.
#[derive(Clone, Copy)]
struct Size {
    /// Roughly.
    bytes: usize,
    /// How many levels it has below the first.
    height: usize,
}

impl Size {
    fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::flat(text.len()),
            Value::Array(items) => items.iter().fold(Self::flat(0), Self::holding),
            Value::Object(map) => {
                let keys = Self::flat(map.keys().map(String::len).sum());
                map.values().fold(keys, Self::holding)
            }
            _ => Self::flat(0),
        }
    }

    fn flat(text_bytes: usize) -> Self {
        Self {
            bytes: 64 + text_bytes,
            height: 0,
        }
    }

    fn holding(self, item: &Value) -> Self {
        let item = Self::of(item);
        Self {
            bytes: self.bytes + item.bytes,
            height: self.height.max(item.height + 1),
        }
    }
}
