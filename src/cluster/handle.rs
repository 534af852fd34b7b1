//! The handle that every caller holds.

use std::sync::Arc;
use std::time::Duration;

use super::confinement::Confinement;
use super::discovery::Discovery;
use super::early::EarlyAnswers;
use super::kubeconfig::Endpoint;
use super::link::Link;
use super::watch::Watches;
use crate::deadline::Deadline;
use crate::event::Events;

const CLEANUP_TIME: Duration = Duration::from_secs(3);

/// A connection and a deadline. Clones share the connection, its discovery and its watches.
#[derive(Clone)]
pub(crate) struct Cluster {
    pub(super) shared: Arc<Shared>,
    pub(super) deadline: Deadline,
    pub(super) events: Events,
}

pub(super) struct Shared {
    pub link: Link,
    pub version: String,
    pub discovery: tokio::sync::Mutex<Option<Arc<Discovery>>>,
    pub early: EarlyAnswers,
    pub user_name: tokio::sync::OnceCell<Option<String>>,
    pub watches: Watches,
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
    /// lock. It is no longer than that, since a failure should be told soon.
    pub fn for_cleanup(&self) -> Self {
        self.until(Deadline::grace(CLEANUP_TIME))
    }

    /// The same after work that has succeeded, which may use the rest of its time too.
    pub fn for_finishing(&self) -> Self {
        self.until(Deadline::grace(self.deadline.remaining().max(CLEANUP_TIME)))
    }

    /// One or the other, by how the work ended.
    pub fn after<T, E>(&self, outcome: &Result<T, E>) -> Self {
        if outcome.is_ok() {
            self.for_finishing()
        } else {
            self.for_cleanup()
        }
    }

    /// Never has more than this many requests in flight from now on.
    pub fn limit_requests(&self, most: usize) {
        self.shared.link.throttle.cap(most);
    }

    /// For a connection whose permissions are granted as it goes.
    pub fn confine(&self, confinement: Arc<Confinement>) {
        let _ = self.shared.link.confinement.set(confinement);
    }

    /// The time by the server's clock, which is the one that timestamps in objects follow.
    pub fn now(&self) -> jiff::Timestamp {
        self.shared.link.server_time()
    }

    /// Why the API server cannot be reached just now.
    pub fn outage(&self) -> Option<String> {
        self.shared.link.outage()
    }

    /// When the last outage of this run ended, by the server's clock.
    pub fn recovered_at(&self) -> Option<jiff::Timestamp> {
        let ago = self.shared.link.since_recovery()?;
        self.now().checked_sub(ago).ok()
    }
}
