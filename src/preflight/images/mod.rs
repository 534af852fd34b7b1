//! Whether each image exists, and for the processors of the nodes that may run it. Only a definite answer counts.

mod registry;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::workload::Workload;
use super::{AT_ONCE, Check, CheckContext, Outcome, nodes};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::scheduling::{Load, Needs};
use crate::manifest::Json;
use crate::text;
use registry::{Answer, Image, Login, Registries};

/// For all images together, so that a network which swallows requests costs this once.
const TIME_LIMIT: Duration = Duration::from_secs(4);

/// One container's use of an image.
struct Use<'a> {
    workload: &'a Workload<'a>,
    field: String,
}

pub(super) async fn check(inspection: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut uses: BTreeMap<(Image, Vec<Login>), Vec<Use>> = BTreeMap::new();
    for workload in workloads.iter().filter(|workload| workload.starts_pods) {
        let configs = pull_secrets(inspection, workload).await;
        for list in ["initContainers", "containers"] {
            let containers = workload.pod.at("spec").items(list).iter().enumerate();
            for (index, container) in
                containers.filter(|(_, container)| container.text("imagePullPolicy") != "Never")
            {
                let Some(image) = Image::parse(container.text("image")) else {
                    continue;
                };
                let logins = configs
                    .iter()
                    .flat_map(|config| logins_for(config, &image))
                    .collect();
                uses.entry((image, logins)).or_default().push(Use {
                    workload,
                    field: format!("{list}[{index}].image"),
                });
            }
        }
    }
    if uses.is_empty() {
        return Ok(Vec::new());
    }
    let (registries, deadline) = (
        Registries::default(),
        inspection.cluster.deadline().within(TIME_LIMIT),
    );
    let asked = uses
        .keys()
        .map(|(image, logins)| deadline.run(registries.ask(image, logins)));
    let answers: Vec<_> = stream::iter(asked).buffered(AT_ONCE).collect().await;

    let (mut findings, mut unknown) = (Vec::new(), BTreeMap::<String, BTreeSet<&str>>::new());
    for (((image, _), uses), answer) in uses.iter().zip(answers) {
        match answer.unwrap_or_else(|| Answer::Unknown("no answer in time".into())) {
            Answer::Unknown(reason) => drop(unknown.entry(reason).or_default().insert(&image.host)),
            Answer::Missing => findings.extend(
                uses.iter()
                    .map(|used| used.workload.report(missing(image), &used.field, None)),
            ),
            Answer::Platforms(offered) => {
                for used in uses {
                    findings.extend(architecture(inspection, image, &offered, used).await);
                }
            }
        }
    }
    findings.extend(
        unknown
            .into_iter()
            .map(|(reason, hosts)| Check::IMAGES.not_run_for(text::list(hosts, 3), reason)),
    );
    Ok(findings)
}

fn missing(image: &Image) -> Finding {
    Finding::may_heal(
        "image-missing",
        format!(
            "The registry {} has no image {}.",
            image.host, image.written
        ),
    )
    .fix("Check the name and the tag, unless the nodes get it from a mirror or have it already.")
}

async fn architecture(
    inspection: &CheckContext<'_>,
    image: &Image,
    offered: &BTreeSet<String>,
    used: &Use<'_>,
) -> Option<Finding> {
    let all = match inspection.facts.nodes().await {
        Ok(all) => all,
        Err(reason) => return Some(Check::IMAGES.not_run_for("architectures", reason)),
    };
    let (needs, empty) = (Needs::of(&used.workload.pod), Load::default());
    let is_open = |node: &&Value| {
        needs
            .obstacles(node, &empty)
            .iter()
            .all(|obstacle| !obstacle.is_placement() || obstacle.is_transient())
    };
    let processor = |node: &Value| {
        node.label("kubernetes.io/arch")
            .unwrap_or(node.text("status.nodeInfo.architecture"))
            .to_owned()
    };
    let runs = |processor: &str| {
        let older = if processor == "arm64" {
            "arm"
        } else if processor == "amd64" {
            "386"
        } else {
            processor
        };
        processor.is_empty() || offered.contains(processor) || offered.contains(older)
    };
    let (able, unable): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(is_open)
        .partition(|node| runs(&processor(node)));
    let example = offered.first().filter(|_| !unable.is_empty())?;
    let emulates = |node: &&Value| {
        ["linuxkit", "orbstack", "WSL"]
            .iter()
            .any(|desktop| node.text("status.nodeInfo.kernelVersion").contains(desktop))
    };
    let doubt = if unable.iter().all(emulates) {
        Some("A cluster on a desktop often emulates other processors.")
    } else if used.workload.kind() == "DaemonSet" {
        None
    } else if able.is_empty() {
        nodes::may_grow(inspection, &all).await
    } else {
        Some("Other nodes can run it, but the scheduler does not know that.")
    };
    let lacking = text::list(
        unable
            .iter()
            .map(|node| processor(node))
            .collect::<BTreeSet<_>>(),
        3,
    );
    let cause = format!(
        "The image {} is not built for the architecture {lacking}.",
        image.written
    );
    let finding = Finding::certain("image-architecture", cause)
        .evidence(format!("It is for {}; the pod may run on {}.", text::list(offered, 6), text::list(unable.iter().map(|node| node.name()), 3)))
        .fix(format!("Use an image for {lacking}, or keep the pod to other nodes with the node selector kubernetes.io/arch: {example}."));
    Some(used.workload.report(finding, &used.field, doubt))
}

