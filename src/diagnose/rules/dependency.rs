//! A container that waits for something else, or dies for want of it: the cause is over there.

use serde_json::Value;

use super::container::Container;
use super::{between, children, clue, names_in, near_miss, place, service};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, has_any, is_about_connecting};
use crate::k8s::selector;
use crate::manifest::{Json, ObjectKey};

const POLICIES: Resource = Resource::namespaced(
    "networking.k8s.io",
    "v1",
    "NetworkPolicy",
    "networkpolicies",
);

/// An init container, or a Job's, that should have ended by now.
pub(super) fn of_unfinished(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Vec<Cause> {
    let since = container.running_since();
    let must_finish = container.is_init || container.pod.text("spec.restartPolicy") != "Always";
    if !must_finish || since.is_none() || !inquiry.is_overdue(since, 2) {
        return Vec::new();
    }
    let log = container.running_log(inquiry);
    if let Some(causes) = clue::first_confirmed(
        inquiry,
        log.into_iter().flat_map(Log::complaints),
        Some(container.pod),
    ) {
        return causes;
    }
    let latest: Vec<&str> = log
        .iter()
        .flat_map(|log| log.lines.iter().rev().take(3))
        .map(|line| line.text.as_str())
        .collect();
    let said = latest.join(" ");
    let is_waiting = is_about_connecting(&said)
        || has_any(
            &format!("{} {}", container.name(), container.settings()),
            "wait|until |while ",
        );
    let words = format!("{said} {}", container.settings());
    let waits = format!("waits in {} for", container.title().to_lowercase());
    let causes = if is_waiting {
        needed(inquiry, container, &words, &waits)
    } else {
        Vec::new()
    };
    if !causes.is_empty() {
        return causes;
    }
    if let Some(cause) = unresolved(inquiry, container, &said) {
        return vec![cause.quoting("log", latest.first().unwrap_or(&""))];
    }
    let cause = Cause::new(
        "init-blocked",
        format!(
            "{} does not finish, so the others cannot start.",
            container.title()
        ),
    )
    .fix(format!(
        "See what it waits for:{}",
        container.log_command(false)
    ));
    let cause = latest
        .iter()
        .take(2)
        .rev()
        .fold(cause, |cause, line| cause.quoting("log", line));
    Vec::from_iter(
        (container.is_init && inquiry.is_overdue(since, 30))
            .then(|| cause.remarks(observations(inquiry, container, &words))),
    )
}

/// The causes behind a failure to connect that `line` tells of; otherwise the container's own.
pub(super) fn behind(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    line: &str,
    own: Cause,
) -> Vec<Cause> {
    if !is_about_connecting(line) {
        return vec![own];
    }
    let names_its_host = names_in(line)
        .any(|word| word == "localhost" || word.parse::<std::net::Ipv4Addr>().is_ok());
    let is_clear = names_its_host || !services_named(inquiry, container, line).is_empty();
    let words = if is_clear {
        line.to_owned()
    } else {
        format!("{line} {}", container.settings())
    };
    let causes = needed(
        inquiry,
        container,
        &words,
        &format!("fails with \"{}\", and needs", summary(line)),
    );
    if !causes.is_empty() {
        return causes;
    }
    let last_try = container.last_run().and_then(|run| run.time("startedAt"));
    let has_come_up = |service: &&Value| {
        let ready = service::selected(inquiry, service)
            .into_iter()
            .flatten()
            .filter_map(service::ready_since)
            .min();
        last_try.is_some() && ready > last_try
    };
    if let Some(service) = services_named(inquiry, container, &words)
        .into_iter()
        .find(has_come_up)
    {
        return vec![own.fix(format!(
            "Service/{} has become ready since, so the next try may well succeed.",
            service.name()
        ))];
    }
    vec![match unresolved(inquiry, container, line) {
        Some(cause) => cause.quoting("log", line),
        None => own.remarks(observations(inquiry, container, &words)),
    }]
}

/// The Services that a text names, by DNS name, by variable or by address, other than the pod's own.
fn services_named<'a>(
    inquiry: &RuleContext<'a>,
    container: &Container<'_>,
    text: &str,
) -> Vec<&'a Value> {
    let own = container.pod.namespace();
    let words: Vec<&str> = names_in(text).take(2000).collect();
    let namespace_of = |word: &&str| {
        let namespace = word
            .split(".svc")
            .next()
            .filter(|_| word.contains(".svc"))?
            .rsplit_once('.')?
            .1;
        Some(namespace.to_owned())
    };
    let known = |word: &&str| {
        Some(word.split_once('.')?.1)
            .filter(|rest| {
                inquiry
                    .scope
                    .keys()
                    .any(|key| key.namespace.as_deref() == Some(rest))
            })
            .map(str::to_owned)
    };
    let mut namespaces: Vec<String> = own
        .map(Into::into)
        .into_iter()
        .chain(
            words
                .iter()
                .filter_map(|word| namespace_of(word).or_else(|| known(word))),
        )
        .collect();
    namespaces.dedup();
    let is_named = |service: &&Value| {
        let (name, is_local) = (service.name(), service.namespace() == own);
        let full = format!("{name}.{}", service.namespace().unwrap_or_default());
        let variable = format!("{}_SERVICE_HOST", name.to_uppercase().replace('-', "_"));
        let is_own = is_local
            && service.at("spec.selector").is_object()
            && selector::has_labels(
                service.at("spec.selector"),
                container.pod.at("metadata.labels"),
            );
        !is_own
            && words.iter().any(|word| {
                let host = word.split(".svc").next().unwrap_or(word);
                let is_host = |known: &str| {
                    host == known
                        || host.split_once('.').is_some_and(|(pod, rest)| {
                            rest == known && pod.ends_with(char::is_numeric)
                        })
                };
                is_host(&full)
                    || (is_local && (is_host(name) || *word == variable))
                    || (*word == service.text("spec.clusterIP") && *word != "None")
            })
    };
    namespaces
        .iter()
        .take(3)
        .flat_map(|namespace| inquiry.all(&Resource::SERVICES, Some(namespace)))
        .filter(is_named)
        .take(4)
        .collect()
}

