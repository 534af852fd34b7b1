//! Reaching a hub from outside: its address, its CA, and the kubeconfig that an agent starts with.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use x509_parser::pem::Pem;

use super::hub;
use crate::cluster::{Cluster, Endpoint, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::{self, Json};

/// A server and its CA in PEM. The agent registers anew when either changes by a byte, so the CA is never re-encoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Address {
    pub server: String,
    pub ca: Option<Vec<u8>>,
}

impl Address {
    pub fn of(endpoint: &Endpoint) -> Self {
        Self {
            server: endpoint.server.clone(),
            ca: endpoint.ca.clone(),
        }
    }

    /// The first cluster of a kubeconfig.
    pub fn in_kubeconfig(text: &str) -> Option<Self> {
        let config = manifest::parse_values("kubeconfig", text.as_bytes())
            .ok()?
            .into_iter()
            .next()?;
        let cluster = config.items("clusters").first()?.at("cluster");
        let ca = BASE64
            .decode(cluster.text("certificate-authority-data"))
            .ok()
            .filter(|ca| !ca.is_empty());
        Some(Self {
            server: cluster.at("server").as_str()?.to_owned(),
            ca,
        })
    }

    /// What a cluster publishes about itself in `kube-public/cluster-info`.
    pub async fn published_by(cluster: &Cluster) -> Result<Option<Self>> {
        Ok(hub::cluster_info(cluster)
            .await?
            .and_then(|info| Self::in_kubeconfig(info.text("data.kubeconfig"))))
    }

    /// One hub may have several addresses, and a proxy's CA may be added to its own.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        let of = |address: &Self| certificates(address.ca.as_deref().unwrap_or_default());
        self.server == other.server
            || of(self)
                .first()
                .is_some_and(|first| of(other).first() == Some(first))
    }

    fn entry(&self) -> Value {
        let mut entry = json!({"server": self.server});
        if let Some(ca) = &self.ca {
            entry.set("certificate-authority-data", BASE64.encode(ca));
        }
        entry
    }

    pub fn bootstrap_kubeconfig(&self, token: &str, proxy: Option<&str>) -> String {
        let mut cluster = self.entry();
        if let Some(proxy) = proxy {
            cluster.set("proxy-url", proxy);
        }
        manifest::to_yaml(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            // The agent compares this name too.
            "clusters": [{"name": "hub", "cluster": cluster}],
            "users": [{"name": "bootstrap", "user": {"token": token}}],
            "contexts": [{"name": "bootstrap", "context": {"cluster": "hub", "user": "bootstrap", "namespace": "default"}}],
            "current-context": "bootstrap",
        }))
    }

    /// Adds the certificates that are not there yet.
    pub fn trust_also(&mut self, more: &[u8]) {
        let mut bundle = self.ca.take().unwrap_or_default();
        for certificate in certificates(more) {
            if certificates(&bundle).contains(&certificate) {
                continue;
            }
            bundle.extend(bundle.last().filter(|last| **last != b'\n').map(|_| b'\n'));
            bundle.extend(b"-----BEGIN CERTIFICATE-----\n");
            BASE64
                .encode(certificate)
                .as_bytes()
                .chunks(64)
                .for_each(|line| bundle.extend(line.iter().chain(b"\n")));
            bundle.extend(b"-----END CERTIFICATE-----\n");
        }
        self.ca = Some(bundle).filter(|bundle| !bundle.is_empty());
    }
}

pub(super) fn cluster_info(endpoint: &Endpoint) -> String {
    let clusters = json!([{"name": "", "cluster": Address::of(endpoint).entry()}]);
    manifest::to_yaml(&json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters}))
}

/// The certificates of a PEM bundle, in DER.
pub(super) fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    let blocks = Pem::iter_from_buffer(pem).map_while(Result::ok);
    blocks
        .filter(|block| block.parse_x509().is_ok())
        .map(|block| block.contents)
        .collect()
}

/// As `openssl x509 -fingerprint -sha256` prints it.
fn fingerprint(certificate: &[u8]) -> String {
    Sha256::digest(certificate)
        .iter()
        .map(|byte| format!("{byte:02X}"))
        .collect::<Vec<_>>()
        .join(":")
}

fn is_about(failure: &Failure, id: &str) -> bool {
    failure.findings.iter().any(|finding| finding.id == id)
}

