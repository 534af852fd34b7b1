//! `get hub-info` and `get klusterlet-info`: an operator, and what it says that it has built.

use serde_json::{Value, json};

use super::view::Node;
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::Result;
use crate::k8s::pod;
use crate::manifest::Json;
use crate::ocm::{self, Side};
use crate::report::Output;

pub(super) async fn show(cluster: &Cluster, side: &Side) -> Result<Output> {
    let resources = ocm::all(cluster, &side.resource, None, &Filter::ALL).await?;
    if resources.is_empty() && side.resource == ocm::CLUSTER_MANAGERS {
        return Err(ocm::not_a_hub(cluster));
    }
    let operator = summary(side.operator, side.deployment(cluster).await?.as_ref());
    let mut text = Node::branch("Operator", [describe(&operator)]).draw();
    let mut items = Vec::new();
    for resource in &resources {
        let related = |kind| {
            resource
                .items("status.relatedResources")
                .iter()
                .filter(move |related| related.text("resource") == kind)
        };
        let mut components = Vec::new();
        for related in related("deployments") {
            let deployment = cluster
                .get(
                    &Resource::DEPLOYMENTS,
                    Some(related.text("namespace")),
                    related.text("name"),
                )
                .await?;
            components.push(summary(related.text("name"), deployment.as_ref()));
        }
        let crds: Vec<&str> = related("customresourcedefinitions")
            .map(|related| related.text("name"))
            .collect();
        let name = resource.at("spec.clusterName").as_str();
        let fields = name
            .map(|name| Node::leaf("ClusterName", name))
            .into_iter()
            .chain([
                Node::leaf("Mode", resource.text("spec.deployOption.mode")),
                Node::conditions(resource),
                Node::branch("Components", components.iter().map(describe)),
                Node::branch(
                    "CustomResourceDefinitions",
                    crds.iter().map(|crd| Node::leaf(crd, "")),
                ),
            ]);
        text += &Node::branch(&format!("{}/{}", resource.kind(), resource.name()), fields).draw();
        let conditions = resource.items("status.conditions");
        items.push(json!({"name": resource.name(), "clusterName": name, "conditions": conditions, "components": components, "crds": crds}));
    }
    if resources.is_empty() {
        text += "This cluster has no klusterlet.";
    }
    Ok(Output::text(text)
        .with("operator", operator)
        .with("items", items))
}

fn summary(name: &str, deployment: Option<&Value>) -> Value {
    let container =
        deployment.and_then(|deployment| pod::containers(deployment.at("spec.template")).next());
    let count = |path| {
        deployment
            .and_then(|deployment| deployment.int(path))
            .unwrap_or(0)
    };
    json!({"name": name, "image": container.map(|container| container.text("image")), "ready": count("status.readyReplicas"), "replicas": count("spec.replicas")})
}

fn describe(summary: &Value) -> Node {
    let running = |image| {
        format!(
            "({}/{}) {image}",
            summary.at("ready"),
            summary.at("replicas")
        )
    };
    Node::leaf(
        summary.text("name"),
        summary
            .at("image")
            .as_str()
            .map_or_else(|| "not installed".into(), running),
    )
}
