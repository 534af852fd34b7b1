//! Walks an object beside its schema, and notes each field that does not belong.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::schema::{Schema, Shape};
use crate::k8s::quantity;
use crate::manifest::Json;
use crate::text;

/// An object with more faults than this is of another kind altogether.
const MOST_FAULTS: usize = 12;
/// As lenient as the API server.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) struct Fault<'a> {
    pub path: String,
    pub value: &'a Value,
    pub problem: Problem<'a>,
}

pub(super) enum Problem<'a> {
    /// With the objects around it, outermost first, each with its path.
    Unknown {
        name: &'a str,
        around: Vec<(String, Schema<'a>)>,
    },
    /// What it must be, such as `a list`.
    WrongType(&'static str),
    /// The key that an earlier entry of the list has too.
    Duplicate(String),
    /// What a CRD asks of the value, to follow its path.
    Invalid(String),
}

pub(super) fn faults<'a>(value: &'a Value, schema: Schema<'a>) -> Vec<Fault<'a>> {
    let mut walk = Walk {
        path: String::new(),
        around: Vec::new(),
        faults: Vec::new(),
    };
    walk.visit(value, schema);
    walk.faults
}

struct Walk<'a> {
    path: String,
    /// Each enclosing object's schema, and the length of its path.
    around: Vec<(usize, Schema<'a>)>,
    faults: Vec<Fault<'a>>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, value: &'a Value, problem: Problem<'a>) {
        if self.faults.len() < MOST_FAULTS {
            self.faults.push(Fault {
                path: self.path.clone(),
                value,
                problem,
            });
        }
    }

    fn within(&mut self, steps: [&str; 3], work: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        self.path.extend(steps);
        work(self);
        self.path.truncate(length);
    }

    fn in_field(&mut self, name: &str, work: impl FnOnce(&mut Self)) {
        self.within(
            [if self.path.is_empty() { "" } else { "." }, name, ""],
            work,
        );
    }

    fn visit(&mut self, value: &'a Value, schema: Schema<'a>) {
        let shape = schema.shape();
        if let Some(expected) = mismatch(value, &shape) {
            return self.note(value, Problem::WrongType(expected));
        }
        match (shape, value) {
            (Shape::List(entry_schema, keys), Value::Array(entries)) => {
                let mut seen = HashSet::new();
                for (index, entry) in entries.iter().enumerate() {
                    self.within(["[", &index.to_string(), "]"], |walk| {
                        if let Some(key) =
                            list_key(entry, &keys).filter(|key| !seen.insert(key.clone()))
                        {
                            walk.note(entry, Problem::Duplicate(key));
                        }
                        walk.visit(entry, entry_schema);
                    });
                }
            }
            (Shape::Map(entry_schema), Value::Object(entries)) => {
                entries.iter().for_each(|(key, entry)| {
                    self.in_field(key, |walk| walk.visit(entry, entry_schema))
                });
            }
            (Shape::Fields, Value::Object(_)) => self.visit_fields(value, schema),
            _ => {}
        }
        if let Some(rule) = broken_rule(value, schema.keywords()) {
            self.note(value, Problem::Invalid(rule));
        }
    }

    fn visit_fields(&mut self, object: &'a Value, schema: Schema<'a>) {
        let is_root = self.around.is_empty();
        self.around.push((self.path.len(), schema));
        let before = self.faults.len();
        // The server drops a status that is sent with the object.
        for (name, value) in object
            .entries("")
            .filter(|(name, _)| !is_root || *name != "status")
        {
            self.in_field(name, |walk| match schema.field(name) {
                Some(schema) => walk.visit(value, schema),
                None => {
                    let path =
                        |length: &usize| walk.path.get(..*length).unwrap_or_default().to_owned();
                    let around = walk
                        .around
                        .iter()
                        .map(|(length, schema)| (path(length), *schema))
                        .collect();
                    walk.note(value, Problem::Unknown { name, around });
                }
            });
        }
        // A required field that seems absent beside a fault is most often that fault.
        if self.faults.len() == before {
            let is_absent = |name: &&str| {
                object.get(name).is_none()
                    && schema
                        .field(name)
                        .is_some_and(|field| field.keywords().at("default").is_null())
            };
            for name in schema
                .keywords()
                .texts("required")
                .filter(|name| !is_root || *name != "status")
                .filter(is_absent)
            {
                self.in_field(name, |walk| {
                    walk.note(&Value::Null, Problem::Invalid("is required".into()))
                });
            }
        }
        self.around.pop();
    }
}

