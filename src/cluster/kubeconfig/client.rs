//! From an endpoint to a client.

use super::endpoint::Endpoint;
use super::error::Problem;
use super::files::{self, is_on, setting};
use super::plugin::Plugin;
use super::{credentials, server, tls};
use crate::failure::Result;

impl Endpoint {
    pub(in crate::cluster) async fn client(&self) -> Result<kube::Client> {
        let in_context = |problem: Problem| problem.in_context(&self.context);
        let mut config = self.transport().map_err(in_context)?;
        config.auth_info = serde_json::from_value(credentials::resolve(self).await?)
            .map_err(|_| in_context(Problem::new("its user has a field of the wrong type")))?;

        // This reads the system's trusted roots, and may run an auth-provider's command.
        let built = tokio::task::spawn_blocking(|| kube::Client::try_from(config)).await;
        let reason = match built {
            Ok(Ok(client)) => return Ok(client),
            // Its message may quote what the command printed.
            Ok(Err(kube::Error::Auth(_))) | Err(_) => "its auth-provider gave no token".into(),
            Ok(Err(error)) => error.to_string(),
        };
        Err(in_context(Problem::new(reason)))
    }

    /// After a refusal: reads the files again, and runs the plugin again.
    pub(in crate::cluster) async fn renewed_client(&self) -> Result<kube::Client> {
        let fresh = self.reread();
        let endpoint = fresh.as_ref().unwrap_or(self);
        if let Some(plugin) = Plugin::of(endpoint) {
            plugin.forget().await;
        }
        endpoint.client().await
    }

    /// Everything but the credentials.
    fn transport(&self) -> Result<kube::Config, Problem> {
        let server = server::uri(&self.server);
        let mut config = kube::Config::new(server.ok_or(Problem::new("its server is not a URL"))?);
        // Retries are ours, so that they can be shown and bounded.
        config.default_retry = false;
        config.disable_compression = is_on(&self.cluster, "disable-compression");
        config.tls_server_name = setting(&self.cluster, "tls-server-name").map(str::to_owned);
        config.accept_invalid_certs = self.skips_verification();

        // With nothing to verify, the system's roots are not needed, and an image may have none.
        let has_no_tls = self.server.starts_with("http:") && self.proxy().is_none();
        config.root_cert = if config.accept_invalid_certs || has_no_tls {
            Some(Vec::new())
        } else {
            let ca = files::data_or_file(&self.cluster, "certificate-authority")?;
            ca.map(|ca| tls::roots(&ca)).transpose()?
        };

        if let Some(proxy) = self.proxy() {
            let proxy = server::uri(&proxy).filter(|proxy| {
                matches!(
                    proxy.scheme_str(),
                    Some("http" | "https" | "socks5" | "socks5h")
                )
            });
            let problem = Problem::new("its proxy is not an http, https or socks5 address")
                .fix("Correct proxy-url in the kubeconfig, or HTTPS_PROXY.");
            config.proxy_url = Some(proxy.ok_or(problem)?);
        }
        Ok(config)
    }
}
