//! From kubeconfig files and flags to a client, by kubectl's rules.
//!
//! The kube crate gets only a finished, checked configuration. Its own loader refuses files that kubectl takes,
//! runs a credential plugin three times, and panics on a bad address or token.

mod choose;
mod client;
mod credentials;
mod endpoint;
mod error;
mod files;
mod plugin;
mod proxy;
mod server;
#[cfg(test)]
mod tests;
mod tls;

pub(crate) use choose::{Kubeconfigs, Trust};
pub(crate) use endpoint::{Endpoint, Overrides};
pub(crate) use tls::install_crypto_provider;
