//! Choosing a cluster and credentials as kubectl does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use serde_json::json;

use super::proxy;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::text;

/// Long enough for a login in a browser.
const PLUGIN_PATIENCE: Duration = Duration::from_secs(120);

/// The merged kubeconfig files.
#[derive(Clone)]
pub(crate) struct Kubeconfigs {
    merged: Kubeconfig,
    files: Vec<PathBuf>,
}

/// One cluster and the credentials for it.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub context: String,
    /// The name of the context's cluster entry.
    pub cluster_name: String,
    pub server: String,
    /// The context's namespace, or `default`.
    pub namespace: String,
    /// Whether the context names that namespace itself.
    pub names_namespace: bool,
    /// The CA in PEM, byte for byte as configured.
    pub ca: Option<Vec<u8>>,
    /// Just this context; `None` inside a pod with no kubeconfig.
    config: Option<Box<Kubeconfig>>,
    files: Vec<PathBuf>,
}

fn unusable(cause: impl Into<String>, fix: impl Into<String>) -> Failure {
    Failure::from_finding(
        Exit::BadInput,
        Finding::certain("kubeconfig-invalid", cause).fix(fix),
    )
}

impl Kubeconfigs {
    /// The named file, else those in `KUBECONFIG` that exist, else `~/.kube/config`.
    pub fn load(explicit: Option<&Path>) -> Result<Self> {
        let files = match (
            explicit,
            std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()),
        ) {
            (Some(file), _) => vec![file.to_owned()],
            (None, Some(list)) => std::env::split_paths(&list)
                .filter(|file| file.exists())
                .collect(),
            (None, None) => std::env::home_dir()
                .map(|home| home.join(".kube/config"))
                .filter(|file| file.exists())
                .into_iter()
                .collect(),
        };
        Self::read(files)
    }

    fn read(files: Vec<PathBuf>) -> Result<Self> {
        let mut merged = Kubeconfig::default();
        for file in &files {
            merged = Kubeconfig::read_from(file)
                .and_then(|next| merged.merge(next))
                .map_err(|error| {
                    let reason = match error {
                        KubeconfigError::ReadConfig(error, _) => error.to_string(),
                        // The parser's own message quotes the file, which holds credentials.
                        _ => "it is not a valid kubeconfig".to_owned(),
                    };
                    let fix = format!(
                        "See what kubectl makes of it:\n  kubectl config view --kubeconfig {}",
                        text::shell(&file.to_string_lossy())
                    );
                    unusable(format!("Cannot read {}: {reason}.", file.display()), fix)
                })?;
        }
        Ok(Self { merged, files })
    }

    /// A kubeconfig that was not read from this machine's own configuration. `name` says where it is from.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let invalid = |_| {
            unusable(
                format!("{name} is not a valid kubeconfig."),
                "Fetch the cluster's kubeconfig again.",
            )
        };
        Ok(Self {
            merged: Kubeconfig::from_yaml(text).map_err(invalid)?,
            files: Vec::new(),
        })
    }

    /// Whether using it runs no program and sends no local file, which one found in a cluster must never do.
    pub fn is_self_contained(&self) -> bool {
        self.merged
            .auth_infos
            .iter()
            .filter_map(|named| named.auth_info.as_ref())
            .all(|user| {
                let files = [&user.token_file, &user.client_certificate, &user.client_key];
                user.exec.is_none()
                    && user.auth_provider.is_none()
                    && files.iter().all(|file| file.is_none())
            })
    }

    pub fn contexts(&self) -> impl Iterator<Item = &str> {
        self.merged
            .contexts
            .iter()
            .map(|context| context.name.as_str())
    }

    /// The named context, else the current one, else the pod's own account if there is no kubeconfig at all.
    pub fn endpoint(&self, context: Option<&str>) -> Result<Endpoint> {
        if self.merged.contexts.is_empty() && self.merged.clusters.is_empty() {
            return Endpoint::in_cluster().filter(|_| context.is_none()).ok_or_else(|| {
                let looked = std::env::var("KUBECONFIG").ok().filter(|list| !list.is_empty());
                let looked = self.files.first().map(|file| file.display().to_string()).or(looked);
                let finding = Finding::certain("kubeconfig-missing", "No kubeconfig names a cluster.")
                    .evidence(format!("looked in {}", looked.as_deref().unwrap_or("~/.kube/config")))
                    .fix("Pass --kubeconfig FILE or set KUBECONFIG. k3s keeps its own in /etc/rancher/k3s/k3s.yaml.");
                Failure::from_finding(Exit::Unreachable, finding)
            });
        }
        let wanted = context
            .or(self.merged.current_context.as_deref())
            .unwrap_or_default();
        let named = self
            .merged
            .contexts
            .iter()
            .find(|named| named.name == wanted)
            .ok_or_else(|| self.unknown(wanted))?;
        let chosen = named.context.clone().unwrap_or_default();
        let clusters: Vec<_> = self
            .merged
            .clusters
            .iter()
            .filter(|named| named.name == chosen.cluster)
            .cloned()
            .collect();
        let cluster = clusters
            .first()
            .and_then(|named| named.cluster.clone())
            .unwrap_or_default();
        let server = cluster
            .server
            .filter(|server| !server.is_empty())
            .ok_or_else(|| {
                unusable(
                    format!("Context {wanted} names no server."),
                    "Fetch the cluster's kubeconfig again, or choose another --context.",
                )
            })?;
        let ca = match (
            &cluster.certificate_authority_data,
            &cluster.certificate_authority,
        ) {
            (Some(data), _) => BASE64.decode(data.trim()).ok(),
            (None, file) => file.as_ref().and_then(|file| std::fs::read(file).ok()),
        };
        let config = Kubeconfig {
            current_context: Some(wanted.to_owned()),
            contexts: vec![named.clone()],
            clusters,
            auth_infos: self
                .merged
                .auth_infos
                .iter()
                .filter(|user| Some(&user.name) == chosen.user.as_ref())
                .cloned()
                .collect(),
            ..Kubeconfig::default()
        };
        Ok(Endpoint {
            context: wanted.to_owned(),
            cluster_name: chosen.cluster,
            server,
            names_namespace: chosen
                .namespace
                .as_ref()
                .is_some_and(|namespace| !namespace.is_empty()),
            namespace: chosen
                .namespace
                .filter(|namespace| !namespace.is_empty())
                .unwrap_or_else(|| "default".into()),
            ca,
            config: Some(Box::new(config)),
            files: self.files.clone(),
        })
    }

    fn unknown(&self, wanted: &str) -> Failure {
        let cause = match wanted {
            "" => "The kubeconfig has no current context.".to_owned(),
            _ => format!("The kubeconfig has no context named {wanted}."),
        };
        let fix = match text::closest(wanted, self.contexts()) {
            Some(likely) => format!("Did you mean --context {}?", text::shell(likely)),
            None => "Choose one with --context.".to_owned(),
        };
        let known = format!("it has {}", text::list(self.contexts(), 8));
        Failure::from_finding(
            Exit::BadInput,
            Finding::certain("context-unknown", cause)
                .evidence(known)
                .fix(fix),
        )
    }
}

