//! The registration agent: from a bootstrap Secret, through a real certificate request, to an available cluster.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, DistinguishedName, DnType};
use serde_json::{Value, json};

use super::objects::{DOMAIN, condition, object, report};
use super::operator::write;
use crate::api::{Answer, Api, ApiError, unless_code};
use crate::pki::{Identity, new_key};
use crate::wait::{items, name_of, text};

const CREDENTIALS: &str = "hub-kubeconfig-secret";
const ORGANIZATION_OID: &[u64] = &[2, 5, 4, 10];

/// By the UID of their Klusterlet and its cluster's name: under a new name, an agent registers from scratch.
#[derive(Default)]
pub(super) struct Agents(HashMap<String, Agent>);

#[derive(Default)]
pub(super) struct Agent {
    hub: Option<Hub>,
    /// The name of the pending request, and its private key.
    request: Option<(String, String)>,
    /// The hub, through the issued certificate.
    registered: Option<Api>,
}

/// The hub, as the bootstrap Secret describes it.
struct Hub {
    kubeconfig: String,
    ca: String,
    api: Api,
}

pub(super) struct Connection {
    pub(super) condition: Value,
    pub(super) has_certificate: bool,
}

impl Agents {
    pub(super) fn of(&mut self, klusterlet: &Value) -> &mut Agent {
        let (uid, name) = (
            text(&klusterlet["metadata"]["uid"]),
            text(&klusterlet["spec"]["clusterName"]),
        );
        self.0.entry(format!("{uid}/{name}")).or_default()
    }
}

impl Agent {
    pub(super) fn round(
        &mut self,
        local: &Api,
        klusterlet: &Value,
        namespace: &str,
        bootstrap: Option<&Value>,
        is_running: bool,
    ) -> Connection {
        let loaded = bootstrap.map(|secret| self.load(text(&secret["data"]["kubeconfig"])));
        let joined = self.registered.as_ref().map(|hub| {
            announce(
                hub,
                local,
                text(&klusterlet["spec"]["clusterName"]),
                is_running,
            )
        });
        let secret = format!("{namespace}/bootstrap-hub-kubeconfig");
        let condition = if let Some(Ok(())) = joined {
            condition(
                "HubConnectionDegraded",
                false,
                "HubConnectionFunctional",
                "Hub connection is functioning correctly",
            )
        } else {
            let (first, about_first) = match loaded {
                None => (
                    "Missing",
                    format!("Failed to get bootstrap secret {secret}: not found"),
                ),
                Some(Err(error)) => (
                    "Error",
                    format!("Failed to build kube client with bootstrap secret {secret}: {error}"),
                ),
                Some(Ok(server)) => {
                    let secret = format!("bootstrap secret {secret} to apiserver {server}");
                    match self.bootstrap(local, klusterlet, namespace, is_running) {
                        Err(error @ ApiError { code: 403, .. }) => {
                            ("Unauthorized", format!("{} with {secret}", error.message))
                        }
                        Err(error @ ApiError { code: 0 | 401, .. }) => (
                            "Error",
                            format!(
                                "Failed to create SelfSubjectAccessReview with {secret}: {}",
                                error.message
                            ),
                        ),
                        _ => (
                            "Functional",
                            format!("The {secret} is configured correctly"),
                        ),
                    }
                }
            };
            let (second, about_second) = match joined {
                Some(Err(error)) => (
                    if error.code == 403 {
                        "Unauthorized"
                    } else {
                        "Error"
                    },
                    error.message,
                ),
                _ => (
                    "SecretMissing",
                    format!(
                        "Failed to get hub kubeconfig secret {namespace:?} {CREDENTIALS:?}: not found"
                    ),
                ),
            };
            let reason = format!("BootstrapSecret{first},HubKubeConfig{second}");
            condition(
                "HubConnectionDegraded",
                true,
                &reason,
                &format!("{about_first}\n{about_second}"),
            )
        };
        Connection {
            condition,
            has_certificate: self.registered.is_some(),
        }
    }

    /// Returns the hub's address. Another address or CA means registering from scratch.
    fn load(&mut self, kubeconfig: &str) -> anyhow::Result<String> {
        let hub = match self.hub.take() {
            Some(old) if old.kubeconfig == kubeconfig => old,
            old => {
                let new = Hub::parse(kubeconfig)?;
                if old.is_none_or(|old| old.ca != new.ca || old.api.server() != new.api.server()) {
                    *self = Self::default();
                }
                new
            }
        };
        Ok(self.hub.insert(hub).api.server().into())
    }

