//! One value that a bundle declares: reading it as its type, checking it, and making one up.

use serde_json::{Value, json};

use super::spec::{Type, ValueSpec};
use super::template::{Templates, as_text};
use crate::failure::{Exit, Failure, Result};
use crate::manifest::{self, Json};
use crate::render::env::{Question, RenderEnv};

pub(super) struct Declared<'a> {
    pub name: &'a str,
    pub spec: &'a ValueSpec,
    /// With its templates rendered.
    pub default: Option<Value>,
    kind: Type,
}

impl<'a> Declared<'a> {
    pub fn new(name: &'a str, spec: &'a ValueSpec, templates: &Templates<'_>) -> Result<Self> {
        let mut default = spec.default.clone();
        if let Some(default) = &mut default {
            templates.render(&format!("the default of {name}"), default)?;
        }
        let kind = spec
            .r#type
            .or(default.as_ref().map(type_of))
            .unwrap_or(Type::String);
        Ok(Self {
            name,
            spec,
            default,
            kind,
        })
    }

    /// Text as a value of the declared type.
    pub fn parse(&self, text: &str) -> Result<Value> {
        match self.kind {
            Type::String => Ok(text.into()),
            // The next run may be in another folder.
            Type::Path => Ok(match std::path::absolute(text) {
                Ok(path) => path.to_string_lossy().into(),
                Err(_) => text.into(),
            }),
            _ => manifest::parse_values(self.name, text.as_bytes())
                .ok()
                .and_then(|mut documents| documents.pop())
                .ok_or_else(|| self.mistyped()),
        }
    }

    pub fn check(&self, value: &Value) -> Result<()> {
        match (self.kind, type_of(value)) {
            (Type::Path, Type::String) | (Type::Number, Type::Integer) => {}
            (wanted, found) if wanted == found => {}
            _ => return Err(self.mistyped()),
        }
        if self.spec.choices.is_empty() || self.spec.choices.contains(value) {
            return Ok(());
        }
        let choices: Vec<_> = self.spec.choices.iter().map(as_text).collect();
        let message = format!(
            "The value {} must be one of {}.",
            self.name,
            choices.join(", ")
        );
        Err(Failure::bad_input(message))
    }

    fn mistyped(&self) -> Failure {
        let wanted = match self.kind {
            Type::String | Type::Path => "text; in a values file, put it in quotes",
            Type::Integer => "a whole number",
            Type::Number => "a number",
            Type::Boolean => "true or false",
            Type::List => "a list, such as [a, b]",
            Type::Map => "a map, such as {a: b}",
        };
        Failure::bad_input(format!("The value {} must be {wanted}.", self.name))
    }

    /// An answer that only takes the default is not a choice, and gives `None`.
    pub fn ask(&self, env: &dyn RenderEnv) -> Result<Option<Value>> {
        let Some(text) = &self.spec.prompt else {
            return Ok(None);
        };
        let offered = self.default.as_ref().map(as_text);
        let question = Question {
            text,
            default: offered.as_deref(),
            is_secret: self.spec.secret,
        };
        match env.ask(&question).transpose()? {
            Some(answer) if Some(&answer) != offered.as_ref() => self.parse(&answer).map(Some),
            _ => Ok(None),
        }
    }

    /// For a run that needs some value, but not the right one.
    pub fn stand_in(&self) -> Value {
        if let Some(choice) = self.spec.choices.first() {
            return choice.clone();
        }
        match self.kind {
            Type::String => json!("unset"),
            Type::Path => json!(""),
            Type::Integer | Type::Number => json!(1),
            Type::Boolean => json!(false),
            Type::List => json!([]),
            Type::Map => json!({}),
        }
    }

    /// The flags that would give it, and what it means.
    pub fn how_to_give(&self) -> String {
        let name = self.name;
        let flags = if self.spec.secret {
            format!("--set-file {name}=FILE  or  --set {name}=VALUE")
        } else {
            format!("--set {name}=VALUE")
        };
        let description = Some(&self.spec.description).filter(|text| !text.is_empty());
        match description.or(self.spec.prompt.as_ref()) {
            Some(about) => format!("{flags}    ({about})"),
            None => flags,
        }
    }

    /// The folder that the user lends to the bundle with this value.
    pub fn lent_folder(&self, chosen: &Value) -> Option<String> {
        let path = chosen.text("");
        (self.kind == Type::Path && !path.is_empty()).then(|| path.to_owned())
    }
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Bool(_) => Type::Boolean,
        Value::Number(number) if number.is_f64() => Type::Number,
        Value::Number(_) => Type::Integer,
        Value::Array(_) => Type::List,
        Value::Object(_) => Type::Map,
        Value::String(_) | Value::Null => Type::String,
    }
}

/// Letters and digits.
pub(super) fn random_text(length: usize) -> Result<String> {
    let mut text = String::new();
    while text.len() < length {
        let mut bytes = [0; 64];
        getrandom::fill(&mut bytes).map_err(|error| {
            Failure::new(Exit::Failed, format!("Cannot generate a value: {error}."))
        })?;
        text.extend(
            bytes
                .into_iter()
                .filter(u8::is_ascii_alphanumeric)
                .map(char::from),
        );
    }
    text.truncate(length);
    Ok(text)
}
