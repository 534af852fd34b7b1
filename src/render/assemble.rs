//! A bundle to a stack: its values, the cluster's facts, and each component's objects.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::download::{parse_url, shown};
use super::folder::{Choice, Folder};
use super::helm::{Chart, Release};
use super::load::{Call, Home, Loader};
use super::spec::{self, Bundle, ChartSpec, ComponentSpec, Type, Unless};
use super::template::Templates;
use super::values::{self, Givens};
use super::{Fact, Purpose, Recorded, Setting, catalog, edit, hooks, invalid, tool};
use crate::failure::{Exit, Failure, Result};
use crate::manifest::Object;
use crate::stack::{Component, InstallId, Provenance, Reading, SourceForm, Stack};
use crate::text;

const MAX_NESTING: usize = 8;
const TEMPLATE: &str = ".j2";

/// One bundle, once its values are known.
struct Scope {
    folder: Folder,
    id: InstallId,
    record: Option<Recorded>,
    templates: Templates,
    /// Folders that the user named in values, and that components may therefore read.
    lent: Vec<String>,
    is_outermost: bool,
}

impl Scope {
    fn locate(&self, path: &str) -> Result<Folder> {
        let mut within = self
            .lent
            .iter()
            .filter_map(|lent| std::path::Path::new(path).strip_prefix(lent).ok());
        if within.any(|rest| super::folder::confined(rest).is_some()) {
            Ok(Folder::Disk(path.into()))
        } else {
            self.folder.sub(path)
        }
    }

    /// The parts of a component that are on record: itself, and a chart's `NAME/crds`.
    fn recorded_parts<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> {
        self.record
            .iter()
            .flat_map(|record| &record.components)
            .filter(move |part| part.split('/').next() == Some(name))
    }
}

