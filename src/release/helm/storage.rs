//! Reading and writing Helm's release Secrets.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::format::{DEPLOYED, FAILED, Release, SUPERSEDED};
use crate::cluster::{ApiResult, Cluster, Filter, Resource};
use crate::failure::Result;
use crate::manifest::Json;
use crate::release::{Revision, Snapshot, marks, revision};
use crate::stack::{ChartInfo, InstallId};

pub(crate) enum Saved {
    /// In the Secret with this UID.
    As(String),
    TooLarge,
    /// Helm has made a revision of that number meanwhile.
    NumberTaken,
}

/// The releases in a namespace, or everywhere that the user may look.
pub(crate) async fn releases(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> ApiResult<BTreeSet<InstallId>> {
    let secrets = list(cluster, namespace, name).await?.unwrap_or_default();
    let ids = secrets.iter().filter_map(|secret| {
        Some(InstallId {
            namespace: secret.namespace()?.to_owned(),
            name: secret.label("name")?.to_owned(),
        })
    });
    Ok(ids.collect())
}

/// The metadata of release Secrets. `None` for a user who may not list them.
pub(super) async fn list(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> ApiResult<Option<Vec<Value>>> {
    let filter = match name {
        Some(name) => Filter::labels(format!("owner=helm,name={name}")),
        None => Filter::labels("owner=helm"),
    };
    match cluster
        .list_metadata(&Resource::SECRETS, namespace, &filter)
        .await
    {
        Err(error) if error.is_forbidden() => Ok(None),
        secrets => secrets.map(Some),
    }
}

/// The metadata of the Secrets that hold these revisions.
pub(crate) async fn secrets_of(
    cluster: &Cluster,
    install: &InstallId,
    revisions: &[&Revision],
) -> ApiResult<Vec<Value>> {
    let uids: Vec<&str> = revisions
        .iter()
        .filter_map(|revision| revision.helm_secret.as_deref())
        .collect();
    if uids.is_empty() {
        return Ok(Vec::new());
    }
    let mut secrets = list(cluster, Some(&install.namespace), Some(&install.name))
        .await?
        .unwrap_or_default();
    secrets.retain(|secret| uids.contains(&secret.uid()));
    Ok(secrets)
}

pub(super) async fn read(
    cluster: &Cluster,
    install: &InstallId,
    secret: &str,
) -> ApiResult<Option<Release>> {
    let secret = cluster
        .get(&Resource::SECRETS, Some(&install.namespace), secret)
        .await?;
    Ok(secret.as_ref().and_then(Release::from_secret))
}

pub(crate) async fn load(
    cluster: &Cluster,
    install: &InstallId,
    number: u32,
) -> Result<Snapshot<'static>> {
    match read(cluster, install, &marks::helm_secret_name(install, number)).await? {
        Some(release) => release.snapshot(),
        None => Err(revision::unreadable(
            install,
            number,
            "Its Secret is damaged or missing.",
        )),
    }
}

/// Stores a revision as pending, which keeps Helm from starting another. `first` is the install's oldest.
pub(crate) async fn save(
    cluster: &Cluster,
    install: &InstallId,
    revision: &Revision,
    snapshot: &Snapshot<'_>,
    chart: &ChartInfo,
    first: &Revision,
) -> ApiResult<Saved> {
    let Some(secret) =
        Release::pending(install, revision, snapshot, chart, first).to_secret(install)
    else {
        return Ok(Saved::TooLarge);
    };
    match cluster.create(&Resource::SECRETS, &secret).await {
        Err(error) if error.is_conflict() => {}
        created => return Ok(Saved::As(created?.uid().to_owned())),
    }

    // It is our own if the reply to the first try was lost.
    let live = cluster
        .get(&Resource::SECRETS, secret.namespace(), secret.name())
        .await?;
    let own = live.filter(|live| live.get("data") == secret.get("data"));
    Ok(own.map_or(Saved::NumberTaken, |live| Saved::As(live.uid().to_owned())))
}

/// Gives a revision its final status. One that has succeeded supersedes the others.
pub(crate) async fn conclude(
    cluster: &Cluster,
    install: &InstallId,
    revision: &Revision,
) -> ApiResult<()> {
    let own = marks::helm_secret_name(install, revision.number);
    rewrite(cluster, install, &own, |release| release.end(revision)).await?;

    let secrets = list(cluster, Some(&install.namespace), Some(&install.name))
        .await?
        .unwrap_or_default();
    for secret in secrets.iter().filter(|secret| secret.name() != own) {
        let status = match secret.label("status").unwrap_or_default() {
            DEPLOYED if revision.succeeded() => SUPERSEDED,
            status if status.starts_with("pending") => FAILED,
            _ => continue,
        };
        rewrite(cluster, install, secret.name(), |release| {
            release.set_status(status);
        })
        .await?;
    }
    Ok(())
}

async fn rewrite(
    cluster: &Cluster,
    install: &InstallId,
    name: &str,
    change: impl Fn(&mut Release),
) -> ApiResult<()> {
    let Some(mut release) = read(cluster, install, name).await? else {
        return Ok(());
    };
    change(&mut release);

    let data = release
        .to_secret(install)
        .and_then(|mut secret| secret.remove("data"));
    let patch = json!({"metadata": {"labels": {"status": release.status()}}, "data": data.unwrap_or(json!({}))});
    cluster
        .merge_patch(&Resource::SECRETS, Some(&install.namespace), name, &patch)
        .await?;
    Ok(())
}
