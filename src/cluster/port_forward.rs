//! A connection to a pod's port, through the API server and the kubelet.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, Portforwarder};
use tokio::io::DuplexStream;

use super::error::{ApiError, ApiResult};
use super::handle::Cluster;
use super::link::transport;

/// The kubelet's complaint may come a moment after the stream has ended.
const ERROR_LAG: Duration = Duration::from_millis(500);

/// Dropping it closes the connection.
pub(crate) struct PortForward {
    pub stream: DuplexStream,
    error: Option<BoxFuture<'static, Option<String>>>,
    forwarder: Portforwarder,
}

impl PortForward {
    /// For a caller that must own the stream. It stays open until this is dropped.
    pub fn take_stream(&mut self) -> DuplexStream {
        std::mem::replace(&mut self.stream, tokio::io::duplex(1).0)
    }

    /// What the kubelet said went wrong, such as "connection refused". Ask once the stream has ended or failed.
    pub async fn error(&mut self) -> Option<String> {
        let pending = self.error.as_mut()?;
        let error = tokio::time::timeout(ERROR_LAG, pending).await.ok()?;
        self.error = None;
        error
    }
}

impl Drop for PortForward {
    fn drop(&mut self) {
        self.forwarder.abort();
    }
}

impl Cluster {
    /// One attempt, within the deadline. Success means that the kubelet was reached, not that the port is open.
    pub async fn port_forward(
        &self,
        namespace: &str,
        pod: &str,
        port: u16,
    ) -> ApiResult<PortForward> {
        let pods: Api<Pod> = Api::namespaced(self.shared.link.client(), namespace);
        let mut forwarder = match self.deadline.run(pods.portforward(pod, &[port])).await {
            Some(Ok(forwarder)) => forwarder,
            Some(Err(kube::Error::Api(status))) => {
                let status = serde_json::to_value(status).unwrap_or_default();
                return Err(ApiError::from_status(&status));
            }
            Some(Err(error)) => return Err(transport(&error)),
            None => return Err(ApiError::unanswered("no answer before the deadline")),
        };

        let stream = forwarder
            .take_stream(port)
            .ok_or_else(|| ApiError::unanswered("the port was not forwarded"))?;
        Ok(PortForward {
            stream,
            error: forwarder.take_error(port).map(FutureExt::boxed),
            forwarder,
        })
    }
}
