//! Open Cluster Management: which hop between an agent and its hub fails.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::Value;

use super::between;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::has_any;
use crate::manifest::Json;
use crate::text;

pub(super) const WAITING: &str = "waiting-for-accept";
const OPERATOR: &str = "operator.open-cluster-management.io";
const CLUSTER: &str = "cluster.open-cluster-management.io";
const BOOTSTRAP_SECRET: &str = "bootstrap-hub-kubeconfig";
const JOIN_AGAIN: &str = "Run this on the hub, then the join command that it prints on this cluster:\n  hubwright get token";

/// A Klusterlet counts as ready once its agents run, whether or not they reach the hub.
pub(in crate::diagnose) fn is_cut_off(object: &Value) -> bool {
    object.group() == OPERATOR && object.condition_is("HubConnectionDegraded", "True")
}

/// What only OCM's own reasons tell. A failed apply and unavailable pods are followed like any operator's.
pub(super) fn explain(inquiry: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    let is_current = |condition: &&Value| {
        condition
            .int("observedGeneration")
            .is_none_or(|seen| Some(seen) >= object.int("metadata.generation"))
    };
    let condition = |name: &str, status: &str| {
        object
            .condition(name)
            .filter(|condition| condition.text("status") == status)
            .filter(is_current)
    };
    match (object.group(), object.kind()) {
        (CLUSTER, "ManagedCluster") => Vec::from_iter(of_cluster(inquiry, object)),
        (OPERATOR, _) => {
            let gates = condition("ValidFeatureGates", "False").map(|condition| {
                Cause::new(
                    "feature-gate-unknown",
                    "The operator ignores a feature gate that it does not know.",
                )
                .fact(describe_condition(condition))
                .fix("Correct its name, or remove it.")
                .note()
            });
            let hosted = condition("ReadyToApply", "False").map(|condition| {
                Cause::new("managed-kubeconfig-unusable", "The hosted agents have no working kubeconfig for the cluster that they manage.")
                    .fact(describe_condition(condition))
                    .fix(format!(
                        "Join again with a --managed-cluster-kubeconfig whose server can be reached from pods here. It is kept in Secret/external-managed-kubeconfig in {}.",
                        object.name()
                    ))
            });
            let hosted = hosted.filter(|_| inquiry.is_overdue(inquiry.awaited_since(object), 5));
            let link = || {
                condition("HubConnectionDegraded", "True")
                    .and_then(|condition| of_hub_link(inquiry, object, condition))
            };
            hosted.or_else(link).into_iter().chain(gates).collect()
        }
        _ => Vec::new(),
    }
}

fn accept_command(name: &str) -> String {
    format!(
        "Run this on the hub:\n  hubwright accept --clusters {}",
        text::shell(name)
    )
}

/// What the agent was told about its hub.
#[derive(Default)]
struct Bootstrap {
    server: String,
    proxy: Option<String>,
    expires: Option<jiff::Timestamp>,
}

impl Bootstrap {
    fn read(secret: &Value) -> Option<Self> {
        let kubeconfig: Value =
            serde_saphyr::from_slice(&STANDARD.decode(secret.text("data.kubeconfig")).ok()?)
                .ok()?;
        let cluster = kubeconfig.items("clusters").first()?.at("cluster");
        let token = kubeconfig
            .items("users")
            .first()
            .map_or("", |user| user.text("user.token"));
        let claims = token.split('.').nth(1).and_then(|claims| {
            serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(claims).ok()?).ok()
        });
        let expires =
            claims.and_then(|claims| jiff::Timestamp::from_second(claims.int("exp")?).ok());
        Some(Self {
            server: cluster.text("server").into(),
            proxy: cluster.at("proxy-url").as_str().map(summary),
            expires,
        })
    }
}