impl Loader<'_> {
    pub async fn bundle(&mut self, folder: Folder, call: Call) -> Result<Stack> {
        let (file, bundle) = read_bundle(&folder)?;
        if self.open_bundles.contains(&bundle.name) || self.open_bundles.len() > MAX_NESTING {
            let chain = self.open_bundles.join(" uses ");
            return Err(invalid(
                &file,
                format!(
                    "bundles use each other in a circle, or more than {MAX_NESTING} deep: {chain} uses {}",
                    bundle.name
                ),
            ));
        }
        let is_outermost = call.user.is_none();
        if is_outermost {
            self.check_choice(
                &bundle
                    .components
                    .iter()
                    .map(|component| component.name.as_str())
                    .collect::<Vec<_>>(),
            )?;
        }
        let (id, record) = self.identify(&call, &bundle.name, home(&bundle)).await?;
        let mut variables = Map::from_iter([
            ("install".into(), json!(id)),
            ("cluster".into(), self.facts(&folder).await?),
        ]);
        let recorded = record
            .as_ref()
            .map(|record| record.values.clone())
            .unwrap_or_default();
        let reset = self.request.reset_values && is_outermost;
        let givens = Givens {
            settings: &call.settings,
            recorded: &recorded,
            reset,
            whole_maps: self.request.whole_maps,
            purpose: self.request.purpose,
        };
        let values = values::resolve(&bundle, &givens, &Templates::new(&variables), self.host)?;
        for secret in values::secrets(&bundle, &values) {
            self.host.conceal(&secret);
            self.secrets.push(secret);
        }
        let paths = bundle
            .values
            .iter()
            .filter(|(_, spec)| spec.r#type == Some(Type::Path));
        let lent = paths
            .filter_map(|(name, _)| {
                values
                    .to_record
                    .get(name)?
                    .as_str()
                    .filter(|path| !path.is_empty())
            })
            .map(Into::into)
            .collect();
        variables.extend(values.all);
        let scope = Scope {
            folder,
            id,
            record,
            templates: Templates::new(&variables),
            lent,
            is_outermost,
        };

        self.note_blank_files(&scope.folder);
        self.open_bundles.push(bundle.name.clone());
        let components = self.components(&scope, &file, &bundle).await?;
        self.open_bundles.pop();

        // Notes and the version are printed, so they do not see secrets.
        variables
            .iter_mut()
            .filter(|(name, _)| bundle.values.get(*name).is_some_and(|spec| spec.secret))
            .for_each(|(_, value)| *value = json!("(secret)"));
        let public = Templates::new(&variables);
        let printed = |source: &Option<String>| {
            source
                .as_ref()
                .map(|source| public.text(&file, source))
                .transpose()
        };
        let used_timeouts = components
            .iter()
            .filter_map(|component| component.uses.as_ref()?.timeout);
        let stack = Stack {
            id: scope.id,
            version: printed(&bundle.version)?,
            source: bundle.name.clone(),
            timeout: used_timeouts
                .chain(
                    bundle
                        .timeout
                        .iter()
                        .filter_map(|timeout| text::parse_duration(timeout).ok()),
                )
                .max(),
            components,
            requires: bundle.requires.clone(),
            values: values.to_record,
            reading: Reading {
                provenance: Provenance {
                    form: SourceForm::Bundle,
                    used: !is_outermost,
                    ..Provenance::default()
                },
                generated: values.generated,
                ..Reading::default()
            },
            notes: printed(&bundle.notes)?.filter(|notes| !notes.trim().is_empty()),
            ..Stack::default()
        };
        self.finish(stack, scope.record.as_ref(), &bundle.images)
    }

    /// Asks the cluster only for the facts that the bundle names.
    async fn facts(&self, folder: &Folder) -> Result<Value> {
        let mut written = String::new();
        for file in folder
            .list(8)?
            .iter()
            .filter(|file| *file == spec::FILE || file.ends_with(TEMPLATE))
        {
            written
                .push_str(&crate::manifest::decode(file, &folder.read(file)?).unwrap_or_default());
        }
        let mut facts = Map::new();
        for (name, fact) in Fact::NAMED
            .into_iter()
            .filter(|(name, _)| written.contains(&format!("cluster.{name}")))
        {
            facts.insert(name.to_owned(), self.host.fact(fact).await?);
        }
        Ok(facts.into())
    }

    async fn components(
        &mut self,
        scope: &Scope,
        file: &str,
        bundle: &Bundle,
    ) -> Result<Vec<Component>> {
        let mut components: Vec<Component> = Vec::new();
        // What to wait for in place of each name: a chart's last hook, or the needs of a component that is absent.
        let mut ends: HashMap<&str, Vec<String>> = HashMap::new();
        for written in &bundle.components {
            let place = format!("{file}, component {}", written.name);
            let mut needs: Vec<String> = written
                .needs
                .iter()
                .filter_map(|need| ends.get(need.as_str()))
                .flatten()
                .cloned()
                .collect();
            needs.sort();
            needs.dedup();
            let wanted = self.request.purpose == Purpose::Mirror
                || scope.templates.holds(&place, written.when.as_deref())?;
            if wanted {
                let mut rendered = json!(written);
                scope.templates.render(&place, &mut rendered)?;
                let spec: ComponentSpec =
                    serde_json::from_value(rendered).map_err(|error| invalid(&place, error))?;
                components.extend(self.component(scope, &place, spec, needs.clone()).await?);
                needs = components
                    .last()
                    .map(|last| last.name.clone())
                    .into_iter()
                    .collect();
            }
            ends.insert(&written.name, needs);
        }
        Ok(components)
    }

    async fn component(
        &mut self,
        scope: &Scope,
        place: &str,
        spec: ComponentSpec,
        needs: Vec<String>,
    ) -> Result<Vec<Component>> {
        let mut component = Component {
            name: spec.name.clone(),
            needs,
            namespace: spec.namespace.clone(),
            ..Component::default()
        };
        if let Some(namespace) = spec
            .namespace
            .as_ref()
            .filter(|namespace| !text::is_dns_label(namespace))
        {
            return Err(invalid(
                place,
                format!("{namespace:?} cannot be a namespace"),
            ));
        }
        let left_out = self
            .left_out(&spec.name)
            .filter(|_| scope.is_outermost)
            .map(str::to_owned);
        if let Some(used) = spec.r#use.as_ref().filter(|_| left_out.is_none()) {
            self.use_bundle(scope, used, &spec, &mut component).await?;
            return Ok(vec![component]);
        }
        let is_ours = scope.recorded_parts(&spec.name).next().is_some();
        component.skipped = if left_out.is_some() {
            left_out
        } else {
            self.present_already(&spec, is_ours).await?
        };
        if component.skipped.is_some() {
            let others = scope
                .recorded_parts(&spec.name)
                .filter(|part| **part != spec.name);
            return Ok(others
                .map(|part| Component {
                    name: part.clone(),
                    ..component.clone()
                })
                .chain([component.clone()])
                .collect());
        }
        let is_upgrade = is_ours
            && scope
                .record
                .as_ref()
                .is_some_and(|record| record.ever_succeeded);
        component.objects = match &spec.helm {
            Some(chart) => self.chart_objects(scope, &spec, chart, is_upgrade).await?,
            None => self.file_objects(scope, &spec).await?,
        };
        if self.request.purpose != Purpose::Mirror {
            edit::apply(&spec, &mut component.objects, &scope.templates, place)?;
        }
        (component.ready, component.accepts) = (spec.ready, spec.accepts);
        Ok(if spec.helm.is_some() {
            hooks::split(component, is_upgrade, &mut self.reader.findings)
        } else {
            vec![component]
        })
    }

    /// Why `unless` skips the component. It never skips what an earlier run of ours installed.
    async fn present_already(&self, spec: &ComponentSpec, is_ours: bool) -> Result<Option<String>> {
        let Some(unless) = spec.unless.as_ref().filter(|_| !is_ours) else {
            return Ok(None);
        };
        let Unless {
            api,
            exists,
            network,
        } = unless;
        let what = text::list(
            api.iter()
                .chain(exists)
                .map(String::as_str)
                .chain(network.then_some("a pod network")),
            3,
        );
        Ok(self
            .host
            .has(unless)
            .await?
            .then(|| format!("the cluster has {what} already")))
    }

    async fn use_bundle(
        &mut self,
        scope: &Scope,
        used: &str,
        spec: &ComponentSpec,
        component: &mut Component,
    ) -> Result<()> {
        let folder = if used.contains('/') {
            scope.locate(used)?
        } else {
            catalog::folder(used)?
        };
        let settings = spec
            .values
            .iter()
            .map(|(key, value)| Setting::typed(key.clone(), value.clone()))
            .collect();
        let call = Call {
            name: None,
            namespace: component.namespace.take(),
            settings,
            user: Some(scope.id.clone()),
        };
        let (_, bundle) = read_bundle(&folder)?;
        let key = format!(
            "{}/{}",
            call.namespace.as_deref().unwrap_or_default(),
            bundle.name
        );
        // The first use in a run decides the values and carries the objects. A later one only names the install.
        if let Some((id, skipped)) = self.used.get(&key) {
            component.skipped.clone_from(skipped);
            component.uses = skipped.is_none().then(|| {
                Box::new(Stack {
                    id: id.clone(),
                    ..Stack::default()
                })
            });
            return Ok(());
        }
        let (_, record) = self
            .identify(
                &call,
                &bundle.name,
                Home {
                    prompt: None,
                    ..home(&bundle)
                },
            )
            .await?;
        let installed = record.filter(|record| !record.components.is_empty());
        component.skipped = match installed {
            Some(record) if made_by_user(&record, &bundle, scope) => {
                Some(self.leave_to_user(spec, &bundle, &record).await?)
            }
            Some(_) => None,
            None => self.present_already(spec, false).await?,
        };
        if component.skipped.is_some() {
            return Ok(());
        }
        let own_findings = std::mem::take(&mut self.reader.findings);
        let own_files = std::mem::take(&mut self.reader.reading);
        let stack = Box::pin(self.bundle(folder, call)).await?;
        self.reader.findings = own_findings;
        self.reader.reading = own_files;
        let reasons: Option<Vec<_>> = stack
            .components
            .iter()
            .map(|inner| inner.skipped.clone())
            .collect();
        component.skipped = reasons.and_then(|mut reasons| reasons.pop());
        self.used
            .insert(key, (stack.id.clone(), component.skipped.clone()));
        component.uses = component.skipped.is_none().then(|| Box::new(stack));
        Ok(())
    }

    /// Why a `use` leaves the user's own install of that bundle as it is. Refuses if `unless` shows that it will not do.
    async fn leave_to_user(
        &self,
        spec: &ComponentSpec,
        bundle: &Bundle,
        record: &Recorded,
    ) -> Result<String> {
        let (name, namespace) = (&bundle.name, &record.namespace);
        if spec.unless.is_none() || self.present_already(spec, false).await?.is_some() {
            return Ok(format!("you installed {name} in {namespace} yourself"));
        }
        let message = format!(
            "The component {} needs {name}, and the install of that name in {namespace} does not supply it.",
            spec.name
        );
        let status = text::shell_words(["status", name, "-n", namespace]);
        Err(Failure::new(Exit::Refused, message).fix(format!(
            "A bundle never changes an install that you made. Mend or uninstall it, or add --skip {}. To see its state:\n  hubwright {status}",
            text::shell(&spec.name)
        )))
    }

    async fn chart_objects(
        &mut self,
        scope: &Scope,
        spec: &ComponentSpec,
        helm: &ChartSpec,
        is_upgrade: bool,
    ) -> Result<Vec<Object>> {
        let (name, digest) = (&helm.chart, spec.sha256.as_deref());
        let chart = if helm.repo.is_some() || name.starts_with("oci://") {
            Chart::remote(name, helm.repo.as_deref(), helm.version.as_deref(), digest)?
                .fetched(&self.downloader, self.host)
                .await?
        } else if name.contains("://") {
            let url = parse_url(name)?;
            Chart::Package {
                label: shown(&url),
                bytes: self.downloader.file(&url, digest, None).await?.to_vec(),
            }
        } else if self.request.purpose == Purpose::Mirror {
            return Ok(Vec::new());
        } else if super::archive::stem(name).is_some() {
            let (folder, file) = name.rsplit_once('/').unwrap_or((".", name));
            Chart::Package {
                label: name.clone(),
                bytes: scope.locate(folder)?.read(file)?.into_owned(),
            }
        } else {
            Chart::Folder(scope.locate(name)?)
        };
        if self.request.purpose == Purpose::Mirror {
            return Ok(Vec::new());
        }
        let name = helm.release.as_ref().unwrap_or(&scope.id.name);
        let namespace = spec.namespace.as_ref().unwrap_or(&scope.id.namespace);
        chart
            .render(
                &Release {
                    name,
                    namespace,
                    values: &json!(spec.values),
                    is_upgrade,
                },
                &mut self.reader,
                self.host,
            )
            .await
    }

    async fn file_objects(&mut self, scope: &Scope, spec: &ComponentSpec) -> Result<Vec<Object>> {
        let (digest, renders) = (
            spec.sha256.as_deref(),
            self.request.purpose != Purpose::Mirror,
        );
        let downloaded = match (
            spec.url.as_deref().map(parse_url).transpose()?,
            &spec.archive,
        ) {
            (Some(url), _) if spec.files.is_empty() => {
                let bytes = self.downloader.file(&url, digest, None).await?;
                return if renders {
                    self.reader.read(&shown(&url), &bytes)
                } else {
                    Ok(Vec::new())
                };
            }
            (Some(url), _) => Some(self.downloader.folder(&url, &spec.files, digest).await?),
            (None, Some(archive)) => Some(
                self.downloader
                    .archive(&parse_url(archive)?, &spec.files, digest)
                    .await?,
            ),
            (None, None) => None,
        };
        if !renders {
            return Ok(Vec::new());
        }
        if let Some(path) = &spec.kustomize {
            let tree = downloaded.map_or_else(|| scope.locate(path), |folder| folder.sub(path))?;
            let rendered = tool::kustomize_folder(&tree, self.host).await?;
            return self.read_kustomized(&tree.label(""), &rendered);
        }
        let folder = downloaded.as_ref().unwrap_or(&scope.folder);
        let mut objects = Vec::new();
        for file in folder
            .choose(&Choice::new(&spec.files)?)?
            .iter()
            .filter(|file| downloaded.is_some() || *file != spec::FILE)
        {
            let (label, bytes) = (folder.label(file), folder.read(file)?);
            objects.extend(match file.ends_with(TEMPLATE) {
                true => scope.templates.objects(&mut self.reader, &label, &bytes)?,
                false => self.reader.read(&label, &bytes)?,
            });
        }
        Ok(objects)
    }
}

fn made_by_user(record: &Recorded, bundle: &Bundle, user: &Scope) -> bool {
    match record.used {
        Some(used) => !used,
        // An early record of a `use` has the bundle's name as its source, and a bundle that has never run made none.
        None => record.source != bundle.name || user.record.is_none(),
    }
}

pub(super) fn read_bundle(folder: &Folder) -> Result<(String, Bundle)> {
    let file = folder.label(spec::FILE);
    let bundle = Bundle::parse(&file, &folder.read(spec::FILE)?)?;
    Ok((file, bundle))
}

fn home(bundle: &Bundle) -> Home<'_> {
    Home {
        namespace: bundle.namespace.as_deref(),
        prompt: bundle.namespace_prompt.as_deref(),
    }
}
