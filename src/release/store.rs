//! Reading records, and finding the one that a user means.

use super::marks;
use super::record::{self, Record, State};
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::stack::InstallId;
use crate::text;

/// `None` also for a user who may not read it, who can still check and diff; installing then fails on permissions.
pub(crate) async fn read(cluster: &Cluster, id: &InstallId) -> Result<Option<Record>> {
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
        Some(name) => Filter::labels(format!("{}={name}", marks::RECORD)),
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
    Ok(secrets.iter().map(Record::from_secret).collect())
}

/// Installs by namespace and name, those included that were uninstalled and left data behind.
pub(crate) async fn find(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Record>> {
    match (namespace, name) {
        (Some(namespace), Some(name)) => Ok(Vec::from_iter(
            read(
                cluster,
                &InstallId {
                    namespace: namespace.into(),
                    name: name.into(),
                },
            )
            .await?,
        )),
        _ => list(cluster, namespace, name).await?.into_iter().collect(),
    }
}

/// The one install of that name, or `None` if there is none.
pub(crate) async fn unique(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: &str,
) -> Result<Option<Record>> {
    let mut found = find(cluster, namespace, Some(name)).await?;
    if found
        .iter()
        .any(|record| record.state != State::Uninstalled)
    {
        found.retain(|record| record.state != State::Uninstalled);
    }
    if found.len() > 1 {
        let namespaces = text::list(found.iter().map(|record| &record.id.namespace), 8);
        return Err(Failure::bad_input(format!(
            "There is an install named {name} in {namespaces}."
        ))
        .fix("Choose one with -n."));
    }
    Ok(found.pop())
}

/// The failure for a name that no install has.
pub(crate) async fn no_such_install(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: &str,
) -> Failure {
    let known: Vec<Record> = list(cluster, None, None)
        .await
        .unwrap_or_default()
        .into_iter()
        .flatten()
        .collect();
    let likely = text::closest(name, known.iter().map(|record| record.id.name.as_str()));
    let fix = match known
        .iter()
        .find(|record| Some(record.id.name.as_str()) == likely)
    {
        Some(record) => format!(
            "Did you mean {} -n {}?",
            record.id.name, record.id.namespace
        ),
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
    if !endpoint.names_namespace || endpoint.namespace == found.namespace {
        return Ok(());
    }
    let (here, there) = (&endpoint.namespace, &found.namespace);
    let message = format!(
        "The context's namespace is {here}, but the install named {} is in {there}.",
        found.name
    );
    Err(Failure::bad_input(message)
        .fix(format!("Say which you mean, with -n {there} or -n {here}.")))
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
