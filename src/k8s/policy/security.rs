//! The Pod Security Standards: the controls that are the same in every version still in use.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::{Container, Pod};

/// The label by which a namespace chooses its level.
pub(crate) const ENFORCE_LABEL: &str = "pod-security.kubernetes.io/enforce";

const BASELINE_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Volume types that `baseline` allows and `restricted` does not.
const BASELINE_ONLY_VOLUMES: &[&str] = &[
    "awsElasticBlockStore",
    "azureDisk",
    "azureFile",
    "cephfs",
    "cinder",
    "fc",
    "flexVolume",
    "gcePersistentDisk",
    "gitRepo",
    "glusterfs",
    "iscsi",
    "nfs",
    "portworxVolume",
    "rbd",
    "vsphereVolume",
];

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SecurityLevel {
    Privileged,
    Baseline,
    Restricted,
}

impl SecurityLevel {
    pub fn named(name: &str) -> Self {
        match name {
            "baseline" => Self::Baseline,
            "restricted" => Self::Restricted,
            _ => Self::Privileged,
        }
    }

    /// The level that a namespace with these labels enforces.
    pub fn enforced_by(labels: &Value) -> Self {
        let name = labels.get(ENFORCE_LABEL).and_then(Value::as_str);
        Self::named(name.unwrap_or_default())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

/// What a pod does that a level forbids, in words, and how to tell that it does.
type Control = (&'static str, fn(Pod<'_>) -> bool);

const BASELINE: &[Control] = &[
    ("hostNetwork", |pod| pod.uses_host_network()),
    ("hostPID", |pod| pod.0.is_true("spec.hostPID")),
    ("hostIPC", |pod| pod.0.is_true("spec.hostIPC")),
    ("hostPath volumes", |pod| has_volume(pod, &["hostPath"])),
    ("privileged containers", is_privileged),
    ("hostPort", has_host_port),
    ("added capabilities", adds_capabilities),
    ("an Unconfined profile", is_unconfined),
];

const RESTRICTED: &[Control] = &[
    ("allowPrivilegeEscalation is not false", may_escalate),
    ("capabilities are not all dropped", keeps_capabilities),
    ("runAsNonRoot is not true", may_run_as_root),
    ("runAsUser is 0", runs_as_root),
    ("seccompProfile is not set", lacks_seccomp),
    ("a restricted volume type", |pod| {
        has_volume(pod, BASELINE_ONLY_VOLUMES)
    }),
];

/// What the pod does that `baseline` forbids.
pub(crate) fn beyond_baseline(pod: Pod<'_>) -> Vec<&'static str> {
    broken(BASELINE, pod)
}

/// What the pod does that only `restricted` forbids.
pub(crate) fn beyond_restricted(pod: Pod<'_>) -> Vec<&'static str> {
    broken(RESTRICTED, pod)
}

fn broken(controls: &[Control], pod: Pod<'_>) -> Vec<&'static str> {
    let broken = controls.iter().filter(|(_, is_broken)| is_broken(pod));
    broken.map(|(words, _)| *words).collect()
}

fn container_contexts(pod: Pod<'_>) -> impl Iterator<Item = &Value> {
    pod.containers().map(Container::security_context)
}

/// A setting as it holds for each container: its own, or else the pod's.
fn effective<'a>(pod: Pod<'a>, path: &'static str) -> impl Iterator<Item = &'a Value> {
    container_contexts(pod).map(move |own| match own.at(path) {
        Value::Null => pod.security_context().at(path),
        value => value,
    })
}

fn is_linux(pod: Pod<'_>) -> bool {
    pod.0.text("spec.os.name") != "windows"
}

/// In a user namespace of its own, root is not the host's.
fn uses_host_users(pod: Pod<'_>) -> bool {
    pod.0.at("spec.hostUsers") != false
}

fn has_volume(pod: Pod<'_>, types: &[&str]) -> bool {
    let mut volumes = pod.volumes().iter();
    volumes.any(|volume| types.iter().any(|source| volume.at(source).is_object()))
}

fn is_privileged(pod: Pod<'_>) -> bool {
    container_contexts(pod).any(|context| context.is_true("privileged"))
}

fn has_host_port(pod: Pod<'_>) -> bool {
    let mut ports = pod.containers().flat_map(Container::ports);
    ports.any(|port| port.host_port().is_some_and(|number| number != 0))
}

fn added_capabilities(pod: Pod<'_>) -> impl Iterator<Item = &str> {
    container_contexts(pod).flat_map(|context| context.texts("capabilities.add"))
}

fn adds_capabilities(pod: Pod<'_>) -> bool {
    added_capabilities(pod).any(|added| !BASELINE_CAPABILITIES.contains(&added))
}

fn is_unconfined(pod: Pod<'_>) -> bool {
    let mut contexts = container_contexts(pod).chain([pod.security_context()]);
    contexts.any(|context| {
        context.text("seccompProfile.type") == "Unconfined"
            || context.text("appArmorProfile.type") == "Unconfined"
    })
}

fn may_escalate(pod: Pod<'_>) -> bool {
    is_linux(pod)
        && container_contexts(pod).any(|context| context.at("allowPrivilegeEscalation") != false)
}

fn keeps_capabilities(pod: Pod<'_>) -> bool {
    let drops_all = container_contexts(pod)
        .all(|context| context.texts("capabilities.drop").any(|name| name == "ALL"));
    let adds_some = added_capabilities(pod).any(|added| added != "NET_BIND_SERVICE");
    is_linux(pod) && (!drops_all || adds_some)
}

fn may_run_as_root(pod: Pod<'_>) -> bool {
    uses_host_users(pod) && effective(pod, "runAsNonRoot").any(|value| value != true)
}

fn runs_as_root(pod: Pod<'_>) -> bool {
    uses_host_users(pod) && effective(pod, "runAsUser").any(|user| user == 0)
}

fn lacks_seccomp(pod: Pod<'_>) -> bool {
    is_linux(pod) && effective(pod, "seccompProfile.type").any(Value::is_null)
}
