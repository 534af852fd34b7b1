//! Refusing to go back to an older OCM than one that has run, and may have stored what the older cannot read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::images::{self, is_downgrade};
use super::settings::Settings;
use crate::cluster::{Cluster, Resource};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::{NAMESPACE, OperatorResource};
use crate::k8s::{ContainerStatus, Pod};
use crate::ocm::api::{all_permitted, refusal};

pub(super) async fn refuse(cluster: &Cluster, settings: &Settings) -> Result<()> {
    // Most runs go forward, and need not look at any pod.
    if find(settings, &[]).is_none() {
        return Ok(());
    }
    match find(settings, &pods(cluster, settings).await?) {
        Some(finding) => Err(refusal(finding)),
        None => Ok(()),
    }
}

/// The pods of the operator and of its components.
async fn pods(cluster: &Cluster, settings: &Settings) -> Result<Vec<Value>> {
    let side = settings.side;
    let resource = cluster
        .get(&side.resource, None, settings.resource_name())
        .await?
        .unwrap_or_default();
    let mut deployments: Vec<_> = OperatorResource(&resource).deployments().collect();
    deployments.push((NAMESPACE, side.operator));

    let namespaces: BTreeSet<&str> = deployments
        .iter()
        .map(|(namespace, _)| *namespace)
        .collect();
    let mut pods = Vec::new();
    for namespace in namespaces {
        pods.extend(all_permitted(cluster, &Resource::PODS, Some(namespace)).await?);
    }
    pods.retain(|pod| {
        deployments.iter().any(|(namespace, name)| {
            pod.namespace() == Some(namespace) && pod.name().starts_with(name)
        })
    });
    Ok(pods)
}

/// What the pods show about each image.
#[derive(Default)]
struct Seen<'a> {
    started: Vec<&'a str>,
    unstarted: Vec<&'a str>,
    unpullable: Vec<&'a str>,
}

impl<'a> Seen<'a> {
    fn in_pods(pods: &'a [Value]) -> Self {
        let mut seen = Self::default();
        for pod in pods.iter().map(Pod) {
            for container in pod.app_containers() {
                let list = match pod.container_status(container.name()) {
                    Some(status) if has_run(status) => &mut seen.started,
                    Some(status) if cannot_pull(status) => &mut seen.unpullable,
                    _ => &mut seen.unstarted,
                };
                list.push(container.image());
            }
        }
        seen
    }

    /// No pod has started with the image's tag, and it cannot be pulled or another version still runs.
    fn never_ran(&self, image: &str) -> bool {
        let tag = images::tag(image);
        !has_tag(&self.started, tag)
            && (has_tag(&self.unpullable, tag)
                || (has_tag(&self.unstarted, tag) && !self.started.is_empty()))
    }

    /// The images of the same component that have run, in any registry.
    fn instead_of(&self, image: &str) -> Vec<&'a str> {
        let mut started = self.started.clone();
        started.retain(|other| component(other) == component(image));
        started
    }
}

fn has_tag(list: &[&str], tag: Option<&str>) -> bool {
    list.iter().any(|image| images::tag(image) == tag)
}

fn component(image: &str) -> Option<&str> {
    images::split(image).0.rsplit('/').next()
}

fn has_run(status: ContainerStatus<'_>) -> bool {
    status.running_since().is_some()
        || status.is_ready()
        || status.termination().is_some()
        || status.last_termination().is_some()
}

fn cannot_pull(status: ContainerStatus<'_>) -> bool {
    status.waiting().is_some_and(|waiting| {
        matches!(
            waiting.reason(),
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName"
        )
    })
}

fn find(settings: &Settings, pods: &[Value]) -> Option<Finding> {
    let seen = Seen::in_pods(pods);
    for (key, installed) in &settings.installed {
        let wanted = settings.image(key);
        let have_run = if seen.never_ran(installed) {
            seen.instead_of(installed)
        } else {
            vec![installed.as_str()]
        };
        if let Some(newer) = have_run.iter().find(|image| is_downgrade(image, &wanted)) {
            return Some(finding(newer, &wanted));
        }
    }
    None
}

fn finding(running: &str, wanted: &str) -> Finding {
    Finding::certain(
        FindingId::OcmDowngrade,
        "This would go back to an older version of OCM, which may not read what the newer one stored.",
    )
    .evidence(format!("runs now:  {running}"))
    .evidence(format!("asked for: {wanted}"))
    .fix("Choose a version that is not older with --bundle-version, or add --force.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ocm::operator::side::HUB;

    fn going(from: &str, to: &str) -> Settings {
        let manager = json!({"spec": {"workImagePullSpec": format!("mirror/work:{from}")}});
        let mut settings = Settings::new(&HUB, None, Some(&manager)).unwrap();
        settings.move_images(None, Some(to));
        settings
    }

    fn pod(tag: &str, state: &Value) -> Value {
        json!({
            "spec": {"containers": [{"name": "work", "image": format!("mirror/work:{tag}")}]},
            "status": {"containerStatuses": [{"name": "work", "state": state}]},
        })
    }

    #[test]
    fn only_a_version_that_has_run_is_one_to_go_back_from() {
        let running = json!({"running": {"startedAt": "2026-01-01T00:00:00Z"}});
        let unpullable = json!({"waiting": {"reason": "ImagePullBackOff"}});
        let stuck = [pod("v1.3.1", &running), pod("v1.9.9", &unpullable)];
        assert_eq!(find(&going("v1.9.9", "v1.3.1"), &stuck), None);
        assert_eq!(find(&going("v1.9.9", "v1.3.1"), &stuck[1..]), None);

        let half_way = [pod("v1.9.9", &running), pod("v1.9.9", &unpullable)];
        assert!(find(&going("v1.9.9", "v1.3.1"), &half_way).is_some());
        assert!(find(&going("v1.9.9", "v1.3.1"), &[]).is_some());

        let too_far = find(&going("v1.9.9", "v1.2.0"), &stuck).unwrap();
        insta::assert_snapshot!(crate::report::describe(&[too_far]));
    }
}
