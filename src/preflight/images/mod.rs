//! Whether each image exists, and is built for the nodes that may run it. Only a definite answer counts.

pub(super) mod packaged;
mod platform;
mod pull_secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, stream};

use super::workload::Workload;
use super::{AT_ONCE, Check, CheckContext, Outcome};
use crate::finding::{Finding, FindingId};
use crate::image::{self, Answer, Image, Login, Registries};
use crate::k8s::{Container, Pod};
use crate::text;
use platform::{ImageUse, Supplier};

/// For all images together, so that a network which swallows requests costs this once.
const TIME_LIMIT: Duration = Duration::from_secs(4);

/// What a registry is asked.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pull {
    image: Image,
    logins: Vec<Login>,
}

pub(super) async fn check(context: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let pulls = pulls(context, workloads).await;
    let registries = Registries::default();
    let deadline = context.cluster.deadline().within(TIME_LIMIT);
    let asked = pulls
        .keys()
        .map(|pull| deadline.run(registries.ask(&pull.image, &pull.logins)));
    let answers: Vec<_> = stream::iter(asked).buffered(AT_ONCE).collect().await;

    let mut findings = Vec::new();
    let mut unanswered: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for ((Pull { image, .. }, uses), answer) in pulls.iter().zip(answers) {
        match answer.unwrap_or_else(|| Answer::Unknown("no answer in time".into())) {
            Answer::Unknown(reason) => {
                unanswered
                    .entry(reason)
                    .or_default()
                    .insert(image.registry());
            }
            Answer::Missing => {
                findings.extend(
                    uses.iter()
                        .map(|used| used.workload.report(missing(image), &used.field, None)),
                );
            }
            Answer::Platforms(offered) => {
                for used in uses {
                    let found = platform::check(context, image, &offered, used, Supplier::Registry);
                    findings.extend(found.await);
                }
            }
        }
    }

    for (reason, hosts) in unanswered {
        findings.push(Check::IMAGES.not_run_for(text::list(hosts, 3), reason));
    }
    Ok(findings)
}

async fn pulls<'a>(
    context: &CheckContext<'_>,
    workloads: &'a [Workload<'a>],
) -> BTreeMap<Pull, Vec<ImageUse<'a>>> {
    let mut pulls: BTreeMap<Pull, Vec<ImageUse<'a>>> = BTreeMap::new();
    for workload in workloads.iter().filter(|workload| workload.starts_pods) {
        let secrets = pull_secrets::of(context, workload).await;
        for (field, container) in containers(Pod(&workload.pod)) {
            // The registry gets a package's images only after preflight.
            let mut package = context.package.iter();
            if container.image_pull_policy() != "Never"
                && package.all(|package| package.platforms_of(container.image()).is_none())
                && let Some(image) = Image::parse(container.image())
            {
                let logins = secrets
                    .iter()
                    .flat_map(|secret| image::logins_for(secret, &image))
                    .collect();
                pulls
                    .entry(Pull { image, logins })
                    .or_default()
                    .push(ImageUse { workload, field });
            }
        }
    }
    pulls
}

/// Each container, after the path of its image in the pod's spec.
fn containers(pod: Pod<'_>) -> impl Iterator<Item = (String, Container<'_>)> {
    let init_fields = (0..).map(|index| format!("initContainers[{index}].image"));
    let app_fields = (0..).map(|index| format!("containers[{index}].image"));
    init_fields
        .zip(pod.init_containers())
        .chain(app_fields.zip(pod.app_containers()))
}

fn missing(image: &Image) -> Finding {
    let cause = format!("The registry {} has no image {image}.", image.registry());
    Finding::may_heal(FindingId::ImageMissing, cause).fix(
        "Check the name and the tag, unless the nodes get it from a mirror or have it already.",
    )
}
