//! Whether an image is built for the operating system and the processor of the nodes that may run it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::finding::{Finding, FindingId};
use crate::image::{Image, Platform};
use crate::k8s::Node;
use crate::k8s::scheduling::{Load, Needs};
use crate::manifest::Json;
use crate::preflight::workload::Workload;
use crate::preflight::{Check, CheckContext, nodes};
use crate::text;

/// In the kernel's version of a cluster on a desktop.
const DESKTOPS: &[&str] = &["linuxkit", "orbstack", "WSL"];

/// One container's use of an image.
pub(super) struct ImageUse<'a> {
    pub workload: &'a Workload<'a>,
    pub field: String,
}

/// Whose list of an image's platforms is at hand.
#[derive(Clone, Copy)]
pub(super) enum Supplier {
    Registry,
    /// It may have left out some that the image is built for.
    Package,
}

/// What an image and a node may differ in.
#[derive(Clone, Copy, PartialEq)]
enum Aspect {
    System,
    Architecture,
}

impl Aspect {
    fn noun(self) -> &'static str {
        match self {
            Self::System => "operating system",
            Self::Architecture => "architecture",
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::System => "kubernetes.io/os",
            Self::Architecture => "kubernetes.io/arch",
        }
    }

    fn of_node(self, node: &Value) -> &str {
        node.label(self.label()).unwrap_or(match self {
            Self::System => Node(node).operating_system(),
            Self::Architecture => Node(node).architecture(),
        })
    }

    fn of_image(self, platform: &Platform) -> &str {
        match self {
            Self::System => &platform.os,
            Self::Architecture => &platform.architecture,
        }
    }

    /// What either side does not say is taken to fit.
    fn fits(self, platform: &Platform, node: &Value) -> bool {
        match (self.of_image(platform), self.of_node(node)) {
            ("" | "unknown", _) | (_, "") | ("arm", "arm64") | ("386", "amd64") => true,
            (built_for, actual) => built_for == actual,
        }
    }
}

pub(super) async fn check(
    context: &CheckContext<'_>,
    image: &Image,
    offered: &BTreeSet<Platform>,
    used: &ImageUse<'_>,
    supplier: Supplier,
) -> Option<Finding> {
    if offered.is_empty() {
        return None;
    }
    let all = match context.facts.nodes().await {
        Ok(all) => all,
        Err(reason) => return Some(Check::IMAGES.not_run_for("architectures", reason)),
    };
    let (able, unable): (Vec<&Value>, Vec<&Value>) = all
        .iter()
        .filter(|node| may_be_placed_on(used.workload, node))
        .partition(|node| offered.iter().any(|platform| runs(platform, node)));
    if unable.is_empty() {
        return None;
    }

    let has_a_system = unable.iter().any(|node| {
        offered
            .iter()
            .any(|platform| Aspect::System.fits(platform, node))
    });
    let aspect = if has_a_system {
        Aspect::Architecture
    } else {
        Aspect::System
    };
    let doubt = if aspect == Aspect::Architecture && unable.iter().all(|node| is_on_a_desktop(node))
    {
        Some("A cluster on a desktop often emulates other processors.")
    } else if used.workload.kind() == "DaemonSet" {
        None
    } else if able.is_empty() {
        nodes::may_grow(context, &all).await
    } else {
        Some("Other nodes can run it, but the scheduler does not know that.")
    };
    let finding = not_built_for(image, offered, &unable, aspect, supplier);
    Some(used.workload.report(finding, &used.field, doubt))
}

fn may_be_placed_on(workload: &Workload<'_>, node: &Value) -> bool {
    let failures = Needs::of(&workload.pod).obstacles(node, &Load::default());
    failures
        .iter()
        .all(|failure| !failure.is_placement() || failure.is_transient())
}

/// Such as `linux/arm64`.
pub(super) fn of_node(node: &Value) -> String {
    let os = Aspect::System.of_node(node);
    format!("{os}/{}", Aspect::Architecture.of_node(node))
}

pub(super) fn runs(platform: &Platform, node: &Value) -> bool {
    Aspect::System.fits(platform, node) && Aspect::Architecture.fits(platform, node)
}

fn is_on_a_desktop(node: &Value) -> bool {
    let kernel = node.text("status.nodeInfo.kernelVersion");
    DESKTOPS.iter().any(|desktop| kernel.contains(desktop))
}

fn not_built_for(
    image: &Image,
    offered: &BTreeSet<Platform>,
    nodes: &[&Value],
    aspect: Aspect,
    supplier: Supplier,
) -> Finding {
    let built_for: BTreeSet<&str> = offered
        .iter()
        .filter(|platform| {
            aspect == Aspect::System || nodes.iter().any(|node| Aspect::System.fits(platform, node))
        })
        .map(|platform| aspect.of_image(platform))
        .collect();
    let lacking: BTreeSet<&str> = nodes.iter().map(|node| aspect.of_node(node)).collect();
    let lacking = text::list(lacking, 3);
    let selector = format!("{}: {}", aspect.label(), built_for.first().unwrap_or(&""));

    let (id, state, remedy) = match supplier {
        Supplier::Registry => (FindingId::ImageArchitecture, "built", "Use an image for"),
        Supplier::Package => (
            FindingId::PlatformNotPackaged,
            "packaged",
            "Make the package again with a --platform for",
        ),
    };
    let cause = format!(
        "The image {image} is not {state} for the {} {lacking}.",
        aspect.noun()
    );
    let names = text::list(nodes.iter().map(|node| node.name()), 3);
    Finding::certain(id, cause)
        .evidence(format!(
            "It is for {}; the pod may run on {names}.",
            text::list(built_for, 6)
        ))
        .fix(format!(
            "{remedy} {lacking}, or keep the pod to other nodes with the node selector {selector}."
        ))
}
