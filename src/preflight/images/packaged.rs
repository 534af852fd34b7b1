//! Whether a package has each image that these values need, for the nodes that may run it.

use std::collections::{BTreeMap, BTreeSet};

use super::platform::{self, ImageUse, Supplier};
use crate::finding::{Finding, FindingId};
use crate::image::{self, Image, PackagedImages};
use crate::k8s::Pod;
use crate::preflight::workload::Workload;
use crate::preflight::{Check, CheckContext, Outcome};
use crate::text;

pub(in crate::preflight) const CHECK: Check = Check::new(
    "package",
    &[FindingId::ImageNotPackaged, FindingId::PlatformNotPackaged],
);

pub(in crate::preflight) async fn check(
    context: &CheckContext<'_>,
    workloads: &[Workload<'_>],
    packaged: &PackagedImages,
) -> Outcome {
    // The install that was asked for lists the images of those that it uses too.
    let needed = context.plan.installs.last().map(|install| &install.images);
    let needed = needed.into_iter().flatten();
    let mut findings: Vec<Finding> = lacking(needed.clone(), packaged).collect();

    let mut in_containers = BTreeSet::new();
    for workload in workloads {
        for (field, container) in super::containers(Pod(&workload.pod)) {
            in_containers.insert(image::full_name(container.image()));
            if workload.starts_pods
                && let Some(offered) = packaged.platforms_of(container.image())
                && let Some(image) = Image::parse(container.image())
            {
                let used = ImageUse { workload, field };
                let found = platform::check(context, &image, offered, &used, Supplier::Package);
                findings.extend(found.await);
            }
        }
    }

    let others = needed.filter(|(_, pulled)| !in_containers.contains(&image::full_name(pulled)));
    findings.extend(for_operators(context, others, packaged).await);
    Ok(findings)
}

/// Each image is given as the source names it, and as it is pulled.
pub(in crate::preflight) fn lacking<'a>(
    needed: impl Iterator<Item = (&'a String, &'a String)>,
    packaged: &PackagedImages,
) -> impl Iterator<Item = Finding> {
    let absent = needed.filter(|(_, pulled)| packaged.lacks(pulled));
    absent.map(|(written, _)| {
        let cause = format!("{} lacks the image {written}.", packaged.package);
        Finding::certain(FindingId::ImageNotPackaged, cause).fix(format!(
            "Make the package again with the values that you install with, or with --image {}.",
            text::shell(written)
        ))
    })
}

/// Nobody knows where an operator will run its images, so these are warnings.
async fn for_operators<'a>(
    context: &CheckContext<'_>,
    images: impl Iterator<Item = (&'a String, &'a String)>,
    packaged: &PackagedImages,
) -> Vec<Finding> {
    let mut by_platform: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for (written, pulled) in images {
        let Some(offered) = packaged.platforms_of(pulled).filter(|it| !it.is_empty()) else {
            continue;
        };
        let nodes = match context.facts.nodes().await {
            Ok(nodes) => nodes,
            Err(reason) => return vec![CHECK.not_run_for("platforms", reason)],
        };
        for node in nodes.iter() {
            if !offered.iter().any(|built| platform::runs(built, node)) {
                let images = by_platform.entry(platform::of_node(node)).or_default();
                images.insert(written);
            }
        }
    }

    let findings = by_platform.into_iter().map(|(platform, images)| {
        let cause = format!(
            "{} has no {platform} build of {}, and some nodes are {platform}.",
            packaged.package,
            text::list(images, 3)
        );
        Finding::may_heal(FindingId::PlatformNotPackaged, cause).fix(format!(
            "If an operator runs it there, make the package again with --platform {}.",
            text::shell(&platform)
        ))
    });
    findings.collect()
}
