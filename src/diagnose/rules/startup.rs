//! Why a scheduled pod's containers do not start: Secrets and keys, mounts, the sandbox, the program itself.

use serde_json::Value;

use super::container::{Container, Reference, references};
use super::{between, crash, created, image, near_miss, place};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::{Lookup, RuleContext, last_seen, times};
use crate::diagnose::log::has_any;
use crate::manifest::Json;
use crate::text;

/// Kinds that make a Secret, and the field that names it.
const SECRET_MAKERS: [(&str, &str, &str); 3] = [
    ("cert-manager.io", "Certificate", "spec.secretName"),
    ("external-secrets.io", "ExternalSecret", "spec.target.name"),
    ("bitnami.com", "SealedSecret", "metadata.name"),
];

pub(super) fn of_container(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Vec<Cause> {
    let (reason, message) = (
        container.waiting_reason(),
        container.status.text("state.waiting.message"),
    );
    if let Some(causes) = lacking_reference(inquiry, container.pod, message) {
        return causes;
    }
    if message.contains("failed to sync") && !inquiry.is_overdue(created(container.pod), 30) {
        return Vec::new();
    }
    if reason == "PostStartHookError" {
        return Vec::from_iter(crash::failed_hook(inquiry, container));
    }
    vec![cannot_start(
        inquiry,
        container,
        if message.is_empty() { reason } else { message },
        true,
    )]
}

/// The runtime's refusal to create or start a container. `is_fresh` if it refused during this wait.
pub(super) fn cannot_start(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    message: &str,
    is_fresh: bool,
) -> Cause {
    let lower = message.to_lowercase();
    let (title, image) = (container.title(), container.spec.text("image"));
    let gist = [
        "unable to start container process: ",
        "container process caused: ",
        "runc create failed: ",
        "desc = ",
    ]
    .into_iter()
    .find_map(|mark| Some(message.split_once(mark)?.1))
    .unwrap_or(message)
    .trim_end_matches(": unknown");
    let gist = gist.split(" (pod: ").next().unwrap_or(gist);
    let program = between(message, "exec: \"", "\"")
        .or(between(message, "`", "`"))
        .or(between(message, "exec ", ":"));
    let program = program
        .or(container.spec.texts("command").next())
        .unwrap_or("its program");
    // What lies in a volume may yet be put there.
    let is_mounted = container
        .spec
        .items("volumeMounts")
        .iter()
        .any(|mount| program.starts_with(mount.text("mountPath")));
    let as_written = |why: String, fix: &str| {
        Cause::new("cannot-start", format!("{title} cannot start: {why}."))
            .certain_if(is_fresh)
            .fix(fix)
    };
    let is_exec = has_any(
        &lower,
        "exec: |exec /|exec ./|executable file|exec container process|exec user process",
    );
    let cause = if lower.contains("exec format error") {
        let mut cause = image::wrong_architecture(
            inquiry,
            container,
            "holds a program that this node cannot run (exec format error)",
        );
        cause = cause.or_also(format!("If {program} is a script, it lacks its #! line."));
        cause.certain_if(is_fresh && !is_mounted)
    } else if has_any(&lower, "oom-killed|memory limit too low") {
        crash::out_of_memory(container, true)
    } else if has_any(&lower, "runasnonroot|non-root policy") {
        let why = match between(message, "non-numeric user (", ")") {
            Some(user) => {
                format!("runAsNonRoot is set, and the image's user {user} is a name, not a number")
            }
            None => "runAsNonRoot is set, and it would run as root".to_owned(),
        };
        as_written(
            why,
            "Set securityContext.runAsUser to a number other than 0, or use an image that runs as such a user.",
        )
    } else if is_exec && lower.contains("permission denied") {
        as_written(format!("{program} is not executable"), "Correct the command, or make the file executable for the container's user (in a volume, with defaultMode: 0755).")
            .certain_if(is_fresh && !is_mounted)
    } else if is_exec && has_any(&lower, "no such file|not found|is a directory") {
        let fix = match has_any(&lower, "stat |$path|executable file|is a directory") {
            true if program.contains(' ') => {
                "Give the program and each argument as separate items of command."
            }
            true if program.starts_with('-') => "Flags belong in args, not in command.",
            true => "Correct the container's command, or use an image that holds this program.",
            false => {
                "If the file is there, what it needs is not: its #! interpreter (look for Windows line endings), or the C library it was linked with."
            }
        };
        as_written(
            format!("the program {program} is not found in image {image}"),
            fix,
        )
        .certain_if(is_fresh && !is_mounted)
    } else if has_any(&lower, "no command specified") {
        as_written(
            format!("image {image} has no entrypoint, and the container has no command"),
            "Set the container's command.",
        )
    } else {
        let is_written = has_any(
            &lower,
            "not a directory|unable to find user|no users found|invalid capability|unknown capability|chdir to cwd",
        );
        let fix = if lower.contains("mount") {
            "Check the container's volumeMounts: a file cannot be mounted on a folder, nor a folder on a file, and a subPath must exist."
        } else if has_any(&lower, "seccomp|apparmor|selinux|capabilit|sysctl|user") {
            "Correct the securityContext, or prepare the node for it."
        } else {
            "Correct what the message names, in the container or on its node."
        };
        Cause::new(
            "cannot-start",
            format!("{title} cannot start: {}", summary(gist)),
        )
        .certain_if(is_written && is_fresh)
        .fix(fix)
    };
    cause.quoting("runtime", gist)
}

/// A Secret, ConfigMap or key that the kubelet's message names. `Some` but empty if it has arrived since.
fn lacking_reference(inquiry: &RuleContext<'_>, pod: &Value, message: &str) -> Option<Vec<Cause>> {
    if !has_any(message, "not found|couldn't find key|non-existent") {
        return None;
    }
    let volume = between(message, "for volume \"", "\"").map(|name| format!("volume {name}"));
    let is_named = |reference: &Reference<'_>| {
        let is_quoted = message.contains(&format!("\"{}\"", reference.name))
            || message.ends_with(&format!("/{}", reference.name));
        !reference.is_optional
            && volume
                .as_ref()
                .map_or(is_quoted, |volume| *volume == reference.user)
    };
    let mut all = references(pod);
    // The kubelet stops at the first that it misses. The others are looked at too, to save a second run.
    all.sort_by_key(|reference| !is_named(reference));
    all.first().filter(|first| is_named(first))?;
    let mut causes: Vec<Cause> = Vec::new();
    for reference in all
        .iter()
        .filter(|reference| !reference.is_optional && reference.name != "kube-root-ca.crt")
        .take(12)
    {
        let (kind, name) = (&reference.resource.kind, reference.name);
        let found = match inquiry.object(&reference.resource, pod.namespace(), name) {
            Lookup::Found(object) => Vec::from_iter(lacking_key(object, reference)),
            Lookup::Unknown if !is_named(reference) => Vec::new(),
            Lookup::Unknown if !message.contains("not found") => {
                let cause = Cause::new(
                    "key-missing",
                    format!("{kind}/{name} lacks a key that the pod needs."),
                );
                vec![
                    cause
                        .quoting("kubelet", message)
                        .fix("Add the key, or correct its name in the pod."),
                ]
            }
            _ => absent(
                inquiry,
                &reference.resource,
                pod.namespace(),
                name,
                &reference.keys,
            )
            .into_iter()
            .map(|cause| {
                if cause.finding.id == "config-missing" {
                    cause.fact(format!("{} needs it", reference.user))
                } else {
                    cause
                }
            })
            .collect(),
        };
        for cause in found {
            if causes.len() < 2
                && causes
                    .iter()
                    .all(|known| known.finding.cause != cause.finding.cause)
            {
                causes.push(cause);
            }
        }
    }
    Some(causes)
}

