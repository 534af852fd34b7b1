//! Why a klusterlet is not connected to its hub, by its operator's two checks.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde_json::Value;

use super::agent::accept_command;
use super::connection::{self, Route};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition, summary};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::json::Json;
use crate::k8s::ocm::{
    BOOTSTRAP_SECRET, CREDENTIALS_SECRET, HubConnection, Klusterlet, OperatorResource,
};
use crate::{manifest, text};

const JOIN_AGAIN: &str = "Run this on the hub, then the join command that it prints on this cluster:\n  hubwright get token";

/// What the agent was told about its hub.
#[derive(Default)]
struct Bootstrap {
    server: String,
    proxy: Option<String>,
    expires: Option<Timestamp>,
}

impl Bootstrap {
    fn read(secret: &Value) -> Option<Self> {
        let bytes = STANDARD.decode(secret.text("data.kubeconfig")).ok()?;
        let documents = manifest::parse_kubeconfig(&String::from_utf8_lossy(&bytes)).ok()?;
        let kubeconfig = documents.first()?;
        let cluster = kubeconfig.items("clusters").first()?.at("cluster");
        let user = kubeconfig.items("users").first();
        Some(Self {
            server: cluster.text("server").into(),
            proxy: cluster.at("proxy-url").as_str().map(summary),
            expires: user.and_then(|user| expiry(user.text("user.token"))),
        })
    }
}

fn expiry(token: &str) -> Option<Timestamp> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Timestamp::from_second(claims.int("exp")?).ok()
}

/// A failed check, with what is needed to read it.
struct Link<'a> {
    context: &'a RuleContext<'a>,
    klusterlet: Klusterlet<'a>,
    connection: HubConnection<'a>,
    has_bootstrap_secret: bool,
    bootstrap: Bootstrap,
}

pub(super) fn explain(context: &RuleContext<'_>, klusterlet: Klusterlet<'_>) -> Option<Cause> {
    OperatorResource(klusterlet.0).current_condition("HubConnectionDegraded")?;
    let connection = klusterlet.degraded_connection()?;
    let namespace = Some(klusterlet.agent_namespace());
    let secret = context
        .object(&Resource::SECRETS, namespace, BOOTSTRAP_SECRET)
        .found();
    let link = Link {
        context,
        klusterlet,
        connection,
        has_bootstrap_secret: secret.is_some(),
        bootstrap: secret.and_then(Bootstrap::read).unwrap_or_default(),
    };

    if let Some(cause) = link.with_certificate() {
        return Some(cause);
    }
    if connection.is_broken() {
        return link.bootstrap_fails();
    }
    Some(link.without_certificate())
}

