//! The objects of a component that is a Helm chart.

use serde_json::{Value, json};

use super::scope::Scope;
use super::spec::{ChartSpec, ComponentSpec};
use super::{edit, template};
use crate::failure::Result;
use crate::manifest::{self, Json};
use crate::release::{ChartState, marks};
use crate::render::helm::{Chart, Release, RemoteChart};
use crate::render::hooks;
use crate::render::loader::Loader;
use crate::render::values::{RELEASES_KEY, overlay, read_values_file};
use crate::source::{address, archive};
use crate::stack::{ChartHooks, Component};

/// The parts of a chart's component, in order, and the chart's hooks and notes.
#[derive(Default)]
pub(super) struct Parts {
    pub components: Vec<Component>,
    pub hooks: Option<ChartHooks>,
    pub notes: Option<String>,
}

/// `whole` is the component, as yet without objects.
pub(super) async fn render(
    loader: &mut Loader<'_>,
    scope: &Scope<'_>,
    spec: &ComponentSpec,
    helm: &ChartSpec,
    mut whole: Component,
) -> Result<Parts> {
    let downloaded = download(loader, helm, spec.sha256.as_deref()).await?;
    if loader.is_mirroring() {
        return Ok(Parts {
            components: vec![whole],
            ..Parts::default()
        });
    }
    let chart = match downloaded {
        Some(chart) => chart,
        None if archive::stem(&helm.chart).is_some() => {
            Chart::in_package(&helm.chart, &scope.read(&helm.chart)?)?
        }
        None => Chart::in_folder(scope.locate(&helm.chart)?)?,
    };

    let values = values(scope, spec)?;
    let release = Release {
        skip_crds: loader.request.skip_crds,
        ..release(scope, spec, &values)
    };
    let rendered = loader
        .helm
        .render(&chart, &release, &mut loader.reader)
        .await?;

    whole.objects = rendered.objects;
    edit::apply(
        spec,
        &mut whole.objects,
        &scope.templates,
        &scope.place(&spec.name),
    )?;
    let (components, mut hooks) = hooks::split(whole, &release);
    hooks.input = Some(marks::digest(&json!([chart.info.version, values])));
    Ok(Parts {
        components,
        hooks: Some(hooks),
        notes: rendered.notes,
    })
}

fn release<'a>(scope: &'a Scope<'_>, spec: &'a ComponentSpec, values: &'a Value) -> Release<'a> {
    let id = &scope.target.id;
    let name = match spec.helm.as_ref().and_then(|helm| helm.release.as_ref()) {
        Some(name) => name,
        None if is_named_after_component(scope, &spec.name) => &spec.name,
        None => &id.name,
    };
    let record = scope.target.record.as_ref();
    let is_upgrade = match record.and_then(|record| record.charts.get(&spec.name)) {
        Some(state) => *state != ChartState::NotInstalled,
        None => scope.has_installed(&spec.name) && scope.target.ever_succeeded(),
    };
    Release {
        name,
        namespace: spec.namespace.as_ref().unwrap_or(&id.namespace),
        values,
        defaults: None,
        revision: if scope.has_installed(&spec.name) {
            scope.target.next_revision()
        } else {
            1
        },
        is_upgrade,
        skip_crds: false,
    }
}

/// `None` for a chart that is in the bundle.
async fn download(
    loader: &Loader<'_>,
    helm: &ChartSpec,
    sha256: Option<&str>,
) -> Result<Option<Chart>> {
    if helm.repo.is_some() || helm.chart.starts_with("oci://") {
        let remote = RemoteChart {
            name: &helm.chart,
            repository: helm.repo.as_deref(),
            version: helm.version.as_deref(),
            sha256,
        };
        remote
            .fetch(&loader.helm, &loader.downloader)
            .await
            .map(Some)
    } else if address::is_url(&helm.chart) {
        let url = address::parse(&helm.chart)?;
        let bytes = loader.downloader.file(&url, sha256).await?;
        Chart::in_package(&address::shown(&url), &bytes).map(Some)
    } else {
        Ok(None)
    }
}

/// From the weakest: `valuesFiles`, `values`, and what the user gave under the component's name.
fn values(scope: &Scope<'_>, spec: &ComponentSpec) -> Result<Value> {
    let mut values = json!({});
    for path in &spec.values_files {
        let label = scope.folder.label(path);
        let bytes = scope.read(path)?;
        let documents = if path.ends_with(template::EXTENSION) {
            scope.templates.documents(&label, &bytes)?
        } else {
            manifest::parse_values(&label, &bytes)?
        };
        overlay(&mut values, read_values_file(&label, documents)?.into());
    }

    overlay(&mut values, json!(spec.values));
    if let Some(given) = scope.values.for_charts.get(&spec.name) {
        overlay(&mut values, given.clone());
    }
    Ok(values)
}

/// A release has the install's name. Where one chart is used twice in a namespace, each takes its component's instead.
/// One that is installed keeps the name that it has.
fn is_named_after_component(scope: &Scope<'_>, name: &str) -> bool {
    if scope.has_installed(name) {
        let releases = scope.target.recorded_values().get(RELEASES_KEY);
        return releases.is_some_and(|releases| !releases.text(name).is_empty());
    }
    let components = &scope.bundle.spec.components;
    let own = components.iter().find(|component| component.name == name);
    own.is_some_and(|own| components.iter().any(|other| are_twins(own, other)))
}

fn are_twins(one: &ComponentSpec, other: &ComponentSpec) -> bool {
    let (Some(one_chart), Some(other_chart)) = (&one.helm, &other.helm) else {
        return false;
    };
    // Components with different conditions are commonly two ways to install one release.
    let are_alternatives = one.when.is_some() && other.when.is_some() && one.when != other.when;
    one.name != other.name
        && !are_alternatives
        && one.namespace == other.namespace
        && one_chart.chart.trim_start_matches("./") == other_chart.chart.trim_start_matches("./")
        && one_chart.release.is_none()
        && other_chart.release.is_none()
}

/// The record's entry for the releases that are named after their components.
pub(super) fn releases_to_record(scope: &Scope<'_>) -> Option<(String, Value)> {
    let charts = scope.bundle.spec.chart_components();
    let releases: serde_json::Map<String, Value> = charts
        .filter(|name| is_named_after_component(scope, name))
        .map(|name| (name.to_owned(), name.into()))
        .collect();
    (!releases.is_empty()).then(|| (RELEASES_KEY.to_owned(), releases.into()))
}