fn lacking_key(object: &Value, reference: &Reference<'_>) -> Option<Cause> {
    let present: Vec<&str> = object
        .entries("data")
        .chain(object.entries("binaryData"))
        .map(|(key, _)| key.as_str())
        .collect();
    let key = reference.keys.iter().find(|key| !present.contains(key))?;
    let fix = match text::closest(key, present.iter().copied()) {
        Some(near) => format!(
            "It has {near}, which may be the one: use that name in the pod, or rename the key."
        ),
        None => format!(
            "Add the key to {}/{}, or correct its name in the pod.",
            object.kind(),
            object.name()
        ),
    };
    let keys = if present.is_empty() {
        "It has no keys.".to_owned()
    } else {
        format!("Its keys: {}.", text::list(&present, 8))
    };
    let sentence = format!(
        "{}/{}{} has no key {key}.",
        object.kind(),
        object.name(),
        place(object.namespace())
    );
    Some(
        Cause::new("key-missing", sentence)
            .fact(format!("{} needs it", reference.user))
            .remark(keys)
            .fix(fix),
    )
}

/// A Secret or ConfigMap that is not there; or, if something is meant to make it, why that has not.
pub(super) fn absent(
    inquiry: &RuleContext<'_>,
    resource: &Resource,
    namespace: Option<&str>,
    name: &str,
    keys: &[&str],
) -> Vec<Cause> {
    let kind = &resource.kind;
    let cause = Cause::new(
        "config-missing",
        format!("{kind}/{name} does not exist{}.", place(namespace)),
    );
    let maker = SECRET_MAKERS
        .iter()
        .filter(|_| *resource == Resource::SECRETS)
        .find_map(|(group, kind, field)| {
            let makers = inquiry.all(inquiry.kinds()?.preferred(group, kind)?, namespace);
            makers
                .into_iter()
                .find(|maker| maker.at(field).as_str().unwrap_or(maker.name()) == name)
        });
    if let Some(maker) = maker {
        let how = format!(
            "needs Secret/{name}, which {}/{} makes",
            maker.kind(),
            maker.name()
        );
        let causes: Vec<_> = super::explain(inquiry, maker)
            .into_iter()
            .map(|cause| cause.holding_up(&how))
            .collect();
        let key = crate::manifest::ObjectKey::of(maker);
        let fix = format!(
            "{key} should make it. See why it has not:{}",
            crate::diagnose::cause::kubectl_on("describe", &key)
        );
        return if causes.is_empty() && inquiry.is_overdue(created(maker), 15) {
            vec![cause.fix(fix)]
        } else {
            causes
        };
    }
    let literals: Vec<String> = keys
        .iter()
        .map(|key| format!("--from-literal={key}=VALUE"))
        .collect();
    let is_tls =
        *resource == Resource::SECRETS && (has_any(name, "tls|cert") || keys.contains(&"tls.crt"));
    let mut words = match &**kind {
        "Secret" if is_tls => vec!["create", "secret", "tls", name, "--cert=FILE", "--key=FILE"],
        "Secret" => vec!["create", "secret", "generic", name],
        _ => vec!["create", "configmap", name],
    };
    if !is_tls {
        words.extend(
            literals
                .iter()
                .map(String::as_str)
                .chain(keys.is_empty().then_some("--from-file=FILE")),
        );
    }
    let elsewhere = inquiry.scope.keys().find(|key| {
        key.kind == **kind && key.name == name && key.namespace.as_deref() != namespace
    });
    let elsewhere = elsewhere.map(|key| {
        format!(
            "The install has one{}, but a pod reads only from its own namespace.",
            place(key.namespace.as_deref())
        )
    });
    let near = near_miss(name, &inquiry.all(resource, namespace))
        .map(|near| format!("There is one named {near}."));
    let or_issue = if is_tls && name.contains("webhook") {
        "\nA webhook's certificate usually comes from cert-manager."
    } else {
        ""
    };
    vec![cause.remarks(elsewhere).remarks(near).fix(format!(
        "Correct the name, or create it:{}{or_issue}",
        kubectl(namespace, &words)
    ))]
}

