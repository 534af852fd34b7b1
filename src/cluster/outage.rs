//! Telling an outage of the API server from a request that failed by itself.

use std::time::Duration;

use tokio::time::Instant;

use super::error::ApiError;
use crate::event::Event;

/// A lone failed request is not an outage; failing for this long without a success is.
const OUTAGE_AFTER: Duration = Duration::from_secs(1);
/// A restarted server may deny or miss things for a moment, until its caches fill.
const START_UP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Health {
    failing_since: Option<Instant>,
    answered_at: Option<Instant>,
    /// Its reason, while there is one.
    pub outage: Option<String>,
    recovered_at: Option<Instant>,
}

impl Health {
    /// Takes note of how a request ended. Returns an event if an outage has begun or ended.
    pub fn record(
        &mut self,
        path: &str,
        began: Instant,
        error: Option<&ApiError>,
    ) -> Option<Event> {
        let Some(error) = error.filter(|error| error.is_transient()) else {
            return self.answered();
        };
        let is_own_failure = error.code == 0 || (error.code != 429 && is_served_directly(path));
        // A request that hung while others were answered is no sign of an outage.
        let others_were_answered = self.answered_at.is_some_and(|at| at > began);
        if !is_own_failure || others_were_answered {
            return None;
        }

        let since = self.failing_since.get_or_insert_with(Instant::now);
        if since.elapsed() < OUTAGE_AFTER || self.outage.is_some() {
            return None;
        }
        let reason = error.message.clone();
        self.outage = Some(reason.clone());
        Some(Event::OutageBegan { reason })
    }

    fn answered(&mut self) -> Option<Event> {
        self.answered_at = Some(Instant::now());
        let since = self.failing_since.take()?;
        self.outage.take()?;
        self.recovered_at = Some(Instant::now());
        Some(Event::OutageEnded {
            lasted: since.elapsed(),
        })
    }

    /// How long ago the last outage ended.
    pub fn since_recovery(&self) -> Option<Duration> {
        Some(self.recovered_at?.elapsed())
    }

    pub fn has_just_recovered(&self) -> bool {
        self.since_recovery().is_some_and(|time| time < START_UP)
    }
}

/// Other paths may be passed on to an aggregated API or a kubelet, which can fail by itself.
fn is_served_directly(path: &str) -> bool {
    (path.starts_with("/api/") || path.starts_with("/apis/apps/"))
        && !path.contains("/log?")
        && !path.contains("/proxy/")
}
