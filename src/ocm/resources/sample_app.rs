//! `create sampleapp`: Argo CD's guestbook, for the clusters that the argocd add-on has placed.

use serde_json::{Value, json};

use crate::cluster::{Cluster, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::Placement;
use crate::ocm::api::{self, RunMode};

const APPLICATION_SETS: Resource = Resource::namespaced(
    "argoproj.io",
    "v1alpha1",
    "ApplicationSet",
    "applicationsets",
);
const NAMESPACE: &str = "argocd";

/// Returns what it did, and the ApplicationSet. One of the same name is left as it is.
pub(crate) async fn create(hub: &Cluster, name: &str, mode: RunMode) -> Result<(String, Value)> {
    if hub
        .discovery()
        .await?
        .preferred(&APPLICATION_SETS.group, &APPLICATION_SETS.kind)
        .is_none()
    {
        let finding = Finding::certain(FindingId::KindNotServed, "The sample is an ApplicationSet, and the hub has no Argo CD.")
            .fix("Install Argo CD in the namespace argocd, and then its add-on:\n  hubwright install hub-addon --names argocd");
        return Err(Failure::from_finding(Exit::Refused, finding));
    }

    let set = api::new_object(
        &APPLICATION_SETS,
        Some(NAMESPACE),
        &format!("{name}-appset"),
        spec(),
    );
    if hub
        .get(&APPLICATION_SETS, Some(NAMESPACE), set.name())
        .await?
        .is_some()
    {
        return Ok((format!("ApplicationSet {} already exists", set.name()), set));
    }
    api::create(hub, &APPLICATION_SETS, &set, mode).await?;
    Ok((format!("ApplicationSet {} is created", set.name()), set))
}

/// `{{name}}` is Argo CD's, for each cluster's name.
fn spec() -> Value {
    let clusters = json!({
        "configMapRef": "ocm-placement-generator",
        "labelSelector": {"matchLabels": {Placement::LABEL: "app-placement"}},
        "requeueAfterSeconds": 30,
    });
    let pulled_by_cluster = json!({
        "name": "{{name}}-app",
        "labels": {"apps.open-cluster-management.io/pull-to-ocm-managed-cluster": "true"},
        "annotations": {
            "apps.open-cluster-management.io/ocm-managed-cluster": "{{name}}",
            "apps.open-cluster-management.io/ocm-managed-cluster-app-namespace": NAMESPACE,
            "argocd.argoproj.io/skip-reconcile": "true",
        },
    });
    let guestbook = json!({
        "project": "default",
        "source": {"repoURL": "https://github.com/argoproj/argocd-example-apps.git", "path": "guestbook", "targetRevision": "HEAD"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "guestbook"},
        "syncPolicy": {"automated": {"prune": true}, "syncOptions": ["CreateNamespace=true"]},
    });
    json!({
        "generators": [{"clusterDecisionResource": clusters}],
        "template": {"metadata": pulled_by_cluster, "spec": guestbook},
    })
}
