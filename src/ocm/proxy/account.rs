//! A ManagedServiceAccount: a login for a managed cluster, whose token the hub keeps.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::cluster::{Cluster, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::json::Json;
use crate::k8s::Secret;
use crate::ocm::api::require;
use crate::redact;

const ACCOUNTS: Resource = Resource::namespaced(
    "authentication.open-cluster-management.io",
    "v1beta1",
    "ManagedServiceAccount",
    "managedserviceaccounts",
);

pub(crate) struct Account {
    cluster: String,
    /// With the token, and the cluster's CA.
    secret: Value,
}

impl Account {
    pub async fn read(hub: &Cluster, cluster: &str, name: &str) -> Result<Self> {
        let account = require(hub, &ACCOUNTS, Some(cluster), name).await?;
        let Some(secret) = account.at("status.tokenSecretRef.name").as_str() else {
            let subject = crate::text::shell_words([
                "managedclusteraddon/managed-serviceaccount",
                "-n",
                cluster,
            ]);
            let message = format!("{cluster} has not yet sent a token for {name}.");
            return Err(Failure::new(Exit::Failed, message).fix(format!(
                "See whether its agent is there:\n  hubwright why {subject}"
            )));
        };
        let secret = require(hub, &Resource::SECRETS, Some(cluster), secret).await?;
        redact::remember_from(&secret);
        Ok(Self {
            cluster: cluster.to_owned(),
            secret,
        })
    }

    /// TLS runs from kubectl to the cluster itself, so neither the hub nor the proxy server sees what passes.
    pub fn kubeconfig(&self, address: SocketAddr) -> Value {
        let name = &self.cluster;
        let token = Secret::of(&self.secret)
            .map(|it| it.value("token"))
            .unwrap_or_default();
        let cluster = json!({
            "server": format!("https://{address}"),
            "tls-server-name": "kubernetes.default.svc",
            "certificate-authority-data": self.secret.at("data").get("ca.crt"),
        });
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": String::from_utf8_lossy(&token)}}],
        })
    }
}
