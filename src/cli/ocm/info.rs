//! `get hub-info` and `get klusterlet-info`: an operator, and what it says that it has built.

use serde::Serialize;
use serde_json::{Value, json};

use super::view::Node;
use crate::cluster::ocm_kinds::CLUSTER_MANAGERS;
use crate::cluster::{Cluster, Filter, Resource};
use crate::failure::Result;
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{Klusterlet, OperatorResource};
use crate::k8s::{Condition, Workload};
use crate::ocm;
use crate::ocm::operator::Side;
use crate::report::Output;

pub(super) async fn show(cluster: &Cluster, side: &Side) -> Result<Output> {
    let resources = ocm::all(cluster, &side.resource, None, &Filter::ALL).await?;
    if resources.is_empty() && side.resource == CLUSTER_MANAGERS {
        return Err(ocm::not_a_hub(cluster));
    }

    let operator = Component::new(side.operator, side.deployment(cluster).await?.as_ref());
    let mut text = Node::branch("Operator", [operator.node()]).draw();
    let mut items = Vec::new();
    for resource in resources.iter().map(OperatorResource) {
        let mut components = Vec::new();
        for (namespace, name) in resource.deployments() {
            let deployment = cluster
                .get(&Resource::DEPLOYMENTS, Some(namespace), name)
                .await?;
            components.push(Component::new(name, deployment.as_ref()));
        }
        text += &tree(resource, &components).draw();
        items.push(item(resource, &components));
    }

    if resources.is_empty() {
        text += "This cluster has no klusterlet.";
    }
    Ok(Output::text(text)
        .with("operator", operator)
        .with("items", items))
}

fn cluster_name(resource: OperatorResource<'_>) -> Option<&str> {
    Some(Klusterlet(resource.0).cluster_name()).filter(|name| !name.is_empty())
}

fn tree(resource: OperatorResource<'_>, components: &[Component]) -> Node {
    let mut fields =
        Vec::from_iter(cluster_name(resource).map(|name| Node::leaf("ClusterName", name)));
    fields.extend([
        Node::leaf("Mode", resource.mode()),
        Node::conditions(resource.0),
        Node::branch("Components", components.iter().map(Component::node)),
        Node::branch(
            "CustomResourceDefinitions",
            resource.crds().map(|crd| Node::leaf(crd, "")),
        ),
    ]);
    Node::branch(&ObjectKey::of(resource.0).to_string(), fields)
}

fn item(resource: OperatorResource<'_>, components: &[Component]) -> Value {
    let conditions: Vec<&Value> = Condition::all(resource.0)
        .map(|condition| condition.0)
        .collect();
    json!({
        "name": resource.0.name(),
        "clusterName": cluster_name(resource),
        "conditions": conditions,
        "components": components,
        "crds": resource.crds().collect::<Vec<_>>(),
    })
}

/// One Deployment. Without an image, it is not installed.
#[derive(Default, Serialize)]
struct Component {
    name: String,
    image: Option<String>,
    ready: i64,
    replicas: i64,
}

impl Component {
    fn new(name: &str, deployment: Option<&Value>) -> Self {
        let name = name.to_owned();
        let Some(deployment) = deployment.map(Workload) else {
            return Self {
                name,
                ..Self::default()
            };
        };
        let container = deployment.template().app_containers().next();
        Self {
            name,
            image: container.map(|container| container.image().to_owned()),
            ready: deployment.0.int("status.readyReplicas").unwrap_or(0),
            replicas: deployment.replicas().unwrap_or(0),
        }
    }

    fn node(&self) -> Node {
        match &self.image {
            Some(image) => Node::leaf(
                &self.name,
                format!("({}/{}) {image}", self.ready, self.replicas),
            ),
            None => Node::leaf(&self.name, "not installed"),
        }
    }
}
