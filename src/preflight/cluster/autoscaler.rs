//! Whether the cluster may get other nodes than it has.

use serde_json::Value;

use crate::cluster::Resource;
use crate::json::Json;
use crate::k8s::objects::Metadata;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;

/// API groups that only a cluster with a node autoscaler serves.
const GROUPS: &[&str] = &[
    "karpenter.sh",
    "eks.amazonaws.com",
    "auto.gke.io",
    "autoscaling.x-k8s.io",
    "autoscaling.cast.ai",
];

/// Why a lack of nodes may pass.
pub(in crate::preflight) async fn may_grow(
    context: &CheckContext<'_>,
    nodes: &[Value],
) -> Option<&'static str> {
    *context
        .growth
        .get_or_init(|| explain_growth(context, nodes))
        .await
}

async fn explain_growth(context: &CheckContext<'_>, nodes: &[Value]) -> Option<&'static str> {
    match has_autoscaler(context, nodes).await {
        Ok(false) => None,
        Ok(true) => Some("The cluster has an autoscaler, which may add a node that fits."),
        Err(_) => Some("Whether the cluster has an autoscaler could not be read."),
    }
}

async fn has_autoscaler(context: &CheckContext<'_>, nodes: &[Value]) -> Fact<bool> {
    let CheckContext { facts, plan, .. } = context;
    let is_served = facts.discovery().await.is_ok_and(|discovery| {
        let mut groups = discovery
            .served
            .iter()
            .map(|served| &*served.resource.group);
        groups.any(|group| GROUPS.contains(&group))
    });
    let is_planned = plan
        .items()
        .any(|item| names_autoscaler(&item.key.name) || names_autoscaler(&item.key.group));
    if is_served || is_planned || nodes.iter().any(is_managed) {
        return Ok(true);
    }

    let system = Some("kube-system");
    if facts
        .exists(&Resource::CONFIG_MAPS, system, "cluster-autoscaler-status")
        .await?
    {
        return Ok(true);
    }
    let deployments = facts.list(&Resource::DEPLOYMENTS, system).await;
    Ok(deployments.is_ok_and(|all| all.iter().map(Json::name).any(names_autoscaler)))
}

fn names_autoscaler(name: &str) -> bool {
    name.contains("cluster-autoscaler") || name.contains("karpenter")
}

fn is_managed(node: &Value) -> bool {
    let mut marks = Metadata(node).labels_and_annotations();
    marks.any(|(key, _)| key.contains("cluster-autoscaler") || key.starts_with("karpenter."))
}
