//! Reaching a hub from outside, and finding what agents need in order to do the same.

use sha2::{Digest, Sha256};

use super::options::JoinOptions;
use crate::cluster::{ApiError, Cluster, Endpoint, Resource, Trust};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::k8s::ocm::HUB_NAMESPACE;
use crate::ocm::address::{Address, certificates, published_ca};
use crate::ocm::api::{config_text, refusal, require, require_hub};
use crate::redact;

/// A connection to the hub, and what agents need in order to make their own.
pub(in crate::ocm) struct HubAccess {
    pub cluster: Cluster,
    pub address: Address,
    pub grpc_ca: Option<String>,
}

impl HubAccess {
    /// Connects as the bootstrap user over verified TLS, finding the CA if none is given. `local` lends its deadline.
    pub async fn by_token(local: &Cluster, token: &str, options: &JoinOptions) -> Result<Self> {
        Self::dial(local, token, options)
            .await
            .map_err(in_join_terms)
    }

    async fn dial(local: &Cluster, token: &str, options: &JoinOptions) -> Result<Self> {
        let server = options.route.hub_apiserver.as_deref().unwrap_or_default();
        let dialler = Dialler {
            local,
            server,
            token,
        };
        let is_plain = server.starts_with("http://");
        if is_plain {
            let cause = format!("{server} is plain HTTP, so the token travels in the clear.");
            let finding = Finding::may_heal(FindingId::HubCaUnverified, cause);
            local
                .events()
                .notice(finding.fix("Use the hub's https:// address."));
        }

        let (cluster, ca) = if options.route.ca.is_some() || is_plain {
            let ca = options.route.ca.clone();
            (dialler.verified(ca.as_deref()).await?, ca)
        } else {
            dialler.find_ca().await?
        };
        let server = server.to_owned();
        Self::new(cluster, Address { server, ca }, options).await
    }

    /// Uses the user's own connection. The agents get its address and CA, unless others are given.
    pub async fn by_context(cluster: Cluster, options: &JoinOptions) -> Result<Self> {
        let own = Address::of(cluster.endpoint());
        let mut address = Address {
            server: options.route.hub_apiserver.clone().unwrap_or(own.server),
            ca: options.route.ca.clone().or(own.ca),
        };
        if address.ca.is_none() && cluster.endpoint().skips_verification() {
            address.ca = published_ca(&cluster).await?;
        }
        Self::new(cluster, address, options).await
    }

    async fn new(cluster: Cluster, mut address: Address, options: &JoinOptions) -> Result<Self> {
        require_hub(&cluster).await?;

        let route = &options.route;
        if route.force_internal_endpoint_lookup {
            address.server = internal_address(&cluster, "--force-internal-endpoint-lookup").await?;
        }
        if let Some(proxy) = &route.proxy_url {
            check_proxy(proxy)?;
            if let Some(file) = &route.proxy_ca_file {
                address.trust_also(file.text.as_bytes());
            }
        }

        let grpc_ca = match &options.registration.grpc_ca_file {
            Some(file) => Some(file.text.clone()),
            None if options.registration.grpc_server.is_some() => {
                published_grpc_ca(&cluster).await?
            }
            None => None,
        };
        Ok(Self {
            cluster,
            address,
            grpc_ca,
        })
    }
}

fn check_proxy(proxy: &str) -> Result<()> {
    let url = url::Url::parse(proxy)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https" | "socks5"))
        .ok_or_else(|| {
            Failure::bad_input("--proxy-url must start with http://, https:// or socks5://.")
        })?;
    if let Some(password) = url.password() {
        redact::remember(password);
    }
    Ok(())
}

async fn published_grpc_ca(hub: &Cluster) -> Result<Option<String>> {
    let bundle = require(
        hub,
        &Resource::CONFIG_MAPS,
        Some(HUB_NAMESPACE),
        "ca-bundle-configmap",
    )
    .await?;
    Ok(config_text(&bundle, "ca-bundle.crt").map(str::to_owned))
}

/// The address in a cluster's cluster-info, which `flag` asked for.
pub(super) async fn internal_address(cluster: &Cluster, flag: &str) -> Result<String> {
    if let Some(address) = Address::published_by(cluster).await?
        && !address.server.is_empty()
    {
        return Ok(address.server);
    }
    let context = &cluster.endpoint().context;
    let cause = format!("{context} has no address in kube-public/cluster-info.");
    Err(refusal(
        Finding::certain(FindingId::ClusterInfoMissing, cause).fix(format!(
            "Leave out {flag}, and give an address that pods can reach."
        )),
    ))
}

