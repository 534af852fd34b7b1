//! A chart's history, which is kept as Helm's own release Secrets so that either tool can follow the other.

mod format;
mod storage;
mod sync;

pub(crate) use storage::{Saved, conclude, load, releases, save, secrets_of};
pub(super) use sync::catch_up;
