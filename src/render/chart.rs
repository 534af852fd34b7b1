//! A Helm chart as a stack of its own.

use serde_json::Value;

use super::helm::{Chart, Release};
use super::loader::{Call, Defaults, Loader, Target};
use super::request::Request;
use super::values::{Given, Layers, Reuse};
use super::{finish, hooks};
use crate::failure::Result;
use crate::image::ImageRules;
use crate::release::{snapshots, store};
use crate::stack::{Component, Stack};

pub(super) async fn load(
    loader: &mut Loader<'_>,
    chart: &Chart,
    call: &Call,
    defaults: Defaults<'_>,
    given: Vec<Given>,
) -> Result<Stack> {
    let request = loader.request;
    let target = finish::identify_single(loader, call, defaults).await?;

    let layers = layers(request, &target, given);
    let old_defaults = defaults_to_reuse(loader, &target).await?;
    let release = Release {
        name: &target.id.name,
        namespace: &target.id.namespace,
        values: &Value::Object(layers.merged()),
        defaults: old_defaults.as_ref(),
        revision: target.next_revision(),
        is_upgrade: target.ever_succeeded(),
        skip_crds: request.skip_crds,
    };
    let rendered = loader
        .helm
        .render(chart, &release, &mut loader.reader)
        .await?;
    let mut info = chart.info_with(&rendered.objects);
    info.contents.default_values = old_defaults
        .clone()
        .unwrap_or_else(|| chart.default_values());
    let whole = Component {
        name: target.id.name.clone(),
        objects: rendered.objects,
        ..Component::default()
    };

    let (components, hooks) = hooks::split(whole, &release);
    let stack = Stack {
        id: target.id.clone(),
        version: Some(info.version.clone()),
        chart: Some(info),
        components,
        hooks: vec![hooks],
        values: layers.to_record(),
        findings: layers.reuse_note(|_| true).into_iter().collect(),
        notes: rendered.notes,
        ..Stack::default()
    };
    Ok(finish::finish(
        loader,
        stack,
        &target,
        &ImageRules::default(),
    ))
}

/// `helm upgrade --reuse-values` takes the defaults of the chart that is deployed, in place of the new chart's.
async fn defaults_to_reuse(loader: &Loader<'_>, target: &Target) -> Result<Option<Value>> {
    let request = loader.request;
    let is_asked_for = request.values_as_helm && request.reuse == Reuse::Everything;
    let Some(cluster) = loader
        .env
        .cluster()
        .filter(|_| is_asked_for && target.ever_succeeded())
    else {
        return Ok(None);
    };
    let record = store::read_chart(&cluster, &target.id).await?;
    let mut history = record.iter().flat_map(|record| &record.history);
    let Some(deployed) = history.rfind(|it| it.succeeded() && it.helm_secret.is_some()) else {
        return Ok(None);
    };
    let snapshot = snapshots::load(&cluster, &target.id, deployed).await?;
    Ok(snapshot.chart.map(|chart| chart.contents.default_values))
}

fn layers(request: &Request, target: &Target, given: Vec<Given>) -> Layers {
    // For `helm upgrade`, giving any value forgets the earlier ones.
    let gives_values = given.iter().any(|given| !given.settings.is_empty());
    let reuse = match request.reuse {
        Reuse::Usual if request.values_as_helm && gives_values => Reuse::Nothing,
        reuse => reuse,
    };
    let mut layers = match reuse {
        Reuse::Nothing => Layers::default(),
        _ => Layers::from_record(target.recorded_values()),
    };
    for given in given {
        layers.add(given, reuse);
    }
    layers
}
