//! `upgrade klusterlet`: new images, and every other setting as it is.

use serde_json::Value;

use super::klusterlet::{self, SharedOperator};
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::k8s::ocm::Klusterlet;
use crate::ocm::input::InputFile;
use crate::ocm::operator::chart::Chart;
use crate::ocm::operator::{ImageOptions, KLUSTERLET, Run, deploy};
use crate::text;

/// Without a name, upgrades the only klusterlet, or the cluster's own.
pub(crate) async fn upgrade(
    cluster: &Cluster,
    cluster_name: Option<&str>,
    images: &ImageOptions,
    values_file: Option<&InputFile>,
    run: &Run,
) -> Result<Vec<Value>> {
    let all = klusterlet::list(cluster).await?;
    let meant = all.iter().map(Klusterlet).find(|found| match cluster_name {
        Some(name) => found.cluster_name() == name,
        None => all.len() == 1 || !found.is_hosted(),
    });
    let Some(existing) = meant else {
        return Err(none_meant(&cluster.endpoint().context, &all));
    };
    if !existing.is_hosted() {
        deploy::require_operator(cluster, &KLUSTERLET).await?;
    }

    let mut settings = klusterlet::installed(cluster, Some(existing.0)).await?;
    settings.choose_upgrade(images)?;
    Chart::read(values_file)?.merge_into(&mut settings, cluster.events())?;
    klusterlet::deploy(cluster, &settings, SharedOperator::Update, run).await
}

fn none_meant(context: &str, all: &[Value]) -> Failure {
    if all.is_empty() {
        return Failure::new(
            Exit::Failed,
            format!("The klusterlet is not installed on {context}."),
        )
        .fix("Name a managed cluster with --context.");
    }
    let names = text::list(all.iter().map(|found| Klusterlet(found).cluster_name()), 8);
    Failure::bad_input(format!("{context} has klusterlets for {names}."))
        .fix("Choose one with --cluster-name.")
}
