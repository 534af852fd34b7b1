//! A hub's life: `init`, tokens, `accept`, `upgrade clustermanager` and `clean`.

pub(crate) mod accept;
pub(crate) mod clean;
pub(super) mod csr;
mod drivers;
pub(super) mod heartbeat;
mod init;
mod obstacles;
pub(crate) mod token;

pub(crate) use csr::Policy;
pub(crate) use drivers::DriverOptions;
pub(crate) use heartbeat::silent_clusters;
pub(crate) use init::{HubOptions, init, upgrade};