fn needed(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    text: &str,
    how: &str,
) -> Vec<Cause> {
    let services = services_named(inquiry, container, text);
    for service in &services {
        let causes = service::of_backends(inquiry, service, None);
        if !causes.is_empty() {
            return causes
                .into_iter()
                .map(|cause| cause.holding_up(format!("{how} Service/{}", service.name())))
                .collect();
        }
    }
    // `kubectl wait job/migrate`, and its kin.
    let is_named = |key: &&ObjectKey| {
        let is_workload = matches!(&*key.kind, "Job" | "Deployment" | "StatefulSet")
            && key.namespace.as_deref() == container.pod.namespace();
        is_workload
            && services.is_empty()
            && !container.pod.name().starts_with(&key.name)
            && names_in(text).any(|word| word == key.name)
    };
    let workloads = inquiry
        .scope
        .keys()
        .filter(is_named)
        .take(3)
        .filter_map(|key| inquiry.by_key(key).found());
    let held = |workload: &Value| {
        let how = format!("{how} {}", ObjectKey::of(workload));
        super::explain(inquiry, workload)
            .into_iter()
            .map(move |cause| cause.holding_up(&how))
    };
    workloads
        .filter(|workload| children::is_unready(workload))
        .flat_map(held)
        .collect()
}

/// What else is known about the Services that the text names.
fn observations(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    text: &str,
) -> Option<String> {
    let service = *services_named(inquiry, container, text).first()?;
    let pods = service::selected(inquiry, service)?;
    if !pods.iter().any(|pod| pod.condition_is("Ready", "True")) {
        return Some(format!("Service/{} has no ready pod yet.", service.name()));
    }
    let guards = |pod: &Value, direction: &str| {
        let applies = |policy: &&Value| {
            policy
                .texts("spec.policyTypes")
                .any(|kind| kind == direction)
                && selector::selects(policy.at("spec.podSelector"), pod.at("metadata.labels"))
        };
        inquiry
            .all(&POLICIES, pod.namespace())
            .into_iter()
            .find(applies)
    };
    let policy = guards(pods.first()?, "Ingress").or_else(|| guards(container.pod, "Egress"));
    let ports = crate::text::list(
        service
            .items("spec.ports")
            .iter()
            .filter_map(|port| port.int("port")),
        4,
    );
    let policy = policy.map(|policy| {
        format!(
            " NetworkPolicy/{} limits the traffic between them.",
            policy.name()
        )
    });
    Some(format!(
        "Service/{} has a ready pod, and serves port {ports}.{}",
        service.name(),
        policy.unwrap_or_default()
    ))
}

