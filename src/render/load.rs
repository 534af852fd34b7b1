//! One run of loading: which install is meant, and what is done to every stack whatever its source.

use std::collections::BTreeMap;

use serde_json::Value;

use super::download::Downloader;
use super::helm::{Chart, Release};
use super::setting::overlay;
use super::source::{self, Content, Source};
use super::spec::ImageRules;
use super::{
    Loaded, Purpose, Recorded, RenderEnv, Request, Setting, duplicates, hooks, registry, unknown,
};
use crate::failure::{Failure, Result};
use crate::manifest::{Json, Object, Reader};
use crate::stack::{Component, InstallId, Reading, SourceForm, Stack};
use crate::text;

/// Recorded beside a bundle's own values, whose names cannot hold a slash.
const REGISTRY_KEY: &str = "hubwright/imageRegistry";
const CREDENTIALS_KEY: &str = "hubwright/pullCredentials";

pub(super) struct Loader<'a> {
    pub request: &'a Request,
    pub host: &'a dyn RenderEnv,
    pub downloader: Downloader<'a>,
    pub reader: Reader,
    /// The bundles being loaded, outermost first.
    pub open_bundles: Vec<String>,
    /// The used bundles that are loaded, by namespace and name, and why one was skipped as a whole.
    pub used: BTreeMap<String, (InstallId, Option<String>)>,
    pub secrets: Vec<String>,
    /// Of the stack that was asked for.
    pub reading: Reading,
    images: BTreeMap<String, String>,
    /// The registry and credentials of the install that was asked for, which hold for those that it uses too.
    pull_from: BTreeMap<String, Value>,
}

/// What a bundle is called with, by the user or by another bundle.
pub(super) struct Call {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub settings: Vec<Setting>,
    /// The install that uses this one.
    pub user: Option<InstallId>,
}

/// What a bundle says about its namespace.
#[derive(Clone, Copy, Default)]
pub(super) struct Home<'a> {
    pub namespace: Option<&'a str>,
    pub prompt: Option<&'a str>,
}

impl<'a> Loader<'a> {
    pub fn new(request: &'a Request, host: &'a dyn RenderEnv) -> Self {
        let downloader = Downloader::new(&request.downloads, host);
        let (reader, open_bundles, used, secrets, images, pull_from) = Default::default();
        Self {
            request,
            host,
            downloader,
            reader,
            open_bundles,
            used,
            secrets,
            reading: Reading::default(),
            images,
            pull_from,
        }
    }

    pub async fn sources(mut self) -> Result<Loaded> {
        let request = self.request;
        let described: Vec<_> = request
            .sources
            .iter()
            .map(|word| source::describe(word))
            .collect();
        if request.sources.len() > 1 && request.sha256.is_some() {
            return Err(Failure::bad_input("--sha256 is for a single source."));
        }
        let (name, namespace) = (request.name.clone(), request.namespace.clone());
        let mut call = Call {
            name,
            namespace,
            settings: request.settings.clone(),
            user: None,
        };
        let (mut objects, mut whole) = (Vec::new(), None);
        for (word, described) in request.sources.iter().zip(&described) {
            let Source { name, content } = self.open(word).await?;
            if !matches!(content, Content::Bundle(_)) {
                call.name.get_or_insert(name);
            }
            match content {
                Content::Objects(more) => objects.extend(more),
                content if request.sources.len() == 1 => whole = Some(content),
                _ => {
                    return Err(Failure::bad_input(format!(
                        "{described} is a bundle or a chart, and cannot be mixed with other sources."
                    ))
                    .fix("Install it by itself, or make the sources components of one bundle."));
                }
            }
        }
        let is_bundle = matches!(whole, Some(Content::Bundle(_)));
        match whole {
            Some(Content::Bundle(_)) => self.reading.provenance.form = SourceForm::Bundle,
            Some(Content::Chart(_)) => self.reading.provenance.form = SourceForm::Chart,
            _ => {}
        }
        self.reading.name_was_guessed = request.name.is_none();
        self.reading.provenance.recursive = request.recursive;
        self.reading.provenance.location = source::location(request);
        let mut stack = match whole {
            Some(Content::Bundle(folder)) => self.bundle(folder, call).await?,
            _ if request.purpose == Purpose::Mirror => Stack::default(),
            Some(Content::Chart(chart)) => self.chart(&chart, &call).await?,
            _ => self.plain(objects, &call).await?,
        };
        stack.source = described.join(" ");
        let is_empty = stack
            .components
            .iter()
            .all(|component| component.skipped.is_none())
            && stack.objects().next().is_none();
        if is_empty && stack.vendor_checks.is_empty() && request.purpose != Purpose::Mirror {
            return Err(Failure::bad_input(format!(
                "There are no Kubernetes objects in {}.",
                text::list(&described, 5)
            )));
        }
        let downloaded = self.downloader.read.into_inner();
        Ok(Loaded {
            stack,
            is_bundle,
            images: self.images,
            secrets: self.secrets,
            downloaded,
        })
    }

