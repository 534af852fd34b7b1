//! Reading a source for a package, and listing its images.
//!
//! The images come from rendering what was packed, so a source that would not work from its package fails here.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, ok};

use super::env::{Recorded, RenderEnv};
use super::load::{self, Named};
use super::loader::{Call, Loader};
use super::open::Content;
use super::packed::{About, CATALOG, DOWNLOADS, OBJECTS_FILE, Packed, SOURCE};
use super::request::{Purpose, Request};
use super::values::Given;
use super::{bundle, finish};
use crate::deadline::Deadline;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::{self, Object};
use crate::source::{Files, RunContext, address, catalog, file, tree};
use crate::stack::{SourceForm, Stack};
use crate::text;

pub(crate) struct Packing {
    pub packed: Packed,
    pub name: String,
    pub version: Option<String>,
    /// Each as the source names it, and as it is pulled now.
    pub images: BTreeMap<String, String>,
}

/// `stays_out` tells by a file's first bytes that it must not be packed.
pub(crate) async fn pack(
    mut request: Request,
    env: &dyn RenderEnv,
    stays_out: tree::Filter,
) -> Result<Packing> {
    let (mut packed, given) = capture(&request, env, stays_out).await?;
    if packed.about.form == SourceForm::Bundle {
        request.packed = Some(packed.clone());
        let mut more = gather_downloads(&mut request, env, &packed, &given).await?;
        packed.files.append(&mut more);
    }

    request.purpose = Purpose::ListImages;
    request.packed = Some(packed.clone());
    let mut loader = Loader::new(&request, env);
    let stack = build(&mut loader, &packed, &given).await?;
    if load::is_empty(&stack) {
        return Err(Failure::bad_input(
            "There is nothing to package: no object.",
        ));
    }
    let mut images = images_of(loader);

    // A chart has other hooks in an upgrade. One that refuses to be upgraded without a cluster shows none.
    if may_have_chart(&packed) {
        let installed = Installed { env, stack: &stack };
        let mut loader = Loader::new(&request, &installed);
        if build(&mut loader, &packed, &given).await.is_ok() {
            images.append(&mut images_of(loader));
        }
    }
    Ok(Packing {
        packed,
        name: stack.id.name,
        version: stack.version,
        images,
    })
}

async fn build(loader: &mut Loader<'_>, packed: &Packed, given: &[Given]) -> Result<Stack> {
    let source = packed.open(loader)?;
    let call = Call {
        name: packed.about.install_name.clone(),
        namespace: loader.request.namespace.clone(),
        user: None,
    };
    load::build_with(loader, source, &call, given.to_vec())
        .boxed_local()
        .await
}

/// Reads the sources and the values once, since either may be a pipe.
async fn capture(
    request: &Request,
    env: &dyn RenderEnv,
    stays_out: tree::Filter,
) -> Result<(Packed, Vec<Given>)> {
    let mut loader = Loader::new(request, env);
    let Named {
        name,
        words,
        source,
    } = load::open_all(&mut loader).await?;
    let given = load::read_values(&loader, &source).await?;

    let mut about = About {
        name: source.name,
        install_name: name,
        ..About::default()
    };
    let files = match &source.content {
        Content::Objects(objects) => as_one_file(&mut loader, objects, &mut about)?,
        tree => files_of(&loader, tree, &mut about, stays_out).await?,
    };
    let packed = Packed {
        label: format!(
            "{} (packed)",
            text::list(words.iter().map(|word| address::describe(word)), 3)
        ),
        about,
        files: under(SOURCE, files).collect(),
    };
    Ok((packed, given))
}

/// The files of a bundle or a chart.
pub(super) async fn files_of(
    loader: &Loader<'_>,
    content: &Content,
    about: &mut About,
    stays_out: tree::Filter,
) -> Result<Files> {
    match content {
        Content::Bundle(folder) => {
            let (files, root) = bundle::pack(&loader.helm, folder, stays_out).await?;
            about.form = SourceForm::Bundle;
            about.root = root;
            Ok(files)
        }
        Content::Chart(chart) => {
            about.form = SourceForm::Chart;
            about.repository.clone_from(&chart.info.repository);
            loader.helm.files_of(chart, stays_out).await
        }
        Content::Objects(_) => Ok(Files::new()),
    }
}

