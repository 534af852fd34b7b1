//! A bundle to a stack: its values, the cluster's facts, and each component's objects.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::charts::{self, Parts};
use super::parse::{self, Bundle};
use super::scope::Scope;
use super::spec::{BundleSpec, ComponentSpec};
use super::template::{self, Templates};
use super::values::Resolver;
use super::{edit, files, namespaces, presence};
use crate::failure::Result;
use crate::render::env::{Fact, RenderEnv};
use crate::render::finish;
use crate::render::loader::{Call, Defaults, Loader, Used};
use crate::render::values::{Given, Origin, Reuse};
use crate::source::{Folder, catalog, invalid};
use crate::stack::{Component, SourceForm, Stack};
use crate::{manifest, text};

const MAX_NESTING: usize = 8;

/// The stack of the bundle in this folder, with those of the bundles that it uses.
pub(crate) async fn load(
    loader: &mut Loader<'_>,
    folder: Folder,
    call: &Call,
    given: Vec<Given>,
) -> Result<Stack> {
    let bundle = &parse::read(&folder)?;
    check_nesting(&loader.open_bundles, bundle)?;
    let is_outermost = call.user.is_none();
    if is_outermost {
        let names: Vec<&str> = bundle
            .spec
            .components
            .iter()
            .map(|spec| spec.name.as_str())
            .collect();
        loader.check_choice(&names)?;
    }
    let target = &loader.identify(call, defaults(&bundle.spec)).await?;
    if is_outermost {
        finish::choose_registry(loader, target)?;
    }

    let mut variables = Map::new();
    variables.insert("install".into(), json!(target.id));
    variables.insert("cluster".into(), facts(loader.env, &folder).await?);
    let resolver = Resolver {
        bundle: &bundle.spec,
        request: loader.request,
        env: loader.env,
        recorded: target.recorded_values(),
        reuse: if is_outermost {
            loader.request.reuse
        } else {
            Reuse::Usual
        },
    };
    let values = &resolver.resolve(given, &Templates::new(bundle, &variables))?;
    variables.extend(values.all.clone());
    for secret in &values.secrets {
        loader.env.conceal(secret);
        loader.secrets.push(secret.clone());
    }

    let templates = Templates::new(bundle, &variables);
    let scope = Scope {
        bundle,
        folder: &folder,
        target,
        values,
        templates,
        is_outermost,
    };
    loader.note_blank_files(&folder);
    loader.open_bundles.push(bundle.spec.name.clone());
    let parts = all_components(loader, &scope).await?;
    loader.open_bundles.pop();

    let mut stack = stack(&scope, parts, variables)?;
    namespaces::add_missing(loader.env, &scope, &mut stack).await;
    Ok(finish::finish(loader, stack, target, &bundle.spec.images))
}

fn check_nesting(open_bundles: &[String], bundle: &Bundle) -> Result<()> {
    let name = &bundle.spec.name;
    if !open_bundles.contains(name) && open_bundles.len() <= MAX_NESTING {
        return Ok(());
    }
    let chain = open_bundles.join(" uses ");
    let reason = format!("bundles use each other in a circle, or more than {MAX_NESTING} deep");
    Err(invalid(
        &bundle.file,
        format!("{reason}: {chain} uses {name}"),
    ))
}

fn defaults(spec: &BundleSpec) -> Defaults<'_> {
    Defaults {
        name: &spec.name,
        namespace: spec.namespace.as_deref(),
        namespace_prompt: spec.namespace_prompt.as_deref(),
    }
}

/// Asks the cluster only for the facts that the bundle names.
async fn facts(env: &dyn RenderEnv, folder: &Folder) -> Result<Value> {
    let mut written = String::new();
    for file in folder.list(8)? {
        if file == parse::FILE || file.ends_with(template::EXTENSION) {
            written.push_str(&manifest::decode(&file, &folder.read(&file)?).unwrap_or_default());
        }
    }

    let mut facts = Map::new();
    for (name, fact) in Fact::NAMED {
        if written.contains(&format!("cluster.{name}")) {
            facts.insert(name.to_owned(), env.fact(fact).await?);
        }
    }
    Ok(facts.into())
}