/// What the value should have been, if it is something else. Null stands for an absent field anywhere.
fn mismatch(value: &Value, shape: &Shape<'_>) -> Option<&'static str> {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let (fits, expected) = match shape {
        Shape::Any => (true, ""),
        Shape::Text => (value.is_string(), "text"),
        Shape::Base64 => (
            value
                .as_str()
                .is_some_and(|text| BASE64.decode(text.replace(['\r', '\n'], "")).is_ok()),
            "base64",
        ),
        Shape::Integer => (is_whole, "a whole number"),
        Shape::Number => (value.is_number(), "a number"),
        Shape::Boolean => (value.is_boolean(), "true or false"),
        Shape::IntOrText => (is_whole || value.is_string(), "a whole number or text"),
        Shape::Quantity => (
            quantity::millis(value).is_some(),
            "a quantity, such as 500m or 2Gi",
        ),
        Shape::List(..) => (value.is_array(), "a list"),
        Shape::Map(_) | Shape::Fields => (value.is_object(), "a map"),
    };
    (!fits && !value.is_null()).then_some(expected)
}

/// What server-side apply knows a list's entry by. `None` if the list has no keys, or the entry lacks one.
fn list_key(entry: &Value, keys: &[&str]) -> Option<String> {
    let part = |key: &&str| match entry.get(key) {
        Some(Value::String(text)) => Some(format!("{key} {text}")),
        Some(Value::Number(number)) => Some(format!("{key} {number}")),
        None if *key == "protocol" => Some("protocol TCP".into()),
        _ => None,
    };
    keys.iter()
        .map(part)
        .collect::<Option<Vec<_>>>()
        .filter(|parts| !parts.is_empty())
        .map(|parts| parts.join(" and "))
}

fn broken_rule(value: &Value, keywords: &Value) -> Option<String> {
    if value.is_null() || keywords.is_null() {
        return None;
    }
    let allowed = keywords.items("enum");
    let is_same = |other: &Value| {
        other == value
            || other
                .as_f64()
                .is_some_and(|number| Some(number) == value.as_f64())
    };
    if !allowed.is_empty() && !allowed.iter().any(is_same) {
        let likely = value
            .as_str()
            .and_then(|word| text::closest(word, keywords.texts("enum")));
        let choices = allowed
            .iter()
            .take(12)
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        return Some(format!(
            "must be one of {choices}{}",
            likely
                .map(|likely| format!(" (perhaps {likely})"))
                .unwrap_or_default()
        ));
    }
    let (size, least, most, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => (
            text.chars().count() as f64,
            "minLength",
            "maxLength",
            " characters long",
        ),
        Value::Array(entries) => (
            entries.len() as f64,
            "minItems",
            "maxItems",
            " entries long",
        ),
        _ => return None,
    };
    if let Some(least) = keywords.at(least).as_f64().filter(|least| size < *least) {
        return Some(format!("must be at least {least}{unit}"));
    }
    if let Some(most) = keywords.at(most).as_f64().filter(|most| size > *most) {
        return Some(format!("must be at most {most}{unit}"));
    }
    let (pattern, text) = (
        keywords.at("pattern").as_str()?,
        value.as_str().filter(|text| text.is_ascii())?,
    );
    (matches(pattern, text) == Some(false))
        .then(|| format!("must match {}", text::clip(pattern, 120)))
}

/// `None` for a pattern that may read differently here than in Go, which is left to the server.
fn matches(pattern: &str, text: &str) -> Option<bool> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default());
    let compile = || {
        let reads_alike = !["&&", "--", "~~", "[[", r"\<", r"\>"]
            .iter()
            .any(|sign| pattern.contains(sign));
        // Go's classes such as \w are ASCII only.
        RegexBuilder::new(pattern)
            .unicode(false)
            .size_limit(1 << 20)
            .build()
            .ok()
            .filter(|_| reads_alike)
    };
    COMPILED.with_borrow_mut(|all| {
        Some(
            all.entry(pattern.into())
                .or_insert_with(compile)
                .as_ref()?
                .is_match(text.as_bytes()),
        )
    })
}
