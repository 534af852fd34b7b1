//! What the cluster keeps about an install: its record, the lock on it, its revisions, and the marks on its objects.

pub(crate) mod helm;
mod hooks;
mod lock;
pub(crate) mod marks;
mod packing;
mod record;
pub(crate) mod revision;
pub(crate) mod snapshots;
pub(crate) mod store;

pub(crate) use hooks::hook_digests;
pub(crate) use lock::Lock;
pub(crate) use record::{ChartState, Entry, Record, State, secret_name};
pub(crate) use revision::{Operation, Outcome, Revision, Rollout, Snapshot, StoredComponent};
