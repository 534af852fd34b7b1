//! Walks an object beside its schema, and notes each field that does not belong.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Map, Value};

use super::constraints::broken_constraint;
use super::schema::{Schema, Shape};
use crate::k8s::quantity;

/// An object with more faults than this is of another kind altogether.
const MOST_FAULTS: usize = 12;
/// As lenient as the API server.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// One field that does not fit.
pub(in crate::preflight) struct Fault<'a> {
    pub path: String,
    pub value: &'a Value,
    pub problem: Problem<'a>,
}

pub(in crate::preflight) enum Problem<'a> {
    /// With the objects around it, outermost first, each with its path.
    Unknown {
        name: &'a str,
        around: Vec<(String, Schema<'a>)>,
    },
    /// What it must be.
    WrongType(Shape<'a>),
    /// The key that an earlier entry of the list has too.
    Duplicate(String),
    /// What a CRD asks of the value, to follow its path.
    Invalid(String),
}

pub(in crate::preflight) fn faults<'a>(value: &'a Value, schema: Schema<'a>) -> Vec<Fault<'a>> {
    let mut walk = Walk::default();
    walk.visit(value, schema);
    walk.faults
}

#[derive(Default)]
struct Walk<'a> {
    path: String,
    /// The length of each enclosing object's path, and its schema.
    around: Vec<(usize, Schema<'a>)>,
    faults: Vec<Fault<'a>>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, value: &'a Value, schema: Schema<'a>) {
        let shape = schema.shape();
        // Null stands for an absent field anywhere.
        if !value.is_null() && !fits(value, &shape) {
            return self.note(value, Problem::WrongType(shape));
        }

        match (shape, value) {
            (Shape::List(entry, keys), Value::Array(entries)) => {
                self.visit_list(entries, entry, &keys);
            }
            (Shape::Map(entry_schema), Value::Object(entries)) => {
                for (key, entry) in entries {
                    self.in_field(key, |walk| walk.visit(entry, entry_schema));
                }
            }
            (Shape::Fields, Value::Object(fields)) => self.visit_fields(fields, schema),
            _ => {}
        }

        if let Some(constraint) = broken_constraint(value, schema.keywords()) {
            self.note(value, Problem::Invalid(constraint));
        }
    }

    fn visit_list(&mut self, entries: &'a [Value], schema: Schema<'a>, keys: &[&str]) {
        let mut seen = HashSet::new();
        for (index, entry) in entries.iter().enumerate() {
            self.within(&["[", &index.to_string(), "]"], |walk| {
                if let Some(key) = list_key(entry, keys)
                    && !seen.insert(key.clone())
                {
                    walk.note(entry, Problem::Duplicate(key));
                }
                walk.visit(entry, schema);
            });
        }
    }

    fn visit_fields(&mut self, fields: &'a Map<String, Value>, schema: Schema<'a>) {
        // The server drops a status that is sent with the object.
        let ignored = self.around.is_empty().then_some("status");
        let faults_before = self.faults.len();
        self.around.push((self.path.len(), schema));

        for (name, value) in fields
            .iter()
            .filter(|(name, _)| Some(name.as_str()) != ignored)
        {
            self.in_field(name, |walk| match schema.field(name) {
                Some(schema) => walk.visit(value, schema),
                None => walk.note_unknown(name, value),
            });
        }

        // A required field that seems absent beside a fault is most often that fault.
        if self.faults.len() == faults_before {
            for name in schema.required_without_default() {
                if Some(name) != ignored && !fields.contains_key(name) {
                    let problem = Problem::Invalid("is required".into());
                    self.in_field(name, |walk| walk.note(&Value::Null, problem));
                }
            }
        }
        self.around.pop();
    }

    fn note_unknown(&mut self, name: &'a str, value: &'a Value) {
        let mut around = Vec::new();
        for &(length, schema) in &self.around {
            let path = self.path.get(..length).unwrap_or_default();
            around.push((path.to_owned(), schema));
        }
        self.note(value, Problem::Unknown { name, around });
    }

    fn note(&mut self, value: &'a Value, problem: Problem<'a>) {
        if self.faults.len() < MOST_FAULTS {
            let path = self.path.clone();
            self.faults.push(Fault {
                path,
                value,
                problem,
            });
        }
    }

    fn in_field(&mut self, name: &str, work: impl FnOnce(&mut Self)) {
        let separator = if self.path.is_empty() { "" } else { "." };
        self.within(&[separator, name], work);
    }

    /// Does the work with these pieces added to the path.
    fn within(&mut self, pieces: &[&str], work: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        self.path.extend(pieces.iter().copied());
        work(self);
        self.path.truncate(length);
    }
}

fn fits(value: &Value, shape: &Shape<'_>) -> bool {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    match shape {
        Shape::Any => true,
        Shape::Text => value.is_string(),
        Shape::Base64 => value.as_str().is_some_and(is_base64),
        Shape::Integer => is_whole,
        Shape::Number => value.is_number(),
        Shape::Boolean => value.is_boolean(),
        Shape::IntOrText => is_whole || value.is_string(),
        Shape::Quantity => quantity::millis(value).is_some(),
        Shape::List(..) => value.is_array(),
        Shape::Map(_) | Shape::Fields => value.is_object(),
    }
}

fn is_base64(text: &str) -> bool {
    BASE64.decode(text.replace(['\r', '\n'], "")).is_ok()
}

/// What server-side apply knows a list's entry by. `None` if the list has no keys, or the entry
/// lacks one.
fn list_key(entry: &Value, keys: &[&str]) -> Option<String> {
    let mut parts = Vec::new();
    for &key in keys {
        parts.push(match entry.get(key) {
            Some(Value::String(text)) => format!("{key} {text}"),
            Some(Value::Number(number)) => format!("{key} {number}"),
            None if key == "protocol" => "protocol TCP".into(),
            _ => return None,
        });
    }
    (!parts.is_empty()).then(|| parts.join(" and "))
}