/// An object as the stack has it, or else as the cluster does.
async fn at_hand(
    inspection: &CheckContext<'_>,
    resource: &Resource,
    namespace: &str,
    name: &str,
) -> Option<Value> {
    match inspection.shipped.get(resource, Some(namespace), name) {
        Some(item) => Some(item.object.value.clone()),
        None if inspection.shipped.is_new_namespace(namespace) => None,
        None => inspection
            .facts
            .get(resource, Some(namespace), name)
            .await
            .ok()?
            .as_deref()
            .cloned(),
    }
}

/// The Docker configurations that the kubelet would pull with: the pod's own, or else its account's.
async fn pull_secrets(inspection: &CheckContext<'_>, workload: &Workload<'_>) -> Vec<Value> {
    let written = workload.written();
    let account = Some(written.text("serviceAccountName"))
        .filter(|name| !name.is_empty())
        .unwrap_or("default");
    let holder = match written.items("imagePullSecrets") {
        [] => at_hand(
            inspection,
            &Resource::SERVICE_ACCOUNTS,
            workload.namespace,
            account,
        )
        .await
        .unwrap_or_default(),
        _ => written.clone(),
    };
    let mut configs = Vec::new();
    for reference in holder.items("imagePullSecrets") {
        let secret = at_hand(
            inspection,
            &Resource::SECRETS,
            workload.namespace,
            reference.text("name"),
        )
        .await
        .unwrap_or_default();
        let config = |key: &str| -> Option<Value> {
            match secret.at("stringData").get(key).and_then(Value::as_str) {
                Some(plain) => serde_json::from_str(plain).ok(),
                None => serde_json::from_slice(
                    &BASE64_STANDARD
                        .decode(secret.at("data").get(key)?.as_str()?)
                        .ok()?,
                )
                .ok(),
            }
        };
        configs.extend(
            config(".dockerconfigjson")
                .and_then(|mut config| config.remove("auths"))
                .or_else(|| config(".dockercfg")),
        );
    }
    configs
}

/// The entries of one configuration that are for this image, and for no other host.
fn logins_for(auths: &Value, image: &Image) -> Vec<Login> {
    let covers = |key: &str| {
        let key = key
            .trim_start_matches("https://")
            .trim_start_matches("http://");
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") {
            "docker.io"
        } else {
            host
        };
        let is_host = host == image.host
            || host.strip_prefix("*.").is_some_and(|domain| {
                image
                    .host
                    .split_once('.')
                    .is_some_and(|(_, own)| own == domain)
            });
        is_host
            && (matches!(path.trim_end_matches('/'), "v1" | "v2")
                || image.repository.starts_with(path))
    };
    let login = |entry: &Value| {
        let joined = String::from_utf8(
            BASE64_STANDARD
                .decode(entry.text("auth"))
                .unwrap_or_default(),
        )
        .unwrap_or_default();
        let (user, password) = joined
            .split_once(':')
            .unwrap_or((entry.text("username"), entry.text("password")));
        (!password.is_empty()).then(|| Login {
            user: user.into(),
            password: password.into(),
        })
    };
    auths
        .entries("")
        .filter(|(key, _)| covers(key))
        .filter_map(|(_, entry)| login(entry))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let matches = |key: &str, image: &str| {
            !logins_for(
                &json!({key: {"username": "a", "password": "b"}}),
                &Image::parse(image).unwrap(),
            )
            .is_empty()
        };
        assert!(matches("https://index.docker.io/v1/", "nginx"));
        assert!(matches("*.example.org", "eu.example.org/app:1"));
        assert!(matches("example.org/team", "example.org/team/app"));
        assert!(!matches("example.org/team", "example.org/other/app"));
        assert!(!matches("example.org", "example.org.example.net/app"));
        assert!(!matches("example.org", "example.org:5000/app"));
    }
}