fn stack(scope: &Scope<'_>, parts: Vec<Parts>, mut variables: Map<String, Value>) -> Result<Stack> {
    let Bundle {
        file,
        spec,
        warnings,
        ..
    } = scope.bundle;
    // Notes and the version are printed, so they do not see secrets.
    variables.extend(spec.secret_names().map(|name| (name, json!("(secret)"))));
    let public = Templates::new(scope.bundle, &variables);
    let version = spec
        .version
        .as_ref()
        .map(|source| public.text(file, source))
        .transpose()?;
    let own_notes = spec
        .notes
        .as_ref()
        .map(|source| public.text(file, source))
        .transpose()?;
    let notes = own_notes
        .filter(|notes| !notes.trim().is_empty())
        .or_else(|| chart_notes(scope, &parts));

    let components: Vec<Component> = parts
        .into_iter()
        .flat_map(|parts| parts.components)
        .collect();
    let mut stack = Stack {
        id: scope.target.id.clone(),
        version,
        source: spec.name.clone(),
        timeout: timeout(spec, &components),
        components,
        requires: spec.requires.clone(),
        values: scope.values.to_record.clone(),
        findings: warnings.clone(),
        notes,
        ..Stack::default()
    };
    stack.values.extend(charts::releases_to_record(scope));
    if scope.is_outermost {
        stack.findings.extend(scope.values.reuse_note.clone());
    }
    stack.reading.secret_values = spec.secret_names().collect();
    stack.reading.provenance.form = SourceForm::Bundle;
    stack.reading.provenance.used = !scope.is_outermost;
    stack.reading.generated.clone_from(&scope.values.generated);
    Ok(stack)
}

/// For a bundle that has no notes of its own.
fn chart_notes(scope: &Scope<'_>, parts: &[Parts]) -> Option<String> {
    let notes: Vec<&str> = parts
        .iter()
        .filter_map(|parts| parts.notes.as_deref())
        .collect();
    let mut notes = notes.join("\n\n");
    for secret in &scope.values.secrets {
        notes = notes.replace(secret, "(secret)");
    }
    (!notes.is_empty()).then_some(notes)
}

/// The longest of the bundle's own and those of the bundles that it uses.
fn timeout(spec: &BundleSpec, components: &[Component]) -> Option<Duration> {
    let own = spec
        .timeout
        .as_ref()
        .and_then(|timeout| text::parse_duration(timeout).ok());
    let used = components
        .iter()
        .filter_map(|component| component.uses.as_ref()?.timeout);
    used.chain(own).max()
}

async fn all_components(loader: &mut Loader<'_>, scope: &Scope<'_>) -> Result<Vec<Parts>> {
    let mut all = Vec::new();
    // What to wait for in place of each name: a chart's last hook, or the needs of a component that is absent.
    let mut ends: HashMap<&str, BTreeSet<String>> = HashMap::new();

    for written in &scope.bundle.spec.components {
        let place = scope.place(&written.name);
        let named = written
            .needs
            .iter()
            .filter_map(|need| ends.get(need.as_str()));
        let mut needs: BTreeSet<String> = named.flatten().cloned().collect();

        if loader.is_mirroring() || scope.templates.holds(&place, written.when.as_deref())? {
            let mut rendered = json!(written);
            scope.templates.render(&place, &mut rendered)?;
            let spec = serde_json::from_value(rendered).map_err(|error| invalid(&place, error))?;

            let parts = component(loader, scope, &spec, needs).await?;
            needs = parts
                .components
                .last()
                .map(|last| last.name.clone())
                .into_iter()
                .collect();
            all.push(parts);
        }
        ends.insert(&written.name, needs);
    }
    Ok(all)
}