/// Before any container: volumes, then the sandbox and its network. Only events tell of these.
pub(super) fn of_sandbox(inquiry: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    const REASONS: [&str; 6] = [
        "FailedMount",
        "FailedAttachVolume",
        "FailedMapVolume",
        "FailedCreatePodSandBox",
        "NetworkNotReady",
        "FailedPrepareDynamicResources",
    ];
    if pod.condition_is("PodReadyToStartContainers", "True") {
        return Vec::new();
    }
    let mut events: Vec<&Value> = inquiry
        .warnings(pod)
        .into_iter()
        .filter(|event| REASONS.contains(&event.text("reason")))
        .collect();
    // A time-out only repeats what another event says better.
    events.sort_by_key(|event| event.text("message").contains("timed out waiting"));
    for event in events
        .into_iter()
        .filter(|event| inquiry.age(last_seen(event)) < 400)
    {
        let message = event.text("message");
        let causes = lacking_reference(inquiry, pod, message).unwrap_or_else(|| {
            let is_hiccup = has_any(
                message,
                "timed out waiting|not registered|failed to sync|Multi-Attach",
            ) || !event.text("reason").contains("Mount");
            let lasts = if is_hiccup {
                times(event) >= 3 || inquiry.is_overdue(created(pod), 10)
            } else {
                true
            };
            Vec::from_iter(lasts.then(|| of_event(pod, event)))
        });
        if !causes.is_empty() {
            return causes;
        }
    }
    Vec::new()
}