fn of_hub_link(inquiry: &RuleContext<'_>, klusterlet: &Value, condition: &Value) -> Option<Cause> {
    let (bootstrap_reason, hub_reason) = condition
        .text("reason")
        .split_once(',')
        .unwrap_or(("", condition.text("reason")));
    let (bootstrap_said, hub_said) = condition
        .text("message")
        .split_once('\n')
        .unwrap_or((condition.text("message"), condition.text("message")));
    let is_hosted = klusterlet.text("spec.deployOption.mode").contains("Hosted");
    let namespace = Some(klusterlet.text("spec.namespace"))
        .filter(|name| !name.is_empty())
        .unwrap_or("open-cluster-management-agent");
    let namespace = if is_hosted {
        klusterlet.name()
    } else {
        namespace
    };
    let secret = inquiry.object(&Resource::SECRETS, Some(namespace), BOOTSTRAP_SECRET);
    let bootstrap = secret.found().and_then(Bootstrap::read).unwrap_or_default();
    let name = klusterlet.text("spec.clusterName");
    let has_expired = bootstrap
        .expires
        .is_some_and(|expires| expires < inquiry.moment.now);
    let has_certificate = || {
        let issued = inquiry
            .object(&Resource::SECRETS, Some(namespace), "hub-kubeconfig-secret")
            .found();
        issued.is_some_and(|secret| secret.entries("data").any(|(key, _)| key == "tls.crt"))
    };
    let cause = match (bootstrap_reason, hub_reason) {
        // The operator's check takes seconds, and until it ends the condition tells of the time before.
        (_, "HubKubeConfigSecretMissing" | "HubKubeConfigMissing") if has_certificate() => {
            Cause::new(WAITING, "The agent has its certificate, which the operator has yet to check. That can take 40 s.").note()
        }
        // With a certificate in hand, the bootstrap token no longer matters.
        (_, "HubKubeConfigUnauthorized") => Cause::new(WAITING, format!("The agent has its certificate, but the hub has not accepted {name}, or has only just."))
            .fix(accept_command(name))
            .note(),
        ("BootstrapSecretFunctional" | "", "HubKubeConfigError") => of_connection(hub_said, &bootstrap).unwrap_or_else(|| {
            Cause::new("hub-credentials-broken", "The hub no longer takes the certificate that it gave the agent.")
                .quoting("operator", error_in(hub_said))
                .fix(format!("Have the agent register anew, and accept it again:\n  kubectl -n {} delete secret hub-kubeconfig-secret", text::shell(namespace)))
        }),
        ("BootstrapSecretMissing", _) if secret.found().is_some() => return None,
        ("BootstrapSecretMissing", _) => Cause::new("hub-bootstrap-missing", format!("Secret/{BOOTSTRAP_SECRET}, which tells the agent of its hub, does not exist in {namespace}.")).fix(JOIN_AGAIN),
        ("BootstrapSecretUnauthorized", _) => Cause::new("hub-bootstrap-forbidden", "The hub knows the agent's token, but does not let it register a cluster.")
            .quoting("operator", bootstrap_said)
            .fix("Use a token from `hubwright get token`. If this is one, restore the hub's bootstrap role by running on the hub:\n  hubwright init"),
        // The Secret has been replaced since the operator tried it.
        ("BootstrapSecretError", _) if bootstrap_said.contains("Post \"") && !bootstrap_said.contains(bootstrap.server.trim_end_matches('/')) => return None,
        ("BootstrapSecretError", _) => of_connection(bootstrap_said, &bootstrap).unwrap_or_else(|| {
            let is_refused = has_any(&bootstrap_said.to_lowercase(), "unauthorized|provide credentials");
            let cause = match (is_refused, has_expired) {
                (true, true) => expired(&bootstrap),
                (true, false) => Cause::new("hub-token-refused", "The agent reaches the hub, which refuses its token: it has expired, was deleted, or is another hub's."),
                _ => Cause::new("hub-bootstrap-missing", format!("Secret/{BOOTSTRAP_SECRET} in {namespace} does not hold a kubeconfig that works.")),
            };
            cause.quoting("operator", error_in(bootstrap_said)).fix(JOIN_AGAIN)
        }),
        (_, "ClusterNameMissing") => Cause::new("hub-credentials-broken", "The agent has no cluster name.").fact(describe_condition(condition)).fix("Join again with --cluster-name."),
        // The operator checks the token only when something changes.
        _ if has_expired => expired(&bootstrap).fix(JOIN_AGAIN),
        _ => Cause::new(WAITING, format!("The agent reaches the hub, and waits for {name} to be accepted.")).fix(accept_command(name)).note(),
    };
    Some(cause)
}

fn expired(bootstrap: &Bootstrap) -> Cause {
    let when = bootstrap
        .expires
        .map(|expires| format!(" at {expires:.0}"))
        .unwrap_or_default();
    Cause::new(
        "hub-token-refused",
        format!("The agent's token for the hub expired{when}, before the cluster was accepted."),
    )
}

/// The operator's message begins with a dump of the request that it tried.
fn error_in(message: &str) -> &str {
    let after_secret = message
        .split_once(" secret \"")
        .map_or(message, |(_, rest)| rest);
    after_secret
        .split_once(": ")
        .map_or(after_secret, |(_, error)| error)
}

