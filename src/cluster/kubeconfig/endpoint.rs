//! One cluster and the credentials for it.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::files::{is_on, setting};
use super::proxy;

/// What kubectl's connection flags say.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    /// The context that the flags about a server or a login are meant for; `None` for the current one.
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub certificate_authority: Option<PathBuf>,
    pub insecure_skip_tls_verify: bool,
    pub token: Option<String>,
    /// This and what follows hold for every context that a command uses.
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
}

impl Overrides {
    /// The part that also holds for a command's other clusters, such as a hub.
    pub(super) fn for_other_contexts(&self) -> Self {
        Self {
            as_user: self.as_user.clone(),
            as_groups: self.as_groups.clone(),
            request_timeout: self.request_timeout,
            ..Self::default()
        }
    }
}

/// One cluster and the credentials for it.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub context: String,
    /// The name of the context's cluster entry.
    pub cluster_name: String,
    /// With its scheme, and without any password.
    pub server: String,
    /// The context's namespace, or `default`.
    pub namespace: String,
    /// Whether the context names that namespace itself.
    pub names_namespace: bool,
    /// The CA in PEM, byte for byte as configured.
    pub ca: Option<Vec<u8>>,
    /// The kubeconfig's entries, with the flags applied.
    pub(super) cluster: Value,
    pub(super) user: Value,
    /// Where they came from, so that they can be read again.
    pub(super) files: Vec<PathBuf>,
    pub(super) overrides: Box<Overrides>,
}

impl Endpoint {
    /// The same, under the name that messages are to call it by.
    pub fn named(self, name: &str) -> Self {
        Self {
            context: name.to_owned(),
            ..self
        }
    }

    pub fn skips_verification(&self) -> bool {
        is_on(&self.cluster, "insecure-skip-tls-verify")
    }

    /// How long the server may stay silent on one request, if the user has said.
    pub(in crate::cluster) fn request_timeout(&self) -> Option<Duration> {
        self.overrides.request_timeout
    }

    /// The proxy that requests go through, which may hold a password.
    pub(in crate::cluster) fn proxy(&self) -> Option<String> {
        match setting(&self.cluster, "proxy-url") {
            Some(url) => Some(url.trim().to_owned()),
            None => proxy::from_environment(&self.server.parse().ok()?),
        }
    }
}
