//! What one run of rendering shares between its sources, and which install is meant.

use std::collections::BTreeMap;

use serde_json::Value;

use super::env::{Question, Recorded, RenderEnv};
use super::helm::Helm;
use super::request::{Purpose, Request};
use crate::failure::{Failure, Result};
use crate::manifest::{FileRead, Reader};
use crate::source::file::is_manifest;
use crate::source::{Downloader, Folder, unknown};
use crate::stack::{InstallId, Reading, Stack};
use crate::text;

pub(super) struct Loader<'a> {
    pub request: &'a Request,
    pub env: &'a dyn RenderEnv,
    pub downloader: Downloader<'a>,
    pub helm: Helm<'a>,
    pub reader: Reader,
    /// The bundles being loaded, outermost first.
    pub open_bundles: Vec<String>,
    /// The used bundles that are loaded, by namespace and name.
    pub used: BTreeMap<(Option<String>, String), Use>,
    pub secrets: Vec<String>,
    /// Of the stack that was asked for.
    pub reading: Reading,
    pub images: BTreeMap<String, String>,
    /// Those of a chart's hooks for any event, such as a test.
    pub later_images: BTreeMap<String, String>,
    /// The registry and credentials of the install that was asked for, which hold for those that it uses too.
    pub pull_from: BTreeMap<String, Value>,
}

/// What a bundle's `use` comes to.
#[derive(Clone)]
pub(super) enum Use {
    Install(Box<Stack>),
    Skip(String),
}

impl Use {
    /// A bundle whose components are all skipped is skipped as a whole.
    pub fn of(stack: Stack) -> Self {
        let reasons: Option<Vec<_>> = stack
            .components
            .iter()
            .map(|component| component.skipped.clone())
            .collect();
        match reasons.and_then(|mut reasons| reasons.pop()) {
            Some(reason) => Self::Skip(reason),
            None => Self::Install(Box::new(stack)),
        }
    }

    /// The first use in a run decides the values and carries the objects. A later one only names the install.
    pub fn for_later_uses(&self) -> Self {
        match self {
            Self::Install(stack) => Self::Install(Box::new(Stack {
                id: stack.id.clone(),
                ..Stack::default()
            })),
            Self::Skip(_) => self.clone(),
        }
    }
}

/// Which install is asked for, by the user or by a bundle's `use`.
#[derive(Default)]
pub(super) struct Call {
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// The install that uses this one.
    pub user: Option<InstallId>,
}

/// What a source says of itself, for where the call does not.
#[derive(Clone, Copy, Default)]
pub(super) struct Defaults<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    pub namespace_prompt: Option<&'a str>,
}

/// An install, and its record if it has one.
pub(super) struct Target {
    pub id: InstallId,
    pub record: Option<Recorded>,
}

impl Target {
    pub fn recorded_values(&self) -> &BTreeMap<String, Value> {
        static NONE: BTreeMap<String, Value> = BTreeMap::new();
        self.record.as_ref().map_or(&NONE, |record| &record.values)
    }

    pub fn ever_succeeded(&self) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| record.ever_succeeded)
    }

    pub fn next_revision(&self) -> u64 {
        self.record
            .as_ref()
            .map_or(0, |record| record.revision)
            .saturating_add(1)
    }
}

impl<'a> Loader<'a> {
    pub fn new(request: &'a Request, env: &'a dyn RenderEnv) -> Self {
        Self {
            request,
            env,
            downloader: Downloader::new(&request.downloads, env),
            helm: Helm::new(
                env,
                &request.chart_access,
                request.downloads.ca_file.as_deref(),
            ),
            reader: Reader::default(),
            open_bundles: Vec::new(),
            used: BTreeMap::new(),
            secrets: Vec::new(),
            reading: Reading::default(),
            images: BTreeMap::new(),
            later_images: BTreeMap::new(),
            pull_from: BTreeMap::new(),
        }
    }

    pub fn is_mirroring(&self) -> bool {
        self.request.purpose == Purpose::Mirror
    }

    /// Notes which of a tree's files are blank. Templates, Helm and kustomize pass over those without a word.
    pub fn note_blank_files(&mut self, folder: &Folder) {
        for file in folder.list(8).unwrap_or_default() {
            if is_manifest(file.trim_end_matches(".j2")) {
                let is_empty = folder
                    .read(&file)
                    .is_ok_and(|bytes| bytes.trim_ascii().is_empty());
                let path = folder.label(&file);
                self.reader.reading.push(FileRead { path, is_empty });
            }
        }
    }

    /// Refuses an `--only` or `--skip` that names no component, or leaves none.
    pub fn check_choice(&mut self, names: &[&str]) -> Result<()> {
        let request = self.request;
        let mut chosen = request.only.iter().chain(&request.skip);
        if let Some(name) = chosen.find(|name| !names.contains(&name.as_str())) {
            let message = format!("There is no component named {name}.");
            return Err(unknown(message, name, names.iter().copied()));
        }
        if names.iter().all(|name| request.left_out(name).is_some()) {
            return Err(Failure::bad_input("--only and --skip leave no component."));
        }
        self.reading.narrowed = names.iter().any(|name| request.left_out(name).is_some());
        Ok(())
    }

    /// Settles the install's name and namespace, and reads its record.
    pub async fn identify(&mut self, call: &Call, defaults: Defaults<'_>) -> Result<Target> {
        let name = call.name.as_deref().unwrap_or(defaults.name).to_owned();
        let fixed = fixed_namespace(call, defaults);
        let form = self.reading.provenance.form;
        let mut records = self.env.records(fixed, &name, form).await?;

        let namespace = match (fixed, records.as_slice()) {
            (Some(namespace), _) => namespace.to_owned(),
            (None, [only]) => {
                if call.user.is_none() {
                    self.reading.namespace_was_guessed =
                        defaults.namespace != Some(&only.namespace);
                }
                only.namespace.clone()
            }
            (None, _) => {
                let chosen = self.choose_namespace(call, defaults)?;
                if records.is_empty() {
                    // Someone who may not look in every namespace may still look in this one.
                    records = self.env.records(Some(&chosen), &name, form).await?;
                }
                chosen
            }
        };
        if !text::is_dns_label(&namespace) {
            return Err(Failure::bad_input(format!(
                "{namespace:?} cannot be a namespace: use lower-case letters, digits and hyphens."
            )));
        }

        let record = records
            .into_iter()
            .find(|record| record.namespace == namespace);
        Ok(Target {
            id: InstallId { namespace, name },
            record,
        })
    }

    fn choose_namespace(&self, call: &Call, defaults: Defaults<'_>) -> Result<String> {
        let usual = match (defaults.namespace, &call.user) {
            (Some(namespace), _) => namespace.to_owned(),
            (None, Some(user)) => user.namespace.clone(),
            (None, None) => self.env.default_namespace(),
        };
        if self.request.purpose == Purpose::Install
            && let Some(text) = defaults.namespace_prompt
            && let Some(answer) = self.env.ask(&Question {
                text,
                default: Some(&usual),
                is_secret: false,
            })
        {
            return answer;
        }
        Ok(usual)
    }
}

/// A used bundle is found wherever it was installed, and so is one whose namespace was a question.
fn fixed_namespace<'a>(call: &'a Call, defaults: Defaults<'a>) -> Option<&'a str> {
    match &call.namespace {
        Some(namespace) => Some(namespace),
        None if call.user.is_none() && defaults.namespace_prompt.is_none() => defaults.namespace,
        None => None,
    }
}