impl Endpoint {
    /// A server reached without a kubeconfig. With no CA, its certificate is checked only if `verify` is set.
    pub fn with_token(
        server: &str,
        token: Option<&str>,
        ca: Option<&[u8]>,
        verify: bool,
    ) -> Result<Self> {
        let config = json!({
            "current-context": server,
            "contexts": [{"name": server, "context": {"cluster": "given", "user": "given"}}],
            "users": [{"name": "given", "user": {"token": token}}],
            "clusters": [{"name": "given", "cluster": {
                "server": server,
                "certificate-authority-data": ca.map(|ca| BASE64.encode(ca)),
                "insecure-skip-tls-verify": ca.is_none() && !verify,
            }}],
        });
        let merged = serde_json::from_value(config)
            .map_err(|_| Failure::bad_input(format!("Cannot address {server}.")))?;
        Kubeconfigs {
            merged,
            files: Vec::new(),
        }
        .endpoint(None)
    }

    pub fn skips_verification(&self) -> bool {
        let cluster = self
            .config
            .as_ref()
            .and_then(|config| config.clusters.first()?.cluster.as_ref());
        cluster.is_some_and(|cluster| cluster.insecure_skip_tls_verify == Some(true))
    }

    fn in_cluster() -> Option<Self> {
        let config = kube::Config::incluster().ok()?;
        Some(Self {
            context: "in-cluster".into(),
            cluster_name: "in-cluster".into(),
            server: config
                .cluster_url
                .to_string()
                .trim_end_matches('/')
                .to_owned(),
            namespace: config.default_namespace,
            names_namespace: true,
            ca: config
                .root_cert_file
                .and_then(|file| std::fs::read(file).ok()),
            config: None,
            files: Vec::new(),
        })
    }

