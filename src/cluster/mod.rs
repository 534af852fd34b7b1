//! The only code that talks to Kubernetes. Every call retries what can pass, until the cluster's deadline.

mod access;
mod connect;
mod discovery;
mod error;
mod facts;
mod handle;
mod kubeconfig;
mod link;
mod list;
mod objects;
pub(crate) mod ocm_kinds;
mod port_forward;
mod proxy;
mod request;
mod resource;
mod throttle;
mod watch;
mod watcher;

pub(crate) use crate::k8s::rbac::Access;
pub(crate) use discovery::Discovery;
#[cfg(test)]
pub(crate) use discovery::Served;
pub(crate) use error::{ApiError, ApiResult};
pub(crate) use handle::Cluster;
pub(crate) use kubeconfig::{Endpoint, Kubeconfigs};
pub(crate) use list::Filter;
pub(crate) use objects::{ApplyOptions, FIELD_MANAGER, LogOptions};
pub(crate) use request::Request;
pub(crate) use resource::Resource;
pub(crate) use watch::{Watch, WatchCache};
#[cfg(test)]
pub(crate) use watcher::{Feed, Stream};

/// A poisoned lock still holds usable data here, and a second panic would help nobody.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
