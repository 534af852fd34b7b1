//! The only code that talks to Kubernetes. Every call retries what can pass, until the cluster's deadline.

mod access;
mod cache;
mod confinement;
mod connect;
mod discover;
mod discovery;
mod dry_run;
mod early;
mod error;
mod facts;
mod feed;
mod handle;
mod kubeconfig;
mod link;
mod list;
mod objects;
pub(crate) mod ocm_kinds;
mod outage;
mod page;
mod port_forward;
mod query;
mod request;
mod resource;
mod send;
mod sync;
mod throttle;
mod unreachable;
mod watch;
mod watcher;

pub(crate) use crate::k8s::rbac::Access;
pub(crate) use cache::WatchCache;
pub(crate) use confinement::Confinement;
pub(crate) use discovery::Discovery;
#[cfg(test)]
pub(crate) use discovery::Served;
pub(crate) use error::{ApiError, ApiResult};
pub(crate) use handle::Cluster;
pub(crate) use kubeconfig::{Endpoint, Kubeconfigs, Overrides, Trust, install_crypto_provider};
pub(crate) use objects::{Applied, ApplyOptions, FIELD_MANAGER, LogOptions};
pub(crate) use port_forward::PortForward;
pub(crate) use query::{Filter, Query};
pub(crate) use request::Request;
pub(crate) use resource::Resource;
pub(crate) use watch::Watch;
#[cfg(test)]
pub(crate) use watcher::{Feed, Stream};
