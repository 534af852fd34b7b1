//! Why nothing answers behind a Service.

use serde_json::Value;

use super::{children, created, names_in};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::listening_on;
use crate::k8s::pod;
use crate::k8s::selector;
use crate::manifest::{Json, ObjectKey};
use crate::text;

pub(super) fn explain(inquiry: &RuleContext<'_>, service: &Value) -> Vec<Cause> {
    if service.text("spec.type") != "LoadBalancer"
        || !service.items("status.loadBalancer.ingress").is_empty()
    {
        return of_backends(inquiry, service, None);
    }
    let cause = match inquiry.warnings(service).first() {
        Some(event) => Cause::new("load-balancer-pending", format!("The load balancer cannot be made: {}", summary(event.text("message"))))
            .quoting("event", event.text("message"))
            .fix("Correct what the provider names, or use a Service of type NodePort or ClusterIP."),
        None if inquiry.is_overdue(created(service), 180) => Cause::new("load-balancer-pending", "Nothing has given the load balancer an address.")
            .fix("Install a provider such as MetalLB or see why yours does not act, or use a Service of type NodePort or ClusterIP."),
        None => return Vec::new(),
    };
    vec![cause]
}

/// `None` for a Service whose endpoints are kept by hand, and while the pods are not known.
pub(super) fn selected<'a>(inquiry: &RuleContext<'a>, service: &Value) -> Option<Vec<&'a Value>> {
    let selector = service.at("spec.selector");
    selector.entries("").next()?;
    let is_backend = |pod: &&Value| {
        !pod.is_terminating() && selector::has_labels(selector, pod.at("metadata.labels"))
    };
    Some(
        inquiry
            .list(&Resource::PODS, service.namespace())?
            .into_iter()
            .filter(is_backend)
            .collect(),
    )
}

pub(super) fn ready_since(pod: &Value) -> Option<jiff::Timestamp> {
    pod.condition("Ready")
        .filter(|ready| ready.text("status") == "True")?
        .time("lastTransitionTime")
}

fn pairs(labels: &Value, among: &Value) -> String {
    let pair = |(key, _): (&String, _)| Some(format!("{key}={}", labels.get(key)?.as_str()?));
    among
        .entries("")
        .filter_map(pair)
        .collect::<Vec<_>>()
        .join(",")
}

/// For a Service that somebody fails to reach, on `port` if that is known.
pub(super) fn of_backends(
    inquiry: &RuleContext<'_>,
    service: &Value,
    port: Option<i64>,
) -> Vec<Cause> {
    let Some(pods) = selected(inquiry, service) else {
        return Vec::new();
    };
    let (selector, key) = (service.at("spec.selector"), ObjectKey::of(service));
    let workloads = children::workloads(inquiry, service.namespace());
    let labels = |workload: &'_ Value| {
        pod::template(workload).map_or(Value::Null, |template| {
            template.at("metadata.labels").clone()
        })
    };
    let behind: Vec<&&Value> = workloads
        .iter()
        .filter(|workload| selector::has_labels(selector, &labels(workload)))
        .collect();
    if let Some(ready) = pods.iter().find(|pod| pod.condition_is("Ready", "True")) {
        // A crashing container without a probe is ready for as long as it lives.
        let causes = super::explain(inquiry, ready);
        if causes.is_empty() {
            // Until it has been up for a moment, a failure to reach it says nothing about its port.
            let cause = inquiry
                .is_overdue(ready_since(ready), 5)
                .then(|| wrong_port(inquiry, service, ready, port));
            return Vec::from_iter(cause.flatten().map(|cause| cause.of(service)));
        }
    }
    let bare = pods.iter().filter(|_| behind.is_empty()).take(2);
    let causes: Vec<Cause> = behind
        .iter()
        .copied()
        .take(3)
        .chain(bare)
        .flat_map(|object| super::explain(inquiry, object))
        .collect();
    if !causes.is_empty()
        || !pods.is_empty()
        || !inquiry.is_overdue(inquiry.awaited_since(service), 3)
    {
        return causes;
    }
    if let Some(idle) = behind
        .iter()
        .find(|workload| workload.int("spec.replicas") == Some(0))
    {
        let scale = kubectl(
            idle.namespace(),
            &[
                "scale",
                &idle.kind().to_lowercase(),
                idle.name(),
                "--replicas=1",
            ],
        );
        let cause = Cause::new(
            "service-no-endpoints",
            format!("{key} has no pods: {} is scaled to 0.", ObjectKey::of(idle)),
        );
        return vec![cause.fix(format!("Scale it up:{scale}")).of(service)];
    }
    if !behind.is_empty()
        || inquiry
            .list(&Resource::DEPLOYMENTS, service.namespace())
            .is_none()
    {
        return Vec::new();
    }
    let wanted = pairs(selector, selector);
    let likeness = |workload: &Value| {
        let own = pairs(&labels(workload), selector);
        strsim::normalized_damerau_levenshtein(&text::clip(&own, 200), &text::clip(&wanted, 200))
            + f64::from(u8::from(workload.name().starts_with(service.name())))
    };
    let nearest = workloads
        .iter()
        .filter(|workload| likeness(workload) >= 0.7)
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let cause = Cause::new(
        "service-no-endpoints",
        format!("{key} has no endpoints: its selector {wanted} matches no pod."),
    );
    vec![
        match nearest {
            Some(near) => cause
                .remark(format!(
                    "The pods of {} have {}.",
                    ObjectKey::of(near),
                    pairs(&labels(near), &labels(near))
                ))
                .fix("Make the Service's selector and the pods' labels agree."),
            None => cause.fix("Install what should run behind it, or correct the selector."),
        }
        .of(service),
    ]
}