/// Connects as the bootstrap user over verified TLS, finding the CA if none is given. `local` lends its deadline.
pub(super) async fn connect(
    local: &Cluster,
    given: Address,
    token: &str,
) -> Result<(Cluster, Address)> {
    let open = async |ca: Option<&[u8]>, token, verify| {
        let endpoint = Endpoint::with_token(&given.server, token, ca, verify)?;
        Cluster::connect(endpoint, local.deadline().clone(), local.events().clone())
            .await
            .map_err(in_join_terms)
    };
    if given.server.starts_with("http://") {
        let cause = format!(
            "{} is plain HTTP, so the token travels in the clear.",
            given.server
        );
        local.events().notice(
            Finding::may_heal("hub-ca-unverified", cause).fix("Use the hub's https:// address."),
        );
    }
    if given.ca.is_some() || given.server.starts_with("http://") {
        return Ok((
            open(given.ca.as_deref(), Some(token), true).await?,
            given.clone(),
        ));
    }
    let with_ca = |ca| Address {
        ca,
        ..given.clone()
    };
    match open(None, Some(token), true).await {
        // This machine trusts the hub, but the agent's image may not know the same roots.
        Ok(hub) => {
            let ca = published_ca(&hub).await?;
            let fits = ca.is_some() && open(ca.as_deref(), Some(token), true).await.is_ok();
            return Ok((hub, with_ca(ca.filter(|_| fits))));
        }
        Err(failure)
            if is_about(&failure, "cluster-unreachable")
                || is_about(&failure, "hub-token-refused") =>
        {
            return Err(failure);
        }
        Err(_) => {}
    }
    // Most clusters show cluster-info to anyone, and the token then goes only to the holder of that CA.
    let public = async { published_ca(&open(None, None, false).await?).await };
    let ca = match public.await {
        Ok(Some(ca)) => Some(ca),
        _ => published_ca(&open(None, Some(token), false).await?).await?,
    };
    if let Some(first) = certificates(ca.as_deref().unwrap_or_default()).first() {
        let finding = Finding::may_heal(
            "hub-ca-unverified",
            format!(
                "No CA was given, so the one that {} offers is taken on trust.",
                given.server
            ),
        )
        .evidence(format!("SHA-256 fingerprint {}", fingerprint(first)))
        .fix("Compare it with the hub's CA. Next time, pass --ca-file or --ca-data.");
        local.events().notice(finding);
    }
    Ok((open(ca.as_deref(), Some(token), true).await?, with_ca(ca)))
}

pub(super) async fn published_ca(hub: &Cluster) -> Result<Option<Vec<u8>>> {
    if let Some(ca) = Address::published_by(hub)
        .await?
        .and_then(|published| published.ca)
    {
        return Ok(Some(ca));
    }
    let root = hub
        .get(
            &Resource::CONFIG_MAPS,
            Some("kube-public"),
            "kube-root-ca.crt",
        )
        .await?;
    Ok(root.and_then(|root| Some(root.at("data").get("ca.crt")?.as_str()?.as_bytes().to_vec())))
}

/// The usual advice is about a kubeconfig, and here there is none.
fn in_join_terms(mut failure: Failure) -> Failure {
    if is_about(&failure, "login-refused") {
        let finding = Finding::certain(
            "hub-token-refused",
            "The hub does not accept the token. It has expired, was deleted, or is another hub's.",
        )
        .fix("Get a new join command on the hub:\n  hubwright get token");
        return Failure::from_finding(Exit::Unreachable, finding);
    }
    for finding in &mut failure.findings {
        match finding.id {
            "certificate-untrusted" => {
                finding.fix =
                    Some("Check --hub-apiserver, and pass the CA that signed its certificate with --ca-file.".into())
            }
            "cluster-unreachable" => {
                finding.fix = Some("Check --hub-apiserver, and that this machine can reach the hub.".into())
            }
            _ => {}
        }
    }
    failure
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_ca() -> Vec<u8> {
        rcgen::generate_simple_self_signed(["ca".to_owned()])
            .unwrap()
            .cert
            .pem()
            .into_bytes()
    }

    #[test]
    fn the_agent_gets_the_ca_byte_for_byte() {
        let address = Address {
            server: "https://hub:6443".into(),
            ca: Some([b"# ours\r\n".as_slice(), &new_ca()].concat()),
        };
        assert_eq!(
            Address::in_kubeconfig(&address.bootstrap_kubeconfig("token", None)),
            Some(address)
        );
    }

    #[test]
    fn a_proxy_ca_is_added_once_and_leaves_the_hub_the_same() {
        let (own, proxy) = (new_ca(), new_ca());
        let direct = Address {
            server: "https://a".into(),
            ca: Some(own.trim_ascii_end().to_vec()),
        };
        let mut proxied = Address {
            server: "https://b".into(),
            ..direct.clone()
        };
        proxied.trust_also(&[proxy.as_slice(), &own, &proxy].concat());
        assert_eq!(
            certificates(proxied.ca.as_ref().unwrap()),
            certificates(&[own, proxy.clone()].concat())
        );
        assert!(proxied.is_same_cluster(&direct));
        assert!(!proxied.is_same_cluster(&Address {
            server: "https://c".into(),
            ca: Some(proxy)
        }));
    }
}
