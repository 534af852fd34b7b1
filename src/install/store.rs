//! Finding the record that a user means.

use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::record::{Record, State};
use crate::stack::InstallId;
use crate::text;

/// Installs by namespace and name, those included that were uninstalled and left data behind.
pub(crate) async fn find(cluster: &Cluster, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Record>> {
    match (namespace, name) {
        (Some(namespace), Some(name)) => {
            Ok(Vec::from_iter(cluster.record(&InstallId { namespace: namespace.into(), name: name.into() }).await?))
        }
        _ => cluster.records(namespace, name).await?.into_iter().collect(),
    }
}

/// The one install of that name, or `None` if there is none.
pub(crate) async fn unique(cluster: &Cluster, namespace: Option<&str>, name: &str) -> Result<Option<Record>> {
    let mut found = find(cluster, namespace, Some(name)).await?;
    if found.iter().any(|record| record.state != State::Uninstalled) {
        found.retain(|record| record.state != State::Uninstalled);
    }
    if found.len() > 1 {
        let namespaces = text::list(found.iter().map(|record| &record.id.namespace), 8);
        return Err(
            Failure::bad_input(format!("There is an install named {name} in {namespaces}.")).fix("Choose one with -n.")
        );
    }
    Ok(found.pop())
}

/// The failure for a name that no install has.
pub(crate) async fn no_such_install(cluster: &Cluster, namespace: Option<&str>, name: &str) -> Failure {
    let known: Vec<Record> = cluster.records(None, None).await.unwrap_or_default().into_iter().flatten().collect();
    let likely = text::closest(name, known.iter().map(|record| record.id.name.as_str()));
    let fix = match known.iter().find(|record| Some(record.id.name.as_str()) == likely) {
        Some(record) => format!("Did you mean {} -n {}?", record.id.name, record.id.namespace),
        None => "See what is installed with: hubwright list".to_owned(),
    };
    let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    Failure::new(Exit::Failed, format!("There is no install named {name}{place}.")).fix(fix)
}
