//! The way in: opens the sources that were named, and makes one stack of them.

use std::collections::BTreeMap;
use std::path::Path;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::env::{OfflineEnv, RenderEnv};
use super::loader::{Call, Defaults, Loader};
use super::open::{Content, Source, open};
use super::request::{Loaded, Request};
use super::values::{Given, Grammar, Origin};
use super::{bundle, chart, finish};
use crate::failure::{Failure, Result};
use crate::image::ImageRules;
use crate::manifest::{Json, Object};
use crate::source::{address, catalog, invalid};
use crate::stack::{Component, InstallId, SourceForm, Stack};
use crate::text;

/// The stack that the request's sources give.
pub(crate) async fn load(request: &Request, env: &dyn RenderEnv) -> Result<Loaded> {
    let mut loader = Loader::new(request, env);
    let Named {
        name,
        words,
        source,
    } = open_all(&mut loader).await?;
    let given = read_values(&loader, &source).await?;
    let naming = Naming::of(request, name, words);
    load_opened(loader, source, &naming, given).await
}

/// What the command line says of a source, besides its contents.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Naming {
    /// The install's, if the user gave one.
    pub name: Option<String>,
    /// The sources, without credentials.
    pub described: Vec<String>,
    location: Option<String>,
}

impl Naming {
    pub fn of(request: &Request, name: Option<String>, words: &[String]) -> Self {
        Self {
            name,
            described: words.iter().map(|word| address::describe(word)).collect(),
            location: words.first().and_then(|word| location(request, word)),
        }
    }
}

pub(super) async fn load_opened(
    mut loader: Loader<'_>,
    source: Source,
    naming: &Naming,
    given: Vec<Given>,
) -> Result<Loaded> {
    let request = loader.request;
    if request.chart_version.is_some() && !matches!(source.content, Content::Chart(_)) {
        return Err(Failure::bad_input(
            "--chart-version and --version go with a Helm chart.",
        ));
    }
    loader.reading.name_was_guessed = naming.name.is_none();
    loader.reading.provenance.recursive |= request.recursive;
    loader.reading.provenance.location = naming.location.clone();

    let is_bundle = matches!(source.content, Content::Bundle(_));
    let call = Call {
        name: naming.name.clone(),
        namespace: request.namespace.clone(),
        user: None,
    };
    let mut stack = build_with(&mut loader, source, &call, given).await?;

    stack.source = naming.described.join(" ");
    if is_empty(&stack) && !loader.is_mirroring() {
        let sources = text::list(&naming.described, 5);
        return Err(Failure::bad_input(format!(
            "There are no Kubernetes objects in {sources}."
        )));
    }
    Ok(Loaded {
        stack,
        is_bundle,
        images: loader.images,
        secrets: loader.secrets,
        downloaded: loader.downloader.into_addresses(),
    })
}

/// Renders a bundle under `manifests/` from the given values, with no cluster and no prompt.
pub(crate) fn embedded(
    name: &str,
    id: InstallId,
    values: BTreeMap<String, Value>,
) -> Result<Stack> {
    let request = Request {
        whole_maps: true,
        ..Request::default()
    };
    let call = Call {
        name: Some(id.name),
        namespace: Some(id.namespace),
        user: None,
    };
    let given = vec![Given::map(Origin::Unknown, values)];

    let mut loader = Loader::new(&request, &OfflineEnv);
    let rendered = bundle::load(&mut loader, catalog::embedded(name), &call, given).now_or_never();
    rendered.unwrap_or_else(|| {
        Err(Failure::bad_input(format!(
            "The bundle {name} cannot be rendered without downloads."
        )))
    })
}

/// The defaults that a bundle under `manifests/` declares, as they are written.
pub(crate) fn embedded_defaults(name: &str) -> Result<BTreeMap<String, Value>> {
    let declared = bundle::read(&catalog::embedded(name))?.spec.values;
    Ok(declared
        .into_iter()
        .filter_map(|(name, spec)| Some((name, spec.default?)))
        .collect())
}

/// The words of the command line, sorted into a name and sources.
pub(super) struct Named<'a> {
    pub name: Option<String>,
    pub words: &'a [String],
    /// All of them together.
    pub source: Source,
}

pub(super) async fn open_all<'a>(loader: &mut Loader<'a>) -> Result<Named<'a>> {
    let request = loader.request;
    let words = request.sources.as_slice();

    // Helm's `NAME CHART`. Only the second word can tell, since the first may be a file's name too.
    let mut second = None;
    if let [name, word] = words
        && text::is_dns_label(name)
    {
        let source = open(loader, word).await?;
        if matches!(source.content, Content::Chart(_)) {
            let name = Some(agreed_name(request, name)?);
            return Ok(Named {
                name,
                words: std::slice::from_ref(word),
                source,
            });
        }
        second = Some(source);
    }
    if words.len() > 1 && request.sha256.is_some() {
        return Err(Failure::bad_input("--sha256 is for a single source."));
    }

    let mut sources = Vec::new();
    for word in words
        .iter()
        .take(words.len() - usize::from(second.is_some()))
    {
        sources.push(open(loader, word).await?);
    }
    sources.extend(second);
    Ok(Named {
        name: request.name.clone(),
        words,
        source: joined(sources, words)?,
    })
}