/// What was noticed in the files is said now, since the package has only their objects.
fn as_one_file(loader: &mut Loader<'_>, objects: &[Object], about: &mut About) -> Result<Files> {
    let findings = std::mem::take(&mut loader.reader.findings);
    let (refusals, notices): (Vec<_>, Vec<_>) = findings.into_iter().partition(Finding::is_certain);
    if !refusals.is_empty() {
        let failure = Failure::new(Exit::Refused, "These files cannot be packaged as they are.");
        return Err(failure.findings(refusals));
    }
    for notice in notices {
        loader.env.events().notice(notice);
    }

    note_manifests(loader, about);
    let names = about.empty_files.iter();
    let names = names.filter_map(|path| path.rsplit('/').next());
    about.empty_files = names.map(str::to_owned).collect();

    let values: Vec<_> = objects.iter().map(|object| object.value.clone()).collect();
    let text = manifest::to_literal_yaml_documents(&values);
    Ok([(OBJECTS_FILE.to_owned(), text.into_bytes().into())].into())
}

/// Notes how plain manifests were read.
pub(super) fn note_manifests(loader: &mut Loader<'_>, about: &mut About) {
    let mut reading = Default::default();
    finish::note_reading(loader, &mut reading);
    about.form = reading.provenance.form;
    about.recursive = loader.request.recursive;
    about.empty_files = reading.empty_files;
    about.skipped_subfolders = reading.skipped_subfolders;
    about.files = reading.provenance.files;
}

/// All that the bundle could download on any cluster, and the catalog entries that it could use.
pub(super) async fn gather_downloads(
    request: &mut Request,
    env: &dyn RenderEnv,
    packed: &Packed,
    given: &[Given],
) -> Result<Files> {
    let scratch = file::scratch()?;
    request.purpose = Purpose::Mirror;
    request.downloads.save_to = Some(scratch.path().to_owned());
    let mut loader = Loader::new(request, env);
    build(&mut loader, packed, given).await?;

    let mut files = Files::new();
    for (_, name) in loader.used.keys() {
        if let Ok(entry) = catalog::folder(name) {
            let own = tree::files_of(&entry, |_| false)?;
            files.extend(under(&format!("{CATALOG}{name}/"), own));
        }
    }
    drop(loader);
    request.downloads.save_to = None;
    files.extend(under(DOWNLOADS, tree::read(scratch.path(), |_| false)?));
    Ok(files)
}

pub(super) fn under(
    prefix: &str,
    files: Files,
) -> impl Iterator<Item = <Files as IntoIterator>::Item> {
    let files = files.into_iter();
    files.map(move |(path, bytes)| (format!("{prefix}{path}"), bytes))
}

/// A wrong yes costs only one more rendering.
fn may_have_chart(packed: &Packed) -> bool {
    let mut bundles = packed
        .files
        .iter()
        .filter(|(path, _)| path.ends_with(bundle::FILE));
    packed.about.form == SourceForm::Chart
        || bundles.any(|(path, bytes)| {
            manifest::decode(path, bytes).is_ok_and(|text| text.contains("helm"))
        })
}

fn images_of(loader: Loader<'_>) -> BTreeMap<String, String> {
    let later = loader.later_images;
    loader.images.into_iter().chain(later).collect()
}

/// No cluster, but a record of this stack.
struct Installed<'a> {
    env: &'a dyn RenderEnv,
    stack: &'a Stack,
}

impl RunContext for Installed<'_> {
    fn deadline(&self) -> Deadline {
        self.env.deadline()
    }
}

impl RenderEnv for Installed<'_> {
    fn records<'a>(
        &'a self,
        _namespace: Option<&'a str>,
        name: &'a str,
        _form: SourceForm,
    ) -> LocalBoxFuture<'a, Result<Vec<Recorded>>> {
        let stacks = self.stack.with_used().into_iter();
        let records = stacks
            .filter(|stack| stack.id.name == name)
            .map(|stack| Recorded {
                namespace: stack.id.namespace.clone(),
                components: stack.components.iter().map(|it| it.name.clone()).collect(),
                ever_succeeded: true,
                revision: 1,
                used: Some(stack.reading.provenance.used),
                ..Recorded::default()
            });
        ok(records.collect()).boxed_local()
    }

    fn conceal(&self, secret: &str) {
        self.env.conceal(secret);
    }
}