fn wrong_port(
    inquiry: &RuleContext<'_>,
    service: &Value,
    pod: &Value,
    asked: Option<i64>,
) -> Option<Cause> {
    let key = ObjectKey::of(service);
    let offered = service.items("spec.ports");
    if let Some(asked) =
        asked.filter(|asked| offered.iter().all(|port| port.int("port") != Some(*asked)))
    {
        let ports = text::list(offered.iter().filter_map(|port| port.int("port")), 4);
        return Some(
            Cause::new(
                "service-wrong-port",
                format!("{key} is called on port {asked}, but has only {ports}."),
            )
            .fix("Make the two agree."),
        );
    }
    let containers = super::container::Container::all_of(pod);
    let declared: Vec<&Value> = containers
        .iter()
        .flat_map(|container| container.spec.items("ports"))
        .collect();
    let logs = containers
        .iter()
        .take(2)
        .filter_map(|container| container.running_log(inquiry));
    let heard = logs
        .flat_map(|log| &log.lines)
        .filter_map(|line| Some(listening_on(&line.text)?.1));
    let settings = containers
        .iter()
        .map(|container| container.settings())
        .collect::<Vec<_>>()
        .join(" ");
    let mut used: Vec<i64> = declared
        .iter()
        .filter_map(|port| port.int("containerPort"))
        .chain(heard)
        .chain(super::probe::flagged_port(&settings))
        .collect();
    used.sort_unstable();
    used.dedup();
    let is_served = |target: &Value| match target.as_i64() {
        Some(number) => {
            used.is_empty()
                || used.contains(&number)
                || names_in(&settings).any(|word| word == number.to_string())
        }
        None => declared.iter().any(|port| port.get("name") == Some(target)),
    };
    let targets: Vec<&Value> = offered
        .iter()
        .filter(|port| asked.is_none() || port.int("port") == asked)
        .map(|port| port.at("targetPort"))
        .collect();
    let target = targets
        .first()
        .filter(|_| !targets.iter().any(|target| is_served(target)))?;
    let names = declared
        .iter()
        .filter(|port| port.get("name").is_some())
        .map(|port| port.text("name").to_owned());
    let actual = text::list(
        used.iter()
            .map(i64::to_string)
            .chain(names.filter(|_| target.is_string())),
        4,
    );
    let cause = Cause::new(
        "service-wrong-port",
        format!("{key} sends to targetPort {target}, which its pods do not use."),
    )
    .remarks((!actual.is_empty()).then(|| format!("Pod/{} has {actual}.", pod.name())))
    .fix("Set the Service's targetPort to the port that the program listens on.");
    Some(cause)
}
