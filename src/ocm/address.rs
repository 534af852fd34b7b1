//! A cluster's address and CA, and the kubeconfigs that hold them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use x509_parser::pem::Pem;

use super::api::config_text;
use crate::cluster::{Cluster, Endpoint, Resource};
use crate::failure::Result;
use crate::json::Json;
use crate::manifest;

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
        let cluster = first_cluster(text)?;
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
        let info = cluster_info(cluster).await?.unwrap_or_default();
        Ok(config_text(&info, "kubeconfig").and_then(Self::in_kubeconfig))
    }

    /// One hub may have several addresses, and a proxy's CA may be added to its own.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        let ca = self.first_certificate();
        self.server == other.server || (ca.is_some() && ca == other.first_certificate())
    }

    pub fn first_certificate(&self) -> Option<Vec<u8>> {
        certificates(self.ca.as_deref()?).into_iter().next()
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
            if bundle.last().is_some_and(|last| *last != b'\n') {
                bundle.push(b'\n');
            }
            let block = pem::Pem::new("CERTIFICATE", certificate);
            let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
            bundle.extend(pem::encode_config(&block, unix).bytes());
        }
        self.ca = Some(bundle).filter(|bundle| !bundle.is_empty());
    }
}

fn first_cluster(kubeconfig: &str) -> Option<Value> {
    let documents = manifest::parse_values("kubeconfig", kubeconfig.as_bytes()).ok()?;
    Some(
        documents
            .first()?
            .items("clusters")
            .first()?
            .at("cluster")
            .clone(),
    )
}

/// The proxy through which a kubeconfig reaches its first cluster.
pub(super) fn proxy_in(kubeconfig: &str) -> Option<String> {
    Some(
        first_cluster(kubeconfig)?
            .get("proxy-url")?
            .as_str()?
            .to_owned(),
    )
}

/// The ConfigMap in which a cluster publishes its address.
pub(super) async fn cluster_info(cluster: &Cluster) -> Result<Option<Value>> {
    let namespace = Some("kube-public");
    Ok(cluster
        .get(&Resource::CONFIG_MAPS, namespace, "cluster-info")
        .await?)
}

/// The CA that a cluster publishes for itself.
pub(super) async fn published_ca(cluster: &Cluster) -> Result<Option<Vec<u8>>> {
    let published = Address::published_by(cluster).await?;
    if let Some(ca) = published.and_then(|address| address.ca) {
        return Ok(Some(ca));
    }
    let root = cluster
        .get(
            &Resource::CONFIG_MAPS,
            Some("kube-public"),
            "kube-root-ca.crt",
        )
        .await?
        .unwrap_or_default();
    Ok(config_text(&root, "ca.crt").map(|ca| ca.as_bytes().to_vec()))
}

/// The kubeconfig for a cluster-info that names this endpoint.
pub(super) fn cluster_info_kubeconfig(endpoint: &Endpoint) -> String {
    let clusters = json!([{"name": "", "cluster": Address::of(endpoint).entry()}]);
    manifest::to_yaml(&json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters}))
}

/// The certificates of a PEM bundle, in DER.
pub(crate) fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    let blocks = Pem::iter_from_buffer(pem).map_while(Result::ok);
    blocks
        .filter(|block| block.parse_x509().is_ok())
        .map(|block| block.contents)
        .collect()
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