    /// Takes the next step towards a certificate.
    fn bootstrap(
        &mut self,
        local: &Api,
        klusterlet: &Value,
        namespace: &str,
        is_running: bool,
    ) -> Answer<()> {
        let Some(hub) = &self.hub else { return Ok(()) };
        let (spec, name) = (
            &klusterlet["spec"],
            text(&klusterlet["spec"]["clusterName"]),
        );
        let exists = hub.api.try_find("ManagedCluster", "", name)?.is_some();
        // As upstream, an agent that has its certificate never makes its ManagedCluster again.
        if !is_running || self.registered.is_some() {
            return Ok(());
        }
        if !exists {
            let fields = json!({
                "metadata": {"annotations": spec["registrationConfiguration"]["clusterAnnotations"]},
                "spec": {"hubAcceptsClient": false, "leaseDurationSeconds": 60},
            });
            hub.api.try_create(&object(
                &format!("cluster.{DOMAIN}/v1"),
                "ManagedCluster",
                "",
                name,
                fields,
            ))?;
        }
        let Some((request, key)) = &self.request else {
            let (request, key) = certificate_request(name, spec);
            self.request = Some((name_of(&hub.api.try_create(&request)?).into(), key));
            return Ok(());
        };
        let Some(request) = unless_code(
            404,
            hub.api.try_get("CertificateSigningRequest", "", request),
        )?
        else {
            self.request = None;
            return Ok(());
        };
        if let Some(certificate) = decode(&request["status"]["certificate"]) {
            let data = json!({
                "stringData": {"tls.crt": certificate, "tls.key": key, "cluster-name": name},
                // Upstream's has the bootstrap Secret's address and CA too, with the certificate for a user.
                "data": {"kubeconfig": hub.kubeconfig},
            });
            write(local, &object("v1", "Secret", namespace, CREDENTIALS, data))?;
            let identity = Identity {
                certificate,
                key: key.clone(),
            };
            self.registered = Api::connect(hub.api.server(), &hub.ca, Some(&identity)).ok();
        }
        Ok(())
    }
}

impl Hub {
    fn parse(kubeconfig: &str) -> anyhow::Result<Self> {
        let content: Value =
            serde_saphyr::from_str(&decode(&json!(kubeconfig)).context("no kubeconfig")?)?;
        let entry = |kind: &str, name: &Value| {
            let found = items(&content[format!("{kind}s")])
                .iter()
                .find(|entry| entry["name"] == *name);
            found
                .map(|entry| &entry[kind])
                .with_context(|| format!("invalid configuration: no {kind} {name}"))
        };
        let context = entry("context", &content["current-context"])?;
        let (cluster, user) = (
            entry("cluster", &context["cluster"])?,
            entry("user", &context["user"])?,
        );
        let server = text(&cluster["server"]).trim_end_matches('/');
        let is_local = reqwest::Url::parse(server)
            .is_ok_and(|url| matches!(url.host_str(), Some("127.0.0.1" | "localhost")));
        ensure!(
            is_local,
            "Post {server:?}: dial tcp: connect: network is unreachable"
        );
        let ca = decode(&cluster["certificate-authority-data"])
            .context("x509: certificate signed by unknown authority")?;
        let api = Api::connect(server, &ca, None)?.with_token(text(&user["token"]));
        Ok(Self {
            kubeconfig: kubeconfig.into(),
            ca,
            api,
        })
    }
}

fn announce(hub: &Api, local: &Api, name: &str, is_running: bool) -> Answer<()> {
    let cluster = hub.try_get("ManagedCluster", "", name)?;
    if !is_running || !cluster["status"]["version"].is_null() {
        return Ok(());
    }
    let clock = "The clock of the managed cluster is synced with the hub.";
    let conditions = vec![
        condition(
            "ManagedClusterConditionClockSynced",
            true,
            "ManagedClusterClockSynced",
            clock,
        ),
        condition(
            "ManagedClusterJoined",
            true,
            "ManagedClusterJoined",
            "Managed cluster joined",
        ),
        condition(
            "ManagedClusterConditionAvailable",
            true,
            "ManagedClusterAvailable",
            "Managed cluster is available",
        ),
    ];
    let node = local.try_list("Node", "")?.pop().unwrap_or_default();
    let status = json!({
        "version": {"kubernetes": local.request("GET", "/version", None)?["gitVersion"]},
        "capacity": node["status"]["capacity"],
        "allocatable": node["status"]["allocatable"],
    });
    report(hub, &cluster, conditions, status)
}

/// The CertificateSigningRequest, and its private key.
fn certificate_request(cluster: &str, spec: &Value) -> (Value, String) {
    let (key, group) = (
        new_key(),
        format!("system:open-cluster-management:{cluster}"),
    );
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::OrganizationName, &group);
    // rcgen keeps one value a type, so the second organization goes in by its number.
    let second = DnType::CustomDnType(ORGANIZATION_OID.into());
    params
        .distinguished_name
        .push(second, "system:open-cluster-management:managed-clusters");
    params.distinguished_name.push(
        DnType::CommonName,
        format!("{group}:{:05x}", fastrand::u32(..1 << 20)),
    );
    let pem = params
        .serialize_request(&key)
        .and_then(|request| request.pem())
        .expect("a certificate request");
    let request = json!({
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"generateName": format!("{cluster}-"), "labels": {"open-cluster-management.io/cluster-name": cluster}},
        "spec": {
            "request": BASE64_STANDARD.encode(pem),
            "signerName": "kubernetes.io/kube-apiserver-client",
            "usages": ["digital signature", "key encipherment", "client auth"],
            "expirationSeconds": spec["registrationConfiguration"]["clientCertExpirationSeconds"].as_u64().filter(|&seconds| seconds > 0),
        },
    });
    (request, key.serialize_pem())
}

fn decode(value: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()
}
