//! The few ways in which every OCM command reads and writes objects.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use crate::cluster::ocm_kinds::MANAGED_CLUSTERS;
use crate::cluster::{ApiResult, Cluster, Filter, Request, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::text;

/// Whether a command changes the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum RunMode {
    #[default]
    Write,
    DryRun,
}

impl RunMode {
    pub fn is_dry_run(self) -> bool {
        self == Self::DryRun
    }
}

/// Every object of a kind that need not be served.
pub(crate) async fn all(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    filter: &Filter,
) -> ApiResult<Vec<Value>> {
    match cluster.list(resource, namespace, filter).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        listed => listed,
    }
}

/// The same for objects that only add to a warning, which a user with narrow permissions does without.
pub(super) async fn all_permitted(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
) -> ApiResult<Vec<Value>> {
    match all(cluster, resource, namespace, &Filter::ALL).await {
        Err(error) if error.is_forbidden() => Ok(Vec::new()),
        listed => listed,
    }
}

/// An object that the user named.
pub(crate) async fn require(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    name: &str,
) -> Result<Value> {
    if let Some(object) = cluster.get(resource, namespace, name).await? {
        return Ok(object);
    }

    let others = all(cluster, resource, namespace, &Filter::ALL)
        .await
        .unwrap_or_default();
    let message = format!("There is no {}.", resource.key(namespace, name).located());
    let mut failure = Failure::new(Exit::Failed, message);
    failure.fix = text::closest(name, others.iter().map(Json::name))
        .map(|likely| format!("Did you mean {likely}?"));
    Err(failure)
}

/// All of the named clusters, before anything is written for one.
pub(crate) async fn require_clusters(hub: &Cluster, names: &[String]) -> Result<Vec<Value>> {
    let mut clusters = Vec::new();
    for name in names {
        clusters.push(require(hub, &MANAGED_CLUSTERS, None, name).await?);
    }
    Ok(clusters)
}

/// Fails unless the cluster serves ManagedClusters. It needs no permission.
pub(crate) async fn require_hub(cluster: &Cluster) -> Result<()> {
    let request = Request::get(MANAGED_CLUSTERS.group_path());
    let served = match cluster.send(&request).await {
        Err(error) if error.is_not_found() => return Err(not_a_hub(cluster)),
        served => served?,
    };

    let mut kinds = served.items("resources").iter();
    if kinds.any(|kind| kind.text("name") == MANAGED_CLUSTERS.plural) {
        Ok(())
    } else {
        Err(not_a_hub(cluster))
    }
}

/// The failure of a hub's command on a cluster that is none.
pub(crate) fn not_a_hub(cluster: &Cluster) -> Failure {
    let context = &cluster.endpoint().context;
    let cause = format!("A hub has not been initialized on {context}.");
    let finding = Finding::certain(FindingId::NotAHub, cause).fix(
        "Name the hub with --context. If init has just run there, let it finish: run it again with --wait.",
    );
    Failure::from_finding(Exit::Failed, finding)
}

pub(super) fn refusal(finding: Finding) -> Failure {
    Failure::from_finding(Exit::Refused, finding)
}

pub(super) fn new_object(
    resource: &Resource,
    namespace: Option<&str>,
    name: &str,
    spec: Value,
) -> Value {
    let mut object = json!({
        "apiVersion": resource.api_version(),
        "kind": resource.kind,
        "metadata": {"name": name},
        "spec": spec,
    });
    if let Some(namespace) = namespace {
        object.set("metadata.namespace", namespace);
    }
    object
}

/// Creates an object that was just seen to be absent. If it exists now, the reply to our own request was lost.
pub(super) async fn create(
    cluster: &Cluster,
    resource: &Resource,
    object: &Value,
    mode: RunMode,
) -> ApiResult<()> {
    let created = if mode.is_dry_run() {
        cluster.try_create(resource, object).await
    } else {
        cluster.create(resource, object).await
    };
    match created {
        Err(error) if error.reason != "AlreadyExists" => Err(error),
        _ => Ok(()),
    }
}

/// Merges a patch into a live object, unless this is a dry run.
pub(super) async fn patch(
    cluster: &Cluster,
    resource: &Resource,
    live: &Value,
    patch: &Value,
    mode: RunMode,
) -> ApiResult<()> {
    if mode == RunMode::Write {
        cluster
            .merge_patch(resource, live.namespace(), live.name(), patch)
            .await?;
    }
    Ok(())
}

/// Sets one annotation on a cluster's entry, unless it is there.
pub(super) async fn annotate_entry(
    hub: &Cluster,
    entry: &Value,
    key: &str,
    value: &str,
) -> ApiResult<()> {
    if entry.annotation(key) == Some(value) {
        return Ok(());
    }
    let change = json!({"metadata": {"annotations": {key: value}}});
    patch(hub, &MANAGED_CLUSTERS, entry, &change, RunMode::Write).await
}

/// The text under one key of a ConfigMap.
pub(super) fn config_text<'a>(config_map: &'a Value, key: &str) -> Option<&'a str> {
    config_map.get("data")?.get(key)?.as_str()
}

/// The text under one key of a Secret.
pub(super) fn secret_text(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64.decode(config_text(secret, key)?).ok()?).ok()
}
