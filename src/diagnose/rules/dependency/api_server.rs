//! A container that cannot reach its own cluster's API server.

use super::{guarding_policy, last_try};
use crate::cluster::Resource;
use crate::diagnose::cause::kubectl;
use crate::diagnose::log::{Record, contains_any};
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::Inputs;
use crate::diagnose::rules::names_in;
use crate::k8s::{Pod, Service};

/// How a request ends that got no answer, as opposed to one that was refused.
#[rustfmt::skip]
const NO_ANSWER: &[&str] = &[
    "connection refused", "econnrefused", "connection reset", "connection lost", "no route to host",
    "network is unreachable", "i/o timeout", "handshake timeout", "timed out", "deadline exceeded",
    ": eof", "unexpected eof",
];

pub(super) fn explain(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    if !contains_any(&said.to_lowercase(), NO_ANSWER) || !is_named_in(inputs, &said) {
        return None;
    }

    let look = kubectl(None, &["get", "--raw", "/readyz?verbose"]);
    let started = last_try(inputs).or(inputs.container.running_since());
    if inputs.context.saw_outage_since(started) {
        let fix = format!(
            "It should recover once the API server stays up. If the outages go on, check the control plane:{look}"
        );
        let explanation = Explanation::new(Support::Spec, fix)
            .because("it lost the API server in an outage")
            .remark("The API server did not answer hubwright either while that container ran.");
        return Some(explanation);
    }

    let pod = inputs.container.pod;
    let suspect = match guarding_policy(inputs, pod, "Egress") {
        Some(policy) => format!("See whether NetworkPolicy/{policy} allows that traffic."),
        None => format!(
            "Check kube-proxy and the network plugin on node {}.",
            Pod(pod).node_name()
        ),
    };
    let fix = format!("{suspect} Or the API server was down just then, and it will recover:{look}");
    Some(Explanation::new(Support::Spec, fix).because("the API server does not answer it"))
}

/// A pod calls it through the Service `kubernetes`. Any other address may be another cluster's, such as a hub's.
fn is_named_in(inputs: &Inputs<'_>, said: &str) -> bool {
    if !said.contains("443") && !said.contains("://kubernetes.default") {
        return false;
    }
    let lookup = inputs
        .context
        .object(&Resource::SERVICES, Some("default"), "kubernetes");
    let address = lookup.found().map(|service| Service(service).cluster_ip());

    let is_ipv6_named = address.is_some_and(|address| said.contains(&format!("[{address}]")));
    is_ipv6_named
        || names_in(said)
            .any(|word| Some(word) == address || word.starts_with("kubernetes.default"))
}
