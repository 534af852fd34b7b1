//! A bundle's values: given now, else recorded, else generated, asked for, or the default.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::declared::{Declared, random_text};
use super::spec::BundleSpec;
use super::template::Templates;
use crate::failure::{Failure, Result};
use crate::finding::Finding;
use crate::render::env::RenderEnv;
use crate::render::request::{Purpose, Request};
use crate::render::values::{Given, Layers, Origin, Reuse, Setting, overlay};
use crate::source::unknown;
use crate::{manifest, text};

#[derive(Default)]
pub(super) struct Values {
    /// Every declared value, for templates.
    pub all: Map<String, Value>,
    /// By component, what the user gave for a chart's own keys.
    pub for_charts: Map<String, Value>,
    pub to_record: BTreeMap<String, Value>,
    /// The names of those that were generated just now.
    pub generated: Vec<String>,
    /// The text of those that are declared secret.
    pub secrets: Vec<String>,
    /// Folders that the user named in values, and that components may therefore read.
    pub lent_folders: Vec<String>,
    pub reuse_note: Option<Finding>,
}

pub(super) struct Resolver<'a> {
    pub bundle: &'a BundleSpec,
    pub request: &'a Request,
    pub env: &'a dyn RenderEnv,
    pub recorded: &'a BTreeMap<String, Value>,
    pub reuse: Reuse,
}

impl Resolver<'_> {
    /// `templates` renders the defaults.
    pub fn resolve(&self, given: Vec<Given>, templates: &Templates<'_>) -> Result<Values> {
        let specs = self.bundle.values.iter();
        let declared: Vec<Declared<'_>> = specs
            .map(|(name, spec)| Declared::new(name, spec, templates))
            .collect::<Result<_>>()?;

        let mut layers = Layers::from_record(self.recorded);
        let before = layers.merged();
        layers.retain(|key| {
            self.is_generated(key) || (self.reuse != Reuse::Nothing && self.takes(key))
        });
        for mut given in given {
            for setting in &mut given.settings {
                self.read_as_declared(setting, &declared)?;
            }
            layers.add(given, self.reuse);
        }
        self.keep_what_would_be_generated_anew(&mut layers, before);

        let mut values = Values::default();
        self.obtain_missing(&declared, &mut layers, &mut values)?;
        self.settle(&declared, layers.merged(), &mut values)?;

        layers.retain(|key| {
            self.bundle
                .values
                .get(key)
                .is_none_or(|spec| spec.record != Some(false))
        });
        values.reuse_note = layers.reuse_note(|key| !self.is_generated(key));
        values.to_record = layers.to_record();
        Ok(values)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.bundle
            .values
            .keys()
            .map(String::as_str)
            .chain(self.bundle.chart_components())
    }

    fn takes(&self, key: &str) -> bool {
        self.names().any(|name| name == key)
    }

    fn is_generated(&self, key: &str) -> bool {
        self.bundle
            .values
            .get(key)
            .is_some_and(|spec| spec.generate.is_some())
    }

    fn read_as_declared(&self, setting: &mut Setting, declared: &[Declared<'_>]) -> Result<()> {
        if !self.takes(&setting.key) {
            let key = text::clip(&setting.key, 60);
            let message = format!("{} has no value named {key}.", self.bundle.name);
            return Err(unknown(message, &setting.key, self.names()));
        }
        if setting.below.is_empty()
            && let Some(declared) = declared
                .iter()
                .find(|declared| declared.name == setting.key)
            && let Some(text) = setting.typed_as.as_deref().or(setting.value.as_str())
        {
            setting.value = declared.parse(text)?;
        }
        Ok(())
    }

    /// A password that has left its values file is still in use, and a random one would lock its users out.
    fn keep_what_would_be_generated_anew(
        &self,
        layers: &mut Layers,
        mut before: Map<String, Value>,
    ) {
        let now = layers.merged();
        before.retain(|key, _| self.is_generated(key) && !now.contains_key(key));
        layers.add(Given::map(Origin::Unknown, before), self.reuse);
    }

    /// Generates or asks for each value that nobody gave.
    fn obtain_missing(
        &self,
        declared: &[Declared<'_>],
        layers: &mut Layers,
        values: &mut Values,
    ) -> Result<()> {
        // A null takes back what was given.
        let given = layers.merged();
        layers.retain(|key| given.get(key).is_some_and(|value| !value.is_null()));

        for value in declared {
            let name = value.name.to_owned();
            if given.get(&name).is_some_and(|value| !value.is_null()) {
                continue;
            }
            if let Some(length) = value.spec.generate {
                values.generated.push(name.clone());
                let random = random_text(length.into())?.into();
                layers.add(Given::map(Origin::Generated, [(name, random)]), self.reuse);
            } else if self.request.purpose == Purpose::Install
                && let Some(answer) = value.ask(self.env)?
            {
                layers.add(Given::map(Origin::Prompt, [(name, answer)]), self.reuse);
            }
        }
        Ok(())
    }

    /// Checks what was chosen, and lays it over the defaults.
    fn settle(
        &self,
        declared: &[Declared<'_>],
        mut chosen: Map<String, Value>,
        values: &mut Values,
    ) -> Result<()> {
        let mut missing = Vec::new();
        for value in declared {
            let chosen = chosen.remove(value.name);
            if let Some(chosen) = &chosen {
                value.check(chosen)?;
                values.lent_folders.extend(value.lent_folder(chosen));
            }
            let Some(mut settled) = self.over_default(value, chosen) else {
                missing.push(value);
                continue;
            };
            if value.spec.secret {
                manifest::each_string(&mut settled, &mut |text| values.secrets.push(text.clone()));
            }
            values.all.insert(value.name.to_owned(), settled);
        }
        values.secrets.retain(|text| !text.is_empty());
        if !missing.is_empty() {
            return Err(lacking(&self.bundle.name, &missing));
        }

        if let Some((name, _)) = chosen.iter().find(|(_, value)| !value.is_object()) {
            let message = format!("{name} is a chart, and takes a map of values.");
            return Err(Failure::bad_input(message).fix(format!(
                "Name one of its keys, as in --set {name}.replicas=2"
            )));
        }
        values.for_charts = chosen;
        Ok(())
    }

    fn over_default(&self, value: &Declared<'_>, chosen: Option<Value>) -> Option<Value> {
        match (value.default.clone(), chosen) {
            (Some(mut default), Some(chosen)) if !self.request.whole_maps => {
                overlay(&mut default, chosen);
                Some(without_nulls(default))
            }
            (Some(only), None) | (_, Some(only)) => Some(only),
            (None, None) if self.request.purpose == Purpose::Install => None,
            (None, None) => Some(value.stand_in()),
        }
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

fn lacking(bundle: &str, missing: &[&Declared<'_>]) -> Failure {
    let names = text::list(missing.iter().map(|value| value.name), 10);
    let flags: Vec<String> = missing.iter().map(|value| value.how_to_give()).collect();
    Failure::bad_input(format!("{bundle} needs a value for {names}."))
        .fix(format!("Add:\n  {}", flags.join("\n  ")))
}
