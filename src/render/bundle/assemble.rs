//! A bundle to a stack: its values, the cluster's facts, and each component's objects.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};

use super::charts::{self, Parts};
use super::parse::{self, Bundle};
use super::scope::Scope;
use super::spec::{BundleSpec, ComponentSpec};
use super::template::{self, Templates};
use super::values::Resolver;
use super::{edit, files, namespaces, presence, stack};
use crate::failure::Result;
use crate::render::env::{Fact, RenderEnv};
use crate::render::finish;
use crate::render::loader::{Call, Defaults, Loader, Target, Use};
use crate::render::values::{Given, Origin, Reuse};
use crate::source::{Folder, invalid};
use crate::stack::{Component, Stack};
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
    let target = &identify(loader, bundle, call).await?;
    let is_outermost = call.user.is_none();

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

    let mut stack = stack::build(&scope, parts, variables)?;
    namespaces::add_missing(loader.env, &scope, &mut stack).await;
    Ok(finish::finish(loader, stack, target, &bundle.spec.images))
}

/// Which install the bundle is for, once it is known that it may be loaded.
async fn identify(loader: &mut Loader<'_>, bundle: &Bundle, call: &Call) -> Result<Target> {
    check_nesting(&loader.open_bundles, bundle)?;
    if call.user.is_some() {
        return loader.identify(call, defaults(&bundle.spec)).await;
    }

    let components = bundle.spec.components.iter();
    let names: Vec<&str> = components.map(|spec| spec.name.as_str()).collect();
    loader.check_choice(&names)?;
    let target = loader.identify(call, defaults(&bundle.spec)).await?;
    finish::choose_registry(loader, &target)?;
    Ok(target)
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
        let folder = if used.contains('/') {
            scope.locate(used)?
        } else {
            loader.catalog_entry(used)?
        };
        component.namespace = None;
        match use_bundle(loader, scope, spec, folder).await? {
            Use::Install(stack) => component.uses = Some(stack),
            Use::Skip(reason) => component.skipped = Some(reason),
        }
    } else {
        component.objects = files::objects(loader, scope, spec).await?;
        if !loader.is_mirroring() {
            edit::apply(spec, &mut component.objects, &scope.templates, &place)?;
        }
    }
    Ok(Parts {
        components: vec![component],
        ..Parts::default()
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
        ..Parts::default()
    }
}

async fn use_bundle(
    loader: &mut Loader<'_>,
    scope: &Scope<'_>,
    spec: &ComponentSpec,
    folder: Folder,
) -> Result<Use> {
    let other = parse::read(&folder)?.spec;
    let call = Call {
        name: None,
        namespace: spec.namespace.clone(),
        user: Some(scope.target.id.clone()),
    };
    let key = (spec.namespace.clone(), other.name.clone());
    if let Some(earlier) = loader.used.get(&key) {
        return Ok(earlier.clone());
    }

    let unprompted = Defaults {
        namespace_prompt: None,
        ..defaults(&other)
    };
    let record = loader.identify(&call, unprompted).await?.record;
    let skipped = presence::why_use_is_skipped(loader.env, scope, spec, &other.name, record);
    if let Some(reason) = skipped.await? {
        return Ok(Use::Skip(reason));
    }

    let name = scope.bundle.spec.name.clone();
    let given = Given::map(Origin::Bundle { name }, spec.values.clone());
    let stack = load_used(loader, folder, &call, given).await?;
    let outcome = Use::of(stack);
    loader.used.insert(key, outcome.for_later_uses());
    Ok(outcome)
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
