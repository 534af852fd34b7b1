//! Reading records, and finding the one that a user means.

use super::record::{self, Record, State};
use super::{helm, marks};
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::stack::InstallId;
use crate::text;

/// `None` also for a user who may not read it, who can still check and diff; installing then fails on permissions.
pub(crate) async fn read(cluster: &Cluster, id: &InstallId) -> Result<Option<Record>> {
    match read_as_stored(cluster, id).await? {
        Some(record) => up_to_date(cluster, record).await.map(Some),
        None => Ok(None),
    }
}

/// The same for a chart, which Helm may have installed.
pub(crate) async fn read_chart(cluster: &Cluster, id: &InstallId) -> Result<Option<Record>> {
    with_helm(cluster, id, read_as_stored(cluster, id).await?).await
}

/// A chart's record as stored, or its absence, with all that Helm has done to the release.
pub(crate) async fn with_helm(
    cluster: &Cluster,
    id: &InstallId,
    stored: Option<Record>,
) -> Result<Option<Record>> {
    helm::catch_up(cluster, id, stored).await
}

/// A record as stored, with what Helm has done since if it is of a Helm release.
pub(crate) async fn up_to_date(cluster: &Cluster, record: Record) -> Result<Record> {
    if record.chart.is_none() || record.state == State::Uninstalled {
        return Ok(record);
    }
    let current = helm::catch_up(cluster, &record.id, Some(record.clone())).await?;
    Ok(current.unwrap_or(record))
}

async fn read_as_stored(cluster: &Cluster, id: &InstallId) -> Result<Option<Record>> {
    match cluster
        .get(
            &Resource::SECRETS,
            Some(&id.namespace),
            &record::secret_name(&id.name),
        )
        .await
    {
        Err(error) if error.is_forbidden() => Ok(None),
        secret => secret?.as_ref().map(Record::from_secret).transpose(),
    }
}

/// The records in a namespace, or everywhere that the user may look. One that cannot be read is an error of its own.
pub(crate) async fn list(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Result<Record>>> {
    let filter = match name {
        // By name too, so that a role for this one Secret is enough.
        Some(name) => Filter {
            labels: Some(format!("{}={name}", marks::RECORD)),
            fields: Some(format!("metadata.name={}", record::secret_name(name))),
        },
        None => Filter::labels(marks::RECORD),
    };
    let secrets = match cluster.list(&Resource::SECRETS, namespace, &filter).await {
        Err(error) if error.is_forbidden() && namespace.is_none() => {
            cluster
                .list(
                    &Resource::SECRETS,
                    Some(&cluster.endpoint().namespace),
                    &filter,
                )
                .await?
        }
        secrets => secrets?,
    };

    let mut records = Vec::new();
    for secret in &secrets {
        records.push(match Record::from_secret(secret) {
            Ok(record) => up_to_date(cluster, record).await,
            unreadable => unreadable,
        });
    }
    Ok(records)
}

/// The releases that Helm alone has touched, as records.
pub(crate) async fn list_helm(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
    own: &[Record],
) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for id in helm::releases(cluster, namespace, name).await? {
        if own.iter().all(|record| record.id != id) {
            records.extend(helm::catch_up(cluster, &id, None).await?);
        }
    }
    Ok(records)
}

/// Installs by namespace and name, those included that were uninstalled and left data behind.
pub(crate) async fn find(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Record>> {
    let (Some(namespace), Some(name)) = (namespace, name) else {
        return list(cluster, namespace, name).await?.into_iter().collect();
    };
    let id = InstallId {
        namespace: namespace.into(),
        name: name.into(),
    };
    Ok(Vec::from_iter(read(cluster, &id).await?))
}

/// The same for a chart. Without a namespace, Helm's releases count only in the context's, as they do for Helm.
pub(crate) async fn find_charts(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Record>> {
    let mut found = Vec::new();
    for record in find(cluster, namespace, name).await? {
        found.extend(with_helm(cluster, &record.id.clone(), Some(record)).await?);
    }
    let namespace = namespace.unwrap_or(&cluster.endpoint().namespace);
    let by_helm = list_helm(cluster, Some(namespace), name, &found).await?;
    found.extend(by_helm);
    Ok(found)
}

/// The one install or Helm release of that name, or `None` if there is none.
pub(crate) async fn unique(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: &str,
) -> Result<Option<Record>> {
    let mut found = find(cluster, namespace, Some(name)).await?;
    if found.is_empty() {
        let namespace = namespace.unwrap_or(&cluster.endpoint().namespace);
        found = list_helm(cluster, Some(namespace), Some(name), &[]).await?;
    }
    if found
        .iter()
        .any(|record| record.state != State::Uninstalled)
    {
        found.retain(|record| record.state != State::Uninstalled);
    }

    if found.len() > 1 {
        let namespaces = text::list(found.iter().map(|record| &record.id.namespace), 8);
        let message = format!("There is an install named {name} in {namespaces}.");
        return Err(Failure::bad_input(message).fix("Choose one with -n."));
    }
    Ok(found.pop())
}

/// The one install of that name that has not been uninstalled.
pub(crate) async fn installed(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: &str,
) -> Result<Record> {
    match unique(cluster, namespace, name).await? {
        Some(record) if record.state != State::Uninstalled => Ok(record),
        _ => Err(no_such_install(cluster, namespace, name).await),
    }
}

/// The failure for a name that no install has.
pub(crate) async fn no_such_install(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: &str,
) -> Failure {
    let known = list(cluster, None, None).await.unwrap_or_default();
    let known: Vec<InstallId> = known
        .into_iter()
        .flatten()
        .map(|record| record.id)
        .collect();
    let likely = text::closest(name, known.iter().map(|id| id.name.as_str()));

    let fix = match known.iter().find(|id| Some(id.name.as_str()) == likely) {
        Some(id) => format!("Did you mean {} -n {}?", id.name, id.namespace),
        None => "See what is installed with: hubwright list".to_owned(),
    };
    let place = namespace
        .map(|namespace| format!(" in {namespace}"))
        .unwrap_or_default();
    Failure::new(
        Exit::Failed,
        format!("There is no install named {name}{place}."),
    )
    .fix(fix)
}

/// For a command that writes, and that found this install without `-n`: refuses if the context points elsewhere.
pub(crate) fn check_unambiguous(cluster: &Cluster, found: &InstallId) -> Result<()> {
    let endpoint = cluster.endpoint();
    let here = &endpoint.namespace;
    let there = &found.namespace;
    if !endpoint.names_namespace || here == there {
        return Ok(());
    }
    let message = format!(
        "The context's namespace is {here}, but the install named {} is in {there}.",
        found.name
    );
    Err(Failure::bad_input(message)
        .fix(format!("Say which you mean, with -n {there} or -n {here}.")))
}
