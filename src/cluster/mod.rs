//! The only code that talks to Kubernetes. Every call retries what can pass, until the cluster's deadline.

mod access;
mod connect;
mod discovery;
mod error;
mod facts;
mod kubeconfig;
mod link;
mod objects;
mod proxy;
mod request;
mod resource;
mod throttle;
mod watch;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use crate::k8s::rbac::Access;
pub(crate) use discovery::Discovery;
#[cfg(test)]
pub(crate) use discovery::Served;
pub(crate) use error::{ApiError, ApiResult};
pub(crate) use kubeconfig::{Endpoint, Kubeconfigs};
pub(crate) use objects::{ApplyOptions, FIELD_MANAGER, Filter, LogOptions};
pub(crate) use request::Request;
pub(crate) use resource::Resource;
pub(crate) use watch::{Watch, WatchCache};
#[cfg(test)]
pub(crate) use watcher::{Feed, Stream};

use crate::deadline::Deadline;
use crate::event::Events;

/// A connection and a deadline. Clones share the connection, its discovery and its watches.
#[derive(Clone)]
pub(crate) struct Cluster {
    shared: Arc<Shared>,
    deadline: Deadline,
    events: Events,
}

struct Shared {
    link: link::Link,
    version: String,
    discovery: tokio::sync::Mutex<Option<Arc<Discovery>>>,
    watches: watch::Watches,
}

impl Cluster {
    pub fn endpoint(&self) -> &Endpoint {
        &self.shared.link.endpoint
    }

    /// The server's `gitVersion`, such as `v1.34.1+k3s1`; empty if it would not say.
    pub fn version(&self) -> &str {
        &self.shared.version
    }

    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    pub fn events(&self) -> &Events {
        &self.events
    }

    /// The same connection with another deadline.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self {
            deadline,
            ..self.clone()
        }
    }

    /// The same connection, for a part of another cluster's work: with its deadline, and reporting steps where it does.
    pub fn on_behalf_of(&self, other: &Self) -> Self {
        Self {
            shared: self.shared.clone(),
            ..other.clone()
        }
    }

    /// The same connection, giving up after `limit` at the latest.
    pub fn within(&self, limit: Duration) -> Self {
        self.until(self.deadline.within(limit))
    }

    /// The same connection with a little time even after the deadline or a signal, to store a record or release a
    /// lock. Work that has `succeeded` may use the rest of its time too; a failure should be told soon.
    pub fn for_cleanup(&self, succeeded: bool) -> Self {
        let left = if succeeded {
            self.deadline.remaining()
        } else {
            Duration::ZERO
        };
        self.until(Deadline::grace(left.max(Duration::from_secs(3))))
    }

    /// Never has more than this many requests in flight from now on.
    pub fn limit_requests(&self, most: usize) {
        self.shared.link.throttle.cap(most);
    }

    /// The time by the server's clock, which is the one that timestamps in objects follow.
    pub fn now(&self) -> jiff::Timestamp {
        self.shared.link.server_time()
    }

    /// Why the API server cannot be reached just now.
    pub fn outage(&self) -> Option<String> {
        self.shared.link.outage()
    }
}

/// A poisoned lock still holds usable data here, and a second panic would help nobody.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