    async fn plain(&mut self, objects: Vec<Object>, call: &Call) -> Result<Stack> {
        if !call.settings.is_empty() {
            return Err(Failure::bad_input("Plain manifests take no values.")
                .fix("--set and --values are for bundles and Helm charts."));
        }
        if let Some(bundle) = objects.iter().find(|object| {
            matches!(
                object.value.group(),
                "hubwright" | "kustomize.config.k8s.io"
            )
        }) {
            return Err(super::invalid(
                &bundle.origin.to_string(),
                format!("a {} is not an object for a cluster", bundle.value.kind()),
            )
            .fix("Name the folder or archive that has it as bundle.yaml or kustomization.yaml."));
        }
        let (id, record) = self.identify(call, "stack", Home::default()).await?;
        self.check_choice(&[&id.name])?;
        let components = vec![Component {
            name: id.name.clone(),
            objects,
            ..Component::default()
        }];
        self.finish(
            Stack {
                id,
                components,
                ..Stack::default()
            },
            record.as_ref(),
            &ImageRules::default(),
        )
    }

    async fn chart(&mut self, chart: &Chart, call: &Call) -> Result<Stack> {
        let (id, record) = self.identify(call, "chart", Home::default()).await?;
        self.check_choice(&[&id.name])?;
        let mut values = record
            .as_ref()
            .filter(|_| !self.request.reset_values)
            .map(|record| record.values.clone())
            .unwrap_or_default();
        values.retain(|key, _| !key.starts_with("hubwright/"));
        for setting in &call.settings {
            overlay(
                values.entry(setting.key.clone()).or_default(),
                setting.nested(),
            );
        }
        let is_upgrade = record.as_ref().is_some_and(|record| record.ever_succeeded);
        let given = values.clone().into_iter().collect();
        crate::redact::remember_values(&given);
        let release = Release {
            name: &id.name,
            namespace: &id.namespace,
            values: &given,
            is_upgrade,
        };
        let objects = chart.render(&release, &mut self.reader, self.host).await?;
        let release = Component {
            name: id.name.clone(),
            objects,
            ..Component::default()
        };
        let components = hooks::split(release, is_upgrade, &mut self.reader.findings);
        self.finish(
            Stack {
                id,
                components,
                values,
                ..Stack::default()
            },
            record.as_ref(),
            &ImageRules::default(),
        )
    }

