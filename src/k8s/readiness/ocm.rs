//! When Open Cluster Management's own resources are ready.

use serde_json::Value;

use super::Readiness;

/// Asked before any rule. `None` leaves the object to the bundle's rule and the general ones.
pub(super) fn judge(_live: &Value) -> Option<Readiness> {
    None
}
