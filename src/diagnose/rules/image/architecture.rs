//! An image that was built for another processor.

use crate::cluster::Resource;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::container::Container;
use crate::finding::FindingId;
use crate::k8s::{self, Node, Pod};
use crate::manifest::Json;

/// `how` ends the sentence that starts with the image.
pub(in crate::diagnose::rules) fn wrong_architecture(
    context: &RuleContext<'_>,
    container: &Container<'_>,
    how: &str,
) -> Cause {
    let image = k8s::Container(container.spec).image();
    let mut cause = Cause::new(
        FindingId::ImageArchitecture,
        format!("Image {image} {how}."),
    );

    let node = Pod(container.pod).node_name();
    let mut wanted = "the node's architecture".to_owned();
    if let Some(architecture) = architecture_of(context, node) {
        cause = cause.remark(format!("Node {node} is {architecture}."));
        wanted = format!("the {architecture} architecture");
    }
    cause.fix(format!(
        "Use an image built for {wanted}, or select other nodes with kubernetes.io/arch."
    ))
}

fn architecture_of<'a>(context: &RuleContext<'a>, name: &str) -> Option<&'a str> {
    let node = context.object(&Resource::NODES, None, name).found()?;
    let architecture = node
        .label("kubernetes.io/arch")
        .unwrap_or(Node(node).architecture());
    (!architecture.is_empty()).then_some(architecture)
}