    /// The install's name and namespace, and its record if it has one.
    pub async fn identify(
        &mut self,
        call: &Call,
        own_name: &str,
        home: Home<'_>,
    ) -> Result<(InstallId, Option<Recorded>)> {
        let name = call.name.clone().unwrap_or_else(|| own_name.to_owned());
        // A used bundle is found wherever it was installed, and so is one whose namespace was a question.
        let fixed = home
            .namespace
            .filter(|_| call.user.is_none() && home.prompt.is_none());
        let fixed = call.namespace.as_deref().or(fixed);
        let mut records = self.host.records(fixed, &name).await?;
        let namespace = match (fixed, records.as_slice()) {
            (Some(namespace), _) => namespace.to_owned(),
            (None, [only]) => {
                if call.user.is_none() {
                    self.reading.namespace_was_guessed = home.namespace != Some(&only.namespace);
                }
                only.namespace.clone()
            }
            (None, _) => {
                let usual = home
                    .namespace
                    .or(call.user.as_ref().map(|user| user.namespace.as_str()));
                let usual = usual.map_or_else(|| self.host.default_namespace(), str::to_owned);
                let question = home
                    .prompt
                    .filter(|_| self.request.purpose == Purpose::Install);
                let chosen = question
                    .and_then(|question| self.host.ask(question, Some(&usual), false))
                    .transpose()?
                    .unwrap_or(usual);
                if records.is_empty() {
                    // Someone who may not look in every namespace may still look in this one.
                    records = self.host.records(Some(&chosen), &name).await?;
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
        if call.user.is_none() {
            self.choose_registry(record.as_ref())?;
        }
        Ok((InstallId { namespace, name }, record))
    }

    fn choose_registry(&mut self, record: Option<&Recorded>) -> Result<()> {
        let credentials = self
            .request
            .pull_credentials
            .as_deref()
            .map(registry::pull_secret_data)
            .transpose()?;
        for (key, given) in [
            (REGISTRY_KEY, self.request.image_registry.clone()),
            (CREDENTIALS_KEY, credentials),
        ] {
            self.pull_from.extend(
                given
                    .map(Value::from)
                    .or_else(|| self.recalled(record, key))
                    .map(|value| (key.to_owned(), value)),
            );
        }
        Ok(())
    }

    fn recalled(&self, record: Option<&Recorded>, key: &str) -> Option<Value> {
        record
            .filter(|_| !self.request.reset_values)?
            .values
            .get(key)
            .cloned()
    }

    /// Refuses an `--only` or `--skip` that names no component, or leaves none.
    pub fn check_choice(&mut self, names: &[&str]) -> Result<()> {
        let Request { only, skip, .. } = self.request;
        if let Some(name) = only
            .iter()
            .chain(skip)
            .find(|name| !names.contains(&name.as_str()))
        {
            return Err(unknown(
                format!("There is no component named {name}."),
                name,
                names.iter().copied(),
            ));
        }
        if names.iter().all(|name| self.left_out(name).is_some()) {
            return Err(Failure::bad_input("--only and --skip leave no component."));
        }
        self.reading.narrowed = names.iter().any(|name| self.left_out(name).is_some());
        Ok(())
    }

    pub fn left_out(&self, name: &str) -> Option<&'static str> {
        let names = |list: &[String]| list.iter().any(|listed| listed == name);
        let Request { only, skip, .. } = self.request;
        if names(skip) {
            Some("left out by --skip")
        } else {
            (!only.is_empty() && !names(only)).then_some("left out by --only")
        }
    }

    pub fn finish(
        &mut self,
        mut stack: Stack,
        record: Option<&Recorded>,
        rules: &ImageRules,
    ) -> Result<Stack> {
        for component in &mut stack.components {
            let is_check = |object: &mut Object| {
                matches!(
                    object.value.group(),
                    "troubleshoot.sh" | "troubleshoot.replicated.com"
                )
            };
            stack
                .vendor_checks
                .extend(component.objects.extract_if(.., is_check));
        }
        stack.findings.append(&mut self.reader.findings);
        if !stack.reading.provenance.used {
            let generated = std::mem::take(&mut stack.reading.generated);
            stack.reading = Reading {
                generated,
                ..self.reading.clone()
            };
        }
        for file in std::mem::take(&mut self.reader.reading) {
            if file.is_empty {
                stack.reading.empty_files.push(file.path);
            } else {
                stack.reading.saw_file(&file.path);
            }
        }
        duplicates::collapse(&mut stack);
        let [registry, credentials] = [REGISTRY_KEY, CREDENTIALS_KEY].map(|key| {
            let value = self
                .pull_from
                .get(key)
                .cloned()
                .or_else(|| self.recalled(record, key))?;
            stack.values.insert(key.to_owned(), value.clone());
            Some(value.text("").to_owned())
        });
        registry::rewrite(&mut stack, rules, registry.as_deref(), &mut self.images);
        if let Some(credentials) = credentials {
            self.host.conceal(&credentials);
            registry::add_pull_secret(&mut stack, &credentials);
        }
        Ok(stack)
    }
}