fn of_connection(message: &str, bootstrap: &Bootstrap) -> Option<Cause> {
    let error = error_in(message);
    let server = between(error, "Post \"", "/apis/").unwrap_or(&bootstrap.server);
    let error = error
        .split_once("selfsubjectaccessreviews\": ")
        .map_or(error, |(_, error)| error);
    let host = url::Url::parse(server)
        .ok()
        .and_then(|url| url.host_str().map(str::to_owned))
        .unwrap_or_default();
    let is_loopback =
        host == "localhost" || host == "[::1]" || host == "0.0.0.0" || host.starts_with("127.");
    let unreachable =
        |sentence: String, fix: &str| Cause::new("hub-unreachable", sentence).fix(fix);
    let is_network = has_any(
        &error.to_lowercase(),
        "dial tcp|timeout|no such host|connection re|no route|unreachable|deadline exceeded|eof|bad gateway|service unavailable",
    );
    let cause = if let Some(proxy) = bootstrap
        .proxy
        .as_ref()
        .filter(|_| is_network || has_any(error, "proxyconnect|Proxy Authentication|Forbidden"))
    {
        let hop = if error.contains("proxyconnect") {
            format!("its proxy, {proxy}")
        } else {
            format!("the hub at {server} through the proxy {proxy}")
        };
        unreachable(
            format!("The agent cannot reach {hop}."),
            "Join again with a --proxy-url that pods here can reach and that lets them through, and --proxy-ca-file if it is HTTPS.",
        )
    } else if has_any(
        error,
        "certificate is valid for|doesn't contain any IP SANs|not valid for any names",
    ) {
        Cause::new(
            "hub-ca-wrong",
            format!("The agent reaches {server}, but the hub's certificate is not made out to {host}."),
        )
        .fix("Join again with a --hub-apiserver that the certificate names, or add this name to the hub's certificate.")
    } else if error.contains("expired or is not yet valid") {
        Cause::new(
            "hub-ca-wrong",
            format!("The agent reaches {server}, but finds the hub's certificate out of date."),
        )
        .fix(
            "Check the clocks of both clusters, and renew the hub's certificate if it has expired.",
        )
    } else if error.contains("x509") {
        Cause::new("hub-ca-wrong", format!("The agent reaches {server}, but does not trust its certificate."))
            .fix("Join again with --ca-file set to the CA of that address. A load balancer in front of the hub may have one of its own.")
    } else if is_network && is_loopback {
        unreachable(
            format!(
                "The agent cannot reach the hub at {server}: inside a pod, that address is the pod itself."
            ),
            "Join again with a --hub-apiserver that pods can reach. With kind, add --force-internal-endpoint-lookup.",
        )
    } else if is_network {
        let cause = unreachable(
            format!("The agent cannot reach the hub at {server} from inside this cluster."),
            "Open the way from this cluster's pods to that address, or join again with another --hub-apiserver, --force-internal-endpoint-lookup or --proxy-url.",
        );
        cause.remarks(
            error
                .contains("lookup ")
                .then(|| format!("The name {host} does not resolve there.")),
        )
    } else {
        return None;
    };
    Some(cause.quoting("operator", error))
}

fn of_cluster(inquiry: &RuleContext<'_>, cluster: &Value) -> Option<Cause> {
    let name = cluster.name();
    let look_there = format!("Run this on {name}:\n  hubwright why klusterlet/klusterlet");
    let accepted = cluster.condition("HubAcceptedManagedCluster");
    if !cluster.is_true("spec.hubAcceptsClient") {
        let was_denied =
            accepted.is_some_and(|condition| condition.text("reason") == "HubClusterAdminDenied");
        let cause = match was_denied {
            true => Cause::new(
                "cluster-denied",
                format!("The hub has withdrawn its acceptance of {name}."),
            )
            .fact("spec.hubAcceptsClient is false"),
            false => Cause::new(
                WAITING,
                format!("{name} has asked to join, and waits to be accepted."),
            )
            .note(),
        };
        return Some(cause.fix(accept_command(name)));
    }
    if accepted.is_none_or(|condition| condition.text("status") != "True") {
        return None;
    }
    if !cluster.condition_is("ManagedClusterJoined", "True") {
        let since = accepted.and_then(|condition| condition.time("lastTransitionTime"));
        let requests = inquiry
            .all(&Resource::CSRS, None)
            .into_iter()
            .filter(|request| {
                request.label("open-cluster-management.io/cluster-name") == Some(name)
            });
        let cause = match requests.max_by_key(|request| super::created(request)) {
            Some(request) if request.condition("Denied").is_some() => Cause::new("cluster-denied", format!("The certificate request of {name} was denied."))
                .fix(format!("Delete it, and accept the next one:\n  kubectl delete csr {}", text::shell(request.name()))),
            Some(request) if request.condition("Approved").is_none() => {
                let cause = Cause::new(WAITING, format!("The certificate request of {name} waits for approval.")).fix(accept_command(name)).note();
                return inquiry.is_overdue(since, 3).then_some(cause);
            }
            Some(request) if request.text("status.certificate").is_empty() => Cause::new("cluster-silent", format!("The hub has approved the certificate request of {name}, but has not signed it."))
                .fix("The hub's controller manager must sign for kubernetes.io/kube-apiserver-client. EKS does not; use --registration-auth awsirsa or grpc there."),
            _ => Cause::new("cluster-silent", format!("{name} is accepted, but its agent has not collected its certificate."))
                .remark("The usual reason is a bootstrap token that expired first.")
                .fix(look_there),
        };
        return inquiry.is_overdue(since, 45).then_some(cause);
    }
    let available = cluster
        .condition("ManagedClusterConditionAvailable")
        .filter(|condition| condition.text("status") != "True")?;
    let sentence = match available.text("status") {
        "False" => format!("The agent of {name} reports that the API server there is down."),
        _ => format!("The agent of {name} has stopped reporting to the hub."),
    };
    inquiry
        .is_overdue(inquiry.awaited_since(cluster), 10)
        .then(|| {
            Cause::new("cluster-silent", sentence)
                .fact(describe_condition(available))
                .fix(look_there)
        })
}