async fn component(
    loader: &mut Loader<'_>,
    scope: &Scope<'_>,
    spec: &ComponentSpec,
    needs: BTreeSet<String>,
) -> Result<Parts> {
    let place = scope.place(&spec.name);
    if let Some(namespace) = spec
        .namespace
        .as_ref()
        .filter(|name| !text::is_dns_label(name))
    {
        return Err(invalid(
            &place,
            format!("{namespace:?} cannot be a namespace"),
        ));
    }
    let mut component = Component {
        name: spec.name.clone(),
        needs: needs.into_iter().collect(),
        namespace: spec.namespace.clone(),
        ..Component::default()
    };

    if let Some(reason) = why_skipped(loader, scope, spec).await? {
        component.skipped = Some(reason);
        return Ok(skipped_parts(scope, component));
    }
    component.ready.clone_from(&spec.ready);
    component.accepts.clone_from(&spec.accepts);

    if let Some(helm) = &spec.helm {
        return charts::render(loader, scope, spec, helm, component).await;
    }
    if let Some(used) = &spec.r#use {
        use_bundle(loader, scope, used, spec, &mut component).await?;
    } else {
        component.objects = files::objects(loader, scope, spec).await?;
        if !loader.is_mirroring() {
            edit::apply(spec, &mut component.objects, &scope.templates, &place)?;
        }
    }
    Ok(Parts {
        components: vec![component],
        notes: None,
    })
}

/// `unless` never skips what an earlier run of ours installed. For a `use`, that is settled by the other install.
async fn why_skipped(
    loader: &Loader<'_>,
    scope: &Scope<'_>,
    spec: &ComponentSpec,
) -> Result<Option<String>> {
    if scope.is_outermost
        && let Some(reason) = loader.request.left_out(&spec.name)
    {
        return Ok(Some(reason.to_owned()));
    }
    if spec.r#use.is_some() || scope.has_installed(&spec.name) {
        return Ok(None);
    }
    presence::present_already(loader.env, spec).await
}

/// All that is on record of a skipped component is skipped with it.
fn skipped_parts(scope: &Scope<'_>, component: Component) -> Parts {
    let mut components: Vec<Component> = scope
        .recorded_parts(&component.name)
        .filter(|part| **part != component.name)
        .map(|part| Component {
            name: part.clone(),
            ..component.clone()
        })
        .collect();
    components.push(component);
    Parts {
        components,
        notes: None,
    }
}

async fn use_bundle(
    loader: &mut Loader<'_>,
    scope: &Scope<'_>,
    used: &str,
    spec: &ComponentSpec,
    component: &mut Component,
) -> Result<()> {
    let folder = if used.contains('/') {
        scope.locate(used)?
    } else {
        catalog::folder(used)?
    };
    let other = parse::read(&folder)?.spec;
    let call = Call {
        name: None,
        namespace: component.namespace.take(),
        user: Some(scope.target.id.clone()),
    };

    // The first use in a run decides the values and carries the objects. A later one only names the install.
    let key = format!(
        "{}/{}",
        call.namespace.as_deref().unwrap_or_default(),
        other.name
    );
    if let Some(Used { id, skipped }) = loader.used.get(&key) {
        component.skipped.clone_from(skipped);
        component.uses = skipped.is_none().then(|| {
            Box::new(Stack {
                id: id.clone(),
                ..Stack::default()
            })
        });
        return Ok(());
    }

    let unprompted = Defaults {
        namespace_prompt: None,
        ..defaults(&other)
    };
    let record = loader.identify(&call, unprompted).await?.record;
    component.skipped =
        presence::why_use_is_skipped(loader.env, scope, spec, &other.name, record).await?;
    if component.skipped.is_some() {
        return Ok(());
    }

    let origin = Origin::Bundle {
        name: scope.bundle.spec.name.clone(),
    };
    let stack = load_used(
        loader,
        folder,
        &call,
        Given::map(origin, spec.values.clone()),
    )
    .await?;
    if stack.components.iter().all(|inner| inner.skipped.is_some()) {
        component.skipped = stack
            .components
            .last()
            .and_then(|last| last.skipped.clone());
    }
    loader.used.insert(
        key,
        Used {
            id: stack.id.clone(),
            skipped: component.skipped.clone(),
        },
    );
    component.uses = component.skipped.is_none().then(|| Box::new(stack));
    Ok(())
}

/// Keeps what has been noticed so far out of the other bundle's stack.
async fn load_used(
    loader: &mut Loader<'_>,
    folder: Folder,
    call: &Call,
    given: Given,
) -> Result<Stack> {
    let own_findings = std::mem::take(&mut loader.reader.findings);
    let own_files = std::mem::take(&mut loader.reader.reading);
    let stack = Box::pin(load(loader, folder, call, vec![given])).await?;
    loader.reader.findings = own_findings;
    loader.reader.reading = own_files;
    Ok(stack)
}
