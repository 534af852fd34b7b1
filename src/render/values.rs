//! A bundle's values: given now, else recorded, else asked for, generated, or the default.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::setting::{Setting, overlay};
use super::spec::{Bundle, Type, ValueSpec};
use super::template::{Templates, as_text};
use super::{Purpose, RenderEnv, unknown};
use crate::failure::{Exit, Failure, Result};
use crate::manifest::{self, Json};
use crate::text;

#[derive(Default)]
pub(super) struct Values {
    pub all: Map<String, Value>,
    pub to_record: BTreeMap<String, Value>,
    /// The names of those that were generated just now.
    pub generated: Vec<String>,
}

pub(super) struct Givens<'a> {
    pub settings: &'a [Setting],
    pub recorded: &'a BTreeMap<String, Value>,
    /// Forget what was recorded, apart from what was generated.
    pub reset: bool,
    pub whole_maps: bool,
    pub purpose: Purpose,
}

pub(super) fn resolve(
    bundle: &Bundle,
    givens: &Givens<'_>,
    defaults: &Templates,
    host: &dyn RenderEnv,
) -> Result<Values> {
    if let Some(Setting { key, .. }) = givens
        .settings
        .iter()
        .find(|setting| !bundle.values.contains_key(&setting.key))
    {
        let message = format!(
            "{} has no value named {}.",
            bundle.name,
            text::clip(key, 60)
        );
        return Err(unknown(
            message,
            key,
            bundle.values.keys().map(String::as_str),
        ));
    }
    let (mut values, mut missing) = (Values::default(), Vec::new());
    for (name, spec) in &bundle.values {
        let mut default = spec.default.clone();
        default
            .iter_mut()
            .try_for_each(|default| defaults.render(&format!("the default of {name}"), default))?;
        let declared = Declared {
            name,
            spec,
            kind: spec.r#type.unwrap_or_else(|| type_of(default.as_ref())),
        };
        let chosen = match declared.given(givens)? {
            Some(given) => Some(given),
            None => {
                if spec.generate.is_some() {
                    values.generated.push(name.clone());
                }
                declared.obtain(default.as_ref(), givens.purpose, host)?
            }
        };
        let chosen = chosen.map(|chosen| declared.check(chosen)).transpose()?;
        values.to_record.extend(
            chosen
                .clone()
                .filter(|_| spec.record != Some(false))
                .map(|value| (name.clone(), value)),
        );
        let value = match (default, chosen) {
            (Some(mut default), Some(chosen)) if !givens.whole_maps => {
                overlay(&mut default, chosen);
                without_nulls(default)
            }
            (Some(value), None) | (_, Some(value)) => value,
            (None, None) if givens.purpose != Purpose::Install => declared.stand_in(),
            (None, None) => {
                missing.push(declared);
                continue;
            }
        };
        values.all.insert(name.clone(), value);
    }
    if missing.is_empty() {
        Ok(values)
    } else {
        Err(lacking(bundle, &missing))
    }
}

/// The text of every value that is declared secret.
pub(super) fn secrets(bundle: &Bundle, values: &Values) -> Vec<String> {
    let mut texts = Vec::new();
    for (name, _) in bundle.values.iter().filter(|(_, spec)| spec.secret) {
        let mut value = values.all.get(name).cloned().unwrap_or_default();
        manifest::each_string(&mut value, &mut |text| texts.push(std::mem::take(text)));
    }
    texts.retain(|text| !text.is_empty());
    texts
}

struct Declared<'a> {
    name: &'a str,
    spec: &'a ValueSpec,
    kind: Type,
}

