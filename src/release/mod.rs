//! What the cluster keeps about an install: its record, the lock on it, and the marks on its objects.

mod lock;
pub(crate) mod marks;
mod record;
pub(crate) mod store;

pub(crate) use lock::Lock;
pub(crate) use record::{Entry, Record, State, secret_name};