/// A name that does not resolve: a Service that does not exist, or the cluster's DNS.
fn unresolved(inquiry: &RuleContext<'_>, container: &Container<'_>, line: &str) -> Option<Cause> {
    let marks = [
        ("lookup ", " "),
        ("bad address '", "'"),
        ("can't resolve '", "'"),
        ("can't find ", " "),
        ("ENOTFOUND ", " "),
        ("EAI_AGAIN ", " "),
        ("UnknownHostException: ", " "),
        ("translate host name \"", "\""),
        ("resolve host: ", " "),
        ("host not found in upstream \"", "\""),
    ];
    let host = marks
        .into_iter()
        .find_map(|(before, after)| between(line, before, after))
        .and_then(|host| names_in(host).next())?;
    let own = container.pod.namespace();
    let short = host.split(".svc").next().unwrap_or(host);
    if host.contains(".svc") || !host.contains('.') {
        let (name, namespace) = short
            .rsplit_once('.')
            .map_or((short, own), |(name, namespace)| (name, Some(namespace)));
        let name = name.rsplit('.').next().unwrap_or(name);
        let services = inquiry.list(&Resource::SERVICES, namespace)?;
        if services.iter().all(|service| service.name() != name) {
            let near = near_miss(name, &services).map(|near| format!("There is one named {near}."));
            let elsewhere = inquiry.scope.keys().find(|key| {
                key.is("", "Service") && key.name == name && key.namespace.as_deref() != namespace
            });
            let elsewhere = elsewhere.and_then(|key| {
                Some(format!(
                    "The install has one in another namespace, reached as {name}.{}.",
                    key.namespace.as_ref()?
                ))
            });
            let cause = Cause::new(
                "service-missing",
                format!("Service/{name} does not exist{}.", place(namespace)),
            )
            .remarks(near)
            .remarks(elsewhere);
            return Some(cause.fix(format!(
                "Create it, or correct the host name {host} in the settings of container {}.",
                container.name()
            )));
        }
    }
    let servers = inquiry.list(&Resource::PODS, Some("kube-system"))?;
    let servers: Vec<_> = servers
        .into_iter()
        .filter(|pod| pod.label("k8s-app") == Some("kube-dns"))
        .collect();
    let is_unset = inquiry
        .warning(container.pod, &["MissingClusterDNS"])
        .is_some()
        && (host.contains(".svc") || !host.contains('.'));
    let is_down =
        !servers.is_empty() && !servers.iter().any(|pod| pod.condition_is("Ready", "True"));
    (is_unset || is_down).then(|| {
        Cause::new(
            "dns-down",
            format!("The cluster's DNS does not work, so {host} cannot be resolved."),
        )
        .remark(if is_down {
            "None of the DNS pods in kube-system is ready."
        } else {
            "The kubelet has no cluster DNS address."
        })
        .fix(format!(
            "Install or repair it:{}",
            kubectl(
                Some("kube-system"),
                &["get", "pods", "-l", "k8s-app=kube-dns"]
            )
        ))
    })
}
