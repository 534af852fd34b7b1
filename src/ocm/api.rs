//! OCM's kinds and well-known names, and the few ways in which every command reads and writes them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use crate::cluster::{ApiResult, Cluster, Filter, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::Json;

const OPERATOR: &str = "operator.open-cluster-management.io";
const CLUSTER: &str = "cluster.open-cluster-management.io";
const WORK: &str = "work.open-cluster-management.io";
const ADDON: &str = "addon.open-cluster-management.io";

pub(crate) const CLUSTER_MANAGERS: Resource =
    Resource::cluster_wide(OPERATOR, "v1", "ClusterManager", "clustermanagers");
pub(crate) const KLUSTERLETS: Resource =
    Resource::cluster_wide(OPERATOR, "v1", "Klusterlet", "klusterlets");
pub(crate) const MANAGED_CLUSTERS: Resource =
    Resource::cluster_wide(CLUSTER, "v1", "ManagedCluster", "managedclusters");
pub(crate) const CLUSTER_CLAIMS: Resource =
    Resource::cluster_wide(CLUSTER, "v1alpha1", "ClusterClaim", "clusterclaims");
pub(crate) const SETS: Resource = Resource::cluster_wide(
    CLUSTER,
    "v1beta2",
    "ManagedClusterSet",
    "managedclustersets",
);
pub(crate) const BINDINGS: Resource = Resource::namespaced(
    CLUSTER,
    "v1beta2",
    "ManagedClusterSetBinding",
    "managedclustersetbindings",
);
pub(crate) const PLACEMENTS: Resource =
    Resource::namespaced(CLUSTER, "v1beta1", "Placement", "placements");
pub(crate) const DECISIONS: Resource = Resource::namespaced(
    CLUSTER,
    "v1beta1",
    "PlacementDecision",
    "placementdecisions",
);
pub(crate) const WORKS: Resource =
    Resource::namespaced(WORK, "v1", "ManifestWork", "manifestworks");
pub(crate) const WORK_SETS: Resource = Resource::namespaced(
    WORK,
    "v1alpha1",
    "ManifestWorkReplicaSet",
    "manifestworkreplicasets",
);
pub(crate) const APPLIED_WORKS: Resource =
    Resource::cluster_wide(WORK, "v1", "AppliedManifestWork", "appliedmanifestworks");
pub(crate) const ADDONS: Resource = Resource::cluster_wide(
    ADDON,
    "v1alpha1",
    "ClusterManagementAddOn",
    "clustermanagementaddons",
);
pub(crate) const CLUSTER_ADDONS: Resource = Resource::namespaced(
    ADDON,
    "v1alpha1",
    "ManagedClusterAddOn",
    "managedclusteraddons",
);

/// Where both operators run.
pub(crate) const NAMESPACE: &str = "open-cluster-management";
pub(crate) const HUB_NAMESPACE: &str = "open-cluster-management-hub";
pub(crate) const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";
pub(crate) const AVAILABLE: &str = "ManagedClusterConditionAvailable";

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
    let mut failure = Failure::new(
        Exit::Failed,
        format!("There is no {}.", resource.key(namespace, name).located()),
    );
    failure.fix = crate::text::closest(name, others.iter().map(Json::name))
        .map(|likely| format!("Did you mean {likely}?"));
    Err(failure)
}

pub(crate) async fn require_hub(cluster: &Cluster) -> Result<()> {
    match cluster
        .send(&crate::cluster::Request::get(MANAGED_CLUSTERS.group_path()))
        .await
    {
        Ok(served)
            if served
                .items("resources")
                .iter()
                .any(|kind| kind.text("name") == MANAGED_CLUSTERS.plural) =>
        {
            Ok(())
        }
        Err(error) if !error.is_not_found() => Err(error.into()),
        _ => Err(not_a_hub(cluster)),
    }
}

pub(crate) fn not_a_hub(cluster: &Cluster) -> Failure {
    let finding =
        Finding::certain("not-a-hub", format!("A hub has not been initialized on {}.", cluster.endpoint().context))
            .fix("Name the hub with --context. If init has just run there, let it finish: run it again with --wait.");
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
    let mut object = json!({"apiVersion": resource.api_version(), "kind": resource.kind, "metadata": {"name": name}, "spec": spec});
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
    dry_run: bool,
) -> ApiResult<()> {
    match cluster.create(resource, object, dry_run).await {
        Err(error) if error.reason != "AlreadyExists" => Err(error),
        _ => Ok(()),
    }
}

/// The text under one key of a Secret.
pub(super) fn secret_text(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64.decode(secret.at("data").get(key)?.as_str()?).ok()?).ok()
}

/// Whether hubwright made this create-only object, and did not just find it there.
pub(super) fn made_by_us(object: &Value) -> bool {
    object.annotation("hubwright/create-only") == Some("true")
}

/// All of them, before anything is written for one.
pub(crate) async fn require_clusters(hub: &Cluster, names: &[String]) -> Result<Vec<Value>> {
    let mut clusters = Vec::new();
    for name in names {
        clusters.push(require(hub, &MANAGED_CLUSTERS, None, name).await?);
    }
    Ok(clusters)
}