impl Link<'_> {
    /// With a certificate in hand, the bootstrap token no longer matters.
    fn with_certificate(&self) -> Option<Cause> {
        let name = self.klusterlet.cluster_name();
        match self.connection.credentials_reason {
            // The operator's check takes seconds, and until it ends the condition tells of the time before.
            _ if self.connection.lacks_credentials() && self.has_certificate() => {
                let sentence = "The agent has its certificate, which the operator has yet to check. That can take 40 s.";
                Some(Cause::new(FindingId::WaitingForAccept, sentence).note())
            }
            "HubKubeConfigUnauthorized" => {
                let sentence = format!(
                    "The agent has its certificate, but the hub has not accepted {name}, or has only just."
                );
                let fix = format!(
                    "{}\nIf the hub no longer has a cluster of that name, first run join here again.",
                    accept_command(name)
                );
                let cause = Cause::new(FindingId::WaitingForAccept, sentence).fix(fix);
                // While its token works, it may be in the middle of a join.
                Some(if self.connection.is_broken() {
                    cause
                } else {
                    cause.note()
                })
            }
            "HubKubeConfigError" => {
                let message = self.connection.credentials_message;
                match self.of_route(message) {
                    // The agent has been pointed at another address since it got its certificate.
                    Some(_) if self.connection.is_broken() && !self.names_server(message) => None,
                    Some(cause) => Some(cause),
                    None if self.connection.is_broken() => None,
                    None => Some(self.certificate_refused()),
                }
            }
            _ => None,
        }
    }

    fn has_certificate(&self) -> bool {
        let namespace = Some(self.klusterlet.agent_namespace());
        let issued = self
            .context
            .object(&Resource::SECRETS, namespace, CREDENTIALS_SECRET)
            .found();
        issued.is_some_and(|secret| secret.entries("data").any(|(key, _)| key == "tls.crt"))
    }

    fn names_server(&self, message: &str) -> bool {
        message.contains(self.bootstrap.server.trim_end_matches('/'))
    }

    fn certificate_refused(&self) -> Cause {
        let namespace = text::shell(self.klusterlet.agent_namespace());
        Cause::new(FindingId::HubCredentialsBroken, "The hub no longer takes the certificate that it gave the agent.")
            .quoting("operator", error_in(self.connection.credentials_message))
            .fix(format!(
                "Have the agent register anew, and accept it again:\n  kubectl -n {namespace} delete secret {CREDENTIALS_SECRET}"
            ))
    }

    fn bootstrap_fails(&self) -> Option<Cause> {
        let message = self.connection.bootstrap_message;
        match self.connection.bootstrap_reason {
            "BootstrapSecretMissing" if self.has_bootstrap_secret => None,
            "BootstrapSecretMissing" => {
                let sentence = format!(
                    "Secret/{BOOTSTRAP_SECRET}, which tells the agent of its hub, does not exist in {}.",
                    self.klusterlet.agent_namespace()
                );
                Some(Cause::new(FindingId::HubBootstrapMissing, sentence).fix(JOIN_AGAIN))
            }
            "BootstrapSecretUnauthorized" => {
                let sentence =
                    "The hub knows the agent's token, but does not let it register a cluster.";
                Some(Cause::new(FindingId::HubBootstrapForbidden, sentence).quoting("operator", message).fix(
                    "Use a token from `hubwright get token`. If this is one, restore the hub's bootstrap role by running on the hub:\n  hubwright init",
                ))
            }
            // The Secret has been replaced since the operator tried it.
            _ if message.contains("Post \"") && !self.names_server(message) => None,
            _ => Some(
                self.of_route(message)
                    .unwrap_or_else(|| self.token_unusable(message)),
            ),
        }
    }

    fn token_unusable(&self, message: &str) -> Cause {
        let cause = if connection::is_login_refused(message) {
            self.expired().unwrap_or_else(|| {
                Cause::new(
                    FindingId::HubTokenRefused,
                    "The agent reaches the hub, which refuses its token: it has expired, was deleted, or is another hub's.",
                )
            })
        } else {
            let namespace = self.klusterlet.agent_namespace();
            let sentence = format!(
                "Secret/{BOOTSTRAP_SECRET} in {namespace} does not hold a kubeconfig that works."
            );
            Cause::new(FindingId::HubBootstrapMissing, sentence)
        };
        cause.quoting("operator", error_in(message)).fix(JOIN_AGAIN)
    }

    fn without_certificate(&self) -> Cause {
        if self.connection.credentials_reason == "ClusterNameMissing" {
            return Cause::new(
                FindingId::HubCredentialsBroken,
                "The agent has no cluster name.",
            )
            .fact(describe_condition(self.connection.condition.0))
            .fix("Join again with --cluster-name.");
        }
        // The operator checks the token only when something changes.
        if let Some(expired) = self.expired() {
            return expired.fix(JOIN_AGAIN);
        }

        let name = self.klusterlet.cluster_name();
        let sentence = format!("The agent reaches the hub, and waits for {name} to be accepted.");
        Cause::new(FindingId::WaitingForAccept, sentence)
            .fix(accept_command(name))
            .note()
    }

    fn expired(&self) -> Option<Cause> {
        let expires = self
            .bootstrap
            .expires
            .filter(|expires| *expires < self.context.moment.now)?;
        let sentence = format!(
            "The agent's token for the hub expired at {expires:.0}, before the cluster was accepted."
        );
        Some(Cause::new(FindingId::HubTokenRefused, sentence))
    }

    fn of_route(&self, message: &str) -> Option<Cause> {
        let error = error_in(message);
        let requested = error
            .split_once("Post \"")
            .and_then(|(_, url)| url.split("/apis/").next());
        let route = Route {
            server: requested.unwrap_or(&self.bootstrap.server),
            proxy: self.bootstrap.proxy.as_deref(),
        };
        let error = error
            .split_once("selfsubjectaccessreviews\": ")
            .map_or(error, |(_, error)| error);
        Some(route.explain(error)?.quoting("operator", error))
    }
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