fn of_event(pod: &Value, event: &Value) -> Cause {
    let (message, node) = (event.text("message"), pod.text("spec.nodeName"));
    let lower = message.to_lowercase();
    let volume = between(message, "volume \"", "\"").unwrap_or("of the pod");
    let detail = ["\" : ", "\": ", "desc = "]
        .into_iter()
        .find_map(|mark| Some(message.split_once(mark)?.1))
        .unwrap_or(message);
    let mount = |why: String, fix: String| {
        Cause::new(
            "mount-failed",
            format!("Volume {volume} cannot be mounted: {why}"),
        )
        .fix(fix)
    };
    let cause = if lower.contains("multi-attach") {
        mount(
            "it is still attached to another node.".into(),
            "Stop the pod that uses it there. A Deployment with such a volume needs strategy: Recreate.".into(),
        )
    } else if lower.contains("hostpath") {
        mount(
            summary(detail),
            format!(
                "Create that path on node {node}, or correct the volume's path or type (DirectoryOrCreate makes a folder)."
            ),
        )
    } else if let Some(driver) = between(message, "driver name ", " not found") {
        mount(
            format!("the CSI driver {driver} is not on the node."),
            format!("Install the driver, or see why it does not run on node {node}."),
        )
    } else if !event.text("reason").contains("SandBox") && event.text("reason") != "NetworkNotReady"
    {
        mount(
            summary(detail),
            format!("Check the volume's settings, and that node {node} can reach its storage."),
        )
    } else if has_any(&lower, "oom-killed|memory limit too low") {
        Cause::new("out-of-memory", "The pod's memory limit is too low even to start it (OOM-killed).")
            .fix("Raise resources.limits.memory. Note that 128m is a fraction of a byte; 128Mi is meant.")
    } else if has_any(
        &lower,
        "no ip addresses|assign an ip|allocate for range|no available ip|range is full",
    ) {
        Cause::new("pod-network", "The node has no pod IP address left.")
            .fix("Enlarge the pod address range, or free addresses by removing pods.")
    } else if has_any(&lower, "cni|network|multus") {
        Cause::new(
            "pod-network",
            "The network plugin (CNI) cannot set up the pod's network.",
        )
        .fix(format!(
            "See whether the plugin runs on that node:{}",
            kubectl(
                None,
                &[
                    "get",
                    "pods",
                    "--all-namespaces",
                    "--field-selector",
                    &format!("spec.nodeName={node}")
                ]
            )
        ))
    } else if has_any(&lower, "no runtime for|runtimehandler|runtime handler") {
        Cause::new(
            "sandbox-failed",
            format!(
                "The node's container runtime lacks the handler of RuntimeClass/{}.",
                pod.text("spec.runtimeClassName")
            ),
        )
        .fix("Install that runtime on the node, or remove spec.runtimeClassName.")
    } else {
        Cause::new(
            "sandbox-failed",
            "The node cannot create the pod's sandbox.",
        )
        .fix(format!(
            "Correct what the message names, in the pod or on node {node}."
        ))
    };
    cause.quoting("kubelet", detail)
}
