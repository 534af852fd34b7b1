//! `upgrade`: new images, and every other setting as it is.

use serde_json::Value;

use super::chart::Chart;
pub(crate) use super::images::ImageOptions;
use super::input::InputFile;
use super::settings::Settings;
use super::{DEFAULT_BUNDLE, NAMESPACE, Run, deploy, hub, klusterlet, not_a_hub};
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::manifest::Json;
use crate::text;

fn choose_images(settings: &mut Settings, images: &ImageOptions) -> Result<()> {
    settings.move_images(None, Some(&format!("v{DEFAULT_BUNDLE}")));
    settings.choose_images(images)
}

pub(crate) async fn hub(
    cluster: &Cluster,
    images: &ImageOptions,
    values: Option<&InputFile>,
    run: &Run,
) -> Result<Vec<Value>> {
    let (mut settings, exists) = hub::installed(cluster).await?;
    if !exists {
        return Err(not_a_hub(cluster));
    }
    require_operator(cluster, &settings).await?;
    choose_images(&mut settings, images)?;
    hub::merge_file(&mut settings, values, cluster)?;
    deploy::deploy(cluster, &settings, run).await
}

pub(crate) async fn klusterlet(
    cluster: &Cluster,
    cluster_name: Option<&str>,
    images: &ImageOptions,
    values: Option<&InputFile>,
    run: &Run,
) -> Result<Vec<Value>> {
    let all = klusterlet::list(cluster).await?;
    let is_meant = |found: &&Value| match cluster_name {
        Some(name) => found.text("spec.clusterName") == name,
        None => all.len() == 1 || !klusterlet::is_hosted(found),
    };
    let Some(existing) = all.iter().find(is_meant) else {
        let context = &cluster.endpoint().context;
        let names = text::list(all.iter().map(|found| found.text("spec.clusterName")), 8);
        return Err(match all.len() {
            0 => Failure::new(
                Exit::Failed,
                format!("The klusterlet is not installed on {context}."),
            )
            .fix("Name a managed cluster with --context."),
            _ => Failure::bad_input(format!("{context} has klusterlets for {names}."))
                .fix("Choose one with --cluster-name."),
        });
    };
    let mut settings = klusterlet::installed(cluster, Some(existing)).await?;
    if !settings.is_hosted() {
        require_operator(cluster, &settings).await?;
    }
    choose_images(&mut settings, images)?;
    Chart::read(values)?.merge_into(&mut settings, cluster.events())?;
    klusterlet::deploy(cluster, &settings, true, run).await
}

/// An operator that runs elsewhere is another product's, and a second one would fight it.
async fn require_operator(cluster: &Cluster, settings: &Settings) -> Result<()> {
    if settings.side.deployment(cluster).await?.is_some() {
        return Ok(());
    }
    let message = format!(
        "There is no Deployment/{} in {NAMESPACE} to upgrade.",
        settings.side.operator
    );
    Err(Failure::new(Exit::Failed, message).fix(
        "Upgrade it with the tool that installed it. If it was deleted, run init or join again.",
    ))
}