    /// With the credentials that the files hold now, as long as they are still for the same server.
    pub(super) fn reread(&self) -> Self {
        let reread = Kubeconfigs::read(self.files.clone())
            .and_then(|files| files.endpoint(Some(&self.context)));
        reread
            .ok()
            .filter(|fresh| fresh.server == self.server)
            .unwrap_or_else(|| self.clone())
    }

    /// The proxy that requests go through, which may hold a password.
    pub(super) fn proxy(&self) -> Option<String> {
        let configured = self
            .config
            .as_ref()
            .and_then(|config| config.clusters.first()?.cluster.as_ref()?.proxy_url.clone());
        configured
            .filter(|url| !url.is_empty())
            .or_else(|| proxy::from_environment(&self.server.parse().ok()?))
    }

    pub(super) async fn client(&self) -> Result<kube::Client> {
        let broken = |reason: String| {
            unusable(
                format!("Context {} cannot be used: {reason}.", self.context),
                "Fetch the cluster's kubeconfig again.",
            )
        };
        let server = self
            .server
            .parse()
            .map_err(|_| broken(format!("{} is not a URL", self.server)))?;
        let mut config = match self.config.clone() {
            Some(kubeconfig) => without_proxy(*kubeconfig)
                .await
                .map_err(|error| broken(error.to_string()))?,
            None => kube::Config::incluster().map_err(|error| broken(error.to_string()))?,
        };
        config.cluster_url = server;
        config.proxy_url = self
            .proxy()
            .map(|url| url.parse())
            .transpose()
            .map_err(|_| broken("the proxy is not a URL".into()))?;
        // Retries are ours, so that they can be shown and bounded.
        config.default_retry = false;
        let plugin = config.auth_info.exec.clone();
        // Building the client runs the credential plugin, which blocks and has no time limit of its own.
        let built = tokio::time::timeout(
            PLUGIN_PATIENCE,
            tokio::task::spawn_blocking(|| kube::Client::try_from(config)),
        )
        .await;
        match (built, plugin) {
            (Ok(Ok(Ok(client))), _) => Ok(client),
            (_, Some(plugin)) => {
                // What a failed plugin printed may hold a token, so only its name is shown.
                let command = plugin.command.unwrap_or_default();
                let hint = plugin.install_hint.unwrap_or_else(|| {
                    format!("Check that {command} is installed and that you are logged in.")
                });
                let finding = Finding::certain(
                    "credential-plugin-failed",
                    format!("The credential plugin {command} gave no credentials."),
                );
                Err(Failure::from_finding(Exit::Unreachable, finding.fix(hint)))
            }
            (Ok(Ok(Err(kube::Error::ProxyProtocolUnsupported { .. }))), None) => {
                Err(broken("the proxy must be http, https or socks5".into()))
            }
            (Ok(Ok(Err(error))), None) => Err(broken(error.to_string())),
            (_, None) => Err(broken("its credentials could not be loaded".into())),
        }
    }
}

/// The crate parses `NO_PROXY` more strictly than kubectl and fails on lists that kubectl takes, but only once it
/// has loaded everything else. In that case the rest is assembled here.
async fn without_proxy(kubeconfig: Kubeconfig) -> Result<kube::Config, KubeconfigError> {
    let cluster = kubeconfig
        .clusters
        .first()
        .and_then(|named| named.cluster.clone())
        .unwrap_or_default();
    let user = kubeconfig
        .auth_infos
        .first()
        .and_then(|named| named.auth_info.clone())
        .unwrap_or_default();
    match kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await {
        Err(KubeconfigError::ParseNoProxy(_) | KubeconfigError::ParseProxyUrl(_)) => {
            let inline = cluster
                .certificate_authority_data
                .and_then(|data| BASE64.decode(data.trim()).ok());
            let pem = inline.or_else(|| std::fs::read(cluster.certificate_authority?).ok());
            let mut config = kube::Config::new(http::Uri::default());
            config.root_cert = pem.map(|pem| {
                x509_parser::pem::Pem::iter_from_buffer(&pem)
                    .map_while(Result::ok)
                    .map(|pem| pem.contents)
                    .collect()
            });
            config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
            config.tls_server_name = cluster.tls_server_name;
            config.auth_info = user;
            Ok(config)
        }
        loaded => loaded,
    }
}
