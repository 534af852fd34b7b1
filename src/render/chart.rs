//! A Helm chart as a stack of its own.

use serde_json::Value;

use super::helm::{Chart, Release};
use super::loader::{Call, Defaults, Loader, Target};
use super::values::{Given, Layers, Reuse};
use super::{finish, hooks};
use crate::failure::Result;
use crate::image::ImageRules;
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

    let layers = layers(request.reuse, &target, given);
    let release = Release {
        name: &target.id.name,
        namespace: &target.id.namespace,
        values: &Value::Object(layers.merged()),
        revision: target.next_revision(),
        is_upgrade: target.ever_succeeded(),
        skip_crds: request.skip_crds,
    };
    let rendered = loader
        .helm
        .render(chart, &release, &mut loader.reader)
        .await?;
    let info = chart.info_with(&rendered.objects);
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

fn layers(reuse: Reuse, target: &Target, given: Vec<Given>) -> Layers {
    let mut layers = match reuse {
        Reuse::Nothing => Layers::default(),
        _ => Layers::from_record(target.recorded_values()),
    };
    for given in given {
        layers.add(given, reuse);
    }
    layers
}
