//! A Lease.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// A view of a Lease that is used for leader election.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease<'a>(pub &'a Value);

impl<'a> Lease<'a> {
    /// The leader's host name. client-go's users append `_` and a random id to it.
    pub fn holder(self) -> Option<&'a str> {
        let host = self.0.text("spec.holderIdentity").split('_').next()?;
        (!host.is_empty()).then_some(host)
    }

    pub fn duration_seconds(self) -> i64 {
        self.0.int("spec.leaseDurationSeconds").unwrap_or(0)
    }

    pub fn renewed_at(self) -> Option<Timestamp> {
        self.0.time("spec.renewTime")
    }
}
