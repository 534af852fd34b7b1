//! The proxy server on the hub: finding it, logging in to it, and offering a cluster behind it on a local port.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;

use super::tunnel::Tunnel;
use crate::cluster::{Cluster, Filter, PortForward, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::{Pod, Secret};
use crate::ocm::api::require;

const CONFIGURATIONS: Resource = Resource::cluster_wide(
    "proxy.open-cluster-management.io",
    "v1alpha1",
    "ManagedProxyConfiguration",
    "managedproxyconfigurations",
);
const POD_LABEL: &str = "proxy.open-cluster-management.io/component-name=proxy-server";
const DIAL_TIME: Duration = Duration::from_secs(15);

/// Where the proxy server takes clients. On 127.0.0.1, that is its pod's port, through the hub's API server.
pub(crate) struct Route {
    pub host: String,
    pub port: u16,
}

impl Default for Route {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.to_string(),
            port: 8090,
        }
    }
}

/// In PEM.
pub(crate) struct Credentials {
    pub ca: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub(crate) struct ProxyServer {
    hub: Cluster,
    namespace: String,
    route: Route,
    /// The pod to forward to, unless the route names a host.
    pod: Option<String>,
    connector: TlsConnector,
}

impl ProxyServer {
    /// `None` if the hub lacks the add-on. Without `credentials`, those in the hub's Secrets are used.
    pub async fn find(
        hub: &Cluster,
        route: Route,
        credentials: Option<Credentials>,
    ) -> Result<Option<Self>> {
        let Some(configuration) = hub.get(&CONFIGURATIONS, None, "cluster-proxy").await? else {
            return Ok(None);
        };
        let namespace = configuration.text("spec.proxyServer.namespace").to_owned();
        let mut pod = None;
        if route.host == Route::default().host {
            pod = Some(ready_pod(hub, &namespace).await?);
        }
        let credentials = match credentials {
            Some(given) => given,
            None => Credentials::on_hub(hub, &namespace).await?,
        };
        let connector = credentials
            .connector()
            .context("The proxy's certificates cannot be used")?;
        Ok(Some(Self {
            hub: hub.clone(),
            namespace,
            route,
            pod,
            connector,
        }))
    }

    /// The port forward must be kept for as long as the tunnel.
    async fn dial(&self, cluster: &str) -> anyhow::Result<(Tunnel, Option<PortForward>)> {
        let name = ServerName::try_from(self.route.host.clone())?;
        let hub = self.hub.until(self.hub.deadline().renewed(DIAL_TIME));
        let dialing = async {
            let Some(pod) = &self.pod else {
                let stream =
                    TcpStream::connect((self.route.host.as_str(), self.route.port)).await?;
                let secured = self.connector.connect(name, stream).await?;
                return anyhow::Ok((Tunnel::dial(secured, cluster).await?, None));
            };
            let mut forward = hub
                .port_forward(&self.namespace, pod, self.route.port)
                .await?;
            let secured = self.connector.connect(name, forward.take_stream()).await?;
            Ok((Tunnel::dial(secured, cluster).await?, Some(forward)))
        };
        hub.deadline()
            .run(dialing)
            .await
            .context("no answer within 15 seconds")?
    }

    /// Offers the cluster's API server on a port of this machine for as long as `work` takes, which gets its address.
    pub async fn offering<T>(
        &self,
        cluster: &str,
        work: impl AsyncFnOnce(SocketAddr) -> T,
    ) -> Result<T> {
        // A tunnel that fails later only closes its connection, which says nothing of why.
        self.dial(cluster)
            .await
            .map_err(|error| no_tunnel(cluster, &error))?;
        let cannot_listen = |error| {
            Failure::new(
                Exit::Failed,
                format!("Cannot listen on 127.0.0.1: {error}."),
            )
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .map_err(cannot_listen)?;
        let mut working = std::pin::pin!(work(listener.local_addr().map_err(cannot_listen)?));

        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                result = &mut working => return Ok(result),
                Ok((local, _)) = listener.accept() => connections.push(async move {
                    let (tunnel, _forward) = self.dial(cluster).await?;
                    tunnel.carry(local).await
                }),
                Some(_) = connections.next() => {}
            }
        }
    }

    /// How long the cluster's API server takes to say that it is healthy. No credential is sent to it.
    pub async fn probe(&self, cluster: &str) -> Result<Duration> {
        let asking = self.offering(cluster, async |address| {
            let client = reqwest::Client::builder()
                .no_proxy()
                .tls_danger_accept_invalid_certs(true);
            let client = client
                .redirect(reqwest::redirect::Policy::none())
                .timeout(DIAL_TIME)
                .build()?;
            let began = Instant::now();
            let status = client
                .get(format!("https://{address}/healthz"))
                .send()
                .await?
                .status();
            anyhow::ensure!(status.is_success(), "its /healthz answers {status}");
            Ok(began.elapsed())
        });
        asking.await?.map_err(|error| no_tunnel(cluster, &error))
    }
}

fn no_tunnel(cluster: &str, error: &anyhow::Error) -> Failure {
    let subject = crate::text::shell_words(["managedclusteraddon/cluster-proxy", "-n", cluster]);
    let finding = Finding::may_heal(
        FindingId::ClusterNotReached,
        format!("{cluster} does not answer through cluster-proxy."),
    )
    .evidence(format!("{error:#}"))
    .fix(format!(
        "See whether its agent is there:\n  hubwright why {subject}"
    ));
    Failure::from_finding(Exit::Unreachable, finding)
}

async fn ready_pod(hub: &Cluster, namespace: &str) -> Result<String> {
    let pods = hub
        .list(&Resource::PODS, Some(namespace), &Filter::labels(POD_LABEL))
        .await?;
    match pods
        .iter()
        .find(|pod| Pod(pod).is_ready() && !pod.is_terminating())
    {
        Some(pod) => Ok(pod.name().to_owned()),
        None => Err(
            Failure::new(Exit::Failed, "No pod of the proxy server is ready.").fix(format!(
                "Find out why:\n  hubwright why -n {}",
                crate::text::shell(namespace)
            )),
        ),
    }
}

impl Credentials {
    async fn on_hub(hub: &Cluster, namespace: &str) -> Result<Self> {
        let ca = require(hub, &Resource::SECRETS, Some(namespace), "proxy-server-ca").await?;
        let client = require(hub, &Resource::SECRETS, Some(namespace), "proxy-client").await?;
        let value = |secret, key| {
            Secret::of(secret)
                .map(|it| it.value(key))
                .unwrap_or_default()
        };
        Ok(Self {
            ca: value(&ca, "ca.crt"),
            certificate: value(&client, "tls.crt"),
            key: value(&client, "tls.key"),
        })
    }

    fn connector(&self) -> anyhow::Result<TlsConnector> {
        let mut roots = rustls::RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(&self.ca) {
            roots.add(certificate?)?;
        }
        let chain = CertificateDer::pem_slice_iter(&self.certificate).collect::<Result<_, _>>()?;
        let provider = CryptoProvider::get_default().context("TLS has not been set up")?;
        let mut config = rustls::ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(&self.key)?)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config).into())
    }
}