impl Declared<'_> {
    fn given(&self, givens: &Givens<'_>) -> Result<Option<Value>> {
        let keep = !givens.reset || self.spec.generate.is_some();
        let mut given = givens.recorded.get(self.name).filter(|_| keep).cloned();
        for setting in givens
            .settings
            .iter()
            .filter(|setting| setting.key == self.name)
        {
            let value = match &setting.value {
                Value::String(text) if setting.below.is_empty() => self.parse(text)?,
                _ => setting.nested(),
            };
            overlay(given.get_or_insert_default(), value);
        }
        Ok(given.filter(|given| !given.is_null()))
    }

    /// Generates or asks. An answer that only takes the default is not a choice, and is not recorded.
    fn obtain(
        &self,
        default: Option<&Value>,
        purpose: Purpose,
        host: &dyn RenderEnv,
    ) -> Result<Option<Value>> {
        if let Some(length) = self.spec.generate {
            return random_text(length.into()).map(|text| Some(text.into()));
        }
        let Some(question) = self
            .spec
            .prompt
            .as_ref()
            .filter(|_| purpose == Purpose::Install)
        else {
            return Ok(None);
        };
        let offered = default.map(as_text);
        let answer = host
            .ask(question, offered.as_deref(), self.spec.secret)
            .transpose()?;
        answer
            .filter(|answer| Some(answer) != offered.as_ref())
            .map(|answer| self.parse(&answer))
            .transpose()
    }

    fn parse(&self, text: &str) -> Result<Value> {
        if matches!(self.kind, Type::String | Type::Path) {
            return Ok(text.into());
        }
        let parsed = manifest::parse_values(self.name, text.as_bytes())
            .ok()
            .and_then(|mut documents| documents.pop());
        parsed.ok_or_else(|| self.mistyped())
    }

    fn check(&self, value: Value) -> Result<Value> {
        let found = type_of(Some(&value));
        let value = match (self.kind, found) {
            (Type::Path, Type::String) => match std::path::absolute(value.text("")) {
                Ok(path) => path.to_string_lossy().into(),
                Err(_) => value,
            },
            (Type::Number, Type::Integer) => value,
            (wanted, found) if wanted == found => value,
            _ => return Err(self.mistyped()),
        };
        if self.spec.choices.is_empty() || self.spec.choices.contains(&value) {
            return Ok(value);
        }
        let choices: Vec<_> = self.spec.choices.iter().map(as_text).collect();
        Err(Failure::bad_input(format!(
            "The value {} must be one of {}.",
            self.name,
            choices.join(", ")
        )))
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

    fn stand_in(&self) -> Value {
        self.spec
            .choices
            .first()
            .cloned()
            .unwrap_or_else(|| match self.kind {
                Type::String => json!("unset"),
                Type::Path => json!(""),
                Type::Integer | Type::Number => json!(1),
                Type::Boolean => json!(false),
                Type::List => json!([]),
                Type::Map => json!({}),
            })
    }
}

fn type_of(value: Option<&Value>) -> Type {
    match value {
        Some(Value::Bool(_)) => Type::Boolean,
        Some(Value::Number(number)) if number.is_f64() => Type::Number,
        Some(Value::Number(_)) => Type::Integer,
        Some(Value::Array(_)) => Type::List,
        Some(Value::Object(_)) => Type::Map,
        _ => Type::String,
    }
}

/// In a map, null takes a default's key away.
fn without_nulls(value: Value) -> Value {
    let Value::Object(map) = value else {
        return value;
    };
    map.into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key, without_nulls(value)))
        .collect()
}

fn random_text(length: usize) -> Result<String> {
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

fn lacking(bundle: &Bundle, missing: &[Declared<'_>]) -> Failure {
    let flags = missing.iter().map(|Declared { name, spec, .. }| {
        let flag = if spec.secret {
            format!("--set-file {name}=FILE  or  --set {name}=VALUE")
        } else {
            format!("--set {name}=VALUE")
        };
        let about = Some(&spec.description)
            .filter(|about| !about.is_empty())
            .or(spec.prompt.as_ref());
        about.map_or_else(
            || format!("\n  {flag}"),
            |about| format!("\n  {flag}    ({about})"),
        )
    });
    let names = text::list(missing.iter().map(|declared| declared.name), 10);
    Failure::bad_input(format!("{} needs a value for {names}.", bundle.name))
        .fix(format!("Add:{}", flags.collect::<String>()))
}