struct Dialler<'a> {
    local: &'a Cluster,
    server: &'a str,
    token: &'a str,
}

impl Dialler<'_> {
    async fn open(&self, endpoint: Endpoint) -> Result<Cluster> {
        let deadline = self.local.deadline().clone();
        Cluster::connect(endpoint, deadline, self.local.events().clone()).await
    }

    async fn verified(&self, ca: Option<&[u8]>) -> Result<Cluster> {
        let trust = ca.map_or(Trust::SystemRoots, Trust::Ca);
        self.open(Endpoint::with_token(self.server, Some(self.token), trust)?)
            .await
    }

    async fn unverified_ca(&self, token: Option<&str>) -> Result<Option<Vec<u8>>> {
        let hub = self
            .open(Endpoint::with_token(self.server, token, Trust::Anyone)?)
            .await?;
        published_ca(&hub).await
    }

    async fn find_ca(&self) -> Result<(Cluster, Option<Vec<u8>>)> {
        match self.verified(None).await {
            // This machine trusts the hub, but the agent's image may not know the same roots.
            Ok(hub) => {
                let ca = published_ca(&hub).await?;
                let fits = ca.is_some() && self.verified(ca.as_deref()).await.is_ok();
                return Ok((hub, if fits { ca } else { None }));
            }
            Err(failure)
                if is_about(
                    &failure,
                    &[FindingId::ClusterUnreachable, FindingId::LoginRefused],
                ) =>
            {
                return Err(failure);
            }
            Err(_) => {}
        }

        // Most clusters show cluster-info to anyone, and the token then goes only to the holder of that CA.
        let ca = match self.unverified_ca(None).await {
            Ok(Some(ca)) => Some(ca),
            _ => self.unverified_ca(Some(self.token)).await?,
        };
        if let Some(first) = certificates(ca.as_deref().unwrap_or_default()).first() {
            self.local
                .events()
                .notice(taken_on_trust(self.server, first));
        }
        Ok((self.verified(ca.as_deref()).await?, ca))
    }
}

/// With the fingerprint as `openssl x509 -fingerprint -sha256` prints it.
fn taken_on_trust(server: &str, certificate: &[u8]) -> Finding {
    let digest = Sha256::digest(certificate);
    let bytes: Vec<String> = digest.iter().map(|byte| format!("{byte:02X}")).collect();
    let cause = format!("No CA was given, so the one that {server} offers is taken on trust.");
    Finding::may_heal(FindingId::HubCaUnverified, cause)
        .evidence(format!("SHA-256 fingerprint {}", bytes.join(":")))
        .fix("Compare it with the hub's CA. Next time, pass --ca-file or --ca-data.")
}

fn is_about(failure: &Failure, ids: &[FindingId]) -> bool {
    failure
        .findings
        .iter()
        .any(|finding| ids.contains(&finding.id))
}

fn token_refused(cause: &str) -> Failure {
    let finding = Finding::certain(FindingId::HubTokenRefused, cause)
        .fix("Get a new join command on the hub. After delete token, run init there instead:\n  hubwright get token");
    Failure::from_finding(Exit::Unreachable, finding)
}

const NOT_PERMITTED: &str = "The hub does not let this token register a cluster. It was just revoked, or is not a join token.";
const NOT_ACCEPTED: &str =
    "The hub does not accept the token. It has expired, was deleted, or is another hub's.";

/// For an error of a request that every join token may make.
///
/// An API server remembers a deleted token's user for some seconds, and meanwhile answers 403 instead of 401.
pub(super) fn blame_token(error: ApiError) -> Failure {
    match error.code {
        401 => token_refused(NOT_ACCEPTED),
        403 => token_refused(NOT_PERMITTED),
        _ => error.into(),
    }
}

/// The usual advice is about a kubeconfig, and here there is none.
fn in_join_terms(mut failure: Failure) -> Failure {
    if is_about(&failure, &[FindingId::LoginRefused]) {
        return token_refused(NOT_ACCEPTED);
    }
    if is_about(&failure, &[FindingId::RequestRefused]) {
        return token_refused(NOT_PERMITTED);
    }

    for finding in &mut failure.findings {
        let fix = match finding.id {
            FindingId::CertificateUntrusted => {
                "Check --hub-apiserver, and pass the CA that signed its certificate with --ca-file."
            }
            FindingId::ClusterUnreachable => {
                "Check --hub-apiserver, and that this machine can reach the hub."
            }
            _ => continue,
        };
        finding.fix = Some(fix.into());
    }
    failure
}
