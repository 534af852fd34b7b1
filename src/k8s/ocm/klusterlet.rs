//! A Klusterlet: the agents of one managed cluster.

use serde_json::Value;

use super::AGENT_NAMESPACE;
use crate::json::Json;
use crate::k8s::Condition;

/// The operator's resource on a managed cluster, or on the cluster that hosts its agents.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Klusterlet<'a>(pub &'a Value);

impl<'a> Klusterlet<'a> {
    pub fn name(self) -> &'a str {
        self.0.name()
    }

    /// The cluster's name on the hub.
    pub fn cluster_name(self) -> &'a str {
        self.0.text("spec.clusterName")
    }

    pub fn mode(self) -> &'a str {
        self.0.text("spec.deployOption.mode")
    }

    /// Whether its agents run here on behalf of another cluster.
    pub fn is_hosted(self) -> bool {
        self.mode().ends_with("Hosted")
    }

    /// Whether one pod runs all of its agents.
    pub fn is_singleton(self) -> bool {
        self.mode().starts_with("Singleton")
    }

    pub fn agent_namespace(self) -> &'a str {
        match self.0.text("spec.namespace") {
            _ if self.is_hosted() => self.name(),
            "" => AGENT_NAMESPACE,
            namespace => namespace,
        }
    }

    pub fn registration_driver(self) -> &'a Value {
        self.0
            .at("spec.registrationConfiguration.registrationDriver")
    }

    pub fn registers_by_grpc(self) -> bool {
        self.registration_driver().text("authType") == "grpc"
    }

    /// What the agent puts on the ManagedCluster that it creates.
    pub fn cluster_annotations(self) -> &'a Value {
        self.0
            .at("spec.registrationConfiguration.clusterAnnotations")
    }

    /// The addresses of the managed cluster's API server, as the hub is told them.
    pub fn server_urls(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("spec.externalServerURLs")
            .iter()
            .map(|server| server.text("url"))
            .filter(|url| !url.is_empty())
    }

    /// With the gate MultipleHubs, the Secret for each hub.
    pub fn hub_secrets(self) -> impl Iterator<Item = &'a str> {
        self.0
            .items("spec.registrationConfiguration.bootstrapKubeConfigs.localSecretsConfig.kubeConfigSecrets")
            .iter()
            .map(|secret| secret.text("name"))
    }

    /// Whether the agents that run only after acceptance do.
    pub fn is_available(self) -> bool {
        self.0.condition_is("Available", "True")
    }

    pub fn is_connected(self) -> bool {
        self.0.condition_is("HubConnectionDegraded", "False")
    }

    /// What the operator's last check of the hub found, if it failed.
    pub fn degraded_connection(self) -> Option<HubConnection<'a>> {
        let condition = Condition::of(self.0, "HubConnectionDegraded")?;
        if !condition.is_true() {
            return None;
        }

        // The operator joins the results of two checks.
        let reason = condition.reason();
        let message = condition.message();
        let (bootstrap_reason, credentials_reason) = reason.split_once(',').unwrap_or(("", reason));
        let (bootstrap_message, credentials_message) =
            message.split_once('\n').unwrap_or((message, message));
        Some(HubConnection {
            condition,
            bootstrap_reason,
            bootstrap_message,
            credentials_reason,
            credentials_message,
        })
    }
}

/// The operator's two checks of the hub: with the bootstrap token, and with the agent's own certificate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HubConnection<'a> {
    pub condition: Condition<'a>,
    /// Such as `BootstrapSecretFunctional`.
    pub bootstrap_reason: &'a str,
    pub bootstrap_message: &'a str,
    /// Such as `HubKubeConfigSecretMissing`.
    pub credentials_reason: &'a str,
    pub credentials_message: &'a str,
}

impl HubConnection<'_> {
    /// Whether the token fails too, so that the agent is not merely waiting to be accepted.
    pub fn is_broken(self) -> bool {
        !matches!(self.bootstrap_reason, "" | "BootstrapSecretFunctional")
    }

    /// Whether the agent has yet to get a certificate.
    pub fn lacks_credentials(self) -> bool {
        matches!(
            self.credentials_reason,
            "HubKubeConfigSecretMissing" | "HubKubeConfigMissing"
        )
    }
}