fn agreed_name(request: &Request, name: &str) -> Result<String> {
    match &request.name {
        Some(flag) if flag != name => Err(Failure::bad_input(format!(
            "The install is named twice: {name}, and {flag} by --name."
        ))),
        _ => Ok(name.to_owned()),
    }
}

/// Several sources make one, named after the first.
fn joined(sources: Vec<Source>, words: &[String]) -> Result<Source> {
    let mut name = None;
    let mut objects = Vec::new();
    for (source, word) in sources.into_iter().zip(words) {
        match source.content {
            _ if words.len() == 1 => return Ok(source),
            Content::Objects(more) => objects.extend(more),
            _ => return Err(cannot_be_mixed(word)),
        }
        name.get_or_insert(source.name);
    }
    Ok(Source {
        name: name.unwrap_or_default(),
        content: Content::Objects(objects),
    })
}

fn cannot_be_mixed(word: &str) -> Failure {
    let word = address::describe(word);
    let message = format!("{word} is a bundle or a chart, and cannot be mixed with other sources.");
    Failure::bad_input(message)
        .fix("Install it by itself, or make the sources components of one bundle.")
}

/// Where a source is, in words that do not depend on the working folder. A pipe is nowhere.
fn location(request: &Request, word: &str) -> Option<String> {
    if let Some(repository) = &request.chart_repo {
        return Some(format!("{} {word}", address::describe(repository)));
    }
    if word == "-" {
        return None;
    }
    let path = Path::new(word);
    if !path.exists() {
        return Some(address::describe(word.trim_start_matches("catalog:")));
    }
    let path = path.canonicalize().ok()?;
    (path.is_file() || path.is_dir()).then(|| path.to_string_lossy().into_owned())
}

pub(super) async fn read_values(loader: &Loader<'_>, source: &Source) -> Result<Vec<Given>> {
    let grammar = match source.content {
        Content::Chart(_) => Grammar::Helm,
        _ => Grammar::OneKey,
    };
    let values = &loader.request.values;
    values.read(grammar, &loader.downloader, loader.env).await
}

pub(super) async fn build_with(
    loader: &mut Loader<'_>,
    source: Source,
    call: &Call,
    given: Vec<Given>,
) -> Result<Stack> {
    loader.download_from_package();
    let defaults = Defaults {
        name: &source.name,
        ..Defaults::default()
    };

    match source.content {
        Content::Bundle(folder) => {
            loader.reading.provenance.form = SourceForm::Bundle;
            bundle::load(loader, folder, call, given).await
        }
        _ if loader.is_mirroring() => Ok(Stack::default()),
        Content::Chart(chart) => {
            loader.reading.provenance.form = SourceForm::Chart;
            chart::load(loader, &chart, call, defaults, given).await
        }
        Content::Objects(_) if given.iter().any(|given| !given.settings.is_empty()) => {
            Err(Failure::bad_input("Plain manifests take no values.").fix(
                "--set, --values, and -f after a SOURCE, are for bundles and Helm charts. \
                Name several manifests side by side, or each after its own -f.",
            ))
        }
        Content::Objects(objects) => plain(loader, objects, call, defaults).await,
    }
}

async fn plain(
    loader: &mut Loader<'_>,
    objects: Vec<Object>,
    call: &Call,
    defaults: Defaults<'_>,
) -> Result<Stack> {
    for Object { value, origin, .. } in &objects {
        if matches!(value.group(), "hubwright" | "kustomize.config.k8s.io") {
            let reason = format!("a {} is not an object for a cluster", value.kind());
            let fix =
                "Name the folder or archive that has it as bundle.yaml or kustomization.yaml.";
            return Err(invalid(&origin.to_string(), reason).fix(fix));
        }
    }

    let target = finish::identify_single(loader, call, defaults).await?;

    let component = Component {
        name: target.id.name.clone(),
        objects,
        ..Component::default()
    };
    let stack = Stack {
        id: target.id.clone(),
        components: vec![component],
        ..Stack::default()
    };
    Ok(finish::finish(
        loader,
        stack,
        &target,
        &ImageRules::default(),
    ))
}

pub(super) fn is_empty(stack: &Stack) -> bool {
    stack.objects().next().is_none()
        && stack.vendor_checks.is_empty()
        && stack
            .components
            .iter()
            .all(|component| component.skipped.is_none())
}
