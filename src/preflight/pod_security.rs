//! Whether Pod Security admission would let the pods in.
//!
//! The server judges where it could be shown a pod. Elsewhere, as in a namespace that does not exist yet, the
//! controls below stand in: those that have held unchanged for every version of the standards that is still in use.

use serde_json::Value;

use super::workload::Workload;
use super::{Check, CheckContext, Outcome};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::pod;
use crate::manifest::Json;
use crate::text;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const BASELINE_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const UNRESTRICTED_VOLUMES: &str = "nfs iscsi fc rbd cephfs glusterfs flexVolume gitRepo cinder azureFile azureDisk \
    awsElasticBlockStore gcePersistentDisk vsphereVolume portworxVolume";

pub(super) async fn check(inspection: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut findings = Vec::new();
    for workload in workloads
        .iter()
        .filter(|workload| workload.starts_pods && !workload.is_admitted)
    {
        let answer = workload
            .refusal
            .as_ref()
            .map_or("", |refusal| &refusal.message);
        if let Some((_, verdict)) = answer.split_once("violates PodSecurity \"") {
            let (policy, broken) = verdict.split_once("\": ").unwrap_or((verdict, ""));
            let level = policy.split(':').next().unwrap_or(policy);
            findings.push(workload.report(refusal(inspection, workload, level, broken), "", None));
            continue;
        }
        // Quota is asked last, so a pod that got that far has passed.
        if answer.contains(" quota: ") {
            continue;
        }
        match inspection.namespace_labels(workload.namespace).await {
            Ok(labels) => findings.extend(judge(inspection, workload, &labels)),
            Err(reason) => findings.push(Check::POD_SECURITY.not_run(reason)),
        }
    }
    Ok(findings)
}

fn judge(
    inspection: &CheckContext<'_>,
    workload: &Workload<'_>,
    labels: &Value,
) -> Option<Finding> {
    let level = labels
        .get(ENFORCE)?
        .as_str()
        .filter(|level| matches!(*level, "baseline" | "restricted"))?;
    let mut broken = beyond_baseline(&workload.pod);
    // A webhook may add the settings that `restricted` asks for; none takes a host path away.
    let mut doubt = workload.mutation_doubt().filter(|_| broken.is_empty());
    if level == "restricted" {
        broken.extend(beyond_restricted(&workload.pod));
    }
    if !workload.pod.text("spec.runtimeClassName").is_empty() {
        doubt = Some("The cluster may exempt its runtime class.");
    }
    (!broken.is_empty()).then(|| {
        workload.report(
            refusal(inspection, workload, level, &broken.join(", ")),
            "",
            doubt,
        )
    })
}

fn refusal(
    inspection: &CheckContext<'_>,
    workload: &Workload<'_>,
    level: &str,
    broken: &str,
) -> Finding {
    let namespace = workload.namespace;
    let needed = if level == "restricted" && beyond_baseline(&workload.pod).is_empty() {
        "baseline"
    } else {
        "privileged"
    };
    let own = inspection
        .shipped
        .get(&Resource::NAMESPACES, None, namespace);
    let relabel = match own
        .filter(|item| item.object.value.label(ENFORCE).is_some() || item.live.is_none())
    {
        Some(item) => format!(" set {ENFORCE}: {needed} at {}.", item.object.origin),
        None => format!(
            "\n  kubectl label namespace {} {ENFORCE}={needed} --overwrite",
            text::shell(namespace)
        ),
    };
    Finding::certain(
        "pod-security",
        format!("The namespace {namespace} enforces the Pod Security level {level}, which the pod breaks."),
    )
    .evidence(broken)
    .fix(format!("Change the pod or, if it is to be trusted with that:{relabel}"))
}

fn names(rules: impl IntoIterator<Item = (bool, &'static str)>) -> Vec<&'static str> {
    rules
        .into_iter()
        .filter(|(is_broken, _)| *is_broken)
        .map(|(_, name)| name)
        .collect()
}

fn beyond_baseline(pod: &Value) -> Vec<&'static str> {
    let any = |test: fn(&Value) -> bool| pod::containers(pod).any(test);
    let is_unconfined = |holder: &Value| {
        ["seccompProfile", "appArmorProfile"]
            .iter()
            .any(|profile| holder.at("securityContext").at(profile).text("type") == "Unconfined")
    };
    let adds_more = |container: &Value| {
        container
            .texts("securityContext.capabilities.add")
            .any(|added| !BASELINE_CAPABILITIES.split(' ').any(|known| known == added))
    };
    names([
        (pod.is_true("spec.hostNetwork"), "hostNetwork"),
        (pod.is_true("spec.hostPID"), "hostPID"),
        (pod.is_true("spec.hostIPC"), "hostIPC"),
        (
            pod.items("spec.volumes")
                .iter()
                .any(|volume| volume.at("hostPath").is_object()),
            "hostPath volumes",
        ),
        (
            any(|container| container.is_true("securityContext.privileged")),
            "privileged containers",
        ),
        (
            any(|container| {
                container
                    .items("ports")
                    .iter()
                    .any(|port| port.int("hostPort").is_some_and(|port| port != 0))
            }),
            "hostPort",
        ),
        (any(adds_more), "added capabilities"),
        (
            is_unconfined(pod.at("spec")) || any(is_unconfined),
            "an Unconfined profile",
        ),
    ])
}

fn beyond_restricted(pod: &Value) -> Vec<&'static str> {
    let shared = pod.at("spec.securityContext");
    let contexts = || pod::containers(pod).map(|container| container.at("securityContext"));
    let effective = |path: &'static str| {
        contexts().map(move |own| {
            if own.at(path).is_null() {
                shared.at(path)
            } else {
                own.at(path)
            }
        })
    };
    let is_linux = pod.text("spec.os.name") != "windows";
    let is_root_mapped = pod.at("spec.hostUsers") == false;
    let keeps_capabilities = |own: &Value| {
        !own.texts("capabilities.drop")
            .any(|dropped| dropped == "ALL")
            || own
                .texts("capabilities.add")
                .any(|added| added != "NET_BIND_SERVICE")
    };
    let is_unrestricted = |volume: &Value| {
        UNRESTRICTED_VOLUMES
            .split(' ')
            .any(|source| volume.at(source).is_object())
    };
    names([
        (
            is_linux && contexts().any(|own| own.at("allowPrivilegeEscalation") != false),
            "allowPrivilegeEscalation is not false",
        ),
        (
            is_linux && contexts().any(keeps_capabilities),
            "capabilities are not all dropped",
        ),
        (
            !is_root_mapped && effective("runAsNonRoot").any(|value| value != true),
            "runAsNonRoot is not true",
        ),
        (
            !is_root_mapped && effective("runAsUser").any(|user| user == 0),
            "runAsUser is 0",
        ),
        (
            is_linux && effective("seccompProfile.type").any(Value::is_null),
            "seccompProfile is not set",
        ),
        (
            pod.items("spec.volumes").iter().any(is_unrestricted),
            "a restricted volume type",
        ),
    ])
}
