//! Reading `--values`, `--set` and their kin.

use std::path::Path;

use serde_json::{Map, Value};

use super::helm_set::{self, Reading};
use super::origin::Origin;
use super::setting::{Given, Setting, parse_values_file};
use crate::failure::{Failure, Result};
use crate::manifest;
use crate::source::{Downloader, RunContext, address, file};

/// The arguments of each flag. The fields are in Helm's order, weakest first.
#[derive(Clone, Default)]
pub(crate) struct ValueFlags {
    /// Paths, addresses, or `-` for standard input.
    pub files: Vec<String>,
    pub set_json: Vec<String>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
    pub set_file: Vec<String>,
}

/// How the argument of `--set` is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grammar {
    /// For a bundle: commas, braces and backslashes in the value are text.
    OneKey,
    /// For a chart. What Helm would refuse is read as one key.
    Helm,
}

impl ValueFlags {
    /// Weakest first.
    pub async fn read(
        &self,
        grammar: Grammar,
        downloader: &Downloader<'_>,
        run: &dyn RunContext,
    ) -> Result<Vec<Given>> {
        let mut given = Vec::new();
        for name in self.files.iter().flat_map(|argument| file_names(argument)) {
            given.push(values_file(name, downloader, run).await?);
        }
        given.extend(self.settings(grammar)?);
        Ok(given)
    }

    /// Those of every flag but `--values`.
    pub fn settings(&self, grammar: Grammar) -> Result<Vec<Given>> {
        Ok(vec![
            of_flag("--set-json", &self.set_json, set_json)?,
            of_flag("--set", &self.set, |argument| set(argument, grammar))?,
            of_flag("--set-string", &self.set_string, |argument| {
                as_text("--set-string", argument, grammar)
            })?,
            of_flag("--set-file", &self.set_file, |argument| {
                set_file(argument, grammar)
            })?,
        ])
    }
}

/// Helm takes several in one argument, with commas between.
fn file_names(argument: &str) -> Vec<&str> {
    if Path::new(argument).exists() || address::is_url(argument) {
        vec![argument]
    } else {
        argument.split(',').collect()
    }
}

async fn values_file(
    name: &str,
    downloader: &Downloader<'_>,
    run: &dyn RunContext,
) -> Result<Given> {
    let mut shown = name.trim_start_matches("./").to_owned();
    let mut path = shown.clone();
    let values = if name == "-" {
        let bytes = file::read_standard_input("--values -", &run.deadline()).await?;
        parse_values_file("stdin", &bytes)?
    } else if address::is_url(name) {
        let url = address::parse(name)?;
        shown = address::shown(&url);
        path.clone_from(&shown);
        parse_values_file(&shown, &downloader.file(&url, None).await?)?
    } else {
        if let Ok(absolute) = Path::new(name).canonicalize() {
            path = absolute.to_string_lossy().into_owned();
        }
        parse_values_file(name, &file::read(Path::new(name))?)?
    };
    Ok(Given::map(Origin::File { name: shown, path }, values))
}

fn of_flag(
    flag: &str,
    arguments: &[String],
    parse: impl Fn(&str) -> Result<Vec<Setting>>,
) -> Result<Given> {
    let mut settings = Vec::new();
    for argument in arguments {
        settings.extend(parse(argument)?);
    }
    Ok(Given {
        origin: Origin::Flag {
            name: flag.to_owned(),
        },
        settings,
    })
}

fn set(argument: &str, grammar: Grammar) -> Result<Vec<Setting>> {
    if grammar == Grammar::Helm
        && let Some(settings) = helm_set::parse(argument, Reading::Typed)
    {
        return Ok(settings);
    }
    Ok(vec![Setting::parse("--set", argument)?.with_guessed_type()])
}

fn as_text(flag: &str, argument: &str, grammar: Grammar) -> Result<Vec<Setting>> {
    if grammar == Grammar::Helm
        && let Some(settings) = helm_set::parse(argument, Reading::Text)
    {
        return Ok(settings);
    }
    Ok(vec![Setting::parse(flag, argument)?])
}

fn set_json(argument: &str) -> Result<Vec<Setting>> {
    if let Ok(map) = serde_json::from_str::<Map<String, Value>>(argument) {
        return Ok(map
            .into_iter()
            .map(|(key, value)| Setting::new(key, value))
            .collect());
    }
    helm_set::parse(argument, Reading::Json).ok_or_else(|| {
        Failure::bad_input(r#"--set-json takes KEY=JSON, such as 'args=["-v"]', or a JSON object."#)
    })
}

fn set_file(argument: &str, grammar: Grammar) -> Result<Vec<Setting>> {
    let mut settings = as_text("--set-file", argument, grammar)?;
    for setting in &mut settings {
        read_named_files(&mut setting.value)?;
    }
    Ok(settings)
}

/// Puts each file's text in the place of its name.
fn read_named_files(value: &mut Value) -> Result<()> {
    match value {
        Value::Array(names) => names.iter_mut().try_for_each(read_named_files),
        Value::String(name) => {
            let bytes = file::read(Path::new(name))?;
            *name = manifest::decode(name, &bytes)?.into_owned();
            Ok(())
        }
        _ => Ok(()),
    }
}
